//! The programs of llwhittle. They are the supported interface; this library is internal.

#[doc(hidden)]
pub mod bisect;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod reduce;
mod report;
#[doc(hidden)]
pub mod repro;
#[doc(hidden)]
pub mod subject;
