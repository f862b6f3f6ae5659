//! Finds the first optional pass that turns a verdict from good to bad, for failures that do not
//! show in the compiler itself.

use std::path::PathBuf;

use interestingness::Failure;

use super::transform;
use crate::bisection::Mark;
use crate::bisection::range::{Edge, first_bad};
use crate::case::{Between, Finding, Role};
use crate::report::Conclusion;
use crate::steps::isolate::running::compile::Compile;
use crate::steps::isolate::running::compiler::{Compiler, limit_flag};
use crate::steps::isolate::running::executor::Executor;
use crate::steps::isolate::running::files::Files;
use crate::steps::isolate::timeline::listing;
use crate::steps::isolate::timeline::locate::Traced;
use crate::steps::isolate::timeline::snapshot::Timeline;
use crate::trouble::Result;

/// Each side of the edge is run this many more times, as one flaky verdict misleads a bisection.
const RECHECKS: usize = 3;

pub struct Transition<'a> {
    pub timeline: Timeline<'a>,
    pub at: usize,
    pub finding: Finding,
    /// No limit switches the pass off, so it was found in another way.
    pub is_required: bool,
}

/// The inner error is a finding without a culprit.
pub fn first<'a>(
    executor: &'a Executor<'a>,
    job: &'a Compile,
    failure: &Failure,
    judge: impl Fn(&u64) -> Result<Mark> + Sync,
) -> Result<std::result::Result<Transition<'a>, Box<Finding>>> {
    let give_up = |conclusion, note: String| {
        Ok(Err(Box::new(Finding::new(conclusion, failure).noting(note))))
    };
    let is_steady = |limit: u64, verdict| -> Result<bool> {
        Ok(executor.count_true(RECHECKS, || Ok(judge(&limit)? == verdict))? == RECHECKS)
    };
    let flaky = |limit| {
        let note = format!(
            "The test is flaky: runs with {} disagree, so no pass can be blamed.",
            limit_flag(limit)
        );
        give_up(Conclusion::Flaky, note)
    };
    let traced = Traced::record(executor, job, false)?;
    let last = traced.trace.executions.iter().filter_map(|e| e.number).max().unwrap_or(0);
    executor.cx.note(format_args!("bisecting {last} optional pass executions"));
    if !is_steady(last, Mark::Bad)? {
        let note = "The failure is flaky, or -opt-bisect-limit hides it: it does not always come \
                    back with every pass on, so no pass can be blamed.";
        return give_up(Conclusion::Flaky, note.to_owned());
    }
    let at_zero = judge(&0)?;
    if at_zero == Mark::Bad {
        if !is_steady(0, Mark::Bad)? {
            return flaky(0);
        }
        let note = "It fails with every optional pass off: the cause is a required pass, or is in the input.";
        return give_up(Conclusion::NoOptionalPass, note.to_owned());
    }
    let judge_at = |at| judge(&(at as u64));
    let bad = match first_bad(executor.jobs, last as usize, at_zero == Mark::Good, judge_at)? {
        Edge::At(at) => at as u64,
        Edge::Between(first, last) => {
            let note = format!(
                "Some limits fail in another way, which hides the culprit among executions {} to {last}.",
                first.max(1)
            );
            return give_up(Conclusion::Ambiguous, note);
        }
    };
    let good = bad.saturating_sub(1);
    for (limit, verdict) in [(bad, Mark::Bad), (good, Mark::Good)] {
        if !is_steady(limit, verdict)? {
            return flaky(limit);
        }
    }
    let Some(at) = traced.trace.numbered(bad) else { return flaky(bad) };
    let timeline = Timeline::new(executor, job, traced, at, false)?;
    let mut finding = Finding::new(Conclusion::Found, failure);
    finding.culprit = Some(timeline.names.describe(timeline.execution(at)));
    finding.workaround = Some(limit_flag(good));
    if executor.lists {
        finding.listing = listing::list(&timeline, &[(at, Role::Culprit)], None)?;
    }
    Ok(Ok(Transition { timeline, at, finding, is_required: false }))
}

impl Transition<'_> {
    pub fn good_limit(&self) -> Option<u64> {
        self.timeline.execution(self.at).number.map(|number| number.saturating_sub(1))
    }

    /// Whether it is one of llc's passes on IR, and the IR is right after it.
    pub fn leaves_right_ir(&self, between: &Between) -> Result<bool> {
        let Self { timeline, at, .. } = self;
        if timeline.selection(*at).is_some() || timeline.starts_from_mir() {
            return Ok(false);
        }
        Ok(timeline.ir_after(*at)?.is_some_and(|ir| (between.mark)(&ir) == Mark::Good))
    }

    /// Looks below the pass. `judge` marks a variant of the job's compiler.
    pub fn find_transform(
        &mut self,
        judge: impl Fn(&Compiler) -> Result<Mark> + Sync,
    ) -> Result<()> {
        self.finding.transform = transform::find(&self.timeline, self.at, false, &judge)?;
        Ok(())
    }

    /// Saves the IR or MIR on both sides of the pass.
    pub fn save_both_sides(&mut self, files: &Files) -> Result<()> {
        let (timeline, at) = (&self.timeline, self.at);
        let stopped =
            |boundary| timeline.stopped_at(boundary).map(|mir| mir.map(String::into_bytes));
        let before = if timeline.reads_machine_code(at) {
            stopped(timeline.boundary_before(at))?
        } else {
            timeline.ir_before(at)?
        };
        let after = if timeline.selection(at).is_some() || timeline.starts_from_mir() {
            stopped(timeline.boundary_after(at))?
        } else {
            timeline.ir_after(at)?
        };
        let save = |bytes: Option<Vec<u8>>, write: &dyn Fn(&[u8]) -> Result<PathBuf>| {
            bytes.map(|bytes| write(&bytes)).transpose()
        };
        self.finding.before = save(before, &|bytes| files.before(bytes))?;
        self.finding.after = save(after, &|bytes| files.after(bytes))?;
        Ok(())
    }
}
