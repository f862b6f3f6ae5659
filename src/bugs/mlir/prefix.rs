//! Finds the pass that fails by running the pipeline up to a point. No stack dump names it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use interestingness::{Invocation, Options, Oracle, Run, Strictness, Verdict};

use super::tool::{MlirOpt, UNVERIFIED};
use super::{MlirBug, test_of};
use crate::bisection::Mark;
use crate::bisection::range::{Edge, first_bad};
use crate::case::{Bug, Subject};
use crate::trouble::{Result, check_interrupt};

/// How often a run is made before it is believed not to show a failure that may come and go.
pub const TRIES: usize = 4;

pub struct Prefixes<'a> {
    pub opt: &'a MlirOpt,
    pub module: &'a [u8],
    pub oracle: Oracle,
    pub timeout: Duration,
    pub tests: AtomicU64,
}

impl MlirBug {
    /// A script has no word on the tool's runs, so for one any failure of the tool counts.
    pub(super) fn prefixes(&self) -> Prefixes<'_> {
        let Subject { case, oracle, limits, .. } = self.subject();
        let (oracle, timeout) = match case.test.is_script() {
            true => (Oracle::AnyFailure, self.inside_script().timeout()),
            false => (oracle.clone(), limits.timeout),
        };
        Prefixes { opt: &self.opt, module: &case.input.bytes, oracle, timeout, tests: 0.into() }
    }

    /// How many of the passes it takes to fail. `None` if the tool alone does not.
    pub(super) fn failing_prefix(&self) -> Result<Option<usize>> {
        if let Some(known) = self.prefix.get() {
            return Ok(*known);
        }
        let (prefixes, is_script) = (self.prefixes(), self.subject().case.test.is_script());
        let fails = self.opt.is_tested && (!is_script || prefixes.shows(&self.opt.whole(), 1)?);
        let found = if fails { Some(prefixes.first_failing(1)?) } else { None };
        Ok(*self.prefix.get_or_init(|| found))
    }
}

impl Prefixes<'_> {
    pub fn run(&self, command: &Invocation) -> Result<Run> {
        self.tests.fetch_add(1, Relaxed);
        let options: Options = self.oracle.options(Some(self.timeout));
        let run = self.opt.cx.pool.run(&test_of(command), self.module, &options)?;
        check_interrupt().map(|()| run)
    }

    pub fn is_shown_by(&self, run: &Run) -> bool {
        self.oracle.judge(run, Strictness::AcrossBuilds) == Verdict::Shows
    }

    /// The first of `tries` runs that shows the failure.
    pub fn showing(&self, command: &Invocation, tries: usize) -> Result<Option<Run>> {
        for _ in 0..tries {
            let run = self.run(command)?;
            if self.is_shown_by(&run) {
                return Ok(Some(run));
            } else if !run.ending.is_own() {
                break;
            }
        }
        Ok(None)
    }

    pub fn shows(&self, command: &Invocation, tries: usize) -> Result<bool> {
        Ok(self.showing(command, tries)?.is_some())
    }

    /// The least of `0..=last` that `is_bad`, which `last` is.
    pub fn least(
        &self,
        last: usize,
        is_bad: impl Fn(usize) -> Result<bool> + Sync,
    ) -> Result<usize> {
        let mark = |at| is_bad(at).map(|it| if it { Mark::Bad } else { Mark::Good });
        let (Edge::At(at) | Edge::Between(_, at)) = first_bad(self.opt.cx.jobs, last, false, mark)?;
        Ok(at)
    }

    /// The fewest passes that show the failure, which all of them do. A prefix is good once it has
    /// succeeded `tries` times.
    pub fn first_failing(&self, tries: usize) -> Result<usize> {
        let (all, otherwise) = (self.opt.names().len(), Mutex::new(BTreeSet::new()));
        let otherwise = || otherwise.lock().unwrap_or_else(PoisonError::into_inner);
        // Damaged memory fails in several ways, so at first any will do.
        let fails = |count| {
            for _ in 0..tries {
                let run = self.run(&self.opt.running(0..count))?;
                let is_shown = self.is_shown_by(&run);
                if is_shown || !run.success() {
                    otherwise().extend((!is_shown).then_some(count));
                    return Ok(true);
                }
            }
            Ok(false)
        };
        let first = self.least(all, fails)?;
        let shows = |count| self.shows(&self.opt.running(0..count), TRIES);
        // A whole run stops at the bug in one function, before an earlier pass fails on the next.
        let is_other = otherwise().contains(&first);
        if is_other && !shows(first)? { self.least(all, shows) } else { Ok(first) }
    }

    /// Whether the error of the first `count` passes is the verifier's, and not a pass's own.
    pub fn is_broken_ir(&self, count: usize) -> Result<bool> {
        let command = self.opt.running(0..count).with(UNVERIFIED).with("--mlir-print-op-generic");
        let run = self.run(&command.writing_nothing())?;
        // The rest of a named pipeline may trip over what the verifier no longer stops.
        if count == 0 || !run.ending.is_own() || !self.is_shown_by(&run) {
            return Ok(count > 0 && run.ending.is_own());
        }
        // A pass that runs others, as a transform script does, verifies their work regardless.
        let traced =
            self.run(&command.writing_nothing().with("--mlir-print-stacktrace-on-diagnostic"))?;
        let said = String::from_utf8_lossy(&traced.stderr);
        let first =
            said.split(" error: ").nth(1).and_then(|it| it.split("emitted with trace").nth(1));
        Ok(first.is_some_and(|trace| trace.contains("mlir::verify(")))
    }
}
