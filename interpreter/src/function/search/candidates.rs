//! Which input the search tries next, and which it keeps to change later.

use std::rc::Rc;

use super::Search;
use crate::compute::format::from_host;
use crate::function::check::MOST_STEPS;
use crate::function::complete::write;
use crate::function::fit::fitted;
use crate::function::mutate::Mutator;
use crate::input::Input;
use crate::shape::Class;
use crate::trace::{Comparison, Hints};

/// An input may take so many steps, and a few may take more. Slow ones seldom show more.
const USUAL_STEPS: u64 = 6_000;
const STEPS_OF_A_WORK_ITEM: u64 = 1_000;
const LARGEST_CORPUS: usize = 1024;

pub(super) struct Candidate {
    pub input: Rc<Input>,
    pub steps: u64,
    pub is_exact: bool,
}

pub(super) struct Kept {
    pub input: Rc<Input>,
    hints: Hints,
    pub steps: u64,
    /// The work spent on its offspring. The entry with less is picked.
    pub spent: u64,
}

impl Search<'_> {
    /// The next input, and the entry of the corpus that it comes from.
    pub(super) fn next_candidate(&mut self) -> (Candidate, Option<usize>) {
        self.fill_pool();
        if let Some(candidate) = self.queue.pop() {
            return (candidate, None);
        }
        let (entry, values) = (self.reference.entry.clone(), &mut self.values);
        let is_lost = self.statistics.compared == 0;
        values.vary(is_lost);
        let mut mutator = Mutator { values, entry: &entry };
        let is_native = self.reference.is_native();
        let (input, parent, steps) = if let Some(start) = self.starts.pop() {
            (self.carry_over(start), None, MOST_STEPS)
        } else if self.corpus.is_empty()
            || self.statistics.tried < 8
            || mutator.values.chance(if is_lost { 30 } else { 4 })
        {
            (mutator.fresh(is_native), None, 0)
        } else {
            let [a, b] = [(); 2].map(|()| mutator.values.rng.usize(..self.corpus.len()));
            let lesser = if self.corpus[a].spent < self.corpus[b].spent { a } else { b };
            let index = if mutator.values.chance(12) { 0 } else { lesser };
            let Kept { input, hints, steps, .. } = &self.corpus[index];
            let mut input = Input::clone(input);
            mutator.mutate(&mut input, hints);
            (input, Some(index), steps * 3 / 2)
        };
        let usual = USUAL_STEPS
            + input.grid.map_or(0, |it| it.work_items().saturating_mul(STEPS_OF_A_WORK_ITEM));
        let factor =
            if self.values.rng.u32(..if is_lost { 16 } else { 128 }) == 0 { 32 } else { 1 };
        let steps = steps.max(usual.saturating_mul(factor)).min(MOST_STEPS);
        (Candidate { input: Rc::new(input), steps, is_exact: steps == MOST_STEPS }, parent)
    }

    /// Also queues the input with each suggested value in its new arguments.
    fn carry_over(&mut self, start: Input) -> Input {
        let entry = self.reference.entry.clone();
        let (mut input, missing) = fitted(&start, &entry);
        input.is_native = self.reference.is_native();
        if input.is_native {
            input.arguments.iter_mut().for_each(|it| it.data.poison.clear());
        }
        let mut mutator = Mutator { values: &mut self.values, entry: &entry };
        missing.iter().for_each(|index| mutator.make_argument(&mut input, *index));
        for turn in (0..self.suggested.len().min(256) * missing.len().min(4)).rev() {
            let mut variant = input.clone();
            for index in &missing {
                let data = &mut variant.arguments[*index].data;
                entry.parameters[*index].shape.each_field(0, &mut |at, scalar| {
                    let any = self.values.rng.usize(..self.suggested.len());
                    let value =
                        self.suggested[if turn < self.suggested.len() { turn } else { any }];
                    if scalar.class != Class::Pointer {
                        data.set_number(at, scalar.width, value.into(), entry.big_endian);
                    }
                });
            }
            self.queue.push(Candidate {
                input: Rc::new(variant),
                steps: MOST_STEPS / 64,
                is_exact: false,
            });
        }
        input
    }

    /// Small whole numbers are rounded by nothing, so they leave LLVM no choice.
    pub(super) fn queue_exact_floats(&mut self, input: &Input) {
        let mut exact = input.clone();
        for field in &self.reference.trace().hints.fields {
            if let Class::Float(kind) = field.scalar.class {
                write(&mut exact, field, from_host(kind, self.values.rng.i8(-4..5).into()));
            }
        }
        if exact != *input && self.values.rng.bool() {
            let steps = 2 * self.reference.steps();
            self.queue.push(Candidate { input: Rc::new(exact), steps, is_exact: false });
        }
    }

    fn fill_pool(&mut self) {
        let runners = [Some(&self.reference), self.output.as_ref().map(|it| &it.runner)];
        for (runner, count) in runners.into_iter().flatten().zip(&mut self.pooled) {
            let new =
                runner.constants().iter().skip(std::mem::replace(count, runner.constants().len()));
            new.filter(|it| it.is_known()).for_each(|it| self.values.add(it.bits));
        }
    }

    pub(super) fn keep(
        &mut self,
        input: &Rc<Input>,
        is_new: bool,
        is_defined: bool,
        has_output_run: bool,
    ) {
        let mut hints = self.reference.trace().hints.clone();
        if let Some(output) = self.output.as_ref().filter(|_| has_output_run) {
            let theirs = output.runner.trace().hints.comparisons.iter();
            let is_other =
                |it: &&Comparison| hints.comparisons.iter().all(|own| own.operands != it.operands);
            let others = Vec::from_iter(
                theirs.filter(is_other).map(|it| Comparison { fields: usize::MAX, ..*it }),
            );
            hints.comparisons.extend(others);
        }
        // A new entry gets a head start, and an undefined one a smaller share.
        let least = self.corpus.iter().skip(1).map(|it| it.spent).min().unwrap_or(0);
        let spent = if is_defined { least / 2 } else { least * 2 + USUAL_STEPS };
        let steps = if is_defined { self.reference.steps() } else { 0 };
        let kept = Kept { input: input.clone(), hints, steps, spent };
        match self.corpus.len() {
            0 => self
                .corpus
                .extend([Kept { input: input.clone(), hints: kept.hints.clone(), ..kept }, kept]),
            _ if !is_new => self.corpus[0] = kept,
            LARGEST_CORPUS => self.corpus[self.values.rng.usize(1..LARGEST_CORPUS)] = kept,
            _ => self.corpus.push(kept),
        }
    }
}
