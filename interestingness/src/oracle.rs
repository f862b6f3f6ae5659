//! Whether a finished run shows the bug. Nothing here starts a process.

use std::time::Duration;

use regex::bytes::Regex;

use crate::outside_signal::is_from_outside;
use crate::{Ending, Failure, Kind, Options, Rejection, Run, Sink, Slowness, Test};

/// The status with which a script says that it cannot tell, as under `git bisect run`.
const CANNOT_TELL: i32 = 125;
/// How much of each stream an oracle that reads all of it can see.
const WHOLE_OUTPUT: usize = 64 << 20;

#[derive(Clone, Debug)]
pub enum Oracle {
    /// For the runs that find out what the bug is.
    AnyFailure,
    /// The compiler fails like this.
    Signature(Failure),
    /// The compiler's stdout or stderr matches, however it ends.
    Pattern(Regex),
    /// A script exits 0, as for llvm-reduce, or prints what matches.
    Script(Option<Regex>),
    /// A compiled program does something other than this.
    Behaviour(Behaviour),
    /// The compiler meets a limit that follows from another LLVM's time.
    Slower(Slowness),
}

/// How much a run may differ from the one that the oracle was made from.
#[derive(Clone, Copy, Debug)]
pub enum Strictness<'a> {
    /// The same compiler and command, and a crash is at the same instruction.
    SameSite,
    /// The same compiler and command.
    SameBuild,
    /// Another build or tool, of which only what both say can be compared.
    AcrossBuilds,
    /// A shorter command for the pass called one of `names`, which may be all that it runs.
    SameCulprit { names: &'a [&'a str], is_alone: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Shows,
    /// The compiler succeeded, or the script said no.
    Passes,
    FailsOtherwise(Failure),
    Invalid(Rejection),
    /// The run is no evidence either way, for this reason.
    Untestable(String),
    Cancelled,
}

/// What a program is seen to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Behaviour {
    pub ending: Ending,
    pub stdout: Vec<u8>,
}

impl Oracle {
    /// The oracle for `test` before its first run.
    pub fn new(test: &Test, pattern: Option<Regex>) -> Self {
        if test.is_script() { Self::Script(pattern) } else { Self::for_compiler(pattern) }
    }

    pub fn for_compiler(pattern: Option<Regex>) -> Self {
        pattern.map_or(Self::AnyFailure, Self::Pattern)
    }

    /// The oracle once the bug is known to be `failure`.
    pub fn held_to(&self, failure: &Failure) -> Self {
        match self {
            Self::AnyFailure | Self::Signature(_) => Self::Signature(failure.clone()),
            other => other.clone(),
        }
    }

    pub fn pattern(&self) -> Option<&Regex> {
        match self {
            Self::Pattern(pattern) | Self::Script(Some(pattern)) => Some(pattern),
            _ => None,
        }
    }

    pub fn slowness(&self) -> Option<&Slowness> {
        if let Self::Slower(slowness) = self { Some(slowness) } else { None }
    }

    /// The options of a run that it can judge. A script may sleep or run several programs at once,
    /// so its limit is on elapsed time.
    pub fn options(&self, timeout: Option<Duration>) -> Options {
        let limits = match (self, timeout) {
            (Self::Slower(slowness), _) => Options::timeout(slowness.limit()),
            (Self::Script(_), _) | (_, None) => {
                Options { wall_limit: timeout, ..Options::default() }
            }
            (_, Some(timeout)) => Options::timeout(timeout),
        };
        let reads_all = self.pattern().is_some() || matches!(self, Self::Behaviour(_));
        let sink = if reads_all { Sink::Capture(WHOLE_OUTPUT) } else { Sink::default() };
        Options { stdout: sink.clone(), stderr: sink, ..limits }
    }

    /// Whether `run`, of the same compiler and command, shows the bug.
    pub fn is_shown_by(&self, run: &Run) -> bool {
        self.judge(run, Strictness::SameBuild) == Verdict::Shows
    }

