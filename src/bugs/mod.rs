//! The kinds of bug, one folder each.

pub mod crash;
pub mod mlir;
pub mod slower;
pub mod worse;
pub mod wrong_code;
