//! Finds the chain that drives a finite hang's time.
//!
//! Some tactic's first or last edits cut off one end of the chain. A search for how many gives both
//! a scale model that ends in a blink and the shortest chain that still hangs.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use ir::Cleanup;
use rustc_hash::FxHashSet;

use super::erased::Stopped;
use super::growth::Sample;
use super::proposal::{Chunk, Hints, Key, Version, by_kind, propose};
use super::state::Search;
use super::timing::spread;
use crate::{Care, Cost, Document, Ruling, Stage, Tactic};

/// A model takes a twelfth of the timeout, within these bounds, or down to a quarter of that.
/// A quicker one is mostly LLVM's usual work.
const MODEL_TIME: [Duration; 2] = [Duration::from_millis(150), Duration::from_millis(1000)];
/// The smallest model is picked from this many.
const MOST_MODELS: usize = 2;
const MOST_CUTS: usize = 10;
const FEWEST_LINKS: usize = 4;
/// In instructions. It bounds the number of kinds to look at.
const LONGEST_LINK: usize = 64;
const QUARTERS: [usize; 3] = [1, 2, 3];

/// One tactic's edits for the head, in the order in which they cut.
pub(super) struct Chain<D: Document> {
    pub(super) pass: usize,
    pub(super) end: End,
    tactic: &'static Tactic<D>,
    pub(super) edits: Chunk<D>,
    /// How many of them make the model.
    pub(super) cut: usize,
    /// What those are about. An edit there may read otherwise once its neighbours have changed.
    places: FxHashSet<Option<Key>>,
    pub(super) model: Arc<Version<D>>,
    pub(super) model_time: Duration,
    /// The model's time goes where the hang's does.
    pub(super) is_alike: bool,
    pub(super) samples: Vec<Sample>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum End {
    Front,
    Back,
}

impl End {
    pub(super) const BOTH: [End; 2] = [End::Front, End::Back];
}

fn place<D: Document>(document: &D, edit: &D::Edit) -> Option<Key> {
    document.kinds_of(edit).pop()
}

impl<D: Document> Chain<D> {
    /// The same cut, in a later version.
    pub(super) fn model_of(&self, version: &D) -> D {
        let offered = propose(self.tactic, version, &Hints { function: None, rewrites: 0 });
        let edits = offered.iter().flat_map(|it| it.edit());
        let edits = edits.filter(|edit| self.places.contains(&place(version, edit)));
        version.apply(&edits.collect::<Vec<_>>(), Cleanup::Thorough)
    }
}

impl<D: Document> Search<'_, '_, D> {
    /// The cut at one of these ends that gives the smallest model. A cut that goes far and keeps the
    /// whole hang is made at once, and is then the last version to have been `checked`.
    pub(super) fn find_chain(
        &mut self,
        ends: &[End],
        checked: &mut u64,
    ) -> Result<Option<Chain<D>>, Stopped> {
        let (mut found, mut brinks) = (Vec::new(), Vec::new());
        for (pass, end, edits) in self.cuts(ends).into_iter().take(MOST_CUTS) {
            // One that is not alike counts as half.
            if found.iter().map(|it: &Chain<D>| 1 + usize::from(it.is_alike)).sum::<usize>()
                < 2 * MOST_MODELS
            {
                found.extend(self.search_for_model(pass, end, edits, &mut brinks)?);
            }
        }
        brinks.retain(|(_, it)| it.counts.instructions * 3 <= self.head.counts.instructions * 2);
        brinks.sort_by_key(|(_, it)| it.size);
        for batch in brinks.chunks(self.jobs).take(MOST_MODELS) {
            if self.is_out_of_time() {
                break;
            }
            let versions = Vec::from_iter(batch.iter().map(|(_, it)| it.clone()));
            let rulings = self.time_all(batch[0].0, &versions, Care::Uncut)?;
            let lasting = batch.iter().zip(rulings).find(|it| it.1.answer.is_interesting());
            if let Some(((pass, version), ruling)) = lasting {
                self.keep(*pass, version.clone(), ruling.answer)?;
                *checked = version.id;
                return self.find_chain(ends, checked);
            }
        }
        Ok(found.into_iter().min_by_key(|chain| (!chain.is_alike, chain.model.size)))
    }

