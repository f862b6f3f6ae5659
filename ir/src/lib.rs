//! Internal to llwhittle: reads, edits and prints LLVM IR text.
