//! `<string.h>` and `<ctype.h>`, in the C locale.

use std::cmp::Ordering;
use std::ops::Range;

use bstr::ByteSlice;

use super::{Entry, Machine};
use crate::compute::Context;
use crate::halt::{Step, ensure, undefined};
use crate::lane::{Cell, Flaw};
use crate::memory::{Access, Allocator, Kind};
use crate::shape::Scalar;
use crate::state::State;

/// In the order of their bits in glibc's table.
const CLASSES: [fn(&u8) -> bool; 12] = [
    u8::is_ascii_uppercase,
    u8::is_ascii_lowercase,
    u8::is_ascii_alphabetic,
    u8::is_ascii_digit,
    u8::is_ascii_hexdigit,
    is_space,
    |byte| matches!(byte, b' '..=b'~'),
    u8::is_ascii_graphic,
    |byte| matches!(byte, b' ' | b'\t'),
    u8::is_ascii_control,
    u8::is_ascii_punctuation,
    u8::is_ascii_alphanumeric,
];

pub(super) fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

pub(super) fn find(name: &str) -> Option<Entry> {
    const ALL: u64 = u64::MAX;
    Some(match name {
        "memcpy" => ("p:ppz", |m, a| m.copy_apart(a).map(|()| a[0])),
        "mempcpy" => ("p:ppz", |m, a| m.copy_apart(a).map(|()| a[0].plus(a[2].bits))),
        "memmove" => ("p:ppz", |m, a| m.state.copy(a[0], a[1], a[2], true).map(|()| a[0])),
        "memset" => ("p:piz", |m, a| m.state.fill(a[0], a[1], a[2]).map(|()| a[0])),
        "memcmp" => ("i:ppz", |m, a| m.compare_memory(a)),
        "bcmp" => ("i:ppz", |m, a| {
            let order = m.compare_memory(a)?;
            let opposite = Cell { bits: (order.bits as u32).wrapping_neg().into(), ..order };
            Ok(m.state.context.either("the sign of `bcmp`, which is unspecified", order, opposite))
        }),
        "strcmp" => ("i:pp", |m, a| m.compare(a, ALL, |byte| (byte, byte == 0))),
        "strncmp" => ("i:ppz", |m, a| m.compare(a, a[2].bits, |byte| (byte, byte == 0))),
        "strcasecmp" => {
            ("i:pp", |m, a| m.compare(a, ALL, |byte| (byte.to_ascii_lowercase(), byte == 0)))
        }
        "strncasecmp" => {
            ("i:ppz", |m, a| m.compare(a, a[2].bits, |byte| (byte.to_ascii_lowercase(), byte == 0)))
        }
        "strlen" => ("z:p", |m, a| Ok(length(&m.string(a[0], ALL)?))),
        "strnlen" => ("z:pz", |m, a| Ok(length(&m.string(a[0], a[1].bits)?))),
        "memchr" => ("p:piz", |m, a| {
            let before = m.bytes_until(a[0], a[2].bits, |byte| byte == a[1].bits as u8)?.len();
            Ok(found(a[0], Some(before).filter(|it| (*it as u64) < a[2].bits)))
        }),
        "strchr" => {
            ("p:pi", |m, a| Ok(found(a[0], m.terminated(a[0])?.find_byte(a[1].bits as u8))))
        }
        "strrchr" => {
            ("p:pi", |m, a| Ok(found(a[0], m.terminated(a[0])?.rfind_byte(a[1].bits as u8))))
        }
        "strstr" => {
            ("p:pp", |m, a| Ok(found(a[0], m.string(a[0], ALL)?.find(m.string(a[1], ALL)?))))
        }
        "strpbrk" => ("p:pp", |m, a| {
            Ok(found(a[0], m.string(a[0], ALL)?.find_byteset(m.string(a[1], ALL)?)))
        }),
        "strspn" => ("z:pp", |m, a| {
            let set = m.string(a[1], ALL)?;
            Ok(length(&m.bytes_until(a[0], ALL, |byte| set.find_byte(byte).is_none())?))
        }),
        "strcspn" => ("z:pp", |m, a| {
            let set = m.terminated(a[1])?;
            Ok(length(&m.bytes_until(a[0], ALL, |byte| set.find_byte(byte).is_some())?))
        }),
        "strcpy" => ("p:pp", |m, a| m.copy_string(a[0], a[1]).map(|_| a[0])),
        "stpcpy" => ("p:pp", |m, a| m.copy_string(a[0], a[1])),
        "strncpy" => ("p:ppz", |m, a| {
            let text = m.string(a[1], a[2].bits)?;
            let size = length(&text);
            m.state.copy(a[0], a[1], size, false)?;
            m.state.fill(a[0].plus(size.bits), Cell::ZERO, Cell::known(a[2].bits - size.bits))?;
            keep_apart(span(a[0], a[2].bits), string_span(a[1], &text, a[2].bits)).map(|()| a[0])
        }),
        "strcat" => ("p:pp", |m, a| {
            let end = a[0].plus(m.string(a[0], ALL)?.len() as u64);
            m.copy_string(end, a[1]).map(|_| a[0])
        }),
        "strncat" => ("p:ppz", |m, a| {
            let (end, added) =
                (a[0].plus(m.string(a[0], ALL)?.len() as u64), m.string(a[1], a[2].bits)?);
            m.write_string(end, &added)?;
            let written = span(end, added.len() as u64 + 1);
            keep_apart(written, string_span(a[1], &added, a[2].bits)).map(|()| a[0])
        }),
        "strdup" => ("p:p", |m, a| m.duplicate(a[0], ALL)),
        "strndup" => ("p:pz", |m, a| m.duplicate(a[0], a[1].bits)),
        "isupper" => ("i:i", |m, a| m.is_in_class(a[0], 0)),
        "islower" => ("i:i", |m, a| m.is_in_class(a[0], 1)),
        "isalpha" => ("i:i", |m, a| m.is_in_class(a[0], 2)),
        "isdigit" => ("i:i", |m, a| m.is_in_class(a[0], 3)),
        "isxdigit" => ("i:i", |m, a| m.is_in_class(a[0], 4)),
        "isspace" => ("i:i", |m, a| m.is_in_class(a[0], 5)),
        "isprint" => ("i:i", |m, a| m.is_in_class(a[0], 6)),
        "isgraph" => ("i:i", |m, a| m.is_in_class(a[0], 7)),
        "isblank" => ("i:i", |m, a| m.is_in_class(a[0], 8)),
        "iscntrl" => ("i:i", |m, a| m.is_in_class(a[0], 9)),
        "ispunct" => ("i:i", |m, a| m.is_in_class(a[0], 10)),
        "isalnum" => ("i:i", |m, a| m.is_in_class(a[0], 11)),
        "tolower" => {
            ("i:i", |_, a| Ok(Cell::known(in_case(character(a[0])?, u8::to_ascii_lowercase))))
        }
        "toupper" => {
            ("i:i", |_, a| Ok(Cell::known(in_case(character(a[0])?, u8::to_ascii_uppercase))))
        }
        "__ctype_b_loc" => ("p:", |m, _| m.character_table(0)),
        "__ctype_tolower_loc" => ("p:", |m, _| m.character_table(1)),
        "__ctype_toupper_loc" => ("p:", |m, _| m.character_table(2)),
        _ => return None,
    })
}

