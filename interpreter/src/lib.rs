//! Internal to llwhittle: runs LLVM IR and finds its undefined behaviour.
//!
//! [`run`] lowers each function on its first call and runs it on values that know which of their
//! bits are poison, uninitialised or up to the compiler. [`prove`] tells whether a miscompile
//! needs a promise that the run does not check. [`function`] runs one function on made-up
//! inputs, and searches for one on which two modules differ. Nothing here does I/O.

mod code;
mod compute;
mod ending;
pub mod function;
mod gpu;
mod halt;
mod input;
mod lane;
mod layout;
mod loops;
mod lower;
mod machine;
mod memory;
mod metadata;
mod options;
mod profile;
mod proof;
mod quick;
mod shape;
mod state;
mod table;
mod trace;
mod track;
mod value;
mod word;

pub use ending::{Ending, Limit, Location, Source, Stop};
pub use machine::{Outcome, Run, run, unmodelled};
pub use options::{Limits, Options};
pub use profile::{Call, Profile, Seen};
pub use proof::{Coverage, Promise, Proof, promises, prove, unproved, without};
pub use table::{Category, Standing, standing, table};
pub use value::Value;
