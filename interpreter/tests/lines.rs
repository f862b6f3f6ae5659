//! The line that a stop names is the user's, and an endless loop is named only if it is undefined.

use std::io::Write;
use std::process::{Command, Stdio};

use interpreter::{Ending, Limit, Limits, Options, run};

fn ending(language: &str, source: &str) -> Ending {
    let flags = "-w -O2 -gline-tables-only -Xclang -disable-llvm-passes -S -emit-llvm -o - -x";
    let mut clang = Command::new("clang-22");
    clang.args(flags.split(' ')).args([language, "-"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = clang.spawn().expect("scripts/test installs LLVM");
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let module = ir::Module::read(child.wait_with_output().unwrap().stdout).unwrap();
    let limits = Limits { steps: 300_000, ..Limits::default() };
    run(&module, &Options { limits, ..Options::default() }).ending
}

/// The line of the cause, and that of the use if it is another instruction.
fn lines(language: &str, source: &str) -> Vec<u32> {
    let Ending::Undefined(stop) = ending(language, source) else { panic!("{source} is defined") };
    stop.origin.into_iter().chain(stop.at).map(|it| it.source.unwrap().line).collect()
}

#[test]
fn what_a_system_header_does_is_blamed_on_the_call() {
    let source = "#include <functional>
        int main() { std::plus<int> add;
            int sum = add(2147483647, 1);
            return sum; }";
    assert_eq!(lines("c++", source), [3]);
}

#[test]
fn an_inlined_place_is_the_innermost_of_the_users() {
    let text = r#"
define i32 @main() !dbg !1 {
  unreachable, !dbg !5
}
!0 = !DIFile(filename: "a.rs", directory: "/project")
!1 = distinct !DISubprogram(name: "main", file: !0, line: 1)
!2 = !DIFile(filename: "library/core/src/hint.rs", directory: "/rustc/0123")
!3 = distinct !DISubprogram(name: "unreachable_unchecked<u8>", file: !2, line: 90)
!4 = !DILocation(line: 2, scope: !1)
!5 = !DILocation(line: 99, scope: !3, inlinedAt: !4)
"#;
    assert_eq!(
        run(&ir::Module::read(text.to_owned()).unwrap(), &Options::default()).ending.to_string(),
        "undefined behaviour: `unreachable` is reached in `unreachable_unchecked`, at \
         `unreachable` in @main (a.rs:2)"
    );
}

#[test]
fn an_assumption_has_its_own_line() {
    assert_eq!(lines("c++", "int main(int n, char **) {\n[[assume(n > 1)]];\n}"), [2]);
}

#[test]
fn a_loop_that_repeats_its_state_breaks_a_promise_of_progress() {
    let source = "int flip(int n) { return n < 3 ? n ^ 1 : 0; }
        int main() { int n = 0;
            while (n != 2) n = flip(n); }";
    assert_eq!(lines("c", source), [3]);
    assert_eq!(lines("c++", source), [3]);
}

#[test]
fn other_endless_loops_only_run_out_of_steps() {
    for source in [
        "int main() { for (;;) {} }",
        "int main() { int n = 1; while (n) for (;;) {} }",
        "int main() { volatile int n = 1; while (n) {} }",
        "_Atomic int n = 1; int get() { return n; } int main() { while (get()) {} }",
        "int fflush(void *); int main() { int n = 1; while (n) fflush(0); }",
        "unsigned n; void tick() { n++; } int main() { int on = 1; while (on) tick(); }",
    ] {
        assert_eq!(ending("c", source), Ending::OverLimit(Limit::Steps), "{source}");
    }
}
