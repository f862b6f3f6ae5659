//! Investigates a compile that succeeds, and whose output is bad.

use interestingness::{Failure, Run, Tool};

use super::required::Required;
use super::{transition, workaround};
use crate::bisection::Mark;
use crate::case::{Comparison, Finding};
use crate::report::Conclusion;
use crate::steps::isolate::reproducer::goal::Goal;
use crate::steps::isolate::reproducer::handover::Search;
use crate::steps::isolate::running::compile::Compile;
use crate::steps::isolate::running::compiler::Compiler;
use crate::steps::isolate::running::executor::Executor;
use crate::steps::isolate::running::files::Files;
use crate::trouble::Result;

pub fn blame(
    executor: &Executor,
    job: &Compile,
    comparison: &Comparison,
    failure: &Failure,
    files: &Files,
) -> Result<Finding> {
    let verdict = |compiler: &Compiler, input: &[u8]| match executor.output(compiler, input)? {
        Some(output) => (comparison.mark)(&output),
        None => Ok(Mark::Skip),
    };
    let judge = |limit: &u64| match comparison.bad_from {
        Some(bad) if *limit >= bad => Ok(Mark::Bad),
        _ => verdict(&job.compiler.limited(*limit), &job.input),
    };
    let of_variant = &|compiler: &Compiler| verdict(compiler, &job.input);
    let backend = comparison.between.as_ref().filter(|_| job.compiler.tool == Tool::Llc);
    let required = |limit| match backend {
        Some(between) => {
            Required { executor, job, between, limit, verdict: of_variant }.blame(failure)
        }
        None => Ok(None),
    };
    let mut transition = match transition::first(executor, job, failure, judge)? {
        Ok(transition) => transition,
        Err(finding) if finding.conclusion == Conclusion::NoOptionalPass => match required(0)? {
            Some(transition) => transition,
            None => return Ok(*finding),
        },
        Err(finding) => return Ok(*finding),
    };
    let (mut good_limit, mut is_cleared) = (None, false);
    if !transition.is_required {
        good_limit = transition.good_limit();
        is_cleared = backend.map(|it| transition.leaves_right_ir(it)).transpose()? == Some(true);
    }
    if let Some(mut later) =
        good_limit.filter(|_| is_cleared).map(|it| required(it + 1)).transpose()?.flatten()
    {
        later.finding.trigger = transition.finding.culprit;
        (transition, is_cleared) = (later, false);
    }
    transition.save_both_sides(files)?;
    if !transition.is_required {
        transition.find_transform(of_variant)?;
    }
    let (timeline, at) = (&transition.timeline, transition.at);
    let mut ir = timeline.ir_before(timeline.selection(at).unwrap_or(at))?;
    // A short command proves nothing if its input misbehaves already.
    if let Some(before) = &ir
        && job.compiler.tool == Tool::Opt
        && (comparison.mark)(before)? != Mark::Good
    {
        ir = None;
    }
    let search =
        Search { timeline, culprit: at, compiler: job.compiler.clone(), goal: comparison, files };
    let mut reproducer = search.run(ir.as_deref())?.reproducer;
    if let Some(reproducer) = &mut reproducer {
        reproducer.failure = failure.clone();
    }
    let works = |compiler: &Compiler| Ok(verdict(compiler, &job.input)? == Mark::Good);
    let workaround = match transition.finding.workaround.clone().filter(|_| transition.is_required)
    {
        None => workaround::find(timeline, &[at], good_limit, works)?,
        known => known,
    };
    let mut finding = Finding { reproducer, workaround, ..transition.finding };
    if is_cleared {
        (finding.trigger, finding.conclusion) = (finding.culprit.take(), Conclusion::Ambiguous);
        finding = finding.noting(
            "The IR is still right after the trigger, so the fault is in a later pass that cannot \
             be switched off, such as instruction selection.",
        );
    }
    Ok(finding)
}

impl Goal for Comparison<'_> {
    fn is_shown_by(&self, run: &Run, _: bool) -> Result<bool> {
        Ok(run.success() && (self.mark)(&run.stdout)? == Mark::Bad)
    }

    fn needs_output(&self) -> bool {
        true
    }
}
