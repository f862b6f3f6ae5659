//! The fixture of every test that runs one of the four programs.

// Each test program uses its own share of this module.
#![allow(dead_code, unused_imports)]

mod cases;
mod folder;
mod process;
mod time_limit;
mod trouble;

pub use cases::*;
pub use folder::*;
pub use process::*;
pub use time_limit::*;
pub use trouble::*;
