//! Limits, cancellation, and that nothing outlives a run.

use std::path::Path;
use std::time::{Duration, Instant};

use interestingness::{Cancel, Command, Ending, Error, Options, Pool, Settings, Sink, probe};
use rustix::process::{Pid, Signal, kill_process};

use crate::{pool, settings, shell, text};

/// Starts a sleeper in another session, and then writes its pid to the file `pid`.
const ESCAPE: &str = "setsid sleep 600 & echo $! > pid.new; mv pid.new pid";

pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn pid_in(file: &Path) -> Pid {
    wait_for("the run to start", || file.exists());
    Pid::from_raw(std::fs::read_to_string(file).unwrap().trim().parse().unwrap()).unwrap()
}

pub fn is_alive(pid: Pid) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn reports_statuses_signals_and_both_streams() {
    let run = |script| pool().exec(&shell(script).with_env("WORD", "out"), &Options::default());
    let exited = run("echo $WORD; echo err >&2; exit 3").unwrap();
    assert_eq!(exited.ending, Ending::Exit(3));
    assert_eq!((text(&exited.stdout), text(&exited.stderr)), ("out\n".into(), "err\n".into()));
    assert_eq!(run("kill -TERM $$").unwrap().ending, Ending::Signal(15));
    // A run's `kill 0` reaches neither its worker nor us.
    assert_eq!(run("kill -KILL 0").unwrap().ending, Ending::Signal(9));
}

#[test]
fn a_missing_program_is_an_error_and_not_an_ending() {
    let result = pool().exec(&Command::new(["./no-such-program"]), &Options::default());
    assert!(matches!(result, Err(Error::Spawn { .. })), "{result:?}");
}

#[test]
fn a_child_in_another_session_dies_with_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let pool = pool();
    assert!(
        pool.exec(&shell(ESCAPE).in_dir(folder.path()), &Options::default()).unwrap().success()
    );
    assert!(!is_alive(pid_in(&folder.path().join("pid"))));
}

#[test]
fn the_cpu_limit_counts_grandchildren_under_timeout() {
    let limit = Duration::from_millis(100);
    let spinner = shell("timeout 600 sh -c 'while :; do :; done'; true");
    let run =
        pool().exec(&spinner, &Options { cpu_limit: Some(limit), ..Options::default() }).unwrap();
    assert_eq!(run.ending, Ending::TimedOut);
    assert!(run.cpu >= limit / 2, "{:?}", run.cpu);
}

#[test]
fn only_the_wall_limit_stops_a_sleeper() {
    let limit = Some(Duration::from_millis(100));
    let by_cpu = Options { cpu_limit: limit, ..Options::default() };
    assert!(pool().exec(&shell("sleep 0.3"), &by_cpu).unwrap().success());
    let by_wall = Options { wall_limit: limit, ..Options::default() };
    assert_eq!(pool().exec(&shell("sleep 600"), &by_wall).unwrap().ending, Ending::TimedOut);
}

#[test]
fn resident_memory_is_limited() {
    let pool = Pool::new(Settings { memory_limit: Some(32 << 20), ..settings() }).unwrap();
    let hoarder = shell("(head -c 100M /dev/zero; sleep 600) | tail");
    assert_eq!(pool.exec(&hoarder, &Options::default()).unwrap().ending, Ending::OutOfMemory);
}

#[test]
fn a_flood_keeps_its_first_and_last_lines_and_the_log_keeps_all() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let (stdout, stderr) = (Sink::Capture(1000), Sink::File(log.path().into()));
    let flood = shell("seq 1000000; seq 100000 >&2");
    let run = pool().exec(&flood, &Options { stdout, stderr, ..Options::default() }).unwrap();
    let kept = text(&run.stdout);
    assert!(run.truncated && kept.len() < 1100, "{}", kept.len());
    assert!(kept.starts_with("1\n2\n") && kept.ends_with("\n999999\n1000000\n"));
    assert_eq!(std::fs::read_to_string(log.path()).unwrap().lines().count(), 100_000);
}

#[test]
fn cancelling_a_parent_token_kills_the_run_and_spares_the_next() {
    let (folder, pool, parent) = (tempfile::tempdir().unwrap(), pool(), Cancel::new());
    let options = Options { cancel: Some(parent.child()), ..Options::default() };
    let sleeper = shell(&format!("{ESCAPE}; wait")).in_dir(folder.path());
    std::thread::scope(|scope| {
        let running = scope.spawn(|| pool.exec(&sleeper, &options).unwrap());
        let pid = pid_in(&folder.path().join("pid"));
        parent.cancel();
        assert_eq!(running.join().unwrap().ending, Ending::Cancelled);
        assert!(!is_alive(pid));
    });
    assert_eq!(pool.exec(&shell("true"), &options).unwrap().ending, Ending::Cancelled);
    assert!(pool.exec(&shell("true"), &Options::default()).unwrap().success());
}

