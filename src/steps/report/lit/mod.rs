//! The lit tests: they must show the bug, and they check for a good LLVM's output where they can.

mod machine;
mod restyle;

use std::sync::atomic::AtomicU64;

use interestingness::{Ending, Format, Invocation, Options, Test, Tool, Toolchain};

use super::confirm::{CONFIRMATIONS, TRIES_WHEN_FLAKY};
use super::draft::Draft;
use super::scrubbed_case::ScrubbedCase;
use super::versions::result_on;
use crate::bisection::Mark;
use crate::case::{AnyBug, Attempt, Bug, Capture, Checked, Subject};
use crate::report::{CheckedTest, Printed};
use crate::steps::reduce::Settings;
use crate::trouble::{Explain, Result, Trouble};
pub use restyle::PARTIAL_PIPELINE;

/// Gives the test's own bytes to the compiler, and keeps the symbolized backtrace.
pub fn try_lit_test(draft: &mut Draft) -> Result<()> {
    let text = plain_test(draft, &draft.case)?;
    let text = text.context("the command has a line break, which a RUN line cannot")?;
    let bug = draft.bug().clone();
    let times = if bug.subject().failure.is_runaway() { 1 } else { TRIES_WHEN_FLAKY };
    let Checked { result, run } = run_on(draft, &*bug, &text, times)?;
    ensure!(
        result.verdict(None) == Mark::Bad,
        "the failure does not recur on the module as lit would give it"
    );
    // A compiler that is stopped may not get to the end of its dump.
    draft.files.printed =
        run.map(|it| Printed::of(&it, draft.scrubber)).filter(|it| !it.backtrace.is_empty());
    Ok(())
}

/// Writes the tests that a maintainer would commit. `whole` is the bug before reduction, and `good`
/// are the LLVMs that pass the reproducer, the best last.
pub fn finish(
    draft: &mut Draft,
    whole: &dyn Bug,
    good: &[&Toolchain],
    (capture, settings): (&Capture, &Settings),
) -> Result<()> {
    let (own, scrubber, cx) = (draft.case.clone(), draft.scrubber, draft.cx);
    let scrubbed =
        |bug: AnyBug| ScrubbedCase::new(&bug, &bug.subject().case.input.bytes, scrubber, cx);
    let is_free =
        own.is_tested && draft.is_reduced() && draft.files.tries == 1 && own.bug.tolerates_edits();
    let mut forms = vec![own.clone()];
    if is_free && own.bug.subject().case.input.format == Format::Text {
        let case = &whole.subject().case;
        let culprit = draft.report().culprit.as_ref().map_or("", |it| &it.pass);
        let whole = (whole, &cx.as_text(case, &case.input.bytes)?[..]);
        let restyled = scrubbed(restyle::restyle(&own.bug, whole, culprit, scrubber)?)?;
        if !AnyBug::ptr_eq(&restyled.bug, &own.bug) && is_fixed_in(&restyled, good)? {
            forms.insert(0, restyled);
        }
    }
    draft.files.tests = Vec::from_iter(best_test(draft, &forms, good)?);
    if is_free && own.format() == Format::Text && draft.reproducer().is_some_and(machine::is_on_mir)
    {
        let Some(on_mir) = machine::on_mir(&*forms[0].bug, capture, settings)? else {
            return Ok(());
        };
        let on_mir = scrubbed(on_mir)?;
        if is_fixed_in(&on_mir, good)? {
            let test = best_test(draft, &[on_mir], good)?;
            draft.files.tests.extend(test);
        } else {
            draft.note("An LLVM that passes the IR still fails on the MIR that the culprit gets, so the fix may lie in an earlier pass, which makes that instruction.");
        }
    }
    Ok(())
}

/// False if the best of the `good` LLVMs that read `form` fails on it, as the test then would.
fn is_fixed_in(form: &ScrubbedCase, good: &[&Toolchain]) -> Result<bool> {
    for llvm in good.iter().rev() {
        let result = result_on(&*form.bug, llvm, 1)?;
        if !result.is_unread() {
            return Ok(result.verdict(None) == Mark::Good);
        }
    }
    Ok(true)
}

