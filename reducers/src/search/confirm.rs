//! Guess fast, prove slowly: confirms the best version at intervals, and rolls back when that fails.

use std::sync::Arc;
use std::time::Instant;

use super::agenda::Tally;
use super::attempt::Attempt;
use super::erased::{AnyJudge, AnyToken, Stopped};
use super::history::{Origin, Standing, Step};
use super::pass::Miss;
use super::proposal::Version;
use super::state::{Purpose, Running, Search};
use super::terms::Phase;
use super::trust::Trust;
use crate::{Answer, Care, Cost, Course, Document, Proof, Ruling};

const STEPS_TO_SUSPECT: usize = 2;

impl<D: Document> Search<'_, '_, D> {
    pub(super) fn is_hang(&self) -> bool {
        matches!(self.context.judge.cost(), Cost::Timeout { .. })
    }

    /// Zero unless the failure is a hang.
    pub(super) fn timeouts_spent(&self) -> f64 {
        let Cost::Timeout { spent, .. } = self.context.judge.cost() else { return 0.0 };
        spent
    }

    pub(super) fn accept(
        &mut self,
        version: Arc<Version<D>>,
        answer: Answer,
        origin: Origin,
    ) -> Result<(), Stopped> {
        let standing = if answer == Answer::Yes { Standing::Tested } else { Standing::Guessed };
        let now = self.timeouts_spent();
        self.history.push(version.clone(), Some(origin), standing, now);
        self.budget.note_step(version.counts.instructions, now);
        if answer == Answer::Yes { self.publish_if_better(&version) } else { Ok(()) }
    }

    pub(super) fn publish_if_better(&mut self, version: &Arc<Version<D>>) -> Result<(), Stopped> {
        let so_far = self.history.published.as_ref().unwrap_or(&self.history.steps[0].version);
        if version.size <= so_far.size { self.publish(version) } else { Ok(()) }
    }

    pub(super) fn publish(&mut self, version: &Arc<Version<D>>) -> Result<(), Stopped> {
        if self.history.published.replace(version.clone()).is_some_and(|old| old.id == version.id) {
            return Ok(());
        }
        self.budget.note_gain(version.counts.instructions, self.timeouts_spent());
        self.observer.confirmed(&version.document.print(), version.counts)
    }

    pub(super) fn is_confirmation_due(&self) -> bool {
        self.history.is_due(self.context.judge.cost(), self.agenda.save_within)
    }

    /// Starts the user's test on the best version, if it is time to.
    pub(super) fn start_confirming(&mut self) -> bool {
        let is_running = self.running.iter().any(|job| matches!(job.purpose, Purpose::Confirm(_)));
        // Clean-ups at a hang's edge are checked together with what follows them.
        // So is the little that follows a chain's cut: by the final proof.
        if is_running
            || self.budget.is_winding_down()
            || matches!(self.phase, Phase::Tidying { .. } | Phase::EdgeReached)
            || !self.is_confirmation_due()
        {
            return false;
        }
        self.history.noes = 0;
        let version = self.history.best().clone();
        self.start(Purpose::Confirm(version.clone()), move |context, token| {
            let (text, start) = (version.document.print(), Instant::now());
            let answer = context.judge.confirm(&text, Proof::Step, token)?.answer;
            Ok(Attempt { answer, tests: 1, oracle: start.elapsed(), ..Attempt::untested() })
        });
        true
    }

    pub(super) fn confirmation_ended(
        &mut self,
        version: &Arc<Version<D>>,
        answer: Answer,
    ) -> Result<(), Stopped> {
        let Some(at) = self.history.steps.iter().rposition(|step| step.version.id == version.id)
        else {
            return Ok(());
        };
        match answer {
            Answer::Cancelled => Ok(()),
            Answer::Yes | Answer::Likely => {
                self.history.note_yes(at);
                self.publish_if_better(version)
            }
            _ if self.history.steps[at].standing == Standing::Guessed => self.undo_guesses(at),
            _ => {
                self.cancel_all();
                self.distrust_test();
                if self.prove(at)? { Ok(()) } else { self.undo_false_yes(at) }
            }
        }
    }

    /// Confirms the best version now. False after a rollback.
    pub(super) fn confirm_best(&mut self) -> Result<bool, Stopped> {
        self.cancel_all();
        let (at, best) = (self.history.steps.len() - 1, self.history.best().clone());
        if self.history.steps[at].standing != Standing::Guessed {
            return Ok(true);
        }
        let holds = self.confirm(at)?;
        if holds {
            self.publish_if_better(&best)?
        } else {
            self.undo_guesses(at)?
        }
        Ok(holds)
    }

