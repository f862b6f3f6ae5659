//! Builds one candidate and asks the judge about it, unless that text was seen before.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ir::Cleanup;
use rustc_hash::FxHashMap;

use super::Version;
use super::pass::{Change, Proposal};
use crate::{Care, Document, Judge, Rewriter, Verdict};

/// What all jobs share.
pub(super) struct Bench<'a, J> {
    pub(super) judge: &'a J,
    rewriter: &'a dyn Rewriter,
    rewrites: &'a [String],
    /// `None` while the text is being tested.
    verdicts: Mutex<FxHashMap<blake3::Hash, Option<Verdict>>>,
    versions: AtomicU64,
    /// The hang is finite, and removing code has been seen to end it.
    pub(super) is_at_the_edge: AtomicBool,
}

/// Which sizes make a candidate worth a test.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gain {
    Smaller,
    NoLarger,
    /// More instructions, but not many more.
    Detour,
}

pub(super) struct Trial<D: Document> {
    pub(super) verdict: Verdict,
    pub(super) candidate: Option<Arc<Version<D>>>,
    /// The cleanup that made the candidate.
    pub(super) cleanup: Cleanup,
    pub(super) tests: u64,
    pub(super) invalid: Vec<Vec<u8>>,
    pub(super) oracle: Duration,
}

impl<D: Document> Trial<D> {
    pub(super) fn untested() -> Self {
        Trial {
            verdict: Verdict::No,
            candidate: None,
            cleanup: Cleanup::Thorough,
            tests: 0,
            invalid: Vec::new(),
            oracle: Duration::ZERO,
        }
    }
}

impl<'a, J: Judge> Bench<'a, J> {
    pub(super) fn new(judge: &'a J, rewriter: &'a dyn Rewriter, rewrites: &'a [String]) -> Self {
        Bench {
            judge,
            rewriter,
            rewrites,
            verdicts: Mutex::default(),
            versions: AtomicU64::new(0),
            is_at_the_edge: AtomicBool::new(false),
        }
    }

    pub(super) fn version<D: Document>(&self, document: D) -> Arc<Version<D>> {
        let id = self.versions.fetch_add(1, Ordering::Relaxed);
        Arc::new(Version { id, size: document.size(), counts: document.counts(), document })
    }

    /// Applies `proposals` with each cleanup in turn, until a candidate shows the bug.
    pub(super) fn attempt<D: Document>(
        &self,
        base: &Version<D>,
        proposals: &[Arc<Proposal<D>>],
        cleanups: &[Cleanup],
        gain: Gain,
        (care, ticket): (Care, &J::Ticket),
    ) -> Result<Trial<D>, J::Error> {
        let mut trial = Trial::untested();
        let mut tried = None;
        for cleanup in cleanups {
            let Some(document) = self.build(base, proposals, *cleanup, &mut trial) else { break };
            let candidate = self.version(document);
            let (before, after) = (base.counts.instructions, candidate.counts.instructions);
            let gains = match gain {
                Gain::Smaller => candidate.size < base.size,
                Gain::NoLarger => {
                    candidate.size <= base.size
                        && candidate.document.print() != base.document.print()
                }
                Gain::Detour => before < after && after <= 2 * before + 16,
            };
            if gains && tried.replace(candidate.size) != Some(candidate.size) {
                let care = self.care(care, base, &candidate);
                trial.cleanup = *cleanup;
                self.judge(candidate, care, ticket, &mut trial)?;
            }
            let is_rewrite = proposals.iter().any(|it| matches!(it.change, Change::Rewrite(_)));
            if is_rewrite || !matches!(trial.verdict, Verdict::No | Verdict::Invalid) {
                break;
            }
        }
        Ok(trial)
    }

    /// The care for one candidate of a pass that takes `usual` care.
    pub(super) fn care<D: Document>(
        &self,
        usual: Care,
        base: &Version<D>,
        candidate: &Version<D>,
    ) -> Care {
        let removes_code = candidate.counts.instructions < base.counts.instructions;
        let is_risky =
            usual == Care::Quick && removes_code && self.is_at_the_edge.load(Ordering::Relaxed);
        if is_risky { Care::Uncut } else { usual }
    }

    pub(super) fn build<D: Document>(
        &self,
        base: &Version<D>,
        proposals: &[Arc<Proposal<D>>],
        cleanup: Cleanup,
        trial: &mut Trial<D>,
    ) -> Option<D> {
        let mut edits = Vec::new();
        for proposal in proposals {
            match &proposal.change {
                Change::Edit(edit) => edits.push(edit),
                Change::Rewrite(index) => {
                    let (text, start) = (base.document.print(), Instant::now());
                    let rewritten = self.rewriter.rewrite(&text, &self.rewrites[*index]);
                    trial.oracle += start.elapsed();
                    return base.document.reread(rewritten?);
                }
            }
        }
        Some(base.document.apply(&edits, cleanup))
    }

    pub(super) fn judge<D: Document>(
        &self,
        candidate: Arc<Version<D>>,
        care: Care,
        ticket: &J::Ticket,
        trial: &mut Trial<D>,
    ) -> Result<(), J::Error> {
        let text = candidate.document.print();
        let hash = blake3::hash(&text);
        trial.candidate = Some(candidate);
        {
            let mut verdicts = self.verdicts();
            if let Some(known) = verdicts.get(&hash) {
                trial.verdict = known.unwrap_or(Verdict::Cancelled);
                return Ok(());
            }
            verdicts.insert(hash, None);
        }
        let start = Instant::now();
        let verdict = self.judge.guess(&text, care, ticket);
        match verdict {
            Ok(Verdict::Cancelled) | Err(_) => self.verdicts().remove(&hash),
            Ok(Verdict::Likely) if care == Care::Screen => self.verdicts().remove(&hash),
            Ok(verdict) => self.verdicts().insert(hash, Some(verdict)),
        };
        trial.oracle += start.elapsed();
        trial.tests += 1;
        trial.verdict = verdict?;
        if trial.verdict == Verdict::Invalid {
            trial.invalid.push(text);
        }
        Ok(())
    }

    /// Keeps only the verdicts that `still_holds`.
    pub(super) fn forget(&self, still_holds: impl Fn(Verdict) -> bool) {
        self.verdicts().retain(|_, verdict| verdict.is_some_and(&still_holds));
    }

    pub(super) fn ban(&self, text: &[u8]) {
        let no = if self.judge.is_slow_to_confirm() { Verdict::NearMiss } else { Verdict::No };
        self.verdicts().insert(blake3::hash(text), Some(no));
    }

    fn verdicts(&self) -> MutexGuard<'_, FxHashMap<blake3::Hash, Option<Verdict>>> {
        self.verdicts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
