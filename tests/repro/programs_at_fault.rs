//! Builds that misbehave through their own fault. No pass may be accused.

use serde_json::Value;

use crate::common::{Expect, Folder, assert_contains};

/// `main` runs after a `getenv`, so the interpreter cannot run the program as it is.
fn answer(compiler: &str, library: &str, declarations: &str, main: &str, status: i32) -> Value {
    let folder = Folder::new();
    let ending = if compiler.contains("++") { "cpp" } else { "c" };
    folder.write(&format!("lib.{ending}"), library);
    let main = format!(
        "#include <stdio.h>\n#include <stdlib.h>\n{declarations}\n\
         int main(void) {{ if (getenv(\"UNSET\")) return 9; {main} }}\n"
    );
    folder.write(&format!("main.{ending}"), main);
    let build = format!("{compiler} -O2 main.{ending} lib.{ending} -o app");
    let mut repro = folder.line("repro --json --wrong-code --run ./app -- sh -c");
    let answer: Value = serde_json::from_slice(&repro.arg(build).exits(status).stdout).unwrap();
    assert!(answer["culprit"].is_null());
    answer
}

fn assert_undefined(library: &str, declarations: &str, main: &str, what: &str, line: &str) {
    let answer = answer("clang-22", library, declarations, main, 2);
    assert_contains(&answer["undefined_behaviour"]["what"], what);
    assert_contains(&answer["undefined_behaviour"], line);
}

#[test]
fn a_broken_restrict_has_its_line() {
    assert_undefined(
        "void scale(int *restrict out, const int *restrict by, int n) {\n\
         for (int i = 0; i < n; i++) out[i] *= *by; }",
        "void scale(int *, const int *, int);",
        "int v[2] = {2, 3}; scale(v, v, 2); printf(\"%d\\n\", v[1]);",
        "noalias",
        "lib.c:2",
    );
}

#[test]
fn a_false_const_in_another_file_has_its_line() {
    assert_undefined(
        "int next(void) __attribute__((const));\nint pair(void) { int a = next(); return a * 100 + next(); }",
        "int pair(void), last; int next(void) { return ++last; }",
        "printf(\"%d\\n\", pair());",
        "attributes",
        "main.c:3",
    );
}

#[test]
fn an_uninitialised_variable_has_its_line() {
    assert_undefined(
        "int level(const char *s) { int n; if (*s == 'v') n = 3;\nreturn n == 3; }",
        "int level(const char *);",
        "printf(\"%d\\n\", level(\"q\"));",
        "uninitialised",
        ".c:",
    );
}

#[test]
fn a_read_through_the_wrong_type_has_its_line() {
    assert_undefined(
        "int pun(int *i, float *f) { *i = 1;\n*f = 0; return *i; }",
        "int pun(int *, float *);",
        "void *p = malloc(4); printf(\"%d\\n\", pun(p, p));",
        "strict aliasing",
        "lib.c:2",
    );
}

#[test]
fn what_cannot_be_checked_is_named_as_the_likely_cause() {
    let setjmp = "#include <setjmp.h>\njmp_buf back; void jump(void);
        int f(int n) { int seen = 1; if (setjmp(back)) return seen; seen = 2; jump(); return n; }";
    let assembly =
        "int f(int n) { __asm__ volatile(\"xor %%edi, %%edi; xor %%eax, %%eax\" :); return n; }";
    let jump = "#include <setjmp.h>\nextern jmp_buf back; void jump(void) { longjmp(back, 1); }\nint f(int);";
    let inline = "inline int size() { return 2; }\nint f(int) { return size(); }";
    let other = "inline int size() { return 1; }\nint f(int); int g() { return size(); }";
    let sum = "int f(int n) { double big = 1e20; return (n + big) - big; }";
    let mut cases = vec![
        ("clang-22", setjmp, jump, "setjmp"),
        ("clang++-22", inline, other, "one-definition rule"),
        ("clang-22 -ffast-math", sum, "int f(int);", "-fno-fast-math"),
    ];
    cases.extend(cfg!(target_arch = "x86_64").then_some((
        "clang-22",
        assembly,
        "int f(int);",
        "inline assembly in f",
    )));
    for (compiler, library, declarations, cause) in cases {
        let answer = answer(compiler, library, declarations, "printf(\"%d\\n\", f(5));", 1);
        assert_contains(&answer["notes"], cause);
    }
}
