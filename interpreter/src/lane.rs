//! A scalar, with what is wrong with those of its bits that the program may not rely on.

use crate::halt::{NOWHERE, Site};
use crate::layout::Layout;
use crate::word::Word;

/// What stands for `undef` where any one value will do.
pub(crate) const JUNK: u64 = 0xa5a5_a5a5_a5a5_a5a5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lane<W> {
    /// Bits that are `unknown` hold one of the values that they could have.
    pub bits: W,
    pub unknown: W,
    pub mark: Mark,
}

/// A register. A value fills one for each lane, or one for each 64 bits of a wider lane.
pub(crate) type Cell = Lane<u64>;

/// Why bits are unknown. Where two meet, the greater wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark {
    pub flaw: Flaw,
    /// The object of a pointer or a fragment, and otherwise the site that made the flaw.
    pub origin: u32,
    /// The parameter that a pointer is based on: see `memory::guard`. Zero is none.
    pub view: u32,
    /// The `noalias` result or the laundering that it comes from: see `memory::history`.
    pub lineage: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Flaw {
    None,
    /// An object's address plus a known offset, whatever its type.
    Pointer,
    /// Unchanged bytes of a pointer.
    Fragment,
    /// A number that is not zero and has a known sign, as `strcmp` returns.
    Magnitude,
    Address,
    Unspecified,
    NanBits,
    Denormal,
    Reordered,
    FastMath,
    Frozen,
    Uninitialised,
    Poison(Cause),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    Constant,
    Uninitialised,
    SignedOverflow,
    UnsignedOverflow,
    Shift,
    Inexact,
    Overlap,
    Sign,
    Zero,
    Conversion,
    FloatClass,
    Lane,
    OutOfBounds,
    AddressOverflow,
    Null,
    Misaligned,
    Range,
    Lifetime,
    Aliasing,
    Initializes,
    Dead,
}

impl Mark {
    pub const NONE: Mark = Mark::new(Flaw::None, NOWHERE);

    pub const fn new(flaw: Flaw, origin: Site) -> Mark {
        Mark { flaw, origin, view: 0, lineage: 0 }
    }

    pub fn has_provenance(self) -> bool {
        matches!(self.flaw, Flaw::Pointer | Flaw::Fragment)
    }

    /// The mark of a value that `site` computes from one with this mark.
    pub fn blurred(self, site: Site) -> Mark {
        match self.flaw {
            Flaw::Pointer | Flaw::Fragment => Mark::new(Flaw::Address, site),
            Flaw::Magnitude => Mark::new(Flaw::Unspecified, self.origin),
            _ => self,
        }
    }

    /// The mark of bits that lie side by side in one value.
    pub fn beside(self, other: Mark, site: Site) -> Mark {
        let same_object =
            self.has_provenance() && other.has_provenance() && self.origin == other.origin;
        if self == other || same_object || self.flaw.min(other.flaw) == Flaw::None {
            self.max(other)
        } else {
            self.blurred(site).max(other.blurred(site))
        }
    }
}

impl Flaw {
    /// Whether relying on the value is undefined behaviour, and not just up to the compiler.
    pub fn is_undefined(self) -> bool {
        self >= Flaw::Uninitialised
    }

