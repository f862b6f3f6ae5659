//! The passes that run on the culprit's function, for `--list`.

use super::locate::Traced;
use super::snapshot::Timeline;
use crate::case::{Line, Role};
use crate::steps::isolate::output::trace::{Execution, Manager, Trace};
use crate::steps::isolate::running::compile::Compile;
use crate::trouble::Result;

/// `roles` starts with the culprit.
pub fn list(
    timeline: &Timeline,
    roles: &[(usize, Role)],
    good_limit: Option<u64>,
) -> Result<Vec<Line>> {
    let Timeline { trace, names, .. } = timeline;
    let function = roles.first().and_then(|(at, _)| timeline.execution(*at).function());
    // Analyses and pass managers have no name to print IR by.
    let is_pass = |e: &Execution| names.argument(e).is_some() && !e.is_machine_verifier();
    let mut lines = Vec::new();
    for (at, execution) in trace.executions.iter().enumerate() {
        let role = roles.iter().find(|(marked, _)| *marked == at).map(|(_, role)| *role);
        if role.is_some() || (execution.concerns(function) && is_pass(execution)) {
            lines.push(Line { pass: names.describe(execution), role, reached: true });
        }
    }

    // A run that gets to the end shows the rest of the pipeline.
    let complete = complete_trace(timeline, good_limit)?;
    let (complete, function) = match (&complete, &names.sample_trace) {
        (Some(complete), _) => (complete, function),
        (None, Some(sample)) => (sample, None),
        (None, None) => return Ok(lines),
    };
    let Some(last) = lines.last().map(|line| line.pass.clone()) else { return Ok(lines) };
    let mut runs_of_last =
        lines.iter().filter(|line| line.pass.display_name == last.display_name).count();
    for execution in complete.executions.iter().filter(|e| e.concerns(function) && is_pass(e)) {
        if runs_of_last > 0 {
            runs_of_last -= usize::from(execution.name == last.display_name);
        } else {
            let mut pass = names.describe(execution);
            (pass.number, pass.function, pass.symbol) = (None, None, None);
            lines.push(Line { pass, role: None, reached: false });
        }
    }
    Ok(lines)
}

fn complete_trace(timeline: &Timeline, good_limit: Option<u64>) -> Result<Option<Trace>> {
    let Timeline { executor, job, trace, .. } = timeline;
    let Some(limit) = good_limit.filter(|_| trace.manager == Manager::New) else { return Ok(None) };
    let limited = Compile { compiler: job.compiler.limited(limit), input: job.input.clone() };
    Ok(Some(Traced::record_with(executor, &limited, trace.manager, false)?.trace))
}
