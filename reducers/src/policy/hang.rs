//! The hang policy: when to cut a run, how long a result must last, and whether the hang ends.

use std::time::Duration;

use super::cut::Cut;
use super::runner::Limit;
use crate::{Cost, Proof};

/// A reduction walks to the edge of a finite hang, and CPU time is noisy. So edits that may shorten
/// it must outlast the margin by more than the others, and those by more than the result.
const STEP_BAR: f64 = 1.06;
const GUESS_BAR: f64 = 1.12;
/// The margin is at most this share of the one that the input has.
const SHARE_OF_INPUT: f64 = 0.5;
/// A run may take this share of the time that the last one took.
const NOISE: f64 = 0.8;
const MOVES_OF_A_FINITE_HANG: u32 = 3;
/// Under a shorter timeout, the runs that end would use up a budget that counts in timeouts.
const SHORTEST_UNIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Nature {
    /// No run that was cut has been seen to end.
    Endless,
    /// The cut was too short once. Noise or an unrelated slow pass does that.
    CutLengthened,
    CutLengthenedTwice,
    /// Candidates end after any time that one cares to wait.
    Finite,
}

pub(super) struct Hang {
    timeout: Duration,
    margin: Option<f64>,
    nature: Nature,
    cut: Cut,
    /// What a guess at the edge must outlast, as a multiple of the margin.
    bar: f64,
    moved_on: u32,
    /// What has made it finite may have been the time of an ordinary compile.
    is_presumed: bool,
    /// In timeouts.
    spent: f64,
}

impl Hang {
    pub(super) fn new(timeout: Duration, margin: Option<f64>) -> Self {
        let (cut, spent) = (Cut::default(), 0.0);
        Hang {
            timeout,
            margin,
            nature: Nature::Endless,
            cut,
            bar: GUESS_BAR,
            moved_on: 0,
            is_presumed: false,
            spent,
        }
    }

    pub(super) fn cost(&self) -> Cost {
        let Self { timeout, spent, .. } = *self;
        let bar = timeout.mul_f64(self.margin.map_or(1.0, |margin| margin * self.bar));
        let is_finite = self.nature == Nature::Finite;
        Cost::Timeout { timeout, bar, spent, is_finite, has_ended: is_finite && !self.is_presumed }
    }

    pub(super) fn spent(&self) -> f64 {
        self.spent
    }

    /// Books a run that began when `before` timeouts were spent. Runs that overlap count once.
    pub(super) fn spend(&mut self, before: f64, time: Duration) {
        self.spent =
            self.spent.max(before + time.div_duration_f64(self.timeout.max(SHORTEST_UNIT)));
    }

    /// The limit for a quick guess about a candidate of this size.
    pub(super) fn cut(&self, bytes: usize) -> Limit {
        // Near the edge, whether a run lasts the whole time is a matter of noise.
        let has_edge = self.nature == Nature::Finite || self.margin.is_some();
        self.cut_within(bytes, if has_edge { self.timeout / 2 } else { Duration::MAX })
    }

    pub(super) fn hasty_cut(&self, bytes: usize) -> Limit {
        self.cut_within(bytes, self.timeout / 6)
    }

    fn cut_within(&self, bytes: usize, longest: Duration) -> Limit {
        self.cut.for_size(bytes).map_or(self.uncut(), |cut| self.cut_at(cut.min(longest)))
    }

    /// The next limit for a run that was cut outside the pass that hangs.
    pub(super) fn longer(&self, cut: Duration) -> Limit {
        self.cut_at(cut * 4)
    }

    fn cut_at(&self, cut: Duration) -> Limit {
        if cut < self.timeout { Limit::Cut(cut) } else { self.uncut() }
    }

    pub(super) fn uncut(&self) -> Limit {
        self.held_to(self.bar)
    }

    /// Whether a run that meets `limit` has shown all the margin that a step needs.
    pub(super) fn clears(&self, limit: Limit) -> bool {
        self.nature == Nature::Finite && matches!(limit, Limit::Margin(_)) && limit == self.uncut()
    }

    pub(super) fn limit(&self, proof: Proof) -> Limit {
        self.held_to(if proof == Proof::Step { STEP_BAR.min(self.bar) } else { 1.0 })
    }

