//! At the edge of a finite hang, where each gain costs two timeouts: learns on a scale model.
//!
//! The time that the hang has to spare is best spent on shortening its chain, so that comes last.

use rustc_hash::FxHashSet;

use super::budget::Budget;
use super::chain::End;
use super::erased::Stopped;
use super::history::Standing;
use super::pass::Miss;
use super::proposal::Key;
use super::state::Search;
use super::terms::Phase;
use crate::{Care, Document, Stage};

/// How often a round of guesses may be rolled back.
const MOST_SETBACKS: usize = 3;
/// With this many instructions left, links that are not alike are worth cleaning one by one.
const THOROUGH: std::ops::Range<usize> = 33..200;

/// What one round on models hands to the next.
struct Rounds {
    count: usize,
    /// The id of the last version that was seen to last at full size.
    checked: u64,
    /// The groups of edits that kept a model's time, and not the whole's.
    harmful: FxHashSet<Key>,
    /// A round that is rolled back is made again from the same end.
    ends: Vec<End>,
    has_chain: bool,
    is_thorough: bool,
}

/// What came of one round.
struct Round {
    /// The end of the chain that was cut.
    end: Option<End>,
    has_cleaned: bool,
    is_rolled_back: bool,
}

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
        let mut rounds = Rounds {
            count: 0,
            checked: self.head.id,
            harmful: FxHashSet::default(),
            ends: End::BOTH.to_vec(),
            has_chain: false,
            is_thorough: false,
        };
        self.tidy_up(&[Stage::Module])?;
        self.take_rounds(&mut rounds)?;
        self.return_if_smaller(edge)?;
        self.misses.retain(|_, miss| matches!(miss, Miss::Forever));
        // They come before any dearer edit, on which the budget may run out.
        self.tidy()?;
        // With no chain to cut, single edits are the only way on.
        if rounds.has_chain {
            self.budget.wind_down(self.head.counts.instructions, self.timeouts_spent());
        }
        Ok(())
    }

    fn take_rounds(&mut self, rounds: &mut Rounds) -> Result<(), Stopped> {
        let mut setbacks = 0;
        loop {
            let before = self.head.counts.instructions;
            let round = self.take_round(rounds)?;
            setbacks += usize::from(round.is_rolled_back);
            if round.is_rolled_back && setbacks < MOST_SETBACKS && !self.is_out_of_time() {
                continue;
            }
            let left = self.head.counts.instructions;
            let is_last = left * 10 >= before * 9 && (rounds.count > 1 || round.end.is_none());
            let wants_more = match rounds.is_thorough {
                // A model shows only the links that it keeps, so each end has its turn.
                true => round.has_cleaned,
                false => rounds.has_chain && THOROUGH.contains(&left),
            };
            if self.is_short_of_time() || is_last && !wants_more {
                return Ok(());
            }
            rounds.is_thorough |= is_last;
            rounds.ends = End::BOTH.into_iter().filter(|end| Some(*end) != round.end).collect();
            let saved = &self.history.steps[self.history.last_confirmed()].version;
            if left * 2 <= saved.counts.instructions {
                self.confirm_best()?;
            }
        }
    }

    /// Cleans the links of a chain, shortens it, and checks both at full size.
    fn take_round(&mut self, rounds: &mut Rounds) -> Result<Round, Stopped> {
        let is_first = rounds.count == 0;
        let mut chain = self.find_chain(&rounds.ends, &mut rounds.checked)?;
        let alike = chain.as_ref().filter(|it| it.is_alike);
        let applied = self.clean_links(alike, rounds.harmful.clone(), rounds.is_thorough)?;
        let cleaned = self.head.id;
        if is_first {
            self.tidy()?;
        }
        if !applied.is_empty() || self.head.id != cleaned {
            chain = self.find_chain(&rounds.ends, &mut rounds.checked)?;
        }
        let end = chain.as_ref().map(|it| it.end);
        rounds.has_chain |= chain.as_ref().is_some_and(|it| it.is_alike);
        if chain.is_none() && is_first {
            self.gauge()?;
        }
        // A shorter chain that lasts vouches for all the steps before it.
        let is_checked = self.head.id == rounds.checked;
        let lasts = chain.map_or(Ok(None), |it| self.shorten(it, is_checked, is_first))?;
        let wrong = self.check_at_full_size(rounds.checked, lasts)?;
        let harmful = applied.iter().filter(|(_, id)| Some(*id) == wrong);
        rounds.harmful.extend(harmful.map(|(key, _)| key));
        (rounds.checked, rounds.count) = (self.head.id, rounds.count + 1);
        Ok(Round { end, has_cleaned: !applied.is_empty(), is_rolled_back: wrong.is_some() })
    }

    pub(super) fn is_short_of_time(&self) -> bool {
        self.is_out_of_time() || self.budget.is_short(self.timeouts_spent())
    }

    /// Guesses at the clean-ups that seldom change the time.
    pub(super) fn tidy(&mut self) -> Result<(), Stopped> {
        self.tidy_up(&[Stage::Module, Stage::Details, Stage::Names, Stage::Layout])
    }

    fn tidy_up(&mut self, stages: &[Stage]) -> Result<(), Stopped> {
        let budget = Budget::to_tidy(self.timeouts_spent());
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
