//! Decides whether the pass that fails is at fault, or only trips over what an earlier one left.

use std::collections::HashSet;
use std::time::Duration;

use interestingness::{Failure, Kind, Rejection};

use crate::bisection::Mark;
use crate::bisection::range::first_bad_among;
use crate::steps::isolate::output::trace::Manager;
use crate::steps::isolate::running::compile::FailingCompile;
use crate::steps::isolate::timeline::locate::{Location, Traced, tracing, verifying_each};
use crate::steps::isolate::timeline::snapshot::Timeline;
use crate::trouble::Result;

/// `-verify-each` checks the whole module after each CGSCC pass, which is quadratic. Past this
/// multiple of a plain run, bisecting over snapshots is cheaper.
const VERIFY_EACH_SLOWDOWN: u32 = 15;

pub struct Blame {
    pub culprit: usize,
    /// The verifier's complaint, when the culprit leaves invalid IR or machine code.
    pub breakage: Option<Failure>,
    /// The last valid IR: before the culprit, or before instruction selection if that is earlier.
    pub ir: Option<Vec<u8>>,
}

/// `None` if a verifier trips on something that neither it nor a snapshot can trace to a pass.
pub fn blame(timeline: &Timeline, stage: &FailingCompile, failing: usize) -> Result<Option<Blame>> {
    let verification = Verification { timeline, stage };
    let is_broken = stage.failure.kind == Kind::BrokenIr;
    let detector = timeline.execution(failing);
    let mut suspect =
        Blame { culprit: failing, breakage: is_broken.then(|| stage.failure.clone()), ir: None };

    let mut verified_each = false;
    if detector.is_machine_verifier() {
        let Some(culprit) = verification.pass_before(failing) else { return Ok(None) };
        suspect.culprit = culprit;
    } else if timeline.reads_machine_code(failing) {
        suspect = verification.verify_each(failing)?.unwrap_or(suspect);
    } else if timeline.trace.manager == Manager::New && (is_broken || detector.is_verifier()) {
        suspect = verification.verify_each(failing)?.unwrap_or(suspect);
        verified_each = true;
    }
    if timeline.starts_from_mir() {
        return Ok(Some(suspect));
    }

    let last_ir = timeline.selection(suspect.culprit).unwrap_or(suspect.culprit);
    let ir = timeline.ir_before(last_ir)?;
    let flaw = ir.as_ref().map(|ir| verification.flaw_in(ir)).transpose()?.flatten();
    let is_verifier = timeline.execution(suspect.culprit).is_verifier();
    let Some(flaw) = flaw else {
        // Without a snapshot, a verifier's word that the IR is invalid is enough to go on.
        if is_verifier && is_broken && ir.is_none() {
            return verification.first_to_break(last_ir, stage.failure.clone());
        }
        return Ok((!(is_verifier && is_broken)).then_some(Blame { ir, ..suspect }));
    };

    if timeline.trace.manager == Manager::New
        && !verified_each
        && let Some(earlier) = verification.verify_each(failing)?
        && let Some(ir) = timeline.ir_before(earlier.culprit)?
        && verification.flaw_in(&ir)?.is_none()
    {
        return Ok(Some(Blame { ir: Some(ir), ..earlier }));
    }
    let complaint = Failure { message: Some(flaw.message), ..Failure::of_kind(Kind::BrokenIr) };
    verification.first_to_break(last_ir, suspect.breakage.unwrap_or(complaint))
}

struct Verification<'a> {
    timeline: &'a Timeline<'a>,
    stage: &'a FailingCompile,
}

impl Verification<'_> {
    /// LLVM drops unsound debug info and goes on, so that alone explains no crash.
    fn flaw_in(&self, ir: &[u8]) -> Result<Option<Rejection>> {
        let matters =
            |flaw: &Rejection| !flaw.debug_info_only || self.stage.failure.kind == Kind::BrokenIr;
        Ok(self.timeline.flaw_in(ir)?.filter(matters))
    }

    fn pass_before(&self, verifier: usize) -> Option<usize> {
        self.timeline.trace.executions[..verifier].iter().rposition(|e| !e.is_verifier())
    }

    /// Runs again with a verifier after each pass, and blames the first that leaves invalid code.
    fn verify_each(&self, failing: usize) -> Result<Option<Blame>> {
        let Timeline { executor, job, trace, hangs, .. } = self.timeline;
        let verifying = tracing(&verifying_each(&job.compiler, trace.manager), trace.manager);
        let limit = (self.stage.cpu * VERIFY_EACH_SLOWDOWN).max(Duration::from_secs(5));
        let traced = Traced::read(
            trace.manager,
            executor.log_within(&verifying, &job.input, *hangs, limit)?,
        );
        let Some(failure) = Failure::of(&traced.run).filter(|f| f.kind == Kind::BrokenIr) else {
            return Ok(None);
        };
        let Location::In(at) = traced.locate_failure(&failure) else { return Ok(None) };
        // The added verifiers aside, both runs execute the same passes.
        let executions = &traced.trace.executions;
        let passes_run = executions[..=at].iter().filter(|e| !e.is_verifier()).count();
        let mut passes = (0..=failing).filter(|at| !trace.executions[*at].is_verifier());
        let Some(culprit) = passes_run.checked_sub(1).and_then(|last| passes.nth(last)) else {
            return Ok(None);
        };
        let explains = match trace.manager {
            Manager::New => !executions[at].is_verifier(),
            // Machine code does not pass from one function to another.
            Manager::Legacy => executions[at].concerns(trace.executions[failing].function()),
        };
        Ok(explains.then_some(Blame { culprit, breakage: Some(failure), ir: None }))
    }

    /// Bisects over snapshots, given that execution `broken` receives invalid IR.
    fn first_to_break(&self, broken: usize, complaint: Failure) -> Result<Option<Blame>> {
        let timeline = self.timeline;
        let function = timeline.execution(broken).function();
        let mut places = HashSet::new();
        let mut candidates: Vec<usize> = (0..broken).collect();
        candidates.retain(|at| {
            let execution = timeline.execution(*at);
            match timeline.trace.manager {
                Manager::New => !execution.skipped && !execution.is_verifier(),
                Manager::Legacy => {
                    execution.concerns(function)
                        && timeline.names.argument(execution).is_some()
                        && places.insert((&execution.name, timeline.trace.instance(*at)))
                }
            }
        });
        candidates.push(broken);
        let judge = |index: usize| -> Result<Mark> {
            Ok(match timeline.ir_before(candidates[index])? {
                Some(ir) if self.flaw_in(&ir)?.is_some() => Mark::Bad,
                Some(_) => Mark::Good,
                None => Mark::Skip,
            })
        };
        let modifiers =
            candidates.iter().enumerate().filter(|(_, at)| timeline.execution(**at).modified);
        let likely = modifiers.map(|(index, _)| index + 1);
        let Some(first_invalid) =
            first_bad_among(timeline.executor.jobs, candidates.len() - 1, likely, true, judge)?
        else {
            return Ok(None);
        };
        let culprit = candidates[first_invalid - 1];
        Ok(Some(Blame { culprit, breakage: Some(complaint), ir: timeline.ir_before(culprit)? }))
    }
}
