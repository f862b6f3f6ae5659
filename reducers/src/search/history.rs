//! The versions found to show the bug, and how sure each is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::proposal::{Key, Version};
use crate::{Cost, Document};

/// Older steps are thinned out beyond this, which bounds memory and makes a rollback coarser.
const MOST_STEPS: usize = 96;
/// Guessed steps between confirmations.
const FIRST_INTERVAL: usize = 16;
const INTERVAL_AFTER_ROLLBACK: usize = 1;
const LONGEST_INTERVAL: usize = 64;
/// After a false yes everything fails, so a long run of noes casts doubt on the last yes.
const NOES_BEFORE_DOUBT: u64 = 24;
/// Where a confirmation costs a timeout, a guess waits for it until this many have passed. At the
/// edge of a finite hang it waits twice as long, to leave time for the search.
const TIMEOUTS_BEFORE_SAVING: f64 = 2.0;

/// Oldest first. The input is always there.
pub(super) struct History<D: Document> {
    pub(super) steps: Vec<Step<D>>,
    /// What the observer has, if anything yet.
    pub(super) published: Option<Arc<Version<D>>>,
    interval: usize,
    /// Failed tests since the last step.
    pub(super) noes: u64,
    pub(super) rollbacks: u64,
    /// The rollbacks that doubled the code or more. After one, coarse edits come first again.
    pub(super) setbacks: u64,
}

/// The pass that made a step, and its edit if there was only one.
pub(super) type Origin = (usize, Option<Key>);

pub(super) struct Step<D: Document> {
    pub(super) version: Arc<Version<D>>,
    pub(super) origin: Option<Origin>,
    pub(super) standing: Standing,
    /// The timeouts that had been spent when it was found.
    found_at: f64,
    found_when: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Guessed,
    /// The user's test said yes once.
    Tested,
    TestedTwice,
    /// A guess and the user's test both said yes.
    Agreed,
    /// Good enough to be the result.
    Proven,
}

impl<D: Document> History<D> {
    pub(super) fn new(input: Arc<Version<D>>) -> Self {
        let steps = vec![Step {
            version: input,
            origin: None,
            standing: Standing::Proven,
            found_at: 0.0,
            found_when: Instant::now(),
        }];
        History {
            steps,
            published: None,
            interval: FIRST_INTERVAL,
            noes: 0,
            rollbacks: 0,
            setbacks: 0,
        }
    }

    pub(super) fn best(&self) -> &Arc<Version<D>> {
        &self.steps[self.steps.len() - 1].version
    }

    /// The last step before `end` that has at least this standing.
    pub(super) fn last_with(&self, standing: Standing, end: usize) -> usize {
        self.steps[..end].iter().rposition(|step| step.standing >= standing).unwrap_or(0)
    }

    pub(super) fn last_confirmed(&self) -> usize {
        self.last_with(Standing::Tested, self.steps.len())
    }

    pub(super) fn push(
        &mut self,
        version: Arc<Version<D>>,
        origin: Option<Origin>,
        standing: Standing,
        found_at: f64,
    ) {
        self.steps.push(Step { version, origin, standing, found_at, found_when: Instant::now() });
        self.noes = 0;
        if self.steps.len() > MOST_STEPS {
            let (confirmed, mut index) = (self.last_confirmed(), 0..);
            let is_kept = |index: usize| {
                index.is_multiple_of(2) || index > MOST_STEPS / 2 || index == confirmed
            };
            self.steps.retain(|_| index.next().is_some_and(is_kept));
        }
    }

    /// Whether the best version should be confirmed now.
    pub(super) fn is_due(&self, cost: Cost, save_within: Option<Duration>) -> bool {
        let guessed = &self.steps[self.last_confirmed() + 1..];
        let Cost::Timeout { spent, is_finite, .. } = cost else {
            let is_doubted = self.noes >= NOES_BEFORE_DOUBT
                && self.steps[self.steps.len() - 1].standing < Standing::TestedTwice;
            let is_old = guessed.first().is_some_and(|oldest| match save_within {
                Some(time) => oldest.found_when.elapsed() >= time,
                None => self.published.is_none(),
            });
            // Until a guess has been wrong, a confirmation only serves to save the result.
            let is_trusted = save_within.is_some() && self.rollbacks == 0 && !guessed.is_empty();
            return is_old || !is_trusted && (guessed.len() >= self.interval || is_doubted);
        };
        let wait = TIMEOUTS_BEFORE_SAVING * if is_finite { 2.0 } else { 1.0 };
        guessed.first().is_some_and(|oldest| spent - oldest.found_at >= wait)
    }

    /// The user's test has said yes to this step once more.
    pub(super) fn note_yes(&mut self, at: usize) {
        let standing = &mut self.steps[at].standing;
        *standing = match *standing {
            Standing::Guessed => Standing::Agreed,
            Standing::Tested => Standing::TestedTwice,
            same => same,
        };
        self.interval = (self.interval * 4).min(LONGEST_INTERVAL);
    }

    /// Drops this step and all after it.
    pub(super) fn roll_back(&mut self, bad: usize) {
        let reached = self.best().counts.instructions;
        self.steps.truncate(bad);
        self.rollbacks += 1;
        self.setbacks += u64::from(self.best().counts.instructions > reached * 2);
        (self.noes, self.interval) = (0, INTERVAL_AFTER_ROLLBACK);
    }

    /// Drops the steps of a detour that did not pay.
    pub(super) fn return_to(&mut self, version: &Arc<Version<D>>) {
        self.steps.retain(|step| step.version.id <= version.id);
        if self.best().id != version.id {
            self.push(version.clone(), None, Standing::Guessed, 0.0);
        }
    }
}
