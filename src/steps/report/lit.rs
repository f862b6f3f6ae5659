//! The lit test: it must show the bug, and it checks for a good LLVM's output where it can.

use std::sync::atomic::AtomicU64;

use interestingness::{Invocation, Options, Test, Tool};

use super::confirm::TRIES_WHEN_FLAKY;
use super::draft::Draft;
use crate::bisection::Mark;
use crate::case::{Attempt, Checked, Subject};
use crate::report::{Printed, checked_test};
use crate::steps::versions::Row;
use crate::trouble::{Explain, Result, Trouble};

/// Gives the test's own bytes to the compiler, and keeps the symbolized backtrace.
pub fn try_lit_test(draft: &mut Draft) -> Result<()> {
    let lit =
        draft.evidence()?.lit.context("the command has a line break, which a RUN line cannot")?;
    let (bug, text, runs) = (
        draft.bug().clone(),
        lit.text(&draft.report().title, draft.text(), draft.case.format()),
        AtomicU64::new(0),
    );
    let Subject { case, failure, limits, .. } = bug.subject();
    let timeout = Some(limits.timeout);
    let attempt = Attempt {
        test: &case.test,
        toolchain: None,
        module: Some(&text),
        timeout,
        cancel: None,
        log: None,
    };
    let times = if failure.is_runaway() { 1 } else { TRIES_WHEN_FLAKY };
    let Checked { result, run } =
        bug.check().repeat(&attempt, (times, None), &runs)?.ok_or(Trouble::Interrupted)?;
    draft.tests += runs.into_inner();
    ensure!(
        result.verdict(None) == Mark::Bad,
        "the failure does not recur on the module as lit would give it"
    );
    // A compiler that is stopped may not get to the end of its dump.
    draft.files.printed =
        run.map(|it| Printed::of(&it, draft.scrubber)).filter(|it| !it.backtrace.is_empty());
    Ok(())
}

/// `None` unless the bug is in opt or llc and one of `versions` is good.
pub fn with_checks(draft: &Draft, versions: &[Row]) -> Result<Option<Vec<u8>>> {
    let good = versions.iter().filter(|row| row.verdict == Mark::Good).map(|row| &row.toolchain);
    let good = good.max_by_key(|it| (it.major(), !it.is_rustc()));
    let flags = draft.evidence()?.checked_by.and_then(printing);
    let Some((good, flags)) = good.zip(flags) else { return Ok(None) };
    let Some(test) = Test::on_toolchain(&flags.on_candidate("output"), good) else {
        return Ok(None);
    };
    let options = Options { want_output: true, ..Options::timeout(Test::COMPILER_TIMEOUT) };
    let run = draft.cx.pool.run(&test, draft.text(), &options)?;
    let Some(output) = run.output.as_ref().filter(|_| run.success()) else { return Ok(None) };
    let (title, version) = (&draft.report().title, good.version().unwrap_or("unknown"));
    let title = format!("{title}\n; The checks are the output of LLVM {version}.");
    Ok(checked_test(&flags, &title, draft.text(), output, draft.scrubber))
}

/// The command with no files, as it prints text that FileCheck can read.
fn printing(compiler: Invocation) -> Option<Invocation> {
    let flags = compiler.without_files().without(&["disable-output", "filetype"]);
    match flags.tool? {
        _ if flags.is_wrapped() || flags.named_files().iter().any(|it| it != flags.program()) => {
            None
        }
        Tool::Opt => Some(flags.with("-S")),
        Tool::Llc if ["run-pass", "stop-after", "stop-before"].iter().all(|it| !flags.has(it)) => {
            Some(flags)
        }
        _ => None,
    }
}
