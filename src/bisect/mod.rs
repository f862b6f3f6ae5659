//! Finding the pass, commit or toolchain at fault.

pub mod search;
