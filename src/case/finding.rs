//! What a search of the passes is asked, and what it hands back.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use interestingness::{Failure, Test, Tool};
use serde::Serialize;

use super::subject::Subject;
use crate::bisection::Mark;
use crate::report::{Conclusion, NamedPass, Scrubber, Transform};
use crate::trouble::Result;

/// The ways to search a compile's passes, of which a bug picks those that suit it.
pub trait PassSearch {
    /// The pass in which the subject's compile fails, or after which its script objects.
    fn failing(&self, subject: &Subject) -> Result<Finding>;

    /// The first pass of `test`, one opt or llc, after which its output for `input` is bad.
    fn first_bad(
        &self,
        subject: &Subject,
        test: &Test,
        input: &[u8],
        comparison: &Comparison,
    ) -> Result<Finding>;

    /// Whether the user asks to see all the passes.
    fn lists(&self) -> bool;

    /// For a bug with a search of its own: the files that hold its input, and the culprit's.
    fn save(&self, input: &[u8], before: Option<&[u8]>) -> Result<(PathBuf, Option<PathBuf>)>;
}

pub struct Comparison<'a> {
    /// Judges a compiler's output.
    pub mark: &'a (dyn Fn(&[u8]) -> Result<Mark> + Sync),
    /// A limit that is known to be bad, beyond which nothing is of interest.
    pub bad_from: Option<u64>,
    /// With this, llc's required passes are searched too.
    pub between: Option<Between<'a>>,
}

/// Judges the IR between two of llc's passes.
pub struct Between<'a> {
    pub mark: &'a (dyn Fn(&[u8]) -> Mark + Sync),
    /// The function that goes wrong, if that is known.
    pub function: Option<&'a str>,
}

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
    /// Where both run: whether the fault is in opt's half of LLVM or in llc's.
    pub half: Option<Tool>,
    /// Where the output is run: the first value that the culprit changes.
    pub difference: Option<String>,
    /// Whether some runs of the unchanged test did not fail.
    pub flaky: bool,
    /// The valid IR or MIR that the culprit was given.
    pub before: Option<PathBuf>,
    /// What the culprit made of it, where the compile succeeds.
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

    pub fn culprit_name(&self) -> Option<&str> {
        self.culprit.as_ref().map(|it| it.pass.as_str())
    }

    /// Takes from `later`, which is about a part of the same input, what only that can tell.
    pub fn learn_from(&mut self, later: &Self) {
        if let Some((own, other)) = self.culprit.as_mut().zip(later.culprit.as_ref())
            && own.pass == other.pass
        {
            self.difference = later.difference.clone().or(self.difference.take());
            if own.function.is_none() {
                (own.function, own.symbol) = (other.function.clone(), other.symbol.clone());
            }
        }
    }

    /// What two searches say together, with a note if they disagree. `first` is of the user's own
    /// input and command, so it has the function and the workaround.
    pub fn merged(first: Option<Self>, later: &Self) -> (Self, Option<String>) {
        let mut note = None;
        let finding = match first {
            None => later.clone(),
            Some(first) if later.culprit.is_none() && first.culprit.is_some() => first,
            Some(mut first)
                if first.culprit.is_some() && first.culprit_name() == later.culprit_name() =>
            {
                first.learn_from(later);
                Self { reproducer: later.reproducer.clone().or(first.reproducer), ..first }
            }
            Some(first) => {
                note = first.culprit_name().map(|pass| {
                    format!("On the original input, `{pass}` is the first pass to go wrong.")
                });
                Self { workaround: first.workaround, ..later.clone() }
            }
        };
        (Self { transform: finding.transform.or(later.transform.clone()), ..finding }, note)
    }

    /// The pass changes what happens, but that may be its right.
    pub fn unproved(mut self) -> Self {
        (self.conclusion, self.trigger) =
            (Conclusion::Unproved, self.culprit.take().or(self.trigger));
        Self { transform: None, ..self }
    }

    pub fn noting(mut self, note: impl Into<String>) -> Self {
        self.flaky |= self.conclusion == Conclusion::Flaky;
        self.notes.push(note.into());
        self
    }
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

    pub fn scrubbed(&self, scrubber: &Scrubber) -> NamedPass {
        let [pass, display_name] = [&self.pass, &self.display_name].map(|it| scrubber.text(it));
        let function = self.function.as_deref().map(|name| scrubber.text(name));
        NamedPass { pass, display_name, function, transform: None }
    }

    pub fn verifier() -> Self {
        let (pass, display_name) = ("verify".to_owned(), "VerifierPass".to_owned());
        Self { pass, display_name, function: None, symbol: None, number: None }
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
    /// When `input` is MIR, or IR that only a backend makes: the shortest command on earlier IR.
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

#[cfg(test)]
mod tests {
    use interestingness::Kind;

    use super::*;

    fn blaming(pass: Option<&str>, workaround: &str) -> Finding {
        Finding {
            culprit: pass.map(|pass| Pass { pass: pass.into(), ..Pass::verifier() }),
            workaround: Some(workaround.into()),
            ..Finding::new(Conclusion::Found, &Failure::of_kind(Kind::Crash))
        }
    }

    #[test]
    fn the_reproducer_names_the_culprit_and_the_original_the_workaround() {
        for (first, later, culprit, has_note) in [
            (Some("gvn"), Some("gvn"), "gvn", false),
            (Some("gvn"), None, "gvn", false),
            (None, Some("licm"), "licm", false),
            (Some("gvn"), Some("licm"), "licm", true),
        ] {
            let (both, note) =
                Finding::merged(Some(blaming(first, "own")), &blaming(later, "other"));
            assert_eq!((both.culprit_name(), note.is_some()), (Some(culprit), has_note));
            assert_eq!(both.workaround.unwrap(), "own");
        }
    }

    #[test]
    fn an_unproved_finding_accuses_no_pass() {
        let finding = blaming(Some("gvn"), "").unproved();
        assert_eq!((finding.conclusion, finding.culprit), (Conclusion::Unproved, None));
        assert_eq!(finding.trigger.unwrap().pass, "gvn");
    }
}
