//! Gives an input what its last run lacked, so that the next run goes further.

use std::rc::Rc;

use super::values::{MOST_OBJECTS, Pointing, Values};
use crate::input::{Data, Input, Object, Part, Reply, Target, Write};
use crate::shape::Class;
use crate::trace::{Extent, Field, LARGEST_OBJECT, Trace, Want};

/// Only so much of a large variable is made up.
pub(super) const LARGEST_VARIABLE: usize = 4096;
/// A field of a struct is at most this far from the pointer to it.
const NEAR: u64 = 4096;

pub(super) struct Completion<'s> {
    pub values: &'s mut Values,
    pub pointer_size: usize,
    /// Whether objects are to be no larger and no better aligned than the run needs.
    pub is_exact: bool,
}

impl Completion<'_> {
    /// Whether anything changed. `is_defined` says whether the run was.
    pub fn apply(&mut self, input: &mut Rc<Input>, trace: &Trace, is_defined: bool) -> bool {
        let mut changed = false;
        for field in trace.hints.fields.iter().filter(|it| it.scalar.class == Class::Pointer) {
            let is_open =
                |data: &Data| data.pointer_at(field.at).is_none() && data.free_at(field.at) == 0;
            if input.part(&field.part).is_some_and(is_open) {
                changed |= self.point(Rc::make_mut(input), field, Pointing::ANY);
            }
        }
        // What went wrong after a pointer that was not one says nothing.
        let had_pointers = !changed;
        for want in &trace.wants {
            changed |= match want {
                Want::Address(_) | Want::InRange(..) | Want::SameObject(_)
                    if is_defined || !had_pointers =>
                {
                    false
                }
                want => self.grant(input, trace, want).unwrap_or(false),
            };
        }
        let is_sized =
            |index| trace.wants.iter().any(|it| matches!(it, Want::Size(own, _) if *own == index));
        for (index, extent) in trace.extents.iter().enumerate() {
            changed |= self.grow(input, index, *extent, is_sized(index));
        }
        if !changed && !is_defined && self.values.chance(30) {
            changed = self
                .values
                .pick(&trace.hints.compared_objects)
                .is_some_and(|pair| self.join(input, *pair, trace));
        }
        changed
    }

    fn point(&mut self, input: &mut Input, field: &Field, kind: Pointing) -> bool {
        let pointer = self.values.pointer(input, field.at, field.scalar, kind);
        input.part_mut(&field.part).map(|it| it.set_pointer(pointer)).is_some()
    }

    fn grant(&mut self, input: &mut Rc<Input>, trace: &Trace, want: &Want) -> Option<bool> {
        let fields = trace.hints.fields.iter().rev();
        match *want {
            Want::Address(address) if input.objects.len() < MOST_OBJECTS => {
                let is_base = |field: &&Field| {
                    let is_null = |data: &Data| {
                        data.pointer_at(field.at).is_none_or(|it| it.target == Target::Null)
                    };
                    field.scalar.width as usize == self.pointer_size * 8
                        && input.part(&field.part).is_some_and(is_null)
                        && read(input, field).is_some_and(|it| address.wrapping_sub(it) < NEAR)
                };
                let field =
                    fields.filter(is_base).min_by_key(|it| it.scalar.class != Class::Pointer)?;
                Some(self.point(Rc::make_mut(input), field, Pointing::NEW))
            }
            Want::Address(_) => None,
            Want::InRange(value, (from, to)) => {
                let field = fields
                    .filter(|it| it.scalar.class == Class::Integer)
                    .find(|it| read(input, it) == Some(value))?;
                let count = to.wrapping_sub(from).clamp(1, 8);
                write(Rc::make_mut(input), field, from.wrapping_add(self.values.rng.u128(..count)));
                Some(true)
            }
            Want::SameObject(pair) => Some(self.join(input, pair, trace)),
            Want::Function(index) => {
                trace.extents.get(index).filter(|it| it.high == 0)?;
                let input = Rc::make_mut(input);
                let numbers = input.pointers_mut().filter_map(|it| {
                    if let Target::Callback(number) = it.target { Some(number) } else { None }
                });
                let callback = Target::Callback(numbers.max().map_or(1, |it| it.saturating_add(1)));
                let pointers = input.pointers_mut().filter(|it| it.target == Target::Object(index));
                Some(pointers.map(|it| (it.target, it.offset) = (callback.clone(), 0)).count() > 0)
            }
            Want::Size(index, size) => {
                let old = input.objects.get(index)?.data.bytes.len();
                let is_other = size != old as u64 && (1..=LARGEST_OBJECT as u64).contains(&size);
                is_other
                    .then(|| self.resize(Rc::make_mut(input), index, size as usize))
                    .map(|()| true)
            }
            Want::Variable(ref name, size)
                if input.objects.iter().all(|it| it.global.as_ref() != Some(name)) =>
            {
                let most = if input.is_native { LARGEST_OBJECT as usize } else { LARGEST_VARIABLE };
                let data = Data::of(self.values.filler(size.min(most), input.big_endian));
                Rc::make_mut(input).objects.push(Object {
                    global: Some(name.clone()),
                    alignment: 1,
                    data,
                });
                Some(true)
            }
            Want::Variable(..) => None,
            Want::Reply(ref callee, turn, ref shape) => {
                (input.replies.get(&**callee).map_or(0, Vec::len) <= turn).then_some(())?;
                let input = Rc::make_mut(input);
                let result =
                    self.values.value(shape, input, Pointing { may_alias: false, ..Pointing::ANY });
                let replies = input.replies.entry(callee.to_string()).or_default();
                let writes = replies.last().map(|it| it.writes.clone()).unwrap_or_default();
                replies.push(Reply { result, writes });
                Some(true)
            }
            Want::Write(ref part, size) => {
                Some(set_write(Rc::make_mut(input), part, size, self.values))
            }
        }
    }

    fn resize(&mut self, input: &mut Input, index: usize, size: usize) {
        let data = &mut input.objects[index].data;
        let more = self.values.filler(size.saturating_sub(data.bytes.len()), input.big_endian);
        data.bytes.extend(more);
        data.truncate(size);
    }

    fn grow(
        &mut self,
        input: &mut Rc<Input>,
        index: usize,
        extent: Extent,
        is_sized: bool,
    ) -> bool {
        let Some(object) = input.objects.get(index).filter(|it| it.global.is_none()) else {
            return false;
        };
        let size = object.data.bytes.len() as i64;
        let is_short = !is_sized && (extent.high > size || extent.low < 0);
        if !is_short && extent.alignment <= object.alignment {
            return false;
        }
        let input = Rc::make_mut(input);
        let alignment =
            input.objects[index].alignment.max(extent.alignment.min(LARGEST_OBJECT as u64));
        input.objects[index].alignment = alignment;
        if is_short && extent.high > size {
            let roomy = (extent.high.max(size * 2) + 32).min(LARGEST_OBJECT);
            self.resize(input, index, if self.is_exact { extent.high } else { roomy } as usize);
        }
        if is_short && extent.low < 0 && size < LARGEST_OBJECT {
            let room =
                extent.low.unsigned_abs().max(if self.is_exact { 0 } else { size as u64 / 2 });
            let count = room.next_multiple_of(alignment.max(1));
            input.objects[index].data.prepend(self.values.filler(count as usize, input.big_endian));
            let pointers = input.pointers_mut().filter(|it| it.target == Target::Object(index));
            pointers.for_each(|it| it.offset = it.offset.wrapping_add(count as i64));
        }
        true
    }

    fn join(&mut self, input: &mut Rc<Input>, [end, start]: [usize; 2], trace: &Trace) -> bool {
        let is_used = |index: usize| trace.extents.get(index).is_some_and(|it| it.high > 0);
        let pair = if is_used(end) && !is_used(start) { [start, end] } else { [end, start] };
        join(Rc::make_mut(input), pair, self.values)
    }
}

