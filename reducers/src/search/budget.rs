//! At the edge of a finite hang small gains never run out, so the search has a budget.

/// Leaves room for the first run, the last clean-ups and the proof within 75 timeouts.
const TIMEOUTS: f64 = 58.0;
/// What is granted whenever a file that is still large has lost half its instructions.
const TIMEOUTS_AFTER_HALVING: f64 = 24.0;

const TIMEOUTS_TO_SHORTEN: f64 = 14.0;
const TIMEOUTS_TO_TIDY: f64 = 8.0;
const LARGE: usize = 256;
/// Once the chain is short, the search goes on for this long after each gain of one part in `WORTHY`.
const TIMEOUTS_AFTER_GAIN: f64 = 4.0;
const WORTHY: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    timeouts: f64,
    instructions: usize,
    /// The timeouts that were spent at the last gain worth the name, and the instructions left.
    last_gain: Option<(f64, usize)>,
}

impl Budget {
    pub(super) fn new(instructions: usize) -> Self {
        Budget { timeouts: TIMEOUTS, instructions, last_gain: None }
    }

    /// For clean-ups that begin after `spent` timeouts.
    pub(super) fn to_tidy(spent: f64) -> Self {
        Budget { timeouts: spent + TIMEOUTS_TO_TIDY, instructions: 0, last_gain: None }
    }

    /// A gain has been confirmed after `spent` timeouts.
    pub(super) fn note_gain(&mut self, instructions: usize, spent: f64) {
        if (LARGE..=self.instructions / 2).contains(&instructions) {
            let timeouts = self.timeouts.max(spent + TIMEOUTS_AFTER_HALVING);
            *self = Budget { timeouts, instructions, ..*self };
        }
    }

    /// From here on, the search lasts only while it gains.
    pub(super) fn wind_down(&mut self, instructions: usize, spent: f64) {
        self.last_gain = Some((spent, instructions));
    }

    /// A version has been accepted, perhaps on a guess.
    pub(super) fn note_step(&mut self, instructions: usize, spent: f64) {
        if self.last_gain.is_some_and(|(_, last)| instructions <= last - last.div_ceil(WORTHY)) {
            self.wind_down(instructions, spent);
        }
    }

    /// What is left is needed to shorten the chain.
    pub(super) fn is_short(&self, spent: f64) -> bool {
        self.is_spent(spent + TIMEOUTS_TO_SHORTEN)
    }

    pub(super) fn is_spent(&self, spent: f64) -> bool {
        spent > self.timeouts
            || self.last_gain.is_some_and(|(at, _)| spent > at + TIMEOUTS_AFTER_GAIN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_the_end_only_a_large_gain_buys_more_time() {
        for (left, end) in [(19, 24.0), (18, 27.0)] {
            let mut budget = Budget::new(1000);
            budget.wind_down(20, 20.0);
            budget.note_step(left, 23.0);
            assert!(!budget.is_spent(end) && budget.is_spent(end + 0.1), "{left}");
        }
    }

    #[test]
    fn only_a_late_halving_buys_more_time() {
        for (gains, end) in [
            (&[][..], 58.0),
            (&[(300, 10.0)], 58.0),
            (&[(100, 50.0)], 58.0),
            (&[(600, 50.0)], 58.0),
            (&[(600, 40.0), (500, 50.0), (300, 70.0)], 74.0),
        ] {
            let mut budget = Budget::new(1000);
            gains.iter().for_each(|(left, spent)| budget.note_gain(*left, *spent));
            assert!(!budget.is_spent(end) && budget.is_spent(end + 0.1), "{gains:?}");
        }
    }
}
