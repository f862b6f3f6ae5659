//! Measures `--wrong-code` on what `llc-22 -O2` makes of real functions. Needs `opt-22` too.
//!
//! ```text
//! cargo bench --bench backends -- alarms FOLDER [SECONDS-FOR-EACH-FUNCTION [LLC-FLAG...]]
//! cargo bench --bench backends -- faults FOLDER [COUNT]
//! ```
//!
//! FOLDER holds unoptimised `.ll` files. `alarms` also gives the inputs that are run each second.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use interpreter::function::{Budget, MismatchKind, Search, entries, exposed};
use ir::Module;
use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};

const PROGRAM: &str = env!("CARGO_BIN_EXE_bisect-pass");
/// A line's pattern, and what it becomes.
const FAULTS: [(&str, &str, &str); 3] = [
    ("flipped predicate", r"^(.* icmp (?:samesign )?[su][lg])t( .*)$", "${1}e$2"),
    ("changed constant", r"^(.* = (?:add|and|xor|mul) i\d+ %[^,]+, -?\d*)[02-9]$", "${1}1"),
    ("dropped store", r"^  store .*$", ""),
];
/// Compiles a module with one line of one function changed, but leaves unoptimised builds alone.
const FAULTY_LLC: &str = r#"#!/bin/sh
case " $* " in *" -O0 "*) exec llc-22 "$@" ;; esac
for word; do
  shift
  case $word in *.ll)
    awk '/^define/ { own = index($0, ENVIRON["NAME"] "(") }
      own && $0 == ENVIRON["OLD"] { $0 = ENVIRON["NEW"]; own = 0 } 1' "$word" >"$0.$$"
    word=$0.$$ ;;
  esac
  set -- "$@" "$word"
done
exec llc-22 "$@"
"#;

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|it| it != "--bench"));
    let number = |usual| arguments.get(2).map_or(usual, |it| it.parse().unwrap());
    let scratch = tempfile::tempdir().unwrap();
    match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["alarms", folder, rest @ ..] => {
            alarms(folder, number(0.1), rest.get(1..).unwrap_or_default(), scratch.path());
        }
        ["faults", folder, ..] => faults(folder, number(200.0) as usize, scratch.path()),
        _ => println!("the first lines of {} say how to run it", file!()),
    }
}

