//! Modules with no `main`, whose optimised IR is interpreted.

use crate::common::{Expect, Folder, assert_contains, llvm_tool, words};

/// LLVM 16's instcombine keeps the `nsw` of a negation that the input had not chosen.
const NEGATED: &str = "
define i32 @step_back(i32 %position, i32 %distance, i1 %is_back) {
  %back = sub nsw i32 0, %distance
  %travel = select i1 %is_back, i32 %back, i32 %distance
  %next = sub i32 %position, %travel
  ret i32 %next
}
define i32 @calm(i32 %x) {
  ret i32 %x
}
";

/// LLVM 22's amdgpu-codegenprepare makes -128 of -128 / -1.
const QUOTIENT: &str = r#"
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @divide(ptr addrspace(1) %out, i8 %sample, i8 %gain) {
  %a = sext i8 %sample to i32
  %b = sext i8 %gain to i32
  %quotient = sdiv i32 %a, %b
  store i32 %quotient, ptr addrspace(1) %out
  ret void
}
"#;

const ASSEMBLY: &str =
    "define void @halt() {\n  call void asm sideeffect \"hlt\", \"\"()\n  ret void\n}\n";

#[test]
fn poison_alone_makes_a_report_whose_script_tells_bad_from_good() {
    let folder = Folder::with_input(NEGATED);
    let json = folder.line("repro --json --wrong-code in.ll -- opt-16 -passes=instcombine").json();
    let example = &json["counterexample"];
    assert_eq!((&example["function"], &example["got"]), (&"step_back".into(), &"poison".into()));
    assert_contains(&example["arguments"], "%distance = -2147483648");
    assert_eq!(json["culprit"]["pass"], "instcombine");
    assert_eq!(json["after"]["functions"], 1);
    assert!(words(&json["files"]).contains(&"alive2.ll"));
    assert_contains(folder.read("bug-report/report.md"), "**Actual:** `poison`");
    folder.line("bug-report/run.sh").exits(0);
    let good = llvm_tool(22, "opt");
    folder.line("bug-report/run.sh").env("LLVM_BIN", good.parent().unwrap()).exits(1);
}

#[test]
fn function_picks_one_even_if_it_is_internal() {
    let folder = Folder::with_input(
        NEGATED.replace("define i32 @step_back", "define internal i32 @step_back"),
    );
    let line = |name| {
        format!("bisect-pass --wrong-code --max-time 0.1 --function {name} in.ll -- opt-16 -O1")
    };
    assert_contains(folder.line(&line("step_back")).text(), "%distance = -2147483648");
    folder.line(&line("calm")).says(2, "found no miscompile in 1 function, on ");
    folder.line(&line("absent")).says(1, "defines no function absent");
}

#[test]
fn what_cannot_be_run_is_listed_and_is_no_pass() {
    let line = "bisect-pass --wrong-code --max-time 0.1 in.ll -- opt-22 -O1";
    Folder::with_input(format!("{NEGATED}{ASSEMBLY}")).line(line).says(2, "not be run:\n  @halt: ");
    Folder::with_input(ASSEMBLY).line(line).says(1, "unproved: no function could be run");
}

#[test]
fn a_module_with_no_datalayout_has_that_of_opt() {
    let folder = Folder::with_input(
        "define i64 @second(ptr %p) {\n  %at = getelementptr { i32, i64 }, ptr %p, i32 0, i32 1\n  \
         %value = load i64, ptr %at, align 4\n  ret i64 %value\n}\n",
    );
    folder.line("bisect-pass --wrong-code --max-time 0.1 in.ll -- opt-22 -O1").exits(2);
}

#[test]
fn a_kernel_is_judged_after_each_of_llcs_passes_on_ir() {
    let folder = Folder::with_input(QUOTIENT);
    let json =
        folder.line("bisect-pass --json --wrong-code in.ll -- llc-22 -O2 -mcpu=gfx90a").json();
    assert_eq!(json["culprit"]["pass"], "amdgpu-codegenprepare");
    assert_contains(&json["counterexample"]["arguments"], "%sample = -128");
}

