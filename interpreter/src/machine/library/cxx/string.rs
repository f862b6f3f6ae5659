//! The members of `std::string` that libstdc++ compiles ahead of time.
//!
//! A string is a pointer, a length, and either a capacity or the short text that it points to.

use bstr::ByteSlice;
use ir::{ItemKind, Space, Symbol};

use crate::halt::{Step, ensure, unsupported};
use crate::lane::Cell;
use crate::machine::Machine;
use crate::machine::library::Entry;
use crate::memory::Allocator;

const CLASS: &str = "St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE";
const SHORT_TEXT: u64 = 16;
const SHORT_CAPACITY: u64 = 15;
/// The library may throw for a longer one.
const LONGEST: u64 = (1 << 62) - 1;

#[derive(Clone, Copy)]
struct Text {
    start: Cell,
    size: u64,
}

/// What takes the place of some characters.
#[derive(Clone, Copy)]
enum Piece {
    Copied(Text),
    Repeated(Cell, u64),
}

pub(super) fn find(name: &str) -> Option<Entry> {
    Some(match name.strip_prefix("_ZN")?.trim_start_matches('K').strip_prefix(CLASS)? {
        "9_M_createERmm" => ("p:ppq", |m, a| {
            let wanted = m.count(a[1], 0)?;
            let (start, capacity) = m.create(wanted, a[2].bits)?;
            m.set_field(a[1], 0, Cell::known(capacity)).map(|()| start)
        }),
        "12_M_constructEmc" => ("v:pqc", |m, a| {
            m.set_field(a[0], 1, Cell::ZERO)?;
            let Text { mut start, .. } = m.text_of(a[0])?;
            if a[1].bits > SHORT_CAPACITY {
                let capacity;
                (start, capacity) = m.create(a[1].bits, 0)?;
                m.adopt(a[0], start, capacity)?;
            }
            m.state.fill(start, a[2], a[1])?;
            m.set_length(a[0], a[1].bits)
        }),
        "C1EPKcRKS3_" | "C2EPKcRKS3_" => ("v:ppp", |m, a| {
            ensure(a[1] != Cell::ZERO, || m.library_throws())?;
            let size = m.string(a[1], u64::MAX)?.len() as u64;
            m.set_field(a[0], 0, a[0].plus(SHORT_TEXT))?;
            m.set_field(a[0], 1, Cell::ZERO)?;
            if size > SHORT_CAPACITY {
                let (start, capacity) = m.create(size, 0)?;
                m.adopt(a[0], start, capacity)?;
            }
            m.replace(a[0], 0, 0, Piece::Copied(Text { start: a[1], size }))
        }),
        "9_M_appendEPKcm" => ("p:ppq", |m, a| {
            let end = m.text_of(a[0])?.size;
            m.replace(a[0], end, 0, copied(&a[1..]))
        }),
        "10_M_replaceEmmPKcm" => {
            ("p:pqqpq", |m, a| m.replace(a[0], a[1].bits, a[2].bits, copied(&a[3..])))
        }
        "14_M_replace_auxEmmmc" => ("p:pqqqc", |m, a| {
            m.replace(a[0], a[1].bits, a[2].bits, Piece::Repeated(a[4], a[3].bits))
        }),
        "8_M_eraseEmm" => {
            ("v:pqq", |m, a| m.replace(a[0], a[1].bits, a[2].bits, Piece::Repeated(Cell::ZERO, 0)))
        }
        "9_M_assignERKS4_" => ("v:pp", |m, a| {
            let (old, new) = (m.text_of(a[0])?, m.text_of(a[1])?);
            m.replace(a[0], 0, old.size, Piece::Copied(new))
        }),
        "6resizeEmc" => ("v:pqc", |m, a| {
            let (old, new) = (m.text_of(a[0])?.size, a[1].bits);
            let kept = old.min(new);
            m.replace(a[0], kept, old - kept, Piece::Repeated(a[2], new - kept))
        }),
        // It leaves the length to its caller, and with no text the new characters too.
        "9_M_mutateEmmPKcm" => ("v:pqqpq", |m, a| {
            let piece = Some(copied(&a[3..])).filter(|_| a[3] != Cell::ZERO);
            m.move_out(a[0], a[1].bits, a[2].bits, a[4].bits, piece).map(|()| Cell::ZERO)
        }),
        "7reserveEm" => ("v:pq", |m, a| {
            let (old, capacity) = (m.text_of(a[0])?, m.capacity(a[0])?);
            if a[1].bits > capacity {
                let (start, capacity) = m.create(a[1].bits, capacity)?;
                m.state.copy(start, old.start, Cell::known(old.size.saturating_add(1)), false)?;
                m.dispose(a[0])?;
                m.adopt(a[0], start, capacity)?;
            }
            Ok(Cell::ZERO)
        }),
        "10_M_disposeEv" | "D1Ev" | "D2Ev" => ("v:p", |m, a| m.dispose(a[0])),
        "4findEcm" => ("q:pcq", |m, a| m.search(a[0], &[a[1].bits as u8], a[2].bits)),
        "4findEPKcmm" => ("q:ppqq", |m, a| {
            m.bytes(a[1], a[3].bits).and_then(|it| m.search(a[0], &it, a[2].bits))
        }),
        "7compareEPKc" => ("i:pp", |m, a| {
            let own = m.text_of(a[0])?;
            let order = m.bytes(own.start, own.size)?.cmp(&m.string(a[1], u64::MAX)?);
            Ok(if order.is_eq() { Cell::ZERO } else { m.nonzero(order as i32) })
        }),
        _ => return None,
    })
}