    /// The failure of a run that shows the bug.
    pub fn failure_in(&self, run: &Run) -> Option<Failure> {
        self.is_shown_by(run).then(|| match self {
            Self::Script(_) => Failure::of_kind(Kind::Script),
            Self::Slower(slowness) => slowness.failure(run, run),
            Self::Behaviour(expected) => Failure {
                message: Some(expected.difference(run)),
                ..Failure::of_kind(Kind::WrongCode)
            },
            _ => Failure::of(run).unwrap_or(Failure::of_kind(Kind::Script)),
        })
    }

    pub fn judge(&self, run: &Run, strictness: Strictness) -> Verdict {
        let untestable = |reason: &str| Verdict::Untestable(reason.to_owned());
        let matches = self.pattern().map(|it| it.is_match(&run.stderr) || it.is_match(&run.stdout));
        match (self, &run.ending) {
            (_, Ending::Cancelled) => Verdict::Cancelled,
            (_, Ending::Invalid(rejection)) => Verdict::Invalid(rejection.clone()),
            (Self::Script(_), Ending::Exit(CANNOT_TELL)) => untestable("the script exits with 125"),
            _ if matches == Some(true) => Verdict::Shows,
            (_, Ending::Signal(libc::SIGKILL)) => {
                untestable("something else kills it with SIGKILL")
            }
            (Self::Behaviour(expected), ending) if *ending != expected.ending => Verdict::Shows,
            // What was sought may be in the part that we dropped.
            _ if run.truncated && (matches.is_some() || matches!(self, Self::Behaviour(_))) => {
                untestable(
                    "it prints more than the 64 MiB that can be searched; make it print less",
                )
            }
            (Self::Behaviour(expected), _) if run.stdout != expected.stdout => Verdict::Shows,
            (Self::Behaviour(_), _) => Verdict::Passes,
            (Self::Script(None), Ending::Exit(0)) => Verdict::Shows,
            (Self::Script(_), Ending::Exit(_)) => Verdict::Passes,
            (Self::Script(_), Ending::TimedOut) => untestable("the script outlasts --timeout"),
            (Self::Script(_), Ending::OutOfMemory) => {
                untestable("the script exceeds --memory-limit")
            }
            (Self::Script(_), Ending::Signal(signal)) => {
                untestable(&format!("the script dies of signal {signal}"))
            }
            (_, Ending::Signal(signal)) if is_from_outside(*signal) => {
                untestable(&format!("something else ends it with signal {signal}"))
            }
            _ => Failure::of(run).map_or(Verdict::Passes, |it| self.judge_failure(it, strictness)),
        }
    }

    /// Judges a failure that was read from a compiler's run earlier.
    pub fn judge_failure(&self, seen: Failure, strictness: Strictness) -> Verdict {
        let is_same = match (self, strictness) {
            (Self::AnyFailure, _) => true,
            (Self::Signature(bug), Strictness::SameSite) => bug.same_site(&seen),
            (Self::Slower(_), _) => seen.kind == Kind::Hang,
            (Self::Signature(bug), Strictness::SameBuild) => bug.same_bug(&seen),
            (Self::Signature(bug), Strictness::AcrossBuilds) => bug.same_bug_across_builds(&seen),
            (Self::Signature(bug), Strictness::SameCulprit { names, is_alone }) => {
                bug.same_bug_in(&seen, names, is_alone)
            }
            _ => false,
        };
        if is_same { Verdict::Shows } else { Verdict::FailsOtherwise(seen) }
    }
}

impl Behaviour {
    pub fn of(run: &Run) -> Self {
        Self { ending: run.ending.clone(), stdout: run.stdout.clone() }
    }

    fn difference(&self, run: &Run) -> String {
        if self.ending != run.ending {
            return format!("{} instead of {}", run.ending, self.ending);
        }
        let [expected, seen] =
            [&self.stdout, &run.stdout].map(|it| it.split(|byte| *byte == b'\n'));
        let same = expected.clone().zip(seen.clone()).take_while(|(a, b)| a == b).count();
        let [expected, seen] = [expected, seen].map(|mut lines| match lines.nth(same) {
            Some(line) => {
                format!("\"{:.80}\"", String::from_utf8_lossy(line).escape_debug().to_string())
            }
            None => "missing".to_owned(),
        });
        format!("line {} of stdout is {seen} instead of {expected}", same + 1)
    }
}
