//! Makes an input from nothing, or from one whose run is known.

#![expect(clippy::match_overlapping_arm, reason = "each arm is a share of what the earlier leave")]

use super::complete::{join, read, set_write, write};
use super::fit::fitted;
use super::values::{MOST_OBJECTS, Pointing, Values};
use crate::gpu::Launch;
use crate::input::{Grid, Input, Order, Part, Pointer, Target};
use crate::machine::alone::Entry;
use crate::shape::Class;
use crate::trace::{Comparison, Field, Hints};
use crate::word::{Word, signed};

pub(super) struct Mutator<'s> {
    pub values: &'s mut Values,
    pub entry: &'s Entry,
}

impl Mutator<'_> {
    pub fn fresh(&mut self, is_native: bool) -> Input {
        let (mut input, missing) = fitted(&Input { is_native, ..Input::default() }, self.entry);
        missing.into_iter().for_each(|index| self.make_argument(&mut input, index));
        self.change_grid(&mut input);
        input
    }

    pub fn make_argument(&mut self, input: &mut Input, index: usize) {
        let parameter = &self.entry.parameters[index];
        let kind =
            Pointing { may_be_null: parameter.may_be_null, may_alias: !parameter.is_noalias };
        input.arguments[index].data = self.values.value(&parameter.shape, input, kind);
    }

    /// `hints` are from the run of `input`.
    pub fn mutate(&mut self, input: &mut Input, hints: &Hints) {
        if input.objects.len() > MOST_OBJECTS / 2 && self.values.chance(25) {
            return forget_unread(input, hints);
        }
        let mut left = [1, 1, 1, 2, 2, 3, 5][self.values.rng.usize(..7)];
        for _ in 0..16 {
            left -= u32::from(self.change(input, hints).is_some());
            if left == 0 {
                break;
            }
        }
        input.prune();
    }

    fn change(&mut self, input: &mut Input, hints: &Hints) -> Option<()> {
        match self.values.rng.u8(..100) {
            ..28 => {
                let comparison = self.values.pick(&hints.comparisons)?;
                self.follow(input, comparison, &hints.fields)?
            }
            ..56 => {
                let field = self.number_field(input, hints)?;
                write(input, field, self.values.number(field.scalar));
            }
            ..62 => {
                let field = self.number_field(input, hints)?;
                let (old, bit) =
                    (read(input, field)?, 1 << self.values.rng.u32(..field.scalar.width));
                let near = [
                    old.wrapping_add(1),
                    old.wrapping_sub(1),
                    old ^ bit,
                    old.wrapping_neg(),
                    old / 2,
                ];
                write(input, field, (*self.values.pick(&near)?).into());
            }
            ..66 => {
                let (from, to) =
                    (self.number_field(input, hints)?, self.number_field(input, hints)?);
                write(input, to, read(input, from)?.into());
            }
            ..78 => {
                let (share, spares_arguments) =
                    (*self.values.pick(&[15, 50, 100])?, self.values.rng.bool());
                for field in &hints.fields {
                    let is_spared = spares_arguments && matches!(field.part, Part::Argument(_));
                    if !is_spared && is_number(input, field) && self.values.chance(share) {
                        write(input, field, self.values.number(field.scalar));
                    }
                }
            }
            ..88 => self.change_pointer(input, hints)?,
            ..92 => {
                let (part, room) = self.values.pick(&hints.writable)?;
                let size = *self.values.pick(&[4, 8, 32, *room])?;
                set_write(input, part, size.min(*room), self.values).then_some(())?
            }
            ..94 => {
                let [a, b] = *self.values.pick(&hints.compared_objects)?;
                let pair = if self.values.rng.bool() { [a, b] } else { [b, a] };
                (a.max(b) < input.objects.len() && join(input, pair, self.values)).then_some(())?
            }
            ..95 => {
                let Field { part, at, scalar } = self.values.pick(&hints.fields)?;
                let may_be =
                    matches!(part, Part::Argument(it) if self.entry.parameters[*it].may_be_poison);
                (may_be && !input.is_native && !self.entry.is_kernel).then_some(())?;
                input.part_mut(part)?.set_poison(*at..at + scalar.width.div_ceil(8) as usize);
            }
            _ => self.change_grid(input)?,
        }
        Some(())
    }

    /// Arguments come first, and count for more than each of the many words of an array.
    fn number_field<'h>(&mut self, input: &Input, hints: &'h Hints) -> Option<&'h Field> {
        let most = if self.values.chance(30) { 4 + input.arguments.len() } else { usize::MAX };
        let fields = &hints.fields[..most.min(hints.fields.len())];
        (0..4).find_map(|_| self.values.pick(fields).filter(|it| is_number(input, it)))
    }

    /// Tries to make the operands of a comparison equal, or just not.
    fn follow(
        &mut self,
        input: &mut Input,
        comparison: &Comparison,
        fields: &[Field],
    ) -> Option<()> {
        let (Comparison { mut operands, scalar, .. }, width) =
            (*comparison, comparison.scalar.width);
        let fields = &fields[..comparison.fields.min(fields.len())];
        let is_source = |field: &Field, value: u64| {
            let common = u64::mask(field.scalar.width.min(width));
            is_number(input, field)
                && read(input, field).is_some_and(|it| (it ^ value) & common == 0)
        };
        if self.values.rng.bool() {
            operands.reverse();
        }
        let nudge = *self.values.pick(&[0, 0, 0, 1, -1])?;
        // An operand is most often a field as it is, and one that was read just before.
        for [from, to] in [operands, [operands[1], operands[0]]] {
            let mut sources = fields.iter().rev().filter(|it| is_source(it, from));
            if let Some(field) = sources.clone().find(|_| self.values.chance(60)).or(sources.next())
                && self.values.chance(85)
            {
                write(input, field, (i128::from(signed(to, width)) + nudge) as u128);
                return Some(());
            }
        }
        // Otherwise it may be a sum, a multiple or some bits of one.
        let recent = if self.values.rng.bool() { fields.len().saturating_sub(3) } else { 0 };
        let field = self.values.pick(&fields[recent..]).filter(|it| is_number(input, it))?;
        let ([a, b], old) = (operands, read(input, field)?);
        let gap = signed(b.wrapping_sub(a) & u64::mask(width), width).wrapping_add(nudge as i64);
        let any = self.values.rng.u32(..field.scalar.width);
        let by = *self.values.pick(&[any, any, any & !7, 1, 2, 3])?;
        let new = match self.values.rng.u8(..8) {
            _ if scalar.class != Class::Integer => b,
            ..3 => old.wrapping_add_signed(gap),
            3 => old ^ a ^ b,
            4 | 5 => old ^ (a ^ b) << by,
            6 => old.wrapping_add_signed(gap << by),
            _ => old.wrapping_add_signed(gap >> by),
        };
        write(input, field, new.into());
        Some(())
    }

    fn change_pointer(&mut self, input: &mut Input, hints: &Hints) -> Option<()> {
        let is_pointer = |field: &&Field| !is_number(input, field);
        let field = (0..4).find_map(|_| self.values.pick(&hints.fields).filter(is_pointer))?;
        let (at, size) = (field.at, field.scalar.width as usize / 8);
        let old = input
            .part(&field.part)?
            .pointer_at(at)
            .filter(|it| usize::from(it.size) == size)?
            .clone();
        let pointer = match self.values.rng.u8(..10) {
            ..2 => Pointer::new(at, size, Target::Null, 0),
            ..5 => self.values.pointer(input, at, field.scalar, Pointing::NEW),
            ..7 => self.values.alias(input, at, size),
            ..9 => {
                let other = self.values.pick(&hints.fields)?;
                Pointer {
                    at: old.at,
                    size: old.size,
                    ..input.part(&other.part)?.pointer_at(other.at)?.clone()
                }
            }
            _ if matches!(old.target, Target::Object(_)) => {
                Pointer { offset: self.values.distance(), ..old }
            }
            _ => return None,
        };
        input.part_mut(&field.part).map(|it| it.set_pointer(pointer))
    }

    fn change_grid(&mut self, input: &mut Input) -> Option<()> {
        let launch: Launch = self.entry.launch.filter(|_| self.entry.is_kernel)?;
        let (values, smallest) = (&mut *self.values, launch.smallest());
        let order = [Order::Ascending, Order::Descending, Order::Shuffled(values.rng.u64(..64))];
        let mut grid = Grid { order: *values.pick(&order)?, ..smallest };
        let mut propose = |change: &dyn Fn(&mut Grid)| {
            let mut changed = grid;
            change(&mut changed);
            grid = if launch.allows(&changed) { changed } else { grid };
        };
        let width = *values.pick(&[1, 1, 2, 2, 2, 3, 4, 4, 4, 5, 8, 8, 16, 32, 64, 65])?;
        propose(&|it| it.group_size[0] = width);
        let dimension = values.rng.usize(..3);
        if values.chance(25) {
            propose(&|it| it.groups[0] = 2);
        }
        if values.chance(8) {
            propose(&|it| it.group_size[dimension] *= 2);
        }
        if values.chance(8) {
            propose(&|it| it.groups[dimension] += 1);
        }
        input.grid = Some(grid);
        Some(())
    }
}

fn is_number(input: &Input, field: &Field) -> bool {
    field.scalar.class != Class::Pointer
        && input.part(&field.part).is_some_and(|it| it.pointer_at(field.at).is_none())
}

/// Makes room for new objects, by dropping the pointers that the run did not read.
fn forget_unread(input: &mut Input, hints: &Hints) {
    for (index, object) in input.objects.iter_mut().enumerate() {
        let is_read = |at: u32| {
            hints.fields.iter().any(|it| it.at == at as usize && it.part == Part::Object(index))
        };
        object.data.pointers.retain(|it| is_read(it.at));
    }
    let is_called = |name: &str| {
        hints
            .fields
            .iter()
            .any(|it| matches!(&it.part, Part::Result(callee, _) if **callee == *name))
    };
    input.replies.retain(|name, _| is_called(name));
    input.prune();
}