pub(super) fn span(start: Cell, size: u64) -> Range<u64> {
    start.bits..start.bits.saturating_add(size)
}

/// The addresses that were read for `text`, which has its zero unless `most` ended it.
pub(super) fn string_span(start: Cell, text: &[u8], most: u64) -> Range<u64> {
    span(start, most.min(text.len() as u64 + 1))
}

pub(super) fn keep_apart(written: Range<u64>, read: Range<u64>) -> Step {
    ensure(written.start.max(read.start) >= written.end.min(read.end), || {
        undefined("the library writes a string over one that it reads")
    })
}

fn length(bytes: &[u8]) -> Cell {
    Cell::known(bytes.len() as u64)
}

fn found(start: Cell, offset: Option<usize>) -> Cell {
    offset.map_or(Cell::ZERO, |offset| start.plus(offset as u64))
}

/// glibc takes a signed `char` too.
fn character(value: Cell) -> Step<i32> {
    ensure((-128..256).contains(&(value.bits as i32)), || {
        undefined("`<ctype.h>` is given what is not a character")
    })?;
    Ok(value.bits as i32)
}

fn in_case(character: i32, change: fn(&u8) -> u8) -> u64 {
    if character == -1 { u32::MAX.into() } else { change(&(character as u8)).into() }
}

