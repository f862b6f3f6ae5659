//! Finds the codegen unit that rustc fails on, among the modules that `-Csave-temps` leaves.

use std::collections::BTreeSet;
use std::path::Path;

use interestingness::{Failure, Invocation, Tool, Toolchain, find_program};

use super::alike::{Candidate, OnIr, Symptoms, found};
use super::build;
use super::runs::{doubt_diagnostic, recompiled, refuse_diagnostic};
use crate::case::{Capture, Context, Established, Found, Frontend, Recompiled, Translation};
use crate::files::read;
use crate::report::{Origin, Phase};
use crate::trouble::{Explain, Result};

/// The modules of one unit, latest first: how the file ends, and the pipelines that may read it.
/// Code generation reads the first.
const SNAPSHOTS: [(&str, &[&str]); 4] = [
    ("bc", &[]),
    ("thin-lto-after-import.bc", &["thinlto"]),
    ("lto.after-restriction.bc", &["lto"]),
    ("no-opt.bc", &["default", "thinlto-pre-link", "lto-pre-link"]),
];
const UNIT_MARK: &str = ".rcgu.";
/// Before Rust 1.86, `-O` meant level 2.
const FIRST_WITH_LEVEL_3: u32 = 86;

pub struct Rustc;

impl Frontend for Rustc {
    fn recognises(&self, command: &Invocation) -> bool {
        command.tool == Some(Tool::Rustc)
    }

    fn failing_case(&self, command: &Invocation, capture: &Capture) -> Established<Found> {
        in_command(capture, command)
    }

    fn translate(&self, rustc: &Invocation, has_lines: bool, cx: &Context) -> Result<Translation> {
        let rustc = &cx.located(rustc)?;
        let path = cx.new_folder()?.join("crate.ll");
        let front_end = rustc.without(&[
            "o",
            "out-dir",
            "emit",
            "Ccodegen-units",
            "Cincremental",
            "Clto",
            "Clinker-plugin-lto",
        ]);
        let front_end = front_end
            .and(["-Cno-prepopulate-passes", "-Ccodegen-units=1", "--emit=llvm-ir"])
            .and(has_lines.then_some("-Cdebuginfo=1"))
            .and(["-o".as_ref(), path.as_os_str()]);
        cx.succeed(&front_end.command())?;
        let source = rustc.inputs().next().map(|path| (path.display().to_string(), Vec::new()));
        Ok(Translation {
            module: read(&path)?.into(),
            opts: vec![rustc.rustc_as_opt("default")],
            llc: rustc.rustc_as_llc(),
            libraries: Vec::new(),
            toolchain: toolchain_of(rustc, cx)?,
            command: rustc.clone(),
            compiler: cx.first_line(&rustc.asking("--version"))?,
            sources: Vec::from_iter(source),
        })
    }

    fn recompile(&self, rustc: &Invocation, cx: &Context) -> Result<Recompiled> {
        let run =
            cx.exec(&rustc.saving_temps_in(cx.temp_folder()?.path()).command(), &cx.options())?;
        Ok(recompiled(cx.failure_of(&run)?.map(|it| Some((run, it?)))))
    }
}

fn toolchain_of(rustc: &Invocation, cx: &Context) -> Result<Toolchain> {
    let sysroot = || cx.first_line(&rustc.asking("--print=sysroot"));
    let own = || {
        Toolchain::of_sysroot(sysroot()?.into())
            .context("cannot find rustc's LLVM; name it with --llvm")
    };
    cx.llvm.clone().map_or_else(own, Ok)
}

