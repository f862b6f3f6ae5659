//! Instructions and intrinsics that move lanes and members about, or combine them.

use bstr::ByteSlice;
use ir::{Instruction, Opcode, PartKind};

use super::Lowering;
use crate::code::{Action, Typed};
use crate::compute::{Flags, Operation};
use crate::halt::{Step, ensure, invalid};
use crate::lane::{Cause, JUNK, Lane};
use crate::metadata::number;

impl Lowering<'_, '_> {
    pub(super) fn lane_of(&self, vector: &Typed, lane: u32) -> Step<Typed> {
        let (scalar, lanes) = vector.shape.lanes()?;
        ensure(lane < lanes, invalid)?;
        Ok(Typed {
            slot: vector.slot.plus(lane * scalar.cells()),
            shape: self.state.shapes.single(scalar),
        })
    }

    pub(super) fn lane(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        let (vector, element, index) = if instruction.opcode == Opcode::InsertElement {
            let [vector, element, index] = self.operands(instruction)?;
            self.copy(&vector, to)?;
            (vector, Some(element), index)
        } else {
            let [vector, index] = self.operands(instruction)?;
            (vector, None, index)
        };
        let ((scalar, lanes), index) = (vector.shape.lanes()?, index.word()?);
        ensure(element.as_ref().unwrap_or(to).shape.cells == scalar.cells(), invalid)?;
        let element = element.map(|it| it.slot);
        self.emit(
            Action::Lane { vector: vector.slot, element, index, lanes, cells: scalar.cells() },
            to,
        )
    }

    pub(super) fn shuffle(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        let [first, second] = self.operands(instruction)?;
        let mask = instruction.operands.get(2).and_then(|mask| ir::mask_lanes(instruction, mask));
        let mask = mask.ok_or_else(invalid)?;
        // Older LLVMs write `undef` in a mask, and mean it. Any lane is a value that it may have.
        let is_undef = instruction
            .operands
            .last()
            .is_some_and(|it| instruction.at(it.span).contains_str("undef"));
        if is_undef && self.state.context.settles_undef() {
            let scalar = to.shape.lanes()?.0;
            let (junk, lanes) = (self.known(scalar, JUNK.into())?, first.shape.lanes()?.1);
            let source =
                |lane| mask.get(lane as usize).copied().flatten().or(Some(2 * u64::from(lanes)));
            return self.permute(&[&first, &second, &junk], to, source);
        }
        self.permute(&[&first, &second], to, |lane| mask.get(lane as usize).copied().flatten())
    }

    /// Fills each lane of `to` from the lanes of `sources` laid end to end, or with poison.
    pub(super) fn permute(
        &mut self,
        sources: &[&Typed],
        to: &Typed,
        source: impl Fn(u64) -> Option<u64>,
    ) -> Step {
        let (scalar, lanes) = to.shape.lanes()?;
        let poison = self.constant_lane(scalar, Lane::poison(Cause::Constant, self.site))?;
        for lane in 0..lanes {
            let (mut rest, mut from) = (source(lane.into()), poison.clone());
            for vector in sources {
                let own = u64::from(vector.shape.lanes()?.1);
                if let Some(index) = rest.filter(|index| *index < own) {
                    from = self.lane_of(vector, index as u32)?;
                }
                rest = rest.and_then(|index| index.checked_sub(own));
            }
            self.copy(&from, &self.lane_of(to, lane)?)?;
        }
        Ok(())
    }

    pub(super) fn member(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        let within = |aggregate: &Typed| {
            instruction.parts_of(PartKind::FieldIndex).try_fold(
                aggregate.clone(),
                |outer, index| {
                    outer.member(number(instruction.at(index.span)).ok_or_else(invalid)?)
                },
            )
        };
        if instruction.opcode == Opcode::ExtractValue {
            let [aggregate] = self.operands(instruction)?;
            return self.copy(&within(&aggregate)?, to);
        }
        let [aggregate, member] = self.operands(instruction)?;
        self.copy(&aggregate, to)?;
        self.copy(&member, &within(to)?)
    }

    /// `llvm.vector.reduce.*`, whose first argument may be a value to start from.
    pub(super) fn reduce(
        &mut self,
        operation: Operation,
        flags: Flags,
        arguments: &[Typed],
        to: &Typed,
    ) -> Step {
        let mut is_first = true;
        for argument in arguments {
            for lane in 0..argument.shape.lanes()?.1 {
                let lane = self.lane_of(argument, lane)?;
                match std::mem::take(&mut is_first) {
                    true => self.copy(&lane, to)?,
                    false => self.lanewise(operation, flags, &[to, &lane], to)?,
                }
            }
        }
        Ok(())
    }
}
