//! Comparison of integers and pointers, which may be decided though some bits are unknown.

use std::cmp::Ordering;

use super::context::{Context, Flags};
use crate::lane::{Cause, Flaw, Lane};
use crate::word::Word;

/// No object lies this close to address zero, on either side.
const UNMAPPED: u128 = 4096;

/// The outcomes for which a comparison is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Relation(u8);

impl Relation {
    pub const LESS: Relation = Relation(1);
    pub const EQUAL: Relation = Relation(2);
    pub const GREATER: Relation = Relation(4);
    const UNORDERED: u8 = 8;

    /// Reads a predicate of `icmp` or `fcmp`. For integers, `u` adds an outcome that never occurs.
    pub fn named(predicate: &[u8]) -> Option<Relation> {
        let ordered = match predicate {
            b"false" | b"uno" => 0,
            b"true" | b"ord" => 7,
            [.., b'l', b't'] => 1,
            [.., b'e', b'q'] => 2,
            [.., b'l', b'e'] => 3,
            [.., b'g', b't'] => 4,
            [.., b'n', b'e'] => 5,
            [.., b'g', b'e'] => 6,
            _ => return None,
        };
        let unordered = matches!(predicate, [b'u' | b't', ..]);
        Some(Relation(ordered | if unordered { Self::UNORDERED } else { 0 }))
    }

    pub fn holds(self, outcome: Option<Ordering>) -> bool {
        self.0 & outcome.map_or(Self::UNORDERED, |order| 1 << (order as i8 + 1)) != 0
    }

    pub fn is_equality(self) -> bool {
        self.holds(Some(Ordering::Less)) == self.holds(Some(Ordering::Greater))
    }
}

#[inline(always)]
pub(crate) fn compare<W: Word>(
    relation: Relation,
    signed: bool,
    flags: &Flags,
    width: u32,
    [a, b]: [&Lane<W>; 2],
    context: &Context,
    distinct: impl FnOnce(&Lane<W>, &Lane<W>) -> bool,
) -> Lane<W> {
    let bias = if signed { W::sign(width) } else { W::ZERO };
    let result = Lane::truth(relation.holds(Some((a.bits ^ bias).cmp(&(b.bits ^ bias)))));
    let near_null = |it: &Lane<W>| it.is_known() && it.bits.magnitude(width) < W::of(UNMAPPED);
    let decided = match (a.mark.flaw, b.mark.flaw) {
        (Flaw::None, Flaw::None) => true,
        (Flaw::Pointer, Flaw::Pointer) => {
            a.mark.origin == b.mark.origin || relation.is_equality() && distinct(a, b)
        }
        (Flaw::Pointer, Flaw::None) | (Flaw::None, Flaw::Pointer) => near_null(a) || near_null(b),
        _ => !flags.sign && is_decided(relation, bias, a, b),
    };
    if !decided || a.is_poison() || b.is_poison() {
        context.derived(result.bits, W::ONE, a.mark.max(b.mark))
    } else if flags.sign && (a.bits ^ b.bits).is_negative(width) {
        Lane::poison(Cause::Sign, context.site)
    } else {
        result
    }
}

fn is_decided<W: Word>(relation: Relation, bias: W, a: &Lane<W>, b: &Lane<W>) -> bool {
    let range = |lane: &Lane<W>| {
        let (least, most) = Lane { bits: lane.bits ^ bias, ..*lane }.bounds();
        let skips_zero = lane.mark.flaw == Flaw::Magnitude && least == bias;
        (if skips_zero { least | W::ONE } else { least }, most)
    };
    let ((a_least, a_most), (b_least, b_most)) = (range(a), range(b));
    let differ = (a.bits ^ b.bits) & !(a.unknown | b.unknown) != W::ZERO;
    let less = u8::from(a_least < b_most);
    let equal = u8::from(!differ && a_least <= b_most && b_least <= a_most);
    let possible = less | equal << 1 | u8::from(a_most > b_least) << 2;
    possible & relation.0 == 0 || possible & !relation.0 == 0
}
