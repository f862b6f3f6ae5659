//! Guess fast, prove slowly: confirms the best version at intervals, and rolls back when that fails.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::jobs::Purpose;
use super::pass::Miss;
use super::trial::Trial;
use super::{Search, Tally, Version};
use crate::{Care, Document, Judge, Stage, Verdict};

/// Older steps are thinned out beyond this, which bounds memory and makes a rollback coarser.
const MOST_STEPS: usize = 96;
/// Guessed steps between confirmations. Counting steps, not time, keeps `-j 1` repeatable.
const FIRST_INTERVAL: usize = 1;
const LONGEST_INTERVAL: usize = 32;
/// After a false yes everything fails, so a long run of noes casts doubt on the last yes.
const NOES_BEFORE_DOUBT: u64 = 24;

/// The versions found to show the bug, oldest first. The input is always there.
pub(super) struct History<D: Document> {
    steps: Vec<Step<D>>,
    /// What the observer has, if anything yet.
    published: Option<Arc<Version<D>>>,
    interval: usize,
    /// Failed tests since the last step.
    pub(super) noes: u64,
    pub(super) rollbacks: u64,
}

struct Step<D: Document> {
    version: Arc<Version<D>>,
    /// The pass that made it.
    pass: Option<usize>,
    /// How often the user's own test has said yes.
    confirmations: u32,
    rechecked: bool,
}

impl<D: Document> History<D> {
    pub(super) fn new(input: Arc<Version<D>>) -> Self {
        let steps = vec![Step { version: input, pass: None, confirmations: 2, rechecked: true }];
        History { steps, published: None, interval: FIRST_INTERVAL, noes: 0, rollbacks: 0 }
    }

    fn last(&self) -> &Step<D> {
        &self.steps[self.steps.len() - 1]
    }

    pub(super) fn best(&self) -> &Arc<Version<D>> {
        &self.last().version
    }

    fn last_confirmed(&self) -> usize {
        self.steps.iter().rposition(|step| step.confirmations > 0).unwrap_or(0)
    }

    /// Drops the steps of a detour that did not pay.
    pub(super) fn return_to(&mut self, version: &Arc<Version<D>>) {
        self.steps.retain(|step| step.version.id <= version.id);
        if self.best().id != version.id {
            self.steps.push(Step {
                version: version.clone(),
                pass: None,
                confirmations: 0,
                rechecked: false,
            });
        }
    }

    fn thin_out(&mut self) {
        if self.steps.len() > MOST_STEPS {
            let (confirmed, mut index) = (self.last_confirmed(), 0..);
            let is_kept = |index: usize| {
                index.is_multiple_of(2) || index > MOST_STEPS / 2 || index == confirmed
            };
            self.steps.retain(|_| index.next().is_some_and(is_kept));
        }
    }
}

impl<D: Document, J: Judge> Search<'_, '_, D, J> {
    pub(super) fn accept(
        &mut self,
        version: Arc<Version<D>>,
        verdict: Verdict,
        pass: usize,
    ) -> Result<(), J::Error> {
        let confirmations = u32::from(verdict == Verdict::Yes);
        self.history.steps.push(Step {
            version: version.clone(),
            pass: Some(pass),
            confirmations,
            rechecked: false,
        });
        self.history.noes = 0;
        self.history.thin_out();
        if verdict == Verdict::Yes { self.publish_if_better(&version) } else { Ok(()) }
    }

    fn publish_if_better(&mut self, version: &Arc<Version<D>>) -> Result<(), J::Error> {
        let so_far = self.history.published.as_ref().unwrap_or(&self.history.steps[0].version);
        if version.size <= so_far.size { self.publish(version) } else { Ok(()) }
    }

    pub(super) fn publish(&mut self, version: &Arc<Version<D>>) -> Result<(), J::Error> {
        if self.history.published.replace(version.clone()).is_some_and(|old| old.id == version.id) {
            return Ok(());
        }
        self.observer.confirmed(&version.document.print(), version.counts)
    }

    /// Starts the user's test on the best version, if it is time to.
    pub(super) fn start_confirming(&mut self) -> bool {
        let (history, is_slow) = (&self.history, self.bench.judge.is_slow_to_confirm());
        let guessed = history.steps.len() - 1 - history.last_confirmed();
        let interval = history.interval.max(if is_slow { LONGEST_INTERVAL / 2 } else { 0 });
        let is_doubted =
            !is_slow && history.noes >= NOES_BEFORE_DOUBT && history.last().confirmations < 2;
        let is_running = self.running.iter().any(|job| matches!(job.purpose, Purpose::Confirm(_)));
        if is_running || guessed < interval && !is_doubted {
            return false;
        }
        self.history.noes = 0;
        let version = self.history.best().clone();
        self.start(Purpose::Confirm(version.clone()), move |bench, ticket| {
            let (text, start) = (version.document.print(), Instant::now());
            let verdict = bench.judge.confirm(&text, ticket)?;
            Ok(Trial { verdict, tests: 1, oracle: start.elapsed(), ..Trial::untested() })
        });
        true
    }

