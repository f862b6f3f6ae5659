//! Guess fast, prove slowly. The user's test is the only truth; the fast test and the cut are guesses.
//!
//! The test policy picks each run and its limit. What to believe is left to four state machines:
//! `fidelity`, `steadiness`, `slow_script` and `hang`.

mod cut;
mod fidelity;
mod hang;
mod runner;
mod slow_script;
mod steadiness;

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::ThreadPool;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Answer, Care, Cost, Judge, Proof, Ruling};
pub use fidelity::Fidelity;
use fidelity::NextStep;
use hang::Hang;
pub use runner::{Limit, Measurement, Pace, Runner, Seen};
use slow_script::{Habit, SlowScript};
use steadiness::{STEADY_RUNS, Steadiness};

const MOST_VOTES: usize = 6;
/// A script that hides its timeout must pass this often, as the result may lie right at it.
const BLIND_RUNS: usize = 3;

/// What the first runs showed.
#[derive(Clone, Copy)]
pub struct Profile<'a> {
    pub input: &'a [u8],
    pub is_script: bool,
    /// The failure is a signal with no message.
    pub is_fault: bool,
    /// How often the test may run on one text before its no counts.
    pub repeat: usize,
    pub fast_test: Fidelity,
    pub pace: Pace,
}

pub struct TestPolicy<'a, R> {
    runner: &'a R,
    profile: Profile<'a>,
    threads: &'a ThreadPool,
    beliefs: Mutex<Beliefs>,
}

/// What comes of the fast test.
enum Guess {
    Believed(Measurement),
    /// There is none, or it cannot say, as of this other failure.
    Open(Option<String>),
}

struct Beliefs {
    fidelity: Fidelity,
    steadiness: Steadiness,
    slow_script: Option<SlowScript>,
    hang: Option<Hang>,
    /// The texts on which the fast test has outlasted the highest bar.
    cleared: FxHashSet<blake3::Hash>,
    /// Whether the script accepts each other failure that it has been asked about.
    accepts: FxHashMap<String, bool>,
    /// The input has been timed.
    is_gauged: bool,
}

impl Beliefs {
    /// The hang, if there is evidence of one.
    fn hang(&self) -> Option<&Hang> {
        let waits = self.slow_script.as_ref().is_none_or(|script| script.habit == Habit::Waits);
        self.hang.as_ref().filter(|_| waits)
    }

    /// Learns from a run. `yes` is the answer if it shows the bug.
    fn answer(&mut self, run: Measurement, bytes: usize, yes: Answer) -> Ruling {
        let answer = match run.seen {
            Seen::Bug => yes,
            Seen::Cut => Answer::Likely,
            Seen::Late => Answer::NearMiss,
            Seen::Invalid => Answer::Invalid,
            Seen::Cancelled => Answer::Cancelled,
            Seen::Nothing | Seen::OtherFailure => {
                self.slow_script.iter_mut().for_each(|script| script.note_no(run.cpu));
                let is_near = self.hang.as_mut().is_some_and(|hang| hang.note_end(run.cpu, bytes));
                if is_near { Answer::NearMiss } else { Answer::No }
            }
        };
        if answer == Answer::Yes {
            self.slow_script.iter_mut().for_each(|script| script.note_yes(run.wall, bytes));
        }
        if let (Seen::Bug, Some(hang)) = (run.seen, &mut self.hang) {
            hang.note_timeout(run.timeout);
        }
        let ended_in = (run.seen == Seen::Nothing).then_some(run.cpu);
        Ruling { answer, function: run.function.filter(|_| answer.is_interesting()), ended_in }
    }
}

impl<'a, R: Runner> TestPolicy<'a, R> {
    pub fn new(runner: &'a R, profile: Profile<'a>, threads: &'a ThreadPool) -> Self {
        let (hang, slow_script) = match profile.pace {
            Pace::Prompt { .. } => (None, None),
            Pace::Hang { timeout, margin } => (Some(Hang::new(timeout, margin)), None),
            Pace::SlowScript { waited } => {
                (Some(Hang::new(waited, None)), Some(SlowScript::new(waited, profile.input.len())))
            }
        };
        let is_watched = profile.is_fault && profile.repeat <= 1;
        let steadiness = if is_watched { Steadiness::Assumed } else { Steadiness::Waived };
        let beliefs = Beliefs {
            fidelity: profile.fast_test,
            steadiness,
            slow_script,
            hang,
            cleared: FxHashSet::default(),
            accepts: FxHashMap::default(),
            is_gauged: false,
        };
        TestPolicy { runner, profile, threads, beliefs: Mutex::new(beliefs) }
    }

