//! Builds one candidate and asks the judge about it, unless that text was seen before.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ir::Cleanup;
use rustc_hash::FxHashMap;

use super::erased::{AnyJudge, AnyToken, Stopped};
use super::proposal::{Action, Gain, Proposal, Version};
use super::terms::Terms;
use super::trust::Trust;
use crate::{Answer, Care, Cost, Document, Proof, Rewriter, Ruling};

/// What all jobs share.
pub(super) struct Context<'a> {
    pub(super) judge: &'a AnyJudge<'a>,
    rewriter: &'a dyn Rewriter,
    rewrites: &'a [String],
    /// `None` while the text is being tested.
    answers: Mutex<FxHashMap<blake3::Hash, Option<Answer>>>,
    /// The runs of scale models, by their text and limit.
    timings: Mutex<FxHashMap<(blake3::Hash, Duration), Ruling>>,
    versions: AtomicU64,
}

pub(super) struct Attempt<D: Document> {
    pub(super) answer: Answer,
    pub(super) candidate: Option<Arc<Version<D>>>,
    /// The cleanup that made the candidate.
    pub(super) cleanup: Cleanup,
    /// The function that the failure names.
    pub(super) function: Option<Vec<u8>>,
    /// A guess said yes, and the user's test gave the answer.
    pub(super) is_checked: bool,
    pub(super) tests: u64,
    pub(super) invalid: Vec<Vec<u8>>,
    pub(super) oracle: Duration,
}

impl<D: Document> Attempt<D> {
    pub(super) fn untested() -> Self {
        Attempt {
            answer: Answer::No,
            candidate: None,
            cleanup: Cleanup::Thorough,
            function: None,
            is_checked: false,
            tests: 0,
            invalid: Vec::new(),
            oracle: Duration::ZERO,
        }
    }
}

impl<'a> Context<'a> {
    pub(super) fn new(
        judge: &'a AnyJudge<'a>,
        rewriter: &'a dyn Rewriter,
        rewrites: &'a [String],
    ) -> Self {
        Context {
            judge,
            rewriter,
            rewrites,
            answers: Mutex::default(),
            timings: Mutex::default(),
            versions: AtomicU64::new(0),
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
        (terms, token): (&Terms, &AnyToken),
    ) -> Result<Attempt<D>, Stopped> {
        let mut attempt = Attempt::untested();
        let mut tried = None;
        for cleanup in cleanups {
            let Some(document) = self.build(base, proposals, *cleanup, &mut attempt) else { break };
            let candidate = self.version(document);
            let (before, after) = (base.counts.instructions, candidate.counts.instructions);
            let gains = match gain {
                Gain::Smaller => candidate.size < base.size,
                Gain::NoLarger => {
                    candidate.size <= base.size
                        && candidate.document.print() != base.document.print()
                }
                Gain::Sideways => after <= before,
                Gain::Detour => before < after && after <= 2 * before + 16,
            };
            if gains && tried.replace(candidate.size) != Some(candidate.size) {
                let Some(care) = terms.care_for(base, &candidate) else { break };
                attempt.cleanup = *cleanup;
                self.judge(candidate, care, (terms, token), &mut attempt)?;
            }
            let is_rewrite = proposals.iter().any(|it| it.edit().is_none());
            if is_rewrite || !matches!(attempt.answer, Answer::No | Answer::Invalid) {
                break;
            }
        }
        Ok(attempt)
    }

    pub(super) fn build<D: Document>(
        &self,
        base: &Version<D>,
        proposals: &[Arc<Proposal<D>>],
        cleanup: Cleanup,
        attempt: &mut Attempt<D>,
    ) -> Option<D> {
        let mut edits = Vec::new();
        for proposal in proposals {
            match &proposal.action {
                Action::Edit(edit) => edits.push(edit),
                Action::Rewrite(index) => {
                    let (text, start) = (base.document.print(), Instant::now());
                    let rewritten = self.rewriter.rewrite(&text, &self.rewrites[*index]);
                    attempt.oracle += start.elapsed();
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
        (terms, token): (&Terms, &AnyToken),
        attempt: &mut Attempt<D>,
    ) -> Result<(), Stopped> {
        let text = candidate.document.print();
        let hash = blake3::hash(&text);
        attempt.candidate = Some(candidate);
        {
            let mut answers = self.answers();
            if let Some(known) = answers.get(&hash) {
                attempt.answer = known.unwrap_or(Answer::Cancelled);
                return Ok(());
            }
            answers.insert(hash, None);
        }
        let start = Instant::now();
        let answer = self.ask(&text, (care, terms.trust, token), attempt);
        match answer {
            Ok(Answer::Cancelled) | Err(_) => self.answers().remove(&hash),
            Ok(Answer::Likely) if care == Care::Screen => self.answers().remove(&hash),
            Ok(answer) => self.answers().insert(hash, Some(answer)),
        };
        attempt.oracle += start.elapsed();
        attempt.tests += 1;
        attempt.answer = answer?;
        if attempt.answer == Answer::Invalid {
            attempt.invalid.push(text);
        }
        Ok(())
    }

    fn ask<D: Document>(
        &self,
        text: &[u8],
        (care, trust, token): (Care, Trust, &AnyToken),
        attempt: &mut Attempt<D>,
    ) -> Result<Answer, Stopped> {
        let confirm = || self.judge.confirm(text, Proof::Step, token);
        let ruling = match trust {
            Trust::Neither => confirm()?,
            Trust::OnlyNo { .. } if care != Care::Screen => {
                // A guess whose yes is confirmed at once may as well be quick.
                let guessed = self.judge.guess(text, Care::Quick, token)?;
                attempt.is_checked = guessed.answer == Answer::Likely;
                if attempt.is_checked { confirm()? } else { guessed }
            }
            _ => self.judge.guess(text, care, token)?,
        };
        attempt.function = ruling.function;
        Ok(ruling.answer)
    }

    /// A guess with its time, and the number of tests that it took.
    pub(super) fn time(&self, text: &[u8], care: Care) -> Result<(Ruling, u64), Stopped> {
        let timings = || self.timings.lock().unwrap_or_else(PoisonError::into_inner);
        let key =
            if let Care::Outlast(limit) = care { Some((blake3::hash(text), limit)) } else { None };
        if let Some(known) = key.and_then(|key| timings().get(&key).cloned()) {
            return Ok((known, 0));
        }
        let ruling = self.judge.guess(text, care, &AnyToken::default())?;
        timings().extend(key.map(|key| (key, ruling.clone())));
        Ok((ruling, 1))
    }

    /// Whether the failure is a finite hang, which removing code shortens.
    pub(super) fn is_at_the_edge(&self) -> bool {
        matches!(self.judge.cost(), Cost::Timeout { is_finite: true, .. })
    }

    /// Keeps only the answers that `still_holds`.
    pub(super) fn forget(&self, still_holds: impl Fn(Answer) -> bool) {
        self.answers().retain(|_, answer| answer.is_some_and(&still_holds));
    }

    pub(super) fn ban(&self, text: &[u8]) {
        let no = if self.is_at_the_edge() { Answer::NearMiss } else { Answer::No };
        self.answers().insert(blake3::hash(text), Some(no));
    }

    pub(super) fn is_banned(&self, text: &[u8]) -> bool {
        self.answers().get(&blake3::hash(text)) == Some(&Some(Answer::NearMiss))
    }

    fn answers(&self) -> MutexGuard<'_, FxHashMap<blake3::Hash, Option<Answer>>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
