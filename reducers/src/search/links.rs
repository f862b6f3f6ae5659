//! Cleans the links of a chain. They are alike, so what one can spare, all can: each edit is tried
//! on everything of one kind at once, and judged by what it does to the scale model's time.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::budget::Budget;
use super::chain::Chain;
use super::erased::Stopped;
use super::proposal::{Chunk, Gain, Key, Version, by_kind};
use super::state::Search;
use crate::{Answer, Care, Document, Ruling, Stage, Tactic};

/// The share of its time for each instruction that a model must keep.
const KEPT_PACE: f64 = 0.8;
/// What many edits must leave of the part that the model lacks. A few must leave all of it, or they
/// are cutting the chain.
const KEPT_BY_MANY: f64 = 0.4;
const MANY: usize = 3;
/// With no model a test costs a timeout, so a group must remove one in this many instructions.
const WORTH_A_TIMEOUT: usize = 16;
/// A group has an edit for one in this many instructions, which bounds the work on a large file.
const WORTH_A_MODEL: usize = 100;

/// One tactic's edits of one kind.
struct Group<D: Document> {
    key: Key,
    /// What shares the blame if it does harm. Few edits tend to have a twin in the next link.
    family: Key,
    pass: usize,
    edits: Chunk<D>,
}

/// The families of the groups that have been applied, with the id of the version that each made.
pub(super) type Applied = Vec<(Key, u64)>;

/// A group, what it makes of the head, and the model of that. With no chain a version is its own.
struct Trial<D: Document> {
    group: Group<D>,
    version: Arc<Version<D>>,
    model: Arc<Version<D>>,
    hash: blake3::Hash,
}

