//! Whether a slow script waits for a hang, or only does a lot of work.
//!
//! A script that waits takes as long over a much smaller file, and can say no quickly. Its timeout
//! counts elapsed time, so that is what stays the same on a busy machine.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Habit {
    Unknown,
    AnswersNoQuickly,
    TakesAsLong,
    Waits,
    Works,
}

pub(super) struct SlowScript {
    /// The time and size of the first run.
    waited: Duration,
    bytes: usize,
    pub(super) habit: Habit,
}

impl SlowScript {
    pub(super) fn new(waited: Duration, bytes: usize) -> Self {
        SlowScript { waited, bytes, habit: Habit::Unknown }
    }

    pub(super) fn note_yes(&mut self, wall: Duration, bytes: usize) {
        let takes_as_long = bytes <= self.bytes * 2 / 3 && wall.abs_diff(self.waited) < wall / 6;
        self.habit = match self.habit {
            _ if wall < self.waited * 2 / 3 => Habit::Works,
            Habit::Unknown if takes_as_long => Habit::TakesAsLong,
            Habit::AnswersNoQuickly if takes_as_long => Habit::Waits,
            same => same,
        };
    }

    pub(super) fn note_no(&mut self, cpu: Duration) {
        self.habit = match self.habit {
            same if cpu > self.waited / 4 => same,
            Habit::Unknown => Habit::AnswersNoQuickly,
            Habit::TakesAsLong => Habit::Waits,
            same => same,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::Habit::*;
    use super::*;

    #[test]
    fn only_evidence_makes_a_script_a_hang() {
        // After 2000 ms on 900 bytes: the answer, milliseconds and bytes of each run.
        let table = [
            (&[(false, 20, 0)][..], AnswersNoQuickly),
            (&[(false, 20, 0), (true, 2050, 500)], Waits),
            (&[(true, 1950, 500), (false, 20, 400)], Waits),
            (&[(true, 2000, 500), (false, 1900, 400)], TakesAsLong),
            (&[(false, 20, 0), (true, 2000, 880)], AnswersNoQuickly),
            (&[(false, 20, 0), (true, 1500, 500)], AnswersNoQuickly),
            (&[(false, 20, 0), (true, 1000, 450), (true, 2000, 400)], Works),
            (&[(false, 20, 0), (true, 2000, 500), (true, 300, 100)], Works),
        ];
        for (runs, habit) in table {
            let mut script = SlowScript::new(Duration::from_secs(2), 900);
            for &(is_yes, millis, bytes) in runs {
                let time = Duration::from_millis(millis);
                if is_yes { script.note_yes(time, bytes) } else { script.note_no(time) }
            }
            assert_eq!(script.habit, habit, "{runs:?}");
        }
    }
}
