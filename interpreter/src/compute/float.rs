//! Floating point in every IEEE format, with what LLVM leaves open about NaNs and rounding.

use ir::FloatKind;
use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::compare::Relation;
use super::context::{Context, Flags};
use super::format::{
    DENORMAL_CLASSES, Format, INFINITE_CLASSES, NAN_CLASSES, ZERO_CLASSES, class, from_integer,
    from_quad, has_known_class, in_format, open_nan_bits, to_integer, to_quad,
};
use crate::halt::{Step, ensure, invalid, unsupported};
use crate::lane::{Cause, Flaw, Lane};
use crate::shape::{Class, Scalar};
use crate::word::Word;

#[derive(Clone, Copy, Debug)]
pub(crate) enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Fma,
    /// Fused or not, as the compiler likes.
    MulAdd,
    Neg,
    Abs,
    CopySign,
    Extreme {
        greatest: bool,
        keeps_nan: bool,
        orders_zeros: bool,
    },
    /// `llvm.amdgcn.fmed3`.
    Median,
    Integral(Round),
    Ldexp,
    Powi,
    /// The two results of `frexp`.
    Significand,
    Exponent,
    /// The first result of `modf`.
    Fraction,
    /// A function of the host's maths library, which is also the compiled program's: for `float`,
    /// for `double`, and as LLVM folds it.
    Host(fn(f32, f32) -> f32, fn(f64, f64) -> f64, fn(f64, f64) -> f64),
    Compare(Relation),
    IsClass(u16),
    Convert,
    FromInteger {
        signed: bool,
    },
    ToInteger {
        signed: bool,
        saturates: bool,
    },
    /// The conversion in `lround` and `lrint`, which is unspecified if the value does not fit.
    ToLong,
}

use FloatOp::*;

/// The commonest operations on plain operands, by the host's own arithmetic, which is quicker.
#[inline(always)]
pub(crate) fn on_host<W: Word>(
    op: FloatOp,
    flags: &Flags,
    format: Scalar,
    a: &Lane<W>,
    b: &Lane<W>,
) -> Option<Lane<W>> {
    let is_plain = !(flags.nnan || flags.ninf || flags.nsz || flags.contract || flags.approximate)
        && !(flags.reordered || flags.flushes);
    let is_single = format.class == Class::Float(FloatKind::Float);
    let is_host = is_single || format.class == Class::Float(FloatKind::Double);
    (is_plain && is_host && a.is_known() && b.is_known()).then_some(())?;
    // A `double` is so much wider that rounding twice gives the same `float` as rounding once.
    let [a, b] = [a, b].map(|lane| match is_single {
        true => f32::from_bits(lane.bits.low() as u32).into(),
        false => f64::from_bits(lane.bits.low() as u64),
    });
    let value = match op {
        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        Div => a / b,
        Compare(relation) => return Some(Lane::truth(relation.holds(a.partial_cmp(&b)))),
        _ => return None,
    };
    let bits = if is_single { (value as f32).to_bits().into() } else { value.to_bits() };
    (!value.is_nan()).then(|| Lane::known(W::of(bits.into())))
}

