//! The one search that serves all reducers.
//!
//! - `schedule` picks which edits to try next, and knows when to stop.
//! - `excursion` looks for a way out of a local minimum.
//! - `pass` walks one tactic's edits in shrinking chunks.
//! - `jobs` keeps the threads busy.
//! - `merge` joins what they find at the same time.
//! - `attempt` builds and judges one candidate.
//! - `confirm` proves guesses and rolls back wrong ones, by `history` and `trust`.
//! - `scale` takes over at the edge of a finite hang, on a `budget`. After a `retreat`, its
//!   `rounds` clean the `links` of a `chain` and have `shorten` cut it, by `sizing` and `timing`.
//! - `erased` hides the types of the caller's judge.
//! - `growth` and `numbers` say how a hang's time grows.

mod agenda;
mod attempt;
mod budget;
mod chain;
mod confirm;
mod erased;
mod excursion;
mod growth;
mod history;
mod jobs;
mod links;
mod merge;
mod numbers;
mod pass;
mod proposal;
mod retreat;
mod rounds;
mod scale;
mod schedule;
mod shorten;
mod sizing;
mod state;
mod terms;
mod timing;
mod trust;

use std::collections::BTreeMap;
use std::sync::mpsc;

use rustc_hash::FxHashMap;

use crate::{Document, Judge, Observer, Rewriter};
pub use agenda::{Agenda, Outcome, Tally};
use attempt::Context;
use budget::Budget;
pub(crate) use erased::Stopped;
use erased::{AnyJudge, Erased, FirstError};
pub use growth::{Growth, Law, Sample};
use history::History;
use pass::Pass;
use state::{Merges, Search, Work};
use terms::Phase;
use trust::Trust;

/// Shrinks `input`, which must show the bug, until no single edit does.
pub fn reduce<D: Document, J: Judge + ?Sized>(
    input: D,
    agenda: &Agenda<D>,
    judge: &J,
    rewriter: &dyn Rewriter,
    observer: &mut dyn Observer<J::Error>,
    threads: &rayon::ThreadPool,
) -> Result<Outcome, J::Error> {
    let error = FirstError::new();
    let judge = &Erased { inner: judge, error: &error };
    let observer = &mut Erased { inner: observer, error: &error };
    let request = Request { agenda, judge, rewriter, observer, threads };
    input.search(request).map_err(|stopped| error.take(stopped))
}

/// The arguments of [`reduce`], with no type of the caller's but the document.
pub struct Request<'a, D: Document> {
    agenda: &'a Agenda<D>,
    judge: &'a AnyJudge<'a>,
    rewriter: &'a dyn Rewriter,
    observer: &'a mut dyn Observer<Stopped>,
    threads: &'a rayon::ThreadPool,
}

pub(crate) fn search<D: Document>(input: D, request: Request<D>) -> Result<Outcome, Stopped> {
    let Request { agenda, judge, rewriter, observer, threads } = request;
    let context = Context::new(judge, rewriter, &agenda.rewrites);
    let head = context.version(input);
    let (sender, results) = mpsc::channel();
    threads.in_place_scope(|scope| {
        let spawn = |work| scope.spawn(|_| run(work));
        let mut search = Search {
            agenda,
            context: &context,
            observer,
            threads,
            spawn: &spawn,
            sender,
            results,
            jobs: agenda.jobs.max(1),
            running: Vec::new(),
            started: 0,
            most_tests: u64::MAX,
            is_unsettled: false,
            passes: Pass::all(&agenda.reducers),
            misses: FxHashMap::default(),
            history: History::new(head.clone()),
            phase: Phase::Open,
            budget: Budget::new(head.counts.instructions, agenda.jobs),
            growth: Growth::of(Law::Finite),
            head,
            function: agenda.function.clone(),
            trust: Trust::FULL,
            merges: Merges::new(),
            tallies: BTreeMap::new(),
        };
        let outcome = search.run();
        search.cancel_all();
        outcome
    })
}

fn run(work: Work) {
    work();
}
