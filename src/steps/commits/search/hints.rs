//! The commits that are likelier than others to be the one.

use interestingness::{Failure, Kind};

use super::CommitSearch;
use crate::bisection::Position;
use crate::case::Context;
use crate::steps::commits::Commits;
use crate::steps::commits::history::{History, Range};
use crate::trouble::Result;

/// The commits that touch the paths that the user gave.
pub struct Hints {
    /// For `--path`.
    pub only: Option<Vec<Position>>,
    /// For `--suspect`.
    pub first: Vec<Position>,
}

impl Hints {
    pub fn new(asked: &Commits, history: &History, range: &Range, cx: &Context) -> Result<Self> {
        let advice = "give files or folders from the root of the repository, without wildcards";
        let only = history.touching(range, &asked.paths)?;
        ensure!(
            asked.paths.is_empty() || !only.is_empty(),
            "no commit in the range touches --path; {advice}"
        );
        let first = history.touching(range, &asked.suspects)?;
        if !asked.suspects.is_empty() && first.is_empty() {
            cx.warn(format!("no commit in the range touches --suspect; {advice}"));
        }
        Ok(Self { only: Some(only).filter(|only| !only.is_empty()), first })
    }
}

impl CommitSearch<'_> {
    /// The commits to probe first: the user's choice, or those that touch the failing pass.
    pub(super) fn likely(&self, bug: &Failure) -> Result<Vec<Position>> {
        let (asked, history) = (self.scope.asked, self.scope.history);
        let mut likely = self.scope.hints.first.clone();
        // The pass that finds broken IR is seldom the one that broke it.
        let is_telling = bug.kind != Kind::BrokenIr && asked.suspects.is_empty();
        let Some(pass) = asked.suspect_pass.as_ref().or(bug.pass.as_ref().filter(|_| is_telling))
        else {
            return Ok(likely);
        };
        let (failing, _) = self.scope.ends.failing_and_passing(self.goal);
        let files = history.sources_of(pass, failing);
        // A clone without its trees cannot say, and this is only a hint.
        let touching = history.touching(self.scope.range, &files).unwrap_or_default();
        if let [first, others @ ..] = &files[..] {
            self.scope.cx.note(format!(
                "trying first the {} commits that touch {pass}: {}{}",
                touching.len(),
                first.display(),
                if others.is_empty() {
                    String::new()
                } else {
                    format!(" and {} more", others.len())
                },
            ));
        } else if asked.suspect_pass.is_some() {
            self.scope.cx.warn(format!("found no source file of {pass}; name one with --suspect"));
        }
        likely.extend(touching);
        Ok(likely)
    }
}
