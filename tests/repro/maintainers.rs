//! Reports as the maintainer who gets them reads them.

use std::fs;

use crate::common::{Case, Expect, Folder, assert_contains, built, example, stderr};

#[test]
fn a_machine_pass_gets_tests_on_ir_and_on_mir_that_could_be_committed() {
    let (folder, case) = (Folder::new(), Case::example("aarch64-machine-code"));
    let bug = folder.report(folder.repro().arg(example(&case.name)).arg("--").args(case.command()));
    assert_contains(&bug.json["title"], "[AArch64] bad machine code after aarch64-expand-pseudo");
    let (on_ir, on_mir) = (bug.read("test.ll"), bug.read("test.mir"));
    assert_contains(&on_ir, "; RUN: llc -mtriple=aarch64-unknown-linux-gnu -mcpu=generic ");
    assert_contains(&on_ir, "_aarch64_expand_pseudo_broken_ir:");
    assert_contains(&on_mir, "-run-pass=aarch64-expand-pseudo %s -o - | FileCheck %s");
    assert_eq!((bug.passes_lit(19), bug.passes_lit(22)), (false, true));
}

#[test]
fn a_selector_with_no_name_in_an_old_llvm_loses_neither_that_version_nor_the_checks() {
    let folder = Folder::new();
    folder.input("parity.ll");
    let repro = |flag| folder.line(&format!("repro -o bug {flag} parity.ll -- llc-19 -mcpu=sm_80"));
    repro("").exits(0);
    // The reduced module has lost its triple to the command.
    let bug = folder.report(&mut repro("--resume"));
    assert_eq!([14, 19, 22].map(|it| bug.verdict(it)), ["bad", "bad", "good"]);
    assert_eq!(bug.run(Some(14)), 0);
    assert_contains(bug.read("test.ll"), "; CHECK-LABEL: ");
    assert_eq!((bug.passes_lit(19), bug.passes_lit(22)), (false, true));
}

#[test]
fn an_attribute_that_only_a_newer_llvm_reads_loses_no_good_version() {
    let folder = Folder::new();
    let newer = "\ndefine i64 @newer(ptr captures(none) %p, i8 %x) {\n  \
                 %y = zext nneg i8 %x to i64\n  ret i64 %y\n}\n";
    folder.write("x.ll", fs::read_to_string(example("vectorcombine-lane")).unwrap() + newer);
    let bug = folder.report(
        folder.line("repro -o bug x.ll --").args(Case::example("vectorcombine-lane").command()),
    );
    assert_eq!(bug.verdict(19), "good");
    assert_eq!(bug.verdict(14), "skip");
    assert!(!bug.read("report.md").contains("14.0"));
}

#[test]
fn a_variant_that_is_fixed_gives_way_to_the_newest_llvm_that_fails() {
    let folder = Folder::new();
    // LLVM 19 cannot legalize either sum, and LLVM 22 has learnt the first.
    let sum = |name: &str, ty: &str| {
        format!(
            "define void @{name}(ptr %p) {{\n  %a = load {ty}, ptr %p\n  %b = fadd {ty} %a, %a\n  \
             store {ty} %b, ptr %p\n  ret void\n}}\n"
        )
    };
    folder.write("x.ll", sum("fixed", "<3 x fp128>") + &sum("live", "x86_fp80"));
    let llc = "llc-19 -mtriple=aarch64 -global-isel -global-isel-abort=1";
    let bug = folder.report(&mut folder.line(&format!("repro -j1 -o bug x.ll -- {llc}")));
    assert_contains(&bug.json["version"], "22.");
    assert_contains(bug.read("reduced.ll"), "x86_fp80");
    assert_contains(bug.read("first.ll"), "x fp128>");
    assert_eq!((bug.verdict(19), bug.verdict(22)), ("bad", "bad"));
}

#[test]
fn a_compile_that_succeeds_is_tried_with_the_verifiers_on() {
    let folder = Folder::new();
    let mut repro = folder.repro();
    repro.arg(example("aarch64-machine-code")).args(["--max-time=1ms", "--", "llc-19"]);
    let bug = folder.report(&mut repro);
    assert_eq!(bug.json["culprit"]["pass"], "aarch64-expand-pseudo");
    assert_contains(bug.read("report.md"), "succeeds unless LLVM's verifiers are on");

    folder.write("x.c", "int twice(int x) { return 2 * x; }\n");
    for compile in ["clang-14 -O2 -c x.c", "clang-22 --target=nvptx64 -O2 -S x.c"] {
        folder.line(&format!("repro -o other -- {compile}")).says(2, "no compile job");
    }
}

#[test]
fn resume_goes_on_from_an_earlier_module_only_if_that_shows_the_bug() {
    let folder = Folder::new();
    let add = |name| format!("define i8 @{name}(i8 %x) {{\n  %y = mul i8 %x, 3\n  ret i8 %y\n}}\n");
    folder.write("x.ll", add("first"));
    folder.script("test.sh", "grep -q 'first\\|second' \"$1\"");
    let repro = |flag: &str| {
        stderr(&folder.line(&format!("repro -o bug x.ll --test test.sh {flag}")).exits(0))
    };
    repro("");
    // What a run leaves when it is killed.
    folder.write("bug/.unfinished.ll", add("second"));
    assert_contains(repro("--resume"), "going on from");
    assert_contains(folder.read("bug/reduced.ll"), "@second");
    assert!(!folder.path("bug/.unfinished.ll").exists());

    folder.write("bug/.unfinished.ll", add("third"));

    folder.script("test.sh", "grep -q first \"$1\"");
    folder.line("repro -o bug x.ll --test test.sh --resume").says(1, "cannot resume");
    assert_contains(folder.read("bug/reduced.ll"), "@second");
}

#[test]
fn a_terminal_gets_a_clock_and_the_stage_within_eighty_columns() {
    let folder = Folder::new();
    folder.input("parity.ll");
    let repro = built().join("repro");
    let line = &format!("stty cols 80; {repro:?} -o bug parity.ll -- llc-19 -mcpu=sm_80");
    let shown =
        folder.command("script").args(["-qec", line, "/dev/null"]).env("TERM", "xterm").text();
    let shown = regex::Regex::new(r"\x1b\[[0-9;]*[a-zA-Z]").unwrap().replace_all(&shown, "");
    for stage in ["finding the pass", "reducing", "trying other LLVMs"] {
        assert!(
            regex::Regex::new(&format!(r"00:\d\d:\d\d {stage}")).unwrap().is_match(&shown),
            "{shown}"
        );
    }
    assert_eq!(shown.split(['\r', '\n']).find(|it| it.chars().count() > 80), None);
}
