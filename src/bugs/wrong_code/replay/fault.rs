//! When undefined behaviour in a replay is the program's own, and the cause of what it does.
//!
//! Numbers are replayed exactly, but memory is only modelled. So a fault of memory counts only if
//! the real program's two builds agree once that kind of fault is made harmless.

use interpreter::Stop;

/// Words in what the interpreter says, and the promises that the program then breaks.
const BROKEN_PROMISES: [(&str, &str); 4] = [
    ("`noalias`", "noalias"),
    ("tbaa", "!tbaa !tbaa.struct"),
    ("attributes of", "memory readnone readonly writeonly argmemonly"),
    ("!invariant", "!invariant.load !invariant.group"),
];

pub struct Suspicion {
    pub stop: Stop,
    pub fault: Fault,
}

/// The least sure comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// It may well be the replay's.
    Unsure,
    Uninitialised,
    /// One of these attributes or kinds of metadata is false.
    Breaks(&'static str),
    Arithmetic,
}

impl Fault {
    /// Of a stop in the program's own code. A pointer that a stub `hands_back` has lost its origin.
    pub fn of(stop: &Stop, hands_back: bool) -> Self {
        match BROKEN_PROMISES.iter().find(|(words, _)| stop.what.contains(words)) {
            Some((_, "noalias")) if hands_back => Self::Unsure,
            Some((_, kinds)) => Self::Breaks(kinds),
            None if stop.what.contains("uninitialised") => Self::Uninitialised,
            None => Self::Unsure,
        }
    }
}
