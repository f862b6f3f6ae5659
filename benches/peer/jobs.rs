//! What more jobs buy.

use crate::common::Case;
use crate::timing::{Scratch, digest};

/// These runs are short and so noisy. Each figure is the median of this many, taken in turn.
const ROUNDS: usize = 3;

pub fn scaling(cases: &[Case], jobs: usize) {
    println!(
        "\n| Case, with a script | -j1 seconds | -j{jobs} seconds | Times faster |\n|---|--:|--:|--:|"
    );
    let mut ratios = Vec::new();
    for case in cases.iter().filter(|case| case.spec["match"].is_string()) {
        let scratch = Scratch::of(case);
        let rounds = [(); ROUNDS].map(|()| [1, jobs].map(|it| scratch.reduce(it, None).seconds));
        let [one, many] = [0, 1].map(|column| {
            let mut seconds = rounds.map(|round| round[column]);
            seconds.sort_by(f64::total_cmp);
            seconds[ROUNDS / 2]
        });
        println!("| {} | {one:.2} | {many:.2} | {:.2} |", case.name, one / many);
        ratios.push(one / many);
    }
    println!("\nTimes faster with {jobs} jobs: {}", digest(&ratios));
}

/// A test that sleeps needs no core, so sixteen of them show what sixteen cores would.
pub fn sleeping() {
    const FUNCTIONS: usize = 400;
    const NEEDLES: usize = 8;
    let function = |number: usize| {
        let step = |at: usize| {
            format!("  %v{} = mul i32 %v{at}, %v0\n  store i32 %v{at}, ptr %p\n", at + 1)
        };
        let has_needle = number % (FUNCTIONS / NEEDLES) == 7;
        let needle =
            if has_needle { "  %n = udiv i32 %v10, %v3\n  store i32 %n, ptr %p\n" } else { "" };
        let (first, rest): (String, String) =
            ((0..10).map(step).collect(), (10..20).map(step).collect());
        format!("define void @f{number}(i32 %v0, ptr %p) {{\n{first}{needle}{rest}  ret void\n}}\n")
    };
    let module: String = (0..FUNCTIONS).map(function).collect();
    let scratch = Scratch::new(
        module.as_bytes(),
        &format!("sleep 0.2\n[ $(grep -c udiv \"$1\") = {NEEDLES} ]"),
    );
    println!(
        "\n| Jobs, with a test that sleeps 0.2 s | Seconds | Tests | Instructions |\n|---|--:|--:|--:|"
    );
    let [one, many] = [1, 16].map(|jobs| {
        let timing = scratch.reduce(jobs, None);
        let (tests, size) = (timing.number("/tests"), timing.number("/after/instructions"));
        println!("| {jobs} | {:.1} | {tests} | {size} |", timing.seconds);
        timing
    });
    let wasted = 100.0 * (1.0 - one.number("/tests") / many.number("/tests"));
    println!(
        "\n{:.1} times faster; {wasted:.0}% of the tests were not needed by one job",
        one.seconds / many.seconds
    );
}
