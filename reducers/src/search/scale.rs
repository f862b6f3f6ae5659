//! At the edge of a finite hang, where each gain costs two timeouts: learns on a scale model.
//!
//! The time that the hang has to spare is best spent on shortening its chain, so that comes last.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::budget::Budget;
use super::chain::{Chain, End};
use super::erased::Stopped;
use super::history::Standing;
use super::pass::Miss;
use super::proposal::Key;
use super::state::Search;
use super::terms::Phase;
use crate::{Care, Document, Stage};

/// The search starts again from a version this many times the size of the one at the edge.
const RETREAT: usize = 4;
/// How often a round of guesses goes on after a rollback.
const MOST_TRIES: usize = 3;
/// On more instructions the cut is hardly early, so details wait until the chain is short.
const MOST_TO_TIDY_EARLY: usize = 1000;

impl<D: Document> Search<'_, '_, D> {
    pub(super) fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.assign_care();
    }

    pub(super) fn assign_care(&mut self) {
        let is_full_size = matches!(self.phase, Phase::Tidying { .. } | Phase::FullSize);
        for pass in &mut self.passes {
            pass.care = if pass.shortens && is_full_size { Care::Uncut } else { Care::Quick };
        }
    }

    /// Takes turns between cleaning the links and dropping some, for as long as that pays.
    pub(super) fn learn_on_models(&mut self) -> Result<(), Stopped> {
        self.cancel_all();
        self.enter(Phase::FullSize);
        let edge = self.head.clone();
        self.regain_time()?;
        let (mut ends, mut harmful) = (vec![End::Front, End::Back], FxHashSet::default());
        let mut has_chain = false;
        for round in 0.. {
            let before = self.head.counts.instructions;
            let chain = self.clean(round == 0, &ends, &mut harmful)?;
            let last_end = chain.as_ref().map(|it| it.end);
            if let Some(chain) = chain {
                has_chain |= chain.is_alike;
                self.shorten(chain)?;
                self.confirm_best()?;
            }
            let has_paid = self.head.counts.instructions * 10 < before * 9;
            if self.is_out_of_time() || !has_paid && (round > 0 || last_end.is_none()) {
                break;
            }
            ends =
                [End::Front, End::Back].into_iter().filter(|end| Some(*end) != last_end).collect();
        }
        if edge.size < self.head.size {
            self.history.return_to(&edge);
            self.return_to_best();
        }
        self.misses.retain(|_, miss| matches!(miss, Miss::Forever));
        // They come before any dearer edit, on which the budget may run out.
        self.tidy()?;
        // The chain only just clears a guess's bar, so noise would fail them at that one.
        self.confirm_best()?;
        // With no chain to cut, single edits are the only way on.
        if let Some(spent) = self.timeouts_spent().filter(|_| has_chain) {
            self.budget.wind_down(self.head.counts.instructions, spent);
        }
        Ok(())
    }

    pub(super) fn is_short_of_time(&self) -> bool {
        self.is_out_of_time() || self.timeouts_spent().is_some_and(|it| self.budget.is_short(it))
    }

    /// Makes and checks the edits that keep the chain's length. Gives the chain that is left.
    fn clean(
        &mut self,
        is_first: bool,
        ends: &[End],
        harmful: &mut FxHashSet<Key>,
    ) -> Result<Option<Chain<D>>, Stopped> {
        for tries in 0..MOST_TRIES {
            if tries > 0 && self.is_short_of_time() {
                break;
            }
            let start = self.head.id;
            if is_first && self.head.counts.instructions <= MOST_TO_TIDY_EARLY {
                self.tidy()?;
            } else if is_first {
                self.tidy_up(&[Stage::Module])?;
            }
            let chain = self.find_chain(ends)?;
            let applied =
                self.clean_links(chain.as_ref().filter(|it| it.is_alike), harmful.clone())?;
            let wrong = self.check_at_full_size(start)?;
            harmful.extend(applied.iter().filter(|(_, id)| Some(*id) == wrong).map(|(key, _)| key));
            match wrong {
                None if applied.is_empty() => return Ok(chain),
                None if !self.may_find_better(chain.as_ref()) => break,
                _ => {}
            }
        }
        self.find_chain(ends)
    }

    /// A model that has lost most of its instructions may now be cut in a better way.
    fn may_find_better(&self, chain: Option<&Chain<D>>) -> bool {
        chain.is_none_or(|it| {
            it.model_of(&self.head.document).counts().instructions * 2
                < it.model.counts.instructions
        })
    }

    /// The last steps before the edge used up what time the hang had to spare, on whatever came first.
    fn regain_time(&mut self) -> Result<(), Stopped> {
        let (steps, most) = (&self.history.steps, self.head.counts.instructions * RETREAT);
        let input = steps[0].version.clone();
        let earlier = steps.iter().map(|it| &it.version).find(|it| it.counts.instructions <= most);
        let mut base = Arc::clone(earlier.unwrap_or(&input));
        if base.id == input.id || !self.lasts(0, &base, Care::Uncut)? {
            self.lasts(0, &input, Care::Gauge)?;
            base = if base.id == input.id || self.lasts(0, &base, Care::Uncut)? {
                base
            } else {
                input
            };
        }
        if base.id != self.head.id {
            self.history.push(base.clone(), None, Standing::Agreed, 0.0);
            self.move_head(base);
        }
        Ok(())
    }

    /// Guesses at the clean-ups that seldom change the time.
    pub(super) fn tidy(&mut self) -> Result<(), Stopped> {
        self.tidy_up(&[Stage::Module, Stage::Details, Stage::Names, Stage::Layout])
    }

    fn tidy_up(&mut self, stages: &[Stage]) -> Result<(), Stopped> {
        let budget = Budget::to_tidy(self.timeouts_spent().unwrap_or_default());
        self.enter(Phase::Tidying { may_remove_code: !self.is_out_of_time(), budget });
        self.run_stages(stages)?;
        self.cancel_all();
        self.enter(Phase::FullSize);
        Ok(())
    }

    /// Keeps and saves the steps since the version `start`, as far as they leave the hang its time.
    /// Gives the id of the first version that does not.
    fn check_at_full_size(&mut self, start: u64) -> Result<Option<u64>, Stopped> {
        let steps = &self.history.steps;
        let first = steps.iter().rposition(|it| it.version.id <= start).unwrap_or(0) + 1;
        let unchecked: Vec<usize> = (first..steps.len()).collect();
        let bad = unchecked.get(self.count_lasting(&unchecked, true)?).copied();
        let wrong = bad.map(|at| self.history.steps[at].version.id);
        if let Some(bad) = bad {
            let pass = self.reject_step(bad)?;
            self.note_shortening(pass);
        }
        self.confirm_best()?;
        Ok(wrong)
    }
}
