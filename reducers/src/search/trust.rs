//! Which of a judge's guesses are acted on.

/// A fast test may differ from its command on a few candidates and still save most of its runs.
const MOST_WRONG_GUESSES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trust {
    /// Yes and no, though this many yeses were rolled back.
    Both {
        wrong: u32,
    },
    /// A yes is confirmed at once. `credit` counts those that held, less three for each other.
    OnlyNo {
        credit: i64,
    },
    Neither,
}

impl Trust {
    pub(super) const FULL: Trust = Trust::Both { wrong: 0 };

    pub(super) fn note_rollback(&mut self) {
        if let Trust::Both { wrong } = *self {
            let is_patient = wrong + 1 < MOST_WRONG_GUESSES;
            *self = if is_patient {
                Trust::Both { wrong: wrong + 1 }
            } else {
                Trust::OnlyNo { credit: 0 }
            };
        }
    }

    /// A yes was confirmed at once, and held or not.
    pub(super) fn note_check(&mut self, held: bool) {
        if let Trust::OnlyNo { credit } = self {
            *credit += if held { 1 } else { -3 };
        }
    }

    /// A guess whose yes was often wrong may have said no wrongly too. True if it is now dropped.
    pub(super) fn doubt_noes(&mut self) -> bool {
        let is_doubted = matches!(*self, Trust::OnlyNo { credit: ..=0 });
        if is_doubted {
            *self = Trust::Neither;
        }
        is_doubted
    }
}

#[cfg(test)]
mod tests {
    use super::Trust::{self, *};

    #[test]
    fn wrong_guesses_cost_first_the_yeses_and_then_the_noes() {
        // r: a rollback. y, n: a yes that was checked at once. e: the search can go no further.
        for (events, expected) in [
            ("e", Trust::FULL),
            ("rre", Both { wrong: 2 }),
            ("rrr", OnlyNo { credit: 0 }),
            ("rrryyyyne", OnlyNo { credit: 1 }),
            ("rrryyyne", Neither),
            ("rrreyr", Neither),
        ] {
            let mut trust = Trust::FULL;
            events.chars().for_each(|event| match event {
                'r' => trust.note_rollback(),
                'e' => drop(trust.doubt_noes()),
                _ => trust.note_check(event == 'y'),
            });
            assert_eq!(trust, expected, "{events}");
        }
    }
}
