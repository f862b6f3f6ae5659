//! Programs for which no pass may be blamed.

use serde_json::Value;

use crate::common::{self, Expect, Folder, assert_contains, stderr};
use crate::{CLAMP, compiled};

fn undefined(folder: &Folder, line: &str) -> Value {
    let json: Value = serde_json::from_slice(&folder.line(line).exits(2).stdout).unwrap();
    assert_eq!(json["conclusion"], "undefined-behaviour");
    assert_eq!(json["culprit"], Value::Null);
    json["undefined_behaviour"].clone()
}

#[test]
fn undefined_behaviour_is_named_with_its_line() {
    let faults = [
        ("int big = 2147483647; return big + n > 0;", "overflow"),
        ("int a[2] = {1, 2}; return a[n + 1];", "bounds"),
        ("int never; if (n > 5) never = 1; return never;", "uninitialised"),
        ("return 1 << (n + 40);", "shift"),
        ("int *p = malloc(4); *p = n; free(p); return *p;", "free"),
    ];
    for (body, what) in faults {
        let folder = Folder::new();
        folder.write(
            "a.c",
            format!(
                "#include <stdlib.h>\nint f(int n) {{ {body} }}\nint main() {{ return f(1); }}\n"
            ),
        );
        let found = undefined(&folder, "repro --json --wrong-code -- clang-22 -w -O2 a.c");
        assert_contains(&found["what"], what);
        assert_contains(&found, "a.c:2");
        assert!(!folder.path("bug-report").exists());
    }
}

#[test]
fn every_program_says_so_from_ir() {
    let folder = Folder::with_input(
        "define i32 @main() {\n  %v = add nsw i32 2147483647, 1\n  ret i32 %v\n}\n",
    );
    for program in ["reduce", "bisect-pass", "repro"] {
        let found =
            undefined(&folder, &format!("{program} --json --wrong-code in.ll -- opt-22 -O2"));
        assert_contains(&found["cause"]["instruction"], "add nsw");
    }
    assert!(!folder.path("reduced.ll").exists());
}

#[test]
fn an_overflow_behind_library_calls_is_found_by_replay() {
    let source = r#"
#include <stdio.h>
#include <unistd.h>
__attribute__((noinline)) int grows(int n) { return n + 1 > n; }
int main(void) { printf("%d\n", grows(getppid() ? 2147483647 : 0)); }
"#;
    let folder = compiled("clang-22", "a.c", source);
    let found = undefined(&folder, "bisect-pass --json --wrong-code in.ll -- opt-22 -O2");
    assert_eq!(found["cause"]["function"], "@grows");
}

#[test]
fn a_program_that_behaves_does_not_fail() {
    let folder = compiled("clang-22", "a.c", CLAMP);
    folder.line("reduce --wrong-code in.ll -- opt-22 -O2").says(2, "does not fail");
    folder.line("repro --wrong-code -- clang-22 -O2 a.c").says(2, "does not fail");
}

#[test]
fn what_is_no_program_is_refused() {
    let folder = Folder::with_input("define void @f() {\n  ret void\n}\n");
    folder.line("reduce --wrong-code --run lli-22 in.ll -- opt-22 -O2").says(1, "no @main");
    folder.line("reduce --run true in.ll -- opt-22 -O2").says(1, "needs --wrong-code");
}

#[test]
fn a_sound_program_does_not_fail_however_much_it_prints() {
    let folder = Folder::new();
    let row = r#"printf("row %5d of a table that is longer than a quarter of a megabyte\n", row);"#;
    let main = format!("int main(void) {{ for (int row = 0; row < 6000; row++) {row} }}");
    folder.write("table.c", format!("#include <stdio.h>\n{main}\n"));
    folder.line("repro --wrong-code -- clang-22 -O2 table.c").says(2, "does not fail");
}

fn unproved(folder: &Folder, line: &str) -> Value {
    let json: Value = serde_json::from_slice(&folder.line(line).exits(1).stdout).unwrap();
    assert_eq!((&json["conclusion"], &json["culprit"]), (&"unproved".into(), &Value::Null));
    json
}

#[test]
fn a_difference_that_needs_an_unchecked_promise_is_unproved_in_every_program() {
    let folder = Folder::with_input(
        "@count = global i32 0
define i32 @tick() speculatable nounwind willreturn noinline {
  store i32 7, ptr @count
  ret i32 1
}
define i32 @pick(i1 %wanted) noinline {
entry:
  br i1 %wanted, label %yes, label %end
yes:
  %one = call i32 @tick()
  br label %end
end:
  %result = phi i32 [ %one, %yes ], [ 0, %entry ]
  ret i32 %result
}
define i32 @main() {
  %ignored = call i32 @pick(i1 false)
  %seen = load i32, ptr @count
  ret i32 %seen
}
",
    );
    for program in ["reduce", "bisect-pass", "repro", "bisect-commit --toolchains 19 22"] {
        let line = format!("{program} --json --wrong-code in.ll -- opt-22 -passes=simplifycfg");
        assert_contains(&unproved(&folder, &line)["reason"], "`speculatable` in @tick");
    }
    assert!(!folder.path("reduced.ll").exists());
    assert!(folder.read("bug-report/report.md").starts_with("# Unproved"));
}

