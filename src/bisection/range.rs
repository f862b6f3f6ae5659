//! Bisects a range of pass limits, debug counters, object files or functions.
//!
//! Each position has a judge, which runs on several threads at once.

use std::collections::BTreeSet;

use super::{Bisection, Mark, Step};
use crate::parallel::each;

/// A second bug can make thousands of positions untestable.
const MAX_SKIPS: usize = 24;

pub enum Edge {
    At(usize),
    /// Skips hide which of these, or of those between them, is first.
    Between(usize, usize),
}

/// A set of items that is bad together.
#[derive(Debug, PartialEq)]
pub struct Needed<T> {
    pub items: Vec<T>,
    /// False if the search gave up, and some may be needless.
    pub is_minimal: bool,
}

/// The first bad position of `0..=last`, given that `last` is bad.
pub fn first_bad<E: Send>(
    jobs: usize,
    last: usize,
    first_is_good: bool,
    judge: impl Fn(usize) -> Result<Mark, E> + Sync,
) -> Result<Edge, E> {
    let mut search = Bisection::linear(last);
    let mut verdicts = Vec::from_iter(first_is_good.then_some((0, Mark::Good)));
    let mut skips = 0;
    loop {
        for (at, verdict) in verdicts {
            skips += usize::from(verdict == Mark::Skip);
            if search.is_open(at) {
                // A verdict on an open position contradicts nothing.
                search.record(at, verdict).ok();
            }
        }
        match search.step(jobs) {
            Step::Found(at) => return Ok(Edge::At(at)),
            Step::Test(batch) if skips < MAX_SKIPS => {
                verdicts = each(jobs, &batch, |at| Ok((*at, judge(*at)?)))?;
            }
            _ => {
                let suspects = search.suspects();
                let (first, last) =
                    (suspects.first().unwrap_or(&0), suspects.last().unwrap_or(&last));
                return Ok(Edge::Between(*first, *last));
            }
        }
    }
}

/// Like [`first_bad`], but first asks only whether the edge lies just before a `likely` position.
pub fn first_bad_among<E: Send>(
    jobs: usize,
    last: usize,
    likely: impl IntoIterator<Item = usize>,
    first_is_good: bool,
    judge: impl Fn(usize) -> Result<Mark, E> + Sync,
) -> Result<Option<usize>, E> {
    let sides = likely.into_iter().flat_map(|at| [at.saturating_sub(1), at]);
    let probes =
        Vec::from_iter(BTreeSet::from_iter(sides.filter(|at| *at < last).chain([0, last])));
    let edge = first_bad(jobs, probes.len() - 1, first_is_good, |at| judge(probes[at]))?;
    let Edge::At(at @ 1..) = edge else { return Ok(None) };
    let good = probes[at - 1];
    Ok(match first_bad(jobs, probes[at] - good, true, |at| judge(good + at))? {
        Edge::At(at @ 1..) => Some(good + at),
        _ => None,
    })
}

/// The items that it takes to be bad, given that all together are bad and none is good. Each costs
/// one bisection, and after `most` of them those that are still in doubt stay.
pub fn needed<T: Clone + Sync, E: Send>(
    jobs: usize,
    items: &[T],
    most: usize,
    judge: impl Fn(&[T]) -> Result<Mark, E> + Sync,
) -> Result<Needed<T>, E> {
    let (mut found, mut rest) = (Vec::new(), items);
    while !rest.is_empty() && found.len() < most {
        let with = |count: usize| judge(&[&rest[..count], &found].concat());
        let Edge::At(count @ 1..) = first_bad(jobs, rest.len(), true, with)? else { break };
        found.insert(0, rest[count - 1].clone());
        rest = &rest[..count - 1];
        if !rest.is_empty() && judge(&found)? == Mark::Bad {
            rest = &[];
        }
    }
    Ok(Needed { items: [rest, &found].concat(), is_minimal: rest.is_empty() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(guilty: &[u32], most: usize) -> Needed<u32> {
        let judge = |set: &[u32]| {
            let is_bad = guilty.iter().all(|it| set.contains(it));
            Ok::<_, ()>(if is_bad { Mark::Bad } else { Mark::Good })
        };
        needed(2, &Vec::from_iter(0..20), most, judge).unwrap()
    }

    #[test]
    fn items_that_are_only_bad_together_are_all_found() {
        for guilty in [&[0][..], &[19], &[3, 17], &[0, 1, 19]] {
            assert_eq!(search(guilty, 3), Needed { items: guilty.to_vec(), is_minimal: true });
        }
    }

    #[test]
    fn a_search_that_is_cut_short_keeps_a_bad_set() {
        let expected = Needed { items: vec![0, 1, 2, 3, 9], is_minimal: false };
        assert_eq!(search(&[1, 3, 9], 2), expected);
    }
}
