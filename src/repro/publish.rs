//! Everything that is known so far, and its writing to the folder.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use interestingness::{Command, Format, Kind, Options, PROBE_PATIENCE, Run, Test, Toolchain};
use reducers::Document;

use super::checks::checked_test;
use super::specimen::{Bench, Specimen};
use crate::case::Subject;
use crate::cli::{Summary, check_interrupt};
use crate::frontends::Source;
use crate::report::{
    self, Folder, Milestone, Missing, Origin, Pass, Portable, Printed, RUN_SCRIPT, Report, Size,
    Symptom, Version,
};
use crate::steps::commits::toolchains::Row;
use crate::steps::isolate::{Finding, Transform};
use crate::steps::reduce::Growth;

const LATER_STAGES: [Milestone; 6] = [
    Milestone::Isolate,
    Milestone::Reduce,
    Milestone::Flags,
    Milestone::Versions,
    Milestone::Test,
    Milestone::Confirm,
];
pub(super) const STOPPED: &str = "repro was stopped before it got that far";

type Files = Vec<(String, Vec<u8>)>;

pub struct Dossier<'a> {
    pub bench: &'a Bench<'a>,
    pub folder: Folder,
    pub specimen: Specimen,
    /// The specimens before it, oldest first.
    pub earlier: Vec<Specimen>,
    pub finding: Option<Finding>,
    /// In the final specimen. That of the finding counts in an earlier one.
    pub transform: Option<Transform>,
    pub versions: Vec<Row>,
    pub growth: Option<Growth>,
    /// Of a run with a symbolized backtrace.
    pub printed: Option<Printed>,
    /// How often `run.sh` tries.
    pub tries: usize,
    pub tests: u64,
    pub missing: BTreeMap<Milestone, String>,
    origin: Option<Origin>,
    pub origin_workaround: Option<String>,
    /// Compiles again what the module was captured from.
    pub source: Option<Source<'a>>,
    /// Those of other LLVMs that show the bug.
    pub other_runs: Vec<Run>,
    /// The compiler crashed in one place, and its IR does in another.
    pub has_moved: bool,
    version: Option<String>,
    before: Option<Size>,
    started: Instant,
}

impl<'a> Dossier<'a> {
    pub fn of_module(
        bench: &'a Bench,
        folder: Folder,
        started: Instant,
        subject: Subject,
        origin: Option<Origin>,
    ) -> Result<Self> {
        let specimen = bench.specimen(&subject, &subject.case.input.bytes)?;
        Ok(Self {
            bench,
            folder,
            earlier: Vec::new(),
            finding: None,
            transform: None,
            versions: Vec::new(),
            growth: None,
            printed: None,
            tries: 1,
            tests: subject.first.count,
            missing: LATER_STAGES.map(|stage| (stage, STOPPED.to_owned())).into(),
            origin,
            origin_workaround: None,
            source: None,
            other_runs: Vec::new(),
            has_moved: false,
            version: subject.case.toolchain.as_ref().and_then(|it| version(bench, it)),
            before: size(&specimen.text)
                .map(|it| Size { bytes: subject.case.input.bytes.len(), ..it }),
            specimen,
            started,
        })
    }

    pub fn subject(&self) -> &Subject {
        &self.specimen.subject
    }

    /// Goes on with `module`, on which the test of `like` is known to fail.
    pub fn adopt(&mut self, like: &Subject, module: &[u8]) -> Result<()> {
        let specimen = self.bench.specimen(like, module)?;
        self.tests += specimen.subject.first.count;
        self.earlier.push(std::mem::replace(&mut self.specimen, specimen));
        Ok(())
    }

    /// Runs one stage and rewrites the folder. Only a failure to write is an error.
    pub fn stage(
        &mut self,
        stage: Milestone,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if check_interrupt().is_err() {
            return Ok(());
        }
        match work(self) {
            Ok(()) => self.missing.remove(&stage),
            Err(_) if check_interrupt().is_err() => {
                self.missing.insert(stage, "repro was interrupted".into())
            }
            Err(error) => self.missing.insert(stage, format!("{error:#}")),
        };
        self.publish().map(drop)
    }

