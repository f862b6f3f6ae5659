//! The early cut: how much CPU a run may use before it is guessed to be the hang.

use std::collections::VecDeque;
use std::time::Duration;

const SAMPLES: usize = 24;
/// A run is cut once it has taken this many times as long as is usual, and a little more.
const FACTOR: u32 = 3;
const SLACK: Duration = Duration::from_millis(10);
/// What a byte of IR is taken to cost beyond the sizes seen so far: a slow backend's pace.
const PER_BYTE: Duration = Duration::from_nanos(2500);

/// The CPU time and size of recent runs that ended by themselves.
#[derive(Default)]
pub(super) struct Cut {
    samples: VecDeque<(Duration, usize)>,
    /// The least cut for a candidate of this size or more.
    floor: (Duration, usize),
}

impl Cut {
    pub(super) fn learn(&mut self, cpu: Duration, bytes: usize) {
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back((cpu, bytes));
    }

    pub(super) fn floor(&self) -> Duration {
        self.floor.0
    }

    pub(super) fn lengthen(&mut self, floor: Duration, bytes: usize) {
        self.floor = (floor, bytes);
    }

    /// The cut for a candidate of this size, once there is anything to go by.
    pub(super) fn for_size(&self, bytes: usize) -> Option<Duration> {
        let (floor, seen) = self.floor;
        let floor = if bytes < seen { floor.mul_f64(bytes as f64 / seen as f64) } else { floor };
        Some((self.usual(bytes)? * FACTOR + SLACK).max(floor))
    }

    /// How long a candidate of this size takes if it does not hang.
    fn usual(&self, bytes: usize) -> Option<Duration> {
        let overhead = self.samples.iter().map(|(cpu, _)| *cpu).min()?;
        let scaled = |&(cpu, seen): &(Duration, usize)| match bytes.checked_sub(seen) {
            Some(more) => cpu + PER_BYTE.mul_f64(more as f64),
            None => overhead + (cpu - overhead).mul_f64(bytes as f64 / seen as f64),
        };
        let mut estimates: Vec<Duration> = self.samples.iter().map(scaled).collect();
        estimates.sort();
        // Not the slowest: near an exponential hang some runs end only just in time.
        Some(estimates[estimates.len() * 2 / 3])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_size_and_ignores_a_few_slow_runs() {
        let mut cut = Cut::default();
        assert_eq!(cut.for_size(1000), None);
        (0..9).for_each(|_| cut.learn(Duration::from_millis(10), 1000));
        cut.learn(Duration::from_secs(2), 1000);
        assert_eq!(cut.for_size(1000), Some(Duration::from_millis(40)));
        assert!(cut.for_size(1_000_000) > Some(Duration::from_secs(5)));
        cut.lengthen(Duration::from_millis(300), 2000);
        assert_eq!(cut.for_size(1000), Some(Duration::from_millis(150)));
    }
}
