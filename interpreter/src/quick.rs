//! A short form of each common operation, for when nothing unusual is the case.
//!
//! It only ever does what the operation itself would. Otherwise that one runs in its place.

use crate::code::{Action, Lanewise, Local, Op, OpKind, Probe, Slot, Transfer};
use crate::compute::{Flags, FloatOp, IntegerOp, Operation, Relation};
use crate::halt::Site;
use crate::shape::{Class, Form, Scalar};
use crate::track::Track;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Quick {
    pub kind: Kind,
    pub flags: Flags,
    /// Of the first operand, or of what is loaded or stored.
    pub scalar: Scalar,
    pub site: Site,
    pub to: Slot,
    pub a: Slot,
    pub b: Slot,
    /// The scale of an index, an alignment, or the width of a result.
    pub number: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Slow,
    Move,
    LoadLocal,
    StoreLocal,
    StartLocal,
    EndLocal,
    RequireDefined,
    UseAddress,
    /// The commonest have a kind of their own, which saves a second dispatch.
    Add,
    Sub,
    Mul,
    And,
    Xor,
    Integer(IntegerOp),
    Compare(Relation, bool),
    Resize(bool),
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    FloatCompare(Relation),
    /// The condition is in `number`.
    Select,
    Address,
    Load(u16),
    Store(u16),
    /// The blocks are in `b` and `number`, for false and true.
    Jump,
    Branch,
    ProbeBlock,
    ProbeCompare,
}

impl Quick {
    pub fn of(op: &Op) -> Quick {
        let (zero, flags) = (Slot::ZERO, Flags::default());
        let slow = Quick {
            kind: Kind::Slow,
            flags,
            scalar: Scalar::BOOL,
            site: op.site,
            to: op.to,
            a: zero,
            b: zero,
            number: 0,
        };
        let quick = match op.kind {
            OpKind::Jump(block) => Some(Quick { kind: Kind::Jump, number: block as u32, ..slow }),
            OpKind::Branch(a, [no, yes]) => Some(Quick {
                kind: Kind::Branch,
                a,
                b: Slot(no as u32),
                number: yes as u32,
                ..slow
            }),
            OpKind::Do(ref action) => slow.action(action),
            _ => None,
        };
        quick.unwrap_or(slow)
    }

    fn action(self, action: &Action) -> Option<Quick> {
        let with = |kind, a| Quick { kind, a, ..self };
        Some(match *action {
            Action::Store(ref transfer) => self.transfer(Kind::Store(transfer.tag), transfer)?,
            Action::RequireDefined { cells: 1, .. } => with(Kind::RequireDefined, self.to),
            Action::Track(ref track) if let Track::UseAddress(other) = **track => {
                with(Kind::UseAddress, other.unwrap_or(self.to))
            }
            Action::Probe(ref probe) => match **probe {
                Probe::Block(number) => Quick { kind: Kind::ProbeBlock, number, ..self },
                Probe::Compare { operands: [a, b], scalar, .. } => {
                    Quick { b, scalar, ..with(Kind::ProbeCompare, a) }
                }
                _ => return None,
            },
            // The rest write a register.
            _ if self.to.is_constant() => return None,
            Action::Move(from, 1) => with(Kind::Move, from),
            Action::Local(Local::Load(from)) => with(Kind::LoadLocal, from),
            Action::Local(Local::Store(value)) => with(Kind::StoreLocal, value),
            Action::Local(Local::Start(number)) => Quick { kind: Kind::StartLocal, number, ..self },
            Action::Local(Local::End) => Quick { kind: Kind::EndLocal, ..self },
            Action::Lanewise(ref lanewise) => self.lanewise(lanewise)?,
            Action::Select { condition, values: [a, b], cells: 1, .. } => {
                Quick { b, number: condition.0, ..with(Kind::Select, a) }
            }
            Action::Address(ref address) => match address.indices[..] {
                [] => with(Kind::Move, address.base),
                [(index, scale)] => {
                    let number = scale.try_into().ok()?;
                    Quick {
                        b: index.slot,
                        scalar: index.scalar,
                        flags: address.flags,
                        number,
                        ..with(Kind::Address, address.base)
                    }
                }
                _ => return None,
            },
            Action::Load(ref transfer) => self.transfer(Kind::Load(transfer.tag), transfer)?,
            _ => return None,
        })
    }

    fn transfer(self, kind: Kind, transfer: &Transfer) -> Option<Quick> {
        let Form::Scalar(scalar @ Scalar { width: 8 | 16 | 32 | 64, .. }) = transfer.shape.form
        else {
            return None;
        };
        Some(Quick {
            kind,
            scalar,
            a: transfer.pointer,
            number: transfer.alignment.try_into().ok()?,
            ..self
        })
    }

    fn lanewise(
        self,
        Lanewise { formula, inputs: [a, b, _], lanes, is_wide }: &Lanewise,
    ) -> Option<Quick> {
        use IntegerOp::*;
        let kind = match formula.operation {
            _ if *lanes != 1 || *is_wide => return None,
            Operation::Integer(Add) => Kind::Add,
            Operation::Integer(Sub) => Kind::Sub,
            Operation::Integer(Mul) => Kind::Mul,
            Operation::Integer(And) => Kind::And,
            Operation::Integer(Xor) => Kind::Xor,
            Operation::Integer(Fshl | Fshr) => return None,
            Operation::Integer(op) => Kind::Integer(op),
            Operation::Compare { relation, signed } => Kind::Compare(relation, signed),
            Operation::Resize { signed } => Kind::Resize(signed),
            Operation::Float(op) if matches!(a.scalar.class, Class::Float(_)) => match op {
                FloatOp::Add => Kind::FloatAdd,
                FloatOp::Sub => Kind::FloatSub,
                FloatOp::Mul => Kind::FloatMul,
                FloatOp::Div => Kind::FloatDiv,
                FloatOp::Compare(relation) => Kind::FloatCompare(relation),
                _ => return None,
            },
            _ => return None,
        };
        let (flags, number) = (formula.flags, formula.result.width);
        Some(Quick { kind, flags, scalar: a.scalar, a: a.slot, b: b.slot, number, ..self })
    }
}
