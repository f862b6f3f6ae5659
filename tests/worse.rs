//! `--worse-than` on real regressions of real LLVMs. `promises/every_kind` has each program and entry.

mod common;

use common::{Expect, Folder, assert_contains, llvm_tool};

/// LLVM 19 does all the loads before the first store.
const COPY: &str = r#"target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @copy(ptr addrspace(1) %to, ptr addrspace(1) %from, ptr addrspace(1) %done) {
  call void @llvm.memcpy.p1.p1.i64(ptr addrspace(1) align 4 %to, ptr addrspace(1) align 4 %from, i64 256, i1 false)
  store i32 1, ptr addrspace(1) %done
  ret void
}
declare void @llvm.memcpy.p1.p1.i64(ptr addrspace(1), ptr addrspace(1), i64, i1)
"#;

/// LLVM 19's globalopt takes out the second store, after which the first no longer looks dead.
const WITHDRAWN: &str = "
static int idle, *published[4], **slot = &published[3], tries;
void exhausted(void), poll(void);
void retry(void) {
  for (; tries < 3; tries++) {
    struct { int budget; } now = {5};
    poll();
    if (now.budget == 0) exhausted();
    *slot = &now.budget;
    *slot = &idle;
  }
}
";

const EXTENT: &str = include_str!("promises/bugs/extent.ll");

#[test]
fn a_kernel_stays_a_kernel_and_keeps_its_registers() {
    let folder = Folder::with_input(COPY);
    let line = "reduce --json -j1 --worse-than 16 --only effects,calling-conventions,operands in.ll -- llc-19 -mcpu=gfx90a";
    let first = &folder.line(line).json()["regressions"][0];
    assert_eq!([&first["function"], &first["measure"]], ["copy", "registers"]);
    let reduced = folder.read("reduced.ll");
    assert!(reduced.contains("amdgpu_kernel") && reduced.contains("i64 256"), "{reduced}");
    assert!(!reduced.contains("store") && !reduced.contains("null"), "{reduced}");
}

#[test]
fn the_pass_that_loses_its_gain_is_told_from_the_one_that_sets_that_off() {
    let folder = Folder::new();
    folder.write("in.c", WITHDRAWN);
    folder.line("clang-16 -O2 -Xclang -disable-llvm-passes -S -emit-llvm in.c").exits(0);
    let json = folder
        .line("bisect-pass --json --worse-than 16 --measure calls in.ll -- opt-19 -O2")
        .json();
    assert_eq!([&json["culprit"]["pass"], &json["trigger"]["pass"]], ["instcombine", "globalopt"]);
    assert_contains(&json["notes"], "`instcombine` no longer does the good");
    assert_contains(&json["notes"], "`globalopt` does harm");
}

#[test]
fn the_lit_test_passes_on_the_better_llvm_and_fails_on_the_worse() {
    let folder = Folder::with_input(EXTENT);
    let line =
        "repro --json -j1 --max-time 0.1 --worse-than 19 --measure more:%xmm in.ll -- llc-22";
    let json = folder.line(line).json();
    assert_contains(
        &json["title"],
        "[X86] worse code from x86-isel: lines that match %xmm go from 0 on LLVM 19",
    );
    assert_contains(folder.read("bug-report/report.md"), "<th>LLVM 19</th><th>LLVM 22</th>");
    let test = folder.read("bug-report/test.ll");
    let run = test.lines().next().unwrap().strip_prefix("; RUN: llc").unwrap();
    let run = run.replace("%s", "bug-report/test.ll").replace("%S", "bug-report");
    let passes = |major| {
        let line = format!("{}{run}", llvm_tool(major, "llc").display());
        folder.exec(&["sh", "-c", &line]).status.success()
    };
    assert_eq!([19, 22].map(passes), [true, false]);
}

#[test]
fn opt_goes_on_to_llc_for_a_measure_of_machine_code() {
    let line = "bisect-commit --json in.ll --worse-than 16 --measure registers --toolchains 16 19";
    let json = Folder::with_input(COPY).line(&format!("{line} -- opt -O2 -mcpu=gfx90a")).json();
    assert_eq!([0, 1].map(|at| &json["toolchains"][at]["verdict"]), ["good", "bad"]);
}

#[test]
fn what_was_not_compared_is_an_error() {
    let folder = Folder::with_input(EXTENT);
    let says = |flags: &str, status, message| {
        folder.line(&format!("bisect-pass in.ll {flags}")).says(status, message);
    };
    says("--worse-than 22 -- llc-22", 2, "nothing in in.ll got worse: compared 1 function");
    says("--worse-than 19 --function absent -- llc-22", 1, "`absent` is not in the output");
    says("--worse-than 19 --measure registers -- llc-22", 1, "no number of registers");
    says("--worse-than 19 -- llc-22 -stop-after=x86-isel", 1, "no function of in.ll");
    says("--worse-than 16 -- llc-22 -mattr=+avx10.2", 1, "do not do the same job");
    folder.write("in.ll", EXTENT.replace("or i128", "or disjoint i128"));
    says("--worse-than 16 -- llc-22", 1, "Make the IR with `clang-16 -S -emit-llvm");
}

#[test]
fn what_is_not_the_fault_of_a_pass_gets_no_culprit() {
    let folder = Folder::with_input(EXTENT);
    let json = folder
        .line("bisect-pass --json in.ll --worse-than 19 --measure fewer:0x90 -- llc-22")
        .json();
    assert!(json["culprit"].is_null(), "{json:#}");
    let intel = "--measure stores -- llc-22 -x86-asm-syntax=intel";
    folder.line(&format!("bisect-pass in.ll --worse-than 19 {intel}")).says(1, "cannot be counted");

    folder.write(
        "in.ll",
        "target triple = \"x86_64-linux-gnu\"\ndefine void @f() {\n  ret void\n}\n",
    );
    folder.line("bisect-pass in.ll --worse-than 16 -- opt-22 -O2").says(1, "target datalayout");

    // Only the newer clang zeroes the padding.
    let source = "struct S { char c; long x; char d; long y; }; void use(struct S *);
void f(char c, long x) { struct S s = {c, x, c, x}; use(&s); }";
    folder.write("padded.c", source);
    folder.line("repro --worse-than 19 -- clang-22 -O2 -c padded.c").says(1, "clang's front end");
}
