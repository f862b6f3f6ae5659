//! The programs of llwhittle. They are the supported interface; this library is internal.

#[doc(hidden)]
pub mod bisect;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod reduce;
#[doc(hidden)]
pub mod subject;
