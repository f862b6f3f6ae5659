//! The operations that hold a program to its promises about memory.
//!
//! An optimiser's output has none of them. Passes leave some such promises in a form that holds
//! only as LLVM reads it, and a false alarm there would accuse a pass.

use std::rc::Rc;

use crate::code::Slot;
use crate::memory::{Invariance, Membership};

/// Unless it says otherwise, an operation's `to` is the pointer that it is about.
#[derive(Debug)]
pub(crate) enum Track {
    /// Opens the function's regions. Here and in the next four, `to` has the index of the first.
    OpenRegions(usize),
    /// A scope is declared, or a loop is entered.
    Restart(Vec<usize>),
    NextIteration(usize),
    /// Accesses belong to these regions until `Leave`, also those of a callee.
    Join(Rc<[Membership]>),
    Leave,
    /// Puts the number of allocations so far in `to`.
    CountBirths,
    /// A `noalias` result of a call, and the count of allocations before that call.
    NoaliasResult(Slot),
    /// So many bytes keep their values from now on.
    StartInvariant(u64, Invariance),
    EndInvariant(u64),
    /// An access of this value with `!invariant.group`.
    InGroup(Slot),
    Launder,
    Strip,
    SeparateFrom(Slot),
    /// Its address is compared with another, or becomes an integer.
    UseAddress(Option<Slot>),
    Writable,
    /// So many bytes behind a `noalias` parameter count as written.
    Claim(u64),
    /// The `!tbaa` tags of a copy or a `memset` that is about to be made, or has just been.
    TagFields {
        is_done: bool,
        source: Option<Slot>,
        size: Slot,
        fields: Rc<[Field]>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub offset: u64,
    pub size: u64,
    pub tag: u16,
}
