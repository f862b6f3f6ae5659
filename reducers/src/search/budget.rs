//! At the edge of a finite hang small gains never run out, so the search has a budget.

/// Leaves room for the first run, the last clean-ups and the proof within 40 timeouts.
const TIMEOUTS: f64 = 30.0;
const TIMEOUTS_OF_ONE_JOB: f64 = 50.0;
/// What is granted whenever a file that is still large has lost half its instructions.
const TIMEOUTS_AFTER_HALVING: f64 = 20.0;

const TIMEOUTS_TO_SHORTEN: f64 = 7.0;
const TIMEOUTS_TO_TIDY: f64 = 3.0;
const LARGE: usize = 256;
/// Work on a chain goes on for this long after each gain of one part in `WORTHY`.
const TIMEOUTS_AFTER_GAIN: f64 = 1.5;
/// Single edits are screened first, which takes that long between `SMALL` and `LARGE` instructions.
const TIMEOUTS_TO_SCREEN: f64 = 3.0;
const SMALL: usize = 32;
const WORTHY: usize = 10;
/// Fewer instructions are never worth a timeout.
const LEAST_GAIN: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    timeouts: f64,
    instructions: usize,
    /// The timeouts that were spent at the last gain worth the name, and the instructions left.
    last_gain: Option<(f64, usize)>,
}

impl Budget {
    pub(super) fn new(instructions: usize, jobs: usize) -> Self {
        Budget {
            timeouts: if jobs > 1 { TIMEOUTS } else { TIMEOUTS_OF_ONE_JOB },
            instructions,
            last_gain: None,
        }
    }

    /// For clean-ups that begin after `spent` timeouts.
    pub(super) fn to_tidy(spent: f64) -> Self {
        Budget { timeouts: spent + TIMEOUTS_TO_TIDY, instructions: 0, last_gain: None }
    }

    /// For work that begins after `spent` timeouts, and lasts only while it gains.
    pub(super) fn while_gaining(instructions: usize, spent: f64) -> Self {
        Budget { timeouts: f64::INFINITY, instructions: 0, last_gain: Some((spent, instructions)) }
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
        let screening =
            if (SMALL + 1..LARGE).contains(&instructions) { TIMEOUTS_TO_SCREEN } else { 0.0 };
        self.last_gain = Some((spent + screening, instructions));
    }

    /// A version has been accepted, perhaps on a guess.
    pub(super) fn note_step(&mut self, instructions: usize, spent: f64) {
        let is_worthy = |last: usize| instructions + last.div_ceil(WORTHY).max(LEAST_GAIN) <= last;
        if self.last_gain.is_some_and(|(_, last)| is_worthy(last)) {
            self.last_gain = Some((spent, instructions));
        }
    }

    pub(super) fn is_winding_down(&self) -> bool {
        self.last_gain.is_some()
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
        for (left, end) in [(17, 21.5), (16, 22.5)] {
            let mut budget = Budget::new(1000, 2);
            budget.wind_down(20, 20.0);
            budget.note_step(left, 21.0);
            assert!(!budget.is_spent(end) && budget.is_spent(end + 0.1), "{left}");
        }
    }

    #[test]
    fn only_a_late_halving_buys_more_time() {
        for (gains, end) in [
            (&[][..], 30.0),
            (&[(300, 5.0)], 30.0),
            (&[(100, 25.0)], 30.0),
            (&[(600, 25.0)], 30.0),
            (&[(600, 20.0), (500, 25.0), (300, 40.0)], 45.0),
        ] {
            let mut budget = Budget::new(1000, 2);
            gains.iter().for_each(|(left, spent)| budget.note_gain(*left, *spent));
            assert!(!budget.is_spent(end) && budget.is_spent(end + 0.1), "{gains:?}");
        }
    }
}
