//! `reduce` against llvm-reduce on machine IR.

use std::process::Command;
use std::time::Duration;

use crate::common::{Case, llvm_tool};
use crate::naming;
use crate::timing::Scratch;

const CASE: &str = "aarch64-machine-code";
const PASS: &str = "aarch64-expand-pseudo";

pub fn run(jobs: usize, patience: f64) {
    let mut case = Case::example(CASE);
    let mut lower = Command::new(llvm_tool(case.llvm, "llc"));
    lower.arg(case.folder.join("input.ll")).args([&format!("-stop-before={PASS}"), "-o", "-"]);
    let input = lower.output().unwrap().stdout;
    let run_pass = format!("-run-pass={PASS}");
    case.spec["command"] = ["llc", &run_pass, "-verify-machineinstrs", "-o", "/dev/null"].into();
    let scratch = Scratch::with_suffix(&input, &naming::script(&case), "mir");
    println!("\n| Run | Seconds | Machine instructions, of {} | Lines |", instructions(&input));
    println!("|---|--:|--:|--:|");
    let row = |name: &str, seconds: f64| {
        let result = std::fs::read(scratch.path("out.mir")).unwrap_or_default();
        let lines = result.split(|it| *it == b'\n').filter(|it| !it.trim_ascii().is_empty());
        let note = if scratch.result_shows_the_bug() { "" } else { ", no result" };
        println!("| {name}{note} | {seconds:.2} | {} | {} |", instructions(&result), lines.count());
        seconds
    };
    let command = row("command", scratch.reduce(jobs, Some(&naming::flags(&case))).seconds);
    let script = row("script", scratch.reduce(jobs, None).seconds);
    let limit = Duration::from_secs_f64(command.max(script) * patience);
    // With more jobs, llvm-reduce 19 crashes on MIR.
    let flags = ["-j=1", "-mtriple=aarch64"];
    let peer = scratch.llvm_reduce(&llvm_tool(case.llvm, "llvm-reduce"), &flags, limit);
    row(if peer.was_stopped { "llvm-reduce, stopped" } else { "llvm-reduce" }, peer.seconds);
}

fn instructions(mir: &[u8]) -> usize {
    let text = String::from_utf8_lossy(mir);
    let bodies = text.split("\nbody:").skip(1).flat_map(|it| it.split("\n...").next());
    let is_instruction = |line: &&str| {
        let first = line.split_whitespace().next();
        first.is_some_and(|it| {
            !it.ends_with(':') && !it.starts_with(['|', ';']) && !it.starts_with("bb.")
        })
    };
    bodies.flat_map(str::lines).filter(is_instruction).count()
}
