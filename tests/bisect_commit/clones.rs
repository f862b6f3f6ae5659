//! Repositories as people really keep them, which a search must leave as they were.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::common::{Expect, assert_contains};
use crate::repository::{Repo, bug_if, line};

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

fn cloned(options: &[&str]) -> Repo {
    let repo = Repo::linear(12, 9);
    repo.git(&["config", "uploadpack.allowFilter", "true"]);
    let url = format!("file://{}", repo.path("repo").display());
    repo.git(&[&["clone", "-q"], options, &[&url, "../clone"]].concat());
    repo
}

#[test]
fn a_dirty_repository_is_not_touched() {
    let repo = Repo::linear(12, 5);
    fs::write(repo.path("repo/number"), "staged").unwrap();
    repo.git(&["add", "number"]);
    fs::write(repo.path("repo/build.sh"), "exit 1").unwrap();
    repo.script("repo/.git/hooks/post-checkout", "exit 1");
    let before = contents(&repo.path("repo"));

    let mut search = repo.search("--json -j 2 --test has-bug.sh");
    // As under a git alias or hook.
    search.env("GIT_DIR", repo.path("repo/.git")).env("GIT_WORK_TREE", repo.path("repo"));
    search.env("GIT_INDEX_FILE", repo.path("repo/.git/index"));
    assert_eq!(search.json()["first_bad"], repo.hash(5));
    assert!(contents(&repo.path("repo")) == before);
}

#[test]
fn bare_sparse_partial_and_deep_enough_clones_work() {
    for option in [
        "--bare",
        "--sparse",
        "--filter=blob:none",
        "--filter=tree:0",
        "--depth=7",
        "--ref-format=reftable",
    ] {
        let repo = cloned(&[option]);
        let words = format!("--repo clone --good HEAD~6 --bad HEAD {TEST}");
        let before = contents(&repo.path("clone"));
        let report = repo.bisect(&words).json();
        assert_eq!(report["first_bad"], repo.hash(9), "{option}");
        assert_contains(&report["commit"]["files"], "lib/bug");
        assert_eq!(repo.bisect(&words).json()["builds"], 0);
        assert!(contents(&repo.path("clone")) == before, "{option}");
    }
}

#[test]
fn a_linked_worktree_works_from_a_folder_inside_it() {
    let repo = Repo::linear(8, 3);
    repo.git(&["worktree", "add", "-q", "--detach", "../linked", "c6"]);
    let mut search = repo.bisect("--json --good c0 --bad HEAD --test ../../has-bug.sh");
    assert_eq!(search.current_dir(repo.path("linked/lib")).json()["first_bad"], repo.hash(3));
}

#[test]
fn clones_that_lack_something_say_what() {
    for (option, rest, message) in [
        ("--depth=2", "--good HEAD~6", "git fetch --unshallow"),
        ("--filter=tree:0", "--good c0 --path lib", "--filter=blob:none"),
    ] {
        let words = format!("--repo clone --bad HEAD {rest} {TEST}");
        cloned(&[option]).bisect(&words).says(1, message);
    }
    let repo = cloned(&["--depth=2"]);
    repo.git(&["-C", "../clone", "fetch", "-q", "--depth=1", "origin", "tag", "c0"]);
    let words = format!("--repo clone --good c0 --bad HEAD {TEST}");
    repo.bisect(&words).says(1, "git fetch --unshallow");
    let words = format!("--repo missing --good c0 --bad HEAD {TEST}");
    repo.bisect(&words).says(1, "not in a git repository");
}

