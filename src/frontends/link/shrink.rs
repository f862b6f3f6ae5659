//! For a failure that only the linker shows: the fewest inputs and flags, and each input reduced.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use interestingness::{
    Argument, Failure, Format, Invocation, PLACEHOLDER, Strictness, Test, Toolchain, Verdict,
};

use super::super::{Capture, portable};
use super::inputs;
use crate::case::{Case, Input, Subject};
use crate::steps::reduce::shrink_to_file;

/// The subject's input is one of the link's, and its command names the others.
pub fn under_linker(
    capture: &Capture,
    link: &Invocation,
    toolchain: &Toolchain,
    failure: &Failure,
) -> Result<Subject> {
    capture.console.note("opt and llc do not fail like the linker, so its inputs are reduced");
    let folder = capture.new_folder()?;
    let (oracle, output) = (capture.oracle().held_to(failure), folder.join("out"));
    let fails = |link: &Invocation| -> Result<bool> {
        let link = link.and(["-o".as_ref(), output.as_os_str()]);
        let run = capture.exec(&link.command(), &capture.options())?;
        Ok(oracle.judge(&run, Strictness::AcrossBuilds) == Verdict::Shows)
    };
    let if_failing = |new: Invocation, old| anyhow::Ok(if fails(&new)? { new } else { old });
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
    let subject_for = |path: &Path| {
        let mut link = link.writing_nothing();
        let named = link.arguments.iter_mut().filter(|it| it.value() == Some(path.as_os_str()));
        named.for_each(|it| it.set_value(PLACEHOLDER));
        let (input, test) = (Input::read(path)?, Test::Command(link.command()));
        let case = Case { input, test, toolchain: Some(toolchain.clone()) };
        Subject::new(capture.pool, case, capture.request)
    };
    let (last, others) = modules.split_last().context(
        "the link fails without any bitcode file, so there is no IR to reduce. lld's \
         --reproduce=link.tar packs its inputs for a report",
    )?;
    // The last goes first and, as the subject, again at the end.
    for path in [last].into_iter().filter(|_| !others.is_empty()).chain(others) {
        let settings = capture.reduce_settings();
        shrink_to_file(capture.pool, &subject_for(path)?, path, &settings, capture.console)?;
    }
    let subject = subject_for(last)?;
    let verdict = oracle.judge(&subject.first.run, Strictness::AcrossBuilds);
    ensure!(verdict == Verdict::Shows, "the link fails differently from one run to the next");
    Ok(subject)
}
