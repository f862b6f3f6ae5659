//! Reads what LLVM prints of its passes. Nothing here starts a process.

pub mod change;
pub mod trace;

pub use crate::case::dumps;
