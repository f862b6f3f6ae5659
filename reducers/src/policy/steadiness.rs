//! A bad memory access faults or not by the heap's layout, and a reduction can walk to where it
//! only sometimes does. So such a result must fail several times in a row.

use crate::Proof;

pub(super) const STEADY_RUNS: usize = 4;
/// After this many texts that were not steady, the failure is taken to be unsteady by nature.
const MOST_WAVERINGS: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Steadiness {
    /// The failure is no such fault, or is unsteady by nature.
    Waived,
    /// Only the result must be steady.
    Assumed,
    /// This many texts failed only sometimes, so each confirmed step must be steady.
    Wavered(u32),
}

impl Steadiness {
    pub(super) fn is_demanded(self, proof: Proof) -> bool {
        matches!((self, proof), (Self::Wavered(_), _) | (Self::Assumed, Proof::Result))
    }

    /// One text showed the bug in `yeses` of the runs made.
    pub(super) fn note(&mut self, yeses: usize) {
        *self = match *self {
            same if yeses == 0 || yeses == STEADY_RUNS => same,
            Self::Assumed => Self::Wavered(1),
            Self::Wavered(count) if count + 1 < MOST_WAVERINGS => Self::Wavered(count + 1),
            _ => Self::Waived,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::Steadiness::*;
    use super::*;

    #[test]
    fn wavering_raises_the_demand_and_in_the_end_drops_it() {
        for (before, yeses, after, of_steps, of_result) in [
            (Assumed, 4, Assumed, false, true),
            (Assumed, 0, Assumed, false, true),
            (Assumed, 3, Wavered(1), true, true),
            (Wavered(10), 1, Wavered(11), true, true),
            (Wavered(11), 1, Waived, false, false),
            (Waived, 2, Waived, false, false),
        ] {
            let mut state = before;
            state.note(yeses);
            let demands = [Proof::Step, Proof::Result].map(|proof| state.is_demanded(proof));
            assert_eq!((state, demands), (after, [of_steps, of_result]), "{before:?}, {yeses}");
        }
    }
}