fn copied(arguments: &[Cell]) -> Piece {
    Piece::Copied(Text { start: arguments[0], size: arguments[1].bits })
}

impl Machine<'_> {
    fn text_of(&mut self, string: Cell) -> Step<Text> {
        Ok(Text { start: self.member(string, 0)?, size: self.count(string, 1)? })
    }

    fn is_short(&mut self, string: Cell) -> Step<bool> {
        Ok(self.member(string, 0)?.bits == string.plus(SHORT_TEXT).bits)
    }

    fn capacity(&mut self, string: Cell) -> Step<u64> {
        if self.is_short(string)? { Ok(SHORT_CAPACITY) } else { self.count(string, 2) }
    }

    /// The library would call the program's own `new` and `delete`.
    fn require_usual_allocator(&self) -> Step {
        let is_replaced = ["_Znwm", "_ZdlPv", "_ZdlPvm"].iter().any(|name| {
            let item = self.state.module.item(Symbol::unquoted(Space::Global, name.as_bytes()));
            item.is_some_and(|it| it.kind != ItemKind::Declaration)
        });
        ensure(!is_replaced, || unsupported("a `std::string` with the program's own `new`"))
    }

    /// A buffer and its capacity. One that grows at least doubles.
    fn create(&mut self, wanted: u64, old: u64) -> Step<(Cell, u64)> {
        ensure(wanted.max(old) <= LONGEST, || self.library_throws())?;
        self.require_usual_allocator()?;
        let capacity = if wanted > old { wanted.max(2 * old) } else { wanted };
        Ok((self.allocate(Allocator::New, capacity + 1, 0)?, capacity))
    }

    fn adopt(&mut self, string: Cell, start: Cell, capacity: u64) -> Step {
        self.set_field(string, 0, start)?;
        self.set_field(string, 2, Cell::known(capacity))
    }

    fn dispose(&mut self, string: Cell) -> Step<Cell> {
        if self.is_short(string)? {
            return Ok(Cell::ZERO);
        }
        self.require_usual_allocator()?;
        let start = self.member(string, 0)?;
        self.release(Allocator::New, start, None)
    }

    fn set_length(&mut self, string: Cell, size: u64) -> Step<Cell> {
        let end = self.member(string, 0)?.plus(size);
        self.write_bytes(end, &[0])?;
        self.set_field(string, 1, Cell::known(size)).map(|()| string)
    }

    fn place(&mut self, to: Cell, piece: Piece) -> Step {
        match piece {
            Piece::Copied(text) => self.state.copy(to, text.start, Cell::known(text.size), true),
            Piece::Repeated(byte, count) => self.state.fill(to, byte, Cell::known(count)),
        }
    }

    /// What follows the `removed` characters from `at` on.
    fn tail(&mut self, string: Cell, at: u64, removed: u64) -> Step<Text> {
        let (text, end) = (self.text_of(string)?, at.saturating_add(removed));
        let size = text
            .size
            .checked_sub(end)
            .ok_or_else(|| unsupported("a place beyond the end of a string"))?;
        Ok(Text { start: text.start.plus(end), size })
    }

    /// Moves to a new buffer, with room for `added` characters in place of the `removed` ones.
    fn move_out(
        &mut self,
        string: Cell,
        at: u64,
        removed: u64,
        added: u64,
        piece: Option<Piece>,
    ) -> Step {
        let (old, tail, capacity) =
            (self.text_of(string)?, self.tail(string, at, removed)?, self.capacity(string)?);
        let (start, capacity) = self.create((at + tail.size).saturating_add(added), capacity)?;
        self.place(start, Piece::Copied(Text { size: at, ..old }))?;
        piece.map_or(Ok(()), |piece| self.place(start.plus(at), piece))?;
        self.place(start.plus(at + added), Piece::Copied(tail))?;
        self.dispose(string)?;
        self.adopt(string, start, capacity)
    }

    fn replace(&mut self, string: Cell, at: u64, removed: u64, piece: Piece) -> Step<Cell> {
        let (Piece::Copied(Text { size: added, .. }) | Piece::Repeated(_, added)) = piece;
        let tail = self.tail(string, at, removed)?;
        let size = (at + tail.size).saturating_add(added);
        if size > self.capacity(string)? {
            self.move_out(string, at, removed, added, Some(piece))?;
        } else {
            // The piece may be part of the tail.
            let (to, saved) =
                (self.member(string, 0)?.plus(at), self.state.allocate_local(tail.size, 1)?);
            self.place(saved, Piece::Copied(tail))?;
            self.place(to, piece)?;
            self.place(to.plus(added), Piece::Copied(Text { start: saved, ..tail }))?;
        }
        self.set_length(string, size)
    }

    fn search(&mut self, string: Cell, needle: &[u8], from: u64) -> Step<Cell> {
        let text = self.text_of(string)?;
        let found = match text.size.checked_sub(from) {
            Some(rest) => self.bytes(text.start.plus(from), rest)?.find(needle),
            None => None,
        };
        Ok(Cell::known(found.map_or(u64::MAX, |at| from + at as u64)))
    }
}
