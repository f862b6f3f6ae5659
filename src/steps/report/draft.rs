//! The report as far as it is known. Whatever a stage finds is scrubbed as it comes in.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use interestingness::{Command, Kind, Options, PROBE_PATIENCE, Run, Tool, Toolchain};
use ir::{Bytes, Space, Symbol};

use super::Reporting;
use super::scrubbed_case::ScrubbedCase;
use crate::case::{
    AnyBug, Bug, Context, Finding, Found, Growth, Input, Publishing, Reproducer, Subject,
};
use crate::report::{
    Commit, Conclusion, Evidence, Files, Folder, Milestone, Missing, Phase, Printed, RUN_SCRIPT,
    Report, Scrubbed, Scrubber, Size, Summary, Version, title,
};
use crate::steps::commits::{Description, Goal};
use crate::steps::reduce::documents;
use crate::steps::versions::Row;
use crate::trouble::{Result, check_interrupt};

const STOPPED: &str = "repro was stopped before it got that far";
const LATER_STAGES: [Milestone; 6] = [
    Milestone::Isolate,
    Milestone::Reduce,
    Milestone::Flags,
    Milestone::Versions,
    Milestone::Test,
    Milestone::Confirm,
];

pub struct Draft<'a> {
    pub cx: &'a Context,
    pub scrubber: &'a Scrubber,
    pub folder: &'a Folder,
    pub case: ScrubbedCase,
    /// Those before it, oldest first.
    pub earlier: Vec<ScrubbedCase>,
    pub files: FileOptions,
    pub tests: u64,
    /// Those of an earlier report that this one keeps.
    pub kept: Files,
    /// The folder is not written.
    pub is_held: bool,
    report: Report,
    started: Instant,
    /// Those of the report that are not the bug's own.
    notes: Vec<Scrubbed>,
    has_growth: bool,
    missing: BTreeMap<Milestone, Scrubbed>,
    /// What the searches of the passes have found, and the last one's own part.
    finding: Option<Finding>,
    last: Option<Finding>,
    sources: Vec<(String, Vec<Symbol>)>,
}

/// What later stages learn of run.sh and the lit test.
#[derive(Default)]
pub struct FileOptions {
    /// How often `run.sh` tries, if the bug comes and goes.
    pub tries: usize,
    /// Those of other LLVMs that show the bug.
    pub other_runs: Vec<Run>,
    /// Of a run with a symbolized backtrace.
    pub printed: Option<Printed>,
    /// Better lit tests than the reproducer with a RUN line.
    pub tests: Files,
}

impl<'a> Draft<'a> {
    /// `bug` is `original`, or the part of it that is proved.
    pub fn new(
        reporting: &'a Reporting,
        found: Found,
        original: &AnyBug,
        bug: &AnyBug,
    ) -> Result<Self> {
        let (Reporting { scrubber, folder, started, .. }, cx) = (reporting, reporting.capture.cx);
        let Subject { case: whole, failure, first, .. } = original.subject();
        let case = ScrubbedCase::new(bug, &bug.subject().case.input.bytes, scrubber, cx)?;
        let summary = Summary::new(failure, whole.test.name(), 0, Duration::ZERO);
        let bytes = whole.input.bytes.len();
        let stopped = scrubber.text(STOPPED);
        let report = Report {
            version: original
                .subject()
                .failing_llvm()
                .and_then(|it| version(cx, &it))
                .map(|it| scrubber.text(&it)),
            before: size(&whole.input.with(cx.as_text(whole, &whole.input.bytes)?), &**original)
                .map(|it| Size { bytes, ..it }),
            ..Report::new(summary, found.origin.as_ref(), scrubber)
        };
        Ok(Self {
            cx,
            scrubber,
            folder,
            case,
            earlier: Vec::new(),
            files: FileOptions { tries: 1, ..FileOptions::default() },
            tests: first.count + found.misses,
            kept: Files::new(),
            is_held: false,
            report,
            started: *started,
            notes: found.notes.iter().map(|note| scrubber.text(note)).collect(),
            has_growth: false,
            missing: LATER_STAGES.map(|stage| (stage, stopped.clone())).into(),
            finding: None,
            last: None,
            sources: found.sources,
        })
    }

    pub fn bug(&self) -> &AnyBug {
        &self.case.bug
    }

    pub fn text(&self) -> &[u8] {
        &self.case.text
    }

    pub fn report(&self) -> &Report {
        &self.report
    }

    pub fn into_report(self) -> Report {
        self.report
    }

    /// Runs one stage and rewrites the folder. What cannot be done is missing from the report, and
    /// our own trouble ends the run.
    pub fn stage(
        &mut self,
        stage: Milestone,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if check_interrupt().is_err() {
            return Ok(());
        }
        self.cx.stage(stage.activity());
        let Err(trouble) = work(self) else {
            self.missing.remove(&stage);
            return self.publish();
        };
        let is_interrupted = check_interrupt().is_err();
        self.miss(
            stage,
            &if is_interrupted { "repro was interrupted".into() } else { trouble.to_string() },
        );
        let published = self.publish();
        if is_interrupted || trouble.is_of_request() { published } else { Err(trouble) }
    }

