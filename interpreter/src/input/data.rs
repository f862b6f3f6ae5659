//! A value or the contents of an object, in a form that outlives a run.

use std::ops::Range;
use std::sync::Arc;

/// Bytes as the target lays them out in memory. An `i1` is one byte, and an `i20` three.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data {
    pub bytes: Vec<u8>,
    /// In what a run gave: for each byte, the bits that may be anything. Empty if there are none.
    /// The bytes of a pointer are free, so pointers are compared through `pointers`.
    pub free: Vec<u8>,
    /// The offsets of the bytes that are poison, ascending.
    pub poison: Vec<u32>,
    /// The offsets of the bytes whose free bits may be anything but poison, ascending.
    pub frozen: Vec<u32>,
    /// By offset. They replace the bytes under them.
    pub pointers: Vec<Pointer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub at: u32,
    /// In bytes.
    pub size: u8,
    pub target: Target,
    pub offset: i64,
    /// In what a run gave: what the outside can read through it.
    pub pointee: Option<Arc<Data>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Null,
    /// One of the input's objects.
    Object(usize),
    /// In what a run gave: a function or a variable of the module, by its plain name.
    Global(String),
    /// A made-up external function.
    Callback(u32),
    /// In what a run gave: a local, new memory or a constant that may be merged. Any address will do.
    Private,
}

impl Pointer {
    pub(crate) fn new(at: usize, size: usize, target: Target, offset: i64) -> Pointer {
        Pointer { at: at as u32, size: size as u8, target, offset, pointee: None }
    }

    pub(crate) fn bytes(&self) -> Range<usize> {
        self.at as usize..self.at as usize + usize::from(self.size)
    }
}

impl Data {
    pub(crate) fn of(bytes: Vec<u8>) -> Data {
        Data { bytes, ..Data::default() }
    }

    pub(crate) fn pointer_at(&self, at: usize) -> Option<&Pointer> {
        Some(&self.pointers[self.pointers.binary_search_by_key(&at, |it| it.at as usize).ok()?])
    }

    pub(crate) fn free_at(&self, at: usize) -> u8 {
        match self.poison.binary_search(&(at as u32)) {
            Ok(_) => 0xff,
            Err(_) => self.free.get(at).copied().unwrap_or(0),
        }
    }

    /// The integer in at most eight bytes. Those past the end are zero.
    pub(crate) fn number(&self, bytes: Range<usize>, big_endian: bool) -> u64 {
        let push = |word: u64, at| word << 8 | u64::from(*self.bytes.get(at).unwrap_or(&0));
        if big_endian { bytes.fold(0, push) } else { bytes.rev().fold(0, push) }
    }

    /// Makes room for these bytes, and takes away the pointers and the poison in them.
    pub(crate) fn clear(&mut self, bytes: Range<usize>) -> &mut [u8] {
        self.bytes.resize(self.bytes.len().max(bytes.end), 0);
        self.pointers.retain(|it| it.bytes().end <= bytes.start || bytes.end <= it.bytes().start);
        self.poison.retain(|at| !bytes.contains(&(*at as usize)));
        &mut self.bytes[bytes]
    }

    /// Stores an integer of `width` bits. One of more than 128 is extended by its sign.
    pub(crate) fn set_number(&mut self, at: usize, width: u32, value: u128, big_endian: bool) {
        let bytes = self.clear(at..at + width.div_ceil(8) as usize);
        for (byte, low) in bytes.iter_mut().zip((0..).step_by(8)) {
            let kept = 0xff >> 8u32.saturating_sub(width - low);
            *byte = (value as i128 >> low.min(127)) as u8 & kept;
        }
        if big_endian {
            bytes.reverse();
        }
    }

    pub(crate) fn set_pointer(&mut self, pointer: Pointer) {
        self.clear(pointer.bytes()).fill(0);
        self.pointers.insert(self.pointers.partition_point(|it| it.at < pointer.at), pointer);
    }

    pub(crate) fn set_poison(&mut self, bytes: Range<usize>) {
        self.clear(bytes.clone()).fill(0);
        self.poison.extend(bytes.map(|at| at as u32));
        self.poison.sort_unstable();
    }

    pub(crate) fn truncate(&mut self, size: usize) {
        self.bytes.truncate(size);
        self.free.truncate(size);
        self.poison.retain(|at| (*at as usize) < size);
        self.frozen.retain(|at| (*at as usize) < size);
        self.pointers.retain(|it| it.bytes().end <= size);
    }

    /// Puts bytes in front.
    pub(crate) fn prepend(&mut self, bytes: Vec<u8>) {
        let count = bytes.len() as u32;
        self.bytes.splice(..0, bytes);
        self.poison.iter_mut().for_each(|at| *at += count);
        self.pointers.iter_mut().for_each(|it| it.at += count);
    }
}
