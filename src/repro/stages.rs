//! The stages between a failing module and a finished report. Each may fail alone.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use interestingness::{Command, Format, Kind, Options, Pipeline, Test, Tool};

use super::capture::{drop_needless_clang_flags, tool_test};
use super::confirm::{confirm, try_lit_test};
use super::publish::Dossier;
use crate::bisect::commits::toolchains::survey_installed;
use crate::bisect::passes;
use crate::bisect::search::Verdict;
use crate::cli::check_interrupt;
use crate::reduce::{self, shrink_to_file};
use crate::report::{Phase, Report, Stage, triple_of};
use crate::subject::Subject;

pub fn run_all(dossier: &mut Dossier, jobs: usize, max_time: Option<Duration>) -> Result<Report> {
    dossier.publish()?;
    dossier.stage(Stage::Isolate, |it| isolate(it, jobs))?;
    pin_target(dossier)?;
    let mut settings = reduce::Settings::new(jobs);
    settings.deadline = max_time.map(|time| Instant::now() + time);
    dossier.stage(Stage::Reduce, |it| shrink(it, &settings))?;

    let reduced_under = dossier.subject().test.clone();
    // What was slow or hard to follow in a large module is often plain in a small one.
    if dossier.finding.as_ref().is_some_and(|it| it.culprit.is_none() || it.reproducer.is_none()) {
        dossier.stage(Stage::Isolate, |it| isolate(it, jobs))?;
    }
    dossier.stage(Stage::Flags, drop_flags)?;
    pin_target(dossier)?;
    let has_time = settings.deadline.is_none_or(|deadline| Instant::now() < deadline);
    if has_time && !same_words(&dossier.subject().test, &reduced_under) {
        dossier.stage(Stage::Reduce, |it| shrink(it, &settings))?;
    }
    dossier.stage(Stage::Confirm, confirm)?;
    dossier.stage(Stage::Test, try_lit_test)?;
    dossier.stage(Stage::Versions, |it| survey(it, jobs))?;
    dossier.publish()
}

fn same_words(a: &Test, b: &Test) -> bool {
    let sorted = |command: &Command| {
        let mut words = command.argv.clone();
        words.sort();
        words
    };
    match (a, b) {
        (Test::Command(a), Test::Command(b)) => sorted(a) == sorted(b),
        _ => a == b,
    }
}

/// A plain opt or llc command is what a maintainer can run, so it replaces any other test.
fn prefer_tool(dossier: &mut Dossier) -> Result<()> {
    let (bench, subject) = (dossier.bench, dossier.subject());
    let mut module = subject.input.bytes.to_vec();
    let found = match (&subject.test, &subject.observed) {
        (Test::InProcess(toolchain, pipeline), _) => {
            let mut stage = pipeline.opt_args().map(|flags| (Phase::Optimiser, flags));
            if let Some(flags) = pipeline.llc_args() {
                let passes = Pipeline { codegen: None, ..pipeline.clone() };
                let options = Options { want_output: true, ..subject.options() };
                let optimised = match stage {
                    Some(_) => {
                        bench
                            .pool
                            .run(&Test::InProcess(toolchain.clone(), passes), &module, &options)?
                            .output
                    }
                    None => Some(module.clone()),
                };
                if let Some(optimised) = optimised {
                    (module, stage) = (optimised, Some((Phase::Backend, flags)));
                }
            }
            let test = stage.and_then(|(phase, flags)| tool_test(toolchain, phase, &flags));
            test.filter(|test| *test != subject.test)
                .and_then(|it| bench.alike(subject, it, &module))
        }
        (Test::Script(_), Some(command)) => {
            // The script's own limit is hidden, but a compiler that outlasts the script has met it.
            let mut like = subject.clone();
            if bench.request.timeout.is_none() {
                let waited = subject.baseline.wall.as_secs_f64().round().max(1.0);
                like.timeout = Duration::from_secs_f64(waited);
            }
            let found = bench.failing(&like, Test::Command(command.clone()), &module, None);
            found.filter(|it| it.failure.kind != Kind::Hang || it.outlasts_margin)
        }
        (_, Some(command)) => bench.alike(subject, Test::Command(command.clone()), &module),
        _ => None,
    };
    found.map_or(Ok(()), |subject| dossier.adopt(&subject, &module))
}

