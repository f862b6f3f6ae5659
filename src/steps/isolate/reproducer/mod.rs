//! The shortest command that shows the bug on a saved file. Each is run before it is offered.

pub mod goal;
pub mod handover;
pub mod saved;
