//! Integer arithmetic, with the poison that its flags make and the bits that stay known.

use super::context::{Context, Flags};
use crate::halt::{Step, ensure, undefined};
use crate::lane::{Cause, Cell, Flaw, Lane};
use crate::word::Word;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IntegerOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
    Abs,
    Ctpop,
    Ctlz,
    Cttz,
    Bswap,
    Bitreverse,
    Fshl,
    Fshr,
    /// These saturate where their flag would make poison.
    AddSat,
    SubSat,
    ShlSat,
}

use IntegerOp::*;

#[inline(always)]
pub(super) fn apply<W: Word>(
    op: IntegerOp,
    flags: &Flags,
    width: u32,
    lanes: &[Lane<W>; 3],
    context: &Context,
) -> Step<Lane<W>> {
    let [a, b, c] = lanes;
    if matches!(op, UDiv | SDiv | URem | SRem) {
        ensure(context.observe(b, "a divisor")? != W::ZERO, || undefined("a division by zero"))?;
        if matches!(op, SDiv | SRem) && b.bits == W::mask(width) {
            let overflows = context.observe(a, "a division by -1")? == W::sign(width);
            ensure(!overflows, || undefined("a signed overflow in a division"))?;
        }
    }
    let (bits, broken) = exact(op, flags, width, [a.bits, b.bits, c.bits]);
    Ok(match broken {
        _ if a.unknown | b.unknown | c.unknown != W::ZERO => {
            partly_known(op, flags, width, lanes, (bits, broken), context)
        }
        Some(cause) => Lane::poison(cause, context.site),
        None => Lane::known(bits),
    })
}

/// The result of an operation on at most two known operands, unless anything can go wrong.
#[inline(always)]
pub(crate) fn plain_integer(
    op: IntegerOp,
    flags: &Flags,
    width: u32,
    a: &Cell,
    b: &Cell,
) -> Option<Cell> {
    let may_trap =
        matches!(op, UDiv | SDiv | URem | SRem) && (b.bits == 0 || b.bits == u64::mask(width));
    (a.unknown | b.unknown == 0 && !may_trap).then_some(())?;
    let (bits, broken) = exact(op, flags, width, [a.bits, b.bits, 0]);
    broken.is_none().then_some(Lane::known(bits))
}

pub(super) fn overflows<W: Word>(
    op: IntegerOp,
    flags: &Flags,
    width: u32,
    [a, b, _]: &[Lane<W>; 3],
    context: &Context,
) -> Lane<W> {
    let overflowed = Lane::truth(exact(op, flags, width, [a.bits, b.bits, W::ZERO]).1.is_some());
    match a.is_known() && b.is_known() {
        true => overflowed,
        false => context.derived(overflowed.bits, W::ONE, a.mark.max(b.mark)),
    }
}

