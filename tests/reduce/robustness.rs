//! Tests that misbehave, and runs that end early.

use rustix::process::Signal;

use crate::common::{Background, Expect, Saboteur, Trouble, announced_process, wait_until};
use crate::{BOTH_NEEDLES, Folder, has_just_the_needles, haystack, stderr};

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
fn a_quick_script_that_runs_llvm_may_miss_the_bug_at_first() {
    let opt = crate::common::tool(22, "opt");
    let test = format!("{opt} -S \"$1\" -o /dev/null\n! mkdir once 2>/dev/null && {BOTH_NEEDLES}");
    assert!(has_just_the_needles(&Folder::with_script(haystack(), &test).by_script(&[])));
}

#[test]
fn a_script_with_one_scratch_file_falls_back_to_one_job() {
    let test = "cp \"$1\" scratch.ll; sleep 0.03; [ \"$(grep -c udiv scratch.ll)\" = 2 ]";
    let folder = Folder::with_script(haystack(), test);
    let output = folder.reduce(&["in.ll", "--test=test.sh", "-j8"]);
    assert!(stderr(&output).contains("one job"), "{}", stderr(&output));
    assert!(has_just_the_needles(&folder.read("reduced.ll")));
}

#[test]
fn a_signal_loses_nothing_and_resume_goes_on() {
    for (signal, status) in
        [(Signal::INT, Some(130)), (Signal::TERM, Some(143)), (Signal::KILL, None)]
    {
        let stall = "[ -e reduced.ll -a ! -e stalled ] && { echo $$ >stalled; sleep 100; }";
        let folder = Folder::with_script(haystack(), &format!("{stall}\n{BOTH_NEEDLES}"));
        let mut reduce = Background::start(&mut folder.line("reduce in.ll --test=test.sh -j1"));
        let sleeper = announced_process(&folder.path("stalled"));
        assert_eq!(reduce.stop(signal), status);
        wait_until("the test is killed", || !sleeper.exists());
        assert_eq!(folder.read("reduced.ll").matches("udiv").count(), 2);

        folder.write("reduced.ll", folder.read("reduced.ll").replace("work2", "resumed"));
        assert!(folder.by_script(&["--resume", "--skip=names"]).contains("@resumed"));
    }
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
    let folder = Folder::with_script(haystack(), BOTH_NEEDLES);
    std::fs::create_dir(folder.path("out")).unwrap();
    let mut reduce = folder.line("reduce in.ll --test=test.sh -j1 -o out/r.ll");
    // The second result is cut short halfway.
    Saboteur::new(&folder).arm(&mut reduce, Trouble::DiskFull, &folder.path("out"), 2);
    reduce.says(1, "cannot write out/r.ll: No space left");
    folder.line("./test.sh out/r.ll").exits(0);
    folder.line("opt-22 -disable-output out/r.ll").exits(0);
    assert_eq!(folder.path("out").read_dir().unwrap().count(), 1);
}
