//! The fields of `report.json`, and those that every program's JSON has.
//!
//! A part that is also used for the user's own eyes is generic over its text.

use std::collections::BTreeMap;
use std::time::Duration;

use interestingness::{Counterexample, Failure, Kind, Regression};
use reducers::Counts;
use serde::Serialize;

use super::output::Printed;
use super::scrub::{Scrubbed, ScrubbedFields, Scrubber};
use super::settings::without_values;

pub const SCHEMA: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub summary: Summary<Scrubbed>,
    pub title: Scrubbed,
    pub version: Option<Scrubbed>,
    pub origin: Option<Origin<Scrubbed>>,
    /// Runs in the folder, with the reported LLVM on `PATH`.
    pub command: Option<Vec<Scrubbed>>,
    /// Whether `run.sh` was seen to show the bug.
    pub confirmed: bool,
    #[serde(flatten)]
    pub shown: Shown,
    pub culprit: Option<NamedPass>,
    pub trigger: Option<NamedPass>,
    pub detector: Option<NamedPass>,
    pub workaround: Option<Scrubbed>,
    /// As the compiler of `origin` takes it, if the source was seen to compile with it.
    pub origin_workaround: Option<Scrubbed>,
    pub versions: Vec<Version>,
    /// The first bad commit, or those among which it hides.
    pub first_bad: Vec<Commit>,
    pub before: Option<Size>,
    pub after: Option<Size>,
    pub notes: Vec<Scrubbed>,
    pub missing: Vec<Missing>,
    pub files: Vec<String>,
    /// Of each file, so that a later run can tell whether it was edited.
    pub hashes: BTreeMap<String, String>,
}

