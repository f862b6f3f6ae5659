//! The parts of `String`, `Vec` and `str` that are not compiled with the program.

use bstr::ByteSlice;

use super::writer::Sink;
use crate::halt::{Step, ensure, unsupported};
use crate::lane::Cell;
use crate::machine::Machine;
use crate::machine::library::Entry;
use crate::memory::Allocator;

/// From this release on, the `Ok` of a `Result<(), TryReserveError>` has all bits set.
const FIRST_WITH_LAST_NICHE: u32 = 97;

pub(super) fn find(name: &str) -> Option<Entry> {
    Some(match name {
        "format.format_inner" => ("v:ppp", |m, a| {
            let text = m.format_to(Sink::Text(Vec::new()), &a[1..])?;
            m.new_string(a[0], &text)
        }),
        "String.clone" => ("v:pp", |m, a| {
            m.check_rust_release()?;
            let (start, size) = (m.field(a[1], 1)?, m.number(a[1].plus(16), 64)?);
            let text = m.bytes(start, size)?;
            m.new_string(a[0], &text)
        }),
        "count.do_count_chars" | "count.char_count_general_case" => ("z:pz", |m, a| {
            let starts = m.bytes(a[0], a[1].bits)?.into_iter().filter(|it| it & 0xc0 != 0x80);
            Ok(Cell::known(starts.count() as u64))
        }),
        "converts.from_utf8" => ("v:ppz", |m, a| {
            m.check_rust_release()?;
            ensure(m.bytes(a[1], a[2].bits)?.is_utf8(), || unsupported("a `Utf8Error`"))?;
            (0..)
                .zip([Cell::ZERO, a[1], a[2]])
                .try_for_each(|(at, word)| m.set_field(a[0], at, word))?;
            Ok(Cell::ZERO)
        }),
        "memchr.memchr_aligned" => ("t:cpz", |m, a| {
            let before =
                m.bytes_until(a[1], a[2].bits, |byte| byte == a[0].bits as u8)?.len() as u64;
            m.library.second = Some(Cell::known(before));
            Ok(Cell::truth(before < a[2].bits))
        }),
        "RawVec_u8.grow_one" => ("v:p", |m, a| {
            let capacity = m.number(a[0], 64)?;
            m.grow(a[0], capacity.saturating_add(1), 1, 1)
        }),
        // An unoptimised program shares the rest with the library.
        "Vec_u8.reserve" => ("v:pz", |m, a| {
            let size = m.number(a[0].plus(16), 64)?;
            m.grow(a[0], size.saturating_add(a[1].bits), 1, 1)
        }),
        "RawVecInner.grow_amortized" => ("t:pzzzz", |m, a| {
            m.grow(a[0], a[1].bits.saturating_add(a[2].bits), a[3].bits, a[4].bits)?;
            m.library.second = Some(Cell::ZERO);
            Ok(Cell::known(if m.check_rust_release()? < FIRST_WITH_LAST_NICHE {
                1 << 63 | 1
            } else {
                u64::MAX
            }))
        }),
        "RawVecInner.deallocate" => ("v:pzz", |m, a| m.free_buffer(a[0], a[2].bits)),
        "RawVec_u8.drop" => ("v:p", |m, a| m.free_buffer(a[0], 1)),
        "Vec_u8.drop" => ("v:p", |_, _| Ok(Cell::ZERO)),
        _ => return None,
    })
}

impl Machine<'_> {
    /// A buffer is a capacity and a pointer. It at least doubles, and is never tiny.
    fn grow(&mut self, buffer: Cell, wanted: u64, alignment: u64, size: u64) -> Step<Cell> {
        self.check_rust_release()?;
        ensure(size > 0, || unsupported("growing a `Vec` of empty elements"))?;
        let old = self.number(buffer, 64)?;
        if wanted > old {
            let least = match size {
                1 => 8,
                ..=1024 => 4,
                _ => 1,
            };
            let capacity = wanted.max(old.saturating_mul(2)).max(least);
            let start = if old == 0 { Cell::ZERO } else { self.field(buffer, 1)? };
            let (before, after) = (old.saturating_mul(size), capacity.saturating_mul(size));
            let start = self.reallocate(Allocator::Rust, start, Some(before), after, alignment)?;
            self.set_field(buffer, 0, Cell::known(capacity))?;
            self.set_field(buffer, 1, start)?;
        }
        Ok(Cell::ZERO)
    }

    fn free_buffer(&mut self, buffer: Cell, size: u64) -> Step<Cell> {
        self.check_rust_release()?;
        let (bytes, start) =
            (self.number(buffer, 64)?.saturating_mul(size), self.field(buffer, 1)?);
        self.release(Allocator::Rust, if bytes == 0 { Cell::ZERO } else { start }, Some(bytes))
    }

    /// A `String` is its capacity, its pointer and its length.
    fn new_string(&mut self, to: Cell, text: &[u8]) -> Step<Cell> {
        let (size, mut start) = (Cell::known(text.len() as u64), Cell::known(1));
        if !text.is_empty() {
            start = self.allocate(Allocator::Rust, size.bits, 1)?;
            self.write_bytes(start, text)?;
        }
        (0..).zip([size, start, size]).try_for_each(|(at, word)| self.set_field(to, at, word))?;
        Ok(Cell::ZERO)
    }
}
