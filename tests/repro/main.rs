//! `repro` on real compilers and their real bugs.

mod builds;
#[path = "../common/mod.rs"]
mod common;
mod from_customers;
mod from_ir;
mod from_source;
mod maintainers;
mod many;
mod programs;
mod programs_at_fault;
mod projects;
mod publishing;
mod true_reports;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{Expect, Folder, USER, llvm_tool};
use serde_json::Value;

impl Folder {
    /// Copies a file from `examples/`.
    fn copy(&self, example: &str) -> PathBuf {
        let from = common::examples().join(example);
        let to = self.project().join(from.file_name().unwrap());
        fs::copy(from, &to).unwrap();
        to
    }

    /// Copies a file from `inputs/`.
    fn input(&self, name: &str) -> PathBuf {
        let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/repro/inputs").join(name);
        self.write(name, fs::read(from).unwrap())
    }

    fn repro(&self) -> Command {
        self.line("repro -o bug")
    }

    /// Runs `repro`, moves the folder, and checks all that holds for every finished report.
    fn report(&self, repro: &mut Command) -> Bug<'_> {
        repro.exits(0);
        let bug = self.moved();
        assert_eq!(bug.json["confirmed"], true);
        assert_eq!(bug.run(None), 0);
        bug
    }

    fn moved(&self) -> Bug<'_> {
        let folder = self.root().join("moved $(folder)");
        fs::rename(self.path("bug"), &folder).unwrap();
        let json: Value =
            serde_json::from_slice(&fs::read(folder.join("report.json")).unwrap()).unwrap();
        let bug = Bug { owner: self, folder, json };
        for name in bug.json["files"].as_array().unwrap() {
            let text = bug.read(name.as_str().unwrap());
            for private in [USER, "secret", self.root().to_str().unwrap()] {
                assert!(!text.contains(private), "{name} holds {private}:\n{text}");
            }
        }
        let mut names = fs::read_dir(&bug.folder).unwrap().map(|it| it.unwrap().file_name());
        assert_eq!(names.find(|it| it.as_encoded_bytes().starts_with(b".")), None);
        assert!(bug.read("report.md").len() <= 65_536);
        bug
    }
}

struct Bug<'a> {
    owner: &'a Folder,
    folder: PathBuf,
    json: Value,
}

impl Bug<'_> {
    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(name)).unwrap()).into_owned()
    }

    /// The exit status of `run.sh`, with the reported LLVM or another.
    fn run(&self, major: Option<u32>) -> i32 {
        let mut script = self.owner.command(self.folder.join("run.sh"));
        script.current_dir("/").env_remove("LLVM_DISABLE_SYMBOLIZATION");
        script.envs(major.map(|major| ("LLVM_BIN", bin(major))));
        script.output().unwrap().status.code().unwrap()
    }

    fn passes_lit(&self, major: u32) -> bool {
        self.passes_lit_with(&bin(major))
    }

    fn passes_lit_with(&self, tools: &Path) -> bool {
        let suite = tempfile::tempdir().unwrap();
        let config = format!(
            "import lit.formats\nconfig.name = 'bug'\nconfig.suffixes = ['.ll', '.mir']\n\
             config.test_format = lit.formats.ShTest()\n\
             config.environment.update(HOME='{}', PATH='{}:/usr/bin:/bin')\n",
            self.owner.home().display(),
            tools.display()
        );
        fs::write(suite.path().join("lit.cfg"), config).unwrap();
        let files = common::words(&self.json["files"]);
        for test in files.iter().filter(|it| it.starts_with("test.")) {
            fs::copy(self.folder.join(test), suite.path().join(test)).unwrap();
        }
        let output =
            self.owner.command(llvm_tool(22, "lit")).arg("-v").arg(suite.path()).output().unwrap();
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
