//! Reads any bytes as the traces, dumps, help and pipelines that bisect-pass gets from LLVM.

#![no_main]
// These modules are private to bisect-pass, which uses more of them.
#![allow(dead_code)]

#[path = "../../src/case/dumps.rs"]
mod dumps;
#[path = "../../src/steps/isolate/output/trace.rs"]
mod trace;

use std::hint::black_box;

use interestingness::{Command, Help, Invocation, PassTree};
use trace::{Manager, Trace};

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    for manager in [Manager::New, Manager::Legacy] {
        let trace = Trace::parse(manager, log);
        let found = [trace.running_at(log.len() / 2), trace.printer_of(0), trace.numbered(1)];
        black_box(found.map(|at| at.map(|at| trace.instance(at))));
    }
    let text = String::from_utf8_lossy(log);
    for banner in dumps::legacy_banners(&text).take(2) {
        black_box(dumps::nth_module(&text, banner.display_name, 0));
    }
    black_box((dumps::nth_module(&text, "LICMPass", 0), dumps::module_of_mir(&text)));
    black_box((dumps::readable_mir(&text), dumps::has_machine_code(&text)));
    black_box(Help::parse(&text).switches().count());
    let command = Command::new(text.split_whitespace());
    assert_eq!(Invocation::parse(&command).command(), command);
    black_box((Invocation::in_run_lines(log), Invocation::cc1_jobs_in(&text)));
    if let Some(tree) = PassTree::parse(&text) {
        let kept: Vec<usize> = (0..tree.passes().len()).step_by(2).collect();
        assert!(
            PassTree::parse(&tree.keeping(&kept)).is_some(),
            "a part of a pipeline is unbalanced"
        );
    }
});
