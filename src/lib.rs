//! The programs of llwhittle. They are the supported interface; this library is internal.
//!
//! A front end makes cases, a bug judges them, and every step is written once against those two.
//! `tests/promises/layers.rs` says which folder may use which.

#[macro_use]
mod trouble;
#[macro_use]
mod case;

mod bisection;
mod bugs;
mod files;
mod frontends;
mod parallel;
#[doc(hidden)]
pub mod programs;
mod report;
mod steps;
