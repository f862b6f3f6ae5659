//! What is known of a bug, and the folder that tells it. Nothing here runs a compiler.

mod checks;
mod folder;
mod lit;
mod llvm_bin;
mod markdown;
mod output;
mod portable;
mod run_script;
mod scrub;
mod scrub_module;
mod symptom;
mod title;
mod wrong_code;

use reducers::Counts;
use serde::Serialize;

use crate::bisection::Mark;
use crate::cli::Summary;
use crate::steps::commits::toolchains::Row;
use crate::steps::isolate;
pub use checks::checked_test;
pub use folder::{Folder, RUN_SCRIPT};
pub use lit::lit_test;
pub use markdown::markdown;
pub use output::Printed;
pub use portable::Portable;
pub use run_script::run_script;
pub use scrub::Scrubber;
pub use scrub_module::Lengths;
pub use symptom::Symptom;
pub use title::title;
pub use wrong_code::{EXPECTED, Recipe, ShownBehaviour, WrongCode};

/// The fields of `report.json`. Every string in it has been scrubbed.
#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub summary: Summary,
    pub title: String,
    pub version: Option<String>,
    pub origin: Option<Origin>,
    /// Runs in the folder, with the reported LLVM on `PATH`.
    pub command: Option<Vec<String>>,
    /// Whether `run.sh` was seen to show the bug.
    pub confirmed: bool,
    /// The seconds after which a run hangs.
    pub timeout: Option<f64>,
    #[serde(flatten)]
    pub printed: Printed,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrong_code: Option<WrongCode>,
    pub culprit: Option<Pass>,
    pub trigger: Option<Pass>,
    pub detector: Option<Pass>,
    pub workaround: Option<String>,
    /// As the compiler of `origin` takes it, if the source was seen to compile with it.
    pub origin_workaround: Option<String>,
    pub versions: Vec<Version>,
    /// The first bad commit, or those among which it hides.
    pub first_bad: Vec<Commit>,
    pub before: Option<Size>,
    pub after: Option<Size>,
    pub notes: Vec<String>,
    pub missing: Vec<Missing>,
    pub files: Vec<String>,
}

/// The compile or link that the IR was taken from.
#[derive(Clone, Serialize)]
pub struct Origin {
    pub compiler: String,
    pub command: Vec<String>,
    /// The file that was being compiled.
    pub source: Option<String>,
    /// That of the failing job, when the command has several.
    pub target: Option<String>,
    pub phase: Phase,
    pub failure: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    FrontEnd,
    Optimiser,
    Backend,
    /// Only the linker shows it.
    Link,
}

#[derive(Serialize)]
pub struct Pass {
    pub pass: String,
    pub display_name: String,
    /// In the module as it was before reduction.
    pub function: Option<String>,
    /// Of the culprit, and numbered as in the reproducer.
    pub transform: Option<isolate::Transform>,
}

#[derive(Serialize)]
pub struct Version {
    pub version: String,
    /// `good`, `bad` or `skip`.
    pub verdict: &'static str,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Commit {
    pub hash: String,
    pub subject: String,
}

#[derive(Clone, Copy, Serialize)]
pub struct Size {
    pub functions: usize,
    pub instructions: usize,
    pub bytes: usize,
}

#[derive(Clone, Serialize)]
pub struct Missing {
    pub stage: Milestone,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Milestone {
    Capture,
    Isolate,
    Reduce,
    Flags,
    Transform,
    Versions,
    Test,
    Confirm,
    Commit,
}

impl Report {
    /// A report that knows only the failure.
    pub fn new(mut summary: Summary, origin: Option<&Origin>, scrubber: &Scrubber) -> Self {
        summary.failure.summary = scrubber.text(&summary.failure.summary);
        Self {
            summary,
            title: String::new(),
            version: None,
            origin: origin.map(|origin| origin.scrubbed(scrubber)),
            command: None,
            confirmed: false,
            timeout: None,
            printed: Printed::default(),
            wrong_code: None,
            culprit: None,
            trigger: None,
            detector: None,
            workaround: None,
            origin_workaround: None,
            versions: Vec::new(),
            first_bad: Vec::new(),
            before: None,
            after: None,
            notes: Vec::new(),
            missing: Vec::new(),
            files: Vec::new(),
        }
    }
}

impl Origin {
    fn scrubbed(&self, scrubber: &Scrubber) -> Self {
        Self {
            compiler: scrubber.text(&self.compiler),
            command: self.command.iter().map(|word| scrubber.word(word)).collect(),
            source: self
                .source
                .as_deref()
                .map(|path| scrubber.word(path.rsplit('/').next().unwrap_or(path))),
            failure: scrubber.text(&self.failure),
            ..self.clone()
        }
    }
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::FrontEnd => "front end",
            Self::Optimiser => "optimiser",
            Self::Backend => "backend",
            Self::Link => "link",
        }
    }
}

impl Pass {
    pub fn new(pass: &isolate::Pass, scrubber: &Scrubber) -> Self {
        Self {
            pass: pass.pass.clone(),
            display_name: pass.display_name.clone(),
            function: pass.function.as_deref().map(|name| scrubber.text(name)),
            transform: None,
        }
    }
}

impl Version {
    pub fn new(row: &Row, scrubber: &Scrubber) -> Self {
        let number = row.toolchain.version().unwrap_or("unknown");
        let owner = if row.toolchain.is_rustc() { " (rustc)" } else { "" };
        let verdict = match row.verdict {
            Mark::Good => "good",
            Mark::Bad => "bad",
            Mark::Skip => "skip",
        };
        let version = scrubber.text(&format!("{number}{owner}"));
        Self { version, verdict, reason: scrubber.text(&row.reason) }
    }
}

impl From<Counts> for Size {
    fn from(Counts { functions, instructions, bytes }: Counts) -> Self {
        Self { functions, instructions, bytes }
    }
}

impl Milestone {
    /// What the report lacks without it.
    pub fn product(self) -> &'static str {
        match self {
            Self::Capture => "A reproducer on IR",
            Self::Isolate => "The culprit pass",
            Self::Reduce => "A full reduction",
            Self::Flags => "The shortest command",
            Self::Transform => "The transform",
            Self::Versions => "Good and bad versions",
            Self::Commit => "The first bad commit",
            Self::Test => "A lit test",
            Self::Confirm => "Confirmation by run.sh",
        }
    }
}

/// The start of `text`, in at most `width` characters and an ellipsis.
fn clip(text: &str, width: usize) -> String {
    text.char_indices().nth(width).map_or(text.to_owned(), |(at, _)| format!("{}...", &text[..at]))
}
