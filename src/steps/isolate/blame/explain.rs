//! From the execution that fails to the culprit, its trigger, a reproducer and a workaround.

use interestingness::Kind;

use super::{assign, transform, workaround};
use crate::case::{Finding, Pass, Role};
use crate::report::Conclusion;
use crate::steps::isolate::reproducer::goal::SameFailure;
use crate::steps::isolate::reproducer::handover::Search;
use crate::steps::isolate::running::compile::FailingCompile;
use crate::steps::isolate::running::compiler::Compiler;
use crate::steps::isolate::running::files::Files;
use crate::steps::isolate::timeline::limits::{self, Dependence};
use crate::steps::isolate::timeline::snapshot::Timeline;
use crate::steps::isolate::timeline::{listing, narrow};
use crate::trouble::Result;

/// `None` if the blame for execution `failing` cannot be placed.
pub fn explain(
    whole: &Timeline,
    stage: &FailingCompile,
    failing: usize,
    files: &Files,
) -> Result<Option<Finding>> {
    // Blame and the reproducer can do with one function. Limits count in the user's own input.
    let narrow_jobs = narrow::jobs(whole, failing)?;
    let narrowed = narrow::timeline(whole, failing, stage, &narrow_jobs)?;
    let (timeline, fails_at) =
        narrowed.as_ref().map_or((whole, failing), |(narrow, at)| (narrow, *at));
    let Some(blame) = assign::blame(timeline, stage, fails_at)? else { return Ok(None) };
    let Some(at_fault) = narrow::counterpart((timeline, fails_at), blame.culprit, (whole, failing))
    else {
        return Ok(None);
    };

    let Timeline { executor, job, names, .. } = whole;
    let describe = |at: usize| names.describe(whole.execution(at));
    let culprit = describe(at_fault);
    executor.cx.note(format_args!("{} is at fault; making a reproducer", culprit.pass));
    let goal = SameFailure {
        failing: stage,
        breakage: blame.breakage.as_ref(),
        culprit: &[&culprit.pass, &culprit.display_name],
    };
    let mut finding =
        Finding::new(Conclusion::Found, blame.breakage.as_ref().unwrap_or(&stage.failure));
    let mut roles = vec![(at_fault, Role::Culprit)];
    if failing != at_fault {
        // In-process, the last verifier runs outside the pipeline.
        let is_untraced = stage.failure.kind == Kind::BrokenIr
            && stage.failure.pass.as_ref().is_none_or(|pass| pass.to_lowercase().contains("verif"))
            && !whole.execution(failing).is_verifier();
        finding.detector = Some(if is_untraced { Pass::verifier() } else { describe(failing) });
        roles.extend((!is_untraced).then_some((failing, Role::Detector)));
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
        executor.both(|| avoidance(whole, &goal, at_fault), || search.run(blame.ir.as_deref()))?;
    // Silence is measured by the clock, which a busy machine stretches, so it needs a witness.
    let dump_agrees = stage
        .failure
        .pass
        .iter()
        .chain(&stage.failure.frames)
        .any(|place| goal.culprit.iter().any(|name| place.contains(name)));
    let hangs_alone = handover.reproducer.as_ref().is_some_and(|reproducer| reproducer.one_pass);
    if stage.hangs() && blame.breakage.is_none() && !dump_agrees && !hangs_alone {
        return Ok(Some(Finding::new(Conclusion::Slow, &stage.failure).noting(format!(
            "{} is the slowest pass seen, but alone it ends within --timeout. Try a longer one.",
            culprit.pass
        ))));
    }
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
    // Finding the start of a loop takes dozens of compiles, each of the whole module.
    let is_too_slow = stage.hangs() && narrowed.is_some();
    if is_too_slow {
        finding.notes.push(
            "The module is large, so the pass's transforms were not searched. To have them \
             searched, run bisect-pass with the reproducer."
                .to_owned(),
        );
    } else if stage.tries == 1 {
        let judge = |compiler: &Compiler| Ok(goal.mark(&executor.compile(compiler, &job.input)?));
        finding.transform = transform::find(whole, at_fault, stage.is_costly(), &judge)?;
    }
    if executor.lists {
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
    let Timeline { executor, job, .. } = timeline;
    // One run that passes proves nothing about a flaky failure.
    if goal.failing.tries > 1 {
        return Ok(Default::default());
    }
    let dependence = limits::dependence(timeline, culprit, |limit| {
        Ok(goal.mark(&executor.compile(&job.compiler.limited(*limit), &job.input)?))
    })?;
    if dependence.needs_no_optional_pass {
        return Ok((dependence, None));
    }
    let works = |compiler: &Compiler| Ok(executor.compile(compiler, &job.input)?.success());
    let avoidable = Vec::from_iter(dependence.trigger.into_iter().chain([culprit]));
    let workaround = workaround::find(timeline, &avoidable, dependence.good_limit, works)?;
    Ok((dependence, workaround))
}