    /// Makes sure of the best version, with nothing else running. False after a rollback.
    pub(super) fn prove_best(&mut self) -> Result<bool, Stopped> {
        let best = self.history.best().id;
        let confirms_best =
            |job: &Running<D>| matches!(&job.purpose, Purpose::Confirm(it) if it.id == best);
        while self.context.judge.cost() == Cost::OneRun && self.running.iter().any(confirms_best) {
            self.take_results()?;
        }
        if self.history.best().id != best {
            return Ok(false);
        }
        self.cancel_all();
        let at = self.history.steps.len() - 1;
        let standing = self.history.steps[at].standing;
        // Two ways of running that have never differed do not both say yes by chance.
        let is_trusted = self.trust == Trust::FULL && self.context.judge.cost() == Cost::OneRun;
        let agrees = is_trusted
            && (standing == Standing::Agreed
                || standing == Standing::Guessed && self.confirm(at)?);
        if agrees || self.prove(at)? {
            return Ok(true);
        }
        if standing == Standing::Guessed {
            self.undo_guesses(at)?;
        } else {
            self.distrust_test();
            self.undo_false_yes(at)?;
        }
        Ok(false)
    }

    /// The test has contradicted itself.
    fn distrust_test(&mut self) {
        if self.jobs > 1 && self.agenda.is_script && self.context.judge.cost() == Cost::OneRun {
            self.observer.changed_course(Course::OneJob);
            self.jobs = 1;
            self.context.forget(|answer| answer == Answer::Invalid);
            self.misses.clear();
        }
    }

    fn prove(&mut self, at: usize) -> Result<bool, Stopped> {
        let holds = self.history.steps[at].standing == Standing::Proven
            || self.holds(at, |judge, text, token| judge.confirm(text, Proof::Result, token))?;
        if holds {
            self.history.steps[at].standing = Standing::Proven;
        }
        Ok(holds)
    }

    pub(super) fn confirm(&mut self, at: usize) -> Result<bool, Stopped> {
        let holds = self.holds(at, |judge, text, token| judge.confirm(text, Proof::Step, token))?;
        if holds {
            self.history.note_yes(at);
        }
        Ok(holds)
    }

    fn guess_again(&mut self, at: usize) -> Result<bool, Stopped> {
        self.holds(at, |judge, text, token| judge.guess(text, Care::Quick, token))
    }

    fn holds(
        &mut self,
        at: usize,
        ask: impl Fn(&AnyJudge, &[u8], &AnyToken) -> Result<Ruling, Stopped>,
    ) -> Result<bool, Stopped> {
        let (text, start) = (self.history.steps[at].version.document.print(), Instant::now());
        self.observer.tested(Tally::CONFIRMING, self.history.best().counts);
        let ruling = ask(self.context.judge, &text, &AnyToken::default())?;
        let tally = self.tally(Tally::CONFIRMING);
        tally.tests += 1;
        tally.oracle += start.elapsed();
        Ok(ruling.answer.is_interesting())
    }

    fn undo_guesses(&mut self, mut bad: usize) -> Result<(), Stopped> {
        self.cancel_all();
        let mut good = self.history.last_confirmed();
        if good > bad {
            return Ok(());
        }
        match self.context.judge.cost() {
            Cost::Timeout { is_finite: false, .. } if !self.guess_again(bad)? => {
                // The judge has learnt from its mistake, and can find the step with no timeout to pay.
                self.observer.changed_course(Course::CutLater);
                return self.roll_back(good, bad, Self::guess_again).map(drop);
            }
            Cost::Timeout { is_finite: true, .. } if matches!(self.phase, Phase::Open) => {
                // The search is about to go back further than any rollback would.
                self.note_shortening(None);
                return Ok(());
            }
            Cost::Timeout { is_finite: true, timeout, .. } => {
                // Most often one step lost nearly all the time, and short runs can find that one.
                let care = Care::Outlast(timeout / 3);
                let lasts = |search: &mut Self, at| {
                    search.holds(at, |judge, text, token| judge.guess(text, care, token))
                };
                if !lasts(self, bad)? {
                    bad = self.first_bad(good, bad, lasts)?;
                    let holds = bad - 1 == good || self.confirm(bad - 1)?;
                    *(if holds { &mut good } else { &mut bad }) = bad - 1;
                } else {
                    (good, bad) = self.last_to_hold(good, bad)?;
                }
            }
            _ => {}
        }
        let wrong = self.roll_back(good, bad, Self::confirm)?;
        if self.context.is_at_the_edge()
            && wrong.is_none_or(|it| self.passes[it].care != Care::Uncut)
        {
            self.note_shortening(wrong);
            return Ok(());
        }
        self.trust.note_rollback();
        self.observer.changed_course(match self.trust {
            Trust::Both { .. } => Course::ConfirmSooner,
            _ => Course::ConfirmAtOnce,
        });
        Ok(())
    }

