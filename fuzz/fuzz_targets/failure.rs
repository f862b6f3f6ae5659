//! Reads any bytes as what a failing compiler printed.

#![no_main]

use std::hint::black_box;

use interestingness::{Command, Ending, Failure, Format, Pipeline, demangle, rejection};

libfuzzer_sys::fuzz_target!(|output: &[u8]| {
    black_box((rejection(output), Format::detect(output)));
    for ending in [Ending::Exit(1), Ending::Signal(6), Ending::TimedOut] {
        if let Some(failure) = Failure::parse(&ending, output) {
            black_box((failure.summary(), failure.signature()));
            assert!(failure.same_bug(&failure) && failure.same_bug_across_builds(&failure));
        }
    }
    let text = String::from_utf8_lossy(output);
    black_box(demangle(&text));
    for tool in ["opt", "llc"] {
        let command = Command::new([tool].into_iter().chain(text.split_whitespace()));
        black_box(Pipeline::from_command(&command).map(|it| (it.opt_args(), it.llc_args())));
    }
});
