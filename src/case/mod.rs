//! What a program works on: an input, a test that fails on it, and how it fails.

mod baseline;
mod error;
mod input;
mod naming;
mod parts;
mod rehearsal;
mod reproduce;
mod request;
mod resolve;
mod shorten;
mod slower;
mod trust;
mod twin;
mod validity;

pub(crate) use baseline::joined;
pub use error::{DoesNotFail, Interrupted, Refused};
pub use input::Input;
pub use naming::{candidates, locate};
pub use parts::{Case, Subject};
pub(crate) use rehearsal::{Rehearsal, SHORTEST_HANG};
pub use request::{Naming, Progress, Request, Way};
pub use shorten::Shortening;
pub use slower::{Comparison, run_like};
pub use trust::check_harmless;
pub(crate) use twin::Twin;
