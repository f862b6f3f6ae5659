//! The four parts of a subject.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use interestingness::{Command, Failure, Options, Oracle, Pool, Run, Test, Toolchain};

use super::{FastTest, Input, TrialRun};

/// Cheap to clone, and never changed: another input or test makes another subject.
#[derive(Clone, Debug)]
pub struct Subject(Arc<Parts>);

#[derive(Clone, Debug)]
pub struct Parts {
    pub case: Case,
    pub bug: Bug,
    pub limits: Limits,
    pub first: FirstRuns,
}

/// What is run on what.
#[derive(Clone, Debug)]
pub struct Case {
    pub input: Input,
    pub test: Test,
    /// The LLVM that reads the input.
    pub toolchain: Option<Toolchain>,
}

#[derive(Clone, Debug)]
pub struct Bug {
    pub failure: Failure,
    pub oracle: Oracle,
}

/// What a run may use, and what a candidate must be.
#[derive(Clone, Debug)]
pub struct Limits {
    pub timeout: Duration,
    /// Whether the toolchain checks each candidate before the test sees it.
    pub verify: bool,
    /// What llc needs to verify MIR.
    pub mir_flags: Vec<String>,
    pub(super) skip_verify: bool,
    pub(super) broken_debug_info: bool,
}

/// What the runs on the input showed.
#[derive(Clone, Debug)]
pub struct FirstRuns {
    pub run: Run,
    /// The input hangs for one and a half times the timeout.
    pub outlasts_margin: bool,
    /// The opt or llc command that a script was seen to run on the input.
    pub observed: Option<Command>,
    pub count: u64,
    pub(super) trial_run: Option<TrialRun>,
}

impl Deref for Subject {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl From<Parts> for Subject {
    fn from(parts: Parts) -> Self {
        Self(Arc::new(parts))
    }
}

impl Subject {
    /// For a failure that `run` has shown, on an input that is known to be valid.
    pub fn shown_by(
        case: Case,
        failure: Failure,
        oracle: Oracle,
        run: Run,
        timeout: Duration,
    ) -> Self {
        let limits = Limits {
            timeout,
            verify: true,
            mir_flags: Vec::new(),
            skip_verify: false,
            broken_debug_info: true,
        };
        let first =
            FirstRuns { run, outlasts_margin: false, observed: None, count: 1, trial_run: None };
        Parts { case, bug: Bug { failure, oracle }, limits, first }.into()
    }

    /// For another form of the input, which is known to fail alike.
    pub fn with_input(&self, input: Input) -> Self {
        Parts { case: Case { input, ..self.case.clone() }, ..Parts::clone(self) }.into()
    }

    /// For a stricter or looser idea of the failure that the first run showed.
    pub fn with_bug(&self, failure: Failure, oracle: Oracle) -> Self {
        Parts { bug: Bug { failure, oracle }, ..Parts::clone(self) }.into()
    }

    /// The options under which a run of the test is the truth about a candidate.
    pub fn options(&self) -> Options {
        let limits = &self.limits;
        Options {
            verify_with: self.case.toolchain.clone().filter(|_| limits.verify),
            mir_flags: limits.mir_flags.clone(),
            skip_verify: limits.skip_verify,
            allow_broken_debug_info: limits.broken_debug_info,
            ..self.bug.oracle.options(Some(limits.timeout))
        }
    }

    /// The user's compiler, or the one that the script or wrapper was seen to run.
    pub fn compiler(&self) -> Option<&Command> {
        match &self.case.test {
            Test::Command(command) if command.tool().is_some() => Some(command),
            _ => self.first.observed.as_ref(),
        }
    }

    /// The fast test of a command, or of the compiler that was seen behind its wrapper. It has not been
    /// tried: it may fail in another way, or not start.
    pub(crate) fn fast_test(&self) -> Option<FastTest> {
        let command = self.first.run.observed_compiler().or_else(|| self.compiler().cloned())?;
        FastTest::of(&command, &self.case.input)
    }

    /// What a script's fast test does with the input.
    pub(crate) fn trial_run(&self, pool: &Pool) -> Result<Option<TrialRun>> {
        match &self.first.trial_run {
            Some(trial_run) => Ok(Some(trial_run.clone())),
            None => TrialRun::after_script(pool, &self.case.input, &self.first.run, None, true),
        }
    }
}
