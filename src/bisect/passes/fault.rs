//! Investigates a compiler that crashes, errs, hangs, runs out of memory or breaks the IR.

use std::time::Duration;

use interestingness::{Expectation, Failure, Kind};

use super::blame;
use super::compiler::Compiler;
use super::error::Result;
use super::files::Files;
use super::finding::{Conclusion, Finding, Role};
use super::limits::Dependence;
use super::locate::{Location, Traced, verifying_each};
use super::reproducer::Search;
use super::same_failure::SameFailure;
use super::session::Session;
use super::snapshot::Timeline;
use super::stage::{Job, Stage};
use super::{Request, limits, listing, narrow, unlocated, workaround};

const STEADY_RUNS: usize = 4;
/// How often a failure that was once missed is tried.
const FLAKY_RUNS: usize = 10;

pub fn investigate(
    session: &Session,
    mut stage: Stage,
    files: &Files,
    request: &Request,
) -> Result<Finding> {
    (session.progress)("tracing the passes");
    let trace = || Traced::record(session, &stage.job, stage.hangs());
    let (mut is_steady, mut traced) = session.both(|| seems_steady(session, &stage), trace)?;
    let mut location = traced.locate(&stage, session.timeout);
    let mut varies = None;
    if matches!(location, Location::Vanished)
        && let Some((steadier, caught)) = steadier_form(session, &stage, &traced)?
    {
        varies = Some(format!(
            "The symptom varies from run to run. The first was: {}",
            stage.failure.summary()
        ));
        location = caught.locate(&steadier, session.timeout);
        (stage, traced, is_steady) = (steadier, caught, true);
    }
    let is_doubtful = !is_steady || matches!(location, Location::Vanished);
    let flakiness = if is_doubtful { flakiness(session, &stage, is_steady)? } else { None };
    if flakiness.is_some() {
        stage.tries = if stage.is_costly() { 2 } else { FLAKY_RUNS };
    }
    for _ in 1..stage.tries {
        if matches!(location, Location::Vanished) {
            traced = Traced::record_with(session, &stage.job, traced.trace.manager, stage.hangs())?;
            location = traced.locate(&stage, session.timeout);
        }
    }
    let mut finding = match location {
        Location::In(at) => {
            let timeline = Timeline::new(session, &stage.job, traced, at, stage.hangs())?;
            match explain(&timeline, &stage, at, files, request)? {
                Some(finding) => finding,
                None => unlocated::by_limit(session, &stage, files, request)?,
            }
        }
        Location::Vanished => unlocated::by_limit(session, &stage, files, request)?,
        Location::Spread => unlocated::slow(session, &stage, traced, files)?,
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
    session: &Session,
    stage: &Stage,
    traced: &Traced,
) -> Result<Option<(Stage, Traced)>> {
    if stage.is_costly() {
        return Ok(None);
    }
    let manager = traced.trace.manager;
    let job = Job {
        compiler: verifying_each(&stage.job.compiler, manager),
        input: stage.job.input.clone(),
    };
    let caught = Traced::record_with(session, &job, manager, false)?;
    let Some(failure) = Failure::of(&caught.run).filter(|failure| failure.kind == Kind::BrokenIr)
    else {
        return Ok(None);
    };
    let expectation = Expectation::Same(failure.clone());
    Ok(Some((Stage::new(job, failure, expectation, stage.cpu), caught)))
}

fn failures_in(runs: usize, session: &Session, stage: &Stage) -> Result<usize> {
    let Job { compiler, input } = &stage.job;
    session.count_true(runs, || Ok(stage.recurs_in(&session.compile(compiler, input)?)))
}

/// Repeats the unchanged command as often as a second allows.
fn seems_steady(session: &Session, stage: &Stage) -> Result<bool> {
    let affordable = Duration::from_secs(1).div_duration_f32(stage.cpu) as usize;
    let runs = if stage.is_costly() { 0 } else { affordable.min(STEADY_RUNS) };
    Ok(failures_in(runs, session, stage)? == runs)
}

/// Says how often the unchanged command fails, unless that is always.
fn flakiness(session: &Session, stage: &Stage, was_steady: bool) -> Result<Option<String>> {
    let runs = if stage.is_costly() { 2 } else { FLAKY_RUNS };
    let failed = failures_in(runs, session, stage)?;
    Ok((failed < runs || !was_steady).then(|| {
        format!("The failure is flaky: it came back in {failed} of {runs} further runs of the same command.")
    }))
}

/// `None` if the blame for execution `failing` cannot be placed.
fn explain(
    whole: &Timeline,
    stage: &Stage,
    failing: usize,
    files: &Files,
    request: &Request,
) -> Result<Option<Finding>> {
    // Blame and the reproducer can do with one function. Limits count in the user's own input.
    let narrow_jobs = narrow::jobs(whole, failing)?;
    let narrowed = narrow::timeline(whole, failing, stage, &narrow_jobs)?;
    let (timeline, fails_at) =
        narrowed.as_ref().map_or((whole, failing), |(narrow, at)| (narrow, *at));
    let Some(blame) = blame::assign(timeline, stage, fails_at)? else { return Ok(None) };
    let Some(at_fault) = narrow::counterpart((timeline, fails_at), blame.culprit, (whole, failing))
    else {
        return Ok(None);
    };

    let Timeline { session, job, names, .. } = whole;
    let describe = |at: usize| names.describe(whole.execution(at));
    let culprit = describe(at_fault);
    (session.progress)(&format!("{} is at fault; making a reproducer", culprit.pass));
    let goal = SameFailure {
        stage,
        breakage: blame.breakage.as_ref(),
        culprit: &[&culprit.pass, &culprit.display_name],
    };
    let mut finding =
        Finding::new(Conclusion::Found, blame.breakage.as_ref().unwrap_or(&stage.failure));
    let mut roles = vec![(at_fault, Role::Culprit)];
    if failing != at_fault {
        finding.detector = Some(describe(failing));
        roles.push((failing, Role::Detector));
    }

    let mut compiler = job.compiler.without(&["opt-bisect-limit", "opt-bisect"]);
    if blame.breakage.is_some() {
        compiler = compiler.without(&["disable-verify"]);
        if timeline.selection(blame.culprit).is_some() || timeline.starts_from_mir() {
            compiler = compiler.with("-verify-machineinstrs");
        }
    }
    let search = Search { timeline, culprit: blame.culprit, compiler, goal: &goal, files };
    let (avoidance, handover) =
        session.both(|| avoidance(whole, &goal, at_fault), || search.run(blame.ir.as_deref()))?;
    (finding.before, finding.reproducer) = (handover.before, handover.reproducer);
    match &finding.reproducer {
        // A snapshot only says that the text does not parse; the verifier says why.
        Some(found)
            if found.failure.kind == Kind::BrokenIr && finding.failure.messages.is_empty() =>
        {
            finding.failure = found.failure.clone();
        }
        Some(_) => {}
        None => finding.notes.push("No command failed the same way on a saved file.".to_owned()),
    }
    if finding.before.is_none() {
        finding.notes.push(
            "LLVM could not write the code before the culprit in a form it reads back.".to_owned(),
        );
    }

    let (Dependence { trigger, good_limit, needs_no_optional_pass }, workaround) = avoidance;
    finding.workaround = workaround;
    if needs_no_optional_pass {
        finding
            .notes
            .push("It also fails with every optional pass off, so nothing triggers it.".to_owned());
    }
    match trigger {
        // Selection cannot be left out: a limit only lowers it to -O0.
        Some(at) if whole.execution(at).name.ends_with("Instruction Selection") => {
            finding.notes.push("It goes away when instructions are selected as at -O0.".to_owned());
        }
        Some(at) => {
            finding.trigger = Some(describe(at));
            roles.push((at, Role::Trigger));
        }
        None => {}
    }
    if request.list {
        finding.listing = listing::list(whole, &roles, good_limit)?;
    }
    finding.culprit = Some(culprit);
    Ok(Some(finding))
}

/// What triggers the failure, and a flag that avoids it.
fn avoidance(
    timeline: &Timeline,
    goal: &SameFailure,
    culprit: usize,
) -> Result<(Dependence, Option<String>)> {
    let Timeline { session, job, .. } = timeline;
    // One run that passes proves nothing about a flaky failure.
    if goal.stage.tries > 1 {
        return Ok(Default::default());
    }
    let dependence = limits::dependence(timeline, culprit, |limit| {
        goal.verdict(&session.compile(&job.compiler.limited(*limit), &job.input)?)
    })?;
    if dependence.needs_no_optional_pass {
        return Ok((dependence, None));
    }
    let works = |compiler: &Compiler| Ok(session.compile(compiler, &job.input)?.success());
    let avoidable = dependence.trigger.unwrap_or(culprit);
    let workaround = workaround::find(timeline, avoidable, dependence.good_limit, works)?;
    Ok((dependence, workaround))
}
