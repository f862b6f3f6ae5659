//! What is private stays out, and what is text stays text.

use std::fs;

use crate::common::{Expect, Folder, USER, assert_contains, llvm_tool};

#[test]
fn paths_that_the_bug_needs_are_scrubbed_and_odd_text_is_not_run() {
    let folder = Folder::new();
    let project = folder.project().display().to_string();
    // Wherever a shell runs this, it leaves its mark in the home folder.
    let odd = "`cd; touch ran` '; cd; touch ran; ' ``` RUN: cd; touch ran; true </details>";
    // The assembler quotes the line that it rejects, so the reducer cannot take it out.
    let module = format!(
        "; by {USER}\nsource_filename = \"{project}/x.c\"\ntarget triple = \"x86_64-linux-gnu\"\n\
         define void @{USER}_f() {{\n  \
         call void asm sideeffect \".error \\22{odd} {project}/x.c\\22\", \"\"()\n  ret void\n}}\n"
    );
    // The compiler is in the home folder too.
    let llc = folder.home().join("llc");
    std::os::unix::fs::symlink(llvm_tool(22, "llc"), &llc).unwrap();
    let mut repro = folder.repro();
    repro.arg(folder.write("x.ll", module)).arg("--").arg(llc).args(["-filetype=obj", "-o", "x.o"]);

    let bug = folder.report(&mut repro);
    assert!(bug.read("reduced.ll").contains(odd));
    assert_contains(bug.read("run.sh"), "`cd; touch ran`");
    assert!(bug.read("report.md").contains("````llvm\n"));
    assert!(!bug.passes_lit(22));
    // lit would get to a second RUN line only once the bug is fixed.
    folder.script("llc", "true");
    assert!(bug.passes_lit_with(&folder.project()));
    assert!(!folder.home().join("ran").exists());
}

#[test]
fn a_module_too_long_for_github_is_left_out_of_the_text() {
    let folder = Folder::new();
    let padding = "nop;".repeat(20_000);
    let module = format!("target triple = \"x86_64-linux-gnu\"\nmodule asm \"{padding}bad\"\n");
    let mut repro = folder.repro();
    repro.arg(folder.write("x.ll", module)).args(["--max-time=1ms", "--"]);
    let bug = folder.report(repro.arg(llvm_tool(22, "llc")).arg("-filetype=obj"));
    assert!(fs::metadata(bug.folder.join("reduced.ll")).unwrap().len() > 65_536);
    assert!(bug.read("report.md").contains("too long to show here"));
}

const TAIL_CALL: &str = "int next(int, int, int);
int step(int a, int b, int c) { __attribute__((musttail)) return next(c, b, a); }
";
const THUMB: &str = "clang-22 -target arm-linux-gnueabi -mcpu=cortex-m0 -c tail.c";
const BAD_ASSEMBLY: &str = "target triple = \"x86_64-linux-gnu\"\nmodule asm \"bad\"\n";

