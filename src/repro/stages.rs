//! The stages between a failing module and a finished report. Each may fail alone.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use interestingness::{
    Command, Format, Invocation, Kind, Options, Oracle, PassTree, Pipeline, Test, Tool, triple_of,
};

use super::confirm::{confirm, try_lit_test};
use super::publish::Dossier;
use super::versions::survey;
use crate::case::Shortening;
use crate::cli::check_interrupt;
use crate::report::{Milestone, Report};
use crate::steps::isolate;
use crate::steps::reduce::{self, shrink_to_file};

pub fn run_all(dossier: &mut Dossier, jobs: usize, max_time: Option<Duration>) -> Result<Report> {
    dossier.publish()?;
    dossier.stage(Milestone::Isolate, |it| isolate(it, jobs))?;
    try_workaround(dossier)?;
    pin_target(dossier)?;
    let mut settings = reduce::Settings::new(jobs);
    settings.deadline = max_time.map(|time| Instant::now() + time);
    dossier.stage(Milestone::Reduce, |it| shrink(it, &settings))?;

    let reduced_under = dossier.subject().case.test.clone();
    // What was slow or hard to follow in a large module is often plain in a small one.
    if dossier.finding.as_ref().is_some_and(|it| it.culprit.is_none() || it.reproducer.is_none()) {
        let for_original = dossier.finding.as_ref().and_then(|it| it.workaround.clone());
        dossier.stage(Milestone::Isolate, |it| isolate(it, jobs))?;
        dossier.finding.iter_mut().for_each(|it| it.workaround.clone_from(&for_original));
    }
    dossier.stage(Milestone::Flags, shorten_command)?;
    pin_target(dossier)?;
    let has_time = settings.deadline.is_none_or(|deadline| Instant::now() < deadline);
    if has_time && !same_words(&dossier.subject().case.test, &reduced_under) {
        dossier.stage(Milestone::Reduce, |it| shrink(it, &settings))?;
    }
    dossier.stage(Milestone::Confirm, confirm)?;
    if dossier.finding.as_ref().is_some_and(|it| it.transform.is_some()) {
        dossier.stage(Milestone::Transform, |it| renumber_transform(it, jobs))?;
    }
    dossier.stage(Milestone::Test, try_lit_test)?;
    dossier.stage(Milestone::Versions, |it| survey(it, jobs))?;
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
    let mut module = subject.case.input.bytes.to_vec();
    let found = match (&subject.case.test, &subject.first.observed) {
        (Test::InProcess(toolchain, pipeline), _) => {
            let mut halves = pipeline.invocations();
            if halves.len() == 2 {
                let passes = Pipeline { codegen: None, ..pipeline.clone() };
                let options = Options { want_output: true, ..subject.options() };
                let opt = Test::InProcess(toolchain.clone(), passes);
                if let Some(optimised) = bench.pool.run(&opt, &module, &options)?.output {
                    module = optimised;
                    halves.remove(0);
                }
            }
            let failing = halves.first().map(Invocation::on_candidate_quietly);
            let test = failing.and_then(|it| Test::on_toolchain(&it, toolchain));
            test.filter(|test| *test != subject.case.test)
                .map_or(Ok(None), |it| bench.alike(subject, it, &module))?
        }
        (Test::Script(_), Some(command)) => {
            // The script's own limit is hidden, but a compiler that outlasts the script has met it.
            let waited =
                Duration::from_secs_f64(subject.first.run.wall.as_secs_f64().round().max(1.0));
            let timeout =
                if bench.request.timeout.is_some() { subject.limits.timeout } else { waited };
            let test = Test::Command(command.clone());
            let found = bench.failing(subject, (test, &module), &Oracle::AnyFailure, timeout)?;
            found.filter(|it| it.bug.failure.kind != Kind::Hang || it.first.outlasts_margin)
        }
        (_, Some(command)) => bench.alike(subject, Test::Command(command.clone()), &module)?,
        _ => None,
    };
    found.map_or(Ok(()), |subject| dossier.adopt(&subject, &module))
}

fn find_pass(dossier: &Dossier, jobs: usize) -> Result<isolate::Finding> {
    let bench = dossier.bench;
    let detail = |text: &str| bench.console.detail(text);
    let output = &bench.pool.temp_dir().join("before.ll");
    let request =
        isolate::Request { output, jobs, list: false, progress: &detail, detail: &|_| {} };
    Ok(isolate::isolate(bench.pool, dossier.subject(), &request)?)
}

/// A counter counts through the whole compile, so each smaller module has another index.
fn renumber_transform(dossier: &mut Dossier, jobs: usize) -> Result<()> {
    let finding = find_pass(dossier, jobs)?;
    dossier.tests += finding.tests;
    dossier.transform = finding.transform;
    for line in dossier.transform.iter_mut().flat_map(|it| &mut it.change) {
        *line = dossier.bench.scrubber.text(line);
    }
    Ok(())
}

