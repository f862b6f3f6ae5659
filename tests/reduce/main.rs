//! `reduce` from the outside, on real LLVM.

mod bad_input;
mod checkers;
#[path = "../common/mod.rs"]
mod common;
mod drop_in;
mod real_bugs;
mod results;
mod robustness;

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

/// A folder to run in, with the input as `in.ll` and a `TMPDIR` of its own.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new(input: impl AsRef<[u8]>) -> Self {
        let folder = Folder(tempfile::tempdir().unwrap());
        std::fs::create_dir(folder.path("tmp")).unwrap();
        folder.write("in.ll", input);
        folder
    }

    /// With `test.sh`, which finds its file in `$1`.
    fn with_script(input: impl AsRef<[u8]>, body: &str) -> Self {
        let folder = Self::new(input);
        folder.write("test.sh", format!("#!/bin/sh\n{body}\n"));
        std::fs::set_permissions(folder.path("test.sh"), PermissionsExt::from_mode(0o755)).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap()).into_owned()
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("TMPDIR", self.path("tmp"));
        command
    }

    fn reduce(&self, args: &[impl AsRef<OsStr>]) -> Output {
        let output = self.command(env!("CARGO_BIN_EXE_reduce")).args(args).output().unwrap();
        assert_eq!(self.path("tmp").read_dir().unwrap().count(), 0, "temporary files were left");
        output
    }

    /// The JSON of a run on `in.ll` that must succeed.
    fn json(&self, args: &[impl AsRef<OsStr>]) -> Value {
        let words =
            ["--json", "in.ll"].map(OsStr::new).into_iter().chain(args.iter().map(AsRef::as_ref));
        let output = self.reduce(&words.collect::<Vec<_>>());
        assert!(output.status.success(), "{}", said(&output));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// The result of reducing `in.ll` under the script.
    fn by_script(&self, args: &[&str]) -> String {
        self.json(&[&["--test", "test.sh"], args].concat());
        self.read("reduced.ll")
    }

    /// What a run that must end with `status` said.
    fn refusal(&self, status: i32, args: &[&str]) -> String {
        let output = self.reduce(args);
        assert_eq!(output.status.code(), Some(status), "{}", said(&output));
        said(&output)
    }
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// Twelve functions, of which two divide.
fn haystack() -> String {
    let function = |number: u32| {
        let opcode = if number % 6 == 2 { "udiv" } else { "add" };
        format!(
            "define i32 @work{number}(i32 %a, ptr %p) {{\n  %x = load i32, ptr %p ; a comment\n  \
             %y = {opcode} i32 %x, %a\n  store i32 %y, ptr %p\n  ret i32 %y\n}}\n"
        )
    };
    (0..12).map(function).collect()
}

const BOTH_NEEDLES: &str = "[ \"$(grep -c udiv \"$1\")\" = 2 ]";

fn has_just_the_needles(result: &str) -> bool {
    result.matches("udiv").count() == 2 && !result.contains("load") && !result.contains("add")
}
