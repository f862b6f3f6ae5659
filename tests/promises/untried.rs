//! What was never tried gets no verdict, and nor does an LLVM that never ran.

use serde_json::Value;

use crate::common::{Expect, Folder, assert_contains};

const BUGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/promises/bugs");

fn with_bugs(names: &[&str]) -> Folder {
    let folder = Folder::new();
    for name in names {
        folder.write(&format!("in/{name}"), std::fs::read(format!("{BUGS}/{name}")).unwrap());
    }
    folder
}

#[test]
fn a_mistake_that_the_backend_reports_is_not_blamed_on_it() {
    let folder = Folder::new();
    folder.write("a.c", "void f(int x) { __asm__(\"frobnicate %0\" :: \"r\"(x)); }");
    folder.line("repro -- clang-19 -O2 -c a.c").says(1, "may be the source's fault");
    assert!(!folder.path("bug-report").exists());
}

#[test]
fn a_build_that_only_asks_its_compiler_a_question_is_not_said_to_pass() {
    let folder = Folder::new();
    folder.write("a.c", "int main(void) { return 0; }");
    folder.line("repro -- sh -c 'clang-19 -dumpversion; gcc a.c'").says(1, "ran no clang");
}

#[test]
fn a_script_that_lacks_its_compiler_is_not_said_to_pass() {
    let folder = Folder::with_script("; nothing\n", "opt-99 \"$1\" | grep -q Stack");
    folder.line("reduce --test test.sh in.ll").says(1, "cannot run one of its programs");
    folder.line("repro --group-only --test test.sh in.ll").says(1, "not found");
}

#[test]
fn a_toolchain_that_the_test_does_not_run_is_neither_good_nor_bad() {
    let folder = with_bugs(&["cells.ll"]);
    let line = "bisect-commit --json in/cells.ll --toolchains 19 22 -- sh -c";
    let json = folder.line(line).args(["opt-19 -O2 -disable-output \"$0\"", "{}"]).json();
    assert_eq!([0, 1].map(|at| &json["toolchains"][at]["verdict"]), ["bad", "skip"]);
}

#[test]
fn every_run_line_is_tried() {
    let folder = with_bugs(&["canonical.ll"]);
    let lines = "; RUN: opt -passes=verify -S %s\n; RUN: llc %s -o /dev/null\n";
    folder.write("two.ll", lines.to_owned() + &folder.read("in/canonical.ll"));
    let json = folder.line("reduce --json --max-time 0.1 --llvm 19 two.ll").json();
    assert_eq!(json["failure"]["kind"], "crash");
}

#[test]
fn a_folder_groups_only_the_miscompiles_that_are_proved() {
    let folder = with_bugs(&["ramp.ll"]);
    let nan = "@zero = constant double 0.0\ndefine i32 @main() {\n  %zero = load double, ptr @zero\n  \
        %nan = fdiv double %zero, %zero\n  %bits = bitcast double %nan to i64\n  %sign = lshr i64 %bits, 63\n  \
        %status = trunc i64 %sign to i32\n  ret i32 %status\n}\n";
    folder.write("in/nan.ll", nan);
    let json = folder.line("repro --json --group-only --wrong-code in -- opt-19 -O2").json();
    assert_eq!(json["groups"][0]["inputs"], Value::from(["in/ramp.ll"]));
    assert_eq!(json["groups"][0]["signature"], "wrong-code | indvars");
    assert_contains(&json["invalid"][0]["reason"], "NaN");
}

#[test]
fn a_value_that_the_run_command_does_not_need_is_in_no_file() {
    let folder = with_bugs(&["ramp.ll"]);
    let line =
        "repro --wrong-code --max-time 1ms in/ramp.ll --run 'KEY=hunter22 lli-22 {}' -- opt-19 -O2";
    folder.line(line).exits(0);
    assert_contains(folder.read("bug-report/run.sh"), "lli-22");
    folder.line("grep -r hunter22 bug-report").exits(1);
}