/// The result for known operands, and the reason if it is poison. A divisor is not zero.
#[inline(always)]
fn exact<W: Word>(
    op: IntegerOp,
    flags: &Flags,
    width: u32,
    [a, b, c]: [W; 3],
) -> (W, Option<Cause>) {
    let (mask, sign) = (W::mask(width), W::sign(width));
    let negative = |value: W| value & sign != W::ZERO;
    let wrapped = |unsigned: bool, signed: bool| match flags.nsw && signed {
        true => Some(Cause::SignedOverflow),
        false => (flags.nuw && unsigned).then_some(Cause::UnsignedOverflow),
    };
    let inexact = |rest: W| (flags.exact && rest != W::ZERO).then_some(Cause::Inexact);
    let of_zero = (flags.nonzero && a == W::ZERO).then_some(Cause::Zero);
    let shifted_signed = |value: W, by| value.right(by).sign_extended(width - by, width);
    let (bits, broken) = match op {
        Shl | LShr | AShr | ShlSat if b.amount() >= width => return (W::ZERO, Some(Cause::Shift)),
        Add | AddSat => {
            let sum = a.plus(b) & mask;
            (sum, wrapped(sum < a, negative((a ^ sum) & (b ^ sum))))
        }
        Sub | SubSat => {
            let difference = a.minus(b) & mask;
            (difference, wrapped(a < b, negative((a ^ b) & (a ^ difference))))
        }
        Mul => {
            let (product, carried) = a.times(b);
            let (size, huge) = a.magnitude(width).times(b.magnitude(width));
            let signed = huge || size > sign || size == sign && !negative(a ^ b);
            (product & mask, wrapped(carried || product > mask, signed))
        }
        UDiv => (a / b, inexact(a % b)),
        URem => (a % b, None),
        SDiv | SRem => {
            let (dividend, divisor) = (a.magnitude(width), b.magnitude(width).max(W::ONE));
            let rest = (dividend % divisor).negated_if(negative(a), width);
            let quotient = (dividend / divisor).negated_if(negative(a ^ b), width);
            if op == SDiv { (quotient, inexact(rest)) } else { (rest, None) }
        }
        Shl | ShlSat => {
            let (by, shifted) = (b.amount(), a.left(b.amount()) & mask);
            (shifted, wrapped(shifted.right(by) != a, shifted_signed(shifted, by) != a))
        }
        LShr => (a.right(b.amount()), inexact(a & W::mask(b.amount()))),
        AShr => (shifted_signed(a, b.amount()), inexact(a & W::mask(b.amount()))),
        And => (a & b, None),
        Or => (a | b, (flags.disjoint && a & b != W::ZERO).then_some(Cause::Overlap)),
        Xor => (a ^ b, None),
        UMin => (a.min(b), None),
        UMax => (a.max(b), None),
        SMin => ((a ^ sign).min(b ^ sign) ^ sign, None),
        SMax => ((a ^ sign).max(b ^ sign) ^ sign, None),
        Abs => (a.magnitude(width), wrapped(false, a == sign)),
        Ctpop => (W::of(a.ones().into()), None),
        Ctlz => (W::of(width.saturating_sub(a.length()).into()), of_zero),
        Cttz => (W::of(a.low_zeros().min(width).into()), of_zero),
        Bswap => {
            let byte = |index| a.right(index * 8) & W::mask(8);
            ((0..width / 8).fold(W::ZERO, |swapped, index| swapped.left(8) | byte(index)), None)
        }
        Bitreverse => (a.reversed().right(W::WIDTH - width), None),
        Fshl | Fshr => {
            let by = (c % W::of(width.into())).amount();
            let by = if op == Fshl { by } else { width - by };
            ((a.left(by) | b.right(width - by)) & mask, None)
        }
    };
    match op {
        AddSat | SubSat | ShlSat if broken.is_some() => match flags.nsw {
            true => (if negative(a) { sign } else { mask ^ sign }, None),
            false => (if op == SubSat { W::ZERO } else { mask }, None),
        },
        _ => (bits, broken),
    }
}

#[inline(never)]
fn partly_known<W: Word>(
    op: IntegerOp,
    flags: &Flags,
    width: u32,
    lanes: &[Lane<W>; 3],
    (bits, broken): (W, Option<Cause>),
    context: &Context,
) -> Lane<W> {
    let [a, b, c] = lanes;
    let (mask, mark) = (W::mask(width), a.mark.max(b.mark).max(c.mark));
    if matches!(mark.flaw, Flaw::Poison(_)) {
        return Lane::marked(bits, mask, mark);
    }
    if op == Sub && a.is_pointer() && b.is_pointer() && a.mark.origin == b.mark.origin {
        return broken.map_or(Lane::known(bits), |cause| Lane::poison(cause, context.site));
    }
    if broken == Some(Cause::Shift) && b.is_known() {
        return Lane::poison(Cause::Shift, context.site);
    }
    let (flawed, other) = if a.is_known() { (b, a) } else { (a, b) };
    let keeps_meaning = match (mark.flaw, op) {
        (Flaw::Pointer, Add) => true,
        (Flaw::Pointer, Sub) => b.is_known(),
        (Flaw::Pointer, And) => flawed.unknown & !other.bits == W::ZERO,
        (Flaw::Pointer, Or | Xor) => flawed.unknown & other.bits == W::ZERO,
        (Flaw::Magnitude, Sub) => *a == Lane::ZERO,
        _ => false,
    };
    if keeps_meaning && other.is_known() {
        return Lane { bits, ..*flawed };
    }
    // Addresses are never at the extremes where a flag would break.
    let could_break =
        mark.flaw >= Flaw::Unspecified && !matches!(op, UDiv | SDiv | URem | SRem) && {
            let ((a_least, a_most), (b_least, b_most)) = (a.bounds(), b.bounds());
            let corners =
                [(a_least, b_least), (a_least, b_most), (a_most, b_least), (a_most, b_most)];
            let signs = [W::ZERO, a.unknown & W::sign(width)];
            let breaks = |a, b| exact(op, flags, width, [a, b, c.bits]).1.is_some();
            corners.iter().any(|(a, b)| signs.iter().any(|flip| breaks(*a ^ *flip, *b)))
        };
    match broken.is_some() || could_break {
        true if mark.flaw == Flaw::Uninitialised => Lane::poison(Cause::Uninitialised, mark.origin),
        true => context.derived(bits, mask, mark),
        false => context.derived(bits, unknown_bits(op, width, lanes) & mask, mark),
    }
}

