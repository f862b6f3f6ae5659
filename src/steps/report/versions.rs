//! What the other installed LLVMs make of the bug. A version is bad only if `run.sh` shows the bug
//! on it, where it takes that script's command at all. It is good only if `run.sh` does not, and it
//! gets the original right too.

use std::sync::atomic::AtomicU64;

use interestingness::{Kind, Test, Toolchain};
use rayon::prelude::*;

use super::confirm::{confirm, script_status};
use super::draft::Draft;
use super::spelling;
use crate::bisection::Mark;
use crate::case::{AnyBug, Bug, Check, Checked, Context, Recompiled, Source, Subject, TestResult};
use crate::report::{Milestone, Scrubber};
use crate::steps::versions::{Row, Sought, Survey, bin, in_its_words, installed_for};
use crate::trouble::{Result, Trouble};

#[derive(Default)]
pub struct Versions {
    /// Those whose output a test may expect, the best last.
    pub passing: Vec<Toolchain>,
    /// The newest that fails on the original alike, if it has a fix for the reproducer's variant.
    pub still_failing: Option<Toolchain>,
}

/// Why a version that passes the reproducer is not good.
struct Doubt {
    reason: String,
    fails_alike: bool,
}

pub fn survey(
    draft: &mut Draft,
    (original, source): (&AnyBug, Option<&Source>),
    versions: &mut Versions,
) -> Result<()> {
    let (cx, scrubber) = (draft.cx, draft.scrubber);
    cx.note("trying the other installed LLVMs");
    let mut rows = first_rows(draft)?;
    if draft.report().confirmed
        && draft.is_reduced()
        && let Some(older) = respelled(draft, &rows)?
    {
        draft.adopt(Some(older))?;
        confirm(draft)?;
        rows = first_rows(draft)?;
    }
    let (bug, repeat) = (draft.bug().clone(), draft.files.tries);
    let (own, kind) = (bug.subject().failing_llvm(), bug.subject().failure.kind);
    let check = |row: &mut Row| {
        let doubt = doubt_on_original(&row.toolchain, original, source, repeat, (scrubber, cx))?;
        let Some(Doubt { reason, fails_alike }) = doubt else { return Ok(None) };
        (row.verdict, row.reason) = (Mark::Skip, format!("passes the reproducer, but {reason}"));
        Ok(fails_alike.then(|| row.toolchain.clone()))
    };
    let own_major = own.as_ref().map(Toolchain::major);
    let is_later =
        |row: &&Row| row.verdict == Mark::Good && Some(row.toolchain.major()) > own_major;
    let later: Vec<_> = rows.iter().filter(is_later).map(|row| row.toolchain.clone()).collect();
    let good = rows.par_iter_mut().filter(|row| row.verdict == Mark::Good);
    let alike: Vec<_> = cx.threads(cx.jobs)?.install(|| good.map(check).collect::<Result<_>>())?;
    let is_other = |row: &Row| row.verdict == Mark::Bad && Some(&row.toolchain) != own.as_ref();
    draft.files.other_runs =
        rows.iter().filter(|row| is_other(row)).filter_map(|row| row.run.clone()).collect();
    draft.publish()?;

    // run.sh counts CPU time as we do, and each hang would cost its whole limit again.
    let is_timed = matches!(kind, Kind::Hang | Kind::Slow);
    for row in rows.iter_mut().filter(|row| is_other(row) && !is_timed && !row.is_respelled) {
        let status = bin(&row.toolchain).map(|bin| script_status(draft, Some(bin))).transpose()?;
        if status.flatten() != Some(0) {
            row.verdict = Mark::Skip;
            row.reason += "; run.sh does not show that this is the same bug";
        }
    }
    let good = rows.iter().rfind(|row| row.verdict == Mark::Good);
    if let Some((good, bin)) = good.and_then(|row| Some((&row.toolchain, bin(&row.toolchain)?)))
        && script_status(draft, Some(bin))? == Some(0)
    {
        draft.miss(
            Milestone::Confirm,
            &format!("run.sh also shows a bug on {good}, which has none"),
        );
    }
    draft.set_versions(&rows);
    let newest_bad =
        rows.iter().rfind(|row| row.verdict == Mark::Bad).map(|it| it.toolchain.major());
    let good = rows.into_iter().filter(|row| row.verdict == Mark::Good).map(|row| row.toolchain);
    // A later LLVM that has another bug in the original still has the fix for this one.
    let mut passing: Vec<_> = good.collect();
    passing.sort_by_key(|it| (it.major(), !it.is_rustc()));
    let others = later.into_iter().filter(|it| !passing.contains(it)).collect::<Vec<_>>();
    passing.splice(0..0, others);
    *versions = Versions {
        passing,
        still_failing: alike.into_iter().flatten().rfind(|it| Some(it.major()) > newest_bad),
    };
    ensure!(names_compiler(&*bug), "the test names its own compiler, so no other was tried");
    Ok(())
}