pub(super) fn apply<W: Word>(
    op: FloatOp,
    flags: &Flags,
    operands: &[Scalar; 3],
    result: Scalar,
    lanes: &[Lane<W>; 3],
    context: &mut Context,
) -> Step<Lane<W>> {
    let format = if matches!(op, FromInteger { .. }) { result } else { operands[0] };
    let Class::Float(kind) = format.class else { return Err(invalid()) };
    if kind == FloatKind::X86Fp80 && context.is_reference_alone() {
        // The integer bit is set just if the exponent is not zero. LLVM promises nothing for the rest.
        let is_number = |bits: u128| (bits >> 64 & 0x7fff != 0) == (bits >> 63 & 1 != 0);
        let is_valid =
            |(scalar, lane): (&Scalar, &Lane<W>)| *scalar != format || is_number(lane.bits.low());
        ensure(operands.iter().zip(lanes).all(is_valid), || {
            unsupported("an `x86_fp80` that is no number")
        })?;
    }
    let ruled_out =
        (u16::from(flags.nnan) * NAN_CLASSES) | (u16::from(flags.ninf) * INFINITE_CLASSES);
    let is_in = |classes: u16, scalar: Scalar, lane: &Lane<W>| {
        classes != 0
            && has_known_class(scalar, lane)
            && match scalar.class {
                Class::Float(kind) => class(kind, lane.bits.low()) & classes != 0,
                _ => false,
            }
    };
    let ([a, b, c], sign) = (lanes, W::sign(format.width));
    let mark = a.mark.max(b.mark).max(c.mark);
    let mut lane = match op {
        Neg => context.derived(a.bits ^ sign, a.unknown, mark),
        Abs => context.derived(a.bits & !sign, a.unknown & !sign, mark),
        CopySign => {
            let copied = |from: W, to: W| to & !sign | from & sign;
            context.derived(copied(b.bits, a.bits), copied(b.unknown, a.unknown), mark)
        }
        _ => {
            let bits = [a.bits, b.bits, c.bits];
            let lane = in_format!(kind, exact::<W>(op, flags, operands, result, bits, context))?;
            match operands.iter().zip(lanes).all(|(scalar, lane)| has_known_class(*scalar, lane)) {
                true => lane,
                false => context.derived(lane.bits, W::mask(result.width), mark),
            }
        }
    };
    if operands.iter().zip(lanes).any(|(it, lane)| is_in(ruled_out, *it, lane))
        || is_in(ruled_out, result, &lane)
    {
        lane = Lane::poison(Cause::FloatClass, context.site);
    } else if flags.nsz && result == format && lane.is_known() && lane.bits & !sign == W::ZERO {
        lane = context.arbitrary(lane.bits, sign, Flaw::FastMath);
    } else if lane.is_known() {
        let has_operand =
            |classes| operands.iter().zip(lanes).any(|(it, lane)| is_in(classes, *it, lane));
        let flaw = match op {
            // The sign of a zero operand decides the sign or the size of these results.
            Div | CopySign | Host(..) if flags.nsz && has_operand(ZERO_CLASSES) => Flaw::FastMath,
            Neg | Abs | CopySign | IsClass(_) => return Ok(lane),
            _ if flags.flushes
                && (has_operand(DENORMAL_CLASSES) || is_in(DENORMAL_CLASSES, result, &lane)) =>
            {
                Flaw::Denormal
            }
            _ => return Ok(lane),
        };
        lane = context.arbitrary(lane.bits, W::mask(result.width), flaw);
    }
    Ok(lane)
}

