//! The one way to judge a build of the compiler: a toolchain, or what a commit makes.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use interestingness::{Cancel, Error, Failure, Oracle, Run, Strictness, Test, Toolchain};
use serde::{Deserialize, Serialize};

use crate::bisection::Mark;
use crate::trouble::{Result, Trouble};

const UNREADABLE: &str = "cannot read the input: ";

pub trait Check: Sync {
    /// Tries one build once. `None` if it was cancelled.
    fn run(&self, attempt: &Attempt) -> Result<Option<Checked>>;
}

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    /// As it runs with this build.
    pub test: &'a Test,
    /// The build, unless only the test knows it.
    pub toolchain: Option<&'a Toolchain>,
    /// A script may bring its own.
    pub module: Option<&'a [u8]>,
    pub timeout: Option<Duration>,
    pub cancel: Option<&'a Cancel>,
    pub log: Option<&'a Path>,
}

#[derive(Clone)]
pub struct Checked {
    pub result: TestResult,
    /// The compiler's, if there is just one.
    pub run: Option<Run>,
}

/// What a test saw. It is kept apart from the verdict, which depends on the bug that is sought.
/// bisect-commit's work folder stores it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestResult {
    Passes,
    /// This is the bug.
    Shows(Failure),
    /// The bug or another one, as its signature will tell.
    Fails(Failure),
    Untestable(String),
    /// Untestable, since this build does not know the command's target, or a pass or a flag.
    #[serde(rename = "untestable", skip_deserializing)]
    Refuses(String),
    /// Untestable, since what it does otherwise may be its right.
    #[serde(rename = "untestable", skip_deserializing)]
    Unproved(String),
    /// Something else ended the test. Another run may well tell, so this is never stored.
    #[serde(skip)]
    Killed,
}

impl dyn Check + '_ {
    /// Tries up to `times` times, until it shows `bug`, or any failure if that is not known yet.
    /// `runs` counts the tries.
    pub fn repeat(
        &self,
        attempt: &Attempt,
        (times, bug): (usize, Option<&Failure>),
        runs: &AtomicU64,
    ) -> Result<Option<Checked>> {
        let mut seen: Option<Checked> = None;
        for _ in 0..times.max(1) {
            let checked = match self.run(attempt) {
                // A commit may build no compiler, and a toolchain may be broken.
                Err(Trouble::Run(error @ (Error::Spawn { .. } | Error::Library { .. })))
                    if is_of_build(&error, attempt) =>
                {
                    return Ok(Some(TestResult::Untestable(error.to_string()).into()));
                }
                Err(Trouble::Run(Error::Llvm(said))) => {
                    return Ok(Some(TestResult::refusing(&said).into()));
                }
                checked => checked?,
            };
            runs.fetch_add(1, Ordering::Relaxed);
            let Some(checked) = checked else { return Ok(None) };
            match checked.result.verdict(bug) {
                Mark::Bad => return Ok(Some(checked)),
                Mark::Good => seen = seen.or(Some(checked)),
                Mark::Skip => seen = Some(checked),
            }
        }
        Ok(seen)
    }
}

/// A tool of the machine's that is missing, such as `cc`, says nothing of the build.
fn is_of_build(error: &Error, attempt: &Attempt) -> bool {
    let (Error::Spawn { program, .. }, Test::Command(own) | Test::Script(own)) =
        (error, attempt.test)
    else {
        return matches!(error, Error::Library { .. });
    };
    program.file_name() == own.program().file_name()
}

impl From<TestResult> for Checked {
    fn from(result: TestResult) -> Self {
        Self { result, run: None }
    }
}

impl TestResult {
    pub fn refusing(said: &str) -> Self {
        Self::Refuses(format!(
            "refuses the command: {}",
            said.lines().next().unwrap_or_default().trim()
        ))
    }

    pub fn unreadable(why: &str) -> Self {
        Self::Untestable(format!("{UNREADABLE}{}", why.lines().next().unwrap_or_default()))
    }

