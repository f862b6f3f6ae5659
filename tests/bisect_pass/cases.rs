//! Each case's own command gives its known culprit, and a reproducer that shows the bug.

use regex::Regex;
use serde_json::Value;

use crate::common::{Case, Expect, Folder, assert_contains, shared_cases, tool, words};

fn check(case: &Case) -> Value {
    let (folder, spec) = (Folder::with_input(case.input()), &case.spec);
    let command: Vec<_> =
        case.command().into_iter().map(|word| word.into_string().unwrap()).collect();
    let kind = spec["kind"].as_str().unwrap();
    let lli = format!("{} {{}}", tool(case.llvm, "lli"));
    let mut arguments = match kind {
        "hang" => vec!["--timeout", "1"],
        "wrong-code" => vec!["--run", &lli],
        _ => Vec::new(),
    };
    arguments.push("--");
    arguments.extend(command.iter().map(String::as_str));

    let finding = folder.finding(&arguments);

    assert_eq!(finding["culprit"]["pass"], spec["culprit"], "{}: {finding:#}", case.name);
    assert_eq!(finding["failure"]["kind"], kind, "{}", case.name);
    let reproducer = &finding["reproducer"];
    let command = words(&reproducer["command"]);
    match kind {
        "hang" => {
            let limited = [&["timeout", "1"], &command[..]].concat();
            assert_eq!(folder.exec(&limited).status.code(), Some(124), "{}", case.name);
        }
        "wrong-code" => {
            folder.write("short.ll", folder.argv(&command).text());
            let behaviour = |file| folder.command(tool(case.llvm, "lli")).arg(file).text();
            let expected = std::fs::read_to_string(case.folder.join("expected.txt")).unwrap();
            let is_right =
                ["before.ll", "after.ll", "short.ll"].map(|it| behaviour(it) == expected);
            assert_eq!(is_right, [true, false, false], "{}", case.name);
        }
        _ => {
            let printed = folder.failure_of(reproducer);
            let is_match = Regex::new(spec["match"].as_str().unwrap()).unwrap().is_match(&printed);
            let verifier_trips = kind == "broken-ir" && printed.contains("LLVM ERROR: Broken");
            assert!(is_match || verifier_trips, "{}: {printed}", case.name);
        }
    }
    finding
}

fn check_one_pass(example: &str) -> Value {
    let finding = check(&Case::example(example));
    assert_eq!(finding["reproducer"]["one_pass"], true, "{finding:#}");
    finding
}

#[test]
fn a_crash_gets_a_one_pass_command_and_a_workaround() {
    let finding = check_one_pass("vectorcombine-lane");
    let command = words(&finding["reproducer"]["command"]);
    assert_eq!(command[1..], ["-passes=vector-combine", "-disable-output", "before.ll"]);
    assert_eq!(finding["workaround"], "-opt-disable=vector-combine");
    assert_eq!((&finding["trigger"], &finding["detector"]), (&Value::Null, &Value::Null));
}

#[test]
fn a_use_after_free_is_blamed_on_its_pass() {
    check(&Case::example("vectorcombine-shuffle"));
}

#[test]
fn a_pass_that_crashes_on_broken_ir_is_only_the_detector() {
    let finding = check_one_pass("vectorcombine-bad-phi");
    assert_eq!(finding["detector"]["pass"], "instcombine");
    assert_eq!(finding["culprit"]["function"], "play_zoom");
}

#[test]
fn the_last_verifier_is_only_the_detector() {
    assert_eq!(check_one_pass("slp-bitcast")["detector"]["pass"], "verify");
}

#[test]
fn a_pass_that_cannot_be_skipped_is_found() {
    assert_contains(&check_one_pass("coroutine-funclets")["culprit"]["symbol"], "relayOne");
}

#[test]
fn a_machine_pass_gets_mir() {
    assert_eq!(check_one_pass("aarch64-machine-code")["reproducer"]["input"], "before.mir");
}

#[test]
fn a_hang_in_opt_is_found() {
    check_one_pass("instcombine-hang");
}

#[test]
fn a_hang_in_llc_is_found() {
    check_one_pass("x86-hang-growing");
}

#[test]
fn a_miscompile_is_proved_under_the_users_runner() {
    assert_eq!(check_one_pass("wrong-code-vectorizer")["conclusion"], "found");
}

#[test]
#[ignore = "needs the cases in $LLWHITTLE_CASES"]
fn every_outside_case_names_its_culprit() {
    let is_wanted =
        |case: &Case| case.spec["culprit"].is_string() && !case.name.starts_with("isel-hang");
    for case in shared_cases().into_iter().filter(is_wanted) {
        check(&case);
    }
}
