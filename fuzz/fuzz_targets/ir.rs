//! Reads any bytes as LLVM IR, and edits them.

#![no_main]

mod edits;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(module) = ir::Module::read(text.to_vec()) else { return };
    for item in module.items() {
        std::hint::black_box((item.statement(), item.function().map(ir::Function::analysis)));
    }
    edits::exercise(&module, text);
});
