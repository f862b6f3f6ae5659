//! At the edge of a finite hang, where each gain costs two timeouts: learns on a scale model.
//!
//! Some tactic's first or last edits cut off one end of the chain that drives the time. Bisecting
//! how many gives both a model that ends in a blink and the shortest chain that still hangs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ir::Cleanup;

use super::attempt::Attempt;
use super::growth::{Growth, Law, Sample};
use super::lens::Lens;
use super::pass::{Miss, Pass};
use super::proposal::{Chunk, Proposal, Version};
use super::state::Search;
use super::terms::Phase;
use super::trust::Trust;
use crate::{Answer, Care, Cost, Document, Judge, Ruling, Stage, Tactic};

/// A model takes a quarter of the timeout, within these bounds, or down to a quarter of that.
/// A quicker one is mostly LLVM's usual work.
const MODEL_TIME: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];
/// The share of its time that a model must keep through one round of edits.
const KEPT_TIME: f64 = 0.8;
/// In a larger file no one link matters, and there are too many to try even on a model.
const MOST_MODELLED_INSTRUCTIONS: usize = 200;
/// A chain is shortened to within this share of its length.
const PRECISION: usize = 48;
/// How often a round of guesses goes on after a rollback.
const MOST_TRIES: usize = 2;

/// One tactic's edits for the head, in the order in which they cut.
struct Chain<D: Document> {
    pass: usize,
    edits: Chunk<D>,
    /// How many of them make the model.
    cut: usize,
    model: Arc<Version<D>>,
    model_time: Duration,
    samples: Vec<Sample>,
}

#[derive(Clone, Copy)]
enum End {
    Front,
    Back,
}

impl<D: Document, J: Judge> Search<'_, '_, D, J> {
    pub(super) fn enter(&mut self, phase: Phase<D>) {
        self.phase = Arc::new(phase);
        self.assign_care();
    }

    pub(super) fn assign_care(&mut self) {
        let is_full_size = matches!(*self.phase, Phase::Tidying { .. } | Phase::FullSize);
        for pass in &mut self.passes {
            pass.care = if pass.shortens && is_full_size { Care::Uncut } else { Care::Quick };
        }
    }

    /// Takes turns between cleaning the links and dropping some, for as long as that pays.
    pub(super) fn learn_on_models(&mut self) -> Result<(), J::Error> {
        self.enter(Phase::FullSize);
        for _ in 0..MOST_TRIES {
            self.tidy()?;
            if self.confirm_best()? {
                break;
            }
        }
        loop {
            let before = self.head.counts.instructions;
            self.edit_by_kind()?;
            self.edit_model(End::Front)?;
            self.edit_model(End::Back)?;
            if !self.shorten(End::Front)? {
                self.shorten(End::Back)?;
            }
            if self.head.counts.instructions * 2 >= before {
                return Ok(());
            }
            self.misses.retain(|_, miss| matches!(miss, Miss::Forever));
        }
    }

    /// Guesses at the clean-ups that seldom change the time.
    pub(super) fn tidy(&mut self) -> Result<(), J::Error> {
        self.enter(Phase::Tidying { may_remove_code: !self.is_out_of_time() });
        self.run_stages(&[Stage::Module, Stage::Details, Stage::Names, Stage::Layout])?;
        self.enter(Phase::FullSize);
        Ok(())
    }

    /// The links of a chain are alike, so what one can spare, all can. Tries each tactic on all the
    /// instructions of one kind at once.
    fn edit_by_kind(&mut self) -> Result<(), J::Error> {
        for pass in self.cutting_passes() {
            let mut tried = Vec::new();
            while let Some((kind, edits)) = self.commonest_kind(pass, &tried) {
                tried.push(kind);
                let candidate = self.cut_off(&edits);
                if candidate.counts.instructions < self.head.counts.instructions {
                    let answer = self.time(pass, &candidate, Care::Uncut)?.answer;
                    self.keep_if_interesting(pass, candidate, answer)?;
                }
            }
        }
        Ok(())
    }