    pub fn note(&mut self, note: &str) {
        self.notes.push(self.scrubber.text(note));
    }

    pub fn miss(&mut self, stage: Milestone, reason: &str) {
        self.missing.insert(stage, self.scrubber.text(reason));
    }

    /// Goes on with `bug`, if there is one.
    pub fn adopt(&mut self, bug: Option<AnyBug>) -> Result<()> {
        bug.map_or(Ok(()), |bug| self.go_on(&bug, &bug.subject().case.input.bytes))
    }

    /// Goes on with `module`, on which the bug is known to show.
    pub fn adopt_module(&mut self, module: &[u8]) -> Result<()> {
        self.go_on(&self.bug().clone(), &module.to_vec().into())
    }

    fn go_on(&mut self, bug: &AnyBug, module: &Bytes) -> Result<()> {
        let case = ScrubbedCase::new(bug, module, self.scrubber, self.cx)?;
        self.tests += case.bug.subject().first.count;
        self.earlier.push(std::mem::replace(&mut self.case, case));
        Ok(())
    }

    /// Takes in a search of the passes. The first names the function and the workaround, as it is
    /// of the user's own input and command.
    pub fn blame(&mut self, later: Finding) {
        let scrubber = self.scrubber;
        self.tests += later.tests;
        let (finding, note) = Finding::merged(self.finding.take(), &later);
        self.notes.extend(note.map(|it| scrubber.text(&it)));
        let report = &mut self.report;
        [report.culprit, report.trigger, report.detector] =
            [&finding.culprit, &finding.trigger, &finding.detector]
                .map(|it| Some(it.as_ref()?.scrubbed(scrubber)));
        report.workaround = finding.workaround.as_deref().map(|it| scrubber.text(it));
        if let Some((origin, half)) = report.origin.as_mut().zip(finding.half) {
            origin.phase = if half == Tool::Llc { Phase::Backend } else { Phase::Optimiser };
            let symbol = finding.culprit.as_ref().and_then(|it| it.symbol.as_ref());
            let symbol = symbol.map(|it| Symbol::unquoted(Space::Global, it.as_bytes()));
            let source = self
                .sources
                .iter()
                .find(|(_, defined)| symbol.is_some_and(|it| defined.contains(&it)));
            origin.source =
                origin.source.take().or(source.map(|(path, _)| scrubber.file_name(path)));
        }
        // The code before and after the culprit is that of a larger module.
        (self.finding, self.last) =
            (Some(finding), Some(Finding { before: None, difference: None, ..later }));
    }

    /// Takes in a search of the passes on the final module.
    pub fn show_work(&mut self, last: Finding) {
        self.blame(last.clone());
        let transform = last.transform.as_ref().map(|it| it.scrubbed(self.scrubber));
        self.report
            .culprit
            .iter_mut()
            .zip(transform)
            .for_each(|(it, transform)| it.transform = Some(transform));
        self.last = Some(last);
    }

    /// Whether the module is as small as it gets, and so worth the work on its looks.
    pub fn is_reduced(&self) -> bool {
        !self.missing.contains_key(&Milestone::Reduce)
    }

    pub fn reproducer(&self) -> Option<&Reproducer> {
        self.finding.as_ref()?.reproducer.as_ref()
    }

    pub fn lacks_short_command(&self) -> bool {
        self.finding.as_ref().is_some_and(|it| it.culprit.is_none() || it.reproducer.is_none())
    }

    /// Whether there is a transform to show, or the code on both sides of the culprit.
    pub fn shows_culprits_work(&self) -> bool {
        self.finding.as_ref().is_some_and(|it| it.transform.is_some() || it.half.is_some())
    }

    pub fn workaround(&self) -> Option<String> {
        self.finding.as_ref()?.workaround.clone()
    }

    pub fn set_origin_workaround(&mut self, flags: Option<String>) {
        self.report.origin_workaround = flags.map(|it| self.scrubber.text(&it));
    }

    /// Takes in a reduction. A second one starts at the edge, where there is little left to measure.
    pub fn measured(&mut self, tests: u64, growth: Option<Growth>) {
        self.tests += tests;
        if let Some(growth) = growth.filter(|_| !std::mem::replace(&mut self.has_growth, true)) {
            let functions =
                growth.functions().map(|it| format!("Stopped runs were most often in {it}."));
            let notes = [format!("How the time grows: {growth}.")].into_iter().chain(functions);
            self.notes.extend(notes.map(|note| self.scrubber.text(&note)));
        }
    }

