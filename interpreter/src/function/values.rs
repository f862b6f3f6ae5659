//! Chooses values: small ones, the edges of each type, and the function's own constants.

#![expect(clippy::match_overlapping_arm, reason = "each arm is a share of what the earlier leave")]

use fastrand::Rng;
use ir::FloatKind;
use rustc_hash::FxHashSet;

use crate::compute::format::from_host;
use crate::input::{Data, Input, Object, Pointer, Target};
use crate::shape::{Class, Scalar, Shape};
use crate::word::{Word, signed};

const MOST_CONSTANTS: usize = 2048;
pub(super) const MOST_OBJECTS: usize = 64;
/// An object starts with room for what most functions touch, and aligned as `malloc` does.
const ROOMY: usize = 64;
const ALIGNED: u64 = 16;
const SPECIAL_FLOATS: [f64; 8] =
    [0.0, 1.0, f64::INFINITY, f64::NAN, f64::MAX, f64::MIN_POSITIVE, f32::MAX as f64, 2147483648.0];

pub(super) struct Values {
    pub rng: Rng,
    /// Whether numbers are mostly small, which keeps indices and loops within bounds.
    is_tame: bool,
    /// How many pointers in a hundred are null. With few, lists and trees have no end.
    nulls: u8,
    pool: Vec<u64>,
    pooled: FxHashSet<u64>,
}

impl Values {
    pub fn new(seed: u64) -> Values {
        Values {
            rng: Rng::with_seed(seed),
            is_tame: true,
            nulls: 0,
            pool: Vec::new(),
            pooled: FxHashSet::default(),
        }
    }

    /// Chooses the manner of the next input. `is_lost` says that none has been defined yet.
    pub fn vary(&mut self, is_lost: bool) {
        self.is_tame = self.chance(if is_lost { 80 } else { 35 });
        self.nulls = [2, 8, 8, 30, 70][self.rng.usize(..5)];
    }

    pub fn add(&mut self, constant: u64) {
        if self.pool.len() < MOST_CONSTANTS && self.pooled.insert(constant) {
            self.pool.push(constant);
        }
    }