    /// Whether the build stopped at a word of the command or of the input.
    pub fn is_unread(&self) -> bool {
        matches!(self, Self::Refuses(_))
            || matches!(self, Self::Untestable(it) if it.contains(UNREADABLE))
    }

    pub fn failing_otherwise(failure: &Failure) -> Self {
        Self::Untestable(format!("fails in another way: {}", failure.summary()))
    }

    /// While the bug is not known, any failure is taken for it.
    pub fn verdict(&self, bug: Option<&Failure>) -> Mark {
        match self {
            Self::Passes => Mark::Good,
            Self::Shows(_) => Mark::Bad,
            // Any build is worse than another in something, and that makes it no less good.
            Self::Fails(failure)
                if let Some(sought) = bug.and_then(|it| it.regressions.first()) =>
            {
                let recurs = failure.regressions.iter().any(|it| sought.recurs_as(it));
                if recurs { Mark::Bad } else { Mark::Good }
            }
            Self::Fails(failure) => {
                let oracle = bug.cloned().map_or(Oracle::AnyFailure, Oracle::Signature);
                Mark::of(&oracle.judge_failure(failure.clone(), Strictness::AcrossBuilds))
            }
            Self::Untestable(_) | Self::Refuses(_) | Self::Unproved(_) | Self::Killed => Mark::Skip,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Shows(failure) | Self::Fails(failure) = self { Some(failure) } else { None }
    }

    pub fn reason(&self, bug: Option<&Failure>) -> String {
        match self {
            Self::Passes => "does not fail".into(),
            Self::Killed => "the test is killed from outside".into(),
            Self::Untestable(reason) | Self::Refuses(reason) | Self::Unproved(reason) => {
                reason.clone()
            }
            Self::Fails(_) if self.verdict(bug) == Mark::Good => Self::Passes.reason(bug),
            Self::Fails(failure) if self.verdict(bug) == Mark::Skip => {
                Self::failing_otherwise(failure).reason(bug)
            }
            Self::Shows(failure) | Self::Fails(failure) => failure.summary(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use interestingness::{Command, Kind};

    use super::*;

    struct Scripted(Mutex<std::vec::IntoIter<Result<TestResult>>>);

    impl Check for Scripted {
        fn run(&self, _: &Attempt) -> Result<Option<Checked>> {
            self.0.lock().unwrap().next().transpose().map(|it| it.map(Into::into))
        }
    }

    fn verdict(results: Vec<Result<TestResult>>) -> Result<Mark> {
        let (times, test) = (results.len(), &Test::Command(Command::new(["opt"])));
        let attempt =
            Attempt { test, toolchain: None, module: None, timeout: None, cancel: None, log: None };
        let check: &dyn Check = &Scripted(results.into_iter().into());
        Ok(check.repeat(&attempt, (times, None), &AtomicU64::new(0))?.unwrap().result.verdict(None))
    }

    #[test]
    fn a_build_is_good_only_if_every_run_passes() {
        use TestResult::*;
        let shows = || Ok(Shows(Failure::of_kind(Kind::Crash)));
        assert_eq!(verdict(vec![Ok(Passes), Ok(Passes)]).unwrap(), Mark::Good);
        assert_eq!(verdict(vec![Ok(Passes), Ok(Killed), shows()]).unwrap(), Mark::Bad);
        assert_eq!(verdict(vec![Ok(Killed), Ok(Passes)]).unwrap(), Mark::Skip);
        assert_eq!(verdict(vec![Ok(Passes), Ok(Unproved("".into()))]).unwrap(), Mark::Skip);
    }

    #[test]
    fn only_the_builds_own_missing_compiler_is_a_verdict() {
        let missing = |program: &str| {
            vec![Err(Trouble::Run(Error::Spawn {
                program: program.into(),
                reason: "not found".into(),
            }))]
        };
        assert_eq!(verdict(missing("build/bin/opt")).unwrap(), Mark::Skip);
        assert!(verdict(missing("cc")).is_err());
        assert!(verdict(vec![Err(std::io::Error::other("disk full").into())]).is_err());
    }
}
