//! What a forked child tells its worker, through a file in memory that survives its crash.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::diagnostic;
use super::warm::Need;
use crate::worker::{CHILD_TROUBLE, exit};

#[derive(Serialize, Deserialize)]
pub(super) enum Note<'a> {
    Reached(Reached),
    Needed(Need),
    /// The return addresses on the stack at a fatal signal, in native byte order.
    Frames(&'a [u8]),
}

/// Whose fault it is if the child now fails.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Reached {
    /// The flags', the pipeline's or the target's.
    Setup,
    /// The candidate's.
    Reading,
    /// LLVM's.
    Running,
}

impl Note<'_> {
    /// Ends the child if it cannot, since without a note its failure would be blamed on another.
    pub fn write(&self, mut file: &File) {
        let bytes = postcard::to_stdvec(self).map_err(io::Error::other);
        bytes.and_then(|it| file.write_all(&it)).unwrap_or_else(|error| give_up(error));
    }
}

/// Ends a child on trouble of our own, which says nothing about LLVM or the candidate.
pub(super) fn give_up(error: impl Display) -> ! {
    diagnostic::say(&error.to_string());
    exit(CHILD_TROUBLE)
}

pub(super) fn decode(mut bytes: &[u8]) -> impl Iterator<Item = Note<'_>> {
    std::iter::from_fn(move || {
        let (note, rest) = postcard::take_from_bytes(bytes).ok()?;
        bytes = rest;
        Some(note)
    })
}
