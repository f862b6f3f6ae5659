//! Runs a program again with LLVM's choices between two results made in other ways.
//!
//! Clang emits `llvm.fmuladd` by default, and its rounding rarely shows. Refusing each result that
//! it touches would leave most programs with floats without a reference.

use ir::Module;

use super::run::{Attempt, Outcome, Run, run_once};
use crate::compute::Choices;
use crate::ending::{Ending, Stop};
use crate::options::Options;

/// Every mixture of up to this many choices is tried, if the run is short.
const FEW_CHOICES: u64 = 5;
const SHORT_RUN: u64 = 200_000;
/// Otherwise all choices take the other way, and in a short run also an irregular half of them.
const SAMPLES: [u64; 3] = [u64::MAX, 0x9e37_79b9_7f4a_7c15, !0x9e37_79b9_7f4a_7c15];

/// Runs the module's `main` with no arguments and no input.
pub fn run(module: &Module, options: &Options) -> Run {
    let Attempt { mut run, choice_count, choices } = run_once(module, options, Choices::default());
    let Some(first) = outcome(&run).filter(|_| !options.any_choice) else { return run };
    let plain = Options { profile: false, watch: None, ..options.clone() };
    let is_short = run.steps <= SHORT_RUN;
    let mut tries_all = choice_count <= if is_short { FEW_CHOICES } else { 1 };
    let patterns = match tries_all {
        true => Vec::from_iter(1..1 << choice_count),
        false => SAMPLES[..if is_short { SAMPLES.len() } else { 1 }].to_vec(),
    };
    let (mut allowed, mut differing) = (vec![first], None);
    for pattern in patterns {
        let other = run_once(module, &plain, Choices::new(pattern, None));
        // Another path may meet more choices.
        tries_all &= other.choice_count <= choice_count;
        let seen = outcome(&other.run);
        if seen.as_ref() != allowed.first() {
            differing.get_or_insert(pattern);
        }
        let is_new = seen.as_ref().is_some_and(|it| !allowed.contains(it));
        allowed.extend(seen.filter(|_| is_new));
        run.coverage.reached.extend(other.run.coverage.reached);
        run.coverage.undecided.extend(other.run.coverage.undecided);
    }
    run.coverage.tried_every_choice = tries_all;
    let Some(pattern) = differing else { return run };
    let matters_alone = |(site, _): &&(_, Stop)| {
        let other = run_once(module, &plain, Choices::new(pattern, Some(*site)));
        outcome(&other.run).as_ref() != allowed.first()
    };
    let cause = choices.iter().filter(|_| choices.len() > 1).find(matters_alone);
    if let Some((_, stop)) = cause.or(choices.first()) {
        (run.ending, run.allowed) = (Ending::NotDeterministic(stop.clone()), allowed);
    }
    run
}

fn outcome(run: &Run) -> Option<Outcome> {
    let Ending::Finished(status) = run.ending else { return None };
    Some(Outcome { status, output: run.output.clone() })
}
