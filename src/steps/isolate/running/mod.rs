//! Runs opt and llc, as programs or inside libLLVM, and finds the one compile that fails.

pub mod compile;
pub mod compiler;
pub mod executor;
pub mod files;
pub mod replay;
pub mod script;
