//! Joins the successes that several jobs find at the same time.
//!
//! A success on an older version is applied to the head at once, and new candidates build on that
//! merge. One test at a time checks the latest merge, and so all those before it.

use std::sync::Arc;
use std::time::Instant;

use ir::Cleanup;
use rustc_hash::FxHashSet;

use super::attempt::Attempt;
use super::erased::Stopped;
use super::history::Standing;
use super::proposal::{Chunk, Edits, Gain, Key, Version};
use super::state::{Merge, Purpose, Search};
use crate::{Answer, CancelToken, Care, Document, Tactic};

impl<D: Document> Search<'_, '_, D> {
    /// Goes on from a version that needs no merge to be tested.
    pub(super) fn move_head(&mut self, version: Arc<Version<D>>) {
        self.head = version;
        self.merges.untested.clear();
    }

    /// Makes a new step of an old version, since steps are in the order of their ids.
    pub(super) fn go_on_from(&mut self, old: &Version<D>) {
        let again = self.context.version(old.document.apply(&[], Cleanup::Minimal));
        let now = self.timeouts_spent();
        self.history.push(again.clone(), None, Standing::Guessed, now);
        self.move_head(again);
    }

    pub(super) fn return_to_best(&mut self) {
        self.move_head(self.history.best().clone());
        self.merges.retries.clear();
    }

    pub(super) fn edits_held(
        &mut self,
        edits: Edits,
        base: &Version<D>,
        (candidate, cleanup): (Arc<Version<D>>, Cleanup),
        answer: Answer,
    ) -> Result<(), Stopped> {
        let (pass, only_edit) =
            (edits.pass, edits.keys.first().copied().filter(|_| edits.keys.len() == 1));
        self.passes[pass].note_gain();
        self.is_unsettled = true;
        let on_head = base.id == self.head.id;
        let merged = if on_head { None } else { self.merged(&edits, cleanup) };
        let merged = merged.filter(|merged| merged.size <= candidate.size);
        let is_best = on_head || candidate.size < self.history.best().size;
        let tally = self.tally(self.passes[pass].reducer.name);
        *(if is_best || merged.is_some() { &mut tally.gains } else { &mut tally.wasted }) += 1;
        if is_best {
            self.accept(candidate.clone(), answer, (pass, only_edit))?;
        }
        if let Some(version) = merged {
            let care = self.terms(self.passes[pass].care).care_for(&self.head, &version);
            let care = care.unwrap_or(Care::Uncut);
            self.head = version.clone();
            self.merges.untested.push(Merge { version, edits, care });
        } else if is_best && (on_head || candidate.size < self.head.size) {
            self.move_head(candidate);
        }
        self.cancel_obsolete();
        Ok(())
    }

    /// Those of `edits` that the head still offers.
    pub(super) fn on_offer(&mut self, edits: &Edits) -> Chunk<D> {
        let (hints, keys): (_, FxHashSet<&Key>) = (self.hints(), edits.keys.iter().collect());
        let proposals = self.passes[edits.pass].proposals(&self.head, &hints);
        proposals.iter().filter(|it| keys.contains(&it.key)).cloned().collect()
    }

    /// The head with these edits, if that gains anything.
    fn merged(&mut self, edits: &Edits, cleanup: Cleanup) -> Option<Arc<Version<D>>> {
        let (start, chunk, pass) = (Instant::now(), self.on_offer(edits), &self.passes[edits.pass]);
        if chunk.is_empty() || matches!(pass.tactic, Tactic::Rewrite) {
            return None;
        }
        let (name, is_cosmetic) = (pass.reducer.name, pass.gain() == Gain::NoLarger);
        let merged = self.context.build(&self.head, &chunk, cleanup, &mut Attempt::untested());
        let merged = self.context.version(merged?);
        self.tally(name).own += start.elapsed();
        let before = self.head.size;
        (merged.size < before || is_cosmetic && merged.size == before).then_some(merged)
    }