fn isolate(dossier: &mut Dossier, jobs: usize) -> Result<()> {
    prefer_tool(dossier)?;
    let (bench, subject) = (dossier.bench, dossier.subject());
    if is_clang(subject) {
        let dumped = subject.failure.pass.as_ref().map(|it| format!("; its stack dump names {it}"));
        bail!("only clang itself shows this failure, not opt or llc{}", dumped.unwrap_or_default());
    }
    bench.console.note("looking for the pass at fault");
    let detail = |text: &str| bench.console.detail(text);
    let output = &bench.pool.temp_dir().join("before.ll");
    let request = passes::Request { output, jobs, list: false, progress: &detail, detail: &|_| {} };
    let finding = passes::isolate(bench.pool, subject, &request)?;

    let starts_from_mir = subject.input.format == Format::Mir;
    let reproducer = finding.reproducer.as_ref().and_then(|it| match Format::Mir.extension() {
        mir if !starts_from_mir && it.input.extension() == Some(mir.as_ref()) => {
            it.on_ir.as_deref()
        }
        _ => Some(it),
    });
    // A script's verdict on the compiler's output cannot be had from the compiler alone.
    let reproducer =
        reproducer.filter(|it| ![Kind::WrongCode, Kind::Script].contains(&it.failure.kind));
    let narrowed = reproducer.and_then(|it| {
        let module = fs::read(&it.input).ok()?;
        bench.failing(subject, it.test.clone(), &module, Some(&it.failure))
    });
    let (has_culprit, notes) = (finding.culprit.is_some(), finding.notes.join(" "));
    if let Some(culprit) = &finding.culprit {
        bench.console.note(format_args!("the culprit is {}", culprit.pass));
    }
    dossier.tests += finding.tests;
    dossier.finding = Some(finding);
    if let Some(subject) = narrowed {
        dossier.adopt(&subject, &subject.input.bytes)?;
    }
    ensure!(has_culprit, "{notes}");
    Ok(())
}

fn shrink(dossier: &mut Dossier, settings: &reduce::Settings) -> Result<()> {
    let (bench, subject) = (dossier.bench, dossier.subject().clone());
    bench.console.note("reducing");
    let folder = tempfile::tempdir_in(bench.pool.temp_dir())?;
    let output = folder.path().join("reduced").with_extension(subject.input.format.extension());
    let reduction = shrink_to_file(bench.pool, &subject, &output, settings, bench.console);
    // After a signal or an error, the file holds the best that was confirmed.
    if let Ok(module) = fs::read(&output) {
        dossier.adopt(&subject, &module)?;
    }
    let reduction = reduction?;
    dossier.tests += reduction.tests;
    check_interrupt()?;
    ensure!(reduction.is_minimal, "--max-time ran out, so the IR may shrink further");
    Ok(())
}

fn is_clang(subject: &Subject) -> bool {
    matches!(&subject.test, Test::Command(command) if command.tool() == Some(Tool::Clang))
}

fn drop_flags(dossier: &mut Dossier) -> Result<()> {
    let (bench, subject) = (dossier.bench, dossier.subject());
    let test = match is_clang(subject) {
        true => drop_needless_clang_flags(bench.pool, subject)?,
        false => passes::drop_needless_flags(bench.pool, subject)?,
    };
    if !same_words(&test, &subject.test) {
        let shorter = bench.alike(subject, test, &subject.input.bytes);
        let shorter = shorter.context("the failure did not recur with fewer flags")?;
        dossier.adopt(&shorter, &shorter.input.bytes)?;
    }
    Ok(())
}

/// Without a triple llc compiles for its host. The reader's may be another, and a reduction that
/// drops the module's triple may end up at the same message from another backend.
fn pin_target(dossier: &mut Dossier) -> Result<()> {
    let (bench, subject) = (dossier.bench, dossier.subject());
    let pipeline = match &subject.test {
        Test::Command(command) => Pipeline::from_command(command),
        Test::InProcess(_, pipeline) => Some(pipeline.clone()),
        Test::Script(_) => None,
    };
    if pipeline.is_none_or(|it| it.codegen.is_none() || it.triple.is_some()) {
        return Ok(());
    }
    let text = String::from_utf8_lossy(&dossier.specimen.text);
    let host = || format!("{}-linux-gnu", std::env::consts::ARCH);
    let triple = triple_of(&text).filter(|it| !it.is_empty()).map_or_else(host, str::to_owned);
    let mut test = subject.test.clone();
    match &mut test {
        Test::InProcess(_, pipeline) => pipeline.triple = Some(triple),
        Test::Command(command) | Test::Script(command) => {
            command.argv.insert(1, format!("-mtriple={triple}").into());
        }
    }
    let pinned = bench.alike(subject, test, &subject.input.bytes);
    pinned.map_or(Ok(()), |subject| dossier.adopt(&subject, &subject.input.bytes))
}

fn survey(dossier: &mut Dossier, jobs: usize) -> Result<()> {
    let (bench, subject, module) = (dossier.bench, dossier.subject(), &dossier.specimen.text);
    bench.console.note("trying the other installed LLVMs");
    let mut survey = survey_installed(bench.pool, subject, module, jobs)?;
    // The names and parameters of single passes change more often than the user's command does.
    let original = dossier.earlier.first().map(|first| first.subject.test.clone());
    if survey.rows.iter().any(|row| row.verdict == Verdict::Skip)
        && let Some(test) = original.filter(|test| !same_words(test, &subject.test))
        && let Some(wider) = bench.alike(subject, test, module)
    {
        let second = survey_installed(bench.pool, &wider, module, jobs)?;
        survey.tests += second.tests;
        for mut told in second.rows.into_iter().filter(|row| row.verdict != Verdict::Skip) {
            let mut untold = survey.rows.iter_mut().filter(|row| row.verdict == Verdict::Skip);
            if let Some(row) = untold.find(|row| row.toolchain == told.toolchain) {
                told.reason += ", under the original command";
                *row = told;
            }
        }
    }
    check_interrupt()?;
    ensure!(!survey.rows.is_empty(), "the test names its own compiler");
    dossier.tests += survey.tests;
    dossier.versions = survey.rows;
    Ok(())
}
