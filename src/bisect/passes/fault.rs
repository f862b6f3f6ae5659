//! Investigates a compiler that crashes, errs, hangs, runs out of memory or breaks the IR.

use std::time::Duration;

use interestingness::{Expectation, Failure, Kind, Run};

use super::blame::{self, Blame};
use super::compiler::Compiler;
use super::error::Result;
use super::files::Files;
use super::finding::{Conclusion, Finding, Role};
use super::limits::Dependence;
use super::locate::{Location, Traced};
use super::reproducer::Search;
use super::session::Session;
use super::shorten::Goal;
use super::snapshot::Timeline;
use super::stage::Stage;
use super::{Request, limits, listing, unlocated, workaround};
use crate::bisect::search::Verdict;

/// How often a failure that was once missed is tried.
const FLAKY_RUNS: usize = 10;

pub fn investigate(
    session: &Session,
    mut stage: Stage,
    files: &Files,
    request: &Request,
) -> Result<Finding> {
    (session.progress)("tracing the passes");
    let mut traced = Traced::record(session, &stage.job, stage.hangs())?;
    let mut location = traced.locate(&stage, session.timeout);
    let flakiness = flakiness(session, &stage, matches!(location, Location::Vanished))?;
    if flakiness.is_some() {
        stage.tries = if stage.is_costly() { 2 } else { FLAKY_RUNS };
    }
    for _ in 1..stage.tries {
        if matches!(location, Location::Vanished) {
            traced = Traced::record(session, &stage.job, stage.hangs())?;
            location = traced.locate(&stage, session.timeout);
        }
    }
    let mut finding = match location {
        Location::In(at) => {
            let timeline = Timeline::new(session, &stage.job, traced, at, stage.hangs())?;
            match blame::assign(&timeline, &stage, at)? {
                Some(blame) => explain(&timeline, &stage, at, blame, files, request)?,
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
    if let Some(note) = flakiness {
        finding.flaky = true;
        finding.notes.insert(0, note);
    }
    Ok(finding)
}

/// Says how often the unchanged command fails, unless that is always.
fn flakiness(session: &Session, stage: &Stage, was_missed: bool) -> Result<Option<String>> {
    let fails = || Ok(stage.recurs_in(&session.compile(&stage.job.compiler, &stage.job.input)?));
    let is_cheap = !stage.is_costly() && stage.cpu < Duration::from_secs(1);
    let mut runs = if is_cheap || was_missed { 2 } else { 0 };
    let mut failed = session.count_true(runs, fails)?;
    if (failed < runs || was_missed) && !stage.is_costly() {
        failed += session.count_true(FLAKY_RUNS - runs, fails)?;
        runs = FLAKY_RUNS;
    }
    Ok((failed < runs).then(|| {
        format!(
            "The failure is flaky: it came back in {failed} of {runs} runs of the same command."
        )
    }))
}

fn explain(
    timeline: &Timeline,
    stage: &Stage,
    failing: usize,
    blame: Blame,
    files: &Files,
    request: &Request,
) -> Result<Finding> {
    let Timeline { session, job, names, .. } = timeline;
    let describe = |at: usize| names.describe(timeline.execution(at));
    let culprit = describe(blame.culprit);
    (session.progress)(&format!("{} is at fault; making a reproducer", culprit.pass));
    let goal = SameFailure {
        stage,
        breakage: blame.breakage.as_ref(),
        culprit: [&culprit.pass, &culprit.display_name],
    };
    let mut finding =
        Finding::new(Conclusion::Found, blame.breakage.as_ref().unwrap_or(&stage.failure));
    let mut roles = vec![(blame.culprit, Role::Culprit)];
    if failing != blame.culprit {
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
    let (avoidance, handover) = session
        .both(|| avoidance(timeline, &goal, blame.culprit), || search.run(blame.ir.as_deref()))?;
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
        Some(at) if timeline.execution(at).name.ends_with("Instruction Selection") => {
            finding.notes.push("It goes away when instructions are selected as at -O0.".to_owned());
        }
        Some(at) => {
            finding.trigger = Some(describe(at));
            roles.push((at, Role::Trigger));
        }
        None => {}
    }
    if request.list {
        finding.listing = listing::list(timeline, &roles, good_limit)?;
    }
    finding.culprit = Some(culprit);
    Ok(finding)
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

/// The user's failure, or the verifier's complaint about the culprit.
pub struct SameFailure<'a> {
    pub stage: &'a Stage,
    pub breakage: Option<&'a Failure>,
    /// Its command-line and display names.
    pub culprit: [&'a str; 2],
}

impl SameFailure<'_> {
    pub fn verdict(&self, run: &Run) -> Result<Verdict> {
        Ok(match self.is_shown_by(run, false)? {
            true => Verdict::Bad,
            false if run.success() => Verdict::Good,
            false => Verdict::Skip,
        })
    }
}

impl Goal for SameFailure<'_> {
    fn is_shown_by(&self, run: &Run, one_pass: bool) -> Result<bool> {
        if self.stage.recurs_in(run) {
            return Ok(true);
        }
        let Some(seen) = Failure::of(run) else { return Ok(false) };
        if let Some(breakage) = self.breakage {
            let agrees = seen.messages.iter().any(|message| breakage.messages.contains(message));
            return Ok(
                seen.kind == Kind::BrokenIr && (one_pass || agrees || breakage.messages.is_empty())
            );
        }
        // A stack dump names a pass by its tool's convention, or only by the pipeline around it.
        let names_culprit = |pass: &String| self.culprit.iter().any(|name| pass.contains(name));
        Ok(match &self.stage.expectation {
            Expectation::Same(expected)
                if one_pass || seen.pass.as_ref().is_some_and(names_culprit) =>
            {
                expected.same_bug(&Failure { pass: expected.pass.clone(), ..seen })
            }
            _ => false,
        })
    }

    fn tries(&self) -> usize {
        self.stage.tries
    }
}
