//! Runs the test on one build of the compiler, and judges what it saw.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Context;
use interestingness::{
    Ending, Error, Failure, Options, Oracle, Pool, Run, Slowness, Strictness, Test, Verdict,
};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::Args;
use super::machine_fault::is_sent;
use crate::bisection::Mark;
use crate::bugs::wrong_code::Yardstick;
use crate::case::{Comparison, Input, Refused};
use crate::cli::interrupt;

const KILLED: &str = "the test is killed from outside";
const REFUSES: &str = "refuses the command: ";

/// What a test saw. It is kept apart from the verdict, which depends on the bug that is sought.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestResult {
    Passes,
    /// The user's script or pattern says that this is the bug.
    Shows(Failure),
    /// The bug or another one, as its signature will tell.
    Fails(Failure),
    Untestable(String),
}

pub struct Tester<'a> {
    pub pool: &'a Pool,
    pub input: Option<&'a [u8]>,
    pub pattern: Option<Regex>,
    pub slowness: Option<Slowness>,
    pub yardstick: Option<Yardstick>,
    pub no_verify: bool,
    pub repeat: NonZeroU32,
    pub runs: AtomicU64,
}

impl<'a> Tester<'a> {
    pub fn new(
        args: &Args,
        pool: &'a Pool,
        test: &Test,
        input: Option<&'a Input>,
    ) -> anyhow::Result<Self> {
        let timed = |comparison: Comparison| {
            comparison.on(pool, test, &input.context("--slower-than needs an input file")?.bytes)
        };
        let yardstick =
            || Yardstick::new(&args.wrong_code, test, input.context("name the input file")?);
        Ok(Self {
            pool,
            input: input.map(|input| &input.bytes[..]),
            pattern: args.failure.pattern.clone(),
            slowness: args.failure.request().comparison.map(timed).transpose()?,
            yardstick: args.wrong_code.wrong_code.then(yardstick).transpose()?,
            no_verify: args.failure.no_verify,
            repeat: args.repeat,
            runs: AtomicU64::new(0),
        })
    }

    pub fn options(&self, test: &Test, timeout: Option<Duration>) -> Options {
        Options {
            // A static build names its frames only through the symbolizer.
            symbolize: true,
            skip_verify: self.no_verify,
            // An older LLVM drops debug info that it does not know, and compiles the rest.
            allow_broken_debug_info: true,
            ..self.oracle(test).options(timeout)
        }
    }

    /// Repeats the test until it shows `bug`, or any failure if that is not known yet.
    /// Returns `None` if it was cancelled.
    pub fn run(
        &self,
        test: &Test,
        bug: Option<&Failure>,
        options: &Options,
    ) -> Result<Option<TestResult>, Error> {
        if let Some(yardstick) = &self.yardstick {
            return self.measure(yardstick, test, options);
        }
        let mut seen = TestResult::Passes;
        for _ in 0..self.repeat.get() {
            let run = match (self.input, test) {
                (None, Test::Script(command)) => self.pool.exec(command, options),
                (input, _) => self.pool.run(test, input.unwrap_or_default(), options),
            };
            let run = match run {
                Err(error @ Error::Spawn { .. }) => {
                    return Ok(Some(TestResult::Untestable(error.to_string())));
                }
                // This version does not know the pipeline's target, or one of its passes or flags.
                Err(Error::Llvm(refusal)) => return Ok(Some(TestResult::refusing(&refusal))),
                run => run?,
            };
            self.runs.fetch_add(1, Ordering::Relaxed);
            let Some(result) = self.result_of(test, &run, options)? else { return Ok(None) };
            match result {
                TestResult::Passes => {}
                result if result.verdict(bug) == Mark::Bad => return Ok(Some(result)),
                other => seen = other,
            }
        }
        Ok(Some(seen))
    }