    pub fn publish(&self) -> Result<Report> {
        let (scrubber, subject) = (&self.bench.scrubber, self.subject());
        let portable = Portable::of(subject, scrubber);
        let mut report = self.report(&portable);
        let (name, module) = self.specimen.file();
        let major = subject.case.toolchain.as_ref().and_then(Toolchain::major);
        let script =
            report::run_script(&portable, &name, major, &self.symptom(), self.tries, scrubber);
        let mut files =
            vec![(name.clone(), module.to_vec()), (RUN_SCRIPT.into(), script.into_bytes())];

        let ending = Format::detect(&self.specimen.text).extension();
        let text_name = format!("reduced.{ending}");
        files.extend((text_name != name).then(|| (text_name.clone(), self.specimen.text.clone())));
        let test = self.lit_test().filter(|_| !self.missing.contains_key(&Milestone::Test));
        files.extend(test.map(|test| (format!("test.{ending}"), test)));
        for (name, path) in &portable.attachments {
            let bytes =
                std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            files.push((
                name.clone(),
                match String::from_utf8(bytes) {
                    Ok(text) => scrubber.attachment(&text).into_bytes(),
                    Err(binary) => {
                        report.notes.push(format!(
                            "{name} is a copy of a binary file, with any paths in it."
                        ));
                        binary.into_bytes()
                    }
                },
            ));
        }
        write(&self.folder, report, files, Some((&text_name, &self.specimen.text)))
    }

    pub fn lit_test(&self) -> Option<Vec<u8>> {
        let (scrubber, text) = (&self.bench.scrubber, &self.specimen.text);
        let portable = Portable::of(self.subject(), scrubber);
        let comment = if Format::detect(text) == Format::Mir { '#' } else { ';' };
        let title = self.title(&self.blamed(&portable));
        // A test of a hang needs its time limit, and one of a script has no compiler of its own.
        let compiler = self.subject().case.test.invocation().filter(|_| {
            comment == ';'
                && matches!(self.symptom(), Symptom::Fails { .. })
                && portable.attachments.is_empty()
        });
        // CHECK lines need assembly, and the failure may need an object file.
        compiler
            .filter(|it| it.value("filetype") != Some("obj"))
            .and_then(|it| {
                checked_test(self.bench.pool, &it, &self.versions, (&title, text), scrubber)
            })
            .or_else(|| {
                report::lit_test(&portable, &self.symptom(), &title, text, comment, scrubber)
            })
    }

    /// The folder of a compiler whose path is too private for `run.sh` to hold.
    pub fn hidden_bin(&self) -> Option<PathBuf> {
        let Test::Command(command) = &self.subject().case.test else { return None };
        let program = command.program();
        let is_hidden = !self.bench.scrubber.can_restore(&program.to_string_lossy());
        program.parent().filter(|_| is_hidden).map(Into::into)
    }

    fn symptom(&self) -> Symptom {
        let symptom = Symptom::of(
            self.subject(),
            &self.other_runs,
            self.bench.memory_limit,
            &self.bench.scrubber,
        );
        if self.specimen.is_tested { symptom } else { symptom.loosened() }
    }

    fn title(&self, report: &Report) -> String {
        // With the user's whole pipeline, a later pass may be the one to trip over broken IR.
        let own = &self.subject().bug.failure;
        let found = self.finding.as_ref().filter(|it| it.culprit.is_some()).map(|it| &it.failure);
        let failure =
            found.filter(|it| it.kind == Kind::BrokenIr && own.kind != it.kind).unwrap_or(own);
        report::title(report, failure, &self.specimen.text, &self.bench.scrubber)
    }

    /// The part of the report that its title depends on.
    fn blamed(&self, portable: &Portable) -> Report {
        let (bench, subject) = (self.bench, self.subject());
        let finding = self.finding.as_ref();
        let pass = |pass: Option<&_>| pass.map(|it| Pass::new(it, &bench.scrubber));
        let summary = Summary::new(
            &subject.bug.failure,
            subject.case.test.name(),
            self.tests,
            self.started.elapsed(),
        );
        Report {
            command: Some(portable.words(&self.specimen.file().0, "./", &bench.scrubber)),
            culprit: pass(finding.and_then(|it| it.culprit.as_ref()))
                .map(|it| Pass { transform: self.transform.clone(), ..it }),
            trigger: pass(finding.and_then(|it| it.trigger.as_ref())),
            detector: pass(finding.and_then(|it| it.detector.as_ref())),
            ..Report::new(summary, self.origin.as_ref(), &bench.scrubber)
        }
    }

