//! Why execution cannot go on, before its places are looked up.

use crate::ending::{Ending, Limit, Stop};

/// Numbers an instruction among all that have been lowered.
pub(crate) type Site = u32;
pub(crate) const NOWHERE: Site = Site::MAX;

pub(crate) type Step<T = ()> = Result<T, Box<Halt>>;

#[derive(Clone, Debug)]
pub(crate) enum Halt {
    Exit(u8),
    /// An exception looks for a landing pad.
    Unwind,
    /// A work-item waits for the others.
    Barrier,
    /// A function that runs alone has called one that never returns, or differs from its reference.
    Leave,
    Stop {
        ending: fn(Stop) -> Ending,
        what: String,
        origin: Site,
    },
    Over(Limit),
}

#[cold]
pub(crate) fn stop(ending: fn(Stop) -> Ending, what: impl Into<String>, origin: Site) -> Box<Halt> {
    Box::new(Halt::Stop { ending, what: what.into(), origin })
}

pub(crate) fn undefined(what: impl Into<String>) -> Box<Halt> {
    stop(Ending::Undefined, what, NOWHERE)
}

pub(crate) fn unsupported(what: impl Into<String>) -> Box<Halt> {
    stop(Ending::Unsupported, what, NOWHERE)
}

pub(crate) fn aborted(what: impl Into<String>) -> Box<Halt> {
    stop(Ending::Aborted, what, NOWHERE)
}

/// LLVM's parser or verifier would have refused the module.
pub(crate) fn invalid() -> Box<Halt> {
    unsupported("IR that is not valid")
}

#[cold]
pub(crate) fn over(limit: Limit) -> Box<Halt> {
    Box::new(Halt::Over(limit))
}

pub(crate) fn ensure(holds: bool, otherwise: impl FnOnce() -> Box<Halt>) -> Step {
    if holds { Ok(()) } else { Err(otherwise()) }
}
