//! Internal to llwhittle: the reducers and their parallel search.
//!
//! Reducers propose edits as data. [`reduce`] finds out which of them a [`Judge`] accepts, and the
//! [`Referee`] is the judge that decides what to believe of a [`Runner`]'s runs.
//! Nothing here starts a process or touches a file.

mod judge;
mod minimize;
mod mir;
mod module;
mod reducer;
mod referee;
mod search;

pub use judge::{Answer, Care, Cost, Course, Judge, Observer, Proof, Rewriter, Ruling, Ticket};
pub use minimize::minimize;
pub use reducer::{Counts, Document, Number, Reducer, Stage, Tactic};
pub use referee::{Fidelity, Limit, Measurement, Pace, Profile, Referee, Runner, Seen};
pub use search::{Agenda, Growth, Law, Outcome, Sample, Tally, reduce};
