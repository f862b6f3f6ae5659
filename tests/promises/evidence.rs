//! An answer is about the user's own bug and compiler, and costs the user no file.

use crate::common::{Expect, Folder, assert_contains, example, tool, words};

const LANE: &str = include_str!("lane.ll");
const PASSES: &str = "-passes=function(sroa,vector-combine) -disable-output";

/// Alone, `opt -passes=codegenprepare` crashes on any function, for want of an analysis.
#[test]
fn a_short_command_that_crashes_on_anything_is_no_reproducer() {
    let folder = Folder::new();
    folder.write("a.c", include_str!("asm_goto.c"));
    folder.line("clang-22 --target=riscv64 -O2 -S -emit-llvm a.c").exits(0);
    let finding = folder.line("bisect-pass --json a.ll -- llc-22").json();
    assert_eq!(finding["reproducer"]["one_pass"], true);
    let mut command = folder.argv(&words(&finding["reproducer"]["command"]));
    assert!(!command.output().unwrap().status.success());
    folder.write("before.ll", "target triple = \"riscv64\"\ndefine void @f() {\n  ret void\n}\n");
    command.exits(0);
}

#[test]
fn ir_with_a_backends_own_rules_is_not_what_gets_reduced() {
    let folder = Folder::with_input(include_str!("divergent_loop.ll"));
    folder.line("bisect-pass --reduce in.ll -- llc-19 -mcpu=gfx1100 -global-isel").exits(0);
    let reduced = folder.read("reduced.ll");
    assert!(reduced.contains("br i1") && !reduced.contains("llvm.amdgcn"), "{reduced}");
}

#[test]
fn a_compiler_that_is_replaced_during_a_run_is_an_error() {
    let replaces_itself = r#"cp "$0" new$$ && mv new$$ "$0"; exec opt-22 "$@""#;
    for program in ["reduce", "bisect-pass", "repro", "bisect-commit --toolchains ."] {
        let folder = Folder::with_input(LANE);
        folder.script("opt", replaces_itself);
        let (name, flags) = program.split_once(' ').unwrap_or((program, ""));
        let line = format!("{name} in.ll {flags} -- ./opt {PASSES}");
        folder.line(&line).says(1, "opt changed during this run");
    }
}

#[test]
fn a_toolchain_is_not_good_by_the_luck_of_a_flaky_crash() {
    let folder = Folder::with_input(LANE);
    for (name, turn) in [("old", 0), ("new", 1)] {
        folder.write(&format!("{name}/runs"), "");
        let body = format!(
            "case $* in *sroa*) echo >>{name}/runs; [ $(($(wc -l <{name}/runs) % 4)) = {turn} ] || exit 0; esac\n\
             LLVM_DISABLE_SYMBOLIZATION=1 exec opt-22 \"$@\""
        );
        folder.script(&format!("{name}/opt"), &body);
    }
    let line = format!("bisect-commit --json in.ll --toolchains old new -- opt {PASSES}");
    assert_eq!(folder.line(&line).json()["toolchains"][0]["verdict"], "bad");
}

#[test]
fn only_our_own_unedited_files_are_replaced() {
    let folder = Folder::with_input(LANE);
    let before = || {
        let finding = folder.line(&format!("bisect-pass --json in.ll -- opt-22 {PASSES}")).json();
        finding["before"].as_str().unwrap().to_owned()
    };
    assert_eq!([before(), before()], ["before.ll"; 2]);
    folder.write("before.ll", "mine");
    assert_eq!([before(), before()], ["before-2.ll"; 2]);
    assert_eq!(folder.read("before.ll"), "mine");

    folder.write("reduced.ll", "mine");
    for _ in 0..2 {
        folder.line(&format!("reduce in.ll --only names -- opt-22 {PASSES}")).exits(0);
    }
    assert_contains(folder.read("reduced.ll"), "define");
    assert_eq!(folder.read("reduced.kept-1.ll"), "mine");
    assert!(!folder.path("reduced.kept-2.ll").exists());
}

#[test]
fn a_hang_is_not_called_endless_unmeasured_and_a_wait_is_no_hang() {
    let folder = Folder::new();
    let hang = "--timeout 0.3 --max-time 0.1 -- opt-19 -O2 -disable-output";
    let input = example("instcombine-hang");
    folder.line("cp").arg(input).arg("in.ll").exits(0);
    assert_eq!(
        folder.line(&format!("reduce --json in.ll {hang}")).json()["growth"]["law"],
        "unknown"
    );

    folder.line(&format!("repro -o bug in.ll {hang}")).exits(0);
    folder.script("opt", &format!("sleep 1; exec {} \"$@\"", tool(22, "opt")));
    folder.line("env LLVM_BIN=. bug/run.sh").exits(1);
}
