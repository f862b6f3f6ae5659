//! Decides which execution of a timeline is at fault, for each kind of failure.

mod assign;
mod explain;
pub mod fault;
pub mod miscompile;
pub mod objection;
mod transform;
mod transition;
mod unlocated;
mod workaround;
pub mod wrong_code;
