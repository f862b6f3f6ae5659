//! What a reproducer has to show.

use interestingness::{Failure, Oracle, Run, Strictness, Verdict};

use crate::bisection::Mark;
use crate::steps::isolate::running::compile::FailingCompile;
use crate::trouble::Result;

pub trait Goal {
    /// `one_pass` says that the command runs only the culprit, on valid IR.
    fn is_shown_by(&self, run: &Run, one_pass: bool) -> Result<bool>;

    /// Whether the fault is in what the compiler prints, so that a command must run to the end.
    fn needs_output(&self) -> bool {
        false
    }

    /// How many runs it takes before "it did not fail" is believed.
    fn tries(&self) -> usize {
        1
    }

    fn keeps_processor(&self) -> bool {
        false
    }

    /// The compile whose own failure is to be shown.
    fn original(&self) -> Option<&FailingCompile> {
        None
    }
}

/// The user's failure, or the verifier's complaint about the culprit.
pub struct SameFailure<'a> {
    pub failing: &'a FailingCompile,
    pub breakage: Option<&'a Failure>,
    /// Its command-line and display names, if it is known.
    pub culprit: &'a [&'a str],
}

impl SameFailure<'_> {
    pub fn mark(&self, run: &Run) -> Mark {
        Mark::of(&self.judge(run, false))
    }

    fn judge(&self, run: &Run, is_alone: bool) -> Verdict {
        let in_culprit = Strictness::SameCulprit { names: self.culprit, is_alone };
        let is_own_failure = self.breakage.is_none() && !self.culprit.is_empty();
        let strictness = if is_own_failure { in_culprit } else { Strictness::SameBuild };
        match (self.failing.oracle.judge(run, strictness), self.breakage) {
            (Verdict::FailsOtherwise(seen), Some(breakage)) => {
                Oracle::Signature(breakage.clone()).judge_failure(seen, in_culprit)
            }
            (verdict, _) => verdict,
        }
    }
}

impl Goal for SameFailure<'_> {
    fn is_shown_by(&self, run: &Run, one_pass: bool) -> Result<bool> {
        Ok(self.judge(run, one_pass) == Verdict::Shows)
    }

    fn tries(&self) -> usize {
        self.failing.tries
    }

    fn keeps_processor(&self) -> bool {
        self.failing.failure.depends_on_processor()
    }

    fn original(&self) -> Option<&FailingCompile> {
        Some(self.failing).filter(|it| it.oracle.pattern().is_none())
    }
}

/// A failure that is in no one pass.
impl Goal for Oracle {
    fn is_shown_by(&self, run: &Run, _: bool) -> Result<bool> {
        Ok(Oracle::is_shown_by(self, run))
    }
}
