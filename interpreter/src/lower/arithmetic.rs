//! Unary and binary operators, comparisons, casts and `select`.

use ir::{Instruction, Opcode, PartKind, Value};

use super::Lowering;
use super::attributes::{flags, is_pointer};
use super::names::operator;
use crate::code::{Action, OpKind, Slot, Typed};
use crate::compute::{FloatOp, Operation, Relation};
use crate::halt::{Step, ensure, invalid};
use crate::shape::Form;
use crate::track::Track;

impl Lowering<'_, '_> {
    pub(super) fn arithmetic(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        let predicate = instruction.parts_of(PartKind::Operation).next();
        let predicate = predicate.map(|it| instruction.at(it.span)).unwrap_or_default();
        let relation = || Relation::named(predicate).ok_or_else(invalid);
        let [first] = self.operands(instruction)?;
        let operation = match instruction.keyword() {
            b"bitcast" => return self.bitcast(&first, to),
            b"freeze" => return self.freeze(&first, to),
            b"icmp" => {
                Operation::Compare { relation: relation()?, signed: predicate.starts_with(b"s") }
            }
            b"fcmp" => Operation::Float(FloatOp::Compare(relation()?)),
            name => operator(name).ok_or_else(invalid)?,
        };
        let has_null = instruction.operands.iter().any(|it| it.value == Value::Null);
        if instruction.keyword().starts_with(b"ptrto") && is_pointer(&first) {
            self.track(Track::UseAddress(None), first.slot)?;
        }
        match (instruction.opcode, instruction.operands.get(1)) {
            (Opcode::Binary | Opcode::Compare, Some(second)) => {
                let second = self.operand(instruction, second)?;
                if is_pointer(&first) && is_pointer(&second) && !has_null {
                    self.track(Track::UseAddress(Some(second.slot)), first.slot)?;
                }
                self.lanewise(operation, flags(instruction), &[&first, &second], to)
            }
            _ => self.lanewise(operation, flags(instruction), &[&first], to),
        }
    }

    fn freeze(&mut self, value: &Typed, to: &Typed) -> Step {
        if to.shape.lanes().is_ok() {
            return self.lanewise(Operation::Freeze, Default::default(), &[value], to);
        }
        ensure(value.shape.key == to.shape.key, invalid)?;
        to.shape.members().try_for_each(|member| {
            let within = |whole: &Typed| Typed {
                slot: whole.slot.plus(member.first_cell),
                shape: member.shape.clone(),
            };
            self.freeze(&within(value), &within(to))
        })
    }

    pub(super) fn bitcast(&mut self, value: &Typed, to: &Typed) -> Step {
        let ((from, from_lanes), (scalar, lanes)) = (value.shape.lanes()?, to.shape.lanes()?);
        ensure(from.width * from_lanes == scalar.width * lanes, invalid)?;
        if from.width == scalar.width {
            return self.emit(Action::Move(value.slot, to.shape.cells), to);
        }
        let action = Action::Bitcast {
            from: value.input(from_lanes)?,
            cells: value.shape.cells,
            to: scalar,
        };
        self.push(OpKind::Do(action), to.slot, (value.shape.cells + to.shape.cells).into())
    }

    pub(super) fn select(
        &mut self,
        condition: &Typed,
        yes: &Typed,
        no: &Typed,
        to: &Typed,
    ) -> Step {
        ensure(yes.shape.key == to.shape.key && no.shape.key == to.shape.key, invalid)?;
        let width = to.shape.lanes().map_or(64, |(scalar, _)| scalar.width);
        let (lanes, cells) = match (&condition.shape.form, &to.shape.form) {
            (Form::Vector(..), Form::Vector(scalar, lanes)) => (*lanes, scalar.cells()),
            _ => (1, to.shape.cells),
        };
        let condition = condition.input(lanes)?;
        (0..lanes).try_for_each(|lane| {
            let at = |slot: Slot| slot.plus(lane * cells);
            let (condition, values) = (condition.lane(lane).slot, [at(yes.slot), at(no.slot)]);
            self.push(
                OpKind::Do(Action::Select { condition, values, cells, width }),
                at(to.slot),
                cells.into(),
            )
        })
    }
}
