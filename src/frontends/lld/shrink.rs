//! For a failure that only the linker shows: the fewest inputs and flags, and each input reduced.

use std::fs;
use std::path::Path;

use interestingness::{
    Argument, Failure, Format, Invocation, PLACEHOLDER, Strictness, Test, Toolchain, Verdict,
};

use super::inputs;
use crate::case::{AnyBug, Capture, Case, Input};
use crate::frontends::alike::portable;
use crate::trouble::{Explain, Result, Trouble};

const VARIES: &str = "the link fails differently from one run to the next";

/// The bug's input is one of the link's, and its command names the others.
pub fn under_linker(
    capture: &Capture,
    link: &Invocation,
    toolchain: &Toolchain,
    failure: &Failure,
) -> Result<AnyBug> {
    capture.cx.note("opt and llc do not fail like the linker, so its inputs are reduced");
    let folder = capture.cx.new_folder()?;
    let (oracle, output) = (capture.cx.oracle().held_to(failure), folder.join("out"));
    let fails = |link: &Invocation| -> Result<bool> {
        let link = link.and(["-o".as_ref(), output.as_os_str()]);
        let run = capture.cx.exec(&link.command(), &capture.cx.options())?;
        Ok(oracle.judge(&run, Strictness::AcrossBuilds) == Verdict::Shows)
    };
    let if_failing = |new: Invocation, old| Ok::<_, Trouble>(if fails(&new)? { new } else { old });
    let fewest = |link: Invocation| {
        let start = link.retaining(|name| name == "flavor");
        let keeping = |kept: &[Argument]| link.with_arguments([&start.arguments, kept].concat());
        let kept =
            reducers::minimize(link.without(&["flavor"]).arguments, |it| fails(&keeping(it)));
        kept.map(|kept| keeping(&kept))
    };
    // In a shared library, code is alive without the system's start files.
    let shared = link.without(&["pie", "static", "dynamic-linker"]).and(["-shared"]);
    let link = fewest(if_failing(shared, link.clone())?)?;
    let link = fewest(if_failing(inputs::unpacked(&link, &folder)?, link)?)?;

    let mut link = inputs::copied(&link, &folder)?;
    link = portable(&link, &link);
    let is_bitcode =
        |path: &&Path| fs::read(path).is_ok_and(|it| Format::detect(&it) == Format::Bitcode);
    let modules: Vec<_> = link.inputs().filter(is_bitcode).collect();
    let bug_in = |path: &Path| {
        let mut link = link.writing_nothing();
        let named = link.arguments.iter_mut().filter(|it| it.value() == Some(path.as_os_str()));
        named.for_each(|it| it.set_value(PLACEHOLDER));
        let (input, test) = (Input::read(path)?, Test::Command(link.command()));
        let case = Case { input, test, toolchain: Some(toolchain.clone()) };
        capture.establish(case)?.ok().context(VARIES)
    };
    let (last, others) = modules.split_last().context(
        "the link fails without any bitcode file, so there is no IR to reduce. lld's \
         --reproduce=link.tar packs its inputs for a report",
    )?;
    // The last goes first and, as the bug's input, again at the end.
    for path in [last].into_iter().filter(|_| !others.is_empty()).chain(others) {
        (capture.reduce)(&*bug_in(path)?, path, capture.cx)?;
    }
    let bug = bug_in(last)?;
    let verdict = oracle.judge(&bug.subject().first.run, Strictness::AcrossBuilds);
    ensure!(verdict == Verdict::Shows, "{VARIES}");
    Ok(bug)
}
