//! Decides which execution of a timeline is at fault, for each kind of failure.

mod assign;
pub mod changed_output;
mod explain;
pub mod fault;
pub mod objection;
pub mod output;
mod required;
mod transform;
mod transition;
mod unlocated;
mod workaround;