    pub fn description(self) -> &'static str {
        match self {
            Flaw::None => "a known value",
            Flaw::Pointer | Flaw::Fragment | Flaw::Address => "an address",
            Flaw::Magnitude | Flaw::Unspecified => "a result that is left unspecified",
            Flaw::NanBits => "the sign or payload of a NaN",
            Flaw::Denormal => "a denormal that `\"denormal-fp-math\"` may flush to zero",
            Flaw::Reordered => "a sum or product that a hint to vectorise lets LLVM reorder",
            Flaw::FastMath => "a fast-math result",
            Flaw::Frozen => "a frozen poison or uninitialised value",
            Flaw::Uninitialised | Flaw::Poison(Cause::Uninitialised) => "an uninitialised value",
            Flaw::Poison(Cause::Constant) => "poison",
            Flaw::Poison(Cause::SignedOverflow) => "a signed overflow",
            Flaw::Poison(Cause::UnsignedOverflow) => "an unsigned overflow under `nuw`",
            Flaw::Poison(Cause::Shift) => "an oversized shift",
            Flaw::Poison(Cause::Inexact) => "a remainder under `exact`",
            Flaw::Poison(Cause::Overlap) => "a common bit under `disjoint`",
            Flaw::Poison(Cause::Sign) => "a sign that `nneg` or `samesign` rules out",
            Flaw::Poison(Cause::Zero) => "a count of the zeros in zero",
            Flaw::Poison(Cause::Conversion) => "a float that does not fit its integer type",
            Flaw::Poison(Cause::FloatClass) => {
                "a float that `nnan`, `ninf` or `nofpclass` rules out"
            }
            Flaw::Poison(Cause::Lane) => "a lane out of bounds",
            Flaw::Poison(Cause::OutOfBounds) => "an index out of bounds",
            Flaw::Poison(Cause::AddressOverflow) => "an overflow in an address",
            Flaw::Poison(Cause::Null) => "a null pointer under `nonnull`",
            Flaw::Poison(Cause::Misaligned) => "a misaligned pointer under `align`",
            Flaw::Poison(Cause::Range) => "a value outside its `range`",
            Flaw::Poison(Cause::Lifetime) => "a read of a local outside its lifetime",
            Flaw::Poison(Cause::Aliasing) => "a read that breaks strict aliasing (`!tbaa`)",
            Flaw::Poison(Cause::Initializes) => {
                "memory that was not written as `initializes` promises"
            }
            Flaw::Poison(Cause::Dead) => "memory that is `dead_on_return` or `dead_on_unwind`",
        }
    }
}

impl<W: Word> Lane<W> {
    pub const ZERO: Self = Lane::known(W::ZERO);

    pub const fn known(bits: W) -> Self {
        Lane { bits, unknown: W::ZERO, mark: Mark::NONE }
    }

    pub fn truth(holds: bool) -> Self {
        Lane::known(if holds { W::ONE } else { W::ZERO })
    }

    pub fn marked(bits: W, unknown: W, mark: Mark) -> Self {
        match mark.flaw {
            Flaw::Poison(_) => Lane { bits: W::ZERO, unknown: !W::ZERO, mark },
            _ if unknown == W::ZERO => Lane::known(bits),
            _ => Lane { bits, unknown, mark },
        }
    }

    pub fn poison(cause: Cause, site: Site) -> Self {
        Lane::marked(W::ZERO, W::ZERO, Mark::new(Flaw::Poison(cause), site))
    }

    pub fn is_known(&self) -> bool {
        self.unknown == W::ZERO
    }

    pub fn is_poison(&self) -> bool {
        matches!(self.mark.flaw, Flaw::Poison(_))
    }

    pub fn is_pointer(&self) -> bool {
        self.mark.flaw == Flaw::Pointer
    }

    /// The least and the greatest unsigned value that it could have.
    pub fn bounds(&self) -> (W, W) {
        (self.bits & !self.unknown, self.bits | self.unknown)
    }
}

impl Cell {
    /// The pointer `offset` bytes on.
    pub fn plus(self, offset: u64) -> Cell {
        Lane { bits: self.bits.wrapping_add(offset), ..self }
    }

    /// A value of `width` bits that was put together from pieces, whose marks made `mark`.
    pub fn assembled(bits: u64, unknown: u64, mut mark: Mark, width: u32, layout: &Layout) -> Cell {
        if mark.has_provenance() {
            // At most seven low bits of a pointer are known.
            let whole = layout.may_be_pointer(width) && unknown | 0x7f == u64::mask(width);
            mark.flaw = if whole { Flaw::Pointer } else { Flaw::Fragment };
        } else if mark.flaw == Flaw::Magnitude && unknown != u64::mask(width - 1) {
            mark.flaw = Flaw::Unspecified;
        }
        Lane::marked(bits, unknown, mark)
    }
}
