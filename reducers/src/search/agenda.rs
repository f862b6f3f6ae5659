//! What a search is asked to do, and what it gives back.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::growth::Growth;
use crate::{Counts, Document, Reducer};

pub struct Agenda<D: Document> {
    pub reducers: Vec<&'static Reducer<D>>,
    pub jobs: usize,
    /// The pipelines that `Tactic::Rewrite` runs.
    pub rewrites: Vec<String>,
    /// Stop with the best so far at this time, or after this many sweeps.
    pub deadline: Option<Instant>,
    pub most_sweeps: Option<usize>,
    /// A guess is confirmed, and so saved, once it is this old. With no clock to go by, the first is
    /// confirmed at once, and the search can be repeated.
    pub save_within: Option<Duration>,
    /// The function that the input's failure names, without its `@`.
    pub function: Option<Vec<u8>>,
    /// The test may look at the text itself, comments included.
    pub reads_text: bool,
    /// The test may ask for more than a guess knows of, and its runs may share a scratch file.
    pub is_script: bool,
}

impl<D: Document> Agenda<D> {
    /// Every reducer, to a fixed point, with no pipelines to run.
    pub fn new(jobs: usize) -> Self {
        let reducers = D::REDUCERS.iter().collect();
        Agenda {
            reducers,
            jobs,
            rewrites: Vec::new(),
            deadline: None,
            most_sweeps: None,
            save_within: None,
            function: None,
            reads_text: true,
            is_script: false,
        }
    }
}

pub struct Outcome {
    pub text: Vec<u8>,
    pub counts: Counts,
    /// False when the agenda's limits stopped the search.
    pub is_minimal: bool,
    pub rollbacks: u64,
    /// For a hang.
    pub growth: Option<Growth>,
    /// By reducer. Runs that only confirm a result are under [`Tally::CONFIRMING`].
    pub tallies: BTreeMap<&'static str, Tally>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub tests: u64,
    pub gains: u64,
    pub invalid: u64,
    /// Tests that were cancelled, or whose yes could not be used.
    pub wasted: u64,
    /// Time spent waiting for answers, summed over jobs.
    pub oracle: Duration,
    /// Time spent proposing, editing and printing, summed over jobs.
    pub own: Duration,
}

impl Tally {
    pub const CONFIRMING: &'static str = "(confirming)";
}
