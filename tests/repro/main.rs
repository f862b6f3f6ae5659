//! `repro` on real compilers and their real bugs.

#[path = "../common/mod.rs"]
mod common;
mod from_ir;
mod from_source;
mod publishing;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use common::llvm_tool;
use serde_json::Value;
use tempfile::TempDir;

const USER: &str = "jdoe";

/// A home folder of its own, with a project in it.
struct Sandbox {
    root: TempDir,
    project: PathBuf,
}

impl Sandbox {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let project = root.path().join(USER).join("secret prøject");
        fs::create_dir_all(&project).unwrap();
        Self { root, project }
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(name);
        fs::write(&path, text).unwrap();
        path
    }

    fn copy(&self, example: &str) -> PathBuf {
        let from = common::examples().join(example);
        let to = self.project.join(from.file_name().unwrap());
        fs::copy(from, &to).unwrap();
        to
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let real_home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
        let rustup = std::env::var_os("RUSTUP_HOME").map_or(real_home.join(".rustup"), Into::into);
        command.current_dir(&self.project).env("HOME", self.root.path().join(USER));
        command.env("USER", USER).env("RUSTUP_HOME", rustup).env_remove("LLVM_BIN");
        command
    }

    fn repro(&self) -> Command {
        let mut repro = self.command(env!("CARGO_BIN_EXE_repro"));
        repro.args(["-o", "bug"]);
        repro
    }

    /// Runs `repro`, moves the folder, and checks all that holds for every finished report.
    fn report(&self, repro: &mut Command) -> Bug<'_> {
        expect(0, &repro.output().unwrap());
        let bug = self.moved();
        assert_eq!(bug.json["confirmed"], true);
        assert_eq!(bug.run(None), 0);
        bug
    }

    fn moved(&self) -> Bug<'_> {
        let folder = self.root.path().join("moved $(folder)");
        fs::rename(self.project.join("bug"), &folder).unwrap();
        let json: Value =
            serde_json::from_slice(&fs::read(folder.join("report.json")).unwrap()).unwrap();
        let bug = Bug { sandbox: self, folder, json };
        for name in bug.json["files"].as_array().unwrap() {
            let text = bug.read(name.as_str().unwrap());
            for private in [USER, "secret", self.root.path().to_str().unwrap()] {
                assert!(!text.contains(private), "{name} holds {private}:\n{text}");
            }
        }
        assert!(bug.read("report.md").len() <= 65_536);
        bug
    }
}

struct Bug<'a> {
    sandbox: &'a Sandbox,
    folder: PathBuf,
    json: Value,
}

impl Bug<'_> {
    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(name)).unwrap()).into_owned()
    }

    /// The exit status of `run.sh`, with the reported LLVM or another.
    fn run(&self, major: Option<u32>) -> i32 {
        let mut script = self.sandbox.command(self.folder.join("run.sh"));
        script.current_dir("/").envs(major.map(|major| ("LLVM_BIN", bin(major))));
        script.output().unwrap().status.code().unwrap()
    }

    fn passes_lit(&self, major: u32) -> bool {
        let suite = tempfile::tempdir().unwrap();
        let config = format!(
            "import lit.formats\nconfig.name = 'bug'\nconfig.suffixes = ['.ll']\n\
             config.test_format = lit.formats.ShTest()\n\
             config.environment['PATH'] = '{}:/usr/bin:/bin'\n",
            bin(major).display()
        );
        fs::write(suite.path().join("lit.cfg"), config).unwrap();
        fs::copy(self.folder.join("test.ll"), suite.path().join("test.ll")).unwrap();
        let output =
            Command::new(llvm_tool(22, "lit")).arg("-v").arg(suite.path()).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(printed.contains("PASS: ") || printed.contains("FAIL: "), "{output:?}");
        output.status.success()
    }

    fn missing(&self) -> Vec<&str> {
        let missing = self.json["missing"].as_array().unwrap();
        missing.iter().map(|it| it["stage"].as_str().unwrap()).collect()
    }

    fn verdict(&self, major: u32) -> &str {
        let mut versions = self.json["versions"].as_array().unwrap().iter();
        let is_it = |it: &&Value| it["version"].as_str().unwrap().starts_with(&format!("{major}."));
        versions.find(is_it).unwrap()["verdict"].as_str().unwrap()
    }
}

fn bin(major: u32) -> PathBuf {
    llvm_tool(major, "opt").parent().map(Path::to_owned).unwrap()
}

/// Returns stderr.
#[track_caller]
fn expect(status: i32, output: &Output) -> String {
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert_eq!(output.status.code(), Some(status), "{stdout}{stderr}");
    stderr.into_owned()
}