fn names_compiler(bug: &dyn Bug) -> bool {
    let test = &bug.subject().case.test;
    test.tool().is_some() || matches!(test, Test::InProcess(..))
}

/// What each LLVM makes of the reproducer.
fn first_rows(draft: &mut Draft) -> Result<Vec<Row>> {
    let bug = draft.bug().clone();
    let Subject { case, failure, first, .. } = bug.subject();
    let (own, check) = (bug.subject().failing_llvm(), bug.check());
    let mut all = if names_compiler(&*bug) { installed_for(&case.test) } else { Vec::new() };
    if let Some(own) = own.as_ref().filter(|own| !all.contains(own)) {
        all.insert(all.partition_point(|it| it.major() <= own.major()), own.clone());
    }
    let known =
        Checked { result: TestResult::Shows(failure.clone()), run: Some(first.run.clone()) };
    let sought = Sought {
        module: Some(draft.case.file().1),
        named: own.map(|own| (own, Some(known))),
        ..sought(&*bug, &*check, draft.files.tries)
    };
    let Survey { rows, tests, .. } =
        sought.survey(all, draft.cx)?.map_err(|it| Trouble::Unable(it.reason().into()))?;
    draft.tests += tests;
    Ok(rows)
}

/// The bug in words that more of the LLVMs in `rows` take, if there are such.
fn respelled(draft: &Draft, rows: &[Row]) -> Result<Option<AnyBug>> {
    let mut best = None::<AnyBug>;
    for Row { toolchain, .. } in rows.iter().rev().filter(|it| it.is_unread || it.is_respelled) {
        let bug = best.clone().unwrap_or(draft.bug().clone());
        let Subject { case, .. } = bug.subject();
        let (Some((compiler, _)), true) =
            (bug.compilers().into_iter().next(), case.input.format.is_llvm())
        else {
            break;
        };
        let Some(text) = spelling::readable_by(toolchain, &case.input.bytes, draft.cx)? else {
            continue;
        };
        let is_same_text = text == case.input.bytes;
        for command in spelling::commands(&compiler).into_iter().skip(usize::from(is_same_text)) {
            let Some(older) = bug.assumed_on(&text)?.under(0, &command)? else { continue };
            let seen = result_on(&*older, toolchain, 1)?;
            let is_respelled = in_its_words(&older.subject().case.test, toolchain).is_some();
            if !is_respelled && seen.verdict(Some(&older.subject().failure)) != Mark::Skip {
                best = Some(older.clone());
                break;
            }
        }
    }
    Ok(best)
}

/// What `toolchain` makes of the bug's own input, in up to `repeat` runs.
pub fn result_on(bug: &dyn Bug, toolchain: &Toolchain, repeat: usize) -> Result<TestResult> {
    Ok(sought(bug, &*bug.check(), repeat).on(toolchain, &[], &AtomicU64::new(0))?.result)
}

fn sought<'a>(bug: &'a dyn Bug, check: &'a dyn Check, repeat: usize) -> Sought<'a> {
    let Subject { case, limits, .. } = bug.subject();
    let (module, timeout) = (Some(&case.input.bytes[..]), Some(limits.timeout));
    Sought {
        check,
        test: &case.test,
        module,
        named: None,
        is_fix: false,
        timeout,
        repeat,
        is_steady: repeat == 1,
    }
}

/// A reduced module often shows only one of the ways to reach a bug.
fn doubt_on_original(
    toolchain: &Toolchain,
    original: &AnyBug,
    source: Option<&Source>,
    repeat: usize,
    (scrubber, cx): (&Scrubber, &Context),
) -> Result<Option<Doubt>> {
    let Subject { case, failure, .. } = original.subject();
    for left in (0..repeat).rev() {
        match source.map_or(Ok(Recompiled::Unknown), |it| it.under(toolchain))? {
            Recompiled::Succeeds if left == 0 => return Ok(None),
            Recompiled::Succeeds => {}
            Recompiled::Fails(it) => {
                let reason = format!("on the original source: {}", it.summary());
                return Ok(Some(Doubt {
                    reason,
                    fails_alike: failure.same_bug_across_builds(&it),
                }));
            }
            Recompiled::Unknown => break,
        }
    }
    let on = |bug: &dyn Bug| result_on(bug, toolchain, repeat);
    let mut result = on(&**original)?;
    if result.is_unread() && case.input.format.is_llvm() {
        let text = cx.as_text(case, &case.input.bytes)?;
        let older =
            spelling::readable_by(toolchain, &text, cx)?.filter(|it| *it != case.input.bytes);
        if let Some(older) = older.map(|it| original.on(&it, scrubber)).transpose()?.flatten() {
            result = on(&*older)?;
        }
    }
    let reason = format!("on the original module: {}", result.reason(None));
    let fails_alike = result.verdict(Some(failure)) == Mark::Bad;
    Ok((result.verdict(None) != Mark::Good).then_some(Doubt { reason, fails_alike }))
}
