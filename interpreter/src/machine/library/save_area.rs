//! Which variadic arguments x86-64 passes in registers, and where `va_start` saves those.
//!
//! Clang splits a small struct into scalars only if they all get registers, and its `va_arg`
//! expects other padding there than in memory. So the registers must be counted as the ABI does.

use crate::shape::{Class, Form, Shape};

const INTEGERS_END: u32 = 48;
const FLOATS_END: u32 = 176;
/// The arguments in memory follow the registers, at an offset that suits any alignment.
pub(super) const SAVE_AREA_BYTES: u64 = 256;

/// The first two fields of a `va_list`: where the next free register of each class is saved.
#[derive(Clone, Copy)]
pub(in crate::machine) struct Offsets {
    integer: u32,
    float: u32,
}

impl Offsets {
    pub const START: Offsets = Offsets { integer: 0, float: INTEGERS_END };

    pub fn from_word(word: u64) -> Offsets {
        Offsets { integer: word as u32, float: (word >> 32) as u32 }
    }

    pub fn word(self) -> u64 {
        u64::from(self.float) << 32 | u64::from(self.integer)
    }

    /// Gives an argument that is not `byval` its registers, if it is passed in any.
    pub fn take(&mut self, shape: &Shape) -> Option<u64> {
        let (next, size, end) = match shape.form {
            Form::Scalar(scalar) if !matches!(scalar.class, Class::Float(_)) => {
                (&mut self.integer, scalar.cells() * 8, INTEGERS_END)
            }
            Form::Scalar(scalar) if scalar.width != 80 => (&mut self.float, 16, FLOATS_END),
            Form::Vector(..) if shape.size <= 16 => (&mut self.float, 16, FLOATS_END),
            _ => return None,
        };
        let after = next.checked_add(size).filter(|after| *after <= end)?;
        Some(std::mem::replace(next, after).into())
    }
}
