//! Runs any bytes as a program, which must stay within its limits, and then each function alone.

#![no_main]

use interpreter::function::{Budget, Search, entries, simplify};
use interpreter::{Ending, Limit, Limits, Options};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(module) = ir::Module::read(text.to_vec()) else { return };
    let limits = Limits { steps: 20_000, memory: 1 << 24, depth: 100, output: 1000 };
    let watch = module.definitions().next().map(|function| function.symbol);
    let options = Options { limits, any_choice: text.len() % 2 == 0, profile: true, watch };
    let run = interpreter::run(&module, &options);
    assert!(run.steps <= limits.steps || run.ending == Ending::OverLimit(Limit::Steps));
    assert!(run.output.len() <= limits.output);
    std::hint::black_box((run.ending.to_string(), interpreter::unmodelled(&module)));
    for function in entries(&module).into_iter().take(2) {
        let Ok(mut search) = Search::new(&module, function, 0) else { continue };
        let budget = Budget { inputs: 8, steps: 20_000 };
        std::hint::black_box(search.refute(&module, budget, &|| false).ok());
        for (input, _) in search.examples(budget, &|| false).unwrap_or_default().iter().take(1) {
            std::hint::black_box(simplify(&module, function, input, 8, &mut |_, _| true).lines());
        }
    }
});