impl<D: Document> Search<'_, '_, D> {
    /// Leaves out the groups that are `harmful`, and those of few edits unless it `is_thorough`.
    pub(super) fn clean_links(
        &mut self,
        chain: Option<&Chain<D>>,
        harmful: &FxHashSet<Key>,
        is_thorough: bool,
    ) -> Result<Applied, Stopped> {
        let mut pace = chain.map_or(0.0, |it| it.model_time.as_secs_f64() / length(&it.model));
        let (mut applied, mut seen) = (Vec::new(), FxHashSet::default());
        let mut failed = harmful.clone();
        let mut budget =
            Budget::while_gaining(self.head.counts.instructions, self.timeouts_spent());
        'gained: loop {
            let base = self.model_of(chain, &self.head);
            let longest = Duration::from_secs_f64(pace * length(&base) / KEPT_PACE);
            let care = chain.map_or(Care::Uncut, |it| Care::Outlast(longest.max(it.model_time)));
            let mut waiting = self.groups(chain.is_some(), &failed, is_thorough).into_iter();
            while !self.is_short_of_time()
                && (chain.is_none() || is_thorough || !budget.is_spent(self.timeouts_spent()))
            {
                let trials = waiting.by_ref().filter_map(|group| self.trial(group, chain, &base));
                let batch: Vec<_> =
                    trials.filter(|it| seen.insert(it.hash)).take(self.jobs).collect();
                let Some(first) = batch.first() else { break };
                let models: Vec<_> = batch.iter().map(|it| it.model.clone()).collect();
                let rulings = self.time_all(first.group.pass, &models, care)?;
                let mut gain = None;
                for (trial, ruling) in batch.into_iter().zip(rulings) {
                    let new_pace =
                        pace_of(&trial, &ruling, care, chain).filter(|it| *it >= pace * KEPT_PACE);
                    match new_pace {
                        Some(_) if gain.is_some() => _ = seen.remove(&trial.hash),
                        Some(new_pace) if self.outlasts_model(&trial, chain)? => {
                            gain = Some((trial, new_pace))
                        }
                        _ => _ = failed.insert(trial.group.key),
                    }
                }
                if let Some((Trial { group, version, .. }, new_pace)) = gain {
                    pace = pace.max(new_pace * KEPT_PACE);
                    applied.push((group.family, version.id));
                    self.keep(group.pass, version, Answer::Likely)?;
                    budget.note_step(self.head.counts.instructions, self.timeouts_spent());
                    continue 'gained;
                }
            }
            return Ok(applied);
        }
    }

    fn model_of(&self, chain: Option<&Chain<D>>, version: &Arc<Version<D>>) -> Arc<Version<D>> {
        chain.map_or(version.clone(), |it| self.context.version(it.model_of(&version.document)))
    }

    /// `None` if `base`, the head's model, cannot show what the group does.
    fn trial(
        &self,
        group: Group<D>,
        chain: Option<&Chain<D>>,
        base: &Version<D>,
    ) -> Option<Trial<D>> {
        let version = self.edited(&group.edits);
        let model = self.model_of(chain, &version);
        let kept = (length(&version) - length(&model)) / (length(&self.head) - length(base));
        let least = if group.edits.len() < MANY { 1.0 } else { KEPT_BY_MANY };
        let is_shown = chain.is_none() || kept >= least && model.size < base.size;
        (is_shown && !self.context.is_banned(&version.document.print())).then(|| Trial {
            hash: blake3::hash(&model.document.print()),
            group,
            version,
            model,
        })
    }

    /// The cut that makes the model may hide that the whole has lost its hang.
    fn outlasts_model(
        &mut self,
        trial: &Trial<D>,
        chain: Option<&Chain<D>>,
    ) -> Result<bool, Stopped> {
        let Some(chain) = chain else { return Ok(true) };
        let whole = std::slice::from_ref(&trial.version);
        let rulings =
            self.time_all(trial.group.pass, whole, Care::Outlast(chain.model_time * 3 / 2))?;
        let is_stopped = |it: &Ruling| it.answer == Answer::NearMiss && it.ended_in.is_none();
        Ok(rulings.iter().all(|it| it.answer.is_interesting() || is_stopped(it)))
    }

    /// Those that shrink the head, with the greatest gain first.
    fn groups(
        &mut self,
        has_model: bool,
        failed: &FxHashSet<Key>,
        is_thorough: bool,
    ) -> Vec<Group<D>> {
        let (hints, whole) = (self.hints(), self.head.counts.instructions);
        let mut groups = Vec::new();
        for pass in 0..self.passes.len() {
            let this = &mut self.passes[pass];
            let combines = matches!(this.tactic, Tactic::Together(_) | Tactic::Seldom(_));
            let is_about_code = matches!(this.reducer.stage, Stage::Code | Stage::Operands);
            if !is_about_code || this.gain() != Gain::Smaller {
                continue;
            }
            let offered = this.proposals(&self.head, &hints);
            let lists = match combines {
                true => by_kind(&self.head.document, offered),
                false => offered
                    .iter()
                    .filter(|it| it.edit().is_some())
                    .map(|it| (it.key, vec![it.clone()]))
                    .collect(),
            };
            let group = |(kind, edits): (_, Chunk<D>)| {
                let key = FxBuildHasher.hash_one((pass, kind));
                let family =
                    if edits.len() < MANY { FxBuildHasher.hash_one(("few", pass)) } else { key };
                Group { key, family, pass, edits }
            };
            groups.extend(lists.into_iter().map(group));
        }
        let is_worth_a_test = |group: &Group<D>, (size, left): (D::Size, usize)| {
            let gain = whole.saturating_sub(left);
            match has_model {
                true if is_thorough && gain > 0 => true,
                // A few edits may take much of the whole's time, and little of the model's.
                true if group.edits.len() < MANY => gain >= (whole / WORTH_A_TIMEOUT).max(2),
                true => size < self.head.size,
                false => gain >= (whole / WORTH_A_TIMEOUT).max(2),
            }
        };
        groups.retain(|it| it.edits.len() >= whole / WORTH_A_MODEL);
        groups.retain(|it| !failed.contains(&it.key) && !failed.contains(&it.family));
        self.keep_longest(&mut groups, 1, |it| it.edits.len());
        let sizes = self.sizes_after(groups.iter().map(|it| &it.edits[..]).collect());
        let mut sized = Vec::from_iter(sizes.into_iter().zip(groups));
        sized.retain(|(size, group)| is_worth_a_test(group, *size));
        sized.sort_by_key(|((size, _), group)| (*size, group.pass));
        sized.into_iter().map(|(_, group)| group).collect()
    }
}

/// The model's seconds for each instruction. `None` if it has lost half its time.
fn pace_of<D: Document>(
    trial: &Trial<D>,
    ruling: &Ruling,
    care: Care,
    chain: Option<&Chain<D>>,
) -> Option<f64> {
    let (Some(chain), Care::Outlast(limit)) = (chain, care) else {
        return ruling.answer.is_interesting().then_some(0.0);
    };
    let took = if ruling.answer.is_interesting() { limit } else { ruling.ended_in? };
    (took >= chain.model_time / 2).then(|| took.as_secs_f64() / length(&trial.model))
}

fn length<D: Document>(version: &Version<D>) -> f64 {
    version.counts.instructions.max(1) as f64
}