    fn measure(
        &self,
        yardstick: &Yardstick,
        test: &Test,
        options: &Options,
    ) -> Result<Option<TestResult>, Error> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        let measured = yardstick.measure(self.pool, test, options.cancel.clone());
        if options.cancel.as_ref().unwrap_or(interrupt()).is_cancelled() {
            return Ok(None);
        }
        Ok(Some(match measured.map_err(|error| error.downcast::<Error>()) {
            Ok(failure) => failure.map_or(TestResult::Passes, TestResult::Shows),
            Err(Ok(error @ (Error::Spawn { .. } | Error::Llvm(_)))) => {
                TestResult::Untestable(error.to_string())
            }
            Err(Ok(error)) => return Err(error),
            Err(Err(error)) => TestResult::Untestable(
                error.to_string().lines().take(2).collect::<Vec<_>>().join(" "),
            ),
        }))
    }

    fn oracle(&self, test: &Test) -> Oracle {
        let usual = || Oracle::new(test, self.pattern.clone());
        self.slowness.clone().map_or_else(usual, Oracle::Slower)
    }

    fn result_of(
        &self,
        test: &Test,
        run: &Run,
        options: &Options,
    ) -> Result<Option<TestResult>, Error> {
        if matches!(run.ending, Ending::Signal(signal) if is_sent(signal)) {
            return Ok(Some(TestResult::Untestable(KILLED.into())));
        }
        let (oracle, input) = (self.oracle(test), self.input.unwrap_or_default());
        if self.pool.is_refusal(
            test,
            (input, test.toolchain().as_ref()),
            (run, &oracle),
            options,
        )? {
            return Ok(Some(TestResult::refusing(&Refused::of(run).0)));
        }
        Ok(match oracle.judge(run, Strictness::AcrossBuilds) {
            Verdict::Shows if matches!(oracle, Oracle::AnyFailure) => {
                oracle.failure_in(run).map(TestResult::Fails)
            }
            Verdict::Shows => oracle.failure_in(run).map(TestResult::Shows),
            Verdict::Passes => Some(TestResult::Passes),
            Verdict::FailsOtherwise(failure) => {
                Some(TestResult::Untestable(another_failure(&failure)))
            }
            Verdict::Invalid(why) => {
                let message = why.message.lines().next().unwrap_or_default();
                Some(TestResult::Untestable(format!("cannot read the input: {message}")))
            }
            Verdict::Untestable(reason) => Some(TestResult::Untestable(reason)),
            Verdict::Cancelled => None,
        })
    }
}

impl TestResult {
    fn refusing(said: &str) -> Self {
        Self::Untestable(format!("{REFUSES}{}", said.lines().next().unwrap_or_default().trim()))
    }

    /// What the compiler said, if it refused the command.
    pub fn refusal(&self) -> Option<&str> {
        if let Self::Untestable(reason) = self { reason.strip_prefix(REFUSES) } else { None }
    }

    /// Whether another run would see the same, so that it is worth keeping.
    pub fn is_lasting(&self) -> bool {
        !matches!(self, Self::Untestable(reason) if reason == KILLED)
    }

    /// While the bug is not known, any failure is taken for it.
    pub fn verdict(&self, bug: Option<&Failure>) -> Mark {
        match self {
            Self::Passes => Mark::Good,
            Self::Shows(_) => Mark::Bad,
            Self::Fails(failure) => {
                let oracle = bug.cloned().map_or(Oracle::AnyFailure, Oracle::Signature);
                Mark::of(&oracle.judge_failure(failure.clone(), Strictness::AcrossBuilds))
            }
            Self::Untestable(_) => Mark::Skip,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Shows(failure) | Self::Fails(failure) => Some(failure),
            Self::Passes | Self::Untestable(_) => None,
        }
    }

    pub fn reason(&self, bug: Option<&Failure>) -> String {
        match self {
            Self::Passes => "does not fail".into(),
            Self::Untestable(reason) => reason.clone(),
            Self::Fails(failure) if self.verdict(bug) == Mark::Skip => another_failure(failure),
            Self::Shows(failure) | Self::Fails(failure) => failure.summary(),
        }
    }
}

fn another_failure(failure: &Failure) -> String {
    format!("fails in another way: {}", failure.summary())
}