    /// Learns what a run costs with nothing to compile, which gives a hang its first cut.
    pub fn calibrate(&self) -> Result<(), R::Error> {
        if self.beliefs().hang.is_some() {
            let run = self.runner.test(b"", Limit::Usual, &R::CancelToken::default())?;
            self.beliefs().answer(run, 0, Answer::Yes);
        }
        Ok(())
    }

    pub fn fidelity(&self) -> Fidelity {
        self.beliefs().fidelity
    }

    /// By what factor a hang's result outlasts the timeout.
    pub fn margin(&self) -> Option<f64> {
        self.beliefs().hang()?.margin()
    }

    fn beliefs(&self) -> MutexGuard<'_, Beliefs> {
        self.beliefs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a run and books its time. A run that is cut outside the pass that hangs has not shown
    /// anything yet, so it starts again with more time.
    fn measure(
        &self,
        mut limit: Limit,
        run: impl Fn(Limit) -> Result<Option<Measurement>, R::Error>,
    ) -> Result<Option<Measurement>, R::Error> {
        loop {
            let before = self.beliefs().hang.as_ref().map_or(0.0, Hang::spent);
            let measured = run(limit);
            let beliefs = &mut *self.beliefs();
            let (Ok(Some(run)), Some(hang)) = (&measured, &mut beliefs.hang) else {
                return measured;
            };
            hang.spend(before, run.cpu);
            match (run.seen, limit) {
                (Seen::Late, Limit::Cut(cut)) => limit = hang.longer(cut),
                (Seen::Late, Limit::Margin(_)) => {
                    hang.note_moved_on();
                    return measured;
                }
                _ => return measured,
            }
        }
    }

    /// Runs the user's test, up to `repeat` times.
    fn test(
        &self,
        text: &[u8],
        limit: Limit,
        token: &R::CancelToken,
    ) -> Result<Measurement, R::Error> {
        let mut left = self.profile.repeat;
        loop {
            left = left.saturating_sub(1);
            let run = self.measure(limit, |it| self.runner.test(text, it, token).map(Some))?;
            let is_no = |run: &Measurement| matches!(run.seen, Seen::Nothing | Seen::OtherFailure);
            if let Some(run) = run.filter(|run| left == 0 || !is_no(run)) {
                return Ok(run);
            }
        }
    }

    fn fast_test(
        &self,
        text: &[u8],
        limit: Limit,
        token: &R::CancelToken,
    ) -> Result<Guess, R::Error> {
        if self.fidelity() == Fidelity::Useless {
            return Ok(Guess::Open(None));
        }
        let run = self.measure(limit, |limit| self.runner.fast_test(text, limit, token))?;
        let seen = run.as_ref().map(|run| run.seen);
        if self.beliefs().fidelity.next_step(seen, self.profile.is_script) == NextStep::TryTheInput
        {
            let (input, token) = (self.profile.input, R::CancelToken::default());
            let on_input =
                self.measure(self.quick(input), |it| self.runner.fast_test(input, it, &token))?;
            self.beliefs().fidelity.settle(on_input.map(|run| run.seen));
        }
        let beliefs = &mut *self.beliefs();
        let other = run.as_ref().and_then(|it| it.other_failure.clone());
        let is_refused = other.as_ref().is_some_and(|it| beliefs.accepts.get(it) == Some(&false));
        let step = beliefs.fidelity.next_step(seen, self.profile.is_script && !is_refused);
        Ok(run.filter(|_| step == NextStep::Believe).map_or(Guess::Open(other), Guess::Believed))
    }

    fn quick(&self, text: &[u8]) -> Limit {
        match (self.beliefs().hang(), self.profile.pace) {
            (Some(hang), _) => hang.cut(text.len()),
            (None, Pace::Prompt { patience }) => Limit::Patience(patience),
            (None, _) => Limit::Usual,
        }
    }

    fn ask_test(
        &self,
        text: &[u8],
        limit: Limit,
        token: &R::CancelToken,
    ) -> Result<Ruling, R::Error> {
        let run = self.test(text, limit, token)?;
        Ok(self.beliefs().answer(run, text.len(), Answer::Yes))
    }

