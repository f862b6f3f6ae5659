//! Finds the pass of llc whose wrong code stays when the optional ones are switched off.
//!
//! The passes on IR are judged by the IR that they leave. If that is right to the end, the fault is
//! in the machine code, and the evidence is which other algorithm or skipped transform cures it.

use interestingness::Failure;

use super::transform;
use super::transition::Transition;
use crate::bisection::Mark;
use crate::bisection::range::{Edge, first_bad};
use crate::case::{Between, Finding, Role};
use crate::report::Conclusion;
use crate::steps::isolate::running::compile::Compile;
use crate::steps::isolate::running::compiler::Compiler;
use crate::steps::isolate::running::executor::Executor;
use crate::steps::isolate::timeline::listing;
use crate::steps::isolate::timeline::locate::Traced;
use crate::steps::isolate::timeline::snapshot::Timeline;
use crate::trouble::Result;

const OTHER_ALLOCATOR: &str = "-regalloc=basic";
const OTHER_SELECTORS: [&str; 3] = ["-global-isel", "-fast-isel", "-fast-isel=false"];
/// Each costs a few compiles.
const MOST_FUNCTIONS: usize = 8;

pub struct Required<'a, 'b> {
    pub executor: &'a Executor<'a>,
    pub job: &'a Compile,
    pub between: &'b Between<'b>,
    /// With only this many optional passes, the output is still bad.
    pub limit: u64,
    pub verdict: &'b (dyn Fn(&Compiler) -> Result<Mark> + Sync),
}

impl<'a> Required<'a, '_> {
    pub fn blame(&self, failure: &Failure) -> Result<Option<Transition<'a>>> {
        self.executor.cx.note("looking among the passes that cannot be switched off");
        let traced = Traced::record(self.executor, self.job, false)?;
        let is_own = |name: &str| self.between.function.is_none_or(|it| it == name);
        let mut executions = traced.trace.executions.iter();
        let Some(last) = executions.rposition(|it| it.function().is_some_and(is_own)) else {
            return Ok(None);
        };
        let timeline = Timeline::new(self.executor, self.job, traced, last, false)?;
        if !timeline.is_llc_pipeline() || timeline.starts_from_mir() {
            return Ok(None);
        }
        let function = timeline.execution(last).function();
        let own = (0..=last).filter(|at| timeline.execution(*at).concerns(function));
        let selector =
            own.clone().find(|at| timeline.names.is_machine_pass(timeline.execution(*at)));
        let is_ir_pass = |at: &usize| {
            let execution = timeline.execution(*at);
            timeline.names.argument(execution).is_some() && !execution.is_verifier()
        };
        let on_ir: Vec<_> = own.take_while(|at| Some(*at) != selector).filter(is_ir_pass).collect();
        let after = |count: usize| -> Result<Mark> {
            let Some(at) = count.checked_sub(1).map(|it| on_ir[it]) else { return Ok(Mark::Good) };
            Ok(timeline.ir_after(at)?.map_or(Mark::Skip, |ir| (self.between.mark)(&ir)))
        };
        let mut finding = Finding::new(Conclusion::Found, failure);
        let at = match (after(on_ir.len())?, selector) {
            (Mark::Bad, _) => match first_bad(self.executor.jobs, on_ir.len(), true, after)? {
                Edge::At(count @ 1..) => Some(on_ir[count - 1]),
                _ => None,
            },
            (mark, Some(selector)) => {
                self.in_machine_code(&timeline, selector, mark, &mut finding)?
            }
            (_, None) => None,
        };
        let Some(at) = at else { return Ok(None) };
        let mut culprit = timeline.names.describe(timeline.execution(at));
        if self.between.function.is_none() && finding.transform.is_none() {
            (culprit.function, culprit.symbol, culprit.number) = (None, None, None);
        }
        finding.culprit = Some(culprit);
        if self.executor.lists {
            finding.listing = listing::list(&timeline, &[(at, Role::Culprit)], None)?;
        }
        Ok(Some(Transition { timeline, at, finding, is_required: true }))
    }

    /// `ir` is the verdict on what `selector` is given.
    fn in_machine_code(
        &self,
        timeline: &Timeline,
        selector: usize,
        ir: Mark,
        finding: &mut Finding,
    ) -> Result<Option<usize>> {
        let (executions, this) = (&timeline.trace.executions, timeline.execution(selector));
        let cures = |compiler: &Compiler, flag: &str| -> Result<bool> {
            // Without this, GlobalISel aborts on what it cannot select.
            let fallback = (flag == "-global-isel").then_some("-global-isel-abort=0");
            let variant = compiler.with(flag);
            Ok((self.verdict)(&fallback.map_or(variant.clone(), |it| variant.with(it)))?
                == Mark::Good)
        };
        let (whole, limited) = (&self.job.compiler, self.job.compiler.limited(self.limit));
        let mut later =
            (selector..executions.len()).filter(|at| executions[*at].functions == this.functions);
        if let Some(allocator) =
            later.find(|at| executions[*at].name.ends_with("Register Allocator"))
            && cures(&limited, OTHER_ALLOCATOR)?
        {
            finding.workaround = cures(whole, OTHER_ALLOCATOR)?.then(|| OTHER_ALLOCATOR.into());
            finding
                .notes
                .push(format!("With {OTHER_ALLOCATOR}, the same machine code comes out right."));
            return Ok(Some(allocator));
        }
        // GlobalISel is several passes, and nothing here tells them apart.
        if !this.name.ends_with("Instruction Selection") {
            return Ok(None);
        }
        let others =
            (0..executions.len()).filter(|at| *at != selector && executions[*at].name == this.name);
        for at in [selector].into_iter().chain(others).take(MOST_FUNCTIONS) {
            if let Some(transform) = transform::find(timeline, at, false, self.verdict)? {
                finding.transform = Some(transform);
                return Ok(Some(at));
            }
        }
        for flag in OTHER_SELECTORS {
            if cures(&limited, flag)? {
                let note =
                    format!("No optional pass is at fault, and the code is right with {flag}.");
                finding.notes.push(note);
                return Ok(Some(selector));
            }
        }
        finding.notes.push(
            "The IR is right up to instruction selection, and the code is wrong with the later \
             optional passes off and with another register allocator. That leaves the selector, \
             unless a required pass after it is at fault."
                .into(),
        );
        Ok((ir == Mark::Good).then_some(selector))
    }
}
