//! Finds the codegen unit that rustc fails on, among the modules that `-Csave-temps` leaves.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use interestingness::{Failure, Invocation, Toolchain, find_program};

use super::{
    Candidate, Capture, Captured, Outcome, Symptoms, build, is_diagnostic, refuse_diagnostic,
};
use crate::case::DoesNotFail;
use crate::report::{Origin, Phase};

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

pub fn capture(capture: &Capture, typed: &Invocation) -> Result<Captured> {
    let rustc = typed.with_program(find_program(typed.program().as_ref())?);
    let compiler = capture.first_line(&rustc.asking("--version"))?;
    let rustc = with_plain_level(rustc, &compiler);
    let folder = capture.new_folder()?;
    capture.console.note("compiling");
    let run = capture.exec(&rustc.saving_temps_in(&folder).command(), &capture.options())?;
    let Some(failure) = capture.failure_of(&run)? else {
        bail!(DoesNotFail("the rustc command does not fail".into()));
    };
    if run.printed().contains("error: linking with `") {
        ensure!(!capture.is_watching, DoesNotFail("it is the linker that fails".into()));
        return build::watch(capture, &rustc.saving_temps_in(&folder).command(), Some(typed));
    }
    let toolchain = match &capture.asked {
        Some(asked) => asked.clone(),
        None => Toolchain::of_sysroot(capture.first_line(&rustc.asking("--print=sysroot"))?.into())
            .context("cannot find rustc's LLVM; name it with --llvm")?,
    };
    let verify = || {
        let verifying =
            rustc.saving_temps_in(&capture.new_folder().ok()?).and(["-Zverify-llvm-ir"]);
        let verifying = verifying.command().with_env("RUSTC_BOOTSTRAP", "1");
        Failure::of(&capture.exec(&verifying, &capture.options()).ok()?)
    };
    let symptoms = Symptoms::new(&failure, &verify);
    let is_panic = run.printed().contains("internal compiler error");
    let (done, unfinished) = if is_panic { Default::default() } else { units(&folder)? };
    let search = |units| search(capture, &rustc, &toolchain, &folder, units, &symptoms);
    let (mut phase, mut outcome) = search(&unfinished)?;
    // A backend may die with part of its object written.
    if !matches!(outcome, Outcome::Reproduced(_))
        && !is_diagnostic(&failure, &run)
        && let found @ (_, Outcome::Reproduced(_)) = search(&done)?
    {
        (phase, outcome) = found;
    }
    if !matches!(outcome, Outcome::Reproduced(_)) {
        refuse_diagnostic(&failure, &run)?;
    }
    let origin = Origin {
        compiler,
        command: typed.lossy_words(),
        source: rustc.inputs().last().map(|path| path.to_string_lossy().into_owned()),
        target: None,
        phase,
        failure: failure.summary(),
    };
    Ok(Captured { origin, failure, run, outcome, folder: None, vetted: None })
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
) -> Result<(Phase, Outcome)> {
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
            let Some(module) = capture.saved_module(toolchain, &path)? else { continue };
            let candidates =
                flags.iter().filter_map(|it| Candidate::of(it, rustc, toolchain, &module));
            if let Some(subject) = capture.first_alike(candidates, Some(toolchain), symptoms)? {
                return Ok((phase, Outcome::Reproduced(subject)));
            }
            latest.get_or_insert((phase, Outcome::Unreproduced(module)));
        }
    }
    let moved = symptoms.moved.get().cloned().map(Outcome::Reproduced);
    let latest = latest.map(|(phase, outcome)| (phase, moved.unwrap_or(outcome)));
    Ok(latest.unwrap_or((Phase::FrontEnd, Outcome::FrontEnd)))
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