    /// Does both at once if there is a job to spare, as there is when the search waits for this.
    fn both<A: Send, B: Send>(
        &self,
        one: impl FnOnce() -> A + Send,
        other: impl FnOnce() -> B + Send,
    ) -> (A, Option<B>) {
        if self.threads.current_thread_index().is_none() && self.threads.current_num_threads() > 1 {
            self.threads.join(one, || Some(other()))
        } else {
            (one(), None)
        }
    }

    /// The user's test, with a hang held to `limit`.
    fn prove_hang(
        &self,
        text: &[u8],
        (proof, limit): (Proof, Limit),
        token: &R::CancelToken,
    ) -> Result<Ruling, R::Error> {
        let usual = || self.test(text, Limit::Usual, token);
        let run = if proof == Proof::Step && self.beliefs().cleared.contains(&blake3::hash(text)) {
            usual()?
        } else if !self.profile.is_script {
            self.test(text, limit, token)?
        } else if limit == Limit::Usual {
            let mut run = usual()?;
            for _ in 1..if proof == Proof::Result { BLIND_RUNS } else { 1 } {
                run = if run.seen == Seen::Bug { usual()? } else { run };
            }
            run
        } else {
            // A script's own timeout cannot be stretched, so the fast test checks the margin.
            let (margin, beside) = self.both(|| self.fast_test(text, limit, token), usual);
            match margin? {
                Guess::Believed(short) if short.seen != Seen::Bug => short,
                _ => {
                    let run = beside.unwrap_or_else(usual)?;
                    return Ok(self.beliefs().answer(run, text.len(), Answer::Yes));
                }
            }
        };
        let beliefs = &mut *self.beliefs();
        if let (Seen::Nothing | Seen::OtherFailure, Some(hang)) = (run.seen, &mut beliefs.hang) {
            hang.note_refuted(run.cpu, text.len());
            return Ok(Ruling { ended_in: Some(run.cpu), ..Answer::No.into() });
        }
        Ok(beliefs.answer(run, text.len(), Answer::Yes))
    }

    /// Time is noisy, and a second run costs less than a rollback.
    fn prove_hang_twice(
        &self,
        text: &[u8],
        terms: (Proof, Limit),
        token: &R::CancelToken,
    ) -> Result<Ruling, R::Error> {
        let first = self.prove_hang(text, terms, token)?;
        let is_close = |cpu| self.beliefs().hang().is_some_and(|it| it.is_within_noise(cpu));
        if first.ended_in.is_some_and(is_close) {
            self.prove_hang(text, terms, token)
        } else {
            Ok(first)
        }
    }

    fn gauge(&self, input: &[u8], token: &R::CancelToken) -> Result<Ruling, R::Error> {
        let limit = self.beliefs().hang().map(Hang::limit_for_input);
        let is_first = !std::mem::replace(&mut self.beliefs().is_gauged, true);
        let Some(limit) = limit.filter(|_| is_first) else { return Ok(Answer::Likely.into()) };
        let ruling = self.guess_within(input, limit, token)?;
        if let (Some(cpu), Some(hang)) = (ruling.ended_in, &mut self.beliefs().hang) {
            hang.note_input_ended(cpu);
        }
        Ok(ruling)
    }

    fn guess_within(
        &self,
        text: &[u8],
        limit: Limit,
        token: &R::CancelToken,
    ) -> Result<Ruling, R::Error> {
        let other = match self.fast_test(text, limit, token)? {
            Guess::Believed(run) => {
                let mut beliefs = self.beliefs();
                if run.seen == Seen::Bug && beliefs.hang().is_some_and(|it| it.clears(limit)) {
                    beliefs.cleared.insert(blake3::hash(text));
                }
                return Ok(beliefs.answer(run, text.len(), Answer::Likely));
            }
            Guess::Open(other) => other,
        };
        // A script may do much besides compiling, so only its own runs can tell when to cut it.
        let is_own_cut = matches!(limit, Limit::Cut(_) | Limit::Outlast(_))
            && self.profile.fast_test == Fidelity::Useless;
        let may_hurry = !self.profile.is_script || is_own_cut;
        let ruling = self.ask_test(text, if may_hurry { limit } else { Limit::Usual }, token)?;
        if let Some(other) = other.filter(|_| matches!(ruling.answer, Answer::Yes | Answer::No)) {
            *self.beliefs().accepts.entry(other).or_default() |= ruling.answer == Answer::Yes;
        }
        Ok(ruling)
    }

