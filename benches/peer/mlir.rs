//! `reduce` against mlir-reduce, and on a module of ten times the size.

use std::process::Command;
use std::time::Duration;

use crate::common::{Case, cases_in, examples, llvm_tool};
use crate::naming::{flags, quote};
use crate::timing::{Scratch, Timing, digest};

/// The case that is made larger.
const LARGE: &str = "masked-transfer-large";
/// mlir-reduce is stopped after this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn run(only: &[String], jobs: usize) {
    println!("\n| Case | Run | Seconds | Tests | Operations | Smallest known | Times faster |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    let (mut speeds, mut sizes) = ([Vec::new(), Vec::new()], Vec::new());
    let cases = cases_in(&examples().join("mlir"));
    for case in cases.iter().filter(|it| only.is_empty() || only.contains(&it.name)) {
        let (scratch, smallest) = (scratch(case, &case.input()), &case.spec["smallest_known"]);
        let ours = [("command", Some(flags(case))), ("script", None)].map(|(mode, naming)| {
            let timing = scratch.reduce(jobs, naming.as_deref());
            (mode, operations(case, &scratch), timing)
        });
        let peer = mlir_reduce(case, &scratch);
        let (tests, left) = (scratch.script_runs(), operations(case, &scratch));
        let left = left.filter(|_| !peer.was_stopped);
        for ((mode, count, timing), speeds) in ours.iter().zip(&mut speeds) {
            let ratio = left.map(|_| peer.seconds / timing.seconds);
            println!(
                "| {} | {mode} | {:.2} | {} | {} | {smallest} | {} |",
                case.name,
                timing.seconds,
                timing.number("/tests"),
                count.map_or("no result".into(), |it| it.to_string()),
                ratio.map_or(String::new(), |it| format!("{it:.1}"))
            );
            speeds.extend(ratio);
        }
        sizes.push(ours[0].1.expect("a result") as f64 / smallest.as_f64().unwrap());
        let left = left.map_or("no result".into(), |it| it.to_string());
        println!("| {} | mlir-reduce | {:.2} | {tests} | {left} | | |", case.name, peer.seconds);
    }
    for (mode, speeds) in ["command", "script"].iter().zip(&speeds) {
        println!("\nTimes faster ({mode}, where mlir-reduce ends): {}", digest(speeds));
    }
    println!("\nSize over the smallest known: {}", digest(&sizes));
}

pub fn scaling(jobs: usize) {
    let case = Case::load(&examples().join("mlir").join(LARGE));
    let input = String::from_utf8(case.input()).unwrap();
    println!(
        "\n| Operations | Seconds | Tests | Peak MB | Own CPU | Left |\n|--:|--:|--:|--:|--:|--:|"
    );
    let [small, large] = [1, 10].map(|times| {
        let timing =
            scratch(&case, repeated(&input, times).as_bytes()).reduce(jobs, Some(&flags(&case)));
        let [before, tests, after] =
            ["/before/instructions", "/tests", "/after/instructions"].map(|it| timing.number(it));
        let Timing { seconds, megabytes, .. } = timing;
        println!(
            "| {before} | {seconds:.1} | {tests} | {megabytes:.0} | {:.0}% | {after} |",
            timing.own_share()
        );
        [before, seconds, megabytes]
    });
    let [size, time, memory] = [0, 1, 2].map(|column| large[column] / small[column]);
    println!(
        "\nThe module grew {size:.1} times, the time {time:.1} times and the memory {memory:.1} times"
    );
}

/// With copies of all its functions under new names, in which the script finds nothing to vectorise.
fn repeated(input: &str, times: usize) -> String {
    let (start, end) =
        (input.find("  func.func").unwrap(), input.find("  transform.named_sequence").unwrap());
    let copy = |at| {
        input[start..end].replace('@', &format!("@copy{at}_")).replace("edge_tile", "other_tile")
    };
    let (before, after): (String, String) =
        ((1..=times / 2).map(copy).collect(), (times / 2 + 1..times).map(copy).collect());
    [&input[..start], &before, &input[start..end], &after, &input[end..]].concat()
}

/// With the script that a careful user would write: the file is valid, and fails as the case says.
fn scratch(case: &Case, input: &[u8]) -> Scratch {
    let command = Vec::from_iter(case.command().iter().map(|it| quote(&it.to_string_lossy())));
    let run = format!(
        "timeout {} {} \"$1\"",
        case.spec["timeout"].as_u64().unwrap_or(30),
        command.join(" ")
    );
    let signature = quote(case.spec["signature"].as_str().unwrap());
    let test = match case.spec["kind"].as_str().unwrap() {
        "hang" => format!("{run} >/dev/null 2>&1\n[ $? = 124 ]"),
        "broken-ir" => format!(
            "{} \"$1\" >/dev/null 2>&1 && {run} 2>&1 | grep -qPz -e {signature}",
            command[0]
        ),
        _ => format!("{run} 2>&1 | grep -qPz -e {signature}"),
    };
    Scratch::with_suffix(input, &test, "mlir")
}

fn mlir_reduce(case: &Case, scratch: &Scratch) -> Timing {
    // To mlir-reduce, a file is interesting if its test does not exit with 0.
    let inverted = std::fs::read_to_string(scratch.path("test.sh")).unwrap() + "[ $? != 0 ]\n";
    std::fs::copy(scratch.path("test.sh"), scratch.path("inverted.sh")).unwrap();
    std::fs::write(scratch.path("inverted.sh"), inverted).unwrap();
    let mut peer = Command::new(llvm_tool(case.llvm, "mlir-reduce"));
    peer.args([
        "input.mlir",
        "-reduction-tree=traversal-mode=0 test=./inverted.sh",
        "-o",
        "out.mlir",
    ]);
    peer.env("TMPDIR", scratch.path("")).env("LLVM_DISABLE_SYMBOLIZATION", "1");
    scratch.time(peer, PATIENCE)
}

/// Those of the result, if there is one and it shows the bug. One case does so only at times.
fn operations(case: &Case, scratch: &Scratch) -> Option<usize> {
    let mut print = Command::new(llvm_tool(case.llvm, "mlir-opt"));
    let printed =
        print.arg("--mlir-print-op-generic").arg(scratch.path("out.mlir")).output().unwrap();
    let holds = printed.status.success() && (0..5).any(|_| scratch.result_shows_the_bug());
    holds.then(|| mlir::Module::read(&printed.stdout).unwrap().size().operations)
}
