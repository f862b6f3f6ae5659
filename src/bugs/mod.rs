//! The kinds of bug, one folder each.

pub mod wrong_code;
