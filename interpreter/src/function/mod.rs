//! Wrong code in one function: runs it on made-up inputs, before and after an optimiser.
//!
//! Where the input module is defined, the output must be defined too, no more poisonous, and equal
//! in its result, its memory and its external calls. A counterexample proves a bug. Finding none
//! proves nothing.

mod behaviour;
mod check;
mod complete;
mod entries;
mod fit;
mod mutate;
mod search;
mod simplify;
mod values;

use std::fmt::{self, Display, Formatter};

pub use crate::gpu::is_kernel;
pub use crate::input::{
    Argument, Data, Grid, Input, Object, Order, Pointer, Reply, Target, Write, describe,
};
pub use crate::machine::alone::{End, Mismatch, MismatchKind};
pub use behaviour::{Behaviour, ExternalCall, computed_values, replay, unproved_on};
pub use check::{Counterexample, Verdict, check};
pub use entries::{entries, exposed};
pub use search::{Budget, Search, Statistics};
pub use simplify::{simplified, simplify};

use crate::Ending;

/// No input was run to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CannotRun {
    pub why: String,
}

impl From<Ending> for CannotRun {
    fn from(ending: Ending) -> CannotRun {
        let why = match ending {
            Ending::Unsupported(stop) => format!("the interpreter does not support {stop}"),
            ending => format!("no input that was tried is a reference ({ending})"),
        };
        CannotRun { why }
    }
}

impl Display for CannotRun {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.why)
    }
}

impl std::error::Error for CannotRun {}
