//! What one reduction is given.

use std::fmt;
use std::path::PathBuf;
use std::time::Instant;

use ir::Bytes;

use super::selection::Selection;

/// How to reduce, beyond what the bug says.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Without one, `--max-time` counts from the start of this reduction.
    pub deadline: Option<Instant>,
    pub most_sweeps: Option<usize>,
    pub selection: Selection,
    /// Replaces the pipelines that the `ir-passes` reducer runs.
    pub ir_passes: Option<String>,
    /// How often the test may run on one candidate before its no counts.
    pub repeat: usize,
    /// An earlier result to go on from.
    pub resume_from: Option<Bytes>,
    pub tests_bitcode: bool,
    pub writes_bitcode: bool,
    pub aborts_on_invalid: bool,
    /// Candidates that fail in other ways are not saved beside the output.
    pub drops_other_failures: bool,
}

#[derive(Clone, Debug)]
pub enum Destination {
    File(PathBuf),
    /// Written once, when the run ends.
    Stdout,
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Destination::File(path) => path.display().fmt(formatter),
            Destination::Stdout => "-".fmt(formatter),
        }
    }
}

impl Destination {
    /// The file, unless this is a stream, on which results could only be appended.
    pub fn replaceable(&self) -> Option<&std::path::Path> {
        match self {
            Destination::File(path) if path.is_file() || !path.exists() => Some(path),
            _ => None,
        }
    }
}
