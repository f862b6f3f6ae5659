//! `repro --wrong-code --run`, with a project's own test.

use std::process::Command;

use serde_json::Value;

use crate::common::{Expect, Folder, assert_contains, stderr};

/// LLVM 19 folds this `strchr` wrongly for a character above 127.
const WRONG: &str = "#include <string.h>
int accent(char c) { return strchr(\"\\xe8\\xe9\\xea\\xeb\", c) != NULL; }
";
const SOUND: &str = "int accent(char c) { return c == '\\xe9'; }\n";
/// Calls a plugin on a second thread. With a second argument, only that file has the result.
const HOST: &str = r#"#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
static void *work(void *accent) { return ((int (*)(char))accent)('\xe9') ? accent : NULL; }
int main(int count, char **words) {
  pthread_t thread;
  void *found;
  pthread_create(&thread, NULL, work, dlsym(dlopen(words[1], RTLD_NOW), "accent"));
  pthread_join(thread, &found);
  return count > 2 ? fprintf(fopen(words[2], "w"), "%d\n", !found) < 0 : !found;
}
"#;
const MAKEFILE: &str = "CC = clang-19
CFLAGS = -O2 -fPIC
all: host plugin.so
part.o: accent.o
\tld -r $^ -o $@
plugin.so: part.o
\t$(CC) -shared $^ -o $@
check: all
\tdate +%N > test.log
\t./host '$(CURDIR)/plugin.so'
";
const CHECKSUM: &str = "find . -printf '%p %m %T@\n' -type f -exec cksum {} +";

fn project(accent: &str) -> Folder {
    let folder = Folder::new();
    for (name, text) in [("Makefile", MAKEFILE), ("host.c", HOST), ("accent.c", accent)] {
        folder.write(name, text);
    }
    folder
}

fn repro(folder: &Folder, test: &str, build: &str) -> Command {
    let mut repro = folder.line("repro --json --max-time 1ms -o ../bug --wrong-code --run");
    repro.args([test, "--", "sh", "-c", build]);
    repro
}

fn assert_found(repro: &mut Command, source: &str, pass: &str) {
    let report = repro.json();
    assert_eq!(report["origin"]["source"], source);
    assert_eq!(report["culprit"]["pass"], pass);
    assert_eq!(report["confirmed"], true);
}

#[test]
fn a_plugin_on_a_second_thread_is_found_and_the_tree_is_as_the_build_left_it() {
    let folder = project(WRONG);
    let build = format!("make && {CHECKSUM} > ../built");
    assert_found(&mut repro(&folder, "make check", &build), "accent.c", "instcombine");
    assert_eq!(folder.argv(&["sh", "-c", CHECKSUM]).text(), folder.read("../built"));
}

#[test]
fn a_test_does_not_fail_only_if_all_that_it_loads_was_tried() {
    let folder = project(SOUND);
    repro(&folder, "make check", "make").says(2, "behaves the same");
    repro(&folder, "make check", "make -W host.c").says(1, "plugin.so was not compiled");
    repro(&folder, "true", "make -B").says(1, "accent.c was not tried");
    repro(&folder, "make check && false", "make -B").says(1, "it fails both ways");
    let stripping = "rm accent.o && make accent.o && strip -x accent.o && make -W host.c";
    repro(&folder, "make check", stripping).says(1, "accent.o is not as the compiler wrote it");
}

/// These take over five seconds each.
mod slow {
    use rustix::process::Signal;

    use super::*;
    use crate::common::{Background, wait_until};

    #[test]
    fn a_result_that_goes_only_to_a_file_is_compared() {
        let folder = project(WRONG);
        let output = repro(&folder, "./host ./plugin.so result", "make").exits(0);
        assert_contains(stderr(&output), "result differs");
        assert!(!folder.path("result").exists());
    }

    #[test]
    fn a_test_that_builds_its_own_programs_runs_once_in_the_tree() {
        let folder = project(WRONG);
        assert_found(&mut repro(&folder, "make check", "make host"), "accent.c", "instcombine");
        assert!(folder.path("plugin.so").exists());
    }

    #[test]
    fn a_kill_while_other_programs_are_in_place_leaves_the_tree_alone() {
        let folder = project(WRONG);
        let build = format!("make && {CHECKSUM} > ../built");
        let test = "./host ./plugin.so out && grep -q 0 out && touch ~/passes && sleep 600";
        let mut repro = Background::start(repro(&folder, test, &build).arg("-j1"));
        // Only an unoptimised plugin gets this far.
        wait_until("the test passes", || folder.home().join("passes").exists());
        repro.stop(Signal::KILL);
        assert_eq!(folder.argv(&["sh", "-c", CHECKSUM]).text(), folder.read("../built"));
    }

    #[test]
    fn a_failing_program_that_the_suite_puts_up_with_is_passed_over() {
        let folder = project(WRONG);
        folder.write(
            "wraps.c",
            "int main(int count, char **words) { return count + 2147483647 > count; }",
        );
        let test = "./wraps; ./host ./plugin.so";
        assert_found(&mut repro(&folder, test, "make all wraps"), "accent.c", "instcombine");
    }

    #[test]
    fn what_cannot_be_compared_is_not_called_sound() {
        let folder = project(WRONG);
        let dated = "./host ./plugin.so result.log; date +%N >> result.log";
        repro(&folder, dated, "make").says(1, "result.log, which it writes");
        repro(&folder, "! ./host ./plugin.so", "make -B").says(1, "passes as it is built");
    }

    #[test]
    fn a_call_that_goes_wrong_after_millions_is_recorded() {
        let folder = project(WRONG);
        let main = "int accent(char);
            int main(void) { int n = 0; for (int i = 0; i < 5000000; i++) n += accent('a' + i % 26);
              return n + accent('\\xe9') != 1; }";
        folder.write("main.c", main);
        let mut repro = folder.line("repro --json --max-time 1ms --wrong-code --run ./app --");
        repro.args("clang-19 -O2 main.c accent.c -o app".split(' '));
        assert_found(&mut repro, "accent.c", "instcombine");
    }

    #[test]
    fn a_fold_that_needs_thin_lto_to_join_two_files_is_found() {
        let folder = Folder::new();
        let has =
            "#include <string.h>\nint has(const char *s, char c) { return strchr(s, c) != NULL; }";
        let main = "int has(const char *, char);\nvolatile char c = '\\xe9';
            int main(void) { return !has(\"\\xe8\\xe9\\xea\\xeb\", c); }";
        folder.write("has.c", has);
        folder.write("main.c", main);
        let build = "clang-19 -O2 -flto=thin -fuse-ld=lld main.c has.c -o app";
        let report: Value = repro(&folder, "./app", build).json();
        assert_eq!(report["culprit"]["pass"], "instcombine");
        assert_contains(&report["notes"], "all of these are optimised: main.c, has.c");
    }
}
