//! Failures that show by taking too long: when to cut a run, and how long the result must last.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use interestingness::{Failure, Kind, Run};

use super::cut::Cut;
use crate::subject::{SHORTEST_HANG, Subject};

/// The result outlasts the timeout by this factor, if the input did.
const MARGIN: f64 = 1.5;
/// A reduction walks to the edge of any limit, and CPU time is noisy. So edits that may shorten
/// the hang face a higher bar than the others, and those a higher one than the result.
const CONFIRMING_BAR: f64 = 1.65;
const LOWEST_BAR: f64 = 1.8;
const HIGHEST_BAR: f64 = 2.0;
/// Each close call lowers the bar, so that noise at the edge does not end the search.
const BAR_STEP: f64 = 0.025;

/// At the edge of a finite hang each gain costs about two timeouts, and small gains never run out.
/// The search ends after this many timeouts, or this many for each instruction left if that is more.
const MOST_TIMEOUTS: usize = 180;
const TIMEOUTS_PER_INSTRUCTION: usize = 4;

pub(super) struct Wait {
    start: Instant,
    timeout: Duration,
    /// Whether runs can be held to more than the timeout.
    pub(super) keeps_margin: bool,
    /// All that is known is that a script is slow. It may only be doing a lot of work.
    is_presumed: bool,
    state: Mutex<State>,
}

struct State {
    cut: Cut,
    bar: f64,
    /// The CPU time of the last run that ended by itself.
    last_ended_in: Duration,
    has_cleared_the_bar: bool,
    is_at_the_edge: bool,
    is_refuted: bool,
}

/// Why a run is held to more than the timeout.
#[derive(Clone, Copy)]
pub(super) enum Trial {
    Guess,
    Confirmation,
    Result,
}

impl Wait {
    /// `inner` is how the compiler inside a script fails, where that was seen.
    pub(super) fn of(subject: &Subject, inner: Option<&Failure>) -> Option<Wait> {
        let waited = subject.baseline.wall;
        // A script's timeout counts elapsed time, of which a busy machine gives it only a share.
        let was_busy = subject.baseline.cpu >= SHORTEST_HANG / 4;
        let (timeout, keeps_margin) = match (inner.unwrap_or(&subject.failure).kind, inner) {
            (Kind::Hang, Some(_)) => (waited, true),
            (Kind::Hang, None) => (subject.timeout, subject.outlasts_margin),
            (Kind::OutOfMemory, _) => (subject.timeout, false),
            (Kind::Script, _) if waited >= SHORTEST_HANG && was_busy => (waited, false),
            _ => return None,
        };
        let state = State {
            cut: Cut::default(),
            bar: HIGHEST_BAR,
            last_ended_in: Duration::ZERO,
            has_cleared_the_bar: false,
            is_at_the_edge: false,
            is_refuted: false,
        };
        let is_presumed = inner.is_none() && subject.failure.kind == Kind::Script;
        Some(Wait {
            start: Instant::now(),
            timeout,
            keeps_margin,
            is_presumed,
            state: Mutex::new(state),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The CPU time after which a candidate of this size is guessed to hang, if that saves much.
    pub(super) fn cut(&self, bytes: usize) -> Option<Duration> {
        self.state().cut.for_size(bytes).filter(|cut| *cut < self.timeout)
    }

    /// The CPU time that a run must outlast, if that is more than the timeout.
    pub(super) fn limit(&self, trial: Trial) -> Option<Duration> {
        let state = self.state();
        let factor = match trial {
            Trial::Confirmation if state.is_at_the_edge => CONFIRMING_BAR.min(state.bar),
            Trial::Guess | Trial::Confirmation => state.bar,
            Trial::Result => MARGIN,
        };
        self.keeps_margin.then(|| self.timeout.mul_f64(factor))
    }

    pub(super) fn has_lasted_enough(&self, instructions: usize) -> bool {
        let budget = MOST_TIMEOUTS.max(instructions * TIMEOUTS_PER_INSTRUCTION);
        self.state().is_at_the_edge
            && self.start.elapsed().div_duration_f64(self.timeout) > budget as f64
    }

    pub(super) fn is_refuted(&self) -> bool {
        self.state().is_refuted
    }

    /// Learns from an interesting run. A script that waits takes as long whatever the input's size.
    pub(super) fn note_yes(&self, run: &Run) {
        let mut state = self.state();
        state.has_cleared_the_bar |= run.cpu >= self.timeout.mul_f64(LOWEST_BAR);
        state.is_refuted |= self.is_presumed && run.wall < self.timeout * 2 / 3;
    }

    /// Learns what a run costs with nothing to compile, which gives the first cut.
    pub(super) fn note_empty(&self, run: &Run) {
        let mut state = self.state();
        state.cut.learn(run.cpu, 0);
        state.is_refuted |= self.is_presumed && run.cpu > self.timeout / 3;
    }

    /// Learns from a run that ended by itself. True if it was a near miss: slow, for its size.
    pub(super) fn note_end(&self, cpu: Duration, bytes: usize) -> bool {
        let mut state = self.state();
        let is_slow =
            cpu > self.timeout / 16 && state.cut.for_size(bytes).is_some_and(|cut| cpu > cut);
        if !is_slow {
            state.cut.learn(cpu, bytes);
        }
        state.last_ended_in = cpu;
        // The input itself may be below the lowest bar.
        let floor = if state.has_cleared_the_bar { LOWEST_BAR.min(state.bar) } else { MARGIN };
        if cpu > self.timeout.mul_f64(floor) {
            state.bar = (state.bar - BAR_STEP).max(floor);
        }
        is_slow
    }

    /// A run was cut that would have ended.
    pub(super) fn note_wrong_cut(&self) {
        let mut state = self.state();
        state.is_at_the_edge = true;
        let ended_in = state.last_ended_in;
        if ended_in < self.timeout / 4 {
            state.cut.raise_above(ended_in);
        }
    }
}