    /// `None` if no other kind has enough edits to be worth a timeout.
    fn commonest_kind(&mut self, pass: usize, tried: &[usize]) -> Option<(usize, Chunk<D>)> {
        let (hints, mut kinds) = (self.hints(), BTreeMap::<usize, Chunk<D>>::new());
        for proposal in self.passes[pass].proposals(&self.head, &hints) {
            let kind = self.head.document.kind_of(proposal.edit()?);
            kinds.entry(kind).or_default().push(proposal.clone());
        }
        kinds.retain(|kind, _| !tried.contains(kind));
        let fewest = (self.head.counts.instructions / 16).max(2);
        let commonest = kinds.into_iter().max_by_key(|(_, edits)| edits.len());
        commonest.filter(|(_, edits)| edits.len() >= fewest && !self.is_out_of_time())
    }

    fn cutting_passes(&self) -> Vec<usize> {
        let cuts = |it: &Pass<D>| {
            it.reducer.stage == Stage::Code && matches!(it.tactic, Tactic::Together(_))
        };
        (0..self.passes.len()).filter(|pass| cuts(&self.passes[*pass])).collect()
    }

    fn keep_if_interesting(
        &mut self,
        pass: usize,
        version: Arc<Version<D>>,
        answer: Answer,
    ) -> Result<(), J::Error> {
        if answer.is_interesting() {
            self.tally(self.passes[pass].reducer.name).gains += 1;
            self.accept(version.clone(), answer, (pass, None))?;
            self.move_head(version);
        }
        if self.is_confirmation_due() {
            self.confirm_best()?;
        }
        Ok(())
    }

    fn edit_model(&mut self, end: End) -> Result<(), J::Error> {
        let is_small = self.head.counts.instructions <= MOST_MODELLED_INSTRUCTIONS;
        if !is_small || !matches!(self.trust, Trust::Both { .. }) {
            return Ok(());
        }
        let Some(chain) = self.find_chain(end)? else { return Ok(()) };
        let keys = chain.edits[..chain.cut].iter().map(|it| it.key).collect();
        let texts = [&self.head, &chain.model].map(|it| it.document.print());
        let bar = chain.model_time.mul_f64(KEPT_TIME);
        let lens = Lens::new((self.passes[chain.pass].tactic, keys), [&texts[0], &texts[1]], bar);
        self.enter(Phase::Model(lens));
        for _ in 0..MOST_TRIES {
            self.run_stages(&[Stage::Code])?;
            if self.confirm_best()? {
                break;
            }
        }
        self.enter(Phase::FullSize);
        Ok(())
    }

    /// Cuts off as much of one end as the hang can spare. False if no tactic cuts there.
    fn shorten(&mut self, end: End) -> Result<bool, J::Error> {
        let Some(mut chain) = self.find_chain(end)? else { return Ok(false) };
        let (mut holds, mut fails, mut best) = (0, chain.cut, None);
        while fails - holds > (chain.edits.len() / PRECISION).max(1) && !self.is_out_of_time() {
            let cut = holds.midpoint(fails);
            let candidate = self.cut_off(&chain.edits[..cut]);
            let so_far = best.as_ref().map_or(&self.head, |(version, _)| version);
            if candidate.size >= so_far.size {
                holds = cut;
                continue;
            }
            let ruling = self.time(chain.pass, &candidate, Care::Uncut)?;
            chain.samples.extend(self.sample(chain.edits.len() - cut, &candidate, &ruling));
            match ruling.answer {
                answer if answer.is_interesting() => {
                    (holds, best) = (cut, Some((candidate, answer)))
                }
                _ => fails = cut,
            }
        }
        let growth = Growth::fit(&chain.samples);
        if growth.law != Law::Finite && growth.points.len() >= self.growth.points.len() {
            self.growth = growth;
        }
        if let Some((version, answer)) = best {
            self.keep_if_interesting(chain.pass, version, answer)?;
        }
        Ok(true)
    }

