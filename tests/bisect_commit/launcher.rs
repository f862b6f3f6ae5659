//! `--launcher`, with scripts for the faults that Slurm does not show on demand.

use std::fs;

use crate::fixture::{Background, Fixture, announced_process, assert_refused, json, wait_until};

const LAUNCHED: &str = "--json --work-dir work --launcher ./launcher.sh";

#[test]
fn every_build_and_test_is_launched() {
    let fixture = Fixture::linear(5, 2);
    fixture.script("launcher.sh", "echo >> launches; echo 'job queued' >&2; exec \"$@\"");
    let report =
        json(&mut fixture.search(&format!("{LAUNCHED} x.ll -- build/bin/opt -o /dev/null")));
    assert_eq!(report["first_bad"], fixture.hash(2));
    assert_eq!(report["failure"]["kind"], "crash");
    let launches = fs::read_to_string(fixture.path("launches")).unwrap().lines().count();
    assert_eq!(launches, 2 * fixture.builds().len());
}

#[test]
fn a_failing_launcher_is_an_error_and_leaves_no_verdict() {
    let fixture = Fixture::linear(5, 2);
    let mut search = fixture.search(&format!("{LAUNCHED} --test has-bug.sh"));
    assert_refused(&mut search, 1, "cannot run ./launcher.sh");
    fixture.script("launcher.sh", "echo 'no such partition' >&2; exit 1");
    assert_refused(&mut search, 1, "no such partition");
    fixture.script("launcher.sh", "echo 'Submitted batch job 1'");
    assert_refused(&mut search, 1, "returned before the job had run");

    // Every other job is lost.
    fixture.script("launcher.sh", "rm lost 2>/dev/null && exec \"$@\"; touch lost; exit 1");
    let report = json(&mut search);
    assert_eq!(report["first_bad"], fixture.hash(2));
    assert_eq!(report["skipped"].as_array().unwrap().len(), 0);
}

#[test]
fn a_launcher_needs_a_work_folder_and_a_command() {
    let fixture = Fixture::linear(2, 1);
    assert_refused(&mut fixture.search("--launcher srun --test has-bug.sh"), 1, "--work-dir");
    let mut blank = fixture.search("--launcher ' ' --work-dir work --test has-bug.sh");
    assert_refused(&mut blank, 1, "--launcher needs a command");
}

#[test]
fn a_job_ends_with_us_even_if_the_launcher_passes_no_signal_on() {
    let fixture = Fixture::linear(2, 1);
    // The job runs under another parent, as it would on another machine.
    fixture.script("launcher.sh", "printf '%s\\n' \"$@\" > asked; mv asked job; exec sleep 600");
    fixture.script("stall.sh", "echo $$ > \"$STALLED\"; exec sleep 600");
    let words = format!("--repo repo --good c0 --bad c1 {LAUNCHED} --test stall.sh");
    let mut search = Background::start(&mut fixture.command(&words));
    wait_until("the job is submitted", || fixture.path("job").exists());
    let job = fs::read_to_string(fixture.path("job")).unwrap();
    let mut node = std::process::Command::new(job.lines().next().unwrap());
    let _node =
        Background::start(node.args(job.lines().skip(1)).env("STALLED", fixture.path("pid")));

    let sleeper = announced_process(&fixture.path("pid"));
    search.stop("KILL");
    wait_until("the job is killed", || !sleeper.exists());
}
