//! Real git repositories in which each commit "builds" an `opt` that runs a real LLVM pipeline.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use git2::{Oid, Repository, Signature, Time};
use serde_json::Value;
use tempfile::TempDir;

use crate::common::{example, llvm_tool};

const BUILD: &str = r#"cat number >> "$BUILDS"
test ! -e broken || { echo 'error: expected expression' >&2; exit 2; }
mkdir -p build/bin
cp opt.in build/bin/opt
chmod +x build/bin/opt
"#;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Good,
    /// VectorCombine is in the pipeline, and segfaults on the input.
    Bug,
    BrokenBuild,
    OtherCrash,
    TooOld,
}

pub struct Fixture {
    pub folder: TempDir,
    /// Each is tagged `c0`, `c1` and so on.
    pub commits: Vec<Oid>,
}

pub fn line(len: usize) -> Vec<Vec<usize>> {
    (0..len).map(|commit| commit.checked_sub(1).into_iter().collect()).collect()
}

pub fn descendants(parents: &[Vec<usize>], of: usize) -> BTreeSet<usize> {
    let mut set = BTreeSet::from([of]);
    for (commit, parents) in parents.iter().enumerate() {
        if parents.iter().any(|parent| set.contains(parent)) {
            set.insert(commit);
        }
    }
    set
}

pub fn bug_if(has_bug: bool) -> State {
    if has_bug { State::Bug } else { State::Good }
}

impl Fixture {
    /// A straight history whose bug comes in at `culprit`.
    pub fn linear(len: usize, culprit: usize) -> Self {
        Self::new(&line(len), |commit| bug_if(commit >= culprit))
    }

    /// Every fifth commit changes `lib/fifth`, and the commit that brings the bug adds `lib/bug`.
    pub fn new(parents: &[Vec<usize>], state: impl Fn(usize) -> State) -> Self {
        let folder = tempfile::Builder::new().prefix("bisect é ").tempdir().unwrap();
        let repository = Repository::init(folder.path().join("repo")).unwrap();
        let mut commits: Vec<Oid> = Vec::new();
        for (number, parents) in parents.iter().enumerate() {
            let tree = repository.find_tree(tree(&repository, number, state(number))).unwrap();
            let time = Time::new(1_700_000_000 + 60 * number as i64, 0);
            let author = Signature::new("Test", "test@example.invalid", &time).unwrap();
            let parents: Vec<_> =
                parents.iter().map(|&it| repository.find_commit(commits[it]).unwrap()).collect();
            let (tag, message) = (format!("refs/tags/c{number}"), format!("Change {number}"));
            let parents: Vec<_> = parents.iter().collect();
            let id = repository.commit(Some(&tag), &author, &author, &message, &tree, &parents);
            commits.push(id.unwrap());
        }
        let fixture = Self { folder, commits };
        fixture.git(&["checkout", "-q", "-b", "trunk", &format!("c{}", parents.len() - 1)]);
        fs::copy(example("vectorcombine-lane"), fixture.path("x.ll")).unwrap();
        fixture.script("has-bug.sh", "test ! -e untestable || exit 125\ntest -e lib/bug");
        fixture
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn hash(&self, commit: usize) -> String {
        self.commits[commit].to_string()
    }

    pub fn script(&self, name: &str, body: &str) {
        write_script(&self.path(name), body);
    }

    pub fn git(&self, args: &[&str]) -> String {
        let output =
            Command::new("git").current_dir(self.path("repo")).args(args).output().unwrap();
        assert!(output.status.success(), "git {args:?}: {}", stderr(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    /// `bisect-commit` with these shell words, in the folder that holds the repository.
    pub fn command(&self, words: &str) -> Command {
        let mut command = bisect_commit(words);
        command.current_dir(self.folder.path());
        command.env("BUILDS", self.path("builds")).env("XDG_CACHE_HOME", self.path("cache"));
        command
    }

    /// Searches the whole history, with `rest` naming the test.
    pub fn search(&self, rest: &str) -> Command {
        let last = self.commits.len() - 1;
        self.command(&format!("--repo repo --good c0 --bad c{last} --build 'sh build.sh' {rest}"))
    }

    /// The commits whose builds were started, in order.
    pub fn builds(&self) -> Vec<usize> {
        let log = fs::read_to_string(self.path("builds")).unwrap_or_default();
        log.lines().map(|line| line.parse().unwrap()).collect()
    }
}

fn tree(repository: &Repository, number: usize, state: State) -> Oid {
    let (llvm, passes) = match state {
        State::Bug => (22, "lower-expect,sroa,vector-combine"),
        State::OtherCrash => (22, "trigger-crash-function"),
        State::TooOld => (13, "sroa"),
        State::Good | State::BrokenBuild => (22, "lower-expect,sroa"),
    };
    let opt = llvm_tool(llvm, "opt");
    let mut files = vec![
        ("number", format!("{number}\n")),
        ("build.sh", BUILD.into()),
        (
            "opt.in",
            format!("#!/bin/sh\nexec {} '-passes=function({passes})' \"$@\"\n", opt.display()),
        ),
        ("lib/fifth", format!("{}\n", number / 5)),
    ];
    match state {
        State::Good => {}
        State::Bug => files.push(("lib/bug", String::new())),
        State::BrokenBuild => files.push(("broken", String::new())),
        State::OtherCrash | State::TooOld => files.push(("untestable", String::new())),
    }
    let mut update = git2::build::TreeUpdateBuilder::new();
    for (path, text) in files {
        update.upsert(path, repository.blob(text.as_bytes()).unwrap(), git2::FileMode::Blob);
    }
    let empty = repository.treebuilder(None).unwrap().write().unwrap();
    update.create_updated(repository, &repository.find_tree(empty).unwrap()).unwrap()
}

pub fn write_script(path: &Path, body: &str) {
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn bisect_commit(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bisect-commit"));
    command.args(shlex::split(words).unwrap());
    command
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

/// The stdout of a command that must succeed.
pub fn text(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    String::from_utf8(output.stdout).unwrap()
}

pub fn json(command: &mut Command) -> Value {
    serde_json::from_str(&text(command)).unwrap()
}

#[track_caller]
pub fn assert_refused(command: &mut Command, status: i32, message: &str) {
    let output = command.output().unwrap();
    assert!(stderr(&output).contains(message), "{}", stderr(&output));
    assert_eq!(output.status.code(), Some(status), "{}", stderr(&output));
}

/// A process that is killed if its test fails before it has ended.
pub struct Background(pub Child);

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// Sends a signal, and returns the exit status if there is one.
    pub fn stop(&mut self, signal: &str) -> Option<i32> {
        text(Command::new("sh").args(["-c", &format!("kill -{signal} {}", self.0.id())]));
        self.0.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(50));
    }
}

/// Waits for a script's `echo $$ > FILE`, and returns that process's folder in `/proc`.
pub fn announced_process(file: &Path) -> PathBuf {
    let read = || fs::read_to_string(file).unwrap_or_default();
    wait_until("the script runs", || read().ends_with('\n'));
    Path::new("/proc").join(read().trim())
}
