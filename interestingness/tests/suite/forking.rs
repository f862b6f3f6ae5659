//! A fork of the user's compiler does what a new process does, and is supervised as one is.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use interestingness::{
    Cancel, Command, Ending, Error, Failure, Options, Pool, Run, Settings, Sink, Test, Validity,
};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::common::{Case, llvm_tool};
use crate::supervision::{is_alive, pid_in, wait_for};
use crate::{MAJORS, TINY, llvm_without_library, pool, settings, text, tool};

const LIMIT: Duration = Duration::from_millis(100);

static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = include_str!("../../../tests/common/faulty_pass.cpp");
    compile("faulty.so", source, &["-shared", "-fPIC", "-fno-rtti", "-I/usr/lib/llvm-22/include"])
});

/// Builds C++, unless an earlier test run has built the same.
pub fn compile(name: &str, source: &str, flags: &[&str]) -> PathBuf {
    crate::time_limit::start();
    let product = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let (copy, draft) = (product.with_extension("cpp"), product.with_extension("draft.cpp"));
    // Tests may be processes of their own.
    let lock = std::fs::File::create(product.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !std::fs::read_to_string(&copy).is_ok_and(|built| built == source) {
        std::fs::write(&draft, source).unwrap();
        let mut clang = std::process::Command::new(llvm_tool(22, "clang++"));
        assert!(clang.args(flags).arg(&draft).arg("-o").arg(&product).status().unwrap().success());
        std::fs::rename(draft, copy).unwrap();
    }
    product
}

fn forked() -> Options {
    Options { forked: true, ..Options::default() }
}

/// opt with the plugin, in a folder of its own.
struct Faulty {
    pool: Pool,
    test: Test,
    folder: TempDir,
}

impl Faulty {
    fn new(settings: Settings) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut opt =
            Command::new([llvm_tool(22, "opt"), "-load-pass-plugin".into(), PLUGIN.clone()]);
        opt.argv.extend(["-passes=faulty", "-disable-output", "{}"].map(Into::into));
        Self {
            pool: Pool::new(settings).unwrap(),
            test: Test::Command(opt.in_dir(folder.path())),
            folder,
        }
    }

    fn try_run(&self, fault: &str, options: Options) -> Result<Run, Error> {
        let module = format!("define void @{fault}() {{\n  ret void\n}}\n");
        self.pool.run(&self.test, module.as_bytes(), &Options { forked: true, ..options })
    }

    fn run(&self, fault: &str, options: Options) -> Run {
        self.try_run(fault, options).unwrap()
    }

    /// The process that forks the runs, which also shows that it still does.
    fn server(&self) -> Pid {
        let pid = text(&self.run("parent", forked()).stdout).parse().unwrap();
        let program = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap();
        assert_eq!(program, llvm_tool(22, "opt"));
        Pid::from_raw(pid).unwrap()
    }

    fn published(&self) -> Pid {
        pid_in(&self.folder.path().join("pid"))
    }
}

#[test]
fn opt_llc_and_clang_make_the_same_code_forked() {
    let longer = [TINY, b"define i32 @g() {\n  ret i32 12345\n}\n"].concat();
    let opts = MAJORS.map(|major| tool(major, "opt", &["-passes=instsimplify", "-S"]));
    let others = [
        tool(14, "llc", &["-march=aarch64"]),
        tool(22, "llc", &["-O1", "-stop-after=finalize-isel"]),
        tool(19, "clang", &["-cc1", "-S", "-w"]),
        tool(22, "clang", &["-S", "-O1", "-w"]),
    ];
    let pool = pool();
    for test in opts.iter().chain(&others) {
        for module in [TINY, &longer] {
            let [new, fork] = [false, true].map(|forked| {
                let options = Options { forked, want_output: true, ..Options::default() };
                let code = text(&pool.run(test, module, &options).unwrap().output.unwrap());
                Vec::from_iter(
                    code.lines().filter(|it| !it.contains("candidate")).map(String::from),
                )
            });
            assert!(new == fork && fork.concat().contains("12345") == (module != TINY), "{test:?}");
        }
    }
}

#[test]
fn a_crash_has_the_same_stack_dump_each_time() {
    let (case, pool) = (Case::example("vectorcombine-lane"), pool());
    let test = Test::command(Command::new(case.command()), "input.ll".as_ref());
    let failure =
        |options| Failure::of(&pool.run(&test, &case.input(), &options).unwrap()).unwrap();
    let expected = failure(Options::default());
    assert!(expected.pass.is_some() && !expected.frames.is_empty());
    // Runs that pass tell the server which code to move onto huge pages.
    for _ in 0..18 {
        assert!(pool.run(&test, TINY, &forked()).unwrap().success());
        assert_eq!(failure(forked()), expected);
    }
}

