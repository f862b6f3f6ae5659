//! What an investigation hands back.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use interestingness::{Failure, Test, Tool};
use serde::Serialize;

#[derive(Debug, Clone)]
pub struct Finding {
    pub conclusion: Conclusion,
    /// What the culprit does. It is broken IR even where the user saw a later pass crash.
    pub failure: Failure,
    /// The pass at fault. Only [`Conclusion::Found`] has one.
    pub culprit: Option<Pass>,
    /// Within the culprit, if it has a debug counter that works.
    pub transform: Option<Transform>,
    /// An earlier optional pass without which all is well.
    pub trigger: Option<Pass>,
    /// The verifier or later pass that trips over what the culprit left.
    pub detector: Option<Pass>,
    /// For wrong code: whether the fault is in opt's half of LLVM or in llc's.
    pub half: Option<Tool>,
    /// For wrong code: the first value that the culprit changes.
    pub difference: Option<String>,
    /// Whether some runs of the unchanged test did not fail.
    pub flaky: bool,
    /// The valid IR or MIR that the culprit was given.
    pub before: Option<PathBuf>,
    /// What the culprit made of it, for wrong code and a script's own verdict.
    pub after: Option<PathBuf>,
    pub reproducer: Option<Reproducer>,
    /// A flag with which the user's command was seen to succeed.
    pub workaround: Option<String>,
    /// Sentences that explain or qualify the conclusion.
    pub notes: Vec<String>,
    pub listing: Vec<Line>,
    pub tests: u64,
    /// What counted as a hang. For a script it is the limit that the script was seen to keep.
    pub timeout: Duration,
}

impl Finding {
    pub fn new(conclusion: Conclusion, failure: &Failure) -> Self {
        Self {
            conclusion,
            failure: failure.clone(),
            culprit: None,
            transform: None,
            trigger: None,
            detector: None,
            half: None,
            difference: None,
            flaky: false,
            before: None,
            after: None,
            reproducer: None,
            workaround: None,
            notes: Vec::new(),
            listing: Vec::new(),
            tests: 0,
            timeout: Duration::ZERO,
        }
    }

    pub fn phase(&self) -> Option<&'static str> {
        self.half.map(|tool| if tool == Tool::Opt { "optimiser" } else { "backend" })
    }

    pub fn noting(mut self, note: impl Into<String>) -> Self {
        self.flaky |= self.conclusion == Conclusion::Flaky;
        self.notes.push(note.into());
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conclusion {
    Found,
    /// The failure comes and goes, and could not be caught in a pass.
    Flaky,
    /// It fails with every optional pass off, and nothing points at a required one.
    NoOptionalPass,
    /// It fails before the first pass or after the last.
    OutsidePasses,
    /// Time runs out while passes keep finishing.
    Slow,
    /// The evidence fits more than one pass.
    Ambiguous,
}

/// One execution of a pass.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pass {
    /// The command-line name, or the display name of a pass that has none.
    pub pass: String,
    pub display_name: String,
    /// Demangled. A module pass has none.
    pub function: Option<String>,
    /// The function's name in the IR.
    pub symbol: Option<String>,
    /// Its place in `-opt-bisect-limit`'s count. A required pass has none.
    pub number: Option<u64>,
}

impl Pass {
    /// Up to LLVM 15 a selector has no name of its own. This gives it the one that it has later.
    pub fn name_selector(&mut self) {
        let phrase = self.pass.strip_suffix(" Instruction Selection");
        if let Some(target) = phrase.and_then(|it| it.split(' ').next()) {
            self.pass = format!("{}-isel", target.to_lowercase().replace("powerpc", "ppc"));
        }
    }

    pub fn verifier() -> Self {
        let (pass, display_name) = ("verify".to_owned(), "VerifierPass".to_owned());
        Self { pass, display_name, function: None, symbol: None, number: None }
    }
}

/// The first transform of a pass with which the bug shows.
#[derive(Debug, Clone, Serialize)]
pub struct Transform {
    pub counter: String,
    /// Counts from 0, through the whole compile.
    pub index: u64,
    /// The lines that it takes out and puts in, after `-` and `+`.
    pub change: Vec<String>,
    /// A `-debug-counter` flag with which the whole command was seen to work.
    pub workaround: Option<String>,
    /// How many transforms that skips. `None` if it is all from some point on.
    pub skips: Option<usize>,
}

impl Transform {
    /// What there is to say if skipping it alone is not enough.
    pub fn shortfall(&self) -> Option<String> {
        let rest = match (&self.workaround, self.skips) {
            (_, Some(1)) => return None,
            (_, Some(skips)) => format!("the flag skips {skips}"),
            (Some(_), None) => "the flag skips all from some point on".to_owned(),
            (None, None) => "nor is skipping all after it".to_owned(),
        };
        Some(format!("Skipping that transform alone is not enough; {rest}."))
    }
}

#[derive(Debug, Clone)]
pub struct Reproducer {
    pub input: PathBuf,
    /// Was run as it stands, from the caller's folder.
    pub command: Vec<OsString>,
    /// The same command, for any input.
    pub test: Test,
    pub failure: Failure,
    pub one_pass: bool,
    /// When `input` is MIR, the shortest command that starts from IR.
    pub on_ir: Option<Box<Reproducer>>,
}

/// A line of `--list`.
#[derive(Debug, Clone, Serialize)]
pub struct Line {
    #[serde(flatten)]
    pub pass: Pass,
    pub role: Option<Role>,
    /// False for the passes after the failure.
    pub reached: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Culprit,
    Trigger,
    Detector,
}
