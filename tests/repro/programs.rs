//! `repro --wrong-code --program`, on projects that make builds.

use serde_json::Value;

use crate::common::{Expect, Folder, assert_contains, stderr};

const MAKEFILE: &str = "CC = clang-19
CFLAGS = -O2 -MD
app: main.o libparts.a
\t$(CC) main.o -L. -lparts -o $@
libparts.a: a.o b.o
\tar rcs $@ $^
";
const MAIN: &str = r#"#include <stdio.h>
int a(int), b(int);
void show(double number) { printf("%.1f\n", number); }
int main(int count, char **words) { printf("%s %d\n", words[0], a(count) && b(count)); }
"#;
const SOUND: &str = "int b(int count) { return count > 0; }\n";
const REPRO: &str = "repro --json -o bug --wrong-code --program app --run '{} --selftest' -- make";

fn project(a: &str, b: &str) -> Folder {
    let folder = Folder::new();
    for (name, text) in [("Makefile", MAKEFILE), ("main.c", MAIN), ("a.c", a), ("b.c", b)] {
        folder.write(name, text);
    }
    folder
}

fn answer(folder: &Folder, status: i32) -> (Value, String) {
    let output = folder.line(REPRO).exits(status);
    (serde_json::from_slice(&output.stdout).unwrap(), stderr(&output))
}

#[test]
fn a_miscompile_in_a_static_library_is_traced_to_its_file_function_and_pass() {
    // LLVM 19 counts this loop in integers, although floats this large round.
    let folder = project(
        "void show(double);
void climb(void) { for (float at = 16777200.0f; at < 16777300.0f; at += 35.0f) show(at); }
int a(int count) { void (*volatile call)(void) = climb; call(); return count; }
",
        SOUND,
    );
    let (report, _) = answer(&folder, 0);
    assert_eq!(report["origin"]["source"], "a.c");
    assert_eq!(report["culprit"]["pass"], "indvars");
    assert_eq!(report["culprit"]["function"], "climb");
    assert!(report["after"]["instructions"].as_u64().unwrap() <= 60);
    folder.line("sh bug/run.sh").exits(0);
}

#[test]
fn an_overflow_is_blamed_on_the_program() {
    let folder = project("int a(int count) {\n  return count + 2147483647 > count;\n}\n", SOUND);
    let (answer, progress) = answer(&folder, 2);
    assert_eq!(answer["conclusion"], "undefined-behaviour");
    assert_contains(&answer["undefined_behaviour"]["cause"]["source"], "a.c:2");
    assert_contains(progress, "goes away with -fwrapv");
}

#[test]
fn two_files_that_only_differ_together_are_reported_with_what_is_missing() {
    let knows = |name| format!("int {name}(int x) {{ x = 1; return __builtin_constant_p(x); }}\n");
    let folder = project(&knows("a"), &knows("b"));
    let (report, _) = answer(&folder, 1);
    assert_contains(&report["notes"], "all of these are optimised: a.c, b.c");
    assert!(report["culprit"].is_null());
    assert_eq!(report["trigger"]["function"], "a");
    assert_eq!(report["missing"][0]["stage"], "capture");
    assert_contains(folder.read("bug/captured.ll"), "llvm.is.constant");
}

#[test]
fn a_sound_program_does_not_fail_and_a_build_that_does_nothing_is_refused() {
    let folder = project("int a(int count) { return count; }\n", SOUND);
    folder.line(REPRO).says(2, "behaves the same");
    folder.line("repro --wrong-code --program app -- true").says(1, "clean the build first");
    folder.line("repro --wrong-code --run '{} -v' -- make").says(1, "name that with --program");
}

#[test]
fn a_generated_file_that_was_edited_is_kept() {
    let folder = project("#include \"config.h\"\nint a(int count) { return count; }\n", SOUND);
    folder.write("Makefile", format!("{MAKEFILE}a.o: config.h\nconfig.h:\n\t: > $@\n"));
    folder.write("config.h", "// my settings\n");
    folder.line("make").exits(0);
    folder.line(REPRO).says(1, "clean the build first");
    assert_eq!(folder.read("config.h"), "// my settings\n");
}

#[test]
fn objects_that_were_up_to_date_are_not_called_sound() {
    let folder = project("int a(int count) { return count; }\n", SOUND);
    // Neither the folder of the build nor that of the archive holds `parts/a.o`.
    let rules = "parts/a.o: a.c\n\tmkdir -p parts && $(CC) $(CFLAGS) -c $< -o $@\n";
    folder.write("Makefile", MAKEFILE.replace(" a.o", " parts/a.o") + rules);
    folder.line("make").exits(0);
    folder.write("elsewhere/notes", "");
    for (changed, stale) in [("main.o", "libparts.a"), ("main.o b.o", "a.o")] {
        folder.line(&format!("rm {changed}")).exits(0);
        let mut repro = folder.line("repro --wrong-code --program ../app -- make -C ..");
        repro.current_dir(folder.path("elsewhere")).says(1, &format!("{stale} was not compiled"));
    }
}

#[test]
fn what_the_sanitizers_say_of_other_code_holds_no_private_path() {
    let folder = project(
        "int overflow(int count) { return count + 2147483647; }
int a(int count) { count = 1; return !__builtin_constant_p(count); }
",
        "int overflow(int);\nint b(int count) { overflow(count); return 1; }\n",
    );
    let rule = "a.o:\n\t$(CC) $(CFLAGS) -c '$(CURDIR)/a.c' -o $@\n";
    folder.write("Makefile", format!("{MAKEFILE}{rule}"));
    // The current folder, which a report always hides, does not hold the source.
    let mut repro = folder.line("repro --max-time 1s --wrong-code -o");
    repro.arg(folder.path("bug")).arg("--program").arg(folder.path("app"));
    repro.args(["--", "make", "-C"]).arg(folder.project());
    folder.line("mkdir ../build").exits(0);
    repro.current_dir(folder.path("../build")).exits(1);
    let report = folder.read("bug/report.json");
    assert_contains(&report, "signed integer overflow");
    assert!(!report.contains(folder.project().to_str().unwrap()));
}

#[test]
fn output_that_changes_after_the_first_runs_gets_no_file_named() {
    let folder = project("int a(int count) { return count; }\n", SOUND);
    let test = "{}; echo >> ~/runs; echo took $(($(wc -l < ~/runs) > 2))s";
    let mut repro = folder.line("repro --wrong-code --program app --run");
    repro
        .args([test, "--", "make"])
        .says(1, "unoptimised program differ: line 2 of stdout is \"took 1s\"");
}

#[test]
fn an_allocation_that_fails_is_not_undefined() {
    let a = "#include <stdlib.h>\nint a(int n) { void *p = malloc((size_t)n << 59); n = !p; free(p); return n; }";
    let (report, _) = answer(&project(a, SOUND), 1);
    assert_eq!(report["conclusion"], "unproved");
    assert_contains(&report["notes"], "An allocation fails");
}