    /// A step of this pass's reducer was cut, and the hang ended later.
    pub(super) fn note_shortening(&mut self, pass: Option<usize>) {
        let name = pass.map(|pass| self.passes[pass].reducer.name);
        for pass in &mut self.passes {
            pass.shortens |= name == Some(pass.reducer.name);
        }
        match self.phase {
            Phase::Open => self.enter(Phase::EdgeReached),
            _ => self.assign_care(),
        }
        self.observer.changed_course(Course::CutLater);
    }

    /// Where a hang is only just too short, the last steps that removed code are the likely cause.
    fn last_to_hold(&mut self, good: usize, mut bad: usize) -> Result<(usize, usize), Stopped> {
        for _ in 0..STEPS_TO_SUSPECT {
            let left = |at: usize| self.history.steps[at].version.counts.instructions;
            let Some(suspect) = (good + 1..=bad).rfind(|at| left(*at) < left(at - 1)) else {
                break;
            };
            if suspect - 1 == good || self.confirm(suspect - 1)? {
                return Ok((suspect - 1, suspect));
            }
            bad = suspect - 1;
        }
        Ok((good, bad))
    }

    fn undo_false_yes(&mut self, bad: usize) -> Result<(), Stopped> {
        let good = self.history.last_with(Standing::Proven, bad);
        self.roll_back(good, bad, Self::prove).map(drop)
    }

    /// Bisects the steps between a good and a bad one, keeps the good ones and returns the pass that
    /// made the first bad one.
    fn roll_back(
        &mut self,
        good: usize,
        bad: usize,
        holds: impl Fn(&mut Self, usize) -> Result<bool, Stopped>,
    ) -> Result<Option<usize>, Stopped> {
        let bad = self.first_bad(good, bad, holds)?;
        self.reject_step(bad)
    }

    /// Drops a step for good, and those after it. Returns the pass that made it.
    pub(super) fn reject_step(&mut self, bad: usize) -> Result<Option<usize>, Stopped> {
        let wrong = self.history.steps[bad].origin;
        if let Some((_, Some(edit))) = wrong.filter(|_| self.context.is_at_the_edge()) {
            self.misses.insert(edit, Miss::Forever);
        }
        let text = self.history.steps[bad].version.document.print();
        self.drop_steps(bad)?;
        self.context.ban(&text);
        Ok(wrong.map(|(pass, _)| pass))
    }

    pub(super) fn drop_steps(&mut self, bad: usize) -> Result<(), Stopped> {
        self.context.forget(|answer| !answer.is_interesting());
        self.history.roll_back(bad);
        self.return_to_best();
        self.misses.retain(|_, miss| matches!(miss, Miss::Forever));
        let [sure, input] =
            [self.history.last_confirmed(), 0].map(|at| self.history.steps[at].version.clone());
        // At a hang's edge the search goes back to a larger version, which is no reason to save that.
        let is_saved = |it: &Step<D>| {
            self.history.published.as_ref().is_some_and(|saved| saved.id == it.version.id)
        };
        if self.history.steps.iter().any(is_saved) {
            self.publish_if_better(&sure)?;
        } else if sure.id != input.id || self.history.published.is_some() {
            self.publish(if sure.size <= input.size { &sure } else { &input })?;
        }
        Ok(())
    }

    fn first_bad(
        &mut self,
        mut good: usize,
        mut bad: usize,
        holds: impl Fn(&mut Self, usize) -> Result<bool, Stopped>,
    ) -> Result<usize, Stopped> {
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            *(if holds(self, middle)? { &mut good } else { &mut bad }) = middle;
        }
        Ok(bad)
    }
}
