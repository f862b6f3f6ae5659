//! `reduce` and the llvm-reduce of the same LLVM, in turn, on each case.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use clap::ValueEnum;

use crate::common::{Case, llvm_tool};
use crate::naming;
use crate::timing::{Scratch, Timing, digest};

/// llvm-reduce has `-j` from this version on.
const FIRST_PARALLEL: u32 = 14;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mode {
    Command,
    Script,
}

/// Both tools test with the static opt. llvm-reduce itself stays Debian's.
pub fn run_static(cases: &[Case], jobs: usize, patience: f64, only: Option<Mode>) {
    let folder = tempfile::tempdir().unwrap();
    let opt = folder.path().join("opt");
    let link = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/static-opt");
    assert!(Command::new(link).arg(&opt).status().unwrap().success(), "{link} failed");
    let suitable = cases.iter().filter(|case| case.llvm == 22 && case.spec["command"][0] == "opt");
    let on_static = |case: &Case| {
        let mut moved = Case::load(&case.folder);
        moved.name += ", static";
        moved.spec["command"][0] = opt.to_str().into();
        moved
    };
    run(&Vec::from_iter(suitable.map(on_static)), jobs, patience, only);
}

pub fn run(cases: &[Case], jobs: usize, patience: f64, only: Option<Mode>) {
    println!(
        "\n| Case | Run | Seconds | Tests | Instructions | Tokens | Peak MB | Own CPU | Times faster |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|");
    let mut ratios = BTreeMap::<String, Vec<f64>>::new();
    for case in cases {
        let (scratch, kind) = (Scratch::of(case), case.spec["kind"].as_str().unwrap());
        let command = naming::flags(case);
        // With a script, `reduce` would know no more than its peer of what is undefined.
        let has_script = !matches!(kind, "wrong-code" | "worse-code");
        let has_command = kind != "script" && (only != Some(Mode::Script) || !has_script);
        let modes = [
            has_command.then_some(("command", Some(&command[..]))),
            (has_script && (only != Some(Mode::Command) || !has_command))
                .then_some(("script", None)),
        ];
        let modes = modes.into_iter().flatten();
        let ours: Vec<_> = modes
            .map(|(mode, naming)| {
                let timing = scratch.reduce(jobs, naming);
                (mode, cells(case, &scratch, &timing, timing.number("/tests") as u64), timing)
            })
            .collect();
        let slowest = ours.iter().map(|(_, _, timing)| timing.seconds).fold(0.0, f64::max);
        // Only the older of two LLVMs writes IR that both can read.
        let llvm = case.spec["better"].as_u64().map_or(case.llvm, |it| it as u32);
        let flags = Vec::from_iter((llvm >= FIRST_PARALLEL).then(|| format!("-j={jobs}")));
        let limit = Duration::from_secs_f64(slowest * patience);
        let peer = scratch.llvm_reduce(&llvm_tool(llvm, "llvm-reduce"), &flags, limit);
        let bound = if peer.was_stopped { "over " } else { "" };
        for (mode, cells, timing) in ours {
            let ratio = peer.seconds / timing.seconds;
            println!(
                "| {} | {mode} | {cells} | {:.0}% | {bound}{ratio:.1} |",
                case.name,
                timing.own_share()
            );
            ratios
                .entry(format!(
                    "{mode}, {}",
                    if has_script && kind != "hang" { "crash" } else { kind }
                ))
                .or_default()
                .push(ratio);
        }
        let name = if peer.was_stopped { "llvm-reduce, stopped" } else { "llvm-reduce" };
        println!(
            "| {} | {name} | {} | | |",
            case.name,
            cells(case, &scratch, &peer, scratch.script_runs())
        );
        if kind == "wrong-code" && scratch.path("out.ll").exists() {
            println!(
                "| {} | on that result: {} | | | | | | | |",
                case.name,
                verdict(case, &scratch)
            );
        }
    }
    ratios
        .iter()
        .for_each(|(group, ratios)| println!("\nTimes faster ({group}): {}", digest(ratios)));
}

/// What our interpreter makes of a result that only a script has judged.
fn verdict(case: &Case, scratch: &Scratch) -> String {
    let mut blame = Command::new(env!("CARGO_BIN_EXE_bisect-pass"));
    blame.current_dir(scratch.path("")).arg("out.ll").args(naming::flags(case));
    let said = blame.output().unwrap();
    match said.status.success() {
        true => "a miscompile".into(),
        false => String::from_utf8_lossy(&said.stderr).lines().last().unwrap_or_default().into(),
    }
}

/// Sizes are counted after `opt -S`, so that names and spacing do not matter.
fn cells(case: &Case, scratch: &Scratch, timing: &Timing, tests: u64) -> String {
    let printed = Command::new(llvm_tool(case.llvm, "opt"))
        .arg("-S")
        .arg(scratch.path("out.ll"))
        .output()
        .unwrap();
    let size = match printed.status.success()
        && (timing.was_stopped
            || case.spec["kind"] == "wrong-code"
            || scratch.result_shows_the_bug())
    {
        true => {
            let tokens = ir::lexer::tokens(&printed.stdout).count();
            format!("{} | {tokens}", ir::Module::read(printed.stdout).unwrap().size().instructions)
        }
        false => "no result | ".to_owned(),
    };
    format!("{:.2} | {tests} | {size} | {:.0}", timing.seconds, timing.megabytes)
}
