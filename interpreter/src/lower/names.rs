//! The operation that each opcode and intrinsic stands for.

use rustc_apfloat::Round;

use crate::compute::{FloatOp, IntegerOp, Operation};
use crate::table::{Category, intrinsic_family, listed};

/// Those that are not `simple`, nor a reduction.
const OTHERS: &str = "\
    abs annotation arithmetic.fence assume ctlz cttz donothing expect expect.with.probability \
    fake.use frexp invariant.end \
    invariant.start is.constant is.fpclass launder.invariant.group lifetime.end lifetime.start \
    llrint llround load.relative lrint lround masked.gather masked.load masked.scatter \
    masked.store memcpy memmove memset memset.pattern modf noalias.scope.decl objectsize \
    prefetch pseudoprobe \
    ptr.annotation sadd.with.overflow scmp sideeffect sincos smul.with.overflow ssa.copy \
    ssub.with.overflow strip.invariant.group threadlocal.address uadd.with.overflow ucmp \
    umul.with.overflow usub.with.overflow var.annotation vector.extract vector.insert \
    vector.interleave2 vector.reverse";

macro_rules! host {
    ($function:ident) => {
        FloatOp::Host(|x, _| x.$function(), |x, _| x.$function(), |x, _| x.$function())
    };
}

/// An intrinsic that is one operation on all of its arguments.
pub(super) fn simple(name: &str) -> Option<Operation> {
    use IntegerOp::*;
    let extreme = |keeps_nan, orders_zeros| FloatOp::Extreme {
        greatest: name.starts_with("max"),
        keeps_nan,
        orders_zeros,
    };
    let integer = |op| Some(Operation::Integer(op));
    Some(Operation::Float(match name {
        "umin" => return integer(UMin),
        "umax" => return integer(UMax),
        "smin" => return integer(SMin),
        "smax" => return integer(SMax),
        "ctpop" => return integer(Ctpop),
        "bswap" => return integer(Bswap),
        "bitreverse" => return integer(Bitreverse),
        "fshl" => return integer(Fshl),
        "fshr" => return integer(Fshr),
        "ptrmask" => return integer(And),
        "sadd.sat" | "uadd.sat" => return integer(AddSat),
        "ssub.sat" | "usub.sat" => return integer(SubSat),
        "sshl.sat" | "ushl.sat" => return integer(ShlSat),
        "fptosi.sat" | "fptoui.sat" => {
            FloatOp::ToInteger { signed: name == "fptosi.sat", saturates: true }
        }
        "fabs" => FloatOp::Abs,
        "copysign" => FloatOp::CopySign,
        "canonicalize" => FloatOp::Convert,
        "fma" => FloatOp::Fma,
        "fmuladd" => FloatOp::MulAdd,
        "fmod" => FloatOp::Rem,
        "minnum" | "maxnum" => extreme(false, false),
        "minimum" | "maximum" => extreme(true, true),
        "minimumnum" | "maximumnum" => extreme(false, true),
        "floor" => FloatOp::Integral(Round::TowardNegative),
        "ceil" => FloatOp::Integral(Round::TowardPositive),
        "trunc" => FloatOp::Integral(Round::TowardZero),
        "round" => FloatOp::Integral(Round::NearestTiesToAway),
        "rint" | "nearbyint" | "roundeven" => FloatOp::Integral(Round::NearestTiesToEven),
        "ldexp" => FloatOp::Ldexp,
        "powi" => FloatOp::Powi,
        "sqrt" => host!(sqrt),
        "sin" => host!(sin),
        "cos" => host!(cos),
        "tan" => host!(tan),
        "asin" => host!(asin),
        "acos" => host!(acos),
        "atan" => host!(atan),
        "sinh" => host!(sinh),
        "cosh" => host!(cosh),
        "tanh" => host!(tanh),
        "exp" => host!(exp),
        "exp2" => host!(exp2),
        "expm1" => host!(exp_m1),
        "log" => host!(ln),
        "log2" => host!(log2),
        "log10" => host!(log10),
        "log1p" => host!(ln_1p),
        "pow" => FloatOp::Host(f32::powf, f64::powf, folded_power),
        "atan2" => FloatOp::Host(f32::atan2, f64::atan2, f64::atan2),
        "hypot" => FloatOp::Host(f32::hypot, f64::hypot, f64::hypot),
        _ => return None,
    }))
}

/// What LLVM makes of `pow` where it knows one operand.
fn folded_power(base: f64, exponent: f64) -> f64 {
    match (base, exponent) {
        (_, 2.0) => base * base,
        (_, -1.0) => 1.0 / base,
        (_, 0.5) if base > 0.0 => base.sqrt(),
        (2.0, _) => exponent.exp2(),
        _ => base.powf(exponent),
    }
}

pub(super) fn reduction(name: &str) -> Option<Operation> {
    match name.strip_prefix("vector.reduce.")? {
        "fmax" => simple("maxnum"),
        "fmin" => simple("minnum"),
        "fmaximum" => simple("maximum"),
        "fminimum" => simple("minimum"),
        name => operator(name.as_bytes()).or_else(|| simple(name)),
    }
}

/// The name of the intrinsic that does the same, without `llvm.` and the types, if it is modelled.
pub(super) fn base_name(name: &str) -> Option<&str> {
    let family = intrinsic_family(name).filter(|it| listed(Category::Intrinsic, it).is_some())?;
    let name = family.trim_start_matches("experimental.");
    let name = name.trim_end_matches(".inline").trim_end_matches(".element.unordered.atomic");
    let is_modelled =
        OTHERS.split(' ').any(|it| it == name) || simple(name).or(reduction(name)).is_some();
    is_modelled.then_some(name)
}

pub(crate) fn is_intrinsic(name: &str) -> bool {
    base_name(name).is_some()
}

pub(super) fn operator(name: &[u8]) -> Option<Operation> {
    use Operation::{Float, Integer, Resize};
    Some(match name {
        b"add" => Integer(IntegerOp::Add),
        b"sub" => Integer(IntegerOp::Sub),
        b"mul" => Integer(IntegerOp::Mul),
        b"udiv" => Integer(IntegerOp::UDiv),
        b"sdiv" => Integer(IntegerOp::SDiv),
        b"urem" => Integer(IntegerOp::URem),
        b"srem" => Integer(IntegerOp::SRem),
        b"shl" => Integer(IntegerOp::Shl),
        b"lshr" => Integer(IntegerOp::LShr),
        b"ashr" => Integer(IntegerOp::AShr),
        b"and" => Integer(IntegerOp::And),
        b"or" => Integer(IntegerOp::Or),
        b"xor" => Integer(IntegerOp::Xor),
        b"fadd" => Float(FloatOp::Add),
        b"fsub" => Float(FloatOp::Sub),
        b"fmul" => Float(FloatOp::Mul),
        b"fdiv" => Float(FloatOp::Div),
        b"frem" => Float(FloatOp::Rem),
        b"fneg" => Float(FloatOp::Neg),
        b"sext" => Resize { signed: true },
        b"trunc" | b"zext" | b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" => Resize { signed: false },
        b"addrspacecast" => Operation::AddressCast,
        b"fptrunc" | b"fpext" => Float(FloatOp::Convert),
        b"uitofp" | b"sitofp" => Float(FloatOp::FromInteger { signed: name[0] == b's' }),
        b"fptoui" | b"fptosi" => {
            Float(FloatOp::ToInteger { signed: name[4] == b's', saturates: false })
        }
        _ => return None,
    })
}
