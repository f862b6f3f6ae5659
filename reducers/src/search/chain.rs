//! Finds the chain that drives a finite hang's time, and cuts it.
//!
//! Some tactic's first or last edits cut off one end of the chain. A search for how many gives both
//! a scale model that ends in a blink and the shortest chain that still hangs.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use ir::Cleanup;
use rustc_hash::FxHashSet;

use super::erased::Stopped;
use super::growth::{Growth, Law, Sample};
use super::proposal::{Chunk, Hints, Key, Proposal, Version, by_kind, propose};
use super::state::Search;
use super::timing::spread;
use crate::{Care, Cost, Document, Ruling, Stage, Tactic};

/// A model takes a quarter of the timeout, within these bounds, or down to a quarter of that.
/// A quicker one is mostly LLVM's usual work.
const MODEL_TIME: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(1000)];
/// A chain is shortened to within this share of its length.
const PRECISION: usize = 32;
/// The smallest model is picked from this many.
const MOST_MODELS: usize = 2;
const MORE_POINTS: usize = 4;
const MOST_CUTS: usize = 10;
const FEWEST_LINKS: usize = 4;
/// In instructions. It bounds the number of kinds to look at.
const LONGEST_LINK: usize = 64;

/// One tactic's edits for the head, in the order in which they cut.
pub(super) struct Chain<D: Document> {
    pass: usize,
    pub(super) end: End,
    tactic: &'static Tactic<D>,
    edits: Chunk<D>,
    /// How many of them make the model.
    cut: usize,
    /// What those are about. An edit there may read otherwise once its neighbours have changed.
    places: FxHashSet<Option<Key>>,
    pub(super) model: Arc<Version<D>>,
    pub(super) model_time: Duration,
    /// The model's time goes where the hang's does.
    pub(super) is_alike: bool,
    samples: Vec<Sample>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum End {
    Front,
    Back,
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
    /// The cut at one of these ends that gives the smallest model.
    pub(super) fn find_chain(&mut self, ends: &[End]) -> Result<Option<Chain<D>>, Stopped> {
        let mut found = Vec::new();
        for (pass, end, edits) in self.cuts(ends).into_iter().take(MOST_CUTS) {
            // One that is not alike counts as half.
            if found.iter().map(|it: &Chain<D>| 1 + usize::from(it.is_alike)).sum::<usize>()
                < 2 * MOST_MODELS
            {
                found.extend(self.search_for_model(pass, end, edits)?);
            }
        }
        Ok(found.into_iter().min_by_key(|chain| (!chain.is_alike, chain.model.size)))
    }

    /// Lists of edits of which each removes about as much as the last, with the most first. Edits
    /// of one kind disturb less of what stays than all of a tactic's do.
    fn cuts(&mut self, ends: &[End]) -> Vec<(usize, End, Chunk<D>)> {
        let (mut cuts, mut seen, hints) = (Vec::new(), FxHashSet::default(), self.hints());
        let whole = self.head.counts.instructions;
        for pass in 0..self.passes.len() {
            let this = &mut self.passes[pass];
            if this.reducer.stage != Stage::Code || !matches!(this.tactic, Tactic::Together(_)) {
                continue;
            }
            let offered = this.proposals(&self.head, &hints).clone();
            let mut lists: Vec<_> = by_kind(&self.head.document, &offered).into_values().collect();
            lists.push(offered);
            lists.retain(|edits| edits.len() >= FEWEST_LINKS.max(whole / LONGEST_LINK));
            for (mut edits, &end) in
                lists.iter().flat_map(|it| ends.iter().map(|end| (it.clone(), end)))
            {
                if end == End::Back {
                    edits.reverse();
                }
                let left = [1, 2, 3].map(|quarters| {
                    self.edited(&edits[..edits.len() * quarters / 4]).counts.instructions
                });
                let [early, late] = [0, 1].map(|at| left[at].saturating_sub(left[at + 1]));
                if early.min(late) * 3 >= early.max(late).max(whole / 8) && seen.insert((left, end))
                {
                    cuts.push(((Reverse(early + late), edits.len()), (pass, end, edits)));
                }
            }
        }
        cuts.sort_by_key(|(order, _)| *order);
        cuts.into_iter().map(|(_, cut)| cut).collect()
    }

    fn search_for_model(
        &mut self,
        pass: usize,
        end: End,
        edits: Chunk<D>,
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

    /// Cuts off as much of the chain as the hang can spare.
    pub(super) fn shorten(&mut self, mut chain: Chain<D>) -> Result<(), Stopped> {
        let (mut holds, mut fails, mut best) = (0, chain.cut, None::<(Arc<Version<D>>, _)>);
        while fails - holds > (chain.edits.len() / PRECISION).max(1) && !self.is_out_of_time() {
            let cuts = spread(holds, fails, self.jobs);
            let versions: Vec<_> =
                cuts.iter().map(|cut| self.edited(&chain.edits[..*cut])).collect();
            let rulings = self.time_all(chain.pass, &versions, Care::Uncut)?;
            for ((cut, version), ruling) in cuts.into_iter().zip(versions).zip(rulings) {
                chain.samples.extend(self.sample(chain.edits.len() - cut, &version, &ruling));
                if !ruling.answer.is_interesting() {
                    fails = fails.min(cut);
                    continue;
                }
                if cut < fails {
                    holds = cut;
                }
                if version.size < best.as_ref().map_or(&self.head, |(it, _)| it).size {
                    best = Some((version, ruling.answer));
                }
            }
        }
        self.fit_growth(&mut chain, fails)?;
        best.map_or(Ok(()), |(version, answer)| self.keep(chain.pass, version, answer))
    }

    /// Times a few more cuts from `least` on, if those so far fit no law.
    fn fit_growth(&mut self, chain: &mut Chain<D>, least: usize) -> Result<(), Stopped> {
        let has_law = |chain: &Chain<D>| Growth::fit(&chain.samples, None).law != Law::Finite;
        if self.growth.law == Law::Finite && !has_law(chain) && !self.is_out_of_time() {
            let most = (chain.cut + (chain.edits.len() - chain.cut).div_ceil(3) + 1)
                .min(chain.edits.len());
            let cuts = spread(least, most, MORE_POINTS);
            let versions: Vec<_> =
                cuts.iter().map(|cut| self.edited(&chain.edits[..*cut])).collect();
            let rulings = self.time_all(chain.pass, &versions, Care::Uncut)?;
            for ((cut, version), ruling) in cuts.into_iter().zip(versions).zip(rulings) {
                chain.samples.extend(self.sample(chain.edits.len() - cut, &version, &ruling));
            }
        }
        let growth = Growth::fit(&chain.samples, None);
        // A later chain has less that takes no time, so it wins a tie.
        if growth.merit() >= self.growth.merit() {
            self.growth = growth;
        }
        Ok(())
    }

    fn model_time(&self) -> Duration {
        let [least, most] = MODEL_TIME;
        let Cost::Timeout { timeout, .. } = self.context.judge.cost() else { return least };
        (timeout / 4).clamp(least, most).min(timeout / 2)
    }

    /// `None` unless the run ended, and took long enough to be more than LLVM's usual work.
    fn sample(&self, length: usize, version: &Version<D>, ruling: &Ruling) -> Option<Sample> {
        let cpu = ruling.ended_in.filter(|cpu| *cpu >= self.model_time() / 4)?;
        Some(Sample { length: length as u64, instructions: version.counts.instructions, cpu })
    }

    pub(super) fn edited(&self, edits: &[Arc<Proposal<D>>]) -> Arc<Version<D>> {
        let edits: Vec<_> = edits.iter().filter_map(|it| it.edit()).collect();
        self.context.version(self.head.document.apply(&edits, Cleanup::Thorough))
    }
}