    fn held_to(&self, at_the_edge: f64) -> Limit {
        let factor = if self.nature == Nature::Finite { at_the_edge } else { 1.0 };
        self.margin.map_or(Limit::Usual, |margin| Limit::Margin(margin * factor))
    }

    pub(super) fn note_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout.unwrap_or(self.timeout);
    }

    /// How long the input must last for the margin to stand.
    pub(super) fn limit_for_input(&self) -> Limit {
        self.margin.map_or(Limit::Usual, |it| Limit::Margin(1.0 + (it - 1.0) / SHARE_OF_INPUT))
    }

    /// The input has ended sooner than that. With the whole margin, nothing could be taken from it.
    pub(super) fn note_input_ended(&mut self, cpu: Duration) {
        let spare = (cpu.div_duration_f64(self.timeout) - 1.0).max(0.0);
        self.margin = self.margin.map(|it| it.min(1.0 + spare * SHARE_OF_INPUT));
        // Halfway from the margin to the input.
        self.bar = self.margins(cpu).midpoint(1.0).clamp(1.0, GUESS_BAR);
    }

    pub(super) fn margin(&self) -> Option<f64> {
        self.margin
    }

    /// Whether a run that has ended too soon may last when it is made again.
    pub(super) fn is_within_noise(&self, cpu: Duration) -> bool {
        self.nature == Nature::Finite && cpu >= self.timeout && self.margins(cpu) >= NOISE
    }

    /// A run has outlasted the margin in another pass. If that keeps happening, ours does end.
    pub(super) fn note_moved_on(&mut self) {
        self.moved_on += 1;
        if self.moved_on >= MOVES_OF_A_FINITE_HANG && self.nature != Nature::Finite {
            (self.nature, self.is_presumed) = (Nature::Finite, true);
        }
    }

    pub(super) fn has_moved_on(&self) -> bool {
        self.moved_on > 0
    }

    /// Learns from a guess that ended by itself. True if it was a near miss: slow, for its size.
    pub(super) fn note_end(&mut self, cpu: Duration, bytes: usize) -> bool {
        // By the user's own measure this was the hang, and it has ended.
        if cpu >= self.timeout {
            (self.nature, self.is_presumed) = (Nature::Finite, false);
        }
        let is_slow = self.nature == Nature::Finite && self.outlasts_cut(cpu, bytes);
        if !is_slow {
            self.cut.learn(cpu, bytes);
        }
        is_slow && cpu > self.timeout / 16
    }

    /// Learns from a candidate that was taken for the hang, and ended when it was run on.
    pub(super) fn note_refuted(&mut self, cpu: Duration, bytes: usize) {
        // Where the time grows slowly, the runs that end have taught the cut to wait as long.
        if !self.outlasts_cut(cpu, bytes) && cpu <= self.timeout / 2 {
            return;
        }
        if cpu > self.timeout / 2 {
            let is_usual = !self.outlasts_cut(cpu, bytes) && cpu < self.timeout;
            self.is_presumed = is_usual && (self.is_presumed || self.nature != Nature::Finite);
        }
        // A cut that was lengthened shrinks with the file, so outlasting it again may be no news.
        let is_news = cpu > self.cut.floor();
        self.nature = match self.nature {
            _ if cpu > self.timeout / 2 => Nature::Finite,
            same if !is_news => same,
            Nature::CutLengthened if cpu > self.timeout / 8 => Nature::Finite,
            Nature::Endless => Nature::CutLengthened,
            Nature::CutLengthened => Nature::CutLengthenedTwice,
            Nature::CutLengthenedTwice | Nature::Finite => Nature::Finite,
        };
        match self.nature {
            Nature::Finite => self.cut.lengthen(Duration::ZERO, bytes),
            Nature::CutLengthenedTwice if is_news => self.cut.lengthen(cpu * 3, bytes),
            _ => self.cut.lengthen(self.cut.floor().max(cpu * 3 / 2), bytes),
        }
    }

    fn margins(&self, cpu: Duration) -> f64 {
        cpu.div_duration_f64(self.timeout) / self.margin.unwrap_or(1.0)
    }

    fn outlasts_cut(&self, cpu: Duration, bytes: usize) -> bool {
        self.cut.for_size(bytes).is_some_and(|cut| cpu > cut)
    }
}

#[cfg(test)]
mod tests {
    use super::Nature::*;
    use super::*;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn percent(limit: Limit) -> u32 {
        let Limit::Margin(factor) = limit else { panic!("{limit:?}") };
        (factor * 100.0).round() as u32
    }

