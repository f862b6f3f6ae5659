//! What can still be said when the trace of a run does not point at one pass.

use interestingness::{Failure, Kind, Oracle, without_parameters};

use super::transition::{self, Transition};
use crate::case::Finding;
use crate::report::Conclusion;
use crate::steps::isolate::output::trace::Execution;
use crate::steps::isolate::reproducer::goal::SameFailure;
use crate::steps::isolate::reproducer::handover::Search;
use crate::steps::isolate::reproducer::saved::Saved;
use crate::steps::isolate::running::compile::FailingCompile;
use crate::steps::isolate::running::executor::Executor;
use crate::steps::isolate::running::files::Files;
use crate::steps::isolate::timeline::locate::Traced;
use crate::steps::isolate::timeline::snapshot::Timeline;
use crate::trouble::Result;

/// More runs of one pass on one function than its loops are likely to explain.
const ENDLESS_REPEATS: usize = 500;

const MOST_OF_THE_TIME: f64 = 0.5;

/// For a failure that tracing hides, or broken IR that printing mends.
pub fn by_limit(executor: &Executor, stage: &FailingCompile, files: &Files) -> Result<Finding> {
    if stage.tries > 1 {
        return Ok(Finding::new(Conclusion::Flaky, &stage.failure).noting(
            "No traced run caught it in a pass. An LLVM built with AddressSanitizer makes most \
             flaky crashes steady.",
        ));
    }
    let job = &stage.job;
    let goal = SameFailure { failing: stage, breakage: None, culprit: &[] };
    let judge =
        |limit: &u64| Ok(goal.mark(&executor.compile(&job.compiler.limited(*limit), &job.input)?));
    let Transition { timeline, at, mut finding, .. } =
        match transition::first(executor, job, &stage.failure, judge)? {
            Ok(change) => change,
            Err(finding) => return Ok(*finding),
        };
    let execution = timeline.execution(at);
    let pass = timeline.names.describe(execution);
    let dumped = stage.failure.pass.as_ref().filter(|name| !name.to_lowercase().contains("verif"));
    if let Some(dumped) =
        dumped.filter(|name| !name.contains(&pass.pass) && **name != pass.display_name)
    {
        (finding.conclusion, finding.trigger) = (Conclusion::Ambiguous, finding.culprit.take());
        return Ok(finding
            .noting(format!("The stack dump names {dumped}, but no traced run fails there.")));
    }
    let goal = SameFailure { culprit: &[&pass.pass, &pass.display_name], ..goal };
    let search = Search {
        timeline: &timeline,
        culprit: at,
        compiler: job.compiler.clone(),
        goal: &goal,
        files,
    };
    let handover =
        search.run(timeline.ir_before(timeline.selection(at).unwrap_or(at))?.as_deref())?;
    (finding.before, finding.reproducer) = (handover.before, handover.reproducer);
    Ok(finding.noting(
        "Only -opt-bisect-limit points at this pass: it may be exposing a fault in a later one.",
    ))
}

/// For a run that uses up its time although each pass ends.
pub fn slow(
    executor: &Executor,
    stage: &FailingCompile,
    traced: Traced,
    files: &Files,
) -> Result<Finding> {
    let mut finding = Finding::new(Conclusion::Slow, &stage.failure);
    let executions = &traced.trace.executions;
    // A loop or CGSCC pass can put its unit back on the worklist for ever.
    let repeats = |last: &Execution| executions.iter().filter(|e| e.is_like(last)).count();
    if traced.run.success() || executions.last().is_none_or(|last| repeats(last) < ENDLESS_REPEATS)
    {
        if let Some((at, share)) = traced.busiest().filter(|(_, share)| *share >= MOST_OF_THE_TIME)
        {
            return spread(executor, stage, traced, at, share);
        }
        let slowest = traced.slowest().map(|(at, time)| {
            format!(" The slowest execution, of {}, takes {time:.1?}.", executions[at].name)
        });
        return Ok(finding.noting(format!(
            "No pass is stuck: the compile is only slower than --timeout.{}",
            slowest.unwrap_or_default()
        )));
    }
    finding = finding.noting("No one execution is stuck: the same passes run again and again.");
    let last = executions.len() - 1;
    let timeline = Timeline::new(executor, &stage.job, traced, last, true)?;
    let Some(pipeline) = &timeline.names.pipeline else { return Ok(finding) };
    let goal = &Oracle::Signature(Failure::of_kind(Kind::Hang));
    let saved =
        Saved { executor, goal, file: files.start(&stage.job.input)?, module: &stage.job.input };
    let Some((reproducer, passes)) =
        saved.shortest_pipeline(&stage.job.compiler, pipeline, None)?
    else {
        return Ok(finding);
    };
    finding.reproducer = Some(reproducer);
    if let [pass] = &passes[..] {
        let is_it = |e: &&_| timeline.names.argument(e) == Some(without_parameters(pass));
        finding.culprit =
            timeline.trace.executions.iter().rfind(is_it).map(|e| timeline.names.describe(e));
    }
    if finding.culprit.is_some() {
        finding.conclusion = Conclusion::Found;
    }
    Ok(finding)
}

/// For a pass that takes `share` of the time in many executions, of which the longest is `at`.
fn spread(
    executor: &Executor,
    stage: &FailingCompile,
    traced: Traced,
    at: usize,
    share: f64,
) -> Result<Finding> {
    let timeline = Timeline::new(executor, &stage.job, traced, at, true)?;
    let pass = timeline.names.describe(timeline.execution(at));
    let name = &timeline.execution(at).name;
    let count = timeline.trace.executions.iter().filter(|it| it.name == *name).count();
    let mut finding = Finding::new(Conclusion::Slow, &stage.failure).noting(format!(
        "No one execution is stuck: {} takes about {:.0}% of the time, in {count} executions.",
        pass.pass,
        share * 100.0
    ));
    // Under a plain timeout, that may be all that a large module needs.
    if stage.oracle.slowness().is_some() {
        (finding.conclusion, finding.culprit) = (Conclusion::Found, Some(pass));
    }
    Ok(finding)
}