/// Moves the pointers into one object to a little after those into another.
pub(super) fn join(input: &mut Input, [end, start]: [usize; 2], values: &mut Values) -> bool {
    let is_variable = input.objects.get(end).is_some_and(|it| it.global.is_some());
    let [end, start] = if is_variable { [start, end] } else { [end, start] };
    let distance = if values.chance(30) { 0 } else { values.distance() };
    let into_start = input.pointers_mut().filter(|it| it.target == Target::Object(start));
    let offset = into_start.map(|it| it.offset).max().unwrap_or(0).wrapping_add(distance);
    let moved = input.pointers_mut().filter(|it| it.target == Target::Object(end));
    moved.map(|it| (it.target, it.offset) = (Target::Object(start), offset)).count() > 0
}

/// Has a reply write so many new bytes through an argument.
pub(super) fn set_write(input: &mut Input, part: &Part, size: usize, values: &mut Values) -> bool {
    let Part::Write(callee, turn, argument) = part else { return false };
    let data = Data::of(values.filler(size, input.big_endian));
    let replies = input.replies.entry(callee.to_string()).or_default();
    if replies.is_empty() {
        replies.push(Reply::default());
    }
    let Some(reply) = replies.get_mut(*turn) else { return false };
    reply.writes.retain(|it| it.argument != *argument);
    reply.writes.push(Write { argument: *argument, offset: 0, data });
    true
}

/// A field of at most 64 bits.
pub(super) fn read(input: &Input, Field { part, at, scalar }: &Field) -> Option<u64> {
    let data = input.part(part).filter(|_| scalar.width <= 64)?;
    Some(data.number(*at..at + scalar.width.div_ceil(8) as usize, input.big_endian))
}

pub(super) fn write(input: &mut Input, Field { part, at, scalar }: &Field, value: u128) {
    let big_endian = input.big_endian;
    input
        .part_mut(part)
        .into_iter()
        .for_each(|it| it.set_number(*at, scalar.width, value, big_endian));
}

/// Cuts each object down to what the run needed of it.
pub(super) fn tighten(input: &mut Input, extents: &[Extent]) {
    for (object, extent) in input.objects.iter_mut().zip(extents).filter(|it| it.0.global.is_none())
    {
        object.data.truncate(extent.high.max(1) as usize);
        object.alignment = extent.alignment.max(1);
    }
}
