//! The promises that hold for one kind of bug, in one program, by one entry.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use walkdir::WalkDir;

use super::{Entry, Kind, Program, without_meaning};
use crate::common::{Folder, Saboteur, Trouble, USER, llvm_tool, stderr};

const BUGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/promises/bugs");
/// No such LLVM is installed.
const MISSING: u32 = 99;
const SOUND: &str = "define i32 @main() {\n  ret i32 0\n}\n";

pub struct Cell {
    pub kind: &'static Kind,
    pub program: Program,
    pub entry: Entry,
}

/// The promises that are broken. One does not hide the next.
#[derive(Default)]
struct Faults(Vec<String>);

impl Cell {
    pub fn check(&self) {
        let mut faults = Faults::default();
        match without_meaning(self.kind, self.program, self.entry) {
            Some(reason) => {
                let (_folder, mut command) = self.command(&[self.kind.bad]);
                faults.ends(&format!("refused, as {reason}"), &mut command, 1, "error");
            }
            None => {
                self.finds_the_bug(&mut faults);
                self.finds_nothing_else(&mut faults);
            }
        }
        assert!(faults.0.is_empty(), "{}", faults.0.join("\n"));
    }

    fn finds_the_bug(&self, faults: &mut Faults) {
        let Kind { bad, good, name, culprit, .. } = *self.kind;
        let (folder, mut command) = self.command(&[bad, good]);
        let Some(mut json) = faults.ends("bad LLVM", &mut command, 0, "found") else { return };
        let mut report = folder.path("bug");
        if self.entry == Entry::Folder {
            faults.equal("groups", json["groups"].as_array().map(Vec::len), 1);
            faults.equal("sound files", json["passing"].as_array().map(Vec::len), 1);
            let group = json["groups"][0]["folder"].as_str().expect("the group has a report");
            report = folder.path(group);
            json = folder.read(&format!("{group}/report.json")).parse().unwrap();
        }
        faults.equal("kind", json["failure"]["kind"].as_str(), name);
        if matches!(self.program, Program::BisectPass | Program::Repro) {
            faults.equal("culprit", json["culprit"]["pass"].as_str(), culprit);
        }
        match self.program {
            Program::Reduce => self.check_reduced(&folder, faults),
            Program::BisectPass => {}
            Program::BisectCommit => self.check_verdicts(&json["toolchains"], faults),
            Program::Repro => {
                self.check_verdicts(&json["versions"], faults);
                check_privacy(&folder, &report, faults);
                self.check_script(&folder, &report.join("run.sh"), faults);
            }
        }
    }

    /// Neither a good LLVM nor our own trouble is a finding, and trouble is no pass either.
    fn finds_nothing_else(&self, faults: &mut Faults) {
        let Kind { bad, good, .. } = *self.kind;
        let (_folder, mut command) = self.command(&[MISSING]);
        faults.ends("missing tool", &mut command, 1, "error");

        let tools = Folder::new();
        let saboteur = Saboteur::new(&tools);
        let mut on_a_disk = |promise, major, full_at, status, conclusion| {
            let (folder, mut command) = self.command(&[major]);
            saboteur.arm(&mut command, Trouble::DiskFull, folder.root(), full_at);
            faults.ends(promise, &mut command, status, conclusion);
            saboteur.steps()
        };
        let writes = on_a_disk("good LLVM", good, u32::MAX, 2, "does-not-fail");
        on_a_disk("full disk, bad LLVM", bad, 1, 1, "error");
        on_a_disk("disk fills, good LLVM", good, writes.div_ceil(2), 1, "error");
    }

    fn check_reduced(&self, folder: &Folder, faults: &mut Faults) {
        let Kind { bad, good, flags, .. } = *self.kind;
        let (file, command) = match folder.path("reduced.c").exists() {
            true => ("reduced.c", format!("clang {} -c", self.kind.clang)),
            false => ("reduced.ll", self.kind.tool.into()),
        };
        let line = format!("bisect-commit --json {file} {flags} --toolchains {bad} {good} --");
        let output = folder.line(&format!("{line} {command}")).output().unwrap();
        self.check_verdicts(&json_of(&output)["toolchains"], faults);
    }

    fn check_verdicts(&self, rows: &Value, faults: &mut Faults) {
        for (major, verdict) in [(self.kind.bad, "bad"), (self.kind.good, "good")] {
            let start = format!("{major}.");
            let is_it = |row: &&Value| row["version"].as_str().unwrap_or("").starts_with(&start);
            let row = rows.as_array().into_iter().flatten().find(is_it).unwrap_or(&Value::Null);
            let promise = format!("verdict on {major} ({})", row["reason"]);
            // One release's clang may pass a flag that another's opt refuses.
            let may_skip = verdict == "good" && matches!(self.entry, Entry::Source | Entry::Build);
            if !(may_skip && row["verdict"] == "skip") {
                faults.equal(&promise, row["verdict"].as_str(), verdict);
            }
        }
    }

