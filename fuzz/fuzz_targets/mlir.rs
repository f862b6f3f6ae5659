//! Reads any bytes as MLIR's generic form, and edits them. Also as a pipeline and a reproducer.

#![no_main]

mod edits;

use mlir::{Module, Pipeline, Reproducer};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Ok(module) = Module::read(text) {
        edits::exercise(&module, text);
        std::hint::black_box(module.private_parts());
    }
    let embedded = Reproducer::in_file(text).map(|it| it.pipeline);
    if let Some(pipeline) = Pipeline::parse(&embedded.unwrap_or(String::from_utf8_lossy(text).into())) {
        std::hint::black_box(pipeline.to_string());
    }
});