    /// A timeout of 2 s, and a cut of 40 ms at 1000 bytes.
    fn hang() -> Hang {
        let mut hang = Hang::new(ms(2000), Some(1.5));
        hang.note_end(ms(10), 1000);
        hang
    }

    #[test]
    fn a_wrong_cut_lengthens_the_cut_and_only_evidence_makes_a_hang_finite() {
        let table: [(&[u64], Nature, u64); 8] = [
            (&[], Endless, 40),
            (&[30], Endless, 40),
            (&[60], CutLengthened, 90),
            (&[60, 70, 80], CutLengthened, 90),
            (&[60, 100], CutLengthenedTwice, 300),
            (&[60, 100, 310], Finite, 40),
            (&[60, 300], Finite, 40),
            (&[1200], Finite, 40),
        ];
        for (ended_in, nature, cut) in table {
            let mut hang = hang();
            ended_in.iter().for_each(|time| hang.note_refuted(ms(*time), 1000));
            assert_eq!(
                (hang.nature, hang.cut(1000)),
                (nature, Limit::Cut(ms(cut))),
                "{ended_in:?}"
            );
        }
    }

    #[test]
    fn slow_runs_that_end_do_not_hide_that_a_hang_is_finite() {
        for (guess_ends_in, refuted_in, nature) in
            [(1900, 900, Endless), (2100, 900, Finite), (1900, 1100, Finite)]
        {
            let mut hang = hang();
            (0..8).for_each(|_| _ = hang.note_end(ms(800), 1000));
            hang.note_end(ms(guess_ends_in), 1000);
            hang.note_refuted(ms(refuted_in), 1000);
            assert_eq!(hang.nature, nature, "{guess_ends_in}, {refuted_in}");
        }
    }

    #[test]
    fn a_cut_near_the_timeout_gives_way_to_the_margin() {
        let hang = hang();
        assert_eq!(hang.longer(ms(100)), Limit::Cut(ms(400)));
        assert_eq!(hang.longer(ms(600)), Limit::Margin(1.5));
        assert_eq!(hang.cut(10_000_000), Limit::Cut(ms(1000)));
        assert_eq!(Hang::new(ms(2000), None).cut(1000), Limit::Usual);
    }

    #[test]
    fn the_cut_stays_early_and_an_ordinary_compile_that_outlasts_it_proves_no_end() {
        let mut hang = hang();
        (0..8).for_each(|_| _ = hang.note_end(ms(800), 1000));
        assert_eq!(hang.cut(1000), Limit::Cut(ms(1000)));
        for (took, ends) in [(1500, false), (2100, true), (1500, true)] {
            hang.note_refuted(ms(took), 1000);
            let Cost::Timeout { is_finite, has_ended, .. } = hang.cost() else { panic!() };
            assert_eq!((is_finite, has_ended), (true, ends), "{took}");
        }
    }

    #[test]
    fn the_margin_gives_way_to_an_input_that_has_little() {
        for (input_takes, limits) in [(4000, [168, 150]), (3000, [138, 125]), (1900, [100, 100])] {
            let mut hang = hang();
            hang.note_refuted(ms(1500), 1000);
            hang.note_input_ended(ms(input_takes));
            assert_eq!([hang.uncut(), hang.limit(Proof::Result)].map(percent), limits);
        }
    }

    #[test]
    fn runs_that_overlap_are_booked_once() {
        let mut hang = hang();
        for (before, cpu) in [(0.0, 4000), (0.0, 1000), (1.5, 2000)] {
            hang.spend(before, ms(cpu));
        }
        assert_eq!(hang.spent(), 2.5);
    }

    #[test]
    fn at_the_edge_a_guess_must_last_longest_and_a_slow_no_is_a_near_miss() {
        let mut hang = hang();
        assert_eq!(hang.limit(Proof::Step), Limit::Margin(1.5));
        hang.note_refuted(ms(1500), 1000);
        let limits = [hang.uncut(), hang.limit(Proof::Step), hang.limit(Proof::Result)];
        assert_eq!(limits.map(percent), [168, 159, 150]);
        assert_eq!([20, 100, 900].map(|it| hang.note_end(ms(it), 1000)), [false, false, true]);
    }
}
