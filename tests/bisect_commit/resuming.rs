//! What the work folder keeps, and when it may be trusted.

use std::fs;
use std::process::Command;

use rustix::process::Signal;

use crate::common::{Background, Expect, announced_process, wait_until};
use crate::repository::{Repo, State, bug_if, line};

const SCRIPT: &str = "--json --work-dir work --test has-bug.sh";

#[test]
fn an_interrupted_search_builds_nothing_twice() {
    for (signal, status) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let repo = Repo::linear(33, 21);
        // The first test of commit 24 never ends.
        let stall = r#"if grep -qx 24 number && ! test -e "$STALLED"; then
            echo $$ > "$STALLED"; exec sleep 600
        fi"#;
        repo.script("has-bug.sh", &format!("{stall}\ntest -e lib/bug"));
        let mut search = repo.search(&format!("--timeout 10m {SCRIPT}"));
        search.env("STALLED", repo.path("stalled"));

        let mut first = Background::start(&mut search);
        let sleeper = announced_process(&repo.path("stalled"));
        repo.search(SCRIPT).says(1, "another bisect-commit is using");
        assert_eq!(first.stop(signal), status);
        wait_until("the test is killed", || !sleeper.exists());

        let report = search.json();
        assert_eq!(report["first_bad"], repo.hash(21));
        assert_eq!(repo.builds(), [32, 0, 16, 24, 20, 22, 21]);
        assert_eq!(report["builds"], 3);
    }
}

#[test]
fn a_checkout_that_was_killed_halfway_is_finished() {
    let repo = Repo::linear(5, 2);
    // git writes `lib/bug`, and then stalls in a filter on `number`.
    let stall = r#"test -e "$STALLED" || { echo $$ > "$STALLED"; exec sleep 600; }; cat"#;
    repo.git(&["config", "filter.stall.smudge", stall]);
    fs::write(repo.path("repo/.git/info/attributes"), "number filter=stall\n").unwrap();
    let mut first = Background::start(repo.search(SCRIPT).env("STALLED", repo.path("pid")));
    let sleeper = announced_process(&repo.path("pid"));
    first.stop(Signal::KILL);
    wait_until("git is killed", || !sleeper.exists());

    // This search starts at a commit without `lib/bug`, where a stray one would show.
    let mut search = repo.bisect(&format!("--repo repo --good c0 --bad c1 {SCRIPT}"));
    search.env("STALLED", repo.path("pid")).says(2, "does not show the bug");
}

#[test]
fn verdicts_hold_for_one_build_test_and_input() {
    let repo = Repo::linear(5, 2);
    let builds = |command: &mut Command| command.json()["builds"].as_u64().unwrap();
    let mut search = repo.search(&format!("x.ll {SCRIPT}"));
    assert_eq!(builds(&mut search), 4);
    assert_eq!(builds(&mut search), 0);

    fs::write(repo.path("x.ll"), "; another input\n").unwrap();
    assert_eq!(builds(&mut search), 4);
    repo.script("has-bug.sh", "ls lib/bug");
    assert_eq!(builds(&mut search), 4);
    let words = format!("--repo repo --good c0 --bad c4 --build true x.ll {SCRIPT}");
    assert_eq!(builds(&mut repo.bisect(&words)), 4);
    assert_eq!(builds(&mut repo.bisect(&format!("{words} --no-verify"))), 4);
    assert_eq!(builds(repo.bisect(&words).env("CXX", "another")), 4);
    assert_eq!(builds(&mut repo.bisect(&words)), 0);

    let words = words.replace("true", "'sh ~/steps.sh'");
    for (script, expected) in [("true", 4), ("true", 0), (":", 4)] {
        fs::write(repo.home().join("steps.sh"), script).unwrap();
        assert_eq!(builds(&mut repo.bisect(&words)), expected);
    }
}

#[test]
fn a_damaged_record_or_one_of_another_version_is_built_again() {
    let repo = Repo::linear(5, 2);
    let report = repo.search(SCRIPT).json();
    let folder = std::path::Path::new(report["replay_log"].as_str().unwrap()).parent().unwrap();
    let record = |commit| folder.join(format!("{}.json", repo.hash(commit)));
    fs::write(record(1), "{").unwrap();
    let newer = fs::read_to_string(record(2)).unwrap().replace("\"version\": 1", "\"version\": 2");
    fs::write(record(2), newer).unwrap();
    assert_eq!(repo.search(SCRIPT).json()["builds"], 2);
}

#[test]
fn skips_are_tried_again_only_on_request() {
    let state = |commit| if commit == 1 { State::BrokenBuild } else { bug_if(commit == 2) };
    let repo = Repo::new(&line(3), state);
    for option in ["", "", "--retry-skipped"] {
        repo.search(&format!("{option} {SCRIPT}")).json();
    }
    assert_eq!(repo.builds(), [2, 0, 1, 1]);
}

#[test]
fn a_build_that_the_machine_stops_is_no_verdict() {
    for (mishap, cause) in [
        ("kill -KILL $$", "it was killed"),
        ("sh -c 'kill -KILL $$' || exit 2", "it was killed"),
        ("echo 'ar: x.a: No space left on device'; exit 1", "the disk is full"),
    ] {
        let repo = Repo::linear(5, 2);
        let build = format!("if grep -qx 2 number && [ -e ~/trouble ]; then {mishap}; fi");
        let mut search = repo.bisect(&format!("--repo repo --good c0 --bad c4 {SCRIPT}"));
        search.args(["--build", &build]);
        fs::write(repo.home().join("trouble"), "").unwrap();
        search.says(1, cause);
        fs::remove_file(repo.home().join("trouble")).unwrap();
        let report = search.json();
        assert_eq!((&report["first_bad"], &report["builds"]), (&repo.hash(2).into(), &2.into()));
    }
}

#[test]
fn a_test_that_was_killed_is_run_again_next_time() {
    let repo = Repo::linear(3, 1);
    let kill =
        "grep -qx 1 number && { mkdir ~/once || mkdir ~/twice; } 2>/dev/null && kill -TERM $$";
    repo.script("has-bug.sh", &format!("{kill}\ntest -e lib/bug"));
    assert_eq!(repo.search(SCRIPT).json()["suspects"].as_array().unwrap().len(), 2);
    assert_eq!(repo.search(SCRIPT).json()["first_bad"], repo.hash(1));
}

#[test]
fn each_job_reuses_one_checkout() {
    let repo = Repo::linear(60, 41);
    let build = r#"test -e object || echo 0 >> "$BUILDS"; touch object; git rev-parse HEAD"#;
    let words = format!("--repo repo --good c0 --bad c59 -j 3 --build '{build}' {SCRIPT}");
    assert_eq!(repo.bisect(&words).json()["first_bad"], repo.hash(41));
    assert!(repo.builds().len() <= 3);
}

#[test]
fn the_default_work_folder_keeps_verdicts_but_no_builds() {
    let repo = Repo::linear(5, 2);
    repo.search("--json --test has-bug.sh").json();
    assert_eq!(repo.search("--json --test has-bug.sh").json()["builds"], 0);
    let mut folders = fs::read_dir(repo.home().join(".cache/llwhittle/bisect-commit")).unwrap();
    let checkouts = folders.next().unwrap().unwrap().path().join("checkouts");
    assert_eq!(fs::read_dir(checkouts).unwrap().count(), 0);
}