#[test]
fn a_cancellation_that_races_with_the_end_never_reaches_a_later_run() {
    let pool = pool();
    for step in 0..100 {
        let cancel = Cancel::new();
        let options = Options { cancel: Some(cancel.clone()), ..Options::default() };
        std::thread::scope(|scope| {
            scope.spawn(|| pool.exec(&Command::new(["true"]), &options).unwrap());
            std::thread::sleep(Duration::from_micros(step * 20));
            cancel.cancel();
        });
        assert!(pool.exec(&Command::new(["true"]), &Options::default()).unwrap().success());
    }
}

#[test]
fn grace_lets_the_first_process_tidy_up() {
    let folder = tempfile::tempdir().unwrap();
    let (cancel, grace) = (Cancel::new(), Some(Duration::from_secs(60)));
    let options = Options { cancel: Some(cancel.clone()), grace, ..Options::default() };
    let tidy =
        shell(&format!("trap 'echo tidied; exit' TERM; {ESCAPE}; wait")).in_dir(folder.path());
    std::thread::scope(|scope| {
        let running = scope.spawn(|| pool().exec(&tidy, &options).unwrap());
        pid_in(&folder.path().join("pid"));
        cancel.cancel();
        assert_eq!(text(&running.join().unwrap().stdout), "tidied\n");
    });
}

#[test]
fn a_killed_worker_leaves_nothing_and_its_run_is_repeated() {
    let folder = tempfile::tempdir().unwrap();
    let once = format!("[ -e pid ] && exit 7; {ESCAPE}; kill -KILL $PPID; wait");
    let run = pool().exec(&shell(&once).in_dir(folder.path()), &Options::default()).unwrap();
    assert_eq!(run.ending, Ending::Exit(7));
    assert!(!is_alive(pid_in(&folder.path().join("pid"))));

    let always = pool().exec(&shell("kill -KILL $PPID"), &Options::default());
    assert!(matches!(always, Err(Error::WorkerLost)), "{always:?}");
}

#[test]
fn workers_clean_up_after_their_pool_is_killed() {
    crate::time_limit::start();
    const VICTIM: &str = "LLWHITTLE_TEST_VICTIM";
    if let Some(folder) = std::env::var_os(VICTIM) {
        let work_dir = Some(Path::new(&folder).join("work"));
        let pool = Pool::new(Settings { work_dir, ..settings() }).unwrap();
        let sleeper = shell(&format!("mktemp; {ESCAPE}; wait")).in_dir(folder);
        panic!("the run ended: {:?}", pool.exec(&sleeper, &Options::default()));
    }
    let folder = tempfile::tempdir().unwrap();
    let mut victim = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("workers_clean_up_after_their_pool_is_killed")
        .env(VICTIM, folder.path())
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let sleeper = pid_in(&folder.path().join("pid"));
    kill_process(Pid::from_child(&victim), Signal::KILL).unwrap();
    victim.wait().unwrap();
    wait_for("the sleeper to die", || !is_alive(sleeper));
    wait_for("the folder to go", || folder.path().join("work").read_dir().unwrap().count() == 0);
}

#[test]
fn a_run_that_is_killed_from_outside_is_repeated() {
    let pool = pool();
    let mut kills =
        vec!["echo 'clang: error: unable to execute command: Terminated' >&2; exit 1".into()];
    for signal in ["KILL", "TERM", "INT", "HUP"] {
        kills.extend([format!("kill -{signal} $$"), format!("sh -c 'kill -{signal} $$'; exit")]);
    }
    for kill in kills {
        let folder = tempfile::tempdir().unwrap();
        let once = shell(&format!("[ -e seen ] && exit 7; : > seen; {kill}")).in_dir(folder.path());
        let ending = pool.exec(&once, &Options::default()).unwrap().ending;
        assert_eq!(ending, Ending::Exit(7), "{kill}");
    }
}

#[test]
fn a_signal_that_a_test_always_sends_itself_is_repeated_only_once() {
    let (folder, pool) = (tempfile::tempdir().unwrap(), pool());
    let runs_after = |signal: &str| {
        let test = shell(&format!("printf x >> runs; kill -{signal} $$")).in_dir(folder.path());
        pool.exec(&test, &Options::default()).unwrap();
        std::fs::read(folder.path().join("runs")).unwrap().len()
    };
    assert_eq!(["TERM", "TERM", "HUP", "SEGV"].map(runs_after), [2, 3, 5, 6]);
}

