//! Takes values and memory out of a run.

use std::sync::Arc;

use ir::ItemKind;

use super::Machine;
use super::record::DEPTH;
use crate::halt::Step;
use crate::input::{Data, Pointer, Target};
use crate::lane::{Cell, Flaw};
use crate::lower::{is_internal, plain_name};
use crate::memory::{Kind, Place};
use crate::shape::Shape;

/// So much is taken of what a pointer leads to, unless it is new memory that the run leaves behind.
const LARGEST_POINTEE: usize = 1024;

impl Machine<'_> {
    /// `depth` is how many pointers, one behind the other, the outside may follow.
    pub(super) fn image_of_value(
        &mut self,
        shape: &Shape,
        cells: &[Cell],
        depth: u32,
    ) -> Step<Data> {
        self.with_scratch(shape, |machine, place| {
            machine.state.write(place, shape, cells)?;
            machine.image(place, shape.stored as usize, depth)
        })
    }

    pub(super) fn image(&mut self, place: Place, size: usize, depth: u32) -> Step<Data> {
        self.state.context.spend(1 + size as u64 / 16)?;
        let (layout, object) = (&self.state.shapes.layout, &self.state.memory.objects[place.slot]);
        let (bytes, unknown) = object.raw();
        let mut data = Data::of(bytes[place.offset..][..size].to_vec());
        let unknown = &unknown[place.offset..][..size];
        if unknown.iter().all(|it| *it == 0) {
            return Ok(data);
        }
        data.free = unknown.to_vec();
        let (mut pointers, mut at) = (Vec::new(), 0);
        while at < size {
            match object.flaw_at(place.offset + at) {
                Flaw::Poison(_) => data.poison.push(at as u32),
                Flaw::Frozen => data.frozen.push(at as u32),
                Flaw::Pointer => {
                    let widths = [64, 32].into_iter().filter(|it| layout.may_be_pointer(*it));
                    let mut read = widths.filter(|it| at + *it as usize / 8 <= size).map(|width| {
                        (
                            object.read(place.offset + at, width, layout, &self.state.context),
                            width as usize / 8,
                        )
                    });
                    if let Some((cell, size)) =
                        read.find(|it| it.0.is_pointer() && self.is_near_its_object(&it.0))
                    {
                        data.free[at..][..size].fill(0xff);
                        pointers.push((at, size, cell));
                        at += size - 1;
                    } else {
                        data.free[at] = 0xff;
                    }
                }
                _ => {}
            }
            at += 1;
        }
        // No address and no choice of this run's is left to tell two records apart.
        data.bytes.iter_mut().zip(&data.free).for_each(|(byte, free)| *byte &= !free);
        for (at, size, cell) in pointers {
            data.pointers.extend(self.pointer(at, size, cell, depth)?);
        }
        Ok(data)
    }

    /// Bytes of two pointers into one object, read as one, are far from it.
    fn is_near_its_object(&self, pointer: &Cell) -> bool {
        let object = self.state.memory.object(pointer);
        object
            .is_some_and(|it| pointer.bits.abs_diff(it.address) <= it.size() + u64::from(u16::MAX))
    }

    fn pointer(&mut self, at: usize, size: usize, cell: Cell, depth: u32) -> Step<Option<Pointer>> {
        let Some(slot) = self.state.memory.slot(&cell) else { return Ok(None) };
        let (memory, object) = (&self.state.memory, &self.state.memory.objects[slot]);
        let offset = cell.bits.wrapping_sub(object.address) as i64;
        let target = match (object.given(), &object.kind) {
            (Some(index), _) if !self.outside.objects[index].is_private => Target::Object(index),
            (_, Kind::Callback(number)) => Target::Callback(*number),
            (_, Kind::Function(symbol) | Kind::Variable { symbol, .. })
                if let Some(item) = self.state.module.item(*symbol)
                    && !is_internal(item)
                    && (!object.mergeable
                        || object.is_writable()
                        || item.kind == ItemKind::Declaration) =>
            {
                Target::Global(plain_name(item.name()))
            }
            _ => Target::Private,
        };
        // An object of the input is recorded whole, unless only this pointer may reach it now.
        let is_behind = match target {
            Target::Private => true,
            Target::Object(_) => {
                depth > 1
                    && object.watch.is_some_and(|it| it.is_written)
                    && !memory.is_readable_outside(slot, 0)
            }
            _ => false,
        };
        let is_heap = matches!(object.kind, Kind::Heap(_));
        let is_read = is_behind
            && depth > 0
            && object.holds(cell.bits, 1)
            && memory.is_readable_outside(slot, cell.mark.view);
        let mut pointer = Pointer::new(
            at,
            size,
            target.clone(),
            if target == Target::Private { 0 } else { offset },
        );
        if is_read {
            let (offset, rest) = (offset as usize, object.size() as usize - offset as usize);
            let is_last = self.frames.is_empty() && depth == DEPTH && is_heap;
            let size = if is_last { rest } else { rest.min(LARGEST_POINTEE) };
            let mut pointee = self.image(Place { slot, offset }, size, depth - 1)?;
            let is_free = |at: &usize| pointee.free.get(*at) == Some(&0xff);
            let last_pointer = pointee.pointers.last().map_or(0, |it| it.bytes().end);
            let kept = (last_pointer..pointee.bytes.len())
                .rfind(|at| !is_free(at))
                .map_or(last_pointer, |it| it + 1);
            pointee.truncate(kept);
            pointer.pointee = (kept > 0).then(|| Arc::new(pointee));
        }
        Ok(Some(pointer))
    }
}
