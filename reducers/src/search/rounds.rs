//! Takes turns between cleaning the links of a chain and dropping some, for as long as that pays.

use rustc_hash::FxHashSet;

use super::chain::{Chain, End};
use super::erased::Stopped;
use super::history::Standing;
use super::links::Applied;
use super::proposal::Key;
use super::scale::TIDY;
use super::shorten::Fit;
use super::state::Search;
use crate::Document;

/// How often a round of guesses may be rolled back.
const MOST_SETBACKS: usize = 3;
/// With this many instructions left, links that are not alike are worth cleaning one by one.
const THOROUGH: std::ops::Range<usize> = 33..200;

/// How far the chain has been cut.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Length {
    Whole,
    Shortened,
    /// It has time to spare, so a round needs no check of its own.
    Loose,
    /// It has been loose, and is now as short as can be.
    Final,
}

/// What one round hands to the next.
struct Rounds {
    /// The id of the last version that was seen to last at full size.
    checked: u64,
    /// The groups of edits since then.
    applied: Applied,
    /// The families of those that kept a model's time, and not the whole's.
    harmful: FxHashSet<Key>,
    length: Length,
    has_chain: bool,
    is_thorough: bool,
}

impl<D: Document> Search<'_, '_, D> {
    /// Goes on from the version `checked`. False if no chain was found.
    pub(super) fn take_rounds(&mut self, checked: u64) -> Result<bool, Stopped> {
        let rounds = &mut Rounds {
            checked,
            applied: Vec::new(),
            harmful: FxHashSet::default(),
            length: Length::Whole,
            has_chain: false,
            is_thorough: false,
        };
        let (mut ends, mut setbacks) = (End::BOTH.to_vec(), 0);
        for round in 0.. {
            let before = self.head.counts.instructions;
            let mut chain = self.find_chain(&ends, &mut rounds.checked)?;
            let end = chain.as_ref().map(|it| it.end);
            let has_changed = self.clean(chain.as_ref(), rounds, round == 0)?;
            if rounds.length == Length::Final && self.head.id == rounds.checked {
                break;
            }
            let was_loose = rounds.length == Length::Loose;
            if !was_loose || end.is_none() || !self.wants_round(rounds, before, has_changed) {
                if has_changed {
                    chain = self.find_chain(&ends, &mut rounds.checked)?;
                }
                let holds = self.shorten_and_check(chain, rounds)?;
                setbacks += usize::from(!holds);
                if !holds && setbacks < MOST_SETBACKS && !self.is_out_of_time() {
                    continue;
                }
                let has_other_end = round == 0 && end.is_some() && !self.is_short_of_time();
                let goes_on = has_other_end || self.wants_round(rounds, before, has_changed);
                if !goes_on && rounds.length != Length::Loose {
                    break;
                }
            }
            rounds.is_thorough |= was_loose && !self.has_lost_a_tenth(before);
            // A model shows only the links that it keeps, so each end has its turn.
            ends = End::BOTH.into_iter().filter(|it| Some(*it) != end).collect();
        }
        Ok(rounds.has_chain)
    }

    fn has_lost_a_tenth(&self, before: usize) -> bool {
        self.head.counts.instructions * 10 < before * 9
    }

    /// After a round that began with so many instructions.
    fn wants_round(&self, rounds: &Rounds, before: usize, has_cleaned: bool) -> bool {
        let left = self.head.counts.instructions;
        let may_find_more = match rounds.is_thorough {
            true => has_cleaned,
            false => rounds.length == Length::Loose && THOROUGH.contains(&left),
        };
        !self.is_short_of_time() && (self.has_lost_a_tenth(before) || may_find_more)
    }

    /// True if the head has changed.
    fn clean(
        &mut self,
        chain: Option<&Chain<D>>,
        rounds: &mut Rounds,
        tidies: bool,
    ) -> Result<bool, Stopped> {
        let (start, alike) = (self.head.id, chain.filter(|it| it.is_alike));
        rounds.has_chain |= alike.is_some();
        rounds.applied.extend(self.clean_links(alike, &rounds.harmful, rounds.is_thorough)?);
        if tidies {
            self.tidy_up(&TIDY, true)?;
        }
        Ok(self.head.id != start)
    }

    /// A shorter chain that lasts vouches for all the steps before it. False after a rollback.
    fn shorten_and_check(
        &mut self,
        chain: Option<Chain<D>>,
        rounds: &mut Rounds,
    ) -> Result<bool, Stopped> {
        let (start, is_whole) = (self.head.id, rounds.length == Length::Whole);
        if chain.is_none() && is_whole {
            self.gauge()?;
        }
        rounds.has_chain |= chain.as_ref().is_some_and(|it| it.is_alike);
        let is_last = rounds.length >= Length::Loose || self.is_short_of_time();
        let wanted = if is_last { Fit::Close } else { Fit::Loose };
        let (lasts, fit) = match chain {
            Some(chain) => self.shorten(chain, wanted, start == rounds.checked, is_whole)?,
            None => (None, Fit::Close),
        };
        let is_cut = self.head.id != start;
        let wrong = self.check_at_full_size(rounds.checked, lasts)?;
        let harmful = rounds.applied.drain(..).filter(|(_, id)| Some(*id) == wrong);
        rounds.harmful.extend(harmful.map(|(family, _)| family));
        rounds.checked = self.head.id;
        rounds.length = match rounds.length {
            Length::Loose | Length::Final => Length::Final,
            _ if fit == Fit::Loose && wrong.is_none() => Length::Loose,
            _ if is_cut => Length::Shortened,
            same => same,
        };
        let saved = self.history.steps[self.history.last_confirmed()].version.counts;
        let is_due = self.head.counts.instructions * 2 <= saved.instructions
            || self.history.published.is_none();
        if is_due && !self.is_short_of_time() {
            self.confirm_best()?;
        }
        Ok(wrong.is_none())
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
