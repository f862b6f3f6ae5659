//! All that one search knows. Its steps are in `schedule`, `jobs`, `merge` and `confirm`.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::agenda::{Agenda, Tally};
use super::attempt::{Attempt, Context};
use super::budget::Budget;
use super::erased::{AnyToken, Stopped};
use super::growth::Growth;
use super::history::History;
use super::pass::{Miss, Pass};
use super::proposal::{Edits, Key, Version};
use super::terms::Phase;
use super::trust::Trust;
use crate::{Care, Document, Observer};

pub(super) type Work<'a> = Box<dyn FnOnce() + Send + 'a>;

pub(super) struct Search<'s, 'a, D: Document> {
    pub(super) agenda: &'a Agenda<D>,
    pub(super) context: &'a Context<'a>,
    pub(super) observer: &'s mut dyn Observer<Stopped>,
    pub(super) threads: &'s rayon::ThreadPool,
    pub(super) spawn: &'s dyn Fn(Work<'a>),
    pub(super) sender: mpsc::Sender<Finished<D>>,
    pub(super) results: mpsc::Receiver<Finished<D>>,
    pub(super) jobs: usize,
    pub(super) running: Vec<Running<D>>,
    pub(super) started: u64,
    /// Where an excursion gives up.
    pub(super) most_tests: u64,
    /// Since the sweep began, a test was dropped or met another head than the one it started from.
    pub(super) is_unsettled: bool,
    pub(super) passes: Vec<Pass<D>>,
    /// Edits that failed on their own.
    pub(super) misses: FxHashMap<Key, Miss>,
    /// What new candidates start from: the best version, or a merge of successes still being tested.
    pub(super) head: Arc<Version<D>>,
    pub(super) merges: Merges<D>,
    /// The function that the failure last named.
    pub(super) function: Option<Vec<u8>>,
    pub(super) trust: Trust,
    pub(super) phase: Phase,
    pub(super) budget: Budget,
    pub(super) growth: Growth,
    pub(super) history: History<D>,
    pub(super) tallies: BTreeMap<&'static str, Tally>,
}

pub(super) struct Running<D: Document> {
    pub(super) id: u64,
    pub(super) token: AnyToken,
    pub(super) purpose: Purpose<D>,
}

pub(super) enum Purpose<D: Document> {
    Edits { edits: Edits, base: Arc<Version<D>> },
    Merge { pass: usize, merged: Arc<Version<D>> },
    Confirm(Arc<Version<D>>),
}

pub(super) struct Finished<D: Document> {
    pub(super) id: u64,
    pub(super) elapsed: Duration,
    /// A panic travels to the search's thread, which would otherwise wait for ever.
    pub(super) attempt: std::thread::Result<Result<Attempt<D>, Stopped>>,
}

pub(super) struct Merges<D: Document> {
    /// The merges that no test has vouched for, oldest first. The last is the head.
    pub(super) untested: Vec<Merge<D>>,
    /// Edits whose answer was lost with a merge that failed.
    pub(super) retries: Vec<Edits>,
    /// Another job has the head's very text, so its answer is awaited.
    pub(super) is_awaited: bool,
}

pub(super) struct Merge<D: Document> {
    pub(super) version: Arc<Version<D>>,
    pub(super) edits: Edits,
    pub(super) care: Care,
}

impl<D: Document> Merges<D> {
    pub(super) fn new() -> Self {
        Merges { untested: Vec::new(), retries: Vec::new(), is_awaited: false }
    }
}
