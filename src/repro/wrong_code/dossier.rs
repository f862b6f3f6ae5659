//! The stages between a program that misbehaves and a finished report. Each may fail alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use interestingness::{Command, Options, Tool, Toolchain};
use ir::{Space, Symbol};

use crate::bisection::Mark;
use crate::bugs::wrong_code::{Build, Miscompile, Unbuilt};
use crate::cli::check_interrupt;
use crate::report::{Folder, Milestone, Origin, Phase, RUN_SCRIPT};
use crate::repro::specimen::Bench;
use crate::steps::commits::toolchains::Row;
use crate::steps::isolate::{self, Finding, isolate_miscompile};
use crate::steps::reduce::{Settings, shrink_miscompile};

/// Its name, and the functions that it defines.
pub type SourceFile = (String, Vec<Symbol>);

pub(super) const MODULE: &str = "reduced.ll";

/// What is known so far.
pub(super) struct Dossier<'a> {
    pub bench: Bench<'a>,
    pub folder: &'a Folder,
    pub started: Instant,
    pub origin: Option<Origin>,
    pub whole: &'a Miscompile<'a>,
    /// Closed, and smaller with each stage.
    pub program: Miscompile<'a>,
    /// For the whole program, and for the reduced one.
    pub first: Option<Finding>,
    pub last: Option<Finding>,
    pub versions: Vec<Row>,
    pub notes: Vec<String>,
    pub missing: BTreeMap<Milestone, String>,
}