/// How the bug shows.
#[derive(Default, Serialize)]
pub struct Shown {
    /// The seconds after which a run hangs.
    pub timeout: Option<f64>,
    #[serde(flatten)]
    pub printed: Printed,
    /// What only this kind of bug has, as JSON and as Markdown.
    #[serde(flatten)]
    pub fields: ScrubbedFields,
    #[serde(skip)]
    pub sections: Vec<Scrubbed>,
    /// What to type, where that is more than the command.
    #[serde(skip)]
    pub steps: Vec<Scrubbed>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Summary<T = String> {
    pub schema: u32,
    pub conclusion: Conclusion,
    /// Why the conclusion is not `found`.
    pub reason: Option<T>,
    pub failure: FailureSummary<T>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub regressions: Vec<Regression<T>>,
    pub counterexample: Option<Counterexample<T>>,
    pub oracle: &'static str,
    pub tests: u64,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct FailureSummary<T> {
    pub kind: Kind,
    pub summary: T,
    pub signature: T,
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
    DoesNotFail,
    UndefinedBehaviour,
    Unproved,
    Error,
}

/// The compile or link that the IR was taken from.
#[derive(Clone, Serialize)]
pub struct Origin<T = String> {
    pub compiler: T,
    pub command: Vec<T>,
    /// The file that was being compiled.
    pub source: Option<T>,
    /// That of the failing job, when the command has several.
    pub target: Option<T>,
    pub phase: Phase,
    pub failure: T,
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
pub struct NamedPass {
    pub pass: Scrubbed,
    pub display_name: Scrubbed,
    /// In the module as it was before reduction.
    pub function: Option<Scrubbed>,
    /// Of the culprit, and numbered as in the reproducer.
    pub transform: Option<Transform<Scrubbed>>,
}

/// The first transform of a pass with which the bug shows.
#[derive(Debug, Clone, Serialize)]
pub struct Transform<T = String> {
    pub counter: T,
    /// Counts from 0, through the whole compile.
    pub index: u64,
    /// The lines that it takes out and puts in, after `-` and `+`.
    pub change: Vec<T>,
    /// A `-debug-counter` flag with which the whole command was seen to work.
    pub workaround: Option<T>,
    /// How many transforms that skips. `None` if it is all from some point on.
    pub skips: Option<usize>,
}

impl<T> Transform<T> {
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

#[derive(Serialize)]
pub struct Version {
    pub version: Scrubbed,
    /// `good`, `bad` or `skip`.
    pub verdict: &'static str,
    pub reason: Scrubbed,
}

#[derive(Serialize)]
pub struct Commit {
    pub hash: Scrubbed,
    pub subject: Scrubbed,
}

#[derive(Clone, Copy, PartialEq, Serialize, serde::Deserialize)]
pub struct Size {
    pub functions: usize,
    pub instructions: usize,
    pub bytes: usize,
}

#[derive(Clone, Serialize)]
pub struct Missing {
    pub stage: Milestone,
    pub reason: Scrubbed,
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
    pub fn new(summary: Summary, origin: Option<&Origin>, scrubber: &Scrubber) -> Self {
        Self {
            summary: summary.scrubbed(scrubber),
            title: Scrubbed::default(),
            version: None,
            origin: origin.map(|origin| origin.scrubbed(scrubber)),
            command: None,
            confirmed: false,
            shown: Shown::default(),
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
            hashes: BTreeMap::new(),
        }
    }
}

impl Summary {
    pub fn new(failure: &Failure, oracle: &'static str, tests: u64, elapsed: Duration) -> Self {
        let (kind, summary, signature) = (failure.kind, failure.summary(), failure.signature());
        Self {
            schema: SCHEMA,
            conclusion: Conclusion::Found,
            reason: None,
            failure: FailureSummary { kind, summary, signature },
            regressions: failure.regressions.clone(),
            counterexample: failure.counterexample.as_deref().cloned(),
            oracle,
            tests,
            seconds: elapsed.as_millis() as f64 / 1000.0,
        }
    }

    pub fn scrubbed(self, scrubber: &Scrubber) -> Summary<Scrubbed> {
        let counterexample = self.counterexample.as_ref().map(|it| it.map(&|it| scrubber.text(it)));
        let Self {
            schema, conclusion, reason, failure, regressions, oracle, tests, seconds, ..
        } = self;
        let [summary, signature] =
            [failure.summary, failure.signature].map(|it| scrubber.text(&it));
        let failure = FailureSummary { kind: failure.kind, summary, signature };
        let reason = reason.map(|it| scrubber.text(&it));
        let row = |Regression::<String> { function, measure, before, after }| {
            let [function, measure] = [function, measure].map(|it| scrubber.text(&it));
            Regression { function, measure, before, after }
        };
        let regressions = regressions.into_iter().map(row).collect();
        Summary {
            schema,
            conclusion,
            reason,
            failure,
            regressions,
            counterexample,
            oracle,
            tests,
            seconds,
        }
    }
}

impl Origin {
    fn scrubbed(&self, scrubber: &Scrubber) -> Origin<Scrubbed> {
        Origin {
            compiler: scrubber.text(&self.compiler),
            command: without_values(&self.command).map(|word| scrubber.word(&word)).collect(),
            source: self.source.as_deref().map(|path| scrubber.file_name(path)),
            target: self.target.as_deref().map(|target| scrubber.text(target)),
            phase: self.phase,
            failure: scrubber.text(&self.failure),
        }
    }
}

impl Transform {
    pub fn scrubbed(&self, scrubber: &Scrubber) -> Transform<Scrubbed> {
        let text = |text: &String| scrubber.text(text);
        let Self { counter, index, change, workaround, skips } = self;
        let (change, workaround) =
            (change.iter().map(text).collect(), workaround.as_ref().map(text));
        Transform { counter: text(counter), index: *index, change, workaround, skips: *skips }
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

impl From<Counts> for Size {
    fn from(Counts { functions, instructions, bytes }: Counts) -> Self {
        Self { functions, instructions, bytes }
    }
}

impl Milestone {
    /// For the clock.
    pub fn activity(self) -> &'static str {
        match self {
            Self::Capture => "reproducing",
            Self::Isolate => "finding the pass",
            Self::Reduce => "reducing",
            Self::Flags => "shortening the command",
            Self::Transform => "finding the transform",
            Self::Versions => "trying other LLVMs",
            Self::Commit => "finding the commit",
            Self::Test => "writing the test",
            Self::Confirm => "confirming",
        }
    }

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
