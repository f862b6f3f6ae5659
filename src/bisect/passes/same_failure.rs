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
    pub fn names_culprit(&self, place: &str) -> bool {
        self.culprit.iter().any(|name| place.contains(name))
    }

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
        let Some(seen) = Failure::of(run) else { return Ok(self.stage.recurs_in(run)) };
        // Time can also run out in another pass, or while a large file is read.
        if self.stage.hangs()
            && seen.kind == Kind::Hang
            && self.breakage.is_none()
            && !self.culprit.is_empty()
        {
            return Ok(match &seen.pass {
                Some(pass) => self.names_culprit(pass),
                None => self.stage.failure.pass.is_none() || seen.frames.is_empty(),
            });
        }
        if self.stage.recurs_in(run) {
            return Ok(true);
        }
        if let Some(breakage) = self.breakage {
            let agrees = seen.messages.iter().any(|message| breakage.messages.contains(message));
            return Ok(
                seen.kind == Kind::BrokenIr && (one_pass || agrees || breakage.messages.is_empty())
            );
        }
        // A stack dump names a pass by its tool's convention, or only by the pipeline around it.
        Ok(match &self.stage.expectation {
            Expectation::Same(expected)
                if one_pass || seen.pass.as_ref().is_some_and(|pass| self.names_culprit(pass)) =>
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
