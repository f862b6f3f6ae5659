//! Reads any bytes as MIR, and edits them.

#![no_main]

mod edits;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Ok(file) = ir::mir::File::read(text.to_vec()) {
        edits::exercise(&file, text);
    }
});
