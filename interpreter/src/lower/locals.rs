//! Keeps a scalar local in a register, if it is only loaded and stored as itself.
//!
//! Most instructions of unoptimised code are such loads and stores, and no rule about memory can
//! concern them but that of the local's lifetime.

use ir::{Function, Instruction, Opcode, PartKind, Role, Symbol, Type};
use rustc_hash::FxHashMap;

use super::Lowering;
use super::attributes::{Attributes, alignment};
use crate::code::{Action, Local, Typed};
use crate::halt::{Step, invalid};
use crate::metadata::number;
use crate::shape::Form;

/// Attachments that say nothing of the memory that an access touches.
const HARMLESS: [&[u8]; 5] = [b"!dbg", b"!tbaa", b"!range", b"!noundef", b"!nonnull"];

struct Candidate<'f> {
    ty: &'f Type,
    size: u64,
    alignment: u64,
    tag: Option<u16>,
}

impl Lowering<'_, '_> {
    /// Chooses the locals, and gives their size.
    pub(super) fn promote_locals(&mut self, function: &Function) -> Step<u64> {
        let entry = function.blocks.iter().take(1).flat_map(|it| &it.instructions);
        let mut candidates = FxHashMap::default();
        for alloca in entry.filter(|it| it.opcode == Opcode::Alloca && it.operands.is_empty()) {
            let (Some(symbol), Some((_, ty))) = (alloca.result, alloca.main_type()) else {
                continue;
            };
            if let Ok(shape) = self.shape(ty)
                && matches!(shape.form, Form::Scalar(it) if it.width <= 64 && it.width.is_multiple_of(8))
            {
                let alignment = alignment(alloca).unwrap_or(shape.alignment.preferred);
                candidates.insert(symbol, Candidate { ty, size: shape.size, alignment, tag: None });
            }
        }
        for user in function.instructions().filter(|it| !it.is_debug_info()) {
            for (operand, symbol) in user.locals() {
                let Some(candidate) = candidates.get_mut(&symbol) else { continue };
                if !self.is_plain_use(user, operand.role, candidate) {
                    candidates.remove(&symbol);
                }
            }
        }
        for (symbol, candidate) in &candidates {
            let register = self.temporary_of(candidate.ty)?;
            self.promoted.insert(*symbol, register);
        }
        Ok(candidates.values().map(|it| it.size).sum())
    }

    fn is_plain_use(&mut self, user: &Instruction, role: Role, local: &mut Candidate) -> bool {
        let ty = match user.opcode {
            Opcode::Load => user.main_type().map(|it| &it.1),
            Opcode::Store => user.operands.first().map(|it| &it.ty),
            Opcode::Call if user.calls_intrinsic(&["lifetime."]) => {
                let size = user.operands_in(Role::Argument).rev().nth(1);
                return role == Role::Argument
                    && size.is_none_or(|it| number(user.at(it.span)) == Some(local.size));
            }
            _ => return false,
        };
        let is_plain = |part: &ir::Part| match part.kind {
            PartKind::Attachment => HARMLESS.contains(&user.head(part)),
            kind => kind == PartKind::Alignment,
        };
        let tag = self.state.tags.of(user);
        role == Role::Address
            && ty == Some(local.ty)
            && user.parts.iter().all(is_plain)
            && alignment(user).is_some_and(|it| it <= local.alignment)
            && (tag == 0 || *local.tag.get_or_insert(tag) == tag)
    }

    /// Lowers the instruction if it makes or uses such a local.
    pub(super) fn promoted(&mut self, instruction: &Instruction, to: &Typed) -> Option<Step> {
        let symbol: Symbol = match instruction.opcode {
            _ if self.nesting > 0 => return None,
            Opcode::Alloca => instruction.result?,
            Opcode::Load | Opcode::Store => {
                instruction.operands_in(Role::Address).next()?.local()?
            }
            Opcode::Call => instruction.operands_in(Role::Argument).next_back()?.local()?,
            _ => return None,
        };
        let local = self.promoted.get(&symbol)?.clone();
        let mut lower = || {
            let width = local.shape.lanes()?.0.width;
            let start =
                |starts| Action::Local(if starts { Local::Start(width) } else { Local::End });
            match instruction.opcode {
                Opcode::Alloca => self.emit(start(!self.dormant.contains(&symbol)), &local),
                Opcode::Call => {
                    self.emit(start(instruction.calls_intrinsic(&["lifetime.start"])), &local)
                }
                Opcode::Store => {
                    let value = self
                        .operand(instruction, instruction.operands.first().ok_or_else(invalid)?)?;
                    self.emit(Action::Local(Local::Store(value.slot)), &local)
                }
                _ => {
                    self.emit(Action::Local(Local::Load(local.slot)), to)?;
                    let promises = Attributes::of_metadata(self.state.module, instruction);
                    self.keep_promises(&promises, to, "a `!noundef` load")
                }
            }
        };
        Some(lower())
    }
}
