//! What the other installed LLVMs make of the bug. A version is bad only if `run.sh` shows the bug
//! on it, and good only if `run.sh` does not, and it gets the original right too.

use std::sync::atomic::AtomicU64;

use interestingness::{Kind, Test, Toolchain};
use rayon::prelude::*;

use super::confirm::script_status;
use super::draft::Draft;
use super::lit::with_checks;
use crate::bisection::Mark;
use crate::case::{AnyBug, Bug, Check, Checked, Recompiled, Source, Subject, TestResult};
use crate::report::Milestone;
use crate::steps::versions::{Row, Sought, Survey, bin, installed_for};
use crate::trouble::{Result, Trouble};

pub fn survey(draft: &mut Draft, original: &AnyBug, source: Option<&Source>) -> Result<()> {
    let (bug, cx) = (draft.bug().clone(), draft.cx);
    let Subject { case, failure, first, .. } = bug.subject();
    let (own, check) = (bug.subject().failing_llvm(), bug.check());
    let names_compiler = case.test.tool().is_some() || matches!(case.test, Test::InProcess(..));
    let mut all = if names_compiler { installed_for(&case.test) } else { Vec::new() };
    if let Some(own) = own.as_ref().filter(|own| !all.contains(own)) {
        all.insert(all.partition_point(|it| it.major() <= own.major()), own.clone());
    }
    cx.note("trying the other installed LLVMs");
    let known =
        Checked { result: TestResult::Shows(failure.clone()), run: Some(first.run.clone()) };
    let sought = Sought {
        module: Some(draft.case.file().1),
        named: own.clone().map(|own| (own, Some(known))),
        ..sought(&*bug, &*check, draft.files.tries)
    };
    let Survey { mut rows, tests, .. } =
        sought.survey(all, cx)?.map_err(|it| Trouble::Unable(it.reason().into()))?;
    let (repeat, good) =
        (draft.files.tries, rows.par_iter_mut().filter(|row| row.verdict == Mark::Good));
    cx.threads(cx.jobs)?.install(|| {
        good.try_for_each(|row| {
            if let Some(doubt) = doubt_on_original(&row.toolchain, &**original, source, repeat)? {
                (row.verdict, row.reason) =
                    (Mark::Skip, format!("passes the reproducer, but {doubt}"));
            }
            Ok::<_, Trouble>(())
        })
    })?;
    let is_other = |row: &Row| row.verdict == Mark::Bad && Some(&row.toolchain) != own.as_ref();
    draft.files.other_runs =
        rows.iter().filter(|row| is_other(row)).filter_map(|row| row.run.clone()).collect();
    draft.tests += tests;
    draft.publish()?;

    // run.sh counts CPU time as we do, and each hang would cost its whole limit again.
    let is_timed = matches!(failure.kind, Kind::Hang | Kind::Slow);
    for row in rows.iter_mut().filter(|row| is_other(row) && !is_timed) {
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
    draft.files.checked_test = with_checks(draft, &rows)?;
    ensure!(names_compiler, "the test names its own compiler, so no other was tried");
    Ok(())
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
    original: &dyn Bug,
    source: Option<&Source>,
    repeat: usize,
) -> Result<Option<String>> {
    for left in (0..repeat).rev() {
        match source.map_or(Ok(Recompiled::Unknown), |it| it.under(toolchain))? {
            Recompiled::Succeeds if left == 0 => return Ok(None),
            Recompiled::Succeeds => {}
            Recompiled::Fails(it) => {
                return Ok(Some(format!("on the original source: {}", it.summary())));
            }
            Recompiled::Unknown => break,
        }
    }
    let result =
        sought(original, &*original.check(), repeat).on(toolchain, &[], &AtomicU64::new(0))?.result;
    Ok((result.verdict(None) != Mark::Good)
        .then(|| format!("on the original module: {}", result.reason(None))))
}