    fn check_script(&self, folder: &Folder, script: &Path, faults: &mut Faults) {
        let status = |bin: Option<&Path>| {
            let mut command = folder.command(script);
            command.envs(bin.map(|it| ("LLVM_BIN", it))).output().unwrap().status.code()
        };
        faults.equal("run.sh, bad LLVM", status(None), 0);
        faults.equal("run.sh, no tools", status(Some(&folder.home())), 2);
        // Its limit on a hang is elapsed time, which a busy machine can use up on any LLVM.
        let opt = llvm_tool(self.kind.good, "opt");
        let on_good = (0..5).map(|_| status(opt.parent())).find(|it| *it != Some(0));
        faults.equal("run.sh, good LLVM", on_good.unwrap_or(Some(0)), 1);
    }

    /// In a new folder. Only bisect-commit uses more than the first LLVM.
    fn command(&self, majors: &[u32]) -> (Folder, Command) {
        let (folder, major) = (Folder::new(), majors[0]);
        let Kind { stem, tool, clang, flags, .. } = *self.kind;
        let (program, suffix) = match self.program {
            Program::Reduce => ("reduce --max-time 0.3".into(), format!("-{major}")),
            Program::BisectPass => ("bisect-pass".into(), format!("-{major}")),
            Program::Repro => ("repro -o bug --max-time 0.3".into(), format!("-{major}")),
            Program::BisectCommit => {
                let majors: Vec<_> = majors.iter().map(u32::to_string).collect();
                (format!("bisect-commit --toolchains {}", majors.join(" ")), String::new())
            }
        };
        // Inputs are named by their whole paths, which no report may hold.
        let copy = |ending: &str| {
            let name = format!("{stem}.{ending}");
            let bytes = std::fs::read(Path::new(BUGS).join(&name)).unwrap();
            format!("'{}'", folder.write(&format!("in/{name}"), bytes).display())
        };
        let tool = tool.replacen(' ', &format!("{suffix} "), 1);
        let (clang, is_run) = (format!("clang{suffix} {clang}"), self.kind.is_run());
        let rest = match self.entry {
            Entry::File => format!("{} -- {tool}", copy("ll")),
            Entry::Folder => {
                copy("ll");
                folder.write("in/sound.ll", SOUND);
                format!("'{}' -- {tool}", folder.path("in").display())
            }
            Entry::Source => {
                let (source, goal) = (copy("c"), if is_run { "" } else { "-c" });
                match self.program {
                    Program::Repro => format!("-- {clang} {goal} {source}"),
                    _ => format!("{source} -- {clang} {goal}"),
                }
            }
            Entry::Build => {
                let source = copy("c");
                let compile = format!("app.o:\n\t{clang} -c {source} -o $@\n");
                folder.write("Makefile", format!("{compile}app: app.o\n\t{clang} $^ -o $@\n"));
                match self.program {
                    Program::Repro if is_run => "--program app -- make app".into(),
                    // With an input, bisect-commit would take make for a script that tests it.
                    Program::Repro | Program::BisectCommit => "-- make".into(),
                    _ => format!("{source} -- make"),
                }
            }
        };
        let command = folder.line(&format!("{program} --json -j1 {flags} {rest}"));
        (folder, command)
    }
}

impl Faults {
    /// Gives what `--json` printed, if the exit status is right.
    fn ends(
        &mut self,
        promise: &str,
        command: &mut Command,
        status: i32,
        conclusion: &str,
    ) -> Option<Value> {
        let output = command.output().unwrap();
        if output.status.code() != Some(status) {
            let said = stderr(&output).trim_end().replace('\n', "\n    ");
            self.0.push(format!("{promise}: {}, not {status}\n    {said}", output.status));
            return None;
        }
        let json = json_of(&output);
        self.equal(&format!("{promise}: conclusion"), json["conclusion"].as_str(), conclusion);
        if status != 0 && json["reason"].as_str().is_none_or(str::is_empty) {
            self.0.push(format!("{promise}: --json gives no reason"));
        }
        Some(json)
    }

    fn equal<T: PartialEq + std::fmt::Debug>(&mut self, promise: &str, got: Option<T>, wanted: T) {
        if got.as_ref() != Some(&wanted) {
            self.0.push(format!("{promise}: {got:?}, not {wanted:?}"));
        }
    }
}

fn check_privacy(folder: &Folder, report: &Path, faults: &mut Faults) {
    let files = WalkDir::new(report).into_iter().map(Result::unwrap);
    for file in files.filter(|it| it.file_type().is_file()) {
        let text = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned();
        let private = ["secret", USER, folder.root().to_str().unwrap()];
        let leaks = text.lines().filter(|line| private.iter().any(|it| line.contains(it)));
        faults.0.extend(leaks.map(|line| format!("{:?} is private: {line}", file.file_name())));
    }
}

fn json_of(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_default()
}