#[test]
fn a_full_disk_is_an_error_and_not_an_ending() {
    let result = pool().exec(&shell("seq 9 > /dev/full"), &Options::default());
    assert!(matches!(result, Err(Error::DiskFull(_))), "{result:?}");
    let quoting = shell(r#"echo '@s = constant c"No space left on device"' >&2; exit 1"#);
    assert_eq!(pool().exec(&quoting, &Options::default()).unwrap().ending, Ending::Exit(1));

    let logged = Options { stdout: Sink::File("/dev/full".into()), ..Options::default() };
    let error = pool().exec(&shell("echo built"), &logged).unwrap_err().to_string();
    assert!(error.contains("No space left"), "{error}");
}

#[test]
fn a_full_disk_is_an_error_in_any_language() {
    const IN_GERMAN: &str = "LLWHITTLE_TEST_IN_GERMAN";
    let exec = |command: &Command| pool().exec(command, &Options::default());
    if std::env::var_os(IN_GERMAN).is_some() {
        let said = exec(&shell("seq 9 2>&1 > /dev/full")).unwrap().printed();
        assert!(said.contains("Speicherplatz"), "{said}");
        let result = exec(&shell("seq 9 > /dev/full"));
        return assert!(matches!(result, Err(Error::DiskFull(_))), "{result:?}");
    }
    // The message has an umlaut, so the encoding matters too.
    let folder = tempfile::tempdir().unwrap();
    let made = exec(&shell("localedef -i de_DE -f ISO-8859-1 ./de_DE").in_dir(folder.path()));
    assert!(made.unwrap().success(), "this test needs Debian's package locales");
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("a_full_disk_is_an_error_in_any_language")
        .envs([(IN_GERMAN, "1"), ("LC_ALL", "de_DE"), ("LANGUAGE", "")])
        .env("LOCPATH", folder.path())
        .output()
        .unwrap();
    assert!(text(&output.stdout).contains("ok. 1 passed"), "{}", text(&output.stdout));
}

#[test]
fn a_probe_leaves_no_process_whether_it_answers_or_hangs() {
    crate::time_limit::start();
    let ask = |start: &str, end: &str, limit| {
        let folder = tempfile::tempdir().unwrap();
        let script = format!(
            "{start} sh -c 'echo $$ > new; mv new pid; exec sleep 600' &
            until [ -e pid ]; do sleep 0.01; done; {end}"
        );
        let mut shell = std::process::Command::new("sh");
        let answer = probe(shell.args(["-c", &script]).current_dir(&folder), limit);
        assert!(!is_alive(pid_in(&folder.path().join("pid"))), "{start}");
        answer
    };
    for start in ["", "setsid"] {
        let answer =
            ask(start, "seq 100000; echo no >&2; exit 3", Duration::from_secs(60)).unwrap();
        assert_eq!((answer.status.code(), text(&answer.stderr)), (Some(3), "no\n".into()));
        assert!(answer.stdout.ends_with(b"\n100000\n"));
    }
    let hung = ask("timeout 600", "wait", Duration::from_secs(2));
    assert!(matches!(hung, Err(Error::NoAnswer { .. })), "{hung:?}");
}

#[test]
fn usable_memory_is_within_the_machines() {
    // SAFETY: the call takes no pointer.
    let machine = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64;
    let machine = machine * rustix::param::page_size() as u64;
    assert!((1 << 20..=machine).contains(&interestingness::usable_memory().unwrap()));
}

#[test]
fn a_first_run_has_all_the_memory_and_later_ones_what_it_needed() {
    let (memory_limit, all_memory) = (Some(32 << 20), Some(400 << 20));
    let pool = Pool::new(Settings { memory_limit, all_memory, ..settings() }).unwrap();
    let ending = |megabytes: u32, is_first| {
        let program = format!("import time; x = b'x' * ({megabytes} << 20); time.sleep(0.3)");
        let options = Options { is_first, ..Options::default() };
        pool.exec(&Command::new(["python3", "-c", &program]), &options).unwrap().ending
    };
    assert_eq!((ending(100, false), pool.fitting(8)), (Ending::OutOfMemory, 8));
    assert_eq!((ending(100, true), pool.fitting(8)), (Ending::Exit(0), 2));
    assert_eq!([ending(100, false), ending(250, false)], [Ending::Exit(0), Ending::OutOfMemory]);
}