fn unknown_bits<W: Word>(op: IntegerOp, width: u32, [a, b, c]: &[Lane<W>; 3]) -> W {
    let either = a.unknown | b.unknown;
    let ((a_least, a_most), (b_least, b_most)) = (a.bounds(), b.bounds());
    let moved = |operands| exact(op, &Flags::default(), width, operands).0;
    match op {
        And => either & a_most & b_most,
        Or => either & !a_least & !b_least,
        Xor => either,

        // A carry reaches as far as the sums of the extremes differ.
        Add => either | (a_least.plus(b_least) ^ a_most.plus(b_most)),
        Sub => either | (a_least.minus(b_most) ^ a_most.minus(b_least)),
        // Each factor's low zeros shift the other's unknown bits up.
        Mul => {
            let lowest = |unknown: W, factor: W| unknown.low_zeros() + factor.low_zeros();
            !W::mask(lowest(a.unknown, b_most).min(lowest(b.unknown, a_most)))
        }
        URem if b.is_known() && b.bits.ones() == 1 => a.unknown & b.bits.minus(W::ONE),
        Shl | LShr | AShr | Bswap | Bitreverse if b.is_known() => {
            moved([a.unknown, b.bits, c.bits])
        }
        Fshl | Fshr if c.is_known() => moved([a.unknown, b.unknown, c.bits]),
        _ => !W::ZERO,
    }
}

#[inline(always)]
pub(crate) fn resize<W: Word>(
    signed: bool,
    flags: &Flags,
    from: u32,
    to: u32,
    lane: &Lane<W>,
    context: &Context,
) -> Lane<W> {
    let convert = |bits: W| if signed { bits.sign_extended(from, to) } else { bits & W::mask(to) };
    let breaks = |bits: W| match () {
        _ if flags.sign && bits.is_negative(from) => Some(Cause::Sign),
        _ if flags.nuw && bits > W::mask(to) => Some(Cause::UnsignedOverflow),
        _ if flags.nsw && convert(bits).sign_extended(to, from) != bits => {
            Some(Cause::SignedOverflow)
        }
        _ => None,
    };
    let (bits, unknown, mark) = (convert(lane.bits), convert(lane.unknown), lane.mark);
    if lane.is_known() {
        return breaks(lane.bits).map_or(Lane::known(bits), |it| Lane::poison(it, context.site));
    }
    let (least, most) = lane.bounds();
    match mark.flaw {
        Flaw::Uninitialised if breaks(least).or(breaks(most)).is_some() => {
            Lane::poison(Cause::Uninitialised, mark.origin)
        }
        Flaw::Pointer | Flaw::Fragment if unknown == lane.unknown => Lane { bits, unknown, mark },
        Flaw::Magnitude if signed => Lane { bits, unknown: W::mask(to - 1), mark },
        _ => context.derived(bits, unknown, mark),
    }
}
