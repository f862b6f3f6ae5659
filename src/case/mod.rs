//! What a program works on: an input, a test that fails on it, and how it fails.

mod baseline;
mod error;
mod fast_test;
mod input;
mod naming;
mod parts;
mod reproduce;
mod request;
mod resolve;
mod shorten;
mod slower;
mod trial_run;
mod trust;
mod validity;

pub(crate) use baseline::joined;
pub use error::{DoesNotFail, Interrupted, Refused};
pub(crate) use fast_test::FastTest;
pub use input::Input;
pub use naming::{candidates, locate};
pub use parts::{Case, Subject};
pub use request::{Naming, Progress, Request, Way};
pub use shorten::Shortening;
pub use slower::{Comparison, run_like};
pub(crate) use trial_run::{SHORTEST_HANG, TrialRun};
pub use trust::check_harmless;
