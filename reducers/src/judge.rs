//! What the search needs from outside.

use std::time::Duration;

use crate::Counts;

/// Decides whether a text shows the bug. It is called from several threads at once.
pub trait Judge: Sync {
    type Error: Send;
    type CancelToken: CancelToken;

    /// The cheapest answer that is worth acting on.
    fn guess(
        &self,
        text: &[u8],
        care: Care,
        token: &Self::CancelToken,
    ) -> Result<Ruling, Self::Error>;

    /// Runs the user's own test.
    fn confirm(
        &self,
        text: &[u8],
        proof: Proof,
        token: &Self::CancelToken,
    ) -> Result<Ruling, Self::Error>;

    /// What a yes from `confirm` costs, as far as is known by now.
    fn cost(&self) -> Cost {
        Cost::OneRun
    }
}

/// Identifies one test, so that it can be cancelled.
pub trait CancelToken: Clone + Default + Send + Sync + 'static {
    fn cancel(&self);
}

/// For tests that always run to their end.
impl CancelToken for () {
    fn cancel(&self) {}
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub answer: Answer,
    /// The function that the failure names, without its `@`.
    pub function: Option<Vec<u8>>,
    /// The CPU time of a guess that ended by itself and showed no hang.
    pub ended_in: Option<Duration>,
}

impl From<Answer> for Ruling {
    fn from(answer: Answer) -> Self {
        Ruling { answer, function: None, ended_in: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The user's own test, uncut, found the bug.
    Yes,
    /// Something cheaper found it. Only `guess` says this.
    Likely,
    No,
    /// A no that took long, such as a hang that ended just too soon. The edit is not tried again.
    NearMiss,
    Invalid,
    Cancelled,
}

impl Answer {
    pub fn is_interesting(self) -> bool {
        matches!(self, Answer::Yes | Answer::Likely)
    }
}

/// How far a guess about a hang may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    /// A run may be cut early.
    Quick,
    /// The edit seldom changes the time, so even a run that might soon end is cut.
    Hasty,
    /// Edits like this one have shortened the hang before, so the run must take its time.
    Uncut,
    /// As quick as can be: only a no will be acted on.
    Screen,
    /// A run that is still in the pass that hangs after this long counts as the hang.
    Outlast(Duration),
    /// On the input, whose own time may lower the margin. Only the first such guess runs.
    Gauge,
}

/// How sure a confirmation must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// Sure enough to save the text and build on it.
    Step,
    /// Sure enough to end with it, however many runs that takes. No other test is running.
    Result,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    OneRun,
    /// The failure may come and go by its nature, so two answers for one text are no surprise.
    SeveralRuns,
    /// A whole timeout. The tests so far have taken `spent` timeouts' time.
    Timeout {
        timeout: Duration,
        /// What a guess that is not cut must outlast.
        bar: Duration,
        spent: f64,
        is_finite: bool,
        /// A slow run was seen to end, and not only to be in another pass.
        has_ended: bool,
    },
}

/// Runs LLVM passes, text to text.
pub trait Rewriter: Sync {
    /// `None` when there is no LLVM or it fails, as it may on the user's own bug.
    fn rewrite(&self, text: &[u8], passes: &str) -> Option<Vec<u8>>;
}

/// Hears of progress, on the thread that started the search.
pub trait Observer<E> {
    /// The best text that the user's test has confirmed. After a rollback it can be larger.
    fn confirmed(&mut self, text: &[u8], counts: Counts) -> Result<(), E>;

    /// A test has ended. `counts` is the best so far, confirmed or not.
    fn tested(&mut self, _reducer: &'static str, _counts: Counts) {}

    /// An edit broke the IR.
    fn invalid(&mut self, _reducer: &'static str, _text: &[u8]) -> Result<(), E> {
        Ok(())
    }

    fn changed_course(&mut self, _course: Course) {}
}

/// What the search does about an answer that proved wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    CutLater,
    ConfirmSooner,
    ConfirmAtOnce,
    /// A script gave two answers for one text.
    OneJob,
}