#[test]
fn the_alignment_that_llc_claims_of_shared_memory_is_not_held_against_it() {
    let folder = Folder::with_input(
        r#"target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @slices(ptr addrspace(1) %out, i1 %which) "amdgpu-flat-work-group-size"="1,64" {
  %rows = alloca [3 x { i32, i8 }], align 16, addrspace(5)
  call void @llvm.memset.p5.i64(ptr addrspace(5) align 16 %rows, i8 0, i64 24, i1 false)
  %index = zext i1 %which to i32
  %row = getelementptr { i32, i8 }, ptr addrspace(5) %rows, i32 %index
  %value = load i32, ptr addrspace(5) %row
  store atomic i32 %value, ptr addrspace(1) %out monotonic, align 4
  ret void
}"#,
    );
    folder
        .line("bisect-pass --wrong-code --max-time 0.1 in.ll -- llc-22 -O2 -mcpu=gfx90a")
        .exits(2);
}

#[test]
fn poison_in_a_program_is_found_although_it_runs_well() {
    let main = "define i32 @main() {\n  %v = call i32 @step_back(i32 7, i32 -2147483648, i1 false)\n  \
                %status = and i32 %v, 15\n  ret i32 %status\n}\n";
    let folder = Folder::with_input(format!("{NEGATED}{main}"));
    let json =
        folder.line("bisect-pass --json --wrong-code in.ll -- opt-16 -passes=instcombine").json();
    assert_eq!(json["culprit"]["function"], "step_back");
    assert_contains(&json["failure"]["summary"], "signed overflow");
}

/// With a NaN as its last operand, the call would meet an older fault of LLVM 19.
#[test]
fn the_result_stays_right_on_an_llvm_that_is_right_on_the_input() {
    let folder = Folder::with_input(
        r#"target triple = "amdgcn-amd-amdhsa"
define float @cap(float %speed, float %limit) {
  %v = call float @llvm.amdgcn.fmed3.f32(float %speed, float 0xFFF0000000000000, float %limit)
  ret float %v
}
declare float @llvm.amdgcn.fmed3.f32(float, float, float)"#,
    );
    folder.line("reduce -j1 --wrong-code in.ll -- opt-22 -passes=instcombine").exits(0);
    folder
        .line("bisect-pass --wrong-code --max-time 0.1 reduced.ll -- opt-19 -passes=instcombine")
        .exits(2);
}

#[test]
fn a_sanitizers_work_is_no_miscompile() {
    let folder =
        Folder::with_input("define void @set(ptr %p) {\n  store i8 1, ptr %p\n  ret void\n}");
    folder
        .line("bisect-pass --wrong-code in.ll -- opt-22 -passes=msan -mtriple=x86_64-linux-gnu")
        .says(1, "a sanitizer");
}

#[test]
fn code_behind_an_internal_flag_is_reached() {
    let guarded = NEGATED.replace(
        "  ret i32 %next",
        "  %on = load i1, ptr @on\n  %result = select i1 %on, i32 %next, i32 0\n  ret i32 %result",
    );
    let folder = Folder::with_input(format!("@on = internal global i1 false{guarded}"));
    folder.line("bisect-pass --wrong-code in.ll -- opt-16 -passes=instcombine").exits(0);
}

#[test]
fn a_wrong_output_with_several_blocks_is_recognised_by_the_script() {
    let branching = NEGATED.replace("  ret i32 %next", "  br label %end\nend:\n  ret i32 %next");
    let folder = Folder::with_input(branching);
    folder.line("repro --wrong-code --max-time 1ms in.ll -- opt-16 -passes=instcombine").exits(0);
    assert_contains(folder.read("bug-report/wrong.ll"), "\nend:\n");
    folder.line("bug-report/run.sh").exits(0);
}
