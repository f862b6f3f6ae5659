//! Whether a fast test shows the bug at all. Until that is known, its no means nothing.

use super::runner::Seen;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fidelity {
    Untried,
    Faithful,
    /// There is no fast test, it cannot run, or it does not show the bug on the input.
    Useless,
}

/// What to do with one answer of the fast test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NextStep {
    Believe,
    AskTheTest,
    TryTheInput,
}

impl Fidelity {
    /// `seen` is `None` if the fast test could not run.
    pub(super) fn next_step(&mut self, seen: Option<Seen>, is_script: bool) -> NextStep {
        if matches!(seen, None | Some(Seen::Bug | Seen::Cut)) {
            self.settle(seen);
        }
        match (*self, seen) {
            (Self::Useless, _) | (_, None) => NextStep::AskTheTest,
            // A script may accept more than the failure that it was first seen to meet.
            (_, Some(Seen::OtherFailure)) if is_script => NextStep::AskTheTest,
            (Self::Faithful, _) | (_, Some(Seen::Cancelled)) => NextStep::Believe,
            (Self::Untried, _) => NextStep::TryTheInput,
        }
    }

    /// Takes what it makes of a text that shows the bug.
    pub(super) fn settle(&mut self, seen: Option<Seen>) {
        if *self == Self::Untried {
            let shows_it = matches!(seen, Some(Seen::Bug | Seen::Cut));
            *self = if shows_it { Self::Faithful } else { Self::Useless };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Fidelity::*;
    use super::NextStep::*;
    use super::Seen::*;

    #[test]
    fn a_no_counts_only_after_a_yes() {
        for (before, seen, is_script, step, after) in [
            (Untried, Some(Bug), false, Believe, Faithful),
            (Untried, Some(Cut), false, Believe, Faithful),
            (Untried, Some(Nothing), false, TryTheInput, Untried),
            (Untried, Some(Invalid), false, TryTheInput, Untried),
            (Untried, Some(Cancelled), false, Believe, Untried),
            (Untried, None, false, AskTheTest, Useless),
            (Faithful, None, false, AskTheTest, Faithful),
            (Faithful, Some(Nothing), true, Believe, Faithful),
            (Faithful, Some(OtherFailure), false, Believe, Faithful),
            (Faithful, Some(OtherFailure), true, AskTheTest, Faithful),
            (Faithful, Some(Late), true, Believe, Faithful),
            (Useless, Some(Bug), false, AskTheTest, Useless),
        ] {
            let mut fidelity = before;
            let chosen = fidelity.next_step(seen, is_script);
            assert_eq!((chosen, fidelity), (step, after), "{before:?} on {seen:?}");
        }
    }
}