    /// The first tactic that makes a model of the head by cutting at this end.
    fn find_chain(&mut self, end: End) -> Result<Option<Chain<D>>, J::Error> {
        // The very end of a chain is often what keeps the rest of it alive.
        let spared: &[usize] = if matches!(end, End::Back) { &[0, 1, 2] } else { &[0] };
        let hints = self.hints();
        for eighths in spared {
            for pass in self.cutting_passes() {
                let mut edits = self.passes[pass].proposals(&self.head, &hints).clone();
                if matches!(end, End::Back) {
                    edits.truncate(edits.len() - edits.len() * eighths / 8);
                    edits.reverse();
                }
                if let Some(chain) = self.bisect_for_model(pass, edits)? {
                    return Ok(Some(chain));
                }
            }
        }
        Ok(None)
    }

    fn bisect_for_model(
        &mut self,
        pass: usize,
        edits: Chunk<D>,
    ) -> Result<Option<Chain<D>>, J::Error> {
        let (longest, mut samples, mut found) = (self.model_time(), Vec::new(), None);
        let (mut slow, mut quick) = (0, edits.len());
        while quick - slow > 1 && !self.is_out_of_time() {
            let cut = slow.midpoint(quick);
            let model = self.cut_off(&edits[..cut]);
            // Edits that leave the chain in place only weaken it, in ways that no model shows.
            if model.counts.instructions == self.head.counts.instructions {
                slow = cut;
                continue;
            }
            let ruling = self.time(pass, &model, Care::Outlast(longest))?;
            *(if ruling.answer.is_interesting() { &mut slow } else { &mut quick }) = cut;
            if let Some(sample) = self.sample(edits.len() - cut, &model, &ruling) {
                samples.push(sample);
                found = Some((cut, model, sample.cpu));
                if sample.cpu >= longest / 2 {
                    break;
                }
            }
        }
        let Some((cut, model, model_time)) = found else { return Ok(None) };
        // Its time must go where the hang's does.
        let is_alike =
            self.time(pass, &model, Care::Outlast(model_time * 2 / 3))?.answer.is_interesting();
        Ok(is_alike.then_some(Chain { pass, edits, cut, model, model_time, samples }))
    }

    fn model_time(&self) -> Duration {
        let [least, most] = MODEL_TIME;
        let Cost::Timeout { timeout, .. } = self.bench.judge.cost() else { return least };
        (timeout / 4).clamp(least, most).min(timeout / 2)
    }

    /// `None` unless the run ended, and took long enough to be more than LLVM's usual work.
    fn sample(&self, length: usize, version: &Version<D>, ruling: &Ruling) -> Option<Sample> {
        let cpu = ruling.ended_in.filter(|cpu| *cpu >= self.model_time() / 4)?;
        Some(Sample { length, instructions: version.counts.instructions, cpu })
    }

    fn cut_off(&self, edits: &[Arc<Proposal<D>>]) -> Arc<Version<D>> {
        let edits: Vec<_> = edits.iter().filter_map(|it| it.edit()).collect();
        self.bench.version(self.head.document.apply(&edits, Cleanup::Thorough))
    }

    fn time(&mut self, pass: usize, version: &Version<D>, care: Care) -> Result<Ruling, J::Error> {
        let (name, start) = (self.passes[pass].reducer.name, Instant::now());
        let ruling =
            self.bench.judge.guess(&version.document.print(), care, &J::Ticket::default())?;
        let attempt = Attempt {
            answer: Answer::No,
            tests: 1,
            oracle: start.elapsed(),
            ..Attempt::untested()
        };
        self.count(name, &attempt, start.elapsed())?;
        self.observer.tested(name, self.history.best().counts);
        Ok(ruling)
    }
}
