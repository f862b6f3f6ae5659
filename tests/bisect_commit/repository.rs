//! Real git repositories in which each commit "builds" an `opt` that runs a real LLVM pipeline.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Deref;
use std::process::Command;

use crate::common::{Expect, Folder, example, llvm_tool};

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

/// A folder with a repository `repo`, an input `x.ll` and a script `has-bug.sh`.
pub struct Repo {
    folder: Folder,
    /// Each is tagged `c0`, `c1` and so on.
    pub commits: Vec<String>,
}

impl Deref for Repo {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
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

impl Repo {
    /// A straight history whose bug comes in at `culprit`.
    pub fn linear(len: usize, culprit: usize) -> Self {
        Self::new(&line(len), |commit| bug_if(commit >= culprit))
    }

    /// Every fifth commit changes `lib/fifth`, and the commit that brings the bug adds `lib/bug`
    /// and a source file of the pass.
    pub fn new(parents: &[Vec<usize>], state: impl Fn(usize) -> State) -> Self {
        let folder = Folder::new();
        let stream = parents.iter().enumerate().map(|(at, parents)| commit(at, parents, state(at)));
        let file = folder.root().join("history");
        fs::write(&file, stream.collect::<String>()).unwrap();
        folder.line("git init -q repo").exits(0);
        folder.line("git -C repo fast-import").stdin(fs::File::open(file).unwrap()).exits(0);
        let tags = (0..parents.len()).map(|number| format!("c{number}"));
        let hashes = folder.line("git -C repo rev-parse").args(tags).text();
        let repo = Self { folder, commits: hashes.lines().map(String::from).collect() };
        repo.git(&["checkout", "-q", "-b", "trunk", &format!("c{}", parents.len() - 1)]);
        fs::copy(example("vectorcombine-lane"), repo.path("x.ll")).unwrap();
        repo.script("has-bug.sh", "test ! -e untestable || exit 125\ntest -e lib/bug");
        repo
    }

    pub fn hash(&self, commit: usize) -> String {
        self.commits[commit].clone()
    }

    pub fn git(&self, args: &[&str]) -> String {
        self.line("git -C repo").args(args).text()
    }

    pub fn bisect(&self, words: &str) -> Command {
        let mut command = self.line(&format!("bisect-commit {words}"));
        command.env("BUILDS", self.path("builds"));
        command
    }

    /// Searches the whole history, with `rest` naming the test.
    pub fn search(&self, rest: &str) -> Command {
        let last = self.commits.len() - 1;
        self.bisect(&format!("--repo repo --good c0 --bad c{last} --build 'sh build.sh' {rest}"))
    }

    /// The commits whose builds were started, in order.
    pub fn builds(&self) -> Vec<usize> {
        let log = fs::read_to_string(self.path("builds")).unwrap_or_default();
        log.lines().map(|line| line.parse().unwrap()).collect()
    }
}

/// As `git fast-import` reads it.
fn commit(number: usize, parents: &[usize], state: State) -> String {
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
        State::Bug => {
            files.push(("lib/bug", String::new()));
            files.push((
                "lib/Vectorize/Combine.cpp",
                r#"#define DEBUG_TYPE "vector-combine""#.into(),
            ));
        }
        State::BrokenBuild => files.push(("broken", String::new())),
        State::OtherCrash | State::TooOld => files.push(("untestable", String::new())),
    }
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    let (mark, time) = (number + 1, 1_700_000_000 + 60 * number);
    let mut stream = format!("commit refs/tags/c{number}\nmark :{mark}\n");
    stream += &format!("committer Test <test@example.invalid> {time} +0000\n");
    stream += &data(&format!("Change {number}"));
    for (at, parent) in parents.iter().enumerate() {
        stream += &format!("{} :{}\n", if at == 0 { "from" } else { "merge" }, parent + 1);
    }
    stream += "deleteall\n";
    for (path, text) in files {
        stream += &format!("M 100644 inline {path}\n{}", data(&text));
    }
    stream
}
