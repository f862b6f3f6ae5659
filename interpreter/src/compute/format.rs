//! The IEEE formats: their classes, and conversions among them and to integers.

use ir::FloatKind;
use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Category, Float, FloatConvert};

use crate::lane::{Flaw, Lane};
use crate::shape::{Class, Scalar};
use crate::word::Word;

/// The bits of `llvm.is.fpclass` and `nofpclass`.
pub(crate) const NAN_CLASSES: u16 = 0b11;
pub(crate) const INFINITE_CLASSES: u16 = 1 << 2 | 1 << 9;
pub(super) const DENORMAL_CLASSES: u16 = 1 << 4 | 1 << 7;
pub(super) const ZERO_CLASSES: u16 = 1 << 5 | 1 << 6;

/// An IEEE format. `Quad` holds every value of the others.
pub(crate) trait Format: Float + FloatConvert<Quad> + FloatConvert<Double> {
    fn from_quad(value: Quad) -> Self;
}

impl<F: Float + FloatConvert<Quad> + FloatConvert<Double>> Format for F
where
    Quad: FloatConvert<F>,
{
    fn from_quad(value: Quad) -> F {
        value.convert(&mut false).value
    }
}

/// Calls a function that is generic over the format.
macro_rules! in_format {
    ($kind:expr, $function:ident $(::<$word:ty>)? ($($argument:expr),*)) => {{
        use rustc_apfloat::ieee;
        match $kind {
            FloatKind::Half => $function::<ieee::Half $(, $word)?>($($argument),*),
            FloatKind::BFloat => $function::<ieee::BFloat $(, $word)?>($($argument),*),
            FloatKind::Float => $function::<ieee::Single $(, $word)?>($($argument),*),
            FloatKind::Double => $function::<ieee::Double $(, $word)?>($($argument),*),
            FloatKind::X86Fp80 => $function::<ieee::X87DoubleExtended $(, $word)?>($($argument),*),
            FloatKind::Fp128 | FloatKind::PpcFp128 => $function::<ieee::Quad $(, $word)?>($($argument),*),
        }
    }};
}
pub(super) use in_format;

pub(crate) fn to_quad(kind: FloatKind, bits: u128) -> Quad {
    fn widened<F: Format>(bits: u128) -> Quad {
        F::from_bits(bits).convert(&mut false).value
    }
    in_format!(kind, widened(bits))
}

pub(crate) fn from_quad(kind: FloatKind, value: Quad) -> u128 {
    fn narrowed<F: Format>(value: Quad) -> u128 {
        F::from_quad(value).to_bits()
    }
    in_format!(kind, narrowed(value))
}

pub(crate) fn from_host(kind: FloatKind, value: f64) -> u128 {
    match kind {
        FloatKind::Double => value.to_bits().into(),
        FloatKind::Float => (value as f32).to_bits().into(),
        _ => from_quad(kind, to_quad(FloatKind::Double, value.to_bits().into())),
    }
}

pub(crate) fn to_host(kind: FloatKind, bits: u128) -> f64 {
    f64::from_bits(from_quad(FloatKind::Double, to_quad(kind, bits)) as u64)
}

/// The one bit for the value's class, as `llvm.is.fpclass` numbers them.
pub(crate) fn class(kind: FloatKind, bits: u128) -> u16 {
    fn class_in<F: Format>(bits: u128) -> u16 {
        let value = F::from_bits(bits);
        let size = match value.category() {
            Category::NaN => return if value.is_signaling() { 1 } else { 2 },
            Category::Zero => 0,
            Category::Normal => 2 - u16::from(value.is_denormal()),
            Category::Infinity => 3,
        };
        1 << if value.is_negative() { 5 - size } else { 6 + size }
    }
    in_format!(kind, class_in(bits))
}

/// The bits of a NaN that a computation leaves open: its sign, and its payload.
pub(super) fn open_nan_bits(kind: FloatKind) -> u128 {
    fn open<F: Format>() -> u128 {
        1 << (F::BITS - 1) | ((1 << (F::PRECISION - 2)) - 1)
    }
    in_format!(kind, open())
}

/// Whether the lane is known, or is known to be a NaN.
pub(crate) fn has_known_class<W: Word>(scalar: Scalar, lane: &Lane<W>) -> bool {
    lane.is_known()
        || matches!(scalar.class, Class::Float(kind) if lane.mark.flaw == Flaw::NanBits
            && lane.unknown.low() & !open_nan_bits(kind) == 0
            && class(kind, lane.bits.low()) & NAN_CLASSES != 0)
}

pub(super) fn from_integer<F: Format, W: Word>(bits: W, width: u32, signed: bool) -> F {
    let negative = signed && bits.is_negative(width);
    let size = bits.negated_if(negative, width);
    // Bits below the first 128 matter only as a whole, to break a tie.
    let excess = size.length().saturating_sub(128);
    let sticky = u128::from(size & W::mask(excess) != W::ZERO);
    let value = F::from_u128(size.right(excess).low() | sticky).value.scalbn(excess as i32);
    if negative { -value } else { value }
}

/// The nearest integer towards zero that the type has, and whether the value is in its range.
pub(super) fn to_integer<F: Format, W: Word>(value: F, width: u32, signed: bool) -> (W, bool) {
    let most = match (signed, value.is_negative()) {
        (true, true) => W::sign(width),
        (true, false) => W::mask(width - 1),
        (false, true) => W::ZERO,
        (false, false) => W::mask(width),
    };
    let size = match value.category() {
        Category::NaN => return (W::ZERO, false),
        Category::Zero => Some(W::ZERO),
        Category::Normal if value.ilogb() < width as i32 => {
            let excess = (value.ilogb() - 127).max(0);
            Some(W::of(value.abs().scalbn(-excess).to_u128(128).value).left(excess as u32))
        }
        _ => None,
    };
    let size = size.filter(|size| *size <= most);
    (size.unwrap_or(most).negated_if(value.is_negative(), width), size.is_some())
}
