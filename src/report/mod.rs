//! What is known of a bug, and the folder that tells it. Nothing here runs a compiler.

mod checks;
mod fields;
mod folder;
mod front_end;
mod lit;
mod llvm_bin;
pub mod markdown;
mod output;
mod run_script;
mod scrub;
mod scrub_module;
mod settings;
pub mod style;
mod title;

use std::path::PathBuf;

use interestingness::Invocation;

pub use checks::{CheckedTest, pattern_for};
pub use fields::{
    Commit, Conclusion, Milestone, Missing, NamedPass, Origin, Phase, Report, SCHEMA, Shown, Size,
    Summary, Transform, Version,
};
pub use folder::{Files, Folder, RUN_SCRIPT};
pub use lit::{LIT_FILE, LIT_FOLDER, LitTest, lit_word};
pub use llvm_bin::replacing_tools_in;
pub use output::Printed;
pub use run_script::{OWN_FOLDER, Program, Script, Shell, literal, plain_words};
pub use scrub::{Scrubbed, Scrubber};
pub use scrub_module::Lengths;
pub use title::title;

/// A bug's part of a report.
pub struct Evidence {
    /// What tells a run with the bug from one without.
    pub oracle: &'static str,
    /// The one compile that has the bug.
    pub command: Vec<Scrubbed>,
    pub shown: Shown,
    pub script: Script,
    /// `None` if the commands do not fit on RUN lines.
    pub lit: Option<LitTest>,
    /// A command whose output on a good LLVM makes a better lit test.
    pub checked_by: Option<Invocation>,
    /// Those beside the module, run.sh and the lit test.
    pub files: Files,
    pub notes: Vec<Scrubbed>,
    /// The folder of a compiler whose path is too private for `run.sh` to hold.
    pub hidden_bin: Option<PathBuf>,
}

/// The start of `text`, in at most `width` characters and an ellipsis.
fn clip(text: &str, width: usize) -> String {
    text.char_indices().nth(width).map_or(text.to_owned(), |(at, _)| format!("{}...", &text[..at]))
}
