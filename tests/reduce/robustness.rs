//! Tests that misbehave, and runs that end early.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::{BOTH_NEEDLES, Folder, has_just_the_needles, haystack, said};

#[test]
fn a_false_yes_does_not_survive() {
    let test = format!("{BOTH_NEEDLES} && exit\necho >>noes\n[ $(wc -c <noes) = 3 ]");
    assert!(has_just_the_needles(&Folder::with_script(haystack(), &test).by_script(&["-j1"])));
}

#[test]
fn repeat_serves_a_failure_that_shows_every_third_time() {
    let test = format!("echo >>runs\n[ $(($(wc -c <runs) % 3)) = 0 ] && {BOTH_NEEDLES}");
    assert!(has_just_the_needles(
        &Folder::with_script(haystack(), &test).by_script(&["-j1", "--repeat=3"])
    ));
}

#[test]
fn a_script_with_one_scratch_file_falls_back_to_one_job() {
    let test = "cp \"$1\" scratch.ll; sleep 0.03; [ \"$(grep -c udiv scratch.ll)\" = 2 ]";
    let folder = Folder::with_script(haystack(), test);
    let output = folder.reduce(&["in.ll", "--test=test.sh", "-j8"]);
    assert!(said(&output).contains("one job"), "{}", said(&output));
    assert!(has_just_the_needles(&folder.read("reduced.ll")));
}

#[test]
fn a_signal_loses_nothing_and_resume_goes_on() {
    for (signal, status) in
        [(Signal::INT, Some(130)), (Signal::TERM, Some(143)), (Signal::KILL, None)]
    {
        let stall =
            "[ -e reduced.ll -a ! -e stalled ] && { echo $$ >pid; mv pid stalled; sleep 100; }";
        let folder = Folder::with_script(haystack(), &format!("{stall}\n{BOTH_NEEDLES}"));
        let mut reduce = folder.command(env!("CARGO_BIN_EXE_reduce"));
        let mut reduce =
            reduce.args(["in.ll", "--test=test.sh", "-j1"]).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| folder.path("stalled").exists());
        kill_process(Pid::from_child(&reduce), signal).unwrap();
        assert_eq!(reduce.wait().unwrap().code(), status);
        wait_until(|| !std::path::Path::new("/proc").join(folder.read("stalled").trim()).exists());
        wait_until(|| folder.path("tmp").read_dir().unwrap().next().is_none());
        assert_eq!(folder.read("reduced.ll").matches("udiv").count(), 2);

        folder.write("reduced.ll", folder.read("reduced.ll").replace("work2", "resumed"));
        assert!(folder.by_script(&["--resume", "--skip=names"]).contains("@resumed"));
    }
}

fn wait_until(holds: impl Fn() -> bool) {
    let pause = |_: &u32| std::thread::sleep(Duration::from_millis(10));
    assert!((0..6000).inspect(pause).any(|_| holds()), "it did not happen within a minute");
}

#[test]
fn resume_refuses_an_output_of_another_bug() {
    let folder = Folder::with_script(haystack(), BOTH_NEEDLES);
    folder.write("reduced.ll", "declare void @other()\n");
    assert!(folder.refusal(1, &["in.ll", "--test=test.sh", "--resume"]).contains("cannot resume"));
    assert_eq!(folder.read("reduced.ll"), "declare void @other()\n");
}

#[test]
fn max_time_stops_with_a_confirmed_result() {
    let folder = Folder::with_script(haystack(), &format!("sleep 0.2\n{BOTH_NEEDLES}"));
    assert_eq!(folder.json(&["--test=test.sh", "--max-time=1"])["minimal"], false);
    assert_eq!(folder.read("reduced.ll").matches("udiv").count(), 2);
}

#[test]
fn a_write_that_fails_leaves_the_last_result_whole() {
    let folder =
        Folder::with_script(haystack(), &format!("[ -e out/r.ll ] && mv out kept\n{BOTH_NEEDLES}"));
    std::fs::create_dir(folder.path("out")).unwrap();
    assert!(
        folder
            .refusal(1, &["in.ll", "--test=test.sh", "-j1", "-o", "out/r.ll"])
            .contains("cannot write out/r.ll")
    );
    assert_eq!(folder.read("kept/r.ll").matches("udiv").count(), 2);
}