    fn prove_steady(&self, text: &[u8], token: &R::CancelToken) -> Result<Ruling, R::Error> {
        // How many runs in a row said yes, and the last answer.
        let streak = |runs: usize| {
            let mut last = Ruling::from(Answer::Yes);
            for yeses in 0..runs {
                last = self.ask_test(text, Limit::Usual, token)?;
                if last.answer != Answer::Yes {
                    return Ok((yeses, last));
                }
            }
            Ok((runs, last))
        };
        let half = || streak(STEADY_RUNS / 2);
        let (first, beside) = self.both(half, half);
        let (is_shared, (mut yeses, mut last)) = (beside.is_some(), first?);
        if is_shared || last.answer == Answer::Yes {
            let (more, other) = beside.unwrap_or_else(half)?;
            yeses += more;
            last = if last.answer == Answer::Yes { other } else { last };
        }
        // A script's runs may have spoilt one another's scratch file, so its no is asked again.
        if is_shared && self.profile.is_script && yeses < STEADY_RUNS {
            (yeses, last) = streak(STEADY_RUNS)?;
        }
        if last.answer == Answer::No {
            self.beliefs().steadiness.note(yeses);
        }
        Ok(last)
    }

    /// The first answer to lead by two wins, so neither a false yes nor a false no decides.
    fn vote(&self, text: &[u8], token: &R::CancelToken) -> Result<Ruling, R::Error> {
        let mut lead = 0i32;
        for _ in 0..MOST_VOTES {
            let is_yes = self.ask_test(text, Limit::Usual, token)?.answer == Answer::Yes;
            lead += if is_yes { 1 } else { -1 };
            if lead.abs() == 2 {
                break;
            }
        }
        Ok(if lead > 0 { Answer::Yes } else { Answer::No }.into())
    }
}

impl<R: Runner> Judge for TestPolicy<'_, R> {
    type Error = R::Error;
    type CancelToken = R::CancelToken;

    fn guess(&self, text: &[u8], care: Care, token: &R::CancelToken) -> Result<Ruling, R::Error> {
        if care == Care::Gauge {
            return self.gauge(text, token);
        }
        let of_hang = match (care, self.beliefs().hang()) {
            (Care::Uncut, Some(hang)) => Some(hang.uncut()),
            (Care::Hasty, Some(hang)) => Some(hang.hasty_cut(text.len())),
            (Care::Outlast(time), _) => Some(Limit::Outlast(time)),
            _ => None,
        };
        let limit = of_hang.unwrap_or_else(|| self.quick(text));
        let ruling = self.guess_within(text, limit, token)?;
        let has_moved_on = self.beliefs().hang().is_some_and(Hang::has_moved_on);
        let is_stopped = ruling.answer == Answer::NearMiss && ruling.ended_in.is_none();
        if is_stopped && has_moved_on && !self.beliefs().is_gauged {
            // If the input is stopped in another pass too, the runner will take any from now on.
            self.gauge(self.profile.input, &R::CancelToken::default())?;
            return self.guess_within(text, limit, token);
        }
        Ok(ruling)
    }

    fn confirm(
        &self,
        text: &[u8],
        proof: Proof,
        token: &R::CancelToken,
    ) -> Result<Ruling, R::Error> {
        let (limit, steadiness) = {
            let beliefs = self.beliefs();
            (beliefs.hang().map(|hang| hang.limit(proof)), beliefs.steadiness)
        };
        match (limit, proof) {
            (Some(limit), _) => self.prove_hang_twice(text, (proof, limit), token),
            _ if steadiness.is_demanded(proof) => self.prove_steady(text, token),
            (None, Proof::Result) => self.vote(text, token),
            (None, Proof::Step) => self.ask_test(text, Limit::Usual, token),
        }
    }

    fn cost(&self) -> Cost {
        let beliefs = self.beliefs();
        match (beliefs.hang(), beliefs.steadiness) {
            (Some(hang), _) => hang.cost(),
            (None, Steadiness::Waived) => Cost::OneRun,
            (None, _) => Cost::SeveralRuns,
        }
    }
}