#[test]
fn a_result_that_llvm_may_choose_does_not_fail_and_its_line_is_named() {
    let folder = Folder::new();
    folder.write("a.c", "static int known(int n) { return __builtin_constant_p(n); }\nint main(void) { return known(4); }\n");
    let output = folder.line("repro --wrong-code -- clang-22 -O2 a.c").exits(2);
    assert_contains(stderr(&output), "a.c:1");
}

#[test]
fn running_out_of_stack_is_no_miscompile() {
    let folder = Folder::new();
    folder.write(
        "a.c",
        "static inline void spill(int n) { volatile char page[12000]; page[n & 1] = 1; }
int down(int n) { if (!n) { spill(n); return 0; } return down(n - 1) * 3 % 5; }
int main(void) { return down(2000); }
",
    );
    let repro = common::built().join("repro");
    let line = r#"ulimit -S -s 8192; exec "$0" --json --wrong-code in.ll -- opt-22 -passes=inliner-wrapper"#;
    let flags = "-O2 -Xclang -disable-llvm-passes -S -emit-llvm -o in.ll";
    folder.line(&format!("clang-22 a.c {flags}")).exits(0);
    folder.write("in.ll", folder.read("in.ll").replace("inlinehint", "alwaysinline"));
    let output = folder.command("sh").args(["-c", line]).arg(repro).exits(1);
    assert_contains(stderr(&output), "unproved: the compiled program only runs out of stack");
}

#[test]
fn a_program_from_the_input_writes_no_file_and_starts_no_other() {
    for (declaration, call) in [
        (
            "declare i32 @creat(ptr, i32)",
            "call i32 @creat(ptr getelementptr (i8, ptr @line, i64 1), i32 420)",
        ),
        ("declare i32 @system(ptr)", "call i32 @system(ptr @line)"),
    ] {
        let folder = Folder::with_input(format!(
            "@line = constant [8 x i8] c\">marker\\00\"\n{declaration}\n\
             define i32 @main() {{\n  {call}\n  ret i32 0\n}}\n"
        ));
        folder.line("reduce --wrong-code in.ll -- opt-22 -O2").says(1, "--trust-input");
        assert!(!folder.path("marker").exists());
        folder
            .line("reduce --wrong-code --trust-input in.ll -- opt-22 -O2")
            .says(2, "does not fail");
        assert!(folder.path("marker").exists());
    }
}

#[test]
fn a_promise_on_the_command_line_is_named() {
    let folder = Folder::with_input(
        "@zero = global double 0.0
define i32 @main() {
  %zero = load volatile double, ptr @zero
  %nan = fdiv double %zero, %zero
  %is = fcmp oeq double %nan, %zero
  %status = zext i1 %is to i32
  ret i32 %status
}
",
    );
    for program in ["reduce", "bisect-commit --toolchains 19"] {
        let line = format!("{program} --json --wrong-code in.ll -- llc-19 -enable-no-nans-fp-math");
        assert_contains(&unproved(&folder, &line)["reason"], "needs -enable-no-nans-fp-math");
    }
}

#[test]
fn output_for_another_target_is_held_to_its_layout_and_may_take_longer() {
    let folder = Folder::with_input(
        "define i32 @main() {
  %second = getelementptr ptr, ptr null, i32 1
  %size = ptrtoint ptr %second to i32
  %wide = zext i32 %size to i1024
  %slot = alloca i1024
  store volatile i1024 %wide, ptr %slot
  %divisor = load volatile i1024, ptr %slot
  %quotient = udiv i1024 -1, %divisor
  %top = lshr i1024 %quotient, 1016
  %status = trunc i1024 %top to i32
  ret i32 %status
}
",
    );
    let opt = "opt-19 -mtriple=i686-linux-gnu -passes=instsimplify,expand-large-div-rem";
    folder.line(&format!("reduce --wrong-code in.ll -- {opt}")).says(2, "does not fail");
}

#[test]
fn what_was_not_tried_is_not_said_to_behave() {
    let folder = Folder::new();
    for (body, flags, doubt) in [
        ("return getchar() == 'x';", "", "reads its input"),
        (
            "volatile char c = -23; fprintf(stderr, \"%d\", !strchr(\"\\xe8\\xe9\\xea\\xeb\", c));",
            "",
            "on stderr",
        ),
        ("return 0;", "--target=aarch64-linux-gnu -c", "cannot run what the backend makes"),
        ("\n#ifdef __OPTIMIZE__\nreturn 1;\n#endif\n", "", "comes from the front end"),
    ] {
        let headers = if flags.is_empty() { "#include <stdio.h>\n#include <string.h>" } else { "" };
        folder.write("a.c", format!("{headers}\nint main(void) {{ {body} }}\n"));
        let line = format!("repro --json --wrong-code -- clang-19 -O2 {flags} a.c");
        assert_contains(&unproved(&folder, &line)["reason"], doubt);
    }
}