#[test]
fn the_values_of_macros_stay_out_of_an_unreduced_report() {
    let folder = Folder::new();
    folder.write("tail.c", format!("const char *keys[] = {{A, B}};\nint C;\n{TAIL_CALL}"));
    folder.write("flags", r#"'-DB="secret/b"' -DC=secret_c"#);
    let flags = r#"'-Wp,-DA="a secret"' @flags -g -fdebug-macro -frecord-command-line -grecord-command-line"#;
    let line = format!("repro -o bug --max-time 1ms -- env E=secret {THUMB} {flags} -D PIN=471147");
    let bug = folder.report(&mut folder.line(&line));
    assert_contains(&bug.json["origin"]["command"], "PIN=...");
    assert_contains(bug.read("reduced.ll"), "DIMacro");
    assert!(
        !bug.read("report.md").contains("471147") && !bug.read("reduced.ll").contains("471147")
    );
}

#[test]
fn a_value_that_the_bug_needs_stays_and_is_announced() {
    let folder = Folder::new();
    folder.write("x.c", "char *other = OTHER;\nvoid f(void) { __asm__(CODE); }");
    let flags = r#"'-DCODE=".error"' '-DOTHER="secret"'"#;
    let line = format!("repro -o bug --max-time 1ms --match invoked -- clang-22 -c x.c {flags}");
    folder.line(&line).says(0, "the bug needs the value of CODE");
    assert_contains(folder.moved().read("reduced.ll"), ".error");
}

#[test]
fn a_variable_that_the_command_does_not_need_is_dropped() {
    let folder = Folder::new();
    folder.write("x.ll", BAD_ASSEMBLY);
    let line = "repro -o bug --max-time 1ms x.ll -- env KEY=secret llc-22 -filetype=obj";
    folder.report(&mut folder.line(line));
}

#[test]
fn a_user_whose_name_is_in_a_flag_gets_the_flag_whole() {
    let folder = Folder::new();
    folder
        .write("x.ll", "define <4 x i32> @f(<4 x i32> %a) {\n  %r = add <4 x i32> %a, %a\n  ret <4 x i32> %r\n}\n@s = global [3 x i8] c\"max\"\n");
    let flags = "-mtriple=riscv64 -mattr=+v -riscv-v-vector-bits-max=64";
    folder
        .line(&format!("repro -o bug --max-time 1ms x.ll -- llc-22 {flags}"))
        .env("USER", "max")
        .exits(0);
    let bug = folder.moved();
    assert_contains(bug.read("test.ll"), "-riscv-v-vector-bits-max=64");
    assert!(!bug.read("reduced.ll").contains("\"max\""));
    assert_eq!(bug.run(None), 0);
}

#[test]
fn what_a_recorded_run_read_is_overwritten() {
    let folder = Folder::new();
    folder.write(
        "x.c",
        r#"#include <stdio.h>
        __attribute__((noinline)) void climb(const char *word) {
          for (float at = 16777200.0f; at < 16777300.0f; at += 35.0f) {
            for (int i = 0; i < 6; i++) putchar(word[i] | 32);
            printf("%.1f\n", at);
          }
        }
        int main(void) { char word[8]; climb(fgets(word, 8, fopen("key", "r"))); }"#,
    );
    folder.write("key", "secret");
    let line =
        "repro -o bug --max-time 1ms --wrong-code --program x -- sh -c 'clang-19 -O2 x.c -o x'";
    let bug = folder.report(&mut folder.line(line));
    assert_eq!(bug.json["culprit"]["pass"], "indvars");
    assert_contains(&bug.json["origin"]["failure"], "line 3 of stdout differs");
}

#[test]
fn a_file_that_we_did_not_write_is_never_replaced() {
    let folder = Folder::new();
    folder.write("x.ll", BAD_ASSEMBLY);
    let repro = || folder.line("repro -o bug --max-time 1ms x.ll -- llc-22 -filetype=obj");
    repro().exits(0);
    for name in ["bug/report.md", "bug/report.json"] {
        let ours = folder.read(name);
        folder.write(name, format!("{ours}\n"));
        repro().says(1, &format!("{name} may have been edited"));
        assert_eq!(folder.read(name), format!("{ours}\n"));
        folder.write(name, ours);
    }

    // As release 0.1.0 wrote it, and with a file of the user's in the place of test.ll.
    let index = r#"{"schema": 1, "files": ["reduced.ll", "run.sh", "report.md", "report.json"]}"#;
    folder.write("bug/report.json", index);
    folder.line("touch -d @100 bug/reduced.ll bug/run.sh bug/report.json").exits(0);
    repro().says(1, "report.md may have been edited");
    folder.line("touch -d @100 bug/report.md").exits(0);
    folder.write("bug/test.ll", "mine");
    repro().says(1, "test.ll is not from repro");
    assert_eq!(folder.read("bug/test.ll"), "mine");
    fs::rename(folder.path("bug/test.ll"), folder.path("bug/mine.ll")).unwrap();
    repro().exits(0);
    assert_eq!(folder.read("bug/mine.ll"), "mine");
}
