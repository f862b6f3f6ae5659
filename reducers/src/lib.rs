//! Internal to llwhittle: the reducers and their parallel search.
//!
//! Reducers propose edits as data. [`reduce`] finds out which of them a [`Judge`] accepts, and the
//! [`TestPolicy`] is the judge that decides what to believe of a [`Runner`]'s runs.
//! Nothing here starts a process or touches a file.

mod judge;
mod minimize;
mod mir;
mod module;
mod policy;
mod reducer;
mod search;

pub use judge::{
    Answer, CancelToken, Care, Cost, Course, Judge, Observer, Proof, Rewriter, Ruling,
};
pub use minimize::minimize;
pub use policy::{Fidelity, Limit, Measurement, Pace, Profile, Runner, Seen, TestPolicy};
pub use reducer::{Counts, Document, Number, Reducer, Stage, Tactic};
pub use search::{Agenda, Growth, Law, Outcome, Sample, Tally, reduce};
