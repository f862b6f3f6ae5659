//! `--slower-than`: a compile that takes several times as long as on another LLVM.
//!
//! It is a hang whose timeout follows from that LLVM's time, so all else is as for a hang.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;
use std::time::Duration;

use interestingness::{Ending, Options, Oracle, Slowness, Test, Toolchain};

use super::crash::{CompileCheck, Crash, first_run, run_like};
use crate::case::{AnyBug, BugKind, Case, Check, Context, Established, Input, Reading, Subject};
use crate::trouble::{Explain, Result, Trouble};

/// A compile is stopped halfway to see which pass it is in, or after this long if that is sooner.
const LONGEST_LOOK: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct SlowerKind {
    /// As the user named it.
    name: OsString,
    reference: Toolchain,
    factor: f64,
    /// How long either LLVM may take.
    timeout: Duration,
}

impl BugKind for SlowerKind {
    fn establish(&self, case: Case, reading: Reading, cx: &Context) -> Established<AnyBug> {
        Ok(self.slow_compile(case, reading, cx)?.map(Crash::any))
    }

    fn check(
        &self,
        test: &Test,
        input: Option<&Input>,
        cx: &Context,
    ) -> Established<Box<dyn Check>> {
        let module = &input.context("--slower-than needs an input file")?.bytes;
        let oracle = Oracle::Slower(established!(self.time_reference(test, module, cx)));
        Ok(Ok(Box::new(CompileCheck { oracle, cx: cx.clone() })))
    }

    fn other_reader(&self) -> Option<&Toolchain> {
        Some(&self.reference)
    }

    fn key(&self) -> Vec<Vec<u8>> {
        vec![self.name.as_encoded_bytes().into(), self.factor.to_le_bytes().into()]
    }
}

impl SlowerKind {
    pub fn new(llvm: &OsStr, factor: f64, cx: &Context) -> Result<Self> {
        Ok(Self {
            name: llvm.into(),
            reference: Toolchain::find(llvm)?,
            factor,
            timeout: cx.timeout(),
        })
    }

    /// The other LLVM must get to the end.
    fn time_reference(&self, test: &Test, module: &[u8], cx: &Context) -> Established<Slowness> {
        let (reference, factor) = (self.reference.clone(), self.factor);
        let run = run_like(&cx.pool, (test, &reference), module, &within(self.timeout))?;
        let why = match &run.ending {
            Ending::Exit(0) => {
                return Ok(Ok(Slowness { reference, reference_cpu: run.cpu, factor }));
            }
            Ending::Cancelled => return Err(Trouble::Interrupted),
            Ending::Invalid(why) => format!("it cannot read the input: {}", why.message.trim_end()),
            ending => format!("it ends with {ending}\n{}", run.excerpt()),
        };
        answer!(Refused, "cannot compare with {reference}, as {}", why.trim_end())
    }

    fn slow_compile(&self, case: Case, reading: Reading, cx: &Context) -> Established<Crash> {
        let (test, module, path) = (&case.test, &case.input.bytes, case.input.path.display());
        ensure!(!case.input.format.is_mlir(), "--slower-than needs IR, and {path} holds MLIR");
        let hang = |timeout| {
            let cx = &cx.with(|it| (it.timeout, it.check_margin) = (Some(timeout), false));
            first_run(case.clone(), reading.clone(), cx)
        };
        let slowness = established!(self.time_reference(test, module, cx));
        let (limit, patience) = (slowness.limit(), self.timeout.max(slowness.limit()));
        let timed = match cx.pool.run(test, module, &within(patience)) {
            Err(interestingness::Error::Llvm(said)) => answer!(Refused, "{said}"),
            timed => timed?,
        };
        if !timed.success() && timed.ending != Ending::TimedOut {
            let failure = established!(hang(patience)).subject.failure.summary();
            answer!(Refused, "{path} has another failure: {failure}; leave out --slower-than");
        }
        if timed.cpu < limit {
            let (test, figures, limit) =
                (case.describe(), slowness.figures(&timed), limit.as_secs_f64());
            answer!(
                DoesNotFail,
                "{path} is not slow: {test} takes {figures}; slow is {limit:.2} s or more"
            );
        }
        let (mut slow, this) =
            (established!(hang((timed.cpu / 2).min(LONGEST_LOOK.max(limit)))), self.clone());
        let Subject { failure, oracle, limits, first, .. } = &mut slow.subject;
        (*failure, limits.timeout) = (slowness.failure(&timed, &first.run), limit);
        (first.outlasts_margin, first.count) = (timed.cpu >= limit * 3 / 2, first.count + 2);
        *oracle = Oracle::Slower(slowness);
        slow.establish = Arc::new(move |case, cx| this.slow_compile(case, Reading::Unchecked, cx));
        slow.cx = cx.clone();
        Ok(Ok(slow))
    }
}

fn within(timeout: Duration) -> Options {
    Options { allow_broken_debug_info: true, ..Options::timeout(timeout) }
}
