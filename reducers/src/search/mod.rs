//! The one search that serves all reducers.
//!
//! - `schedule` picks which edits to try next, and knows when to stop.
//! - `pass` walks one tactic's edits in shrinking chunks.
//! - `jobs` keeps the threads busy.
//! - `merge` joins what they find at the same time.
//! - `trial` builds and judges one candidate.
//! - `history` confirms guesses and rolls back wrong ones.

mod history;
mod jobs;
mod merge;
mod pass;
mod schedule;
mod trial;

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::{Counts, Document, Judge, Observer, Reducer, Rewriter};
use history::History;
use jobs::{Finished, Running};
use merge::Merges;
use pass::{Key, Miss, Pass};
use trial::Bench;

pub struct Plan<D: Document> {
    pub reducers: Vec<&'static Reducer<D>>,
    pub jobs: usize,
    /// The pipelines that `Tactic::Rewrite` runs.
    pub rewrites: Vec<String>,
    /// Stop with the best so far at this time, or after this many sweeps.
    pub deadline: Option<Instant>,
    pub most_sweeps: Option<usize>,
}

impl<D: Document> Plan<D> {
    /// Every reducer, to a fixed point, with no pipelines to run.
    pub fn new(jobs: usize) -> Self {
        let reducers = D::REDUCERS.iter().collect();
        Plan { reducers, jobs, rewrites: Vec::new(), deadline: None, most_sweeps: None }
    }
}

pub struct Outcome {
    pub text: Vec<u8>,
    pub counts: Counts,
    /// False when the plan's limits stopped the search.
    pub is_minimal: bool,
    pub rollbacks: u64,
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
    /// Time spent waiting for verdicts, summed over jobs.
    pub oracle: Duration,
    /// Time spent proposing, editing and printing, summed over jobs.
    pub own: Duration,
}

impl Tally {
    pub const CONFIRMING: &'static str = "(confirming)";
}

/// Shrinks `input`, which must show the bug, until no single edit does.
pub fn reduce<D: Document, J: Judge>(
    input: D,
    plan: &Plan<D>,
    judge: &J,
    rewriter: &dyn Rewriter,
    observer: &mut dyn Observer<J::Error>,
    threads: &rayon::ThreadPool,
) -> Result<Outcome, J::Error> {
    let bench = Bench::new(judge, rewriter, &plan.rewrites);
    let head = bench.version(input);
    let (sender, results) = mpsc::channel();
    threads.in_place_scope(|scope| {
        let spawn = |work| scope.spawn(|_| run(work));
        let mut search = Search {
            plan,
            bench: &bench,
            observer,
            spawn: &spawn,
            sender,
            results,
            jobs: plan.jobs.max(1),
            running: Vec::new(),
            started: 0,
            is_unsettled: false,
            passes: Pass::all(&plan.reducers),
            misses: FxHashMap::default(),
            history: History::new(head.clone()),
            head,
            merges: Merges::new(),
            tallies: BTreeMap::new(),
        };
        let outcome = search.run();
        search.cancel_all();
        outcome
    })
}

type Work<'a> = Box<dyn FnOnce() + Send + 'a>;

fn run(work: Work) {
    work();
}

/// One state of the document.
struct Version<D: Document> {
    id: u64,
    document: D,
    size: D::Size,
    counts: Counts,
}

struct Search<'s, 'a, D: Document, J: Judge> {
    plan: &'a Plan<D>,
    bench: &'a Bench<'a, J>,
    observer: &'s mut dyn Observer<J::Error>,
    spawn: &'s dyn Fn(Work<'a>),
    sender: mpsc::Sender<Finished<D, J::Error>>,
    results: mpsc::Receiver<Finished<D, J::Error>>,
    jobs: usize,
    running: Vec<Running<D, J::Ticket>>,
    started: u64,
    /// Since the sweep began, a test was dropped or met another head than the one it started from.
    is_unsettled: bool,
    passes: Vec<Pass<D>>,
    /// Edits that failed on their own.
    misses: FxHashMap<Key, Miss>,
    /// What new candidates start from: the best version, or a merge of successes still being tested.
    head: Arc<Version<D>>,
    merges: Merges<D>,
    history: History<D>,
    tallies: BTreeMap<&'static str, Tally>,
}
