//! Real bugs: the result is small, valid and the same bug, and the right pass is named.

use crate::common::{Case, Expect, Folder, assert_contains, stderr, words};
use crate::{CRASH, SMALL, example, folder_with};

/// Reduces the example, and checks the result with the stock tool.
fn reduced(name: &str) -> (Folder, Case) {
    let case = example(name);
    let folder = folder_with(case.input());
    let mut reduce = folder.line("reduce in.mlir --json");
    reduce.args(case.spec["timeout"].as_u64().map(|it| format!("--timeout={it}")));
    let json = reduce.arg("--").args(case.command()).json();
    assert_eq!((&json["failure"]["kind"], &json["forked"]), (&case.spec["kind"], &true.into()));
    let smallest = case.spec["smallest_known"].as_u64().unwrap();
    assert!(json["after"]["instructions"].as_u64().unwrap() <= smallest + 2, "{json}");
    folder.line("mlir-opt-22 reduced.mlir").exits(0);
    assert!(!folder.read("reduced.mlir").contains("\"builtin.module\""), "not the custom form");
    (folder, case)
}

fn fails_alike((folder, case): (Folder, Case)) {
    let said = stderr(&folder.argv(&case.command()).arg("reduced.mlir").output().unwrap());
    let signature = regex::Regex::new(case.spec["signature"].as_str().unwrap()).unwrap();
    assert!(signature.is_match(&said), "{said}");
}

#[test]
fn a_crash_on_a_worker_thread_is_reduced() {
    fails_alike(reduced("fp8-wrong-chip"));
}

#[test]
fn broken_ir_is_not_confused_with_an_invalid_candidate() {
    let folder = folder_with(include_str!("masked.mlir"));
    let command = "mlir-opt-22 --transform-interpreter --convert-vector-to-scf --canonicalize";
    let json = folder.line(&format!("reduce in.mlir --json -- {command}")).json();
    assert_eq!(json["failure"]["kind"], "broken-ir");
    folder.line("mlir-opt-22 reduced.mlir").exits(0);
    folder.line(&format!("{command} reduced.mlir")).says(1, "expects only one operation to mask");
    // The script only prepared the bug.
    assert!(!folder.read("reduced.mlir").contains("transform.structured"));
}

#[test]
fn the_culprit_and_its_trigger_are_named_in_both_styles() {
    let pipeline = "builtin.module(cse{},symbol-privatize,remove-dead-values,func.func(cse))";
    for command in [CRASH.into(), format!("mlir-opt-22 --pass-pipeline '{pipeline}'")] {
        let folder = folder_with(SMALL);
        let json = folder.line(&format!("bisect-pass in.mlir --json --list -- {command}")).json();
        let named = [&json["culprit"]["pass"], &json["trigger"]["pass"]];
        assert_eq!(named, ["remove-dead-values", "symbol-privatize"]);
        assert_eq!(json["pipeline"].as_array().unwrap().len(), 4);
        let short = words(&json["reproducer"]["command"]);
        assert!(short.contains(&"before.mlir") && !short.join(" ").contains("cse"), "{short:?}");
        assert_eq!(folder.exec(&short).status.code(), None);
    }
}

#[test]
fn a_hang_is_blamed_on_its_pass() {
    let case = example("dead-loop-hang");
    let folder = folder_with(case.input());
    let json =
        folder.line("bisect-pass in.mlir --json --timeout 0.3 --").args(case.command()).json();
    assert_eq!([&json["failure"]["kind"], &json["culprit"]["pass"]], ["hang", "canonicalize"]);
}

#[test]
fn a_script_may_look_at_the_custom_form() {
    let folder = folder_with(SMALL);
    folder.script("test.sh", "grep -q 'arith.addi %' \"$1\" && mlir-opt-19 \"$1\" >/dev/null");
    folder.line("reduce in.mlir --test test.sh --only symbols,operations").exits(0);
    let reduced = folder.read("reduced.mlir");
    assert!(reduced.contains("arith.addi %") && !reduced.contains("scf."), "{reduced}");
}

#[test]
fn a_version_that_cannot_read_the_input_is_neither_good_nor_bad() {
    let case = example("fp8-wrong-chip");
    let folder = folder_with(case.input());
    let output =
        folder.line("bisect-commit in.mlir -- mlir-opt").args(&case.command()[1..]).output();
    let table = crate::common::printed(&output.unwrap());
    assert_contains(&table, "cannot read the input");
    assert_contains(&table, "crash (SIGSEGV)");
}

#[test]
fn broken_ir_is_not_blamed_for_a_crash_that_does_not_need_it() {
    let (masked, small) = (include_str!("masked.mlir"), SMALL.split("{-#").next().unwrap());
    let folder = folder_with(masked.replacen("  func.func", &format!("{small}  func.func"), 1));
    let passes = "--transform-interpreter --convert-vector-to-scf --remove-dead-values";
    folder.write(
        "in.mlir",
        folder.read("in.mlir").replace("func.func @salary", "func.func private @salary"),
    );
    let line = format!("bisect-pass in.mlir --json -- mlir-opt-22 --verify-each=false {passes}");
    assert_eq!(folder.line(&line).json()["culprit"]["pass"], "remove-dead-values");
}
