//! Internal to llwhittle: the reducers and their parallel search.
//!
//! Reducers propose edits as data. [`reduce`] finds out which of them a [`Judge`] accepts.
//! Nothing here starts a process or touches a file.

mod judge;
mod minimize;
mod mir;
mod module;
mod reducer;
mod search;

pub use judge::{Care, Judge, Observer, Rewriter, Verdict};
pub use minimize::minimize;
pub use reducer::{Counts, Document, Reducer, Stage, Tactic};
pub use search::{Outcome, Plan, Tally, reduce};
