//! Finds the commit at which a failure starts or stops.

mod checkout;
mod history;
mod key;

mod pass_sources;
mod prober;
mod replay;
mod run;
mod search;
mod store;
mod user_repo;

use std::path::PathBuf;

use crate::bisection::Mark;
use crate::trouble::Trouble;
pub use history::{Description, FileChange};
pub use run::{Outcome, Skipped, search_commits};

/// Which commits to search, and how to get their compilers.
#[derive(Clone, Default)]
pub struct Commits {
    pub good: String,
    pub bad: String,
    pub repo: Option<PathBuf>,
    pub build: Option<String>,
    pub prebuilt: Option<String>,
    pub first_parent: bool,
    pub paths: Vec<PathBuf>,
    pub suspects: Vec<PathBuf>,
    pub suspect_pass: Option<String>,
    pub retry_skipped: bool,
    /// Where the log for `git bisect replay` goes.
    pub output: Option<PathBuf>,
    pub goal: Goal,
    /// How often a commit must pass to be good.
    pub repeat: usize,
    pub work_dir: Option<PathBuf>,
    /// As the user gave it, since stored verdicts depend on it.
    pub memory_limit: Option<u64>,
}

/// Which change is sought. The search itself always calls the older side good.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Goal {
    #[default]
    Regression,
    Fix,
}

impl Goal {
    /// Turns a verdict on the bug into a side of the search, or back.
    fn side(self, verdict: Mark) -> Mark {
        match (self, verdict) {
            (Self::Fix, Mark::Good) => Mark::Bad,
            (Self::Fix, Mark::Bad) => Mark::Good,
            _ => verdict,
        }
    }

    /// The word for a side of the search. git refuses `good` and `bad` with swapped meanings.
    pub fn term(self, side: Mark) -> &'static str {
        match (self, side) {
            (_, Mark::Skip) => "skip",
            (Self::Regression, Mark::Good) => "good",
            (Self::Regression, Mark::Bad) => "bad",
            (Self::Fix, Mark::Good) => "broken",
            (Self::Fix, Mark::Bad) => "fixed",
        }
    }
}

impl From<history::Error> for Trouble {
    fn from(error: history::Error) -> Self {
        Self::Unable(error.to_string())
    }
}

impl From<user_repo::Error> for Trouble {
    fn from(error: user_repo::Error) -> Self {
        Self::Unable(error.to_string())
    }
}

impl From<crate::bisection::Contradiction> for Trouble {
    fn from(error: crate::bisection::Contradiction) -> Self {
        Self::Unable(error.to_string())
    }
}
