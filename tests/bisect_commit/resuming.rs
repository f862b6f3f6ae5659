//! What the work folder keeps, and when it may be trusted.

use std::fs;
use std::process::Command;

use crate::fixture::{
    Background, Fixture, State, announced_process, assert_refused, bug_if, json, line, wait_until,
};

const SCRIPT: &str = "--json --work-dir work --test has-bug.sh";

#[test]
fn an_interrupted_search_builds_nothing_twice() {
    for (signal, status) in [("INT", Some(130)), ("KILL", None)] {
        let fixture = Fixture::linear(33, 21);
        // The first test of commit 24 never ends.
        let stall = r#"if grep -qx 24 number && ! test -e "$STALLED"; then
            echo $$ > "$STALLED"; exec sleep 600
        fi"#;
        fixture.script("has-bug.sh", &format!("{stall}\ntest -e lib/bug"));
        let mut search = fixture.search(&format!("--timeout 10m {SCRIPT}"));
        search.env("STALLED", fixture.path("stalled"));

        let mut first = Background::start(&mut search);
        let sleeper = announced_process(&fixture.path("stalled"));
        assert_refused(&mut fixture.search(SCRIPT), 1, "another bisect-commit is using");
        assert_eq!(first.stop(signal), status);
        wait_until("the test is killed", || !sleeper.exists());

        let report = json(search.stdout(std::process::Stdio::piped()));
        assert_eq!(report["first_bad"], fixture.hash(21));
        assert_eq!(fixture.builds(), [32, 0, 16, 24, 20, 22, 21]);
        assert_eq!(report["builds"], 3);
    }
}

#[test]
fn a_checkout_that_was_killed_halfway_is_finished() {
    let fixture = Fixture::linear(5, 2);
    // git writes `lib/bug`, and then stalls in a filter on `number`.
    let stall = r#"test -e "$STALLED" || { echo $$ > "$STALLED"; exec sleep 600; }; cat"#;
    fixture.git(&["config", "filter.stall.smudge", stall]);
    fs::write(fixture.path("repo/.git/info/attributes"), "number filter=stall\n").unwrap();
    let mut first = Background::start(fixture.search(SCRIPT).env("STALLED", fixture.path("pid")));
    let sleeper = announced_process(&fixture.path("pid"));
    first.stop("KILL");
    wait_until("git is killed", || !sleeper.exists());

    // This search starts at a commit without `lib/bug`, where a stray one would show.
    let mut search = fixture.command(&format!("--repo repo --good c0 --bad c1 {SCRIPT}"));
    assert_refused(search.env("STALLED", fixture.path("pid")), 2, "does not show the bug");
}

#[test]
fn verdicts_hold_for_one_build_test_and_input() {
    let fixture = Fixture::linear(5, 2);
    let builds = |command: &mut Command| json(command)["builds"].as_u64().unwrap();
    let mut search = fixture.search(&format!("x.ll {SCRIPT}"));
    assert_eq!(builds(&mut search), 4);
    assert_eq!(builds(&mut search), 0);

    fs::write(fixture.path("x.ll"), "; another input\n").unwrap();
    assert_eq!(builds(&mut search), 4);
    fixture.script("has-bug.sh", "ls lib/bug");
    assert_eq!(builds(&mut search), 4);
    let words = format!("--repo repo --good c0 --bad c4 --build true x.ll {SCRIPT}");
    assert_eq!(builds(&mut fixture.command(&words)), 4);
}

#[test]
fn a_damaged_record_or_one_of_another_version_is_built_again() {
    let fixture = Fixture::linear(5, 2);
    let report = json(&mut fixture.search(SCRIPT));
    let folder = std::path::Path::new(report["replay_log"].as_str().unwrap()).parent().unwrap();
    let record = |commit| folder.join(format!("{}.json", fixture.hash(commit)));
    fs::write(record(1), "{").unwrap();
    let newer = fs::read_to_string(record(2)).unwrap().replace("\"version\": 1", "\"version\": 2");
    fs::write(record(2), newer).unwrap();
    assert_eq!(json(&mut fixture.search(SCRIPT))["builds"], 2);
}

#[test]
fn skips_are_tried_again_only_on_request() {
    let state = |commit| if commit == 1 { State::BrokenBuild } else { bug_if(commit == 2) };
    let fixture = Fixture::new(&line(3), state);
    for option in ["", "", "--retry-skipped"] {
        json(&mut fixture.search(&format!("{option} {SCRIPT}")));
    }
    assert_eq!(fixture.builds(), [2, 0, 1, 1]);
}

#[test]
fn each_job_reuses_one_checkout() {
    let fixture = Fixture::linear(60, 41);
    let build = r#"test -e object || echo 0 >> "$BUILDS"; touch object; git rev-parse HEAD"#;
    let words = format!("--repo repo --good c0 --bad c59 -j 3 --build '{build}' {SCRIPT}");
    assert_eq!(json(&mut fixture.command(&words))["first_bad"], fixture.hash(41));
    assert!(fixture.builds().len() <= 3);
}

#[test]
fn the_default_work_folder_keeps_verdicts_but_no_builds() {
    let fixture = Fixture::linear(5, 2);
    json(&mut fixture.search("--json --test has-bug.sh"));
    assert_eq!(json(&mut fixture.search("--json --test has-bug.sh"))["builds"], 0);
    let mut folders = fs::read_dir(fixture.path("cache/llwhittle/bisect-commit")).unwrap();
    let checkouts = folders.next().unwrap().unwrap().path().join("checkouts");
    assert_eq!(fs::read_dir(checkouts).unwrap().count(), 0);
}