    /// Starts a test of the head, if it is a merge and no earlier one is being tested.
    pub(super) fn start_testing_merge(&mut self) -> bool {
        let untested = &self.merges.untested;
        let is_under_test = |merge: &Merge<D>| {
            self.running.iter().any(|job| {
                matches!(&job.purpose, Purpose::Merge { merged, .. } if merged.id == merge.version.id)
            })
        };
        let Some(last) = untested.last() else { return false };
        if self.merges.is_awaited || untested.iter().any(is_under_test) {
            return false;
        }
        let is_risky = untested.iter().any(|merge| merge.care == Care::Uncut);
        let care = if is_risky { Care::Uncut } else { Care::Quick };
        let (pass, merged, terms) = (last.edits.pass, last.version.clone(), self.terms(care));
        self.start(Purpose::Merge { pass, merged: merged.clone() }, move |context, token| {
            let mut attempt = Attempt::untested();
            context.judge(merged, care, (&terms, token), &mut attempt).map(|()| attempt)
        });
        true
    }

    pub(super) fn start_retry(&mut self) -> bool {
        while let Some(edits) = self.merges.retries.pop() {
            let chunk = self.on_offer(&edits);
            if !chunk.is_empty() {
                self.start_edits(edits.pass, chunk, edits.walk);
                return true;
            }
        }
        false
    }

    pub(super) fn merge_tested(
        &mut self,
        pass: usize,
        merged: Arc<Version<D>>,
        answer: Answer,
    ) -> Result<(), Stopped> {
        let at = self.merges.untested.iter().position(|it| it.version.id == merged.id);
        if answer.is_interesting() {
            self.merges.untested.drain(..at.map_or(0, |at| at + 1));
            if merged.id == self.head.id || merged.size < self.history.best().size {
                self.accept(merged.clone(), answer, (pass, None))?;
            }
            if merged.size < self.head.size {
                self.move_head(merged);
            }
        } else if answer == Answer::Cancelled {
            self.merges.is_awaited = at.is_some() && !self.running.is_empty();
        } else if let Some(at) = at {
            self.tally(self.passes[pass].reducer.name).wasted += 1;
            self.undo_merges(at);
        }
        Ok(())
    }

    /// One of the merges up to `bad` lost the bug. Keeps the first half, and tries the rest again.
    fn undo_merges(&mut self, bad: usize) {
        let best = self.history.best().clone();
        let half = &self.merges.untested[..bad.div_ceil(2)];
        let kept =
            if half.last().is_some_and(|it| it.version.size < best.size) { half.len() } else { 0 };
        let undone = self.merges.untested.split_off(kept);
        self.head = self.merges.untested.last().map_or(best, |it| it.version.clone());
        for job in &self.running {
            if let Purpose::Edits { edits, base } = &job.purpose
                && undone.iter().any(|merge| merge.version.id == base.id)
            {
                job.token.cancel();
                self.merges.retries.push(edits.clone());
            }
        }
        // A merge that failed with none before it has had its test.
        let innocent = undone.into_iter().skip(usize::from(bad == 0));
        self.merges.retries.extend(innocent.rev().map(|merge| merge.edits));
    }

    /// Kills the jobs whose answer can no longer help.
    fn cancel_obsolete(&mut self) {
        for at in 0..self.running.len() {
            let is_obsolete = match &self.running[at].purpose {
                Purpose::Edits { base, .. } if base.id == self.head.id => false,
                Purpose::Edits { edits, .. } => self.on_offer(&edits.clone()).is_empty(),
                Purpose::Merge { merged, .. } => {
                    merged.id != self.head.id && self.history.best().size <= merged.size
                }
                Purpose::Confirm(_) => false,
            };
            if is_obsolete {
                if let Purpose::Edits { edits, .. } = &self.running[at].purpose {
                    self.passes[edits.pass].note_lost(edits.keys.len());
                }
                self.running[at].token.cancel();
            }
        }
    }
}
