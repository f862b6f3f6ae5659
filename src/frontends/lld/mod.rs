//! Finds the module that a link fails on, among those that LTO saves when it is asked to.

mod inputs;
mod shrink;

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use interestingness::{Failure, Invocation, Kind, Tool, Toolchain, find_program};
use walkdir::WalkDir;

use super::alike::{Candidate, Symptoms, found};
use super::runs::refuse_diagnostic;
use crate::case::{AnyBug, Capture, Case, Established, Found, Frontend};
use crate::report::{Origin, Phase};
use crate::trouble::{Explain, Result};
pub use inputs::members;

/// Beyond these, trying modules one by one takes longer than reducing the link.
const MOST_SNAPSHOTS: usize = 64;
/// Errors that no module is at fault for.
const OF_SYMBOLS: [&str; 4] =
    ["undefined symbol", "undefined reference", "duplicate symbol", "multiple definition"];

/// A module as one part of LTO got it.
struct Snapshot {
    path: PathBuf,
    /// `None` for code generation.
    pipeline: Option<&'static str>,
}

pub struct Lld;

impl Frontend for Lld {
    fn recognises(&self, command: &Invocation) -> bool {
        command.tool == Some(Tool::Linker)
    }

    fn failing_case(&self, command: &Invocation, capture: &Capture) -> Established<Found> {
        in_link(capture, command)
    }
}

fn in_link(capture: &Capture, typed: &Invocation) -> Established<Found> {
    let link = typed.with_program(find_program(typed.program().as_ref())?).link_alone();
    let [save, one_thread] = match link.lto_plugin() {
        Some(_) => ["-plugin-opt=save-temps", "-plugin-opt=jobs=1"],
        None => ["--save-temps", "--thinlto-jobs=1"],
    };
    let (mut last, is_any_failure) = (None, capture.cx.request.pattern.is_none());
    // Two threads that fail at once garble each other's messages.
    for threads in [None, Some(one_thread)] {
        capture.cx.note("linking");
        let folder = capture.cx.new_folder()?;
        let saving = inputs::mirrored(&link, &folder)?.and([save]).and(threads);
        let saving = saving.and(["-o".as_ref(), folder.join("out").as_os_str()]);
        let run = capture.cx.exec(&saving.command(), &capture.cx.options())?;
        let Some(failure) = established!(capture.cx.failure_of(&run)) else { continue };
        if is_any_failure && OF_SYMBOLS.iter().any(|it| run.printed().contains(it)) {
            established!(refuse_diagnostic(&failure, &run));
        }
        let toolchain =
            capture.cx.llvm.clone().or_else(|| toolchain_of(&link)).with_context(|| {
                format!(
                    "{} fails, but not in an LLVM that can be found:\n{}",
                    link.plain_name(),
                    run.excerpt()
                )
            })?;
        let snapshots = snapshots(&folder, &failure);
        let found = search(capture, &link, &toolchain, &snapshots, &failure)?;
        let is_final = found.is_some() || snapshots.iter().all(|it| it.pipeline != Some("thinlto"));
        last = Some((run, failure, toolchain, found));
        if is_final {
            break;
        }
    }
    let Some((run, failure, toolchain, alike)) = last else {
        answer!(DoesNotFail, "the link does not fail");
    };
    let (phase, bug) = match alike {
        Some(alike) => alike,
        None => {
            if is_any_failure {
                established!(refuse_diagnostic(&failure, &run));
            }
            (Phase::Link, shrink::under_linker(capture, &link, &toolchain, &failure)?)
        }
    };
    let flavor = link.retaining(|name| name == "flavor").and(["--version"]);
    let origin = Origin {
        compiler: capture.cx.first_line(&flavor.command())?,
        command: typed.lossy_words(),
        source: source_of(&bug.subject().case.input.bytes),
        target: None,
        phase,
        failure: failure.summary(),
    };
    Ok(Ok(found(Ok(bug), (failure, run), origin, typed)))
}

