//! What the search needs from outside.

use crate::Counts;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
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

impl Verdict {
    pub fn is_interesting(self) -> bool {
        matches!(self, Verdict::Yes | Verdict::Likely)
    }
}

/// How far a guess about a hang may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    /// A run may be cut early.
    Quick,
    /// Edits like this one have shortened the hang before, so the run must take its time.
    Uncut,
    /// As quick as can be: only a no will be acted on.
    Screen,
}

/// Decides whether a text shows the bug. It is called from several threads at once.
pub trait Judge: Sync {
    type Error: Send;
    /// Identifies one test, so that it can be cancelled.
    type Ticket: Clone + Send;

    fn ticket(&self) -> Self::Ticket;
    fn cancel(&self, ticket: &Self::Ticket);

    /// The cheapest answer that is worth acting on.
    fn guess(&self, text: &[u8], care: Care, ticket: &Self::Ticket)
    -> Result<Verdict, Self::Error>;

    /// Runs the user's own test.
    fn confirm(&self, text: &[u8], ticket: &Self::Ticket) -> Result<Verdict, Self::Error>;

    /// Runs the user's own test as often as it takes to be sure, while nothing else runs.
    fn recheck(&self, text: &[u8]) -> Result<bool, Self::Error>;

    /// False where one yes from the user's test is proof enough, as when a guess has agreed with it.
    fn needs_recheck(&self) -> bool {
        true
    }

    /// A guess made with this care was wrong: tighten it, or drop it.
    fn guess_was_wrong(&self, _care: Care) {}

    /// Called when nothing more can go. True means that past noes no longer count.
    fn stop_guessing(&self) -> bool {
        false
    }

    /// The test contradicted itself. True means that it must run one job at a time from now on.
    fn test_was_unreliable(&self) -> bool {
        false
    }

    /// Whether a yes from the user's test costs a whole timeout.
    fn is_slow_to_confirm(&self) -> bool {
        false
    }

    /// Whether further gains on a file of this size are no longer worth their wait.
    fn has_waited_enough(&self, _counts: Counts) -> bool {
        false
    }

    /// Whether the test may look at the text itself, comments included.
    fn reads_text(&self) -> bool {
        true
    }

    /// The function that the failure names, without its `@`.
    fn failing_function(&self) -> Option<Vec<u8>> {
        None
    }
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
}
