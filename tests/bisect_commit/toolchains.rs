//! `--toolchains`, on real bugs in the installed LLVMs.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Expect, Folder, example, llvm_tool, printed};

const O2: &str = "-- opt '-passes=default<O2>' -disable-output";

fn root(major: u32) -> String {
    llvm_tool(major, "opt").ancestors().nth(2).unwrap().display().to_string()
}

fn over(folder: &Folder, input: &Path, majors: &[u32], rest: &str) -> Command {
    let roots: Vec<String> = majors.iter().map(|&major| root(major)).collect();
    let input = shlex::try_quote(input.to_str().unwrap()).unwrap();
    folder.line(&format!("bisect-commit {input} --toolchains {} {rest}", roots.join(" ")))
}

fn verdict_of(report: &Value, major: u32) -> &Value {
    let mut rows = report["toolchains"].as_array().unwrap().iter();
    &rows.find(|row| row["path"] == root(major)).unwrap()["verdict"]
}

fn shared_case(name: &str) -> PathBuf {
    let cases = std::env::var_os("LLWHITTLE_CASES").expect("set LLWHITTLE_CASES");
    Path::new(&cases).join(name).join("input.ll")
}

#[test]
fn finds_the_installed_toolchains_and_skips_those_too_old_for_the_input() {
    let folder = Folder::new();
    let report =
        over(&folder, &example("slp-bitcast"), &[], &format!("--json --find-fix {O2}")).json();
    assert_eq!([13, 19, 22].map(|major| verdict_of(&report, major)), ["skip", "bad", "good"]);
    assert_eq!(report["failure"]["kind"], "broken-ir");
    assert!(report["toolchains"][0]["reason"].as_str().unwrap().starts_with("cannot read"));
}

#[test]
fn shows_every_boundary_of_a_hang() {
    let folder = Folder::new();
    let rest = "--timeout 1 -j 3 -- llc -o /dev/null";
    let printed = over(&folder, &example("x86-hang-growing"), &[16, 19, 22], rest).text();
    let boundaries: Vec<&str> = printed.lines().skip(4).collect();
    assert!(boundaries[0].starts_with("broke: good in LLVM 16"), "{printed}");
    assert!(boundaries[1].starts_with("fixed: bad in LLVM 19"), "{printed}");
}

#[test]
fn a_skip_at_the_boundary_leaves_suspects() {
    let folder = Folder::new();
    let (input, rest) = (example("slp-bitcast"), format!("--json {O2}"));
    let report = over(&folder, &input, &[22, 19], &rest).json();
    assert_eq!([&report["last_good"], &report["first_bad"]], [&root(22), &root(19)]);
    let report = over(&folder, &input, &[22, 13, 19], &rest).json();
    assert_eq!(report["first_bad"], Value::Null);
    assert_eq!(report["suspects"], json!([root(13), root(19)]));
    let report = over(&folder, &input, &[13, 19], &rest).json();
    assert_eq!([&report["last_good"], &report["first_bad"]], [&Value::Null; 2]);
    assert_eq!(report["suspects"], json!([root(13), root(19)]));
}

#[test]
fn every_way_to_name_the_failure_reaches_each_toolchain() {
    let folder = Folder::new();
    folder.script(
        "fails.sh",
        "opt '-passes=default<O2>' -disable-output \"$1\" 2>&1 | grep -q bitcast",
    );
    for test in [
        "--test fails.sh".into(),
        "--passes 'default<O2>'".into(),
        format!("--match 'Invalid bitcast' {O2}"),
        format!("-- {} -O2 -disable-output", llvm_tool(19, "opt").display()),
        "-- env opt -O2 -disable-output".into(),
        String::new(),
    ] {
        let mut command =
            over(&folder, &example("slp-bitcast"), &[19, 22], &format!("--json {test}"));
        let report = command.json();
        assert_eq!([19, 22].map(|major| verdict_of(&report, major)), ["bad", "good"], "{test}");
    }
}

#[test]
fn says_when_there_is_nothing_to_find() {
    let folder = Folder::new();
    let input = example("slp-bitcast");
    over(&folder, &input, &[22], O2).says(2, "no toolchain shows a failure");
    over(&folder, &input, &[13], O2).says(1, "no toolchain could be tested");
    over(&folder, &input, &[], &format!("/no/such/llvm {O2}")).says(1, "/no/such/llvm");
}

#[test]
fn a_run_command_that_cannot_start_makes_no_toolchain_bad() {
    let folder = Folder::with_input("define i32 @main() {\n  ret i32 0\n}\n");
    let with = |runner: &str| {
        let rest = format!("--wrong-code --run 'cc {{}} -o {{}}.exe && {runner} {{}}.exe' -- llc");
        over(&folder, Path::new("in.ll"), &[19, 22], &rest)
    };
    with("env").exits(2);
    let said = printed(&with("absent-emulator").exits(1));
    assert!(
        ["absent-emulator", "cannot start", "127"].iter().any(|it| said.contains(it)),
        "{said}"
    );
}

#[test]
fn a_toolchain_that_calls_the_intrinsic_as_a_function_is_not_good() {
    let folder = Folder::with_input(
        "target triple = \"x86_64-unknown-linux-gnu\"
declare <4 x i64> @llvm.x86.vsha512msg2(<4 x i64>, <4 x i64>)
define <4 x i64> @f(<4 x i64> %a) {
  %b = call <4 x i64> @llvm.x86.vsha512msg2(<4 x i64> %a, <4 x i64> %a)
  ret <4 x i64> %b
}
",
    );
    let report = over(&folder, Path::new("in.ll"), &[16, 22], "--json -- llc -mattr=+avx2").json();
    assert_eq!([16, 22].map(|major| verdict_of(&report, major)), ["skip", "bad"]);
}

#[test]
#[ignore = "reads $LLWHITTLE_CASES"]
fn late_codegen_prepare_is_fixed_after_19() {
    let folder = Folder::new();
    let rest = "--json --find-fix -- llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o /dev/null";
    let report =
        over(&folder, &shared_case("late-codegen-prepare"), &[13, 16, 19, 22], rest).json();
    assert_eq!([13, 16, 19, 22].map(|it| verdict_of(&report, it)), ["skip", "bad", "bad", "good"]);
    assert_eq!([&report["last_good"], &report["first_bad"]], [&root(19), &root(22)]);
}