fn toolchain_of(link: &Invocation) -> Option<Toolchain> {
    if let Some(plugin) = link.lto_plugin() {
        return Toolchain::find(plugin.canonicalize().ok()?.parent()?.parent()?.as_os_str()).ok();
    }
    // rustc keeps its lld in SYSROOT/lib/rustlib/HOST/bin.
    match link.program().ancestors().find(|it| it.ends_with("lib/rustlib")) {
        Some(rustlib) => Toolchain::of_sysroot(rustlib.parent()?.parent()?.to_owned()),
        None => Toolchain::of_program(link.program()),
    }
}

/// The likeliest first: those with the function that failed, then those that LTO got no further
/// with, then the newest.
fn snapshots(folder: &Path, failure: &Failure) -> Vec<Snapshot> {
    let rank = |file: walkdir::DirEntry| {
        let name = file.file_type().is_file().then_some(file.file_name())?.to_str()?;
        let (stem, pipeline) = match name.strip_suffix(".5.precodegen.bc") {
            Some(stem) => (stem, None),
            None if name == "out.0.2.internalize.bc" => ("out.0", Some("lto")),
            None => (name.strip_suffix(".3.import.bc")?, Some("thinlto")),
        };
        let is_passed =
            pipeline.is_some() && file.path().with_file_name(format!("{stem}.4.opt.bc")).exists();
        let has = |function: &String| {
            fs::read(file.path())
                .is_ok_and(|it| memchr::memmem::find(&it, function.as_bytes()).is_some())
        };
        let lacks_function = !failure.function.as_ref().is_none_or(has);
        let written = Reverse(file.metadata().ok()?.modified().ok()?);
        Some(((lacks_function, is_passed, written), Snapshot { path: file.into_path(), pipeline }))
    };
    let mut ranked: Vec<_> = WalkDir::new(folder).into_iter().flatten().filter_map(rank).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().take(MOST_SNAPSHOTS).map(|(_, snapshot)| snapshot).collect()
}

fn search(
    capture: &Capture,
    link: &Invocation,
    toolchain: &Toolchain,
    snapshots: &[Snapshot],
    failure: &Failure,
) -> Result<Option<(Phase, AnyBug)>> {
    // LTO verifies what it optimises, but not what the backend's own passes make of it. llc does,
    // so its complaint is this bug if it fails as the linker does with its verifier off.
    let symptoms = Symptoms::new(failure, &|| Ok(None));
    for Snapshot { path, pipeline } in snapshots {
        let (phase, flags) = match pipeline {
            Some(pipeline) => (Phase::Optimiser, vec![link.link_as_opt(pipeline)]),
            None => (Phase::Backend, link.link_as_llc().into()),
        };
        let Some(module) = capture.cx.saved_module(toolchain, path)? else { continue };
        let candidates = flags.iter().filter_map(|it| Candidate::of(it, link, toolchain, &module));
        if let Some(bug) = symptoms.first_alike(candidates, Some(toolchain), capture)? {
            return Ok(Some((phase, bug)));
        }
        for flags in
            flags.iter().filter(|_| phase == Phase::Backend && failure.kind != Kind::BrokenIr)
        {
            let [unverified, verified] = [flags.and(["-disable-verify"]), flags.clone()]
                .map(|it| Candidate::of(&it, link, toolchain, &module));
            let Some(alike) = symptoms.first_alike(unverified, Some(toolchain), capture)? else {
                continue;
            };
            let case = verified.map(|it| Case { test: it.test, ..alike.subject().case.clone() });
            let broken = case.map(|it| capture.establish(it)).transpose()?.and_then(Result::ok);
            let broken = broken.filter(|it| it.subject().failure.kind == Kind::BrokenIr);
            return Ok(Some((phase, broken.unwrap_or(alike))));
        }
    }
    Ok(None)
}

/// Full LTO's module is made of all sources, and has a name of its own.
fn source_of(module: &[u8]) -> Option<String> {
    let mut head = module.split(|&byte| byte == b'\n').take(4);
    let name =
        head.find_map(|line| line.strip_prefix(b"source_filename = \"")?.strip_suffix(b"\""));
    name.filter(|name| name != b"ld-temp.o").map(|name| String::from_utf8_lossy(name).into_owned())
}
