//! No mutation of a case makes the interpreter panic or pass a limit.

use interpreter::{Ending, Limit, Options, run, unmodelled, unproved, without};
use ir::{Module, Space, Symbol};

use crate::mutate::mutate;
use crate::{LIMITS, TABLES, program};

/// `$LLWHITTLE_MUTATIONS` is how many to try.
#[test]
fn no_mutation_panics_or_passes_a_limit() {
    let tables = TABLES.iter().filter_map(|table| table.split_once("\n;; "));
    let cases = tables.flat_map(|(shared, cases)| {
        cases.split("\n;; ").map(move |case| program(shared, &format!("; {case}\n"), 1))
    });
    let cases = Vec::from_iter(cases);
    let (count, mut finished) =
        (std::env::var("LLWHITTLE_MUTATIONS").map_or(4000, |it| it.parse().unwrap()), 0);
    for seed in 0..count {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = random.choice(&cases).unwrap().clone();
        for _ in 0..random.u8(1..4) {
            text = mutate(&text, random.choice(&cases).unwrap(), &mut random).unwrap_or(text);
        }
        let Ok(module) = Module::read(text.clone()) else { continue };
        let watch = Some(Symbol::unquoted(Space::Global, b"main"));
        let options =
            Options { limits: LIMITS, any_choice: random.bool(), profile: random.bool(), watch };
        let attempt = std::panic::AssertUnwindSafe(|| {
            let run = run(&module, &options);
            let plain = without(&module, &unproved(&module, &run));
            (run, unmodelled(&plain))
        });
        let (run, _) =
            std::panic::catch_unwind(attempt).unwrap_or_else(|_| panic!("seed {seed}:\n{text}"));
        let keeps_to_steps =
            run.steps <= LIMITS.steps || run.ending == Ending::OverLimit(Limit::Steps);
        assert!(
            keeps_to_steps && run.output.len() <= LIMITS.output,
            "seed {seed}: {}\n{text}",
            run.ending
        );
        finished += u64::from(matches!(run.ending, Ending::Finished(_)));
    }
    assert!(finished > count / 10, "too few mutations run: {finished}");
}
