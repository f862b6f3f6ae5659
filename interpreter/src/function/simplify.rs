//! Makes an input as plain as it can be while it still shows what it should.

use std::rc::Rc;

use ir::{Module, Symbol};

use super::check::{MOST_STEPS, Output};
use super::complete::{read, tighten, write};
use super::fit::fitted;
use super::{Behaviour, Counterexample, MismatchKind, Verdict, check};
use crate::compute::format::from_host;
use crate::input::{Data, Input, Object, Order, Part, Pointer, Reply, Target};
use crate::machine::alone::{Record, Runner};
use crate::shape::Class;
use crate::trace::{Extent, Field};

const MOST_TRIES: usize = 4000;
const MOST_SHIFTED: u64 = 256;
const MOST_WORK: u64 = 20_000_000;

/// Smaller objects, fewer replies and plainer numbers, while the run stays defined and `keeps` agrees.
pub fn simplify(
    module: &Module,
    function: Symbol,
    input: &Input,
    most_tries: usize,
    keeps: &mut dyn FnMut(&Input, &Behaviour) -> bool,
) -> Input {
    let Ok(runner) = Runner::reference(module, function, input.is_native) else {
        return input.clone();
    };
    Simplifier::run(runner, input, most_tries, &mut |input, record, runner| {
        runner.choices() == 0 && keeps(input, &Behaviour::of(module, input, record))
    })
}

/// The counterexample with a simplified input.
pub fn simplified(
    before: &Module,
    after: &Module,
    function: Symbol,
    found: Counterexample,
) -> Counterexample {
    let Ok(runner) = Runner::reference(before, function, found.input.is_native) else {
        return found;
    };
    let Ok(mut output) = Output::new(after, &runner) else { return found };
    // A wrong value convinces more than poison does, so it is not given up.
    let is_as_good = |kind| kind == found.mismatch.kind || kind == MismatchKind::Value;
    let input = Simplifier::run(runner, &found.input, MOST_TRIES, &mut |input, record, runner| {
        let mismatch = output.compare(input, record, runner.steps());
        runner.choices() == 0 && mismatch.is_ok_and(|it| it.is_some_and(|it| is_as_good(it.kind)))
    });
    match check(before, after, function, &input) {
        Verdict::Differs(plainer) if plainer.unproved.len() <= found.unproved.len() => plainer,
        _ => found,
    }
}

type Keeps<'k> = &'k mut dyn FnMut(&Rc<Input>, &Rc<Record>, &Runner) -> bool;

struct Simplifier<'a, 'k> {
    runner: Runner<'a>,
    keeps: Keeps<'k>,
    input: Rc<Input>,
    /// Of the run of `input`.
    fields: Vec<Field>,
    extents: Vec<Extent>,
    tries: usize,
    work: u64,
}

impl Simplifier<'_, '_> {
    fn run(mut runner: Runner, input: &Input, tries: usize, keeps: Keeps) -> Input {
        let input = Rc::new(fitted(input, &runner.entry).0);
        _ = runner.record(&input, MOST_STEPS, 0);
        let (fields, extents) =
            (runner.trace().hints.fields.clone(), runner.trace().extents.clone());
        let mut simplifier = Simplifier { runner, keeps, input, fields, extents, tries, work: 0 };
        simplifier.shift_arrays();
        for _ in 0..3 {
            let before = simplifier.input.clone();
            simplifier.simplify_grid();
            simplifier.simplify_replies();
            simplifier.simplify_objects();
            simplifier.simplify_fields();
            if before == simplifier.input {
                break;
            }
        }
        Rc::unwrap_or_clone(simplifier.input)
    }

    /// Keeps the change if the input still does what it should.
    fn attempt(&mut self, change: impl FnOnce(&mut Input)) -> bool {
        if self.tries == 0 || self.work > MOST_WORK {
            return false;
        }
        let mut input = Input::clone(&self.input);
        change(&mut input);
        input.prune();
        if input == *self.input {
            return false;
        }
        let input = Rc::new(input);
        let record = self.runner.record(&input, MOST_STEPS / 4, 0);
        self.work += self.runner.steps().min(MOST_STEPS) + 100;
        let Ok(record) = record else { return false };
        self.tries -= 1;
        let is_kept = (self.keeps)(&input, &Rc::new(record), &self.runner);
        if is_kept {
            let trace = self.runner.trace();
            (self.input, self.fields, self.extents) =
                (input, trace.hints.fields.clone(), trace.extents.clone());
        }
        is_kept
    }

    fn simplify_grid(&mut self) {
        let Some(launch) = self.runner.entry.launch else { return };
        for at in 0..3 {
            self.attempt(|it| it.grid.iter_mut().for_each(|it| it.groups[at] = 1));
            let least = launch.smallest().group_size[at];
            for size in [1, 2, 4, 8, 16, 32].into_iter().map(|it| it.max(least)) {
                self.attempt(|it| {
                    it.grid
                        .iter_mut()
                        .for_each(|it| it.group_size[at] = it.group_size[at].min(size))
                });
            }
        }
        _ = [Order::Ascending, Order::Descending].into_iter().any(|order| {
            self.input.grid.is_some_and(|it| it.order == order)
                || self.attempt(|it| it.grid.iter_mut().for_each(|it| it.order = order))
        });
    }