fn exact<F: Format, W: Word>(
    op: FloatOp,
    flags: &Flags,
    operands: &[Scalar; 3],
    result: Scalar,
    bits: [W; 3],
    context: &mut Context,
) -> Step<Lane<W>> {
    let [a, b, c] = bits.map(|bits| F::from_bits(bits.low()));
    let integer = |index: usize| {
        let (bits, width) = (bits[index], operands[index].width);
        let size = bits.magnitude(width).amount().min(1 << 20) as i32;
        if bits.is_negative(width) { -size } else { size }
    };
    let double = |value: F| {
        f64::from_bits(FloatConvert::<Double>::convert(value, &mut false).value.to_bits() as u64)
    };
    let rounded = |value: f64| F::from_quad(to_quad(FloatKind::Double, value.to_bits().into()));
    let is_rounded = || match op {
        Add => (a + b).status != Status::OK,
        Sub => (a - b).status != Status::OK,
        Mul => (a * b).status != Status::OK,
        _ => a.mul_add(b, c).status != Status::OK,
    };
    let is_reordered = flags.reordered && matches!(op, Add | Sub | Mul | MulAdd) && is_rounded();
    let has_signalling = || [a, b, c].iter().any(|it| it.is_signaling());
    let (mut open, mut exponent) = (None, 0);
    let value = match op {
        Add => (a + b).value,
        Sub => (a - b).value,
        Mul => {
            let product = a * b;
            open = (flags.contract && product.status != Status::OK).then_some(Flaw::FastMath);
            product.value
        }
        Div => (a / b).value,
        Rem => {
            // The remainder is found by one subtraction for each bit of the quotient.
            context.spend(u64::from(a.ilogb().abs_diff(b.ilogb())).min(1 << F::BITS.min(15)))?;
            a.c_fmod(b).value
        }
        Fma => a.mul_add(b, c).value,
        MulAdd => {
            let (apart, fused) = (((a * b).value + c).value, a.mul_add(b, c).value);
            F::from_bits(context.either(
                "whether the compiler folds or fuses `llvm.fmuladd`",
                apart.to_bits(),
                fused.to_bits(),
            ))
        }
        Extreme { greatest, keeps_nan, orders_zeros } => {
            let zeros = a.is_zero() && b.is_zero() && a.is_negative() != b.is_negative();
            let is_open = !orders_zeros && (zeros || a.is_signaling() || b.is_signaling());
            open = is_open.then_some(Flaw::Unspecified);
            match (a.is_nan(), b.is_nan()) {
                (true, _) | (_, true) => {
                    if a.is_nan() == keeps_nan {
                        a
                    } else {
                        b
                    }
                }
                _ => {
                    if greatest {
                        a.maximum(b)
                    } else {
                        a.minimum(b)
                    }
                }
            }
        }
        Median => {
            let all = [a, b, c];
            let has_zero =
                |negative| all.iter().any(|it| it.is_zero() && it.is_negative() == negative);
            let is_open =
                has_zero(true) && has_zero(false) || all.iter().any(|it| it.is_signaling());
            open = is_open.then_some(Flaw::Unspecified);
            match all.iter().any(|it| it.is_nan()) {
                true => all.into_iter().filter(|it| !it.is_nan()).reduce(F::minimum).unwrap_or(a),
                false => a.minimum(b).maximum(a.maximum(b).minimum(c)),
            }
        }
        Integral(mode) => a.round_to_integral(mode).value,
        Ldexp => a.scalbn(integer(1)),
        Powi => {
            open = (!matches!(integer(1), 0..=2)).then_some(Flaw::FastMath);
            rounded(double(a).powi(integer(1)))
        }
        Fraction if a.is_infinite() => F::ZERO.copy_sign(a),
        Fraction => (a - a.round_to_integral(Round::TowardZero).value).value.copy_sign(a),
        Significand => a.frexp(&mut exponent),
        Exponent => {
            let mask = W::mask(result.width);
            let open = if a.frexp(&mut exponent).is_finite() { W::ZERO } else { mask };
            let exponent = if a.is_finite() { W::of(exponent as u128) } else { W::ZERO };
            return Ok(context.arbitrary(exponent & mask, open, Flaw::Unspecified));
        }
        Host(..) if F::BITS > 64 => return Err(unsupported("a maths function on `long double`")),
        Host(narrow, wide, folded) => {
            let (a, b) = (double(a), double(b));
            // `pow(1, NaN)` is 1 only if the NaN is quiet.
            open = (context.is_alone && has_signalling()).then_some(Flaw::Unspecified);
            let own =
                rounded(if F::BITS == 64 { wide(a, b) } else { narrow(a as f32, b as f32).into() });
            let folded = if flags.nobuiltin || own.is_nan() { own } else { rounded(folded(a, b)) };
            let what = "whether the compiler folds a maths function or calls the library";
            F::from_bits(context.either(what, own.to_bits(), folded.to_bits()))
        }
        Compare(relation) => return Ok(Lane::truth(relation.holds(a.partial_cmp(&b)))),
        IsClass(classes) => {
            let Class::Float(kind) = operands[0].class else { return Err(invalid()) };
            return Ok(Lane::truth(class(kind, a.to_bits()) & classes != 0));
        }
        FromInteger { .. } if flags.sign && bits[0].is_negative(operands[0].width) => {
            return Ok(Lane::poison(Cause::Sign, context.site));
        }
        FromInteger { signed } => from_integer(bits[0], operands[0].width, signed),
        ToInteger { signed, saturates } => {
            let (bits, fits) = to_integer(a, result.width, signed);
            let poison = Lane::poison(Cause::Conversion, context.site);
            return Ok(if fits || saturates { Lane::known(bits) } else { poison });
        }
        ToLong => {
            let (bits, fits) = to_integer(a, result.width, true);
            let open = if fits { W::ZERO } else { W::mask(result.width) };
            return Ok(context.arbitrary(bits, open, Flaw::Unspecified));
        }
        Convert | Neg | Abs | CopySign => a,
    };
    let Class::Float(kind) = result.class else { return Err(invalid()) };
    let bits = W::of(match op {
        Convert => from_quad(kind, value.convert(&mut false).value),
        _ => value.to_bits(),
    }) & W::mask(result.width);
    let approximate = flags.approximate && !matches!(op, Extreme { .. } | Integral(_) | Convert);
    Ok(
        match open
            .or(approximate.then_some(Flaw::FastMath))
            .or(is_reordered.then_some(Flaw::Reordered))
        {
            Some(flaw) => context.arbitrary(bits, W::mask(result.width), flaw),
            // LLVM may pass a signalling NaN on as it is, or quieten it.
            None if value.is_nan() && context.is_alone && has_signalling() => {
                context.arbitrary(bits, W::mask(result.width), Flaw::Unspecified)
            }
            None if value.is_nan() => {
                context.arbitrary(bits, W::of(open_nan_bits(kind)), Flaw::NanBits)
            }
            None => Lane::known(bits),
        },
    )
}
