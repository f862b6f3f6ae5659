//! Naming a failure, choosing an LLVM and refusing bad input, as a user sees them.

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use common::{example, llvm_tool};
use tempfile::TempDir;

const TINY: &str = "define i32 @f(ptr %p) {\n  %x = load i32, ptr %p\n  ret i32 %x\n}\n";

struct Folder(TempDir);

impl Folder {
    fn with_input(input: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("in.ll"), input).unwrap();
        Self(folder)
    }

    /// Adds `test.sh`. Another process writes it, so that no thread of ours holds it open.
    fn with_script(self, body: &str) -> Self {
        let write = ["-c", r#"printf '#!/bin/sh\n%s\n' "$0" > test.sh; chmod +x test.sh"#, body];
        assert!(Command::new("sh").args(write).current_dir(&self.0).status().unwrap().success());
        self
    }

    /// Checks the exit status, and that stderr holds each of `said`.
    #[track_caller]
    fn expect(&self, args: &[&str], status: i32, said: &[&str]) {
        let mut reduce = Command::new(env!("CARGO_BIN_EXE_reduce"));
        let output = reduce.arg("in.ll").args(args).current_dir(&self.0).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{args:?}: {stderr}");
        for text in said {
            assert!(stderr.contains(text), "{args:?} did not say {text:?}: {stderr}");
        }
    }
}

#[test]
fn an_input_that_does_not_fail_exits_2_with_what_was_printed() {
    let folder = Folder::with_input(TINY).with_script(r#"echo "got $1"; exit 1"#);
    folder.expect(&["--test", "test.sh", "--test-arg", "-first"], 2, &["status 1", "got -first"]);
    folder.expect(&["--llvm", "19", "--", "opt", "-O2"], 2, &["llvm-19/bin/opt", "does not fail"]);
    folder.expect(&["--llvm", "19", "--match", "^nope$", "--codegen"], 2, &["matches /^nope$/"]);
    folder.expect(&["--llvm", "19"], 2, &["default<O3> on LLVM 19", "and then codegen"]);
}

#[test]
fn mistakes_in_the_command_line_exit_1() {
    let folder = Folder::with_input(TINY).with_script("exit 0");
    folder.expect(&["--test", "test.sh", "--codegen"], 1, &["cannot be used with"]);
    folder.expect(&["--timeout", "soon"], 1, &["500ms"]);
    folder.expect(&["--test", "other.sh"], 1, &["not found"]);
    folder.expect(&["--", "no-such-compiler"], 1, &["not found on PATH"]);
    folder.expect(&["--llvm", "19", "--", "opt", "-passes=nope"], 1, &["unknown pass name"]);
    folder.expect(&["--llvm", "19", "--", "llc", "-nope"], 1, &["Unknown command line"]);
    folder.expect(&["--llvm", "19", "--passes", "nope"], 1, &["unknown pass name"]);
    fs::set_permissions(folder.0.path().join("test.sh"), PermissionsExt::from_mode(0o644)).unwrap();
    folder.expect(&["--test", "test.sh"], 1, &["not executable"]);
}

#[test]
fn invalid_input_is_refused_with_its_line_whatever_names_the_failure() {
    let folder = Folder::with_input(TINY.replace("ret i32 %x", "ret i32 %y")).with_script("exit 0");
    let llc = llvm_tool(19, "llc");
    for args in [&["--test", "test.sh"][..], &["--", llc.to_str().unwrap()], &["--codegen"], &[]] {
        folder.expect(args, 1, &["in.ll:3:11: use of undefined value '%y'", "--no-verify"]);
    }
    folder.expect(&["--test", "test.sh", "--no-verify"], 0, &[]);
    Folder::with_input(b"\xff\xfed\0").expect(&["--codegen"], 1, &["UTF-16"]);
}

#[test]
fn a_script_gets_the_llvm_that_it_runs() {
    // Opening the pipe holds opt until the reader comes, so it cannot be missed.
    let opt = llvm_tool(16, "opt");
    let body = format!(
        r#"[ -e seen ] && exit; mkfifo seen; (sleep 0.5; cat seen) & {} -S "$1" -o seen"#,
        opt.display()
    );
    let folder = Folder::with_input(TINY).with_script(&body);
    folder.expect(&["--test", "test.sh", "-j1"], 0, &["using LLVM 16"]);
}

#[test]
fn typed_pointers_and_bitcode_get_an_llvm_that_leaves_them_alone() {
    let typed = Folder::with_input(TINY.replace("ptr", "i32*"));
    typed.with_script(r#"! grep -q 'ptr' "$1" && grep -q 'i32\*' "$1""#).expect(
        &["--test", "test.sh"],
        0,
        &[],
    );

    let folder = Folder::with_input(TINY).with_script("exit 0");
    let mut assemble = Command::new(llvm_tool(19, "llvm-as"));
    assert!(
        assemble.args(["in.ll", "-o", "in.ll"]).current_dir(&folder.0).status().unwrap().success()
    );
    folder.expect(&["--test", "test.sh"], 0, &["using LLVM 19"]);
}

#[test]
fn a_run_line_is_tried_on_each_llvm_until_one_fails() {
    let run_line = "\u{feff}; RUN: llc -verify-machineinstrs < %s | FileCheck %s\r\n";
    let module = fs::read_to_string(example("aarch64-machine-code")).unwrap();
    let folder = Folder::with_input(format!("{run_line}{module}"));
    folder.expect(&["--llvm", "22"], 2, &["llc -verify-machineinstrs in.ll"]);
    folder.expect(&[], 0, &["llc -verify-machineinstrs in.ll -o /dev/null` fails"]);
}