fn files(folder: &str) -> Vec<PathBuf> {
    let mut all = Vec::from_iter(std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    all.retain(|it| it.extension().is_some_and(|it| it == "ll"));
    all.sort();
    all
}

/// Leaves it in `in.ll`, with every function exported so that none is dropped.
fn optimised(file: &Path, scratch: &Path) -> Module {
    let module = Module::read(std::fs::read(file).unwrap()).unwrap();
    std::fs::write(scratch.join("source.ll"), exposed(&module).unwrap_or(module).print()).unwrap();
    let mut opt = Command::new("opt-22");
    opt.args(["-O2", "-S", "source.ll", "-o", "in.ll"]).current_dir(scratch);
    assert!(opt.status().unwrap().success());
    Module::read(std::fs::read(scratch.join("in.ll")).unwrap()).unwrap()
}

fn alarms(folder: &str, seconds: f64, flags: &[&str], scratch: &Path) {
    let tried = Regex::new(r"in ([\d,]+) functions?, on ([\d,]+) input").unwrap();
    let (mut all, mut ran, mut late, mut inputs, mut alarms, mut doubts) = (0, 0, 0, 0, 0, 0);
    let mut elapsed = 0.0;
    for file in files(folder) {
        let functions = entries(&optimised(&file, scratch)).len();
        let (limit, start) = ((seconds * functions as f64).max(0.1).to_string(), Instant::now());
        let mut search = Command::new(PROGRAM);
        search.args([
            "-q",
            "--json",
            "--wrong-code",
            "--max-time",
            &limit,
            "in.ll",
            "--",
            "llc-22",
            "-O2",
        ]);
        let printed = search.args(flags).current_dir(scratch).output().unwrap().stdout;
        elapsed += start.elapsed().as_secs_f64();
        let json: serde_json::Value = serde_json::from_slice(&printed).unwrap();
        let reason = json["reason"].as_str().unwrap_or_default();
        let count = |at: usize| {
            tried.captures(reason).map_or(0, |it| it[at].replace(',', "").parse().unwrap())
        };
        (all, ran, inputs) = (all + functions, ran + count(1), inputs + count(2));
        late += reason
            .lines()
            .filter(|it| it.contains("--max-time"))
            .map(|it| it.matches('@').count())
            .sum::<usize>();
        doubts += reason.matches(" differs, but ").count();
        alarms += usize::from(!json["counterexample"].is_null());
        println!("{}: {} {}", file.display(), json["conclusion"], json["counterexample"]);
        reason.lines().for_each(|line| println!("    {line:.400}"));
    }
    println!("{ran} of {all} functions ran, and time ran out before {late}");
    println!("{alarms} files raised an alarm, and {doubts} functions differ with no proof");
    println!("{inputs} inputs, {:.0} a second with compiling and linking", inputs as f64 / elapsed);
}

/// A fault counts if the interpreter finds that it changes a value or a call, which a run can show.
fn faults(folder: &str, count: usize, scratch: &Path) {
    let llc = scratch.join("llc");
    std::fs::write(&llc, FAULTY_LLC).unwrap();
    std::fs::set_permissions(&llc, std::fs::Permissions::from_mode(0o755)).unwrap();
    let patterns = FAULTS.map(|it| Regex::new(it.1).unwrap());
    let (files, mut planted, mut found) = (files(folder), 0, 0);
    for (index, file) in files.iter().enumerate() {
        let (module, goal) =
            (optimised(file, scratch), (count * (index + 1)).div_ceil(files.len()));
        for function in entries(&module) {
            let (item, kind) = (module.item(function).unwrap(), planted % FAULTS.len());
            let (name, body) =
                (String::from_utf8_lossy(item.name()), String::from_utf8_lossy(&item.text));
            let lines = Vec::from_iter(body.lines().filter(|it| patterns[kind].is_match(it)));
            let Some(old) = lines.get(lines.len() / 2).filter(|_| planted < goal) else { continue };
            let new = patterns[kind].replace(old, FAULTS[kind].2);
            let changed = body.replacen(&format!("{old}\n"), &format!("{new}\n"), 1);
            let faulty = String::from_utf8_lossy(&module.print()).replacen(&*body, &changed, 1);
            if !changes_a_value(&module, &Module::read(faulty).unwrap(), function) {
                continue;
            }
            let mut search = Command::new(PROGRAM);
            search.args([
                "--wrong-code",
                "--llvm",
                "22",
                "--function",
                name[1..].trim_matches('"'),
            ]);
            search.args(["in.ll", "--"]).arg(&llc).arg("-O2").current_dir(scratch);
            let is_found = finds(search.env("NAME", &*name).env("OLD", old).env("NEW", &*new));
            (planted, found) = (planted + 1, found + usize::from(is_found));
            let outcome = if is_found { "found" } else { "MISSED" };
            println!("{outcome}: {} in {name:.80} of {}: {old}", FAULTS[kind].0, file.display());
        }
    }
    println!("{found} of {planted} faults were found");
}

fn changes_a_value(before: &Module, after: &Module, function: ir::Symbol) -> bool {
    let budget = Budget { inputs: 20_000, steps: 20_000_000 };
    let found =
        Search::new(before, function, 1).and_then(|mut it| it.refute(after, budget, &|| false));
    let kind = found.ok().flatten().map(|it| it.mismatch.kind);
    matches!(kind, Some(MismatchKind::Value | MismatchKind::Calls))
}

/// Stops the program before it bisects the passes.
fn finds(search: &mut Command) -> bool {
    let mut child = search.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
    let is_found = lines.any(|it| it.starts_with("wrong code on @"));
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    child.wait().unwrap();
    is_found
}
