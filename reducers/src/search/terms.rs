//! The terms on which a candidate is judged.

use super::budget::Budget;
use super::proposal::Version;
use super::trust::Trust;
use crate::{Care, Document};

/// Only the search of a finite hang leaves the first phase.
#[derive(Clone, Copy)]
pub(super) enum Phase {
    Open,
    /// The hang has just proved finite, and the search is on its way out of the first phase.
    EdgeReached,
    /// Clean-ups are guessed by the cut. They have a budget of their own.
    Tidying {
        may_remove_code: bool,
        budget: Budget,
    },
    FullSize,
}

pub(super) struct Terms {
    pub(super) care: Care,
    pub(super) trust: Trust,
    pub(super) phase: Phase,
}

impl Terms {
    /// The care for one candidate, or `None` if it is not worth a test.
    pub(super) fn care_for<D: Document>(
        &self,
        base: &Version<D>,
        candidate: &Version<D>,
    ) -> Option<Care> {
        let removes_code = candidate.counts.instructions < base.counts.instructions;
        match self.phase {
            Phase::Tidying { may_remove_code: false, .. } if removes_code => None,
            _ if self.care != Care::Quick => Some(self.care),
            // Removing code is what shortens a finite hang.
            Phase::Tidying { .. } | Phase::FullSize if removes_code => Some(Care::Uncut),
            Phase::Tidying { .. } => Some(Care::Hasty),
            _ => Some(self.care),
        }
    }
}