    fn report(&self, portable: &Portable) -> Report {
        let (scrubber, subject) = (&self.bench.scrubber, self.subject());
        let finding = self.finding.as_ref();
        let mut notes = Vec::new();
        if let Test::InProcess(..) = subject.case.test {
            notes.push(
                "This LLVM has no opt or llc, so the command was run inside its library.".into(),
            );
        }
        if self.has_moved {
            notes.push(
                "On its IR, the compiler's crash shows as another failure, which the rest of this \
                 report is about. A bug that corrupts memory moves like this, but they may be two bugs."
                    .into(),
            );
        }
        if let Some(growth) = &self.growth {
            notes.push(scrubber.text(&format!("How the time grows: {growth}.")));
            notes.extend(
                growth.functions().map(|it| format!("Stopped runs were most often in {it}.")),
            );
        }
        if self.tries > 1 {
            notes.push("The failure comes and goes, so run.sh tries several times.".into());
        }
        if self.hidden_bin().is_some() {
            notes.push("run.sh needs LLVM_BIN set to the folder of this compiler.".into());
        }
        let missing =
            |(&stage, reason): (_, &String)| Missing { stage, reason: scrubber.text(reason) };
        let blamed = self.blamed(portable);
        Report {
            title: self.title(&blamed),
            version: self.version.clone(),
            confirmed: !self.missing.contains_key(&Milestone::Confirm),
            timeout: (subject.bug.failure.kind == Kind::Hang)
                .then_some(subject.limits.timeout.as_secs_f64()),
            printed: self
                .printed
                .clone()
                .unwrap_or_else(|| Printed::of(&subject.first.run, scrubber)),
            workaround: finding.and_then(|it| it.workaround.as_deref()).map(|it| scrubber.text(it)),
            origin_workaround: self.origin_workaround.as_deref().map(|it| scrubber.text(it)),
            versions: self.versions.iter().map(|row| Version::new(row, scrubber)).collect(),
            before: self.before,
            after: size(&self.specimen.text),
            notes,
            missing: self.missing.iter().map(missing).collect(),
            ..blamed
        }
    }
}

pub fn write(
    folder: &Folder,
    mut report: Report,
    mut files: Files,
    module: Option<(&str, &[u8])>,
) -> Result<Report> {
    let module = module.map(|(name, text)| (name, String::from_utf8_lossy(text)));
    let markdown = report::markdown(&report, module.as_ref().map(|(name, text)| (*name, &**text)));
    files.push(("report.md".into(), markdown.into_bytes()));
    report.files =
        files.iter().map(|(name, _)| name.clone()).chain(["report.json".into()]).collect();
    files
        .push(("report.json".into(), (serde_json::to_string_pretty(&report)? + "\n").into_bytes()));
    folder.write(&files)?;
    Ok(report)
}

pub fn size(text: &[u8]) -> Option<Size> {
    let counts = match Format::detect(text) {
        Format::Mir => ir::mir::File::read(text.to_vec()).ok()?.counts(),
        _ => ir::Module::read(text.to_vec()).ok()?.counts(),
    };
    Some(Size { bytes: text.len(), ..counts.into() })
}

/// Such as `Debian LLVM version 19.1.7, Optimized build.`
pub fn version(bench: &Bench, toolchain: &Toolchain) -> Option<String> {
    let asked = || {
        let command =
            Command::new([toolchain.tool("opt").or(toolchain.tool("llc"))?, "--version".into()]);
        let printed = bench.pool.exec(&command, &Options::timeout(PROBE_PATIENCE)).ok()?.printed();
        let is_telling = |line: &&str| line.contains(" version ") || line.contains(" build");
        let lines: Vec<_> = printed.lines().filter(is_telling).map(str::trim).collect();
        Some(lines.join(", ").trim_end_matches('.').to_owned()).filter(|it| !it.is_empty())
    };
    let owner = if toolchain.is_rustc() { "rustc's " } else { "" };
    let version = asked().or_else(|| Some(format!("{owner}LLVM {}", toolchain.version()?)))?;
    Some(bench.scrubber.text(&version))
}
