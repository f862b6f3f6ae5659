//! What a run may use, and what it records.

use ir::Symbol;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub limits: Limits,
    /// Where LLVM allows several behaviours, take one and go on. An optimiser's output needs this,
    /// as it freezes poison and compares unrelated addresses where the result cannot matter.
    pub any_choice: bool,
    /// Whether to fill [`Run::profile`](crate::Run::profile).
    pub profile: bool,
    /// The function whose calls fill [`Run::calls`](crate::Run::calls).
    pub watch: Option<Symbol>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Instructions. One that does bulk work counts as several.
    pub steps: u64,
    /// Bytes that the run allocates: 2 to 18 for each byte of a live object, registers and code.
    pub memory: u64,
    /// Calls in progress.
    pub depth: usize,
    /// Bytes printed.
    pub output: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { steps: 1_000_000_000, memory: 1 << 30, depth: 100_000, output: 16 << 20 }
    }
}
