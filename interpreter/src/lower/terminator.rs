//! The instructions that end a block, and the values that they give to phis.

use bstr::ByteSlice;
use ir::{Instruction, Opcode, Role, Symbol, Type};
use rustc_hash::FxHashMap;

use super::Lowering;
use super::attributes::is_pointer;
use super::function::Body;
use crate::code::{Action, BlockIndex, Note, OpKind, Probe, Slot, Switch, Typed};
use crate::halt::{NOWHERE, Step, ensure, invalid, undefined, unsupported};
use crate::lane::Lane;
use crate::track::Track;
use crate::word::{Wide, Word};

impl Lowering<'_, '_> {
    pub(super) fn feed(&mut self, body: &Body, block: Symbol) -> Step {
        body.feeds.get(&block).into_iter().flatten().try_for_each(|(shadow, phi, operand)| {
            let value = self.operand(phi, operand)?;
            self.copy(&value, shadow)
        })
    }

    pub(super) fn terminator(
        &mut self,
        body: &Body,
        instruction: &Instruction,
        targets: &[BlockIndex],
    ) -> Step {
        let first = instruction
            .operands
            .first()
            .filter(|it| !matches!(it.role, Role::Successor | Role::Callee));
        let value = match first {
            Some(operand) => self.operand(instruction, operand)?,
            None => self.temporary_of(&Type::Void)?,
        };
        let kind = match (instruction.opcode, targets) {
            (Opcode::Ret, _) => return self.ret(body, value),
            (Opcode::Unreachable, _) => return Err(undefined("`unreachable` is reached")),
            (Opcode::Br, [target]) | (Opcode::Invoke, [target, _]) => OpKind::Jump(*target),
            (Opcode::Br, [yes, no]) => OpKind::Branch(value.word()?, [*no, *yes]),
            (Opcode::IndirectBr, _) => OpKind::IndirectBranch(
                value.word()?,
                instruction.successors().zip(targets.iter().copied()).collect(),
            ),
            (Opcode::Switch, [default, targets @ ..]) => {
                let (value, mut cases) = (value.input(1)?, FxHashMap::default());
                ensure(value.scalar.width <= 128, || {
                    unsupported("a `switch` on more than 128 bits")
                })?;
                for (case, target) in instruction.operands_in(Role::Case).zip(targets) {
                    ensure(case.local().is_none(), invalid)?;
                    let case = self.operand(instruction, case)?.input(1)?;
                    let case: Lane<Wide> = self.state.registers.lane(&case, 0, NOWHERE);
                    cases.insert(case.bits.low(), *target);
                }
                if value.scalar.width <= 64 && self.state.context.is_alone {
                    let cases = cases.keys().map(|it| *it as u64).collect();
                    self.probe(Probe::Switch(value.slot, value.scalar.width, cases))?;
                }
                OpKind::Switch(Box::new(Switch { value, cases, default: *default }))
            }
            (Opcode::Resume, _) => OpKind::Resume(value.member(0)?.word()?),
            _ => return Err(unsupported(format!("this `{}`", instruction.keyword().as_bstr()))),
        };
        self.push(kind, Slot::ZERO, 1)
    }

    pub(super) fn ret(&mut self, body: &Body, mut value: Typed) -> Step {
        if body.attributes.has("noreturn") {
            return self.emit(Action::Halt(undefined("a `noreturn` function returns")), &value);
        }
        ensure(value.shape.key == self.shape(body.function.return_type())?.key, invalid)?;
        if body.result.can_make_poison() || body.births.is_some() {
            value = self.duplicate(&value)?;
        }
        self.keep_promises(&body.result, &value, "a result")?;
        if let Some(births) = body.births.filter(|_| is_pointer(&value)) {
            self.track(Track::NoaliasResult(births), value.slot)?;
        }
        if let Some(argument) = body.returned.as_ref().filter(|_| value.shape.cells == 1) {
            self.emit(Action::RequireSame(argument.slot), &value)?;
        }
        if body.is_watched {
            self.note(Note::Result(value.clone()))?;
        }
        self.push(
            OpKind::Return(value.slot, value.shape.cells),
            Slot::ZERO,
            value.shape.cells.into(),
        )
    }
}
