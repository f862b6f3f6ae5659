//! Modules with no `main`, whose code is run under our driver.

use crate::common::{Expect, Folder, assert_contains, llvm_tool};

/// LLVM 19 and 22 take this for a rotation, even with every optional pass off.
const ROTATION: &str = "
define i1 @repeats(i20 %label) {
  %shifted = shl i20 %label, 8
  %masked = and i20 %label, -256
  %same = icmp eq i20 %shifted, %masked
  ret i1 %same
}
";

/// LLVM 19 folds this to false for AArch64.
const FUNNEL: &str = r#"
target triple = "aarch64-linux-gnu"
declare i32 @llvm.fshr.i32(i32, i32, i32)
define i1 @is_reserved(i32 %key, i32 %salt) {
  %salted = or i32 %key, %salt
  %window = call i32 @llvm.fshr.i32(i32 %salted, i32 %key, i32 0)
  %reserved = icmp eq i32 %window, 0
  ret i1 %reserved
}
"#;

/// Helper calls, small and large values of the ABI, variables, and calls of every kind.
const SOUND: &str = r#"
struct Wide { long long a, b, c; };
struct Pair { float x; signed char y; };
extern int limit;
static int count;
int printf(const char *, ...);
void fill(int *);
struct Pair swap(struct Pair);
long long divide(long long a, long long b, unsigned c, int d) { return a / b + a % b + c / d + d % 7 * a; }
struct Wide copy(struct Wide w, char *to, const char *from, unsigned char n) {
  __builtin_memmove(to, from, n);
  w.b += __builtin_memcmp(to, from, n) < 0;
  return w;
}
short calls(signed char c, struct Pair p, int (*each)(int)) {
  int local;
  fill(&local);
  printf("%d", local + count++);
  return swap(p).y + each(c) + limit;
}
"#;

#[test]
fn a_fault_with_every_optional_pass_off_has_its_pass_and_its_transform() {
    let folder = Folder::with_input(ROTATION);
    let json = folder.line("bisect-pass --json --wrong-code in.ll -- llc-22 -O2").json();
    assert_eq!(json["culprit"]["pass"], "x86-isel");
    assert_eq!(json["culprit"]["transform"]["counter"], "dagcombine");
    assert_eq!(json["counterexample"]["function"], "repeats");
}

#[test]
fn another_machines_code_is_reported_with_a_driver() {
    let folder = Folder::with_input(FUNNEL);
    let json = folder.line("repro --json --max-time 0.1 --wrong-code in.ll -- llc-19 -O2").json();
    assert_eq!(json["culprit"]["pass"], "aarch64-isel");
    assert_contains(&json["counterexample"]["arguments"], "%key = 0");
    assert_contains(folder.read("bug-report/run.sh"), "qemu-aarch64");
    folder.line("bug-report/run.sh").exits(0);
    let good = llvm_tool(22, "llc");
    folder.line("bug-report/run.sh").env("LLVM_BIN", good.parent().unwrap()).exits(1);
}

#[test]
fn helpers_and_calling_conventions_raise_no_alarm() {
    for target in ["x86_64-linux-gnu", "armv7-linux-gnueabihf", "riscv32-linux-gnu -march=rv32if"] {
        let folder = Folder::new();
        folder.write("a.c", SOUND);
        folder.line(&format!("clang-22 --target={target} -O2 -S -emit-llvm a.c -o in.ll")).exits(0);
        let line = "bisect-pass --json --wrong-code --max-time 0.01 in.ll -- llc-22 -O2";
        let json: serde_json::Value =
            serde_json::from_slice(&folder.line(line).exits(2).stdout).unwrap();
        assert_contains(&json["reason"], "found no miscompile in 3 functions");
    }
}

#[test]
fn a_missing_emulator_names_its_package() {
    let (folder, llc) = (Folder::with_input(FUNNEL), llvm_tool(22, "llc"));
    let mut command = folder.line("bisect-pass --wrong-code in.ll --");
    command.arg(&llc).env("PATH", llc.parent().unwrap());
    command.says(1, "needs qemu-aarch64: install the package qemu-user");
}

#[test]
fn code_that_cannot_be_run_is_unproved() {
    let folder = Folder::with_input(FUNNEL.replace("aarch64-", "s390x-"));
    folder
        .line("bisect-pass --wrong-code --max-time 0.1 in.ll -- llc-22")
        .says(1, "cannot run code for s390x");
}

#[test]
fn a_stack_protector_finds_its_guard() {
    let folder = Folder::with_input("define i32 @same(i32 %x) sspreq {\n  ret i32 %x\n}\n");
    folder.line("bisect-pass --wrong-code --max-time 0.1 in.ll -- llc-22 -O2").exits(2);
}

/// The driver sets up no shadow stack, so the function faults however it is compiled.
#[test]
fn a_fault_under_the_emulator_is_no_forbidden_system_call() {
    let folder = Folder::with_input(
        "declare void @other()\ndefine void @f() shadowcallstack \"target-features\"=\"+reserve-x18\" {\n  \
         call void @other()\n  ret void\n}\n",
    );
    let line = "bisect-pass --wrong-code --max-time 0.1 in.ll -- llc-22 -mtriple=aarch64-linux-gnu";
    folder.line(line).says(1, "so there is no reference");
}
