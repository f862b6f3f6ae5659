//! One allocation, and what is known about each of its bytes.

use ir::Symbol;

use super::Declared;
use super::history::History;
use super::watch::Watch;
use crate::compute::Context;
use crate::halt::{Halt, NOWHERE, Step};
use crate::lane::{Cell, Flaw, JUNK, Lane, Mark};
use crate::layout::Layout;
use crate::trace::Feed;
use crate::word::Word;

const UNWRITTEN: Mark = Mark::new(Flaw::Uninitialised, NOWHERE);
/// A slot keeps buffers of up to this size for the next object.
const KEPT: usize = 64;

#[derive(Clone, Debug, Default)]
pub(crate) enum Kind {
    #[default]
    Stack,
    Heap(Allocator),
    Variable {
        symbol: Symbol,
        constant: bool,
    },
    Function(Symbol),
    /// A made-up external function.
    Callback(u32),
    /// A function, and a block of it whose address is taken.
    Block(Symbol, Symbol),
    /// Owned by the C library, and read-only.
    Library,
    Stream {
        is_output: bool,
    },
    /// Its size and contents are not known, for this reason.
    Opaque(Symbol, Box<Halt>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Allocator {
    Malloc,
    New,
    NewArray,
    Rust,
    Exception,
    /// An object of a made-up input, which any of the others may have returned.
    Outside,
}

#[derive(Debug, Default)]
pub(crate) struct Object {
    pub kind: Kind,
    pub address: u64,
    pub alignment: u64,
    /// Counts allocations, so it tells which objects a call made itself.
    pub birth: u64,
    /// How often its slot has been freed.
    pub generation: u8,
    /// A local before `llvm.lifetime.start` or after `llvm.lifetime.end`.
    pub dormant: bool,
    /// A local whose function is making a `tail` call.
    pub hidden: bool,
    /// `unnamed_addr`: it may share its address with an equal object.
    pub mergeable: bool,
    /// The newest guard on it.
    pub guard: Option<usize>,
    pub declared: Declared,
    /// Shared memory in a backend's output. It gives each work-item a slice of an array for a
    /// local, and keeps the local's alignment on accesses whatever the size of the slices.
    pub allows_misalignment: bool,
    pub watch: Option<Watch>,
    pub feeds: Vec<Feed>,
    /// Whether it holds junk where it would be uninitialised.
    settles_undef: bool,
    pub(super) history: Option<Box<History>>,
    pub(super) bytes: Vec<u8>,
    unknown: Vec<u8>,
    /// Why each byte's unknown bits are so. Empty while all such bits were never written.
    marks: Vec<Mark>,
    /// For each byte, the `!tbaa` tag of its last store, and one for the loads since. Empty while
    /// there was none.
    tags: Vec<[u16; 2]>,
}

impl Object {
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn holds(&self, address: u64, size: u64) -> bool {
        address.wrapping_sub(self.address).checked_add(size).is_some_and(|end| end <= self.size())
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.kind, Kind::Stack | Kind::Heap(_) | Kind::Variable { constant: false, .. })
    }

    /// One whose address means nothing may also be merged into an equal one whose address does.
    pub(super) fn may_merge_with(&self, other: &Object) -> bool {
        let are_alike = || match (&self.kind, &other.kind) {
            (Kind::Function(_), Kind::Function(_)) => true,
            (Kind::Variable { constant: true, .. }, Kind::Variable { constant: true, .. }) => {
                self.bytes == other.bytes
            }
            _ => false,
        };
        self.mergeable && other.mergeable || (self.mergeable || other.mergeable) && are_alike()
    }

    pub(super) fn create(&mut self, size: u64, context: &mut Context) -> Step {
        context.reserve(size.saturating_mul(2))?;
        context.spend_on_bytes(size)?;
        self.settles_undef = context.settles_undef();
        let (byte, unknown) = if self.settles_undef { (JUNK as u8, 0) } else { (0, 0xff) };
        self.bytes.resize(size as usize, byte);
        self.unknown.resize(size as usize, unknown);
        Ok(())
    }

    pub(super) fn destroy(&mut self, context: &mut Context) {
        fn empty<T>(buffer: &mut Vec<T>, context: &mut Context) {
            context.release(size_of_val(buffer.as_slice()) as u64);
            buffer.clear();
            buffer.shrink_to(KEPT);
        }
        empty(&mut self.bytes, context);
        empty(&mut self.unknown, context);
        empty(&mut self.marks, context);
        empty(&mut self.tags, context);
        self.forget_history(context);
        self.watch = None;
        self.feeds.clear();
    }

    /// Each byte, and its unknown bits.
    pub fn raw(&self) -> (&[u8], &[u8]) {
        (&self.bytes, &self.unknown)
    }

    /// Why a byte has unknown bits.
    pub fn flaw_at(&self, offset: usize) -> Flaw {
        match self.unknown[offset] {
            0 => Flaw::None,
            _ => self.marks.get(offset).unwrap_or(&UNWRITTEN).flaw,
        }
    }

    /// Makes the bytes uninitialised.
    pub fn forget(&mut self, offset: usize, size: usize) {
        if self.settles_undef {
            self.bytes[offset..][..size].fill(JUNK as u8);
            self.unknown[offset..][..size].fill(0);
            return self.clear_tags(offset, size);
        }
        self.unknown[offset..][..size].fill(0xff);
        self.marks.iter_mut().skip(offset).take(size).for_each(|mark| *mark = UNWRITTEN);
        self.clear_tags(offset, size);
    }

    /// Reads a value of at most 64 bits.
    #[inline]
    pub fn read(&self, offset: usize, width: u32, layout: &Layout, context: &Context) -> Cell {
        self.read_whole(offset, width, layout).unwrap_or_else(|(bits, unknown)| {
            self.read_flawed(offset, width, bits, unknown, layout, context)
        })
    }

    /// Reads a known value or one pointer. Of anything else it gives the bits and the unknown bits.
    #[inline(always)]
    pub(super) fn read_whole(
        &self,
        offset: usize,
        width: u32,
        layout: &Layout,
    ) -> Result<Cell, (u64, u64)> {
        let size = width.div_ceil(8) as usize;
        let bits = word(&self.bytes[offset..][..size], layout);
        let unknown = word(&self.unknown[offset..][..size], layout);
        let mask = u64::mask(width);
        if unknown == 0 && (bits <= mask || self.settles_undef) {
            return Ok(Lane::known(bits & mask));
        }
        if let Some(marks) = self.marks.get(offset..offset + size)
            && marks[0].flaw == Flaw::Pointer
            && layout.may_be_pointer(width)
            && unknown | 0x7f == mask
            && marks.iter().all(|mark| *mark == marks[0])
        {
            return Ok(Lane { bits, unknown, mark: marks[0] });
        }
        Err((bits, unknown))
    }

    #[inline(never)]
    fn read_flawed(
        &self,
        offset: usize,
        width: u32,
        bits: u64,
        unknown: u64,
        layout: &Layout,
        context: &Context,
    ) -> Cell {
        let (size, mask, mut mark) = (width.div_ceil(8) as usize, u64::mask(width), Mark::NONE);
        for at in (offset..offset + size).filter(|at| self.unknown[*at] != 0) {
            let own = *self.marks.get(at).unwrap_or(&UNWRITTEN);
            if own != mark {
                mark = mark.beside(own, context.site);
            }
        }
        // Only a store of the same odd width makes a value of that width.
        let misfits = bits & !unknown > mask
            || context.is_alone && mark.has_provenance() && !width.is_multiple_of(8);
        if mark == UNWRITTEN || misfits {
            mark = mark.max(UNWRITTEN);
            mark.origin = if mark == UNWRITTEN { context.site } else { mark.origin };
        }
        let unknown = if misfits { mask } else { unknown & mask };
        Lane::assembled(bits & mask, unknown, mark, width, layout)
    }

    #[inline(always)]
    pub fn write(
        &mut self,
        offset: usize,
        width: u32,
        cell: Cell,
        layout: &Layout,
        context: &mut Context,
    ) -> Step {
        let size = width.div_ceil(8) as usize;
        let unknown = cell.unknown | if self.settles_undef { 0 } else { !u64::mask(width) };
        put(&mut self.bytes[offset..][..size], cell.bits, layout);
        put(&mut self.unknown[offset..][..size], unknown, layout);
        match cell.is_known() {
            true if width.is_multiple_of(8) => Ok(()),
            true => self.mark(offset, size, UNWRITTEN, context),
            false => self.mark(offset, size, cell.mark, context),
        }
    }

    pub fn write_bytes(&mut self, offset: usize, bytes: &[u8]) {
        self.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
        self.unknown[offset..][..bytes.len()].fill(0);
        self.clear_tags(offset, bytes.len());
    }

    pub fn fill(&mut self, offset: usize, size: usize, byte: Cell, context: &mut Context) -> Step {
        self.bytes[offset..][..size].fill(byte.bits as u8);
        self.unknown[offset..][..size].fill(byte.unknown as u8);
        self.clear_tags(offset, size);
        if byte.is_known() { Ok(()) } else { self.mark(offset, size, byte.mark, context) }
    }

    fn mark(&mut self, offset: usize, size: usize, mark: Mark, context: &mut Context) -> Step {
        if mark != UNWRITTEN || !self.marks.is_empty() {
            shadow(&mut self.marks, self.bytes.len(), UNWRITTEN, context)?[offset..][..size]
                .fill(mark);
        }
        Ok(())
    }

    pub fn tags(&self, offset: usize, size: usize) -> &[[u16; 2]] {
        self.tags.get(offset..offset + size).unwrap_or_default()
    }

    #[inline]
    pub fn tags_mut(
        &mut self,
        offset: usize,
        size: usize,
        context: &mut Context,
    ) -> Step<&mut [[u16; 2]]> {
        Ok(&mut shadow(&mut self.tags, self.bytes.len(), [0; 2], context)?[offset..][..size])
    }

    #[inline]
    pub fn clear_tags(&mut self, offset: usize, size: usize) {
        if let Some(tags) = self.tags.get_mut(offset..offset + size) {
            tags.fill([0; 2]);
        }
    }

    pub fn extract(&self, offset: usize, size: usize) -> Contents {
        let unknown = self.unknown[offset..][..size].to_vec();
        let marks =
            self.marks.get(offset..offset + size).filter(|_| unknown.iter().any(|it| *it != 0));
        Contents {
            bytes: self.bytes[offset..][..size].to_vec(),
            marks: marks.unwrap_or_default().to_vec(),
            unknown,
        }
    }

    pub fn insert(&mut self, offset: usize, contents: &Contents, context: &mut Context) -> Step {
        let size = contents.bytes.len();
        self.write_bytes(offset, &contents.bytes);
        self.unknown[offset..][..size].copy_from_slice(&contents.unknown);
        if contents.marks.is_empty() {
            return self.mark(offset, size, UNWRITTEN, context);
        }
        shadow(&mut self.marks, self.bytes.len(), UNWRITTEN, context)?[offset..][..size]
            .copy_from_slice(&contents.marks);
        Ok(())
    }
}

/// Bytes on their way from one place to another.
#[derive(PartialEq, Eq)]
pub(crate) struct Contents {
    bytes: Vec<u8>,
    unknown: Vec<u8>,
    marks: Vec<Mark>,
}

/// Gives `buffer` an entry for each byte, if it has none yet.
#[inline]
fn shadow<'a, T: Copy>(
    buffer: &'a mut Vec<T>,
    size: usize,
    blank: T,
    context: &mut Context,
) -> Step<&'a mut [T]> {
    if buffer.is_empty() {
        context.reserve((size * size_of::<T>()) as u64)?;
        buffer.resize(size, blank);
    }
    Ok(buffer)
}

#[inline(always)]
fn word(bytes: &[u8], layout: &Layout) -> u64 {
    let push = |word: u64, byte: &u8| word << 8 | u64::from(*byte);
    match *bytes {
        _ if layout.big_endian => bytes.iter().fold(0, push),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, push),
    }
}

#[inline(always)]
fn put(bytes: &mut [u8], word: u64, layout: &Layout) {
    match bytes.len() {
        size if layout.big_endian => bytes.copy_from_slice(&word.to_be_bytes()[8 - size..]),
        1 => bytes[0] = word as u8,
        4 => bytes.copy_from_slice(&(word as u32).to_le_bytes()),
        8 => bytes.copy_from_slice(&word.to_le_bytes()),
        size => bytes.copy_from_slice(&word.to_le_bytes()[..size]),
    }
}