impl Dossier<'_> {
    /// Runs one stage and rewrites the folder. Only a failure to write is an error.
    pub fn stage(
        &mut self,
        stage: Milestone,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if check_interrupt().is_ok() {
            match work(self) {
                Ok(()) => self.missing.remove(&stage),
                Err(error) => self.missing.insert(stage, format!("{error:#}")),
            };
        }
        self.publish().map(drop)
    }

    fn find(&self, program: &Miscompile, name: &str, jobs: usize) -> Result<Finding> {
        let folder = self.bench.pool.temp_dir().join(name);
        fs::create_dir_all(&folder).context("cannot make a temporary folder")?;
        let (output, console) = (&folder.join("before.ll"), self.bench.console);
        let progress = &|text: &str| console.detail(text);
        let request = isolate::Request { output, jobs, list: false, progress, detail: &|_| {} };
        Ok(isolate_miscompile(program, Path::new(MODULE), &request)?)
    }

    /// Goes on with the culprit alone, or with llc alone, if that still shows the bug.
    pub fn isolate(&mut self, jobs: usize, sources: &[SourceFile]) -> Result<()> {
        self.bench.console.note("looking for the pass at fault");
        let first = self.find(self.whole, "whole", jobs)?;
        let is_whole = self.program.module == self.whole.module;
        let closed =
            if is_whole { first.clone() } else { self.find(&self.program, "closed", jobs)? };
        let symbols =
            [&first, &closed].map(|it| it.culprit.as_ref().and_then(|pass| pass.symbol.as_ref()));
        let function = symbols
            .iter()
            .flatten()
            .next()
            .map(|it| Symbol::unquoted(Space::Global, it.as_bytes()));
        if let Some(origin) = &mut self.origin {
            let defines = |it: &&(_, Vec<_>)| {
                sources.len() == 1 || function.is_some_and(|f| it.1.contains(&f))
            };
            origin.source =
                origin.source.take().or(sources.iter().find(defines).map(|it| it.0.clone()));
            origin.phase =
                if first.half == Some(Tool::Llc) { Phase::Backend } else { Phase::Optimiser };
        }
        let build = &self.program.build;
        let narrowed = match (closed.half, &closed.reproducer) {
            (Some(Tool::Llc), _) => Some((None, build.optimise(&self.program.module)?)),
            (_, Some(short)) if short.one_pass => {
                let opt = short.test.invocation().map(|it| it.with("-S").on_candidate("output"));
                let opt = opt.and_then(|it| short.test.with_invocation(&it));
                opt.map(Some).zip(fs::read(&short.input).ok())
            }
            _ => None,
        };
        if let Some((opt, module)) = narrowed {
            let shorter =
                Miscompile { build: Build { opt, ..build.clone() }, ..self.program.clone() };
            self.program = shorter.with_text(module.into())?.unwrap_or(self.program.clone());
        }
        self.program = self.program.with_fewest_flags()?;
        let notes = first.notes.join(" ");
        let has_culprit = first.culprit.is_some() || closed.culprit.is_some();
        (self.first, self.last) =
            (Some(first), Some(Finding { before: None, difference: None, ..closed }));
        ensure!(has_culprit, "{notes}");
        Ok(())
    }

    pub fn shrink(&mut self, settings: &Settings) -> Result<()> {
        self.bench.console.note("reducing");
        let output = self.bench.pool.temp_dir().join(MODULE);
        let reduction = shrink_miscompile(&self.program, &output, settings, self.bench.console);
        // After a signal or an error, the file holds the best that was confirmed.
        if let Ok(module) = fs::read(&output) {
            self.program = self.program.known_to_fail_on(module.into())?;
        }
        let is_minimal = reduction?.is_minimal;
        self.last = Some(self.find(&self.program, "reduced", settings.jobs)?);
        ensure!(is_minimal, "--max-time ended it");
        Ok(())
    }

    pub fn confirm(&mut self) -> Result<()> {
        let script = std::path::absolute(self.folder.path.join(RUN_SCRIPT))?;
        let command = Command::new([script]).with_env("LLVM_BIN", "");
        let limit = self.program.build.timeout * 3 + Duration::from_secs(60);
        let run = self
            .bench
            .pool
            .exec(&command, &Options { wall_limit: Some(limit), ..Options::default() })?;
        ensure!(
            run.success(),
            "the program misbehaved here, but not under run.sh: {}",
            run.excerpt()
        );
        Ok(())
    }

    pub fn survey(&mut self) -> Result<()> {
        self.bench.console.note("trying the other installed LLVMs");
        let Miscompile { build, module, expected, .. } = &self.program;
        let mut toolchains = Toolchain::installed();
        toolchains
            .extend((!toolchains.contains(&build.toolchain)).then(|| build.toolchain.clone()));
        toolchains.sort_by_key(Toolchain::major);
        for toolchain in toolchains {
            let tried = build.on(&toolchain).map(|build| expected.mismatch(&build, module));
            check_interrupt()?;
            let (verdict, reason) = match tried {
                Some(Ok(Some((_, failure)))) => (Mark::Bad, failure.summary()),
                Some(Ok(None)) => match self.trouble_with_whole(&toolchain)? {
                    Some(trouble) => (Mark::Skip, format!("passes the reproducer, but {trouble}")),
                    None => (Mark::Good, "the program behaves".into()),
                },
                Some(Err(error)) if error.is::<Unbuilt>() => (Mark::Skip, error.to_string()),
                Some(Err(error)) => match error.downcast()? {
                    interestingness::Error::Llvm(refusal) => (Mark::Skip, refusal),
                    error @ interestingness::Error::Library { .. } => {
                        (Mark::Skip, error.to_string())
                    }
                    error => return Err(error.into()),
                },
                None => (Mark::Skip, "it has neither the tools nor a library".into()),
            };
            self.versions.push(Row {
                toolchain,
                verdict,
                reason: reason.lines().take(2).collect::<Vec<_>>().join(" "),
            });
        }
        Ok(())
    }

    /// A reduced program often shows only one of the ways to reach a bug.
    fn trouble_with_whole(&self, toolchain: &Toolchain) -> Result<Option<String>> {
        let Miscompile { build, module, expected, .. } = self.whole;
        let Some(build) = build.on(toolchain) else {
            return Ok(Some("cannot build the original".into()));
        };
        Ok(match expected.mismatch(&build, module) {
            Ok(seen) => seen.map(|(_, failure)| format!("on the original: {}", failure.summary())),
            Err(error)
                if error.is::<Unbuilt>()
                    || matches!(error.downcast_ref(), Some(interestingness::Error::Llvm(_))) =>
            {
                Some(format!("on the original: {error}"))
            }
            Err(error) => return Err(error),
        })
    }
}
