//! Whether another command, on other IR, shows the same bug.

use interestingness::{Expectation, Failure, Kind, Run};

use super::error::Result;
use super::shorten::Goal;
use super::stage::Stage;
use crate::bisect::search::Verdict;

/// The user's failure, or the verifier's complaint about the culprit.
pub struct SameFailure<'a> {
    pub stage: &'a Stage,
    pub breakage: Option<&'a Failure>,
    /// Its command-line and display names.
    pub culprit: &'a [&'a str],
}

impl SameFailure<'_> {
    pub fn verdict(&self, run: &Run) -> Result<Verdict> {
        Ok(match self.is_shown_by(run, false)? {
            true => Verdict::Bad,
            false if run.success() => Verdict::Good,
            false => Verdict::Skip,
        })
    }
}

impl Goal for SameFailure<'_> {
    fn is_shown_by(&self, run: &Run, one_pass: bool) -> Result<bool> {
        if self.stage.recurs_in(run) {
            return Ok(true);
        }
        let Some(seen) = Failure::of(run) else { return Ok(false) };
        if let Some(breakage) = self.breakage {
            let agrees = seen.messages.iter().any(|message| breakage.messages.contains(message));
            return Ok(
                seen.kind == Kind::BrokenIr && (one_pass || agrees || breakage.messages.is_empty())
            );
        }
        // A stack dump names a pass by its tool's convention, or only by the pipeline around it.
        let names_culprit = |pass: &String| self.culprit.iter().any(|name| pass.contains(name));
        Ok(match &self.stage.expectation {
            Expectation::Same(expected)
                if one_pass || seen.pass.as_ref().is_some_and(names_culprit) =>
            {
                expected.same_bug(&Failure { pass: expected.pass.clone(), ..seen })
            }
            _ => false,
        })
    }

    fn tries(&self) -> usize {
        self.stage.tries
    }
}
