//! The algorithms, each written once for every kind of bug.

pub mod commits;
pub mod establish;
pub mod folder;
pub mod isolate;
pub mod reduce;
pub mod report;
pub mod shorten;
pub mod versions;