fn in_command(capture: &Capture, typed: &Invocation) -> Established<Found> {
    let rustc = typed.with_program(find_program(typed.program().as_ref())?);
    let compiler = capture.cx.first_line(&rustc.asking("--version"))?;
    let rustc = with_plain_level(rustc, &compiler);
    let folder = capture.cx.new_folder()?;
    capture.cx.note("compiling");
    let run = capture.cx.exec(&rustc.saving_temps_in(&folder).command(), &capture.cx.options())?;
    let Some(failure) = established!(capture.cx.failure_of(&run)) else {
        ensure!(rustc.inputs().next().is_some(), "the rustc command names no source file");
        answer!(DoesNotFail, "the rustc command does not fail");
    };
    if run.printed().contains("error: linking with `") {
        if capture.is_watching {
            answer!(DoesNotFail, "it is the linker that fails");
        }
        return build::watch(capture, &rustc.saving_temps_in(&folder).command(), Some(typed));
    }
    let toolchain = toolchain_of(&rustc, capture.cx)?;
    let verify = || {
        let verifying = rustc.saving_temps_in(&capture.cx.new_folder()?).and(["-Zverify-llvm-ir"]);
        let verifying = verifying.command().with_env("RUSTC_BOOTSTRAP", "1");
        Ok(Failure::of(&capture.cx.exec(&verifying, &capture.cx.options())?))
    };
    let symptoms = Symptoms::new(&failure, &verify);
    let is_panic = run.printed().contains("internal compiler error");
    let (done, unfinished) = if is_panic { Default::default() } else { units(&folder)? };
    let search = |units| search(capture, &rustc, &toolchain, &folder, units, &symptoms);
    let (mut phase, mut outcome) = search(&unfinished)?;
    // A backend may die with part of its object written.
    if outcome.is_err()
        && !failure.is_diagnostic(&run)
        && let found @ (_, Ok(_)) = search(&done)?
    {
        (phase, outcome) = found;
    }
    if outcome.is_err() {
        established!(refuse_diagnostic(&failure, &run));
    }
    established!(doubt_diagnostic(&failure, &run, capture.cx));
    let origin = Origin {
        compiler,
        command: typed.lossy_words(),
        source: rustc.inputs().last().map(|path| path.to_string_lossy().into_owned()),
        target: None,
        phase,
        failure: failure.summary(),
    };
    Ok(Ok(found(outcome, (failure, run), origin, typed)))
}

/// With the level that `-O` means to the rustc of this `--version`.
fn with_plain_level(rustc: Invocation, version: &str) -> Invocation {
    let minor = version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    let last = rustc.arguments.iter().rfind(|it| ["O", "Copt-level"].contains(&it.name()));
    match last.is_some_and(|it| it.name() == "O") && minor.is_some_and(|it| it < FIRST_WITH_LEVEL_3)
    {
        true => rustc.without(&["O"]).with("-Copt-level=2"),
        false => rustc,
    }
}

fn search(
    capture: &Capture,
    rustc: &Invocation,
    toolchain: &Toolchain,
    folder: &Path,
    units: &[String],
    symptoms: &Symptoms,
) -> Result<(Phase, OnIr)> {
    let mut latest = None;
    for (ending, pipelines) in SNAPSHOTS {
        let phase = if pipelines.is_empty() { Phase::Backend } else { Phase::Optimiser };
        let mut flags: Vec<_> = pipelines.iter().map(|it| rustc.rustc_as_opt(it)).collect();
        // rustc ends its pipelines with a pass that opt's leave out.
        flags.extend(flags.clone().iter().map(|it| it.and(["-enable-merge-functions"])));
        if pipelines.is_empty() {
            // Each function names its features, but those of the module count too.
            let features = rustc.values("Ctarget-feature").map(|it| format!("-mattr={it}"));
            flags = vec![rustc.rustc_as_llc(), rustc.rustc_as_llc().and(features)];
        }
        flags.dedup();
        for unit in units {
            let path = folder.join([unit, UNIT_MARK, ending].concat());
            let Some(module) = capture.cx.saved_module(toolchain, &path)? else { continue };
            let candidates =
                flags.iter().filter_map(|it| Candidate::of(it, rustc, toolchain, &module));
            if let Some(bug) = symptoms.first_alike(candidates, Some(toolchain), capture)? {
                return Ok((phase, Ok(bug)));
            }
            latest.get_or_insert((phase, Err(Some(module))));
        }
    }
    let moved = symptoms.moved.get().cloned().map(Ok);
    let latest = latest.map(|(phase, outcome)| (phase, moved.unwrap_or(outcome)));
    Ok(latest.unwrap_or((Phase::FrontEnd, Err(None))))
}

/// The units that have object code, and those that have only IR.
fn units(folder: &Path) -> Result<(Vec<String>, Vec<String>)> {
    let entries = folder.read_dir().context("cannot list what rustc wrote")?.flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let units: BTreeSet<_> =
        names.filter_map(|name| Some(name.split_once(UNIT_MARK)?.0.to_owned())).collect();
    let is_done = |unit: &str| {
        folder.join([unit, UNIT_MARK, "o"].concat()).metadata().is_ok_and(|it| it.len() > 0)
    };
    Ok(units.into_iter().partition(|unit| is_done(unit)))
}

#[cfg(test)]
mod tests {
    use interestingness::Tool;

    use super::*;

    #[test]
    fn the_plain_flag_means_what_it_meant_in_that_release() {
        let level = |flag, version| {
            with_plain_level(Invocation::of(Tool::Rustc, [flag]), version).opt_level().to_owned()
        };
        assert_eq!(level("-O", "rustc 1.85.1 (4eb161250 2025-03-15)"), "2");
        assert_eq!(level("-O", "rustc 1.86.0"), "3");
        assert_eq!(level("-Copt-level=3", "rustc 1.63.0"), "3");
    }
}
