//! Keeps every job busy, and turns what they find into the next version.
//!
//! A success on an older version is not thrown away: its edits are applied to the head at once.
//! That merge is tested like any candidate, but new candidates build on it meanwhile.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ir::Cleanup;
use rustc_hash::FxHashSet;

use super::pass::{Chunk, Hints, Key, Miss, Walk};
use super::trial::{Bench, Gain, Trial};
use super::{Search, Tally, Version};
use crate::{Care, Document, Judge, Tactic, Verdict};

pub(super) struct Running<D: Document, T> {
    id: u64,
    ticket: T,
    pub(super) purpose: Purpose<D>,
}

pub(super) enum Purpose<D: Document> {
    Edits { pass: usize, base: Arc<Version<D>>, keys: Vec<Key>, walk: Walk },
    Merge { pass: usize, merged: Arc<Version<D>> },
    Confirm(Arc<Version<D>>),
}

pub(super) struct Finished<D: Document, E> {
    id: u64,
    elapsed: Duration,
    /// A panic travels to the search's thread, which would otherwise wait for ever.
    trial: std::thread::Result<Result<Trial<D>, E>>,
}

impl<'a, D: Document, J: Judge> Search<'_, 'a, D, J> {
    pub(super) fn hints(&self) -> Hints {
        Hints { function: self.bench.judge.failing_function(), rewrites: self.plan.rewrites.len() }
    }

    pub(super) fn tally(&mut self, name: &'static str) -> &mut Tally {
        self.tallies.entry(name).or_default()
    }

    pub(super) fn start(
        &mut self,
        purpose: Purpose<D>,
        work: impl FnOnce(&'a Bench<'a, J>, &J::Ticket) -> Result<Trial<D>, J::Error> + Send + 'a,
    ) {
        self.started += 1;
        let (id, bench, sender) = (self.started, self.bench, self.sender.clone());
        let ticket = bench.judge.ticket();
        self.running.push(Running { id, ticket: ticket.clone(), purpose });
        (self.spawn)(Box::new(move || {
            let start = Instant::now();
            let trial = catch_unwind(AssertUnwindSafe(|| work(bench, &ticket)));
            // The search may have ended, and then nobody needs the result.
            sender.send(Finished { id, elapsed: start.elapsed(), trial }).ok();
        }));
    }

    pub(super) fn start_edits(&mut self, pass: usize, chunk: Chunk<D>, walk: Walk) {
        let (base, gain) = (self.head.clone(), self.passes[pass].gain());
        let care = if walk == Walk::Screen { Care::Screen } else { self.passes[pass].care };
        let keys = chunk.iter().map(|proposal| proposal.key).collect();
        let cleanups: &[Cleanup] = match walk {
            Walk::Sweep if !matches!(self.passes[pass].tactic, Tactic::Seldom(_)) => {
                &[Cleanup::Thorough, Cleanup::Minimal]
            }
            _ => &[Cleanup::Thorough],
        };
        let purpose = Purpose::Edits { pass, base: base.clone(), keys, walk };
        self.start(purpose, move |bench, ticket| {
            bench.attempt(&base, &chunk, cleanups, gain, (care, ticket))
        });
    }

    /// Takes in results until a job is free.
    pub(super) fn wait_for_a_job(&mut self) -> Result<(), J::Error> {
        loop {
            while self.running.len() >= self.jobs {
                self.take_result()?;
            }
            if !self.start_confirming() {
                return Ok(());
            }
        }
    }

    /// Takes in results until nothing but a confirmation runs.
    pub(super) fn drain(&mut self) -> Result<(), J::Error> {
        while self.running.iter().any(|job| !matches!(job.purpose, Purpose::Confirm(_))) {
            self.take_result()?;
        }
        Ok(())
    }

    /// Ends all jobs and drops their results.
    pub(super) fn cancel_all(&mut self) {
        self.is_unsettled = true;
        self.running.iter().for_each(|job| self.bench.judge.cancel(&job.ticket));
        while !self.running.is_empty()
            && let Ok(finished) = self.results.recv()
        {
            self.running.retain(|job| job.id != finished.id);
            let tests = finished.trial.ok().and_then(Result::ok).map_or(0, |trial| trial.tests);
            self.tally(Tally::CONFIRMING).tests += tests;
            self.tally(Tally::CONFIRMING).wasted += tests;
        }
        self.head = self.history.best().clone();
    }

    pub(super) fn take_result(&mut self) -> Result<(), J::Error> {
        let Ok(finished) = self.results.recv() else { return Ok(()) };
        let Some(at) = self.running.iter().position(|job| job.id == finished.id) else {
            return Ok(());
        };
        let purpose = self.running.swap_remove(at).purpose;
        let trial = finished.trial.unwrap_or_else(|panic| resume_unwind(panic))?;
        let name = match purpose {
            Purpose::Edits { pass, .. } | Purpose::Merge { pass, .. } => {
                self.passes[pass].reducer.name
            }
            Purpose::Confirm(_) => Tally::CONFIRMING,
        };
        self.count(name, &trial, finished.elapsed)?;
        if let Purpose::Edits { pass, walk: Walk::Fresh | Walk::Sweep, .. } = purpose
            && self.bench.judge.is_slow_to_confirm()
        {
            self.passes[pass].note_verdict(trial.verdict);
        }
        match purpose {
            Purpose::Edits { walk: Walk::Screen, .. } if trial.verdict == Verdict::Likely => {}
            Purpose::Edits { pass, base, keys, walk } => match trial.candidate {
                Some(candidate) if trial.verdict.is_interesting() => {
                    self.edits_held(pass, &base, &keys, candidate, trial.verdict)?;
                }
                _ => self.edits_failed(pass, &base, &keys, walk, &trial),
            },
            Purpose::Merge { pass, merged } => self.merge_tested(pass, merged, trial.verdict)?,
            Purpose::Confirm(version) => self.confirmation_ended(&version, trial.verdict)?,
        }
        if trial.tests > 0 {
            self.observer.tested(name, self.history.best().counts);
        }
        Ok(())
    }

    pub(super) fn count(
        &mut self,
        name: &'static str,
        trial: &Trial<D>,
        elapsed: Duration,
    ) -> Result<(), J::Error> {
        let tally = self.tally(name);
        tally.tests += trial.tests;
        tally.invalid += trial.invalid.len() as u64;
        tally.wasted += u64::from(trial.verdict == Verdict::Cancelled).min(trial.tests);
        tally.oracle += trial.oracle;
        tally.own += elapsed.saturating_sub(trial.oracle);
        trial.invalid.iter().try_for_each(|text| self.observer.invalid(name, text))
    }

    fn edits_failed(
        &mut self,
        pass: usize,
        base: &Version<D>,
        keys: &[Key],
        walk: Walk,
        trial: &Trial<D>,
    ) {
        let miss = match (trial.verdict, walk) {
            (Verdict::Cancelled, _) => {
                self.is_unsettled = true;
                return;
            }
            // A cosmetic edit that changes nothing now may well do so later.
            _ if trial.candidate.is_none() && self.passes[pass].gain() == Gain::NoLarger => return,
            (Verdict::NearMiss, _) => Miss::Forever,
            (_, Walk::Fresh | Walk::Screen) => Miss::Once,
            (_, Walk::Sweep) => Miss::Settled(base.id),
        };
        self.passes[pass].note_misses(if walk == Walk::Screen { 0 } else { trial.tests });
        self.history.noes += trial.tests;
        if let [key] = keys {
            self.misses.insert(*key, miss);
        }
    }

    fn edits_held(
        &mut self,
        pass: usize,
        base: &Version<D>,
        keys: &[Key],
        candidate: Arc<Version<D>>,
        verdict: Verdict,
    ) -> Result<(), J::Error> {
        self.passes[pass].note_gain();
        self.is_unsettled = true;
        let on_head = base.id == self.head.id;
        let merged = if on_head { None } else { self.merged(pass, keys) };
        let merged = merged.filter(|merged| merged.size <= candidate.size);
        let is_best = on_head || candidate.size < self.history.best().size;
        let tally = self.tally(self.passes[pass].reducer.name);
        *(if is_best || merged.is_some() { &mut tally.gains } else { &mut tally.wasted }) += 1;
        if is_best {
            self.accept(candidate.clone(), verdict, pass)?;
        }
        if let Some(merged) = merged {
            let care = self.bench.care(self.passes[pass].care, &self.head, &merged);
            self.head = merged.clone();
            self.start(Purpose::Merge { pass, merged: merged.clone() }, move |bench, ticket| {
                let mut trial = Trial::untested();
                bench.judge(merged, care, ticket, &mut trial).map(|()| trial)
            });
        } else if on_head || candidate.size < self.head.size {
            self.head = candidate;
        }
        self.cancel_obsolete();
        Ok(())
    }

    /// The head with those of these edits that it still offers, if that gains anything.
    fn merged(&mut self, pass: usize, keys: &[Key]) -> Option<Arc<Version<D>>> {
        let (start, hints, head) = (Instant::now(), self.hints(), self.head.clone());
        let keys: FxHashSet<Key> = keys.iter().copied().collect();
        let proposals = self.passes[pass].proposals(&head, &hints).iter();
        let chunk: Chunk<D> = proposals.filter(|it| keys.contains(&it.key)).cloned().collect();
        if chunk.is_empty() || matches!(self.passes[pass].tactic, Tactic::Rewrite) {
            return None;
        }
        let merged = self.bench.build(&head, &chunk, Cleanup::Thorough, &mut Trial::untested());
        let merged = self.bench.version(merged?);
        self.tally(self.passes[pass].reducer.name).own += start.elapsed();
        let is_cosmetic = self.passes[pass].gain() == Gain::NoLarger;
        (merged.size < head.size || is_cosmetic && merged.size == head.size).then_some(merged)
    }

    fn merge_tested(
        &mut self,
        pass: usize,
        merged: Arc<Version<D>>,
        verdict: Verdict,
    ) -> Result<(), J::Error> {
        let best = self.history.best().clone();
        if verdict.is_interesting() && (merged.id == self.head.id || merged.size < best.size) {
            self.accept(merged, verdict, pass)?;
        } else if !verdict.is_interesting() && self.head.id >= merged.id && merged.size <= best.size
        {
            self.tally(self.passes[pass].reducer.name).wasted +=
                u64::from(verdict != Verdict::Cancelled);
            self.head = best;
        }
        Ok(())
    }

    /// Kills the jobs whose answer can no longer help.
    fn cancel_obsolete(&mut self) {
        let (hints, head, best) = (self.hints(), self.head.clone(), self.history.best().clone());
        for job in &self.running {
            let is_obsolete = match &job.purpose {
                Purpose::Edits { base, .. } if base.id == head.id => false,
                Purpose::Edits { pass, keys, .. } => {
                    let keys: FxHashSet<&Key> = keys.iter().collect();
                    !self.passes[*pass]
                        .proposals(&head, &hints)
                        .iter()
                        .any(|it| keys.contains(&it.key))
                }
                Purpose::Merge { merged, .. } => merged.id != head.id && best.size <= merged.size,
                Purpose::Confirm(_) => false,
            };
            if is_obsolete {
                self.bench.judge.cancel(&job.ticket);
            }
        }
    }
}
