//! What the test policy needs from outside: runs, and what the first ones showed.

use std::time::Duration;

use crate::CancelToken;

/// Runs one text once. It is called from several threads at once.
pub trait Runner: Sync {
    type Error: Send;
    type CancelToken: CancelToken;

    /// The user's own test.
    fn test(
        &self,
        text: &[u8],
        limit: Limit,
        token: &Self::CancelToken,
    ) -> Result<Measurement, Self::Error>;

    /// Something cheaper that should do the same. `None` if it cannot run.
    fn fast_test(
        &self,
        text: &[u8],
        limit: Limit,
        token: &Self::CancelToken,
    ) -> Result<Option<Measurement>, Self::Error>;
}

/// When a run is stopped, in CPU time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// At the user's timeout.
    Usual,
    /// When it cannot be heading for the same crash.
    Patience(Duration),
    /// When it looks like the hang.
    Cut(Duration),
    /// Like `Cut`, for a scale model: it gets no more time if it has not reached the pass.
    Outlast(Duration),
    /// At this many times the timeout.
    Margin(f64),
}

#[derive(Clone, Debug)]
pub struct Measurement {
    pub seen: Seen,
    pub cpu: Duration,
    pub wall: Duration,
    /// The timeout for this very text, where that follows another compiler's time on it.
    pub timeout: Option<Duration>,
    /// The function that the failure names, without its `@`.
    pub function: Option<Vec<u8>>,
    /// The signature of a [`Seen::OtherFailure`].
    pub other_failure: Option<String>,
}

impl Measurement {
    pub fn new(seen: Seen, cpu: Duration, wall: Duration) -> Self {
        Measurement { seen, cpu, wall, timeout: None, function: None, other_failure: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    Bug,
    /// It met a [`Limit::Cut`] or [`Limit::Outlast`], and in the pass that hangs if that can be told.
    Cut,
    /// It met its limit in any other way.
    Late,
    Nothing,
    OtherFailure,
    Invalid,
    Cancelled,
}

/// How long the failure takes to show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// A run is given up after `patience`.
    Prompt { patience: Duration },
    /// The result outlasts `margin` timeouts. With none, no run can be held to more than one.
    Hang { timeout: Duration, margin: Option<f64> },
    /// All that is known is that a script took this long.
    SlowScript { waited: Duration },
}
