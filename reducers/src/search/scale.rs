//! At the edge of a finite hang, where each gain costs two timeouts: learns on a scale model.
//!
//! The time that the hang has to spare is best spent on shortening its chain, so that comes last.

use rustc_hash::FxHashSet;

use super::budget::Budget;
use super::chain::End;
use super::erased::Stopped;
use super::history::Standing;
use super::pass::Miss;
use super::state::Search;
use super::terms::Phase;
use crate::{Care, Document, Stage};

/// How often a round of guesses may be rolled back.
const MOST_SETBACKS: usize = 3;
/// With this many instructions left, links that are not alike are worth cleaning one by one.
const THOROUGH: std::ops::Range<usize> = 33..200;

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
        let edge = self.retreat()?;
        let mut checked = self.head.id;
        self.tidy_up(&[Stage::Module])?;
        let (mut ends, mut harmful) = (vec![End::Front, End::Back], FxHashSet::default());
        let (mut has_chain, mut is_thorough, mut setbacks) = (false, false, 0);
        for round in 0.. {
            let before = self.head.counts.instructions;
            let mut chain = self.find_chain(&ends, &mut checked)?;
            let applied = self.clean_links(
                chain.as_ref().filter(|it| it.is_alike),
                harmful.clone(),
                is_thorough,
            )?;
            let cleaned = self.head.id;
            if round == 0 {
                self.tidy()?;
            }
            if !applied.is_empty() || self.head.id != cleaned {
                chain = self.find_chain(&ends, &mut checked)?;
            }
            let last_end = chain.as_ref().map(|it| it.end);
            has_chain |= chain.as_ref().is_some_and(|it| it.is_alike);
            // A shorter chain that lasts vouches for all the steps before it.
            if chain.is_none() && round == 0 {
                self.gauge()?;
            }
            let is_checked = self.head.id == checked;
            let lasts = chain.map_or(Ok(None), |it| self.shorten(it, is_checked, round == 0))?;
            let wrong = self.check_at_full_size(checked, lasts)?;
            harmful.extend(applied.iter().filter(|(_, id)| Some(*id) == wrong).map(|(key, _)| key));
            checked = self.head.id;
            setbacks += usize::from(wrong.is_some());
            if wrong.is_some() && setbacks < MOST_SETBACKS && !self.is_out_of_time() {
                continue;
            }
            let has_paid = self.head.counts.instructions * 10 < before * 9;
            let is_last = !has_paid && (round > 0 || last_end.is_none());
            let wants_more =
                has_chain && !is_thorough && THOROUGH.contains(&self.head.counts.instructions);
            // A model shows only the links that it keeps, so each end has its turn.
            let wants_other_end = is_thorough && !applied.is_empty();
            if self.is_short_of_time() || is_last && !wants_more && !wants_other_end {
                break;
            }
            is_thorough |= is_last;
            let saved = &self.history.steps[self.history.last_confirmed()].version;
            if self.head.counts.instructions * 2 <= saved.counts.instructions {
                self.confirm_best()?;
            }
            ends =
                [End::Front, End::Back].into_iter().filter(|end| Some(*end) != last_end).collect();
        }
        self.return_if_smaller(edge)?;
        self.misses.retain(|_, miss| matches!(miss, Miss::Forever));
        // They come before any dearer edit, on which the budget may run out.
        self.tidy()?;
        // With no chain to cut, single edits are the only way on.
        if let Some(spent) = self.timeouts_spent().filter(|_| has_chain) {
            self.budget.wind_down(self.head.counts.instructions, spent);
        }
        Ok(())
    }

    pub(super) fn is_short_of_time(&self) -> bool {
        self.is_out_of_time() || self.timeouts_spent().is_some_and(|it| self.budget.is_short(it))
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
    /// Gives the id of the first version that does not. Whether the last one `lasts` may be known.
    fn check_at_full_size(
        &mut self,
        start: u64,
        lasts: Option<bool>,
    ) -> Result<Option<u64>, Stopped> {
        let last = self.history.steps.len() - 1;
        if self.head.id == start || lasts == Some(true) {
            return Ok(None);
        }
        let is_tested = self.history.steps[last].standing != Standing::Guessed;
        if is_tested || lasts.is_none() && self.confirm(last)? {
            return self.publish_if_better(&self.head.clone()).map(|()| None);
        }
        let steps = &self.history.steps[..last];
        let first = steps.iter().rposition(|it| it.version.id <= start).unwrap_or(0) + 1;
        let unchecked = Vec::from_iter(steps[first..].iter().map(|it| it.version.clone()));
        let bad = first + self.count_lasting(&unchecked)?;
        let wrong = self.history.steps[bad].version.id;
        let pass = self.reject_step(bad)?;
        self.note_shortening(pass);
        Ok(Some(wrong))
    }
}
