//! Loads and stores of every type.

use super::State;
use crate::code::{Slot, Transfer};
use crate::compute::repack;
use crate::halt::{Step, ensure, undefined};
use crate::lane::{Cause, Cell, Flaw, Lane};
use crate::memory::{Access, Place};
use crate::shape::{Form, Scalar, Shape};

impl State<'_> {
    #[inline]
    pub(super) fn load(&mut self, transfer: &Transfer, to: Slot) -> Step {
        let Transfer { pointer, ref shape, alignment, tag } = *transfer;
        let pointer = self.registers[pointer];
        let place =
            self.memory.reach(pointer, shape.stored, alignment, Access::Load, &mut self.context)?;
        let may_alias = self.load_as(place, shape.stored as usize, tag)?;
        let State { memory, context, registers, shapes, .. } = self;
        let object = &memory.objects[place.slot];
        if !object.feeds.is_empty() {
            object.trace_load(place, shape, context);
        }
        // LLVM may merge such a load with its neighbours, which then are poison too.
        ensure(may_alias || !context.is_reference_alone(), || {
            undefined("a read breaks strict aliasing (`!tbaa`)")
        })?;
        if object.dormant || !may_alias {
            let cause = if object.dormant { Cause::Lifetime } else { Cause::Aliasing };
            registers.put(to, (0..shape.cells).map(|_| Lane::poison(cause, context.site)));
        } else if let Form::Scalar(Scalar { width: width @ ..=64, .. }) = shape.form {
            registers[to] = object.read(place.offset, width, &shapes.layout, context);
        } else {
            let mut cells = Vec::with_capacity(shape.cells as usize);
            self.read(place, shape, &mut cells);
            self.registers.put(to, cells);
        }
        if self.context.is_reference_alone() {
            self.spread_odd_widths(shape, to);
        }
        Ok(())
    }

    /// A backend takes the bits above an `i1` in memory for zeros. If no store of that type made
    /// them so, not even those of its extension can be relied on.
    fn spread_odd_widths(&mut self, shape: &Shape, mut slot: Slot) {
        shape.each_scalar(&mut |scalar| {
            for _ in 0..scalar.cells() {
                let cell = &mut self.registers[slot];
                if cell.mark.flaw != Flaw::None
                    && !cell.is_poison()
                    && !scalar.width.is_multiple_of(8)
                {
                    *cell = Lane::poison(Cause::Uninitialised, self.context.site);
                }
                slot = slot.plus(1);
            }
        });
    }

    #[inline]
    pub(super) fn store(&mut self, transfer: &Transfer, value: Slot) -> Step {
        let Transfer { pointer, ref shape, alignment, tag } = *transfer;
        let (pointer, size) = (self.registers[pointer], shape.stored as usize);
        let place = self.memory.reach(
            pointer,
            shape.stored,
            alignment,
            Access::Write,
            &mut self.context,
        )?;
        self.store_as(place, size, tag)?;
        let State { memory, context, registers, shapes, .. } = self;
        let object = &mut memory.objects[place.slot];
        if let Form::Scalar(Scalar { width: width @ ..=64, .. }) = shape.form {
            return object.write(place.offset, width, registers[value], &shapes.layout, context);
        }
        // The padding of an aggregate becomes undefined.
        object.forget(place.offset, size);
        let cells = Vec::from_iter(registers.cells(value, shape.cells));
        self.store_as(place, size, tag)?;
        self.write(place, shape, &cells)
    }

    /// `llvm.experimental.memset.pattern`. The transfer's pointer is a copy, which moves on.
    pub(super) fn store_pattern(&mut self, transfer: &Transfer, value: Slot, count: Slot) -> Step {
        for _ in 0..self.context.observe(&self.registers[count], "the length of a `memset`")? {
            self.context.spend(1 + u64::from(transfer.shape.cells) / 4)?;
            self.store(transfer, value)?;
            let pointer = &mut self.registers[transfer.pointer];
            *pointer = pointer.plus(transfer.shape.size);
        }
        Ok(())
    }

    /// Appends the cells of a value.
    pub fn read(&self, place: Place, shape: &Shape, cells: &mut Vec<Cell>) {
        let Ok((scalar, lanes)) = shape.lanes() else {
            return shape.members().for_each(|member| {
                let offset = place.offset + member.offset as usize;
                self.read(Place { offset, ..place }, &member.shape, cells);
            });
        };
        let (unit, units) = scalar.in_memory(lanes);
        let (object, layout) = (&self.memory.objects[place.slot], &self.shapes.layout);
        let read =
            |(offset, width)| object.read(place.offset + offset, width, layout, &self.context);
        let stored = pieces(unit, units, layout.big_endian).map(read);
        match unit == scalar {
            true => cells.extend(stored),
            false => cells.extend(repack(
                &Vec::from_iter(stored),
                unit,
                scalar,
                layout,
                self.context.site,
            )),
        }
    }

    pub fn write(&mut self, place: Place, shape: &Shape, cells: &[Cell]) -> Step {
        let Ok((scalar, lanes)) = shape.lanes() else {
            return shape.members().try_for_each(|member| {
                let offset = place.offset + member.offset as usize;
                let cells = &cells[member.first_cell as usize..][..member.shape.cells as usize];
                self.write(Place { offset, ..place }, &member.shape, cells)
            });
        };
        let (unit, units) = scalar.in_memory(lanes);
        let (object, layout) = (&mut self.memory.objects[place.slot], &self.shapes.layout);
        let packed =
            (unit != scalar).then(|| repack(cells, scalar, unit, layout, self.context.site));
        let mut pieces =
            pieces(unit, units, layout.big_endian).zip(packed.as_deref().unwrap_or(cells));
        pieces.try_for_each(|((offset, width), cell)| {
            object.write(place.offset + offset, width, *cell, layout, &mut self.context)
        })
    }

    /// Reads an integer or a pointer for the library.
    pub fn read_word(&mut self, pointer: Cell, width: u32) -> Step<Cell> {
        let place =
            self.memory.reach(pointer, (width / 8).into(), 1, Access::Read, &mut self.context)?;
        if self.context.is_reference_alone() {
            let shape = self.shapes.single(Scalar::integer(width));
            self.memory.objects[place.slot].trace_load(place, &shape, &mut self.context);
        }
        Ok(self.memory.objects[place.slot].read(
            place.offset,
            width,
            &self.shapes.layout,
            &self.context,
        ))
    }

    pub fn write_word(&mut self, pointer: Cell, width: u32, value: Cell) -> Step {
        let place =
            self.memory.reach(pointer, (width / 8).into(), 1, Access::Write, &mut self.context)?;
        let object = &mut self.memory.objects[place.slot];
        object.clear_tags(place.offset, width as usize / 8);
        object.write(place.offset, width, value, &self.shapes.layout, &mut self.context)
    }
}

/// The offset and the width of each cell.
fn pieces(unit: Scalar, units: u32, big_endian: bool) -> impl Iterator<Item = (usize, u32)> {
    let size = unit.width.div_ceil(8);
    (0..units).flat_map(move |index| {
        (0..).zip(unit.limbs()).map(move |(limb, width)| {
            let within = if big_endian { size - limb * 8 - width.div_ceil(8) } else { limb * 8 };
            ((index * size + within) as usize, width)
        })
    })
}
