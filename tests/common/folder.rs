//! A place to run in, as awkward as users' are.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs, thread};

use tempfile::TempDir;

use super::{Case, Expect, TimeLimit, wait_until};

pub const PROGRAMS: [&str; 4] = ["reduce", "bisect-pass", "bisect-commit", "repro"];
pub const USER: &str = "jdoe";

/// A project folder with a space and a letter beyond ASCII in its name, in a home of its own.
/// The test fails if one of our programs leaves a file in its `TMPDIR`, or if any hangs.
pub struct Folder {
    limit: TimeLimit,
    root: TempDir,
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self { limit: TimeLimit::usual(), root: tempfile::tempdir().unwrap() };
        fs::create_dir_all(folder.project()).unwrap();
        fs::create_dir(folder.tmp()).unwrap();
        folder
    }

    /// With `in.ll`.
    pub fn with_input(input: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write("in.ll", input);
        folder
    }

    /// With the IR of one of `examples/` as `in.ll`.
    pub fn example(name: &str) -> Self {
        Self::with_input(Case::example(name).input())
    }

    /// With `in.ll`, and a shell script `test.sh`.
    pub fn with_script(input: impl AsRef<[u8]>, body: &str) -> Self {
        let folder = Self::with_input(input);
        folder.script("test.sh", body);
        folder
    }

    /// Holds the home folder and `TMPDIR`.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn home(&self) -> PathBuf {
        self.root().join(USER)
    }

    pub fn tmp(&self) -> PathBuf {
        self.root().join("tmp")
    }

    pub fn project(&self) -> PathBuf {
        self.home().join("secret prøject")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.project().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).expect(name)).into_owned()
    }

    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        // A child writes it: a file cannot be run while a fork of this process holds it open.
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
        self.command("sh").args(["-c", write, name, body]).exits(0);
        self.path(name)
    }

    /// `program` in the project folder. The names in [`PROGRAMS`] stand for those just built.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let program = program.as_ref();
        let is_ours = PROGRAMS.iter().any(|ours| program == *ours);
        let mut command =
            Command::new(if is_ours { built().join(program) } else { program.into() });
        match is_ours {
            true => command.env("TMPDIR", self.tmp()),
            false => command.env("TMPDIR", self.root()).env("LLVM_DISABLE_SYMBOLIZATION", "1"),
        };
        let rustup = env::var_os("RUSTUP_HOME").map(PathBuf::from);
        let rustup = rustup.unwrap_or_else(|| env::home_dir().unwrap().join(".rustup"));
        command.current_dir(self.project()).env("HOME", self.home()).env("USER", USER);
        command.env("RUSTUP_HOME", rustup).env_remove("LLVM_BIN").env_remove("XDG_CACHE_HOME");
        self.limit.watch(&mut command);
        command
    }

    /// Like [`Self::command`], from a line that is split as a shell would, with no expansion.
    pub fn line(&self, line: &str) -> Command {
        self.argv(&shlex::split(line).unwrap())
    }

    pub fn argv(&self, argv: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.command(&argv[0]);
        command.args(&argv[1..]);
        command
    }

    pub fn exec(&self, argv: &[impl AsRef<OsStr>]) -> Output {
        self.argv(argv).output().unwrap()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !thread::panicking() {
            // The workers of a program that was killed take a moment to clean up.
            wait_until("TMPDIR is empty", || self.tmp().read_dir().unwrap().next().is_none());
        }
    }
}

/// The folder of the programs under test.
pub fn built() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_reduce")).parent().unwrap()
}