    pub fn set_versions(&mut self, rows: &[Row]) {
        let version = |Row { toolchain, verdict, reason, .. }: &Row| {
            let owner = if toolchain.is_rustc() { " (rustc)" } else { "" };
            let version =
                self.scrubber.text(&format!("{}{owner}", toolchain.version().unwrap_or("unknown")));
            Version {
                version,
                verdict: Goal::Regression.term(*verdict),
                reason: self.scrubber.text(reason),
            }
        };
        self.report.versions = rows.iter().map(version).collect();
    }

    pub fn set_first_bad(&mut self, suspects: &[Description]) {
        let text = |text| self.scrubber.text(text);
        self.report.first_bad = suspects
            .iter()
            .map(|it| Commit { hash: text(&it.hash), subject: text(&it.subject) })
            .collect();
    }

    pub fn evidence(&self) -> Result<Evidence> {
        self.evidence_of(&self.case)
    }

    pub fn evidence_of(&self, case: &ScrubbedCase) -> Result<Evidence> {
        case.bug.evidence(&Publishing {
            scrubber: self.scrubber,
            name: &case.file().0,
            module: &case.text,
            is_tested: case.is_tested,
            other_runs: &self.files.other_runs,
            finding: self.last.as_ref(),
        })
    }

    pub fn publish(&mut self) -> Result<()> {
        if self.is_held {
            return Ok(());
        }
        let Evidence {
            oracle, command, mut shown, script, lit, files: own, notes, hidden_bin, ..
        } = self.evidence()?;
        let Self { scrubber, case, report, files: options, .. } = self;
        let (failure, doubt) = (&case.bug.subject().failure, self.missing.get(&Milestone::Confirm));
        report.summary = Summary {
            conclusion: if doubt.is_some() { Conclusion::Unproved } else { Conclusion::Found },
            reason: doubt.map(|it| format!("run.sh does not show the bug: {it}")),
            ..Summary::new(failure, oracle, self.tests, self.started.elapsed())
        }
        .scrubbed(scrubber);
        shown.printed = options.printed.clone().unwrap_or(shown.printed);
        (report.command, report.shown, report.confirmed) = (Some(command), shown, doubt.is_none());
        report.after = size(&case.bug.subject().case.input.with(case.text.clone()), &*case.bug);
        let last_notes = [
            (options.tries > 1)
                .then_some("The failure comes and goes, so run.sh tries several times."),
            hidden_bin.map(|_| "run.sh needs LLVM_BIN set to the folder of this compiler."),
        ];
        let last_notes = last_notes.into_iter().flatten().map(|note| scrubber.text(note));
        report.notes = notes.into_iter().chain(self.notes.clone()).chain(last_notes).collect();
        report.missing =
            self.missing.iter().map(|(&stage, it)| Missing { stage, reason: it.clone() }).collect();
        // With the user's whole pipeline, a later pass may be the one to trip over broken IR.
        let blamed = self
            .finding
            .as_ref()
            .filter(|it| it.culprit.is_some() && failure.kind != Kind::BrokenIr);
        let failure =
            blamed.map(|it| &it.failure).filter(|it| it.kind == Kind::BrokenIr).unwrap_or(failure);
        report.title = title(report, failure, &case.text, scrubber);

        let ((name, module), ending) = (case.file(), case.format().extension());
        let text_name = format!("reduced.{ending}");
        let mut files = vec![
            (name.clone(), module.to_vec()),
            (RUN_SCRIPT.into(), script.text(options.tries).into_bytes()),
        ];
        files.extend((text_name != name).then(|| (text_name.clone(), case.text.clone())));
        let plain = lit.map(|it| it.text(&report.title, &case.text, case.format()));
        let mut tests = BTreeMap::from_iter(plain.map(|it| (format!("test.{ending}"), it)));
        tests.extend(options.tests.iter().cloned());
        tests.retain(|_, _| !self.missing.contains_key(&Milestone::Test));
        files.extend(tests.into_iter().chain(own).chain(self.kept.iter().cloned()));
        self.folder.publish(report, files, Some((&text_name, &case.text)))
    }
}

fn size(text: &Input, bug: &dyn Bug) -> Option<Size> {
    Some(Size { bytes: text.bytes.len(), ..documents::counts(text, bug).ok()?.into() })
}

/// Such as `Debian LLVM version 19.1.7, Optimized build.`
fn version(cx: &Context, toolchain: &Toolchain) -> Option<String> {
    let asked = || {
        let command =
            Command::new([toolchain.tool("opt").or(toolchain.tool("llc"))?, "--version".into()]);
        let printed = cx.pool.exec(&command, &Options::timeout(PROBE_PATIENCE)).ok()?.printed();
        let is_telling = |line: &&str| line.contains(" version ") || line.contains(" build");
        let lines: Vec<_> = printed.lines().filter(is_telling).map(str::trim).collect();
        Some(lines.join(", ").trim_end_matches('.').to_owned()).filter(|it| !it.is_empty())
    };
    let owner = if toolchain.is_rustc() { "rustc's " } else { "" };
    asked().or_else(|| Some(format!("{owner}LLVM {}", toolchain.version()?)))
}
