//! `--slower-than`: times the same compile on another LLVM.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use interestingness::{Ending, Error, Options, Oracle, Pool, Run, Slowness, Test, Toolchain};

use super::parts::{Bug, FirstRuns, Limits, Parts};
use super::{Case, DoesNotFail, Interrupted, Subject};

/// A compile is stopped halfway to see which pass it is in, or after this long if that is sooner.
const LONGEST_LOOK: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Comparison {
    pub llvm: OsString,
    pub factor: f64,
    /// How long either LLVM may take.
    pub timeout: Duration,
}

impl Comparison {
    /// Times the other LLVM, which must get to the end.
    pub fn on(&self, pool: &Pool, test: &Test, module: &[u8]) -> Result<Slowness> {
        let reference = Toolchain::find(&self.llvm)?;
        let options = Options { allow_broken_debug_info: true, ..Options::timeout(self.timeout) };
        let run = run_like(pool, (test, &reference), module, &options)?;
        let why = match &run.ending {
            Ending::Exit(0) => {
                return Ok(Slowness { reference, reference_cpu: run.cpu, factor: self.factor });
            }
            Ending::Cancelled => bail!(Interrupted),
            Ending::Invalid(why) => format!("it cannot read the input: {}", why.message.trim_end()),
            ending => format!("it ends with {ending}\n{}", run.excerpt()),
        };
        bail!("cannot compare with {reference}, as {}", why.trim_end())
    }

    /// `hang` makes a subject of the case under the timeout that it is given.
    pub(super) fn establish(
        &self,
        pool: &Pool,
        case: &Case,
        hang: impl FnOnce(Duration) -> Result<Subject>,
    ) -> Result<Subject> {
        let (test, module) = (&case.test, &case.input.bytes);
        let slowness = self.on(pool, test, module)?;
        let (limit, path) = (slowness.limit(), case.input.path.display());
        let patience = self.timeout.max(limit);
        let options = Options { allow_broken_debug_info: true, ..Options::timeout(patience) };
        let timed = pool.run(test, module, &options)?;
        if !timed.success() && timed.ending != Ending::TimedOut {
            let failure = hang(patience)?.bug.failure.summary();
            bail!("{path} has another failure: {failure}; leave out --slower-than");
        }
        if timed.cpu < limit {
            let (test, figures) = (case.describe(), slowness.figures(&timed));
            let limit = limit.as_secs_f64();
            bail!(DoesNotFail(format!(
                "{path} is not slow: {test} takes {figures}; slow is {limit:.2} s or more"
            )));
        }
        let subject = hang((timed.cpu / 2).min(LONGEST_LOOK.max(limit)))?;
        let failure = slowness.failure(&timed, &subject.first.run);
        let bug = Bug { failure, oracle: Oracle::Slower(slowness) };
        let (outlasts_margin, count) = (timed.cpu >= limit * 3 / 2, subject.first.count + 2);
        let first = FirstRuns { outlasts_margin, count, ..subject.first.clone() };
        let limits = Limits { timeout: limit, ..subject.limits.clone() };
        Ok(Parts { case: subject.case.clone(), bug, limits, first }.into())
    }
}

/// Runs `test` with the tool or the library of another LLVM.
pub fn run_like(
    pool: &Pool,
    (test, llvm): (&Test, &Toolchain),
    module: &[u8],
    options: &Options,
) -> Result<Run> {
    let theirs = match test {
        Test::InProcess(_, pipeline) if llvm.library().is_some() => {
            Some(Test::InProcess(llvm.clone(), pipeline.clone()))
        }
        _ => test.invocation().and_then(|it| Test::on_toolchain(&it, llvm)),
    };
    let theirs = theirs.with_context(|| {
        format!("cannot compare with {llvm}, which lacks the command's program")
    })?;
    pool.run(&theirs, module, options).map_err(|error| match error {
        Error::Llvm(refusal) => anyhow!("cannot compare with {llvm}: {refusal}"),
        error => error.into(),
    })
}
