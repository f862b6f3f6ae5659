//! The programs of llwhittle. They are the supported interface; this library is internal.

#[doc(hidden)]
pub mod bisect;
