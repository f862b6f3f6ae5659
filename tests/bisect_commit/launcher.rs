//! `--launcher`, with scripts for the faults that Slurm does not show on demand.

use std::fs;

use rustix::process::Signal;

use crate::common::{Background, Expect, announced_process, wait_until};
use crate::repository::Repo;

const LAUNCHED: &str = "--json --work-dir work --launcher ./launcher.sh";

#[test]
fn every_build_and_test_is_launched() {
    let repo = Repo::linear(5, 2);
    repo.script("launcher.sh", "echo >> launches; echo 'job queued' >&2; exec \"$@\"");
    let report = repo.search(&format!("{LAUNCHED} x.ll -- build/bin/opt -o /dev/null")).json();
    assert_eq!(report["first_bad"], repo.hash(2));
    assert_eq!(report["failure"]["kind"], "crash");
    let launches = fs::read_to_string(repo.path("launches")).unwrap().lines().count();
    assert_eq!(launches, 2 * repo.builds().len());
}

#[test]
fn a_failing_launcher_is_an_error_and_leaves_no_verdict() {
    let repo = Repo::linear(5, 2);
    let mut search = repo.search(&format!("{LAUNCHED} --test has-bug.sh"));
    search.says(1, "cannot run ./launcher.sh");
    repo.script("launcher.sh", "echo 'no such partition' >&2; exit 1");
    search.says(1, "no such partition");
    repo.script("launcher.sh", "echo 'Submitted batch job 1'");
    search.says(1, "returned before the job had run");

    // Every other job is lost.
    repo.script("launcher.sh", "rm lost 2>/dev/null && exec \"$@\"; touch lost; exit 1");
    let report = search.json();
    assert_eq!(report["first_bad"], repo.hash(2));
    assert_eq!(report["skipped"].as_array().unwrap().len(), 0);
}

#[test]
fn a_refused_submission_waits_and_tries_again() {
    let repo = Repo::linear(2, 1);
    let refuse = "echo 'srun: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1";
    repo.script(
        "launcher.sh",
        &format!("echo >>tries; [ $(wc -l <tries) -gt 4 ] && exec \"$@\"; {refuse}"),
    );
    repo.search(&format!("{LAUNCHED} --test has-bug.sh"))
        .says(0, "waiting to try the launcher again");
}

#[test]
fn a_launched_test_sees_the_same_environment() {
    let repo = Repo::linear(2, 1);
    repo.script(
        "env.sh",
        "env | grep -v '^TMPDIR=' | sort >>\"$SEEN\"; ulimit -c >>\"$SEEN\"; test -e lib/bug",
    );
    let seen = |launcher: &str| {
        let mut search = repo.search(&format!("{launcher} --work-dir work --test env.sh"));
        search.env("SEEN", repo.path("seen")).exits(0);
        let seen = repo.read("seen");
        repo.line("rm -r seen work").exits(0);
        seen
    };
    assert_eq!(seen(""), seen("--launcher nice"));
}

#[test]
fn a_launcher_needs_a_work_folder_and_a_command() {
    let repo = Repo::linear(2, 1);
    repo.search("--launcher srun --test has-bug.sh").says(1, "--work-dir");
    let mut blank = repo.search("--launcher ' ' --work-dir work --test has-bug.sh");
    blank.says(1, "--launcher needs a command");
}

#[test]
fn a_job_ends_with_us_even_if_the_launcher_passes_no_signal_on() {
    let repo = Repo::linear(2, 1);
    // The job runs under another parent, as it would on another machine.
    repo.script("launcher.sh", "printf '%s\\n' \"$@\" > asked; mv asked job; exec sleep 600");
    repo.script("stall.sh", "echo $$ > \"$STALLED\"; exec sleep 600");
    let words = format!("--repo repo --good c0 --bad c1 {LAUNCHED} --test stall.sh");
    let mut search = Background::start(&mut repo.bisect(&words));
    wait_until("the job is submitted", || repo.path("job").exists());
    let job = fs::read_to_string(repo.path("job")).unwrap();
    let mut node = repo.command(job.lines().next().unwrap());
    let _node = Background::start(node.args(job.lines().skip(1)).env("STALLED", repo.path("pid")));

    let sleeper = announced_process(&repo.path("pid"));
    search.stop(Signal::KILL);
    wait_until("the job is killed", || !sleeper.exists());
}
