//! The log of a search, in the form that `git bisect replay` reads.

use super::Goal;
use super::history::Description;
use crate::bisection::Mark;

pub struct ReplayLog {
    goal: Goal,
    text: String,
}

impl ReplayLog {
    pub fn new(goal: Goal, first_parent: bool) -> Self {
        let terms = match goal {
            Goal::Regression => "",
            Goal::Fix => " '--term-old=broken' '--term-new=fixed'",
        };
        let first_parent = if first_parent { " '--first-parent'" } else { "" };
        Self { goal, text: format!("git bisect start{terms}{first_parent}\n") }
    }

    /// Adds a verdict in the search's own terms, where bad is the newer side.
    pub fn push(&mut self, commit: &Description, side: Mark) {
        let (term, Description { hash, subject, .. }) = (self.goal.term(side), commit);
        self.text += &format!("# {term}: [{hash}] {subject}\ngit bisect {term} {hash}\n");
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}
