//! Runs the test on one build of the compiler, and judges what it saw.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use interestingness::{Ending, Error, Failure, Kind, Options, Pool, Run, Test};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::bisect::search::Verdict;
use crate::subject::limits;

/// The status with which a script says that it cannot tell, as under `git bisect run`.
const SKIP_STATUS: i32 = 125;

/// What a test saw. It is kept apart from the verdict, which depends on the bug that is sought.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sighting {
    Passes,
    /// The user's script or pattern says that this is the bug.
    Shows(Failure),
    /// The bug or another one, as its signature will tell.
    Fails(Failure),
    Untestable(String),
}

pub struct Trial<'a> {
    pub pool: &'a Pool,
    pub input: Option<&'a [u8]>,
    pub pattern: Option<Regex>,
    pub no_verify: bool,
    pub repeat: NonZeroU32,
    pub runs: AtomicU64,
}

impl Trial<'_> {
    pub fn options(&self, test: &Test, timeout: Option<Duration>) -> Options {
        Options {
            // A static build names its frames only through the symbolizer.
            symbolize: true,
            skip_verify: self.no_verify,
            // An older LLVM drops debug info that it does not know, and compiles the rest.
            allow_broken_debug_info: true,
            ..limits(test, timeout, self.pattern.is_some())
        }
    }

    /// Repeats the test until it shows `bug`, or any failure if that is not known yet.
    /// Returns `None` if it was cancelled.
    pub fn run(
        &self,
        test: &Test,
        bug: Option<&Failure>,
        options: &Options,
    ) -> Result<Option<Sighting>, Error> {
        let mut seen = Sighting::Passes;
        for _ in 0..self.repeat.get() {
            let run = match (self.input, test) {
                (None, Test::Script(command)) => self.pool.exec(command, options),
                (input, _) => self.pool.run(test, input.unwrap_or_default(), options),
            };
            let run = match run {
                Ok(Run { ending: Ending::Cancelled, .. }) => return Ok(None),
                Err(error @ Error::Spawn { .. }) => {
                    return Ok(Some(Sighting::Untestable(error.to_string())));
                }
                // This version does not know the pipeline's target, or one of its passes or flags.
                Err(Error::Llvm(refusal)) => return Ok(Some(Sighting::Untestable(refusal))),
                run => run?,
            };
            self.runs.fetch_add(1, Ordering::Relaxed);
            match self.sight(test, &run) {
                Sighting::Passes => {}
                sighting if sighting.verdict(bug) == Verdict::Bad => return Ok(Some(sighting)),
                other => seen = other,
            }
        }
        Ok(Some(seen))
    }

    fn sight(&self, test: &Test, run: &Run) -> Sighting {
        if let Ending::Invalid(refusal) = &run.ending {
            let message = refusal.message.lines().next().unwrap_or_default();
            return Sighting::Untestable(format!("cannot read the input: {message}"));
        }
        let matches =
            self.pattern.as_ref().map(|it| it.is_match(&run.stderr) || it.is_match(&run.stdout));
        let by_script = || Failure::of_kind(Kind::Script);
        if let Test::Script(_) = test {
            let untestable = |reason: &str| Sighting::Untestable(format!("the script {reason}"));
            return match run.ending {
                Ending::Exit(SKIP_STATUS) => untestable("exits with 125"),
                Ending::TimedOut => untestable("outlasts --timeout"),
                Ending::OutOfMemory => untestable("exceeds --memory-limit"),
                _ if matches.unwrap_or(run.success()) => Sighting::Shows(by_script()),
                Ending::Signal(signal) => untestable(&format!("dies of signal {signal}")),
                _ => Sighting::Passes,
            };
        }
        match (matches, Failure::of(run)) {
            (Some(true), failure) => Sighting::Shows(failure.unwrap_or_else(by_script)),
            (_, None) => Sighting::Passes,
            (Some(false), Some(failure)) => Sighting::Untestable(another_failure(&failure)),
            (None, Some(failure)) => Sighting::Fails(failure),
        }
    }
}

impl Sighting {
    /// While the bug is not known, any failure is taken for it.
    pub fn verdict(&self, bug: Option<&Failure>) -> Verdict {
        match self {
            Self::Passes => Verdict::Good,
            Self::Shows(_) => Verdict::Bad,
            Self::Fails(failure) if bug.is_none_or(|bug| bug.same_bug_across_builds(failure)) => {
                Verdict::Bad
            }
            Self::Fails(_) | Self::Untestable(_) => Verdict::Skip,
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
            Self::Fails(failure) if self.verdict(bug) == Verdict::Skip => another_failure(failure),
            Self::Shows(failure) | Self::Fails(failure) => failure.summary(),
        }
    }
}

/// The user's `--timeout`, else a minute for a compiler. A script has no limit until it has run.
pub fn timeout(test: &Test, given: Option<Duration>) -> Option<Duration> {
    given.or((!matches!(test, Test::Script(_))).then_some(Duration::from_secs(60)))
}

fn another_failure(failure: &Failure) -> String {
    format!("fails in another way: {}", failure.summary())
}