/// The name and text of a test on the first of `forms` that has CHECK lines, or else on the first.
fn best_test(
    draft: &mut Draft,
    forms: &[ScrubbedCase],
    good: &[&Toolchain],
) -> Result<Option<(String, Vec<u8>)>> {
    let checked = forms.iter().flat_map(|form| good.iter().rev().map(move |it| (form, Some(*it))));
    for (form, good) in checked.chain(forms.iter().map(|form| (form, None))) {
        let text = match good {
            Some(good) => checked_test(draft, form, good)?,
            None => plain_test(draft, form)?,
        };
        let Some(text) = text.filter(|_| form.is_tested) else { continue };
        // Comments move what LLVM allocates, and some crashes depend on that.
        let is_steady =
            form.bug.subject().failure.is_runaway() || AnyBug::ptr_eq(&form.bug, draft.bug());
        let mut runs = (0..if is_steady { 0 } else { CONFIRMATIONS })
            .map(|_| Ok::<_, Trouble>(run_on(draft, &*form.bug, &text, 1)?.result.verdict(None)));
        if runs.find(|it| !matches!(it, Ok(Mark::Bad))).transpose()?.is_none() {
            return Ok(Some((format!("test.{}", form.format().extension()), text)));
        }
    }
    Ok(None)
}

fn run_on(draft: &mut Draft, bug: &dyn Bug, text: &[u8], times: usize) -> Result<Checked> {
    let (Subject { case, limits, .. }, runs) = (bug.subject(), AtomicU64::new(0));
    let attempt = Attempt {
        test: &case.test,
        toolchain: None,
        module: Some(text),
        timeout: Some(limits.timeout),
        cancel: None,
        log: None,
    };
    let checked = bug.check().repeat(&attempt, (times, None), &runs)?.ok_or(Trouble::Interrupted);
    draft.tests += runs.into_inner();
    checked
}

fn plain_test(draft: &Draft, form: &ScrubbedCase) -> Result<Option<Vec<u8>>> {
    let lit = draft.evidence_of(form)?.lit;
    Ok(lit.map(|it| it.text(&draft.report().title, &form.text, form.format())))
}

/// `None` unless the bug is in opt or llc, and `good` prints its functions.
fn checked_test(draft: &Draft, form: &ScrubbedCase, good: &Toolchain) -> Result<Option<Vec<u8>>> {
    let Some(compiler) = draft.evidence_of(form)?.checked_by else { return Ok(None) };
    let Some(flags) = printing(&compiler) else { return Ok(None) };
    let Some(test) = Test::on_toolchain(&flags.on_candidate("output"), good) else {
        return Ok(None);
    };
    let options = Options { want_output: true, ..Options::timeout(Test::COMPILER_TIMEOUT) };
    let run = draft.cx.pool.run(&test, &form.text, &options)?;
    let Some(output) = run.output.as_ref().filter(|_| run.success()) else { return Ok(None) };
    let Subject { first, limits, .. } = form.bug.subject();
    let test = CheckedTest {
        flags: &flags,
        needs_object: compiler.value("filetype") == Some("obj"),
        time_limit: (first.run.ending == Ending::TimedOut).then_some(limits.timeout),
        title: &draft.report().title,
        version: good.version().unwrap_or("unknown"),
    };
    Ok(test.text(&form.text, output, draft.scrubber))
}

/// The command with no files, as it prints text that FileCheck can read.
fn printing(compiler: &Invocation) -> Option<Invocation> {
    let flags = compiler.without_files().without(&["disable-output", "filetype"]);
    match flags.tool? {
        _ if flags.is_wrapped() || flags.named_files().iter().any(|it| it != flags.program()) => {
            None
        }
        Tool::Opt => Some(flags.with("-S")),
        Tool::Llc => Some(flags),
        _ => None,
    }
}
