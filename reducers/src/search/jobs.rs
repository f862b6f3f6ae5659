//! Keeps every job busy, and takes in what they find.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use ir::Cleanup;

use super::agenda::Tally;
use super::attempt::{Attempt, Context};
use super::erased::{AnyToken, Stopped};
use super::pass::Miss;
use super::proposal::{Chunk, Edits, Gain, Hints, Version, Walk};
use super::state::{Finished, Purpose, Running, Search};
use super::terms::Terms;
use crate::{Answer, CancelToken, Care, Document, Tactic};

impl<'a, D: Document> Search<'_, 'a, D> {
    pub(super) fn hints(&self) -> Hints {
        Hints { function: self.function.clone(), rewrites: self.agenda.rewrites.len() }
    }

    pub(super) fn terms(&self, care: Care) -> Terms {
        Terms { care, trust: self.trust, phase: self.phase }
    }

    pub(super) fn tally(&mut self, name: &'static str) -> &mut Tally {
        self.tallies.entry(name).or_default()
    }

    pub(super) fn tests(&self) -> u64 {
        self.tallies.values().map(|it| it.tests).sum()
    }

    pub(super) fn start(
        &mut self,
        purpose: Purpose<D>,
        work: impl FnOnce(&'a Context<'a>, &AnyToken) -> Result<Attempt<D>, Stopped> + Send + 'a,
    ) {
        self.started += 1;
        let (id, context, sender) = (self.started, self.context, self.sender.clone());
        let token = AnyToken::default();
        self.running.push(Running { id, token: token.clone(), purpose });
        (self.spawn)(Box::new(move || {
            let start = Instant::now();
            let attempt = catch_unwind(AssertUnwindSafe(|| work(context, &token)));
            // The search may have ended, and then nobody needs the result.
            sender.send(Finished { id, elapsed: start.elapsed(), attempt }).ok();
        }));
    }

    pub(super) fn start_edits(&mut self, pass: usize, chunk: Chunk<D>, walk: Walk) {
        let (base, gain) = (self.head.clone(), self.passes[pass].gain());
        let care = if walk == Walk::Screen { Care::Screen } else { self.passes[pass].care };
        let terms = self.terms(care);
        let keys = chunk.iter().map(|proposal| proposal.key).collect();
        let cleanups: &[Cleanup] = match walk {
            Walk::Sweep if !matches!(self.passes[pass].tactic, Tactic::Seldom(_)) => {
                &[Cleanup::Thorough, Cleanup::Minimal]
            }
            _ => &[Cleanup::Thorough],
        };
        let purpose = Purpose::Edits { edits: Edits { pass, keys, walk }, base: base.clone() };
        self.start(purpose, move |context, token| {
            context.attempt(&base, &chunk, cleanups, gain, (&terms, token))
        });
    }

    /// Takes in results until a job is free.
    pub(super) fn wait_for_a_job(&mut self) -> Result<(), Stopped> {
        loop {
            if self.running.len() >= self.jobs {
                self.take_results()?;
            } else if !(self.start_testing_merge() || self.start_confirming() || self.start_retry())
            {
                return Ok(());
            }
        }
    }

    /// Takes in results until nothing but a confirmation runs.
    pub(super) fn drain(&mut self) -> Result<(), Stopped> {
        loop {
            if self.running.len() < self.jobs && (self.start_testing_merge() || self.start_retry())
            {
                continue;
            }
            let is_confirming = |job: &Running<D>| matches!(job.purpose, Purpose::Confirm(_));
            if self.running.len() < self.jobs && self.running.iter().all(is_confirming) {
                self.return_to_best();
                return Ok(());
            }
            self.take_results()?;
        }
    }

    /// Ends all jobs and drops their results.
    pub(super) fn cancel_all(&mut self) {
        self.is_unsettled = true;
        self.running.iter().for_each(|job| job.token.cancel());
        while !self.running.is_empty()
            && let Ok(finished) = self.results.recv()
        {
            self.running.retain(|job| job.id != finished.id);
            let tests =
                finished.attempt.ok().and_then(Result::ok).map_or(0, |attempt| attempt.tests);
            self.tally(Tally::CONFIRMING).tests += tests;
            self.tally(Tally::CONFIRMING).wasted += tests;
        }
        self.return_to_best();
    }

    /// Waits for a job to end. Others that have ended count too, so new ones start from the latest.
    pub(super) fn take_results(&mut self) -> Result<(), Stopped> {
        let mut next = self.results.recv().ok();
        while let Some(finished) = next {
            self.take_result(finished)?;
            next = self.results.try_recv().ok();
        }
        Ok(())
    }

    fn take_result(&mut self, finished: Finished<D>) -> Result<(), Stopped> {
        let Some(at) = self.running.iter().position(|job| job.id == finished.id) else {
            return Ok(());
        };
        let purpose = self.running.swap_remove(at).purpose;
        let attempt = finished.attempt.unwrap_or_else(|panic| resume_unwind(panic))?;
        let name = match purpose {
            Purpose::Edits { edits: Edits { pass, .. }, .. } | Purpose::Merge { pass, .. } => {
                self.passes[pass].reducer.name
            }
            Purpose::Confirm(_) => Tally::CONFIRMING,
        };
        self.count(name, &attempt, finished.elapsed)?;
        self.merges.is_awaited = false;
        if let Purpose::Edits { edits, .. } = &purpose
            && edits.walk != Walk::Screen
        {
            self.passes[edits.pass].note_answer(attempt.answer);
        }
        match purpose {
            Purpose::Edits { edits, .. }
                if edits.walk == Walk::Screen && attempt.answer == Answer::Likely => {}
            Purpose::Edits { edits, base } => match attempt.candidate {
                Some(candidate) if attempt.answer.is_interesting() => {
                    self.edits_held(edits, &base, (candidate, attempt.cleanup), attempt.answer)?;
                }
                _ => self.edits_failed(edits, &base, &attempt),
            },
            Purpose::Merge { pass, merged } => self.merge_tested(pass, merged, attempt.answer)?,
            Purpose::Confirm(version) => self.confirmation_ended(&version, attempt.answer)?,
        }
        if attempt.tests > 0 {
            self.observer.tested(name, self.history.best().counts);
        }
        Ok(())
    }

    pub(super) fn count(
        &mut self,
        name: &'static str,
        attempt: &Attempt<D>,
        elapsed: Duration,
    ) -> Result<(), Stopped> {
        if attempt.function.is_some() {
            self.function.clone_from(&attempt.function);
        }
        if attempt.is_checked && matches!(attempt.answer, Answer::Yes | Answer::No) {
            self.trust.note_check(attempt.answer == Answer::Yes);
        }
        let tally = self.tally(name);
        tally.tests += attempt.tests;
        tally.invalid += attempt.invalid.len() as u64;
        tally.wasted += u64::from(attempt.answer == Answer::Cancelled).min(attempt.tests);
        tally.oracle += attempt.oracle;
        tally.own += elapsed.saturating_sub(attempt.oracle);
        attempt.invalid.iter().try_for_each(|text| self.observer.invalid(name, text))
    }

    fn edits_failed(&mut self, edits: Edits, base: &Version<D>, attempt: &Attempt<D>) {
        let Edits { pass, keys, walk } = edits;
        let miss = match (attempt.answer, walk) {
            (Answer::Cancelled, _) => {
                self.is_unsettled = true;
                return;
            }
            // A cosmetic edit that changes nothing now may well do so later.
            _ if attempt.candidate.is_none() && self.passes[pass].gain() == Gain::NoLarger => {
                return;
            }
            (Answer::NearMiss, _) => Miss::Forever,
            (_, Walk::Fresh | Walk::Screen | Walk::Untried) => Miss::Once,
            (_, Walk::Sideways) => Miss::Forever,
            (_, Walk::Sweep) => Miss::Settled(base.id),
        };
        self.passes[pass].note_misses(if walk == Walk::Screen { 0 } else { attempt.tests });
        self.history.noes += attempt.tests;
        if let [key] = keys[..] {
            self.misses.insert(key, miss);
        }
    }
}