    /// True so many times in a hundred.
    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn pick<'t, T>(&mut self, items: &'t [T]) -> Option<&'t T> {
        items.get(self.rng.usize(..items.len().max(1)))
    }

    /// Bits above the scalar's width are to be dropped.
    pub fn number(&mut self, scalar: Scalar) -> u128 {
        match scalar.class {
            Class::Float(kind) => self.float(kind, scalar.width),
            _ => self.integer(scalar.width.min(128)),
        }
    }

    fn constant(&mut self) -> u64 {
        self.pool.get(self.rng.usize(..self.pool.len().max(1))).copied().unwrap_or(0)
    }

    fn integer(&mut self, width: u32) -> u128 {
        let sign = 1u128 << (width - 1);
        let nudge = [0, 0, 0, 1, u128::MAX][self.rng.usize(..5)];
        match self.rng.u8(..if self.is_tame { 100 } else { 250 }) {
            ..60 => self.rng.u128(..5),
            ..85 => self.rng.u128(..20),
            ..90 => self.rng.u128(..130),
            ..94 | 100..140 => {
                let constant = self.constant();
                let constant = if self.chance(25) {
                    signed(constant & u64::mask(32), 32)
                } else {
                    constant as i64
                };
                (if self.chance(20) { constant.wrapping_neg() } else { constant } as u128)
                    .wrapping_add(nudge)
            }
            ..97 | 140..155 => u128::MAX,
            ..100 | 155..175 => sign.wrapping_add(nudge),
            ..185 => self.rng.u128(..20).wrapping_neg(),
            ..205 => {
                // Narrower types have their edges in wider ones too.
                let any = self.rng.u32(..width);
                let power =
                    1u128 << ([any, any, 7, 8, 15, 16, 31, 32][self.rng.usize(..8)] % width);
                (if self.rng.bool() { power } else { power.wrapping_neg() }).wrapping_add(nudge)
            }
            ..220 => self.rng.u128(..) >> (127 - self.rng.u32(..width)),
            _ => self.rng.u128(..),
        }
    }

    fn float(&mut self, kind: FloatKind, width: u32) -> u128 {
        // The x87 format has encodings that are no numbers at all.
        let has_any_bits = kind != FloatKind::X86Fp80;
        let sign = u128::from(self.chance(35)) << (width - 1);
        let value = match self.rng.u8(..if self.is_tame { 60 } else { 120 }) {
            ..30 => f64::from(self.rng.u8(..10)),
            ..45 => f64::from(self.rng.u8(..)) / 8.0,
            ..50 | 60..85 => SPECIAL_FLOATS[self.rng.usize(..SPECIAL_FLOATS.len())],
            ..55 | 85..95 if width <= 64 => {
                let nudge = [0, 0, 1, u64::MAX][self.rng.usize(..4)];
                return self.constant().wrapping_add(nudge).into();
            }
            ..100 => self.rng.f64() * f64::from(self.rng.i32(-8..34)).exp2(),
            ..105 if has_any_bits => return sign | self.rng.u128(1..9),
            ..110 if has_any_bits => return sign | from_host(kind, f64::NAN) | self.rng.u128(..64),
            _ if has_any_bits => return self.rng.u128(..),
            _ => self.rng.f64(),
        };
        from_host(kind, value) | sign
    }

    /// Contents for memory whose types are not known yet.
    pub fn filler(&mut self, size: usize, big_endian: bool) -> Vec<u8> {
        let (mut data, style) = (Data::of(vec![0; size.next_multiple_of(8)]), self.rng.u8(..20));
        let scalar = match style {
            ..2 => return vec![0; size],
            ..4 => return (0..size).map(|_| self.rng.u8(..)).collect(),
            ..7 => {
                let character = |_| if self.chance(12) { 0 } else { self.rng.u8(b' '..=b'~') };
                return (0..size).map(character).collect();
            }
            7 => Scalar::integer(8),
            8 => Scalar { width: 32, class: Class::Float(FloatKind::Float) },
            ..14 => Scalar::integer(32),
            _ => Scalar::integer(64),
        };
        for at in (0..size).step_by(scalar.width as usize / 8) {
            data.set_number(at, scalar.width, self.number(scalar), big_endian);
        }
        data.bytes.truncate(size);
        data.bytes
    }

    /// A value of this type, whose pointers may add objects to the input.
    pub fn value(&mut self, shape: &Shape, input: &mut Input, kind: Pointing) -> Data {
        let mut data = Data::of(vec![0; shape.stored as usize]);
        shape.each_field(0, &mut |at, scalar| match scalar.class {
            Class::Pointer => data.set_pointer(self.pointer(input, at, scalar, kind)),
            _ => data.set_number(at, scalar.width, self.number(scalar), input.big_endian),
        });
        data
    }

    pub fn pointer(
        &mut self,
        input: &mut Input,
        at: usize,
        scalar: Scalar,
        kind: Pointing,
    ) -> Pointer {
        let (count, size) = (input.objects.len(), scalar.width as usize / 8);
        let is_full = count >= MOST_OBJECTS;
        // Lists and trees end the sooner, the larger the input is.
        if kind.may_be_null && (is_full || self.chance(self.nulls + count as u8)) {
            return Pointer::new(at, size, Target::Null, 0);
        } else if count > 0 && (is_full || kind.may_alias && self.chance(6)) {
            return self.alias(input, at, size);
        }
        let data = Data::of(self.filler(ROOMY, input.big_endian));
        input.objects.push(Object { global: None, alignment: ALIGNED, data });
        Pointer::new(at, size, Target::Object(count), 0)
    }

    /// A pointer into an object that the input has.
    pub fn alias(&mut self, input: &Input, at: usize, size: usize) -> Pointer {
        if input.objects.is_empty() {
            return Pointer::new(at, size, Target::Null, 0);
        }
        let offset = if self.rng.bool() { 0 } else { self.distance() };
        Pointer::new(at, size, Target::Object(self.rng.usize(..input.objects.len())), offset)
    }

    /// A few elements of a common size.
    pub fn distance(&mut self) -> i64 {
        [1, 2, 4, 4, 8, 8, 16, 24, 32][self.rng.usize(..9)] * self.rng.i64(0..6)
    }
}

/// What a new pointer may be.
#[derive(Clone, Copy)]
pub(super) struct Pointing {
    pub may_be_null: bool,
    pub may_alias: bool,
}

impl Pointing {
    pub const ANY: Pointing = Pointing { may_be_null: true, may_alias: true };
    pub const NEW: Pointing = Pointing { may_be_null: false, may_alias: false };
}
