//! Chooses the probes whose verdicts are likely to tell the most.

use std::cmp::Reverse;

use super::graph::Graph;
use super::{Bisection, Mark, Position};

/// Up to `jobs` open positions that cut the range into equally likely parts.
pub(super) fn probes(search: &Bisection, jobs: usize) -> Vec<Position> {
    let open: Vec<Position> = (0..search.bad).filter(|&at| search.is_open(at)).collect();
    if open.len() <= jobs {
        return open;
    }
    let mut rest: Vec<Position> = (0..=search.bad).filter(|&at| search.in_range[at]).collect();
    let mut probes = Vec::new();
    // Each probe cuts one part off the start of the range, and the next one divides the rest.
    for parts in (2..=jobs as u64 + 1).rev() {
        let graph = search.graph.among(&rest);
        let Some(cut) = best_cut(search, &rest, &graph, parts) else { break };
        probes.push(rest[cut]);
        let cut_off = graph.ancestors(cut);
        rest = rest.into_iter().zip(cut_off).filter(|(_, off)| !off).map(|(at, _)| at).collect();
    }
    probes.sort_unstable();
    probes
}

/// The index of the open member whose ancestors come closest to one of `parts` equal parts.
fn best_cut(search: &Bisection, members: &[Position], graph: &Graph, parts: u64) -> Option<usize> {
    let weights = weights(search, members, graph);
    let total = *weights.last()?;
    let open_preferred = members.iter().filter(|&&at| search.is_open(at) && search.preferred[at]);
    let follow_hint = 2 * search.preference * open_preferred.count() as u64 >= total.max(1);
    let skips: Vec<usize> = (0..members.len())
        .filter(|&index| search.verdicts[members[index]] == Some(Mark::Skip))
        .collect();

    (0..members.len())
        .filter(|&index| search.is_open(members[index]))
        .filter(|&index| !follow_hint || search.preferred[members[index]])
        .max_by_key(|&index| {
            let weight = weights[index];
            let balance = (weight * (parts - 1)).min(total - weight);
            let worth = balance as f64 * chance_testable(index, &skips);
            // Ties fall as in `git bisect`, so that both build the same commits: among even
            // splits a merge, then a position with one parent; otherwise the oldest.
            let is_even = (2 * weight).abs_diff(total) <= 1;
            let parents = if is_even { graph.parents(index).len().min(2) } else { 0 };
            // Floats that are not negative order as their bits do.
            (worth.to_bits(), parents, Reverse(index))
        })
}

/// For each member, the odds that the culprit is among its ancestors.
fn weights(search: &Bisection, members: &[Position], graph: &Graph) -> Vec<u64> {
    let count = |preferred: bool| {
        let is_marked = |&at: &Position| search.allowed[at] && search.preferred[at] == preferred;
        graph.count_ancestors(&members.iter().map(is_marked).collect::<Vec<_>>())
    };
    let both = count(false).into_iter().zip(count(true));
    both.map(|(plain, preferred)| plain + preferred * search.preference).collect()
}

/// A build stays broken until someone mends it, so skips come in stretches. A probe is safer the
/// further it lies from them, and each skip makes a way through between the others less likely.
fn chance_testable(index: usize, skips: &[usize]) -> f64 {
    let (Some(&first), Some(&last)) = (skips.first(), skips.last()) else { return 1.0 };
    let after = skips.partition_point(|&skip| skip < index);
    let neighbours = &skips[after.saturating_sub(1)..skips.len().min(after + 1)];
    let distance = neighbours.iter().map(|skip| skip.abs_diff(index)).min().unwrap_or(0) as f64;
    let chance = distance / (distance + (last - first + 1) as f64);
    if (first..last).contains(&index) { chance / (skips.len() as f64).powi(2) } else { chance }
}
