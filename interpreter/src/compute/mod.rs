//! What each operation makes of one lane of each operand.

mod bitcast;
mod choices;
mod compare;
mod context;
mod float;
pub(crate) mod format;
mod integer;
pub(crate) mod literal;

pub(crate) use bitcast::repack;
pub(crate) use choices::Choices;
pub(crate) use compare::{Relation, compare};
pub(crate) use context::{Context, Flags};
pub(crate) use float::{FloatOp, on_host};
pub(crate) use integer::{IntegerOp, plain_integer, resize};

use crate::halt::Step;
use crate::lane::{Flaw, Lane, Mark};
use crate::shape::Scalar;
use crate::word::Word;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    Integer(IntegerOp),
    /// Whether the operation breaks its flags.
    Overflows(IntegerOp),
    Compare {
        relation: Relation,
        signed: bool,
    },
    /// Truncates or extends an integer or a pointer.
    Resize {
        signed: bool,
    },
    /// Between address spaces. Null is all ones in those of a GPU that are narrow.
    AddressCast,
    Float(FloatOp),
    Freeze,
    IsConstant,
}

/// An operation with all that it needs to know about its types.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Formula {
    pub operation: Operation,
    pub flags: Flags,
    /// An operand that is not there is a known `i1`.
    pub operands: [Scalar; 3],
    pub result: Scalar,
}

fn cast_address<W: Word>(lane: &Lane<W>, from: u32, to: u32, context: &Context) -> Lane<W> {
    let null = |width| if width < from.max(to) { W::mask(width) } else { W::ZERO };
    match lane.mark.flaw {
        Flaw::Pointer => Lane { unknown: (lane.unknown | !W::mask(32)) & W::mask(to), ..*lane },
        Flaw::None if lane.bits == null(from) => Lane::known(null(to)),
        Flaw::None if lane.bits == W::ZERO && from < to => Lane::known(W::ONE.left(from)),
        _ => integer::resize(false, &Flags::default(), from, to, lane, context),
    }
}

impl Formula {
    /// Stops a reference if the result would be poison for other values of unknown operands.
    #[inline]
    pub fn decide_poison<W: Word>(
        &self,
        [a, b, c]: &[Lane<W>; 3],
        result: &Lane<W>,
        context: &Context,
    ) -> Step {
        let mark = a.mark.max(b.mark).max(c.mark);
        // Arithmetic within one object, or on the sign of an order, is the same for all of them.
        let keeps_meaning =
            matches!(result.mark.flaw, Flaw::Pointer | Flaw::Magnitude | Flaw::Poison(_))
                || a.is_pointer()
                    && b.is_pointer()
                    && a.mark.origin == b.mark.origin
                    && result.is_known();
        match mark.flaw == Flaw::None || keeps_meaning || !self.may_make_poison(b) {
            true => Ok(()),
            false => context.decide_poison(mark.blurred(context.site)),
        }
    }

    /// Whether some values of its operands, of which `amount` is the second, would make poison.
    fn may_make_poison<W: Word>(&self, amount: &Lane<W>) -> bool {
        let Flags { nuw, nsw, exact, disjoint, sign, nonzero, nnan, ninf, .. } = self.flags;
        match self.operation {
            Operation::Integer(
                IntegerOp::Shl | IntegerOp::LShr | IntegerOp::AShr | IntegerOp::ShlSat,
            ) if !amount.is_known() => true,
            Operation::Float(FloatOp::ToInteger { saturates, .. }) => !saturates,
            _ => nuw || nsw || exact || disjoint || sign || nonzero || nnan || ninf,
        }
    }

    /// `distinct` says whether two pointers into different objects are sure to differ.
    #[inline(always)]
    pub fn apply<W: Word>(
        &self,
        lanes: &[Lane<W>; 3],
        context: &mut Context,
        distinct: impl FnOnce(&Lane<W>, &Lane<W>) -> bool,
    ) -> Step<Lane<W>> {
        let ([a, b, _], width, flags) = (lanes, self.operands[0].width, &self.flags);
        Ok(match self.operation {
            Operation::Integer(op) => integer::apply(op, flags, width, lanes, context)?,
            Operation::Overflows(op) => integer::overflows(op, flags, width, lanes, context),
            Operation::Compare { relation, signed } => {
                compare(relation, signed, flags, width, [a, b], context, distinct)
            }
            Operation::Resize { signed } => {
                integer::resize(signed, flags, width, self.result.width, a, context)
            }
            Operation::AddressCast => cast_address(a, width, self.result.width, context),
            Operation::Float(op) if let Some(lane) = on_host(op, flags, self.operands[0], a, b) => {
                lane
            }
            Operation::Float(op) => {
                float::apply(op, flags, &self.operands, self.result, lanes, context)?
            }
            Operation::Freeze if a.mark.flaw.is_undefined() => {
                let mark = Mark::new(Flaw::Frozen, context.site);
                context.derived(a.bits, a.unknown & W::mask(width), mark)
            }
            Operation::Freeze => *a,
            Operation::IsConstant => {
                Lane::truth(context.either("how `llvm.is.constant` is answered", false, true))
            }
        })
    }
}
