//! Investigates a compile that succeeds, and whose output is bad.

use interestingness::{Failure, Run, Tool};

use super::{transition, workaround};
use crate::bisection::Mark;
use crate::case::{Comparison, Finding};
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
    let mut transition = match transition::first(executor, job, failure, judge)? {
        Ok(transition) => transition,
        Err(finding) => return Ok(*finding),
    };
    transition.save_both_sides(files)?;
    transition.find_transform(|compiler| verdict(compiler, &job.input))?;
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
    let workaround = workaround::find(timeline, &[at], transition.good_limit(), works)?;
    Ok(Finding { reproducer, workaround, ..transition.finding })
}

impl Goal for Comparison<'_> {
    fn is_shown_by(&self, run: &Run, _: bool) -> Result<bool> {
        Ok(run.success() && (self.mark)(&run.stdout)? == Mark::Bad)
    }

    fn needs_output(&self) -> bool {
        true
    }
}