fn isolate(dossier: &mut Dossier, jobs: usize) -> Result<()> {
    prefer_tool(dossier)?;
    let (bench, subject) = (dossier.bench, dossier.subject());
    if let Some(tool @ (Tool::Clang | Tool::Cc1 | Tool::Linker)) = subject.case.test.tool() {
        let dumped =
            subject.bug.failure.pass.as_ref().map(|it| format!("; its stack dump names {it}"));
        bail!(
            "only {} itself shows this failure, not opt or llc{}",
            tool.name(),
            dumped.unwrap_or_default()
        );
    }
    bench.console.note("looking for the pass at fault");
    let finding = find_pass(dossier, jobs)?;

    let starts_from_mir = subject.case.input.format == Format::Mir;
    let reproducer = finding.reproducer.as_ref().and_then(|it| match Format::Mir.extension() {
        mir if !starts_from_mir && it.input.extension() == Some(mir.as_ref()) => {
            it.on_ir.as_deref()
        }
        _ => Some(it),
    });
    // A script's verdict on the compiler's output cannot be had from the compiler alone.
    let reproducer =
        reproducer.filter(|it| ![Kind::WrongCode, Kind::Script].contains(&it.failure.kind));
    let narrowed = reproducer.map_or(Ok(None), |it| {
        let module = fs::read(&it.input).context("cannot read the culprit's input")?;
        let oracle = Oracle::Signature(it.failure.clone());
        bench.failing(subject, (it.test.clone(), &module), &oracle, subject.limits.timeout)
    })?;
    let (has_culprit, notes) = (finding.culprit.is_some(), finding.notes.join(" "));
    if let Some(culprit) = &finding.culprit {
        bench.console.note(format_args!("the culprit is {}", culprit.pass));
    }
    dossier.tests += finding.tests;
    dossier.finding = Some(finding);
    if let Some(subject) = narrowed {
        dossier.adopt(&subject, &subject.case.input.bytes)?;
    }
    ensure!(has_culprit, "{notes}");
    Ok(())
}

fn shrink(dossier: &mut Dossier, settings: &reduce::Settings) -> Result<()> {
    let (bench, subject) = (dossier.bench, dossier.subject().clone());
    bench.console.note("reducing");
    let folder = tempfile::tempdir_in(bench.pool.temp_dir())?;
    let output =
        folder.path().join("reduced").with_extension(subject.case.input.format.extension());
    let reduction = shrink_to_file(bench.pool, &subject, &output, settings, bench.console);
    // After a signal or an error, the file holds the best that was confirmed.
    if let Ok(module) = fs::read(&output) {
        dossier.adopt(&subject, &module)?;
    }
    let reduction = reduction?;
    dossier.tests += reduction.tests;
    // A second reduction starts at the edge, where there is little left to measure.
    dossier.growth = dossier.growth.take().or(reduction.growth);
    check_interrupt()?;
    let is_late = settings.deadline.is_some_and(|deadline| Instant::now() >= deadline);
    let why = if is_late { "--max-time ran out" } else { "the search stopped early" };
    ensure!(reduction.is_minimal, "{why}, so the IR may shrink further");
    Ok(())
}

/// A smaller module often needs fewer passes and flags, under which it may then shrink further.
fn shorten_command(dossier: &mut Dossier) -> Result<()> {
    let (bench, subject) = (dossier.bench, dossier.subject());
    let (test, module) = (&subject.case.test, &subject.case.input.bytes);
    let whole = test.invocation().filter(|it| it.is_opt_or_llc() || it.tool == Some(Tool::Cc1));
    let Some(whole) = whole else { return Ok(()) };
    let pipeline = whole.value("passes").and_then(PassTree::parse);
    let shortening = Shortening {
        module,
        pipeline: pipeline.as_ref().filter(|it| it.passes().len() > 1),
        needed: None,
        keeps_processor: subject.bug.failure.depends_on_processor(),
    };
    let options = Options { verify_with: None, ..subject.options() };
    let shortened = shortening.apply(&whole.writing_nothing(), |shorter, _| -> Result<bool> {
        let Some(test) = test.with_invocation(shorter) else { return Ok(false) };
        let run = match bench.pool.run(&test, module, &options) {
            Err(interestingness::Error::Llvm(_)) => return Ok(false),
            run => run?,
        };
        check_interrupt()?;
        Ok(subject.bug.oracle.is_shown_by(&run))
    })?;
    let shorter = shortened.and_then(|it| test.with_invocation(&it.invocation));
    if let Some(test) = shorter.filter(|it| !same_words(it, test)) {
        let shorter = bench.alike(subject, test, &subject.case.input.bytes)?;
        let shorter = shorter.context("the failure did not recur with fewer flags")?;
        dossier.adopt(&shorter, &shorter.case.input.bytes)?;
    }
    Ok(())
}

/// Without a triple llc compiles for its host. The reader's may be another, and a reduction that
/// drops the module's triple may end up at the same message from another backend.
fn pin_target(dossier: &mut Dossier) -> Result<()> {
    let (bench, subject) = (dossier.bench, dossier.subject());
    let is_free =
        |it: &Invocation| it.tool == Some(Tool::Llc) && !it.has("mtriple") && !it.has("march");
    let Some(llc) = subject.case.test.invocation().filter(is_free) else { return Ok(()) };
    let host = format!("{}-linux-gnu", std::env::consts::ARCH);
    let triple = triple_of(&dossier.specimen.text).filter(|it| !it.is_empty()).unwrap_or(&host);
    let mut pinned = llc.with_arguments([]).and([format!("-mtriple={triple}")]);
    pinned.arguments.extend(llc.arguments);
    let pinned = subject.case.test.with_invocation(&pinned);
    let pinned =
        pinned.map_or(Ok(None), |test| bench.alike(subject, test, &subject.case.input.bytes))?;
    pinned.map_or(Ok(()), |subject| dossier.adopt(&subject, &subject.case.input.bytes))
}

/// A flag that helps opt or llc may mean something else to the compiler that the user runs.
fn try_workaround(dossier: &mut Dossier) -> Result<()> {
    let flag = dossier.finding.as_ref().and_then(|it| it.workaround.as_deref());
    if let Some((source, flag)) =
        dossier.source.as_ref().zip(flag).filter(|_| check_interrupt().is_ok())
    {
        dossier.origin_workaround = source.workaround(flag)?;
    }
    Ok(())
}
