use regex::bytes::Regex;

use super::{Failure, Rejection};
use crate::{Ending, Run};

/// What makes a run interesting.
#[derive(Clone, Debug)]
pub enum Expectation {
    /// llvm-reduce's protocol for scripts.
    ExitZero,
    /// Stdout or stderr matches, however the run ends.
    Matches(Regex),
    Same(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Interesting,
    /// The compiler succeeded, or the script said no.
    Passes,
    Other(Failure),
    Invalid(Rejection),
    Cancelled,
}

impl Expectation {
    pub fn judge(&self, run: &Run) -> Verdict {
        self.judge_by(run, Failure::same_bug)
    }

    /// Judges a run of another build than the one that the expectation came from.
    pub fn judge_across_builds(&self, run: &Run) -> Verdict {
        self.judge_by(run, Failure::same_bug_across_builds)
    }

    fn judge_by(&self, run: &Run, is_same: fn(&Failure, &Failure) -> bool) -> Verdict {
        match (&run.ending, self) {
            (Ending::Cancelled, _) => Verdict::Cancelled,
            (Ending::Invalid(rejection), _) => Verdict::Invalid(rejection.clone()),
            (Ending::Exit(0), Self::ExitZero) => Verdict::Interesting,
            (_, Self::ExitZero) => Verdict::Passes,
            (_, Self::Matches(pattern))
                if pattern.is_match(&run.stderr) || pattern.is_match(&run.stdout) =>
            {
                Verdict::Interesting
            }
            _ => match (Failure::of(run), self) {
                (None, _) => Verdict::Passes,
                (Some(seen), Self::Same(wanted)) if is_same(wanted, &seen) => Verdict::Interesting,
                (Some(seen), _) => Verdict::Other(seen),
            },
        }
    }
}