    /// Moves what a later work-item reads to the first, so that the arrays can end there.
    fn shift_arrays(&mut self) {
        let items = self.input.grid.map_or(0, |it| it.work_items().min(MOST_SHIFTED)) as usize;
        let fields = self.fields.clone();
        _ = (1..items).rev().any(|skipped| {
            self.attempt(|input| {
                for (index, Object { data, .. }) in input.objects.iter_mut().enumerate() {
                    let field = fields.iter().find(|it| it.part == Part::Object(index));
                    let size = field.map_or(0, |it| skipped * it.scalar.width as usize / 8);
                    if data.pointers.is_empty() {
                        let length = data.bytes.len();
                        data.bytes.drain(..size.min(length));
                        data.bytes.resize(length, 0);
                    }
                }
            })
        });
    }

    fn simplify_replies(&mut self) {
        self.attempt(|it| it.replies.clear());
        for name in Vec::from_iter(self.input.replies.keys().cloned()) {
            let mut change = |change: &dyn Fn(&mut Vec<Reply>)| {
                self.attempt(|it| it.replies.get_mut(&name).into_iter().for_each(change))
            };
            change(&|replies| replies.iter_mut().for_each(|it| it.writes.clear()));
            change(&|replies| replies.truncate(1));
            while change(&|replies| _ = replies.pop()) {}
            for size in [4, 8, 32] {
                change(&|replies| {
                    replies
                        .iter_mut()
                        .flat_map(|it| &mut it.writes)
                        .for_each(|it| it.data.truncate(size))
                });
            }
        }
        Rc::make_mut(&mut self.input).replies.retain(|_, it| !it.is_empty());
    }

    fn simplify_objects(&mut self) {
        let extents = self.extents.clone();
        let shorten = |input: &mut Input, only: Option<usize>| {
            let mut exact = input.clone();
            tighten(&mut exact, &extents);
            for (index, (object, exact)) in input.objects.iter_mut().zip(exact.objects).enumerate()
            {
                let high = extents.get(index).map_or(0, |it| it.high) as usize;
                match object.global {
                    _ if only.is_some_and(|it| it != index) => {}
                    Some(_) if input.is_native => {}
                    Some(_) => object.data.truncate(high),
                    None => object.data = exact.data,
                }
            }
        };
        if !self.attempt(|it| shorten(it, None)) {
            let count = self.input.objects.len();
            // Dropping an object would renumber the others.
            (0..count).for_each(|index| {
                _ = self.input.objects.len() == count && self.attempt(|it| shorten(it, Some(index)))
            });
        }
        let fields = self.fields.clone();
        self.attempt(|input| {
            for (index, object) in input.objects.iter_mut().enumerate() {
                let own = fields.iter().filter(|it| it.part == Part::Object(index));
                let read = Vec::from_iter(
                    own.map(|it| it.at..it.at + it.scalar.width.div_ceil(8) as usize),
                );
                let is_read = |at: usize| read.iter().any(|it| it.contains(&at));
                object.data.pointers.retain(|it| is_read(it.at as usize));
                object
                    .data
                    .bytes
                    .iter_mut()
                    .enumerate()
                    .filter(|it| !is_read(it.0))
                    .for_each(|it| *it.1 = 0);
            }
        });
        for index in (0..self.input.objects.len()).rev() {
            let size = self.input.objects.get(index).map_or(0, |it| it.data.bytes.len());
            self.clear_bytes(index, 0, size);
        }
    }

    /// Zeroes what it can of a range of an object, half by half.
    fn clear_bytes(&mut self, index: usize, start: usize, end: usize) {
        let is_zero =
            |data: &Data| data.bytes.get(start..end).is_none_or(|it| it.iter().all(|it| *it == 0));
        if self.input.objects.get(index).is_none_or(|it| is_zero(&it.data)) {
            return;
        }
        if !self.attempt(|it| it.objects[index].data.bytes[start..end].fill(0)) && end - start > 8 {
            let middle = (start + (end - start) / 2).next_multiple_of(8).min(end - 1);
            self.clear_bytes(index, start, middle);
            self.clear_bytes(index, middle, end);
        }
    }

    fn simplify_fields(&mut self) {
        for index in 0.. {
            let Some(field) = self.fields.get(index).cloned() else { break };
            let Some(data) = self.input.part(&field.part) else { continue };
            if let Some(pointer) = data.pointer_at(field.at).cloned() {
                let null = Pointer { target: Target::Null, offset: 0, ..pointer.clone() };
                // An argument that is not null says more plainly that it does not matter.
                let plainer = [Pointer { offset: 0, ..pointer }, null];
                let count = if matches!(field.part, Part::Argument(_)) { 1 } else { 2 };
                for pointer in plainer.into_iter().take(count) {
                    self.attempt(|it| {
                        it.part_mut(&field.part)
                            .into_iter()
                            .for_each(|it| it.set_pointer(pointer.clone()))
                    });
                }
                continue;
            }
            let old =
                read(&self.input, &field).filter(|_| data.free_at(field.at) == 0).map(u128::from);
            let plain = match field.scalar.class {
                Class::Float(kind) => {
                    [0.0, 1.0, 2.0, -1.0, 0.5, f64::NAN, -f64::NAN].map(|it| from_host(kind, it))
                }
                _ => [0, 1, 2, 3, u128::MAX >> (128 - field.scalar.width.min(128)), 4, 8],
            };
            let is_plain = plain
                .into_iter()
                .any(|value| old == Some(value) || self.attempt(|it| write(it, &field, value)));
            if let Some(mut value) =
                old.filter(|_| !is_plain && field.scalar.class == Class::Integer)
            {
                for shift in (0..field.scalar.width).step_by(4).rev() {
                    let cleared = value & !(0xf << shift);
                    value =
                        if self.attempt(|it| write(it, &field, cleared)) { cleared } else { value };
                }
            }
        }
    }
}