#[test]
fn a_failed_assertion_and_a_signal_end_only_their_run() {
    let opt = Faulty::new(settings());
    let server = opt.server();
    let module = b"define i8 @f(i8 %a) {\n  %b = urem i8 %a, 3\n  ret i8 %b\n}\n";
    let run = opt.pool.run(&opt.test, module, &forked()).unwrap();
    assert_eq!(run.ending, Ending::Signal(libc::SIGABRT));
    assert!(text(&run.stderr).starts_with("plugin loaded\n"), "{}", run.printed());
    assert!(Failure::of(&run).unwrap().message.unwrap().contains("no remainders"));
    assert_eq!(opt.run("terminate", forked()).ending, Ending::Signal(libc::SIGTERM));
    let invalid = opt.pool.run(&opt.test, b"define oops", &forked()).unwrap();
    assert!(matches!(invalid.ending, Ending::Invalid(_)), "{:?}", invalid.ending);
    assert_eq!(opt.server(), server);
}

#[test]
fn one_process_makes_run_after_run_and_keeps_nothing_of_them() {
    let opt = Faulty::new(settings());
    let first = text(&opt.run("traces", forked()).stdout);
    let is_as_new = || text(&opt.run("traces", forked()).stdout) == first;
    assert!(first.contains(" 1 0 ") && is_as_new(), "{first}");
    assert_eq!(opt.run("segfault", forked()).ending, Ending::Signal(libc::SIGSEGV));
    assert!(is_as_new());
    let remainder = b"define i8 @f(i8 %a) {\n  %b = urem i8 %a, 3\n  ret i8 %b\n}\n";
    let run = opt.pool.run(&opt.test, remainder, &forked()).unwrap();
    assert!(run.ending == Ending::Signal(libc::SIGABRT) && is_as_new());
    for limit in [Options::timeout(LIMIT), Options { cpu_limit: Some(LIMIT), ..forked() }] {
        assert!(opt.run("hang", limit).ending == Ending::TimedOut && is_as_new());
    }
    // One that is killed between two runs is no run's failure.
    kill_process(opt.published(), Signal::KILL).unwrap();
    wait_for("it to die", || !is_alive(opt.published()));
    assert!(opt.run("fine", forked()).success());
}

#[test]
fn a_limit_on_cpu_time_is_for_each_run_and_not_for_their_sum() {
    let opt =
        format!("ulimit -t 1; exec {} -O2 -disable-output \"$0\"", llvm_tool(22, "opt").display());
    let test = Test::Command(Command::new(["sh", "-c", &opt, "{}"]));
    let function = |nth| format!("define i8 @f{nth}(i8 %x) {{\n  ret i8 %x\n}}\n");
    let (module, mut cpu) = (String::from_iter((0..300).map(function)), Duration::ZERO);
    let pool = Pool::new(settings()).unwrap();
    while cpu < Duration::from_millis(2500) {
        let run = pool.run(&test, module.as_bytes(), &forked()).unwrap();
        assert!(run.success(), "{run:?}");
        cpu += run.cpu;
    }
}

#[test]
fn a_hang_a_flood_and_a_hog_meet_their_limits() {
    let opt = Faulty::new(Settings { memory_limit: Some(200 << 20), ..settings() });
    let (server, limit) = (opt.server(), Duration::from_millis(400));
    let hang = opt.run("hang", Options::timeout(limit));
    assert_eq!(hang.ending, Ending::TimedOut);
    assert!(Failure::of(&hang).unwrap().pass.unwrap().contains("Faulty"), "{}", hang.printed());
    assert!(hang.cpu >= limit / 2 && !is_alive(opt.published()), "{:?}", hang.cpu);

    let bounded = Options { cpu_limit: Some(limit), stderr: Sink::Capture(1000), ..forked() };
    let flood = opt.run("flood", bounded);
    assert!(flood.ending == Ending::TimedOut && flood.truncated && flood.stderr.len() < 1100);

    assert_eq!(opt.run("hog", forked()).ending, Ending::OutOfMemory);
    // The time of the runs before is not counted against this one.
    assert!(opt.run("fine", forked()).cpu < limit);
    assert_eq!(opt.server(), server);
}

#[test]
fn what_a_run_starts_dies_with_it() {
    let opt = Faulty::new(settings());
    assert!(opt.run("orphan", forked()).success());
    assert!(!is_alive(opt.published()));
    let server = opt.server();
    drop(opt);
    assert!(!is_alive(server));
}

#[test]
fn cancelling_ends_the_run_and_spares_the_server() {
    let (opt, cancel) = (Faulty::new(settings()), Cancel::new());
    let server = opt.server();
    std::thread::scope(|scope| {
        let options = Options { cancel: Some(cancel.clone()), ..forked() };
        let running = scope.spawn(|| opt.run("sleep", options));
        let run = opt.published();
        cancel.cancel();
        assert_eq!(running.join().unwrap().ending, Ending::Cancelled);
        assert!(text(&opt.run("traces", forked()).stdout).starts_with(&format!("{run} 1 ")));
    });
    assert_eq!(opt.server(), server);
}

