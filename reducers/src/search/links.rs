//! Cleans the links of a chain. They are alike, so what one can spare, all can: each edit is tried
//! on everything of one kind at once, and judged by what it does to the scale model's time.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::chain::Chain;
use super::proposal::{Chunk, Gain, Key, Version, by_kind};
use super::state::Search;
use crate::{Answer, Care, Document, Judge, Stage, Tactic};

/// The share of its time for each instruction that a model must keep, besides half of all its time.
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
    pass: usize,
    edits: Chunk<D>,
}

/// The groups that have been applied, with the id of the version that each made.
pub(super) type Applied = Vec<(Key, u64)>;

impl<D: Document, J: Judge> Search<'_, '_, D, J> {
    pub(super) fn clean_links(
        &mut self,
        chain: Option<&Chain<D>>,
        mut failed: FxHashSet<Key>,
    ) -> Result<Applied, J::Error> {
        let mut pace = chain.map_or(0.0, |it| it.model_time.as_secs_f64() / length(&it.model));
        let (mut applied, mut seen) = (Vec::new(), FxHashSet::default());
        'gained: loop {
            let model_of = |search: &Self, version: &Arc<Version<D>>| match chain {
                Some(chain) => search.bench.version(chain.model_of(&version.document)),
                None => version.clone(),
            };
            let base = model_of(self, &self.head);
            seen.insert(blake3::hash(&base.document.print()));
            let mut waiting = self.groups(chain.is_some(), &failed).into_iter();
            while !self.is_out_of_time() {
                // What only changes the part that the model lacks cannot be judged by it.
                let unseen = waiting.by_ref().filter_map(|group| {
                    let version = self.edited(&group.edits);
                    let model = model_of(self, &version);
                    let hash = blake3::hash(&model.document.print());
                    let unseen_part = |whole, model| length(whole) - length(model);
                    let kept = unseen_part(&version, &model) / unseen_part(&self.head, &base);
                    let least = if group.edits.len() < MANY { 1.0 } else { KEPT_BY_MANY };
                    let is_new =
                        seen.insert(hash) && !self.bench.is_banned(&version.document.print());
                    (is_new && (chain.is_none() || kept >= least && model.size < base.size))
                        .then_some(((group, version, hash), model))
                });
                let (batch, models): (Vec<_>, Vec<_>) = unseen.take(self.jobs).unzip();
                let Some(&(Group { pass, .. }, ..)) = batch.first() else { break };
                let longest = Duration::from_secs_f64(pace * length(&base) * 1.25);
                let longest = longest.max(chain.map_or(longest, |it| it.model_time));
                let care = if chain.is_some() { Care::Outlast(longest) } else { Care::Uncut };
                let rulings = self.time_all(pass, &models, care)?;
                let mut gain = None;
                for (((group, version, hash), model), ruling) in
                    batch.into_iter().zip(models).zip(rulings)
                {
                    let took = if ruling.answer.is_interesting() {
                        Some(longest)
                    } else {
                        ruling.ended_in
                    };
                    let new_pace = took.unwrap_or_default().as_secs_f64() / length(&model);
                    let holds = match chain {
                        Some(chain) => {
                            new_pace >= pace * KEPT_PACE && took >= Some(chain.model_time / 2)
                        }
                        None => ruling.answer.is_interesting(),
                    };
                    match gain {
                        _ if !holds => _ = failed.insert(group.key),
                        None => gain = Some((group, version, new_pace)),
                        Some(_) => _ = seen.remove(&hash),
                    }
                }
                if let Some((group, version, new_pace)) = gain {
                    pace = pace.max(new_pace * KEPT_PACE);
                    applied.push((group.key, version.id));
                    self.keep(group.pass, version, Answer::Likely)?;
                    continue 'gained;
                }
            }
            return Ok(applied);
        }
    }

    /// Those that shrink the head, with the greatest gain first.
    fn groups(&mut self, has_model: bool, failed: &FxHashSet<Key>) -> Vec<Group<D>> {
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
            let group =
                |(kind, edits)| Group { key: FxBuildHasher.hash_one((pass, kind)), pass, edits };
            groups.extend(lists.into_iter().map(group));
        }
        let is_worth_a_test = |group: &Group<D>, version: &Version<D>| {
            let gain = whole.saturating_sub(version.counts.instructions);
            match has_model {
                true => version.size < self.head.size && (gain > 0 || group.edits.len() >= MANY),
                false => gain >= (whole / WORTH_A_TIMEOUT).max(2),
            }
        };
        let mut sized: Vec<_> = (groups.into_iter())
            .filter(|group| {
                !failed.contains(&group.key) && group.edits.len() >= whole / WORTH_A_MODEL
            })
            .filter_map(|group| {
                let version = self.edited(&group.edits);
                is_worth_a_test(&group, &version).then_some(((version.size, group.pass), group))
            })
            .collect();
        sized.sort_by_key(|(order, _)| *order);
        sized.into_iter().map(|(_, group)| group).collect()
    }
}

fn length<D: Document>(version: &Version<D>) -> f64 {
    version.counts.instructions.max(1) as f64
}