    pub(super) fn confirmation_ended(
        &mut self,
        version: &Arc<Version<D>>,
        verdict: Verdict,
    ) -> Result<(), J::Error> {
        let Some(at) = self.history.steps.iter().position(|step| step.version.id == version.id)
        else {
            return Ok(());
        };
        match verdict {
            Verdict::Cancelled => Ok(()),
            Verdict::Yes | Verdict::Likely => {
                self.history.steps[at].confirmations += 1;
                self.history.interval = (self.history.interval * 4).min(LONGEST_INTERVAL);
                self.publish_if_better(version)
            }
            _ if self.history.steps[at].confirmations == 0 => self.undo_guesses(at),
            _ => {
                self.cancel_all();
                self.distrust_test();
                if self.recheck(at)? { Ok(()) } else { self.undo_false_yes(at) }
            }
        }
    }

    /// Makes sure of the best version, with nothing else running. False after a rollback.
    pub(super) fn prove_best(&mut self) -> Result<bool, J::Error> {
        self.cancel_all();
        let at = self.history.steps.len() - 1;
        let is_proven =
            self.history.steps[at].confirmations > 0 && !self.bench.judge.needs_recheck();
        if is_proven || self.recheck(at)? {
            return Ok(true);
        }
        if self.history.steps[at].confirmations == 0 {
            self.undo_guesses(at)?;
        } else {
            self.distrust_test();
            self.undo_false_yes(at)?;
        }
        Ok(false)
    }

    fn distrust_test(&mut self) {
        if self.jobs > 1 && self.bench.judge.test_was_unreliable() {
            self.jobs = 1;
            self.bench.forget(|verdict| verdict == Verdict::Invalid);
            self.misses.clear();
        }
    }

    fn recheck(&mut self, at: usize) -> Result<bool, J::Error> {
        if self.history.steps[at].rechecked {
            return Ok(true);
        }
        let holds = self.timed(at, |judge, text| judge.recheck(text))?;
        let step = &mut self.history.steps[at];
        step.rechecked = holds;
        step.confirmations += 2 * u32::from(holds);
        Ok(holds)
    }

    fn timed(
        &mut self,
        at: usize,
        test: impl Fn(&J, &[u8]) -> Result<bool, J::Error>,
    ) -> Result<bool, J::Error> {
        let (text, start) = (self.history.steps[at].version.document.print(), Instant::now());
        self.observer.tested(Tally::CONFIRMING, self.history.best().counts);
        let holds = test(self.bench.judge, &text)?;
        let tally = self.tally(Tally::CONFIRMING);
        tally.tests += 1;
        tally.oracle += start.elapsed();
        Ok(holds)
    }

    fn undo_guesses(&mut self, bad: usize) -> Result<(), J::Error> {
        self.cancel_all();
        let good = self.history.last_confirmed();
        if good > bad {
            return Ok(());
        }
        let wrong = self.roll_back(good, bad, |search, at| {
            let holds = search.timed(at, |judge, text| {
                Ok(judge.confirm(text, &judge.ticket())?.is_interesting())
            })?;
            search.history.steps[at].confirmations += u32::from(holds);
            Ok(holds)
        })?;
        let wrong = wrong.map(|pass| (self.passes[pass].reducer.name, self.passes[pass].care));
        self.bench.judge.guess_was_wrong(wrong.map_or(Care::Quick, |(_, care)| care));
        if self.bench.judge.is_slow_to_confirm() {
            // The hang is finite and the search has reached its edge. Removing code is what shortens it.
            self.bench.is_at_the_edge.store(true, Ordering::Relaxed);
            for pass in &mut self.passes {
                if pass.reducer.stage <= Stage::Code
                    || wrong.is_some_and(|(name, _)| name == pass.reducer.name)
                {
                    pass.care = Care::Uncut;
                }
            }
        }
        self.history.interval = FIRST_INTERVAL;
        Ok(())
    }

    fn undo_false_yes(&mut self, bad: usize) -> Result<(), J::Error> {
        let good = self.history.steps[..bad].iter().rposition(|step| step.rechecked).unwrap_or(0);
        self.roll_back(good, bad, Self::recheck).map(drop)
    }

    /// Bisects the steps between a good and a bad one, keeps the good ones and returns the pass that
    /// made the first bad one.
    fn roll_back(
        &mut self,
        mut good: usize,
        mut bad: usize,
        holds: impl Fn(&mut Self, usize) -> Result<bool, J::Error>,
    ) -> Result<Option<usize>, J::Error> {
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            *(if holds(self, middle)? { &mut good } else { &mut bad }) = middle;
        }
        let wrong = self.history.steps[bad].pass;
        self.bench.forget(|verdict| !verdict.is_interesting());
        self.bench.ban(&self.history.steps[bad].version.document.print());
        self.history.steps.truncate(bad);
        self.history.rollbacks += 1;
        self.history.noes = 0;
        self.return_to_best();
        self.misses.retain(|_, miss| matches!(miss, Miss::Forever));
        let (head, input) = (self.head.clone(), self.history.steps[0].version.clone());
        if head.id != input.id || self.history.published.is_some() {
            self.publish(if head.size <= input.size { &head } else { &input })?;
        }
        Ok(wrong)
    }
}
