//! Properties of the search, on lists of numbers in place of IR.

mod policy;
mod setback;
mod tables;

use std::collections::{BTreeSet, HashSet};
use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use ir::Cleanup;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use reducers::{
    Agenda, Answer, Care, Counts, Document, Judge, Observer, Proof, Reducer, Rewriter, Ruling,
    Stage, Tactic, minimize,
};

struct Numbers(Vec<u8>);

/// Reads what [`Numbers`] prints.
fn numbers(text: &[u8]) -> Vec<u8> {
    text.iter().step_by(2).map(|letter| letter - b' ').collect()
}

impl Document for Numbers {
    type Edit = u8;
    type Size = usize;

    const REDUCERS: &'static [Reducer<Self>] = &[Reducer {
        name: "remove",
        about: "",
        stage: Stage::Code,
        tactics: &[Tactic::Together(|it| it.0.clone())],
    }];

    fn apply(&self, edits: &[&u8], _: Cleanup) -> Self {
        Numbers(self.0.iter().filter(|it| !edits.contains(it)).copied().collect())
    }

    fn print(&self) -> Vec<u8> {
        self.0.iter().flat_map(|number| [number + b' ', b'\n']).collect()
    }

    fn size(&self) -> usize {
        self.0.len()
    }

    fn counts(&self) -> Counts {
        Counts { instructions: self.0.len(), ..Counts::default() }
    }
}

/// Shows in a list that has one number from each group, and for each pair the second if it has the first.
#[derive(Clone, Debug)]
struct Bug {
    length: u8,
    groups: Vec<BTreeSet<u8>>,
    pairs: Vec<(u8, u8)>,
}

impl Bug {
    fn shows_in(&self, list: &[u8]) -> bool {
        self.groups.iter().all(|group| group.iter().any(|it| list.contains(it)))
            && self.pairs.iter().all(|(user, used)| !list.contains(user) || list.contains(used))
    }

    fn is_minimal(&self, list: &[u8]) -> bool {
        let without = |at: usize| [&list[..at], &list[at + 1..]].concat();
        self.shows_in(list) && (0..list.len()).all(|at| !self.shows_in(&without(at)))
    }
}

fn bugs() -> impl Strategy<Value = Bug> {
    (1..120u8).prop_flat_map(|length| {
        let groups = prop::collection::vec(
            prop::collection::btree_set(0..length, 1..=length.min(3) as usize),
            0..6,
        );
        (groups, prop::collection::vec((0..length, 0..length), 0..12))
            .prop_map(move |(groups, pairs)| Bug { length, groups, pairs })
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    /// The guess ignores the first group.
    LooseGuess,
    /// The test's no with this number comes out as a yes.
    FalseYes(u32),
}

struct Tester<'a> {
    bug: &'a Bug,
    flaw: Flaw,
    noes: AtomicU32,
    guessed: Mutex<Vec<Vec<u8>>>,
}

impl Judge for Tester<'_> {
    type Error = Infallible;
    type CancelToken = ();

    fn guess(&self, text: &[u8], _: Care, (): &()) -> Result<Ruling, Infallible> {
        let list = &numbers(text);
        self.guessed.lock().unwrap().push(list.to_vec());
        if self.flaw != Flaw::LooseGuess {
            return self.confirm(text, Proof::Step, &());
        }
        let loose =
            Bug { groups: self.bug.groups.iter().skip(1).cloned().collect(), ..self.bug.clone() };
        Ok(if loose.shows_in(list) { Answer::Likely } else { Answer::No }.into())
    }

    fn confirm(&self, text: &[u8], proof: Proof, (): &()) -> Result<Ruling, Infallible> {
        let lies = || self.flaw == Flaw::FalseYes(self.noes.fetch_add(1, Ordering::SeqCst));
        let holds = self.bug.shows_in(&numbers(text)) || proof == Proof::Step && lies();
        Ok(if holds { Answer::Yes } else { Answer::No }.into())
    }
}

struct NoLlvm;

impl Rewriter for NoLlvm {
    fn rewrite(&self, _: &[u8], _: &str) -> Option<Vec<u8>> {
        None
    }
}

#[derive(Default)]
struct Saved(Vec<Vec<u8>>);

impl Observer<Infallible> for Saved {
    fn confirmed(&mut self, text: &[u8], _: Counts) -> Result<(), Infallible> {
        self.0.push(numbers(text));
        Ok(())
    }
}

/// Every list that was saved, the result last, and every list that was guessed on.
fn search(bug: &Bug, flaw: Flaw, jobs: usize) -> (Vec<Vec<u8>>, Vec<Vec<u8>>) {
    let tester = Tester { bug, flaw, noes: 0.into(), guessed: Mutex::default() };
    let threads = rayon::ThreadPoolBuilder::new().num_threads(jobs).build().unwrap();
    let (input, mut saved) = (Numbers((0..bug.length).collect()), Saved::default());
    let Ok(outcome) =
        reducers::reduce(input, &Agenda::new(jobs), &tester, &NoLlvm, &mut saved, &threads);
    assert!(outcome.is_minimal);
    assert_eq!(saved.0.last(), Some(&numbers(&outcome.text)));
    (saved.0, tester.guessed.into_inner().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 200, ..ProptestConfig::default() })]

    #[test]
    fn the_result_shows_the_bug_and_no_single_edit_shrinks_it(bug in bugs(), jobs in 1..9usize) {
        let (saved, guessed) = search(&bug, Flaw::None, jobs);
        prop_assert!(bug.is_minimal(saved.last().unwrap()));
        prop_assert!(saved.iter().all(|list| bug.shows_in(list)));
        prop_assert!(saved.is_sorted_by(|earlier, later| earlier.len() >= later.len()));
        prop_assert_eq!(guessed.iter().collect::<HashSet<_>>().len(), guessed.len(), "a text was tested twice");
    }

    #[test]
    fn one_job_tests_the_same_lists_every_time(bug in bugs()) {
        prop_assert_eq!(search(&bug, Flaw::LooseGuess, 1), search(&bug, Flaw::LooseGuess, 1));
    }

    #[test]
    fn a_wrong_guess_is_never_saved(bug in bugs(), jobs in 1..5usize) {
        let (saved, _) = search(&bug, Flaw::LooseGuess, jobs);
        prop_assert!(saved.iter().all(|list| bug.shows_in(list)));
        prop_assert!(bug.is_minimal(saved.last().unwrap()));
    }

    #[test]
    fn a_false_yes_does_not_survive(bug in bugs(), jobs in 1..5usize, lie in 0..20u32) {
        prop_assert!(bug.is_minimal(search(&bug, Flaw::FalseYes(lie), jobs).0.last().unwrap()));
    }

    #[test]
    fn minimize_leaves_a_list_that_no_single_removal_shrinks(bug in bugs()) {
        let Ok(list) = minimize::<_, Infallible>((0..bug.length).collect(), |list| Ok(bug.shows_in(list)));
        prop_assert!(bug.is_minimal(&list));
    }
}
