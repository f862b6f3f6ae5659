use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{Bisection, Contradiction, Graph, Mark, Position, Step};

struct Outcome {
    answer: Step,
    probes: Vec<Position>,
    steps: u32,
}

fn solve(mut search: Bisection, jobs: usize, judge: impl Fn(Position) -> Mark) -> Outcome {
    let (mut probes, mut steps) = (Vec::new(), 0);
    loop {
        match search.step(jobs) {
            Step::Test(batch) => {
                assert!((1..=jobs).contains(&batch.len()));
                steps += 1;
                for position in batch {
                    assert!(!probes.contains(&position), "{position} was probed twice");
                    probes.push(position);
                    search.record(position, judge(position)).unwrap();
                }
            }
            answer => return Outcome { answer, probes, steps },
        }
    }
}

fn bad_from(culprit: Position) -> impl Fn(Position) -> Mark {
    move |position| if position >= culprit { Mark::Bad } else { Mark::Good }
}

/// Parent lists in which every position is an ancestor of the last.
fn graphs(largest: usize) -> impl Strategy<Value = Vec<Vec<Position>>> {
    let distances = prop::collection::vec(1..12usize, 1..3);
    prop::collection::vec(distances, 0..largest).prop_map(|distances| {
        let mut parents: Vec<Vec<Position>> = (distances.iter().enumerate())
            .map(|(child, back)| back.iter().filter_map(|&back| child.checked_sub(back)).collect())
            .collect();
        let merged: BTreeSet<Position> = parents.iter().flatten().copied().collect();
        parents.push((0..parents.len()).filter(|head| !merged.contains(head)).collect());
        parents
    })
}

/// Each position's ancestors, worked out without `Graph`.
fn ancestry(parents: &[Vec<Position>]) -> Vec<BTreeSet<Position>> {
    let mut sets: Vec<BTreeSet<Position>> = Vec::new();
    for (child, parents) in parents.iter().enumerate() {
        let inherited = parents.iter().flat_map(|&parent| &sets[parent]).copied();
        sets.push(inherited.chain([child]).collect());
    }
    sets
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_culprit_is_found_or_hidden_among_skips(
        parents in graphs(60),
        culprit: Index,
        skips in prop::collection::vec(any::<Index>(), 0..30),
        hints in prop::collection::vec(any::<Index>(), 0..4),
        jobs in 1..5usize,
    ) {
        let (len, ancestors) = (parents.len(), ancestry(&parents));
        let culprit = culprit.index(len);
        let skips: BTreeSet<_> = skips.iter().map(|skip| skip.index(len)).collect();
        let verdict = |culprit, at: Position| match ancestors[at].contains(&culprit) {
            _ if skips.contains(&at) => Mark::Skip,
            true => Mark::Bad,
            false => Mark::Good,
        };
        let mut search = Bisection::graph(parents);
        search.prefer(hints.iter().map(|hint| hint.index(len)));
        match solve(search, jobs, |at| verdict(culprit, at)).answer {
            Step::Found(found) => prop_assert_eq!(found, culprit),
            Step::Ambiguous(suspects) => {
                prop_assert!(suspects.contains(&culprit));
                prop_assert!(suspects.iter().rev().skip(1).all(|at| skips.contains(at)));
            }
            Step::Test(_) => unreachable!(),
        }
    }

    #[test]
    fn open_verdicts_never_contradict(parents in graphs(60), bad: u64, jobs in 1..5usize) {
        let is_bad = |at: Position| at + 1 == parents.len() || bad >> at & 1 == 1;
        let mut search = Bisection::graph(parents.clone());
        while let Step::Test(batch) = search.step(jobs) {
            for at in batch {
                if search.is_open(at) {
                    let verdict = if is_bad(at) { Mark::Bad } else { Mark::Good };
                    prop_assert_eq!(search.record(at, verdict), Ok(()));
                }
            }
        }
        prop_assert!(matches!(search.step(1), Step::Found(found) if is_bad(found)));
    }

    #[test]
    fn a_line_takes_logarithmic_steps(bad in 0..600usize, culprit: Index, jobs in 1..6usize) {
        let (search, culprit) = (Bisection::linear(bad), culprit.index(bad + 1));
        let promised = search.steps_left(jobs);
        let outcome = solve(search, jobs, bad_from(culprit));
        prop_assert_eq!(outcome.answer, Step::Found(culprit));
        prop_assert!(outcome.steps <= promised, "{} > {promised}", outcome.steps);
    }

    #[test]
    fn a_wrong_hint_costs_few_probes(culprit in 0..1024usize, from in 0..900usize, len in 1..99usize) {
        let mut search = Bisection::linear(1023);
        search.prefer(from..from + len);
        let outcome = solve(search, 1, bad_from(culprit));
        prop_assert_eq!(outcome.answer, Step::Found(culprit));
        prop_assert!(outcome.probes.len() <= 10 + 4, "{:?}", outcome.probes);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn ancestors_are_counted_once(parents in graphs(400)) {
        let marked: Vec<bool> = (0..parents.len()).map(|at| at % 5 != 0).collect();
        let count = |set: &BTreeSet<Position>| set.iter().filter(|&&at| marked[at]).count() as u64;
        let expected: Vec<u64> = ancestry(&parents).iter().map(count).collect();
        prop_assert_eq!(Graph::new(parents).count_ancestors(&marked), expected);
    }
}

#[test]
fn a_right_hint_takes_two_probes() {
    let mut search = Bisection::linear(5000);
    search.prefer([1234]);
    assert_eq!(solve(search, 1, bad_from(1234)).probes, [1234, 1233]);
}

#[test]
fn a_long_broken_stretch_is_stepped_over() {
    for culprit in [100, 290, 710, 900] {
        let judge = |at| if (300..700).contains(&at) { Mark::Skip } else { bad_from(culprit)(at) };
        let outcome = solve(Bisection::linear(1000), 1, judge);
        assert_eq!(outcome.answer, Step::Found(culprit));
        assert!(outcome.probes.len() <= 30, "{:?}", outcome.probes);
    }
}

#[test]
fn skips_beside_the_culprit_make_a_range() {
    let judge = |at| if (4..7).contains(&at) { Mark::Skip } else { bad_from(5)(at) };
    assert_eq!(solve(Bisection::linear(20), 1, judge).answer, Step::Ambiguous(vec![4, 5, 6, 7]));
}

#[test]
fn a_restriction_limits_the_probes() {
    let mut search = Bisection::linear(100);
    search.restrict([10, 20, 30, 100]);
    let outcome = solve(search, 1, bad_from(20));
    assert_eq!((outcome.answer, outcome.probes), (Step::Found(20), vec![20, 10]));
}

#[test]
fn a_contradiction_is_refused_and_changes_nothing() {
    let mut search = Bisection::linear(10);
    search.record(3, Mark::Good).unwrap();
    search.record(7, Mark::Bad).unwrap();
    assert_eq!(search.record(2, Mark::Bad), Err(Contradiction { good: 3, bad: 2 }));
    assert_eq!(search.record(8, Mark::Good), Err(Contradiction { good: 8, bad: 7 }));
    assert_eq!(search.record(7, Mark::Good), Err(Contradiction { good: 7, bad: 7 }));
    assert_eq!(search.suspects(), [4, 5, 6, 7]);
}
