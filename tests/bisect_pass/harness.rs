//! Runs `bisect-pass` in a folder of its own.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{Case, llvm_tool};

pub const LANE_PASSES: &str =
    "function(lower-expect,sroa,vector-combine,early-cse,instcombine,simplifycfg)";

/// A folder that holds `input.ll`. Its name has a space, as users' do.
pub struct Folder(TempDir);

impl Folder {
    pub fn with_input(input: impl AsRef<[u8]>) -> Self {
        let folder = Self(tempfile::Builder::new().prefix("bisect pass é").tempdir().unwrap());
        fs::write(folder.path("input.ll"), input).unwrap();
        folder
    }

    pub fn example(name: &str) -> Self {
        Self::with_input(Case::example(name).input())
    }

    pub fn fixture(name: &str) -> Self {
        let inputs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bisect_pass/inputs");
        Self::with_input(fs::read(inputs.join(name)).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn script(&self, name: &str, body: &str) {
        // Through a child, since a file that this process has open for writing cannot be run.
        let text = format!("#!/bin/sh\n{body}\n");
        assert!(self.exec(&["sh", "-c", "printf %s \"$1\" >\"$0\"", name, &text]).status.success());
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn exec(&self, argv: &[impl AsRef<OsStr>]) -> Output {
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).current_dir(self.0.path()).env("TMPDIR", self.0.path());
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1").output().unwrap()
    }

    /// `arguments` follow `input.ll`.
    pub fn run(&self, arguments: &[&str]) -> Output {
        self.exec(&[&[env!("CARGO_BIN_EXE_bisect-pass"), "input.ll"], arguments].concat())
    }

    pub fn finding(&self, arguments: &[&str]) -> Value {
        let output = self.run(&[&["--json"], arguments].concat());
        assert!(output.status.success(), "{}", printed(&output));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// What the reproducer prints. It must fail.
    pub fn failure_of(&self, reproducer: &Value) -> String {
        let output = self.exec(&words(&reproducer["command"]));
        assert!(!output.status.success(), "{reproducer} succeeds");
        printed(&output)
    }
}

pub fn tool(major: u32, name: &str) -> String {
    llvm_tool(major, name).display().to_string()
}

pub fn words(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect()
}

pub fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}
