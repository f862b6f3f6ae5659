//! The algorithms, each written once for every kind of bug.

pub mod commits;
pub mod isolate;
pub mod reduce;
