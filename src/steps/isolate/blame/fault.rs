//! Investigates a compiler that crashes, errs, hangs, runs out of memory or breaks the IR.

use std::time::Duration;

use interestingness::{Failure, Kind, Oracle};

use super::explain::explain;
use super::unlocated;
use crate::case::Finding;
use crate::report::Conclusion;
use crate::steps::isolate::output::trace::Manager;
use crate::steps::isolate::running::compile::{Compile, FailingCompile};
use crate::steps::isolate::running::executor::Executor;
use crate::steps::isolate::running::files::Files;
use crate::steps::isolate::timeline::locate::{Location, Traced, verifying_each};
use crate::steps::isolate::timeline::snapshot::Timeline;
use crate::trouble::Result;

const STEADY_RUNS: usize = 4;
/// How often a failure that was once missed is tried.
const FLAKY_RUNS: usize = 10;

pub fn investigate(
    executor: &Executor,
    mut stage: FailingCompile,
    files: &Files,
) -> Result<Finding> {
    executor.cx.note("tracing the passes");
    let trace = || Traced::record(executor, &stage.job, stage.hangs());
    let (repeats, mut traced) = executor.both(|| first_repeats(executor, &stage), trace)?;
    let mut location = traced.locate(&stage, executor.timeout);
    let (mut varies, mut flakiness) = (None, None);
    if repeats.failed < repeats.runs || matches!(location, Location::Vanished) {
        if let Some((steadier, caught)) = steadier_form(executor, &stage, traced.trace.manager)? {
            let first = stage.failure.summary();
            varies = Some(format!("The symptom varies from run to run. The first was: {first}"));
            location = caught.locate(&steadier, executor.timeout);
            (stage, traced) = (steadier, caught);
        } else {
            let more = repeat(if stage.is_costly() { 2 } else { FLAKY_RUNS }, executor, &stage)?;
            let (failed, runs) = (1 + repeats.failed + more.failed, 1 + repeats.runs + more.runs);
            flakiness = (failed < runs)
                .then(|| format!("The failure is flaky: it showed in {failed} of {runs} runs of the same command."));
        }
    }
    if flakiness.is_some() {
        stage.tries = if stage.is_costly() { 2 } else { FLAKY_RUNS };
    }
    for _ in 1..stage.tries {
        if matches!(location, Location::Vanished) {
            traced =
                Traced::record_with(executor, &stage.job, traced.trace.manager, stage.hangs())?;
            location = traced.locate(&stage, executor.timeout);
        }
    }
    let mut finding = match location {
        Location::In(at) => {
            let timeline = Timeline::new(executor, &stage.job, traced, at, stage.hangs())?;
            match explain(&timeline, &stage, at, files)? {
                Some(finding) => finding,
                None => unlocated::by_limit(executor, &stage, files)?,
            }
        }
        Location::Vanished => unlocated::by_limit(executor, &stage, files)?,
        Location::Spread => unlocated::slow(executor, &stage, traced, files)?,
        Location::BeforePasses => Finding::new(Conclusion::OutsidePasses, &stage.failure)
            .noting("It fails before the first pass runs: in the flags, the reader or the set-up."),
        Location::AfterPasses => Finding::new(Conclusion::OutsidePasses, &stage.failure).noting(
            "It fails after the last pass has run: in writing the output or in cleaning up.",
        ),
    };
    finding.notes.extend(varies);
    if let Some(note) = flakiness {
        finding.flaky = true;
        finding.notes.insert(0, note);
    }
    Ok(finding)
}

/// Invalid IR upsets later passes in ways that vary, but a verifier catches it every time.
fn steadier_form(
    executor: &Executor,
    stage: &FailingCompile,
    manager: Manager,
) -> Result<Option<(FailingCompile, Traced)>> {
    if stage.is_costly() {
        return Ok(None);
    }
    let job = Compile {
        compiler: verifying_each(&stage.job.compiler, manager),
        input: stage.job.input.clone(),
    };
    let caught = Traced::record_with(executor, &job, manager, false)?;
    let Some(failure) = Failure::of(&caught.run).filter(|failure| failure.kind == Kind::BrokenIr)
    else {
        return Ok(None);
    };
    let oracle = Oracle::Signature(failure.clone());
    Ok(Some((FailingCompile::new(job, failure, oracle, stage.cpu), caught)))
}

struct Repeats {
    runs: usize,
    failed: usize,
}

fn repeat(runs: usize, executor: &Executor, stage: &FailingCompile) -> Result<Repeats> {
    let Compile { compiler, input } = &stage.job;
    let failed =
        executor.count_true(runs, || Ok(stage.recurs_in(&executor.compile(compiler, input)?)))?;
    Ok(Repeats { runs, failed })
}

/// Repeats the unchanged command as often as a second allows.
fn first_repeats(executor: &Executor, stage: &FailingCompile) -> Result<Repeats> {
    let affordable = Duration::from_secs(1).div_duration_f32(stage.cpu) as usize;
    repeat(if stage.is_costly() { 0 } else { affordable.min(STEADY_RUNS) }, executor, stage)
}