impl Machine<'_> {
    pub(super) fn byte(&mut self, pointer: Cell) -> Step<u8> {
        let byte = self.state.read_word(pointer, 8)?;
        self.state.context.spend(1)?;
        Ok(self.state.context.observe(&byte, "a call to the library")? as u8)
    }

    /// At most `most` bytes, up to the first that `ends` them.
    pub(super) fn bytes_until(
        &mut self,
        start: Cell,
        most: u64,
        ends: impl Fn(u8) -> bool,
    ) -> Step<Vec<u8>> {
        let mut bytes = Vec::new();
        for offset in 0..most {
            match self.byte(start.plus(offset))? {
                byte if ends(byte) => break,
                byte => bytes.push(byte),
            }
        }
        Ok(bytes)
    }

    pub(super) fn string(&mut self, start: Cell, most: u64) -> Step<Vec<u8>> {
        self.bytes_until(start, most, |byte| byte == 0)
    }

    fn terminated(&mut self, start: Cell) -> Step<Vec<u8>> {
        Ok([self.string(start, u64::MAX)?, vec![0]].concat())
    }

    pub(super) fn write_string(&mut self, to: Cell, text: &[u8]) -> Step {
        self.write_bytes(to, &[text, &[0]].concat())
    }

    /// LLVM marks both pointers of the library's `memcpy` as `noalias`, though it allows its own
    /// to be equal, and a whole program is given that benefit.
    fn copy_apart(&mut self, arguments: &[Cell]) -> Step {
        let (to, from, size) = (arguments[0], arguments[1], arguments[2]);
        self.state.copy(to, from, size, false)?;
        match self.state.context.is_reference_alone() {
            true => keep_apart(span(to, size.bits), span(from, size.bits)),
            false => Ok(()),
        }
    }

    /// Gives the end of the copy.
    fn copy_string(&mut self, to: Cell, from: Cell) -> Step<Cell> {
        let size = length(&self.terminated(from)?);
        self.state.copy(to, from, size, false)?;
        keep_apart(span(to, size.bits), span(from, size.bits)).map(|()| to.plus(size.bits - 1))
    }

    fn duplicate(&mut self, string: Cell, most: u64) -> Step<Cell> {
        let text = self.string(string, most)?;
        let copy = self.allocate(Allocator::Malloc, text.len() as u64 + 1, 0)?;
        self.write_string(copy, &text).map(|()| copy)
    }

    fn compare_memory(&mut self, arguments: &[Cell]) -> Step<Cell> {
        let size = arguments[2].bits;
        // LLVM may read all of both, so all must be there.
        for pointer in arguments[..2].iter().filter(|_| size > 0) {
            self.state.memory.reach(*pointer, size, 1, Access::Read, &mut self.state.context)?;
        }
        self.compare(arguments, size, |byte| (byte, false))
    }

    /// `key` gives what is compared of a byte, and whether it is the last.
    fn compare(&mut self, strings: &[Cell], most: u64, key: fn(u8) -> (u8, bool)) -> Step<Cell> {
        for offset in 0..most {
            let (a, is_last) = key(self.byte(strings[0].plus(offset))?);
            let (b, _) = key(self.byte(strings[1].plus(offset))?);
            if self.state.context.is_alone {
                let Context { trace, site, .. } = &mut self.state.context;
                trace.compare(
                    *site ^ (offset.min(63) as u32) << 20,
                    [a.into(), b.into()],
                    Scalar::integer(8),
                );
            }
            match a.cmp(&b) {
                Ordering::Equal if is_last => break,
                Ordering::Equal => {}
                _ => return Ok(self.nonzero(i32::from(a) - i32::from(b))),
            }
        }
        Ok(Cell::ZERO)
    }

    /// The library and LLVM's folding agree only on the sign of such a result.
    pub(super) fn nonzero(&self, value: i32) -> Cell {
        self.state.context.arbitrary((value as u32).into(), i32::MAX as u64, Flaw::Magnitude)
    }

    fn is_in_class(&mut self, value: Cell, class: usize) -> Step<Cell> {
        let is_in = CLASSES[class](&(character(value)? as u8));
        Ok(if is_in { self.nonzero((1u16 << class).swap_bytes().into()) } else { Cell::ZERO })
    }

    /// A pointer to a pointer to entry 0 of a table that starts at -128.
    fn character_table(&mut self, which: usize) -> Step<Cell> {
        if let Some(table) = self.library.character_tables[which] {
            return Ok(table);
        }
        let State { memory, context, shapes, .. } = &mut self.state;
        let (layout, size) = (&shapes.layout, if which == 0 { 2 } else { 4 });
        let table = memory.allocate(Kind::Library, 384 * size, size, context)?;
        for (offset, character) in (0..).step_by(size as usize).zip(-128..256) {
            let classes = (0..)
                .zip(CLASSES)
                .map(|(bit, is_in)| u16::from(is_in(&(character as u8))) << bit)
                .sum::<u16>();
            let entry = match which {
                0 => if layout.big_endian { classes } else { classes.swap_bytes() }.into(),
                1 => in_case(character, u8::to_ascii_lowercase),
                _ => in_case(character, u8::to_ascii_uppercase),
            };
            memory.fresh(table).write(
                offset,
                size as u32 * 8,
                Cell::known(entry),
                layout,
                context,
            )?;
        }
        let pointer = memory.allocate(Kind::Library, 8, 8, context)?;
        memory.fresh(pointer).write(
            0,
            layout.pointer_width,
            table.plus(128 * size),
            layout,
            context,
        )?;
        Ok(*self.library.character_tables[which].insert(pointer))
    }
}
