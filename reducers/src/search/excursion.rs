//! Leaves a local minimum by steps that do not shrink it, and comes back unless they pay.

use std::sync::Arc;
use std::time::Instant;

use ir::Cleanup;

use super::erased::{AnyToken, Stopped};
use super::pass::Pass;
use super::proposal::{Gain, Proposal, Walk};
use super::schedule::STAGES;
use super::state::Search;
use crate::{Care, Document, Stage, Tactic};

/// A larger result has too many ways to step aside, and a few instructions less would not show.
const MOST_INSTRUCTIONS_TO_SIDESTEP: usize = 64;
/// A smaller result is seldom a local minimum.
const FEWEST_INSTRUCTIONS_TO_RESTART: usize = 10;
/// A restart is from a version up to this many times the size of the result.
const RESTART: usize = 4;
/// It may take one test for every so many that the search has made.
const SHARE_OF_RESTART: u64 = 6;

impl<D: Document> Search<'_, '_, D> {
    /// True if the search has a new version to go on from.
    pub(super) fn take_excursions(&mut self) -> Result<bool, Stopped> {
        for pass in 0..self.passes.len() {
            let may_grow = matches!(self.passes[pass].tactic, Tactic::Detour(_) | Tactic::Rewrite);
            if !may_grow || self.passes[pass].care == Care::Uncut {
                continue;
            }
            let hints = self.hints();
            for proposal in
                self.passes[pass].proposals(&self.head, &hints).clone().into_iter().rev()
            {
                if self.excursion(&STAGES, |search| search.grow(pass, proposal))? {
                    return Ok(true);
                }
            }
        }
        // Any change may shorten a hang, and only a timeout would tell.
        let is_cheap =
            !self.is_hang() && self.head.counts.instructions <= MOST_INSTRUCTIONS_TO_SIDESTEP;
        Ok(is_cheap
            && (self.excursion(&[Stage::Code, Stage::Details], Self::sidestep)?
                || self.search_again()?))
    }

    /// Another order of edits leads to another local minimum, which may be lower.
    fn search_again(&mut self) -> Result<bool, Stopped> {
        if self.head.counts.instructions < FEWEST_INSTRUCTIONS_TO_RESTART {
            return Ok(false);
        }
        self.most_tests = self.tests() + self.tests() / SHARE_OF_RESTART;
        let has_gained = self.excursion(&[Stage::Code], Self::restart);
        self.most_tests = u64::MAX;
        has_gained
    }

    /// Goes back to a larger version, from which the edits are then taken in the other order.
    fn restart(&mut self) -> Result<(), Stopped> {
        let most = self.head.counts.instructions * RESTART;
        let mut versions = self.history.steps.iter().map(|it| &it.version);
        let earlier = versions.find(|it| it.counts.instructions <= most);
        if let Some(earlier) = earlier.filter(|it| it.size > self.head.size).cloned() {
            self.passes.iter_mut().for_each(Pass::turn_around);
            self.go_on_from(&earlier);
        }
        Ok(())
    }

    /// Lets `leave` move the head, and shrinks from there.
    fn excursion(
        &mut self,
        stages: &[Stage],
        leave: impl FnOnce(&mut Self) -> Result<(), Stopped>,
    ) -> Result<bool, Stopped> {
        let (home, rollbacks) = (self.head.clone(), self.history.rollbacks);
        if !self.is_out_of_time() {
            leave(self)?;
        }
        if self.head.id == home.id {
            return Ok(false);
        }
        let misses = std::mem::take(&mut self.misses);
        self.run_stages(stages)?;
        if self.head.size < home.size {
            return Ok(true);
        }
        if self.history.rollbacks == rollbacks || self.head.id >= home.id {
            self.history.return_to(&home);
        }
        self.misses = misses;
        self.return_to_best();
        Ok(self.head.id != home.id)
    }

    fn grow(&mut self, pass: usize, proposal: Arc<Proposal<D>>) -> Result<(), Stopped> {
        let (start, token) = (Instant::now(), AnyToken::default());
        let terms = (&self.terms(Care::Quick), &token);
        let attempt = self.context.attempt(
            &self.head,
            &[proposal],
            &[Cleanup::Thorough],
            Gain::Detour,
            terms,
        )?;
        self.count(self.passes[pass].reducer.name, &attempt, start.elapsed())?;
        if let Some(grown) = attempt.candidate.filter(|_| attempt.answer.is_interesting()) {
            self.accept(grown.clone(), attempt.answer, (pass, None))?;
            self.move_head(grown);
        }
        Ok(())
    }

    /// Takes every sidestep that holds, so that one search from there serves them all.
    fn sidestep(&mut self) -> Result<(), Stopped> {
        for pass in 0..self.passes.len() {
            if self.passes[pass].gain() == Gain::Sideways {
                self.walk(pass, Walk::Sideways)?;
            }
        }
        self.drain()
    }
}
