//! Repositories as people really keep them, which a search must leave as they were.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::fixture::{Fixture, assert_refused, json};

const TEST: &str = "--json --build 'sh build.sh' --test has-bug.sh";

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        match entry.unwrap().path() {
            path if path.is_dir() => files.extend(contents(&path)),
            path => drop(files.insert(path.clone(), fs::read(path).unwrap())),
        }
    }
    files
}

fn cloned(options: &[&str]) -> Fixture {
    let fixture = Fixture::linear(12, 9);
    fixture.git(&["config", "uploadpack.allowFilter", "true"]);
    let url = format!("file://{}", fixture.path("repo").display());
    fixture.git(&[&["clone", "-q"], options, &[&url, "../clone"]].concat());
    fixture
}

#[test]
fn a_dirty_repository_is_not_touched() {
    let fixture = Fixture::linear(12, 5);
    fs::write(fixture.path("repo/number"), "staged").unwrap();
    fixture.git(&["add", "number"]);
    fs::write(fixture.path("repo/build.sh"), "exit 1").unwrap();
    fixture.script("repo/.git/hooks/post-checkout", "exit 1");
    let before = contents(&fixture.path("repo"));

    let mut search = fixture.search("--json -j 2 --test has-bug.sh");
    // As under a git alias or hook.
    search.env("GIT_DIR", fixture.path("repo/.git")).env("GIT_WORK_TREE", fixture.path("repo"));
    search.env("GIT_INDEX_FILE", fixture.path("repo/.git/index"));
    assert_eq!(json(&mut search)["first_bad"], fixture.hash(5));
    assert!(contents(&fixture.path("repo")) == before);
}

#[test]
fn bare_sparse_partial_and_deep_enough_clones_work() {
    for option in ["--bare", "--sparse", "--filter=blob:none", "--filter=tree:0", "--depth=7"] {
        let fixture = cloned(&[option]);
        let words = format!("--repo clone --good HEAD~6 --bad HEAD {TEST}");
        assert_eq!(json(&mut fixture.command(&words))["first_bad"], fixture.hash(9), "{option}");
    }
}

#[test]
fn a_linked_worktree_works_from_a_folder_inside_it() {
    let fixture = Fixture::linear(8, 3);
    fixture.git(&["worktree", "add", "-q", "--detach", "../linked", "c6"]);
    let mut search = fixture.command("--json --good c0 --bad HEAD --test ../../has-bug.sh");
    assert_eq!(json(search.current_dir(fixture.path("linked/lib")))["first_bad"], fixture.hash(3));
}

#[test]
fn clones_that_lack_something_say_what() {
    for (option, rest, message) in [
        ("--depth=2", "--good HEAD~6", "git fetch --unshallow"),
        ("--filter=tree:0", "--good c0 --path lib", "--filter=blob:none"),
    ] {
        let words = format!("--repo clone --bad HEAD {rest} {TEST}");
        assert_refused(&mut cloned(&[option]).command(&words), 1, message);
    }
    let fixture = cloned(&["--depth=2"]);
    fixture.git(&["-C", "../clone", "fetch", "-q", "--depth=1", "origin", "tag", "c0"]);
    let words = format!("--repo clone --good c0 --bad HEAD {TEST}");
    assert_refused(&mut fixture.command(&words), 1, "git fetch --unshallow");
    let words = format!("--repo missing --good c0 --bad HEAD {TEST}");
    assert_refused(&mut fixture.command(&words), 1, "not in a git repository");
}
