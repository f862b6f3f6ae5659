//! The pass executions of one compile: where it fails, what they are called, and the code between.

pub mod counters;
pub mod limits;
pub mod listing;
pub mod locate;
pub mod names;
pub mod narrow;
pub mod snapshot;
