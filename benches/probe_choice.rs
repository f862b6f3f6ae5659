//! Times the choice of the first probes, the dearest ones, in ranges of 20,000 commits.

#[allow(dead_code)]
#[path = "../src/parallel.rs"]
mod parallel;

use std::hint::black_box;
use std::time::Instant;

use search::{Bisection, Position};

// The library keeps its search private, and only a part of it is timed.
#[allow(dead_code, unused_imports)]
#[path = "../src/bisection/mod.rs"]
mod search;

const COMMITS: usize = 20_000;
const RUNS: usize = 9;

fn main() {
    println!(
        "median of {RUNS} runs, {COMMITS} commits\n{:24}{:>10}{:>10}",
        "history", "-j 1", "-j 16"
    );
    report("linear", |commit| vec![commit - 1]);
    report("a merge every 10", |commit| match commit % 10 {
        0 => vec![commit - 10, commit - 1],
        1 => vec![commit.saturating_sub(501) / 10 * 10],
        _ => vec![commit - 1],
    });
    report("nothing but merges", |commit| vec![commit - 1, commit / 2]);
}

/// `parents` is asked about every commit but the root.
fn report(history: &str, parents: fn(Position) -> Vec<Position>) {
    // The last commit merges the open branch, so that the range holds every commit.
    let mut graph: Vec<Vec<Position>> =
        [Vec::new()].into_iter().chain((1..COMMITS).map(parents)).collect();
    graph[COMMITS - 1] = vec![COMMITS - 10, COMMITS - 2];
    let milliseconds = |jobs| {
        let mut times = [(); RUNS].map(|()| {
            let started = Instant::now();
            let search = Bisection::graph(graph.iter().map(|parents| parents.iter().copied()));
            black_box(search.step(jobs));
            started.elapsed()
        });
        times.sort_unstable();
        times[RUNS / 2].as_secs_f64() * 1e3
    };
    println!("{history:24}{:7.1} ms{:7.1} ms", milliseconds(1), milliseconds(16));
}