    /// Lists of edits of which each removes about as much as the last, with the most first. Edits
    /// of one kind disturb less of what stays than all of a tactic's do.
    fn cuts(&mut self, ends: &[End]) -> Vec<(usize, End, Chunk<D>)> {
        let (mut lists, hints) = (Vec::new(), self.hints());
        let whole = self.head.counts.instructions;
        for pass in 0..self.passes.len() {
            let this = &mut self.passes[pass];
            if this.reducer.stage == Stage::Code && matches!(this.tactic, Tactic::Together(_)) {
                let offered = this.proposals(&self.head, &hints).clone();
                let kinds = by_kind(&self.head.document, &offered).into_values();
                lists.extend(kinds.chain([offered]).map(|edits| (pass, edits)));
            }
        }
        lists.retain(|(_, edits)| edits.len() >= FEWEST_LINKS.max(whole / LONGEST_LINK));
        self.keep_longest(&mut lists, QUARTERS.len() * ends.len(), |(_, edits)| edits.len());
        let in_order = |(pass, edits): &(usize, Chunk<D>), end| match end {
            End::Front => (*pass, end, edits.clone()),
            End::Back => (*pass, end, edits.iter().rev().cloned().collect()),
        };
        let all =
            Vec::from_iter(lists.iter().flat_map(|it| ends.iter().map(|end| in_order(it, *end))));
        let parts = all.iter().flat_map(|(_, _, it)| QUARTERS.map(|n| &it[..it.len() * n / 4]));
        let left = Vec::from_iter(self.sizes_after(parts.collect()).into_iter().map(|it| it.1));
        let (mut cuts, mut seen) = (Vec::new(), FxHashSet::default());
        for (cut, left) in all.into_iter().zip(left.chunks(QUARTERS.len())) {
            let [early, late] = [0, 1].map(|at| left[at].saturating_sub(left[at + 1]));
            if early.min(late) * 3 >= early.max(late).max(whole / 8) && seen.insert((left, cut.1)) {
                cuts.push(((Reverse(early + late), cut.2.len()), cut));
            }
        }
        cuts.sort_by_key(|(order, _)| *order);
        cuts.into_iter().map(|(_, cut)| cut).collect()
    }

    /// Adds to `brinks` the last version that outlasts a model, if the next one is far quicker.
    fn search_for_model(
        &mut self,
        pass: usize,
        end: End,
        edits: Chunk<D>,
        brinks: &mut Vec<(usize, Arc<Version<D>>)>,
    ) -> Result<Option<Chain<D>>, Stopped> {
        let (longest, mut samples) = (self.model_time(), Vec::new());
        let mut best: Option<(usize, Arc<Version<D>>, Duration)> = None;
        let (mut slow, mut quick) = (0, edits.len());
        let is_good =
            |best: &Option<(_, _, Duration)>| best.as_ref().is_some_and(|it| it.2 >= longest / 2);
        while quick - slow > 1 && !is_good(&best) && !self.is_out_of_time() {
            let cuts = spread(slow, quick, self.jobs);
            let models: Vec<_> = cuts.iter().map(|cut| self.edited(&edits[..*cut])).collect();
            let rulings = self.time_all(pass, &models, Care::Outlast(longest))?;
            for ((cut, model), ruling) in cuts.into_iter().zip(models).zip(rulings) {
                if !ruling.answer.is_interesting() {
                    quick = quick.min(cut);
                } else if cut < quick {
                    slow = cut;
                }
                let Some(sample) = self.sample(edits.len() - cut, &model, &ruling) else {
                    continue;
                };
                samples.push(sample);
                if best.as_ref().is_none_or(|it| it.2 < sample.cpu) {
                    best = Some((cut, model, sample.cpu));
                }
            }
        }
        if quick - slow == 1 && slow > 0 && !is_good(&best) {
            brinks.push((pass, self.edited(&edits[..slow])));
        }
        let Some((cut, model, model_time)) = best else { return Ok(None) };
        let is_alike = self.lasts(pass, &model, Care::Outlast(model_time * 3 / 5))?;
        let tactic = self.passes[pass].tactic;
        let cutting = edits[..cut].iter().flat_map(|it| it.edit());
        let places = cutting.map(|edit| place(&self.head.document, edit)).collect();
        Ok(Some(Chain {
            is_alike,
            pass,
            end,
            tactic,
            edits,
            cut,
            places,
            model,
            model_time,
            samples,
        }))
    }

    fn model_time(&self) -> Duration {
        let [least, most] = MODEL_TIME;
        let Cost::Timeout { timeout, .. } = self.context.judge.cost() else { return least };
        (timeout / 12).clamp(least, most).min(timeout / 2)
    }

    /// `None` unless the run ended, and took long enough to be more than LLVM's usual work.
    pub(super) fn sample(
        &self,
        length: usize,
        version: &Version<D>,
        ruling: &Ruling,
    ) -> Option<Sample> {
        let cpu = ruling.ended_in.filter(|cpu| *cpu >= self.model_time() / 4)?;
        Some(Sample { length: length as u64, instructions: version.counts.instructions, cpu })
    }
}