#[test]
fn what_a_build_does_with_git_stays_in_its_checkout() {
    let repo = Repo::linear(2, 1);
    repo.git(&["config", "user.name", "Test"]);
    repo.git(&["config", "user.email", "test@example.invalid"]);
    repo.git(&["config", "--global", "protocol.file.allow", "always"]);
    repo.git(&["clone", "-q", ".", "../library"]);
    repo.git(&["submodule", "add", "-q", repo.path("library").to_str().unwrap(), "sub"]);
    repo.git(&["commit", "-qm", "Add a submodule"]);
    repo.git(&["submodule", "deinit", "--all"]);
    let before = contents(&repo.path("repo"));

    let build = "git submodule update --init && git describe --tags && git tag -f built";
    repo.script("uses-sub.sh", "grep -q path .gitmodules && test -e sub/number");
    let words =
        format!("--json --repo repo --good c0 --bad HEAD --build '{build}' --test uses-sub.sh");
    assert_eq!(repo.bisect(&words).json()["last_good"], repo.hash(1));
    assert!(contents(&repo.path("repo")) == before);
}

#[test]
fn a_partial_clone_of_an_older_git_opens_and_fetches() {
    let repo = cloned(&["--filter=blob:none"]);
    let config = |words: &str| repo.line(&format!("git -C clone config {words}")).exits(0);
    config("--unset remote.origin.promisor");
    config("extensions.partialClone origin");
    let words = format!("--repo clone --good c0 --bad HEAD {TEST}");
    assert_eq!(repo.bisect(&words).json()["first_bad"], repo.hash(9));
}

#[test]
fn replaced_commits_are_followed() {
    // Two histories, which only a graft joins.
    let mut parents = line(10);
    parents[6].clear();
    let repo = Repo::new(&parents, |commit| bug_if(commit >= 3));
    let mut search = repo.search("--json --test has-bug.sh");
    search.says(1, "no history in common");
    repo.git(&["replace", "--graft", "c6", "c5"]);
    assert_eq!(search.json()["first_bad"], repo.hash(3));
}

#[test]
fn git_decides_whether_another_owners_repository_is_safe() {
    let repo = Repo::linear(3, 1);
    let mut search = repo.search("--json --test has-bug.sh");
    search.env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1").says(1, "--add safe.directory");
    repo.git(&["config", "--global", "safe.directory", &format!("{}/*", repo.home().display())]);
    assert_eq!(search.json()["first_bad"], repo.hash(1));
}

#[test]
fn sha256_is_named() {
    let repo = Repo::linear(2, 1);
    repo.line("git init -q --object-format=sha256 other").exits(0);
    repo.bisect(&format!("--repo other --good a --bad b {TEST}")).says(1, "SHA-256");
}

#[test]
fn odd_bytes_in_messages_and_paths_are_read_and_the_users_settings_change_nothing() {
    let repo = Repo::linear(2, 2);
    let odd = OsStr::from_bytes(b"-odd \xff\t*\n");
    fs::write(repo.path("repo").join(odd), "").unwrap();
    repo.write("repo/lib/bug", "");
    repo.write("message", "Caf\u{e9}\x1b[2J\nau lait\n\nBody\n");
    repo.git(&["add", "."]);
    repo.git(&["-c", "user.name=Zo\u{eb}", "-c", "user.email=z@x", "commit", "-qF", "../message"]);
    repo.git(&["config", "--global", "i18n.logOutputEncoding", "latin1"]);

    let mut search = repo.bisect(&format!("--repo repo --good c0 --bad HEAD {TEST}"));
    let commit = &search.arg(OsString::from_iter(["--path=".as_ref(), odd])).json()["commit"];
    assert_eq!(commit["subject"], "Caf\u{e9} [2J au lait");
    assert_eq!(commit["author"], "Zo\u{eb}");
    assert_eq!(commit["files"][0]["path"], "-odd \u{fffd} * ");
}

#[test]
fn a_revision_is_never_an_option_and_a_missing_git_is_named() {
    let repo = Repo::linear(2, 1);
    repo.bisect(&format!("--repo repo --good=--all --bad c1 {TEST}")).says(1, "names no commit");
    repo.search("--test has-bug.sh").env("PATH", repo.home()).says(1, "cannot run git");
}
