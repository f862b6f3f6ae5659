//! At the edge of a finite hang, where each gain costs two timeouts: learns on a scale model.
//!
//! The time that the hang has to spare is best spent on shortening its chain, so that comes last.

use super::budget::Budget;
use super::erased::Stopped;
use super::pass::Miss;
use super::state::Search;
use super::terms::Phase;
use crate::{Care, Document, Stage};

pub(super) const TIDY: [Stage; 4] = [Stage::Module, Stage::Details, Stage::Names, Stage::Layout];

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

    pub(super) fn learn_on_models(&mut self) -> Result<(), Stopped> {
        self.cancel_all();
        self.enter(Phase::FullSize);
        let edge = self.retreat()?;
        let checked = self.head.id;
        self.tidy_up(&[Stage::Module], true)?;
        let has_chain = self.take_rounds(checked)?;
        self.return_if_smaller(edge)?;
        self.misses.retain(|_, miss| matches!(miss, Miss::Forever));
        // They come before any dearer edit, on which the budget may run out.
        self.tidy()?;
        // With no chain to cut, single edits are the only way on.
        if has_chain {
            self.budget.wind_down(self.head.counts.instructions, self.timeouts_spent());
        }
        Ok(())
    }

    pub(super) fn is_short_of_time(&self) -> bool {
        self.is_out_of_time() || self.budget.is_short(self.timeouts_spent())
    }

    /// Guesses at the clean-ups that seldom change the time. A chain at its shortest can spare no code.
    pub(super) fn tidy(&mut self) -> Result<(), Stopped> {
        self.tidy_up(&TIDY, false)
    }

    pub(super) fn tidy_up(
        &mut self,
        stages: &[Stage],
        may_remove_code: bool,
    ) -> Result<(), Stopped> {
        let budget = Budget::to_tidy(self.timeouts_spent());
        let may_remove_code = may_remove_code && !self.is_out_of_time();
        self.enter(Phase::Tidying { may_remove_code, budget });
        self.run_stages(stages)?;
        self.cancel_all();
        self.enter(Phase::FullSize);
        Ok(())
    }
}