#[test]
fn a_killed_server_is_replaced_and_its_run_is_repeated() {
    let opt = Faulty::new(settings());
    let idle = opt.server();
    kill_process(idle, Signal::KILL).unwrap();
    wait_for("the server to die", || !is_alive(idle));
    let busy = opt.server();
    assert_ne!(busy, idle);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| opt.run("sleep", forked()));
        let run = opt.published();
        kill_process(busy, Signal::KILL).unwrap();
        assert!(running.join().unwrap().success() && !is_alive(run));
    });
    let always = opt.try_run("kill_parent", forked());
    assert!(matches!(always, Err(Error::WorkerLost)), "{always:?}");
}

#[test]
fn servers_die_and_clean_up_after_their_pool_is_killed() {
    const VICTIM: &str = "LLWHITTLE_TEST_VICTIM";
    if let Some(folder) = std::env::var_os(VICTIM).map(PathBuf::from) {
        let mut opt = Faulty::new(Settings { work_dir: Some(folder.join("work")), ..settings() });
        std::fs::remove_dir(&opt.folder).unwrap();
        if let Test::Command(command) = &mut opt.test {
            command.cwd = Some(folder.clone());
        }
        std::fs::write(folder.join("server"), opt.server().to_string()).unwrap();
        panic!("the run ended: {:?}", opt.run("sleep", forked()));
    }
    crate::time_limit::start();
    LazyLock::force(&PLUGIN);
    let folder = tempfile::tempdir().unwrap();
    let mut victim = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("servers_die_and_clean_up_after_their_pool_is_killed")
        .env(VICTIM, folder.path())
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let processes = ["pid", "server"].map(|name| pid_in(&folder.path().join(name)));
    victim.kill().unwrap();
    victim.wait().unwrap();
    wait_for("the run and its server to die", || !processes.into_iter().any(is_alive));
    wait_for("the folder to go", || folder.path().join("work").read_dir().unwrap().count() == 0);
}

#[test]
fn a_toolchain_without_a_library_verifies_by_forking_where_it_can() {
    let (folder, pool) = (tempfile::tempdir().unwrap(), pool());
    let toolchain = llvm_without_library(19, folder.path());
    let (starts, opt) = (folder.path().join("starts"), llvm_tool(19, "opt"));
    let counting =
        format!("#!/bin/sh\necho >>{}\nexec {} \"$@\"\n", starts.display(), opt.display());
    std::fs::write(folder.path().join("opt"), counting).unwrap();
    let verify = |module: &[u8]| pool.verify(&toolchain, module, &forked()).unwrap();
    assert_eq!(verify(TINY), Validity::Valid);
    std::fs::remove_file(&starts).unwrap();
    let circular = b"define void @f() {\n  %a = add i8 %a, 1\n  ret void\n}\n";
    assert!(matches!(verify(circular), Validity::Invalid(_)));
    assert_eq!(verify(TINY), Validity::Valid);
    assert!(!starts.exists(), "opt was started again");

    let pool = crate::pool();
    let wrapper = format!("#!/bin/sh\n{} \"$@\"\nexit\n", llvm_tool(19, "opt").display());
    std::fs::write(folder.path().join("opt"), wrapper).unwrap();
    assert!(matches!(pool.verify(&toolchain, circular, &forked()), Ok(Validity::Invalid(_))));
    assert!(pool.fork_obstacle().is_some());
}

#[test]
fn where_preloading_does_not_take_the_error_says_why() {
    let reader = "#include <fcntl.h>\n#include <pthread.h>\n#include <unistd.h>
        int main(int, char **argv) {
            pthread_t other;
            pthread_create(&other, 0, [](void *) { return pause(), (void *)0; }, 0);
            return lseek(open(argv[1], O_RDONLY), 0, SEEK_END);
        }";
    let commands = [
        (Command::new([compile("static", reader, &["-static"])]), "fully static"),
        (Command::new([compile("threaded", reader, &[])]), "a second thread"),
        (Command::new(["sh", "-c", "exit $(wc -c \"$0\" | cut -d' ' -f1)"]), "another process"),
    ];
    for (command, obstacle) in commands {
        let (test, pool) = (Test::command(command, "input.ll".as_ref()), pool());
        let error = pool.run(&test, TINY, &forked()).unwrap_err();
        assert!(matches!(error, Error::Unforkable { .. }), "{error}");
        assert!(pool.fork_obstacle().unwrap().to_string().contains(obstacle), "{error}");
        let run = pool.run(&test, TINY, &Options::default()).unwrap();
        assert_eq!(run.ending, Ending::Exit(TINY.len() as i32));
    }
}
