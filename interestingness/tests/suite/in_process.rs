//! libLLVM does what opt and llc do.

use std::time::Duration;

use interestingness::{
    Command, Emit, Ending, Error, Failure, Kind, Options, Oracle, Pipeline, Test, Toolchain,
};

use crate::common::{Case, cases_in, examples, shared_cases};
use crate::{MAJORS, TINY, llvm, pool, text, tool};

/// A worker is fully warm from its third run.
const RUNS: usize = 3;

fn in_process(major: u32, test: &Test) -> Test {
    let Test::Command(command) = test else { panic!("{test:?} is no command") };
    Test::InProcess(llvm(major), Pipeline::from_command(command).unwrap())
}

fn reusing() -> Options {
    Options { reuses_process: true, ..Options::default() }
}

fn command_of(case: &Case) -> Test {
    Test::command(Command::new(case.command()), "input.ll".as_ref())
}

fn assert_fail_alike(mut cases: Vec<Case>) {
    let is_quick =
        |case: &Case| ["crash", "broken-ir", "error"].iter().any(|kind| case.spec["kind"] == *kind);
    // Both read memory that is not theirs, so whether they crash depends on the layout of the heap.
    let unsteady = ["vectorcombine-shuffle", "coroutine-funclets"];
    cases.retain(|case| is_quick(case) && !unsteady.contains(&case.name.as_str()));
    assert!(!cases.is_empty());
    for case in cases {
        let (pool, input, command) = (pool(), case.input(), command_of(&case));
        let run = |test| pool.run(test, &input, &Options::default()).unwrap();
        let oracle = Oracle::Signature(Failure::of(&run(&command)).unwrap());
        let fast_test = in_process(case.llvm, &command);
        for _ in 0..RUNS {
            assert!(oracle.is_shown_by(&run(&fast_test)), "{}", case.name);
        }
    }
}

#[test]
fn the_librarys_temporary_files_go_with_the_pool() {
    let folder = tempfile::tempdir().unwrap();
    let helper = folder.path().join("helper");
    std::fs::write(&helper, "#!/bin/sh\necho \"$1\" >\"$0.seen\"\n").unwrap();
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(&helper, executable).unwrap();
    let flag = format!("-exec-on-ir-change={}", helper.display());
    let Test::Command(opt) = crate::tool(22, "opt", &["-passes=instcombine", &flag]) else {
        panic!()
    };
    let toolchain = interestingness::Toolchain::of_program(opt.program()).unwrap();
    let test = Test::InProcess(toolchain, Pipeline::from_command(&opt).unwrap());
    let pool = crate::pool();
    assert!(pool.run(&test, crate::TINY, &Options::default()).unwrap().success());
    let seen = std::fs::read_to_string(folder.path().join("helper.seen")).unwrap();
    assert!(std::path::Path::new(&seen).starts_with(pool.temp_dir()), "{seen}");
}

#[test]
fn examples_fail_as_their_commands_do() {
    assert_fail_alike(cases_in(&examples()));
}

#[test]
#[ignore = "needs $LLWHITTLE_CASES"]
fn cases_fail_as_their_commands_do() {
    assert_fail_alike(shared_cases());
}

#[test]
fn rustcs_llvm_crashes_on_the_first_example_however_warm() {
    let (case, pool) = (Case::example("vectorcombine-lane"), pool());
    let Test::InProcess(_, pipeline) = in_process(22, &command_of(&case)) else { unreachable!() };
    let test = Test::InProcess(Toolchain::rustc().unwrap(), pipeline);
    // Enough runs for the worker to move LLVM's code onto huge pages.
    for _ in 0..18 {
        assert!(pool.run(&test, TINY, &Options::default()).unwrap().success());
        let failure =
            Failure::of(&pool.run(&test, &case.input(), &Options::default()).unwrap()).unwrap();
        assert_eq!(failure.summary(), "crash (SIGSEGV) in vector-combine on @downmix_three_front");
        assert!(failure.frames.contains(&"llvm::VectorCombinePass::run".to_owned()));
    }
}

#[test]
fn output_is_the_tools_own_cold_and_warm() {
    let module = b"source_filename = \"x\"
        define <8 x i32> @f(<8 x i32> %a) \"target-features\"=\"+sse4.2\" {
          %b = mul <8 x i32> %a, %a\n  %c = add <8 x i32> %b, zeroinitializer\n  ret <8 x i32> %c\n}\n";
    let commands: [(&str, &[&str]); 4] = [
        ("opt", &["-S", "-O2", "-mtriple=x86_64-linux-gnu"]),
        ("llc", &["-mtriple", "x86_64-linux-gnu", "-mattr=avx2", "-O1"]),
        (
            "llc",
            &["-mtriple=x86_64", "-mcpu=skylake", "-x86-asm-syntax=intel", "-relocation-model=pic"],
        ),
        ("llc", &["-mtriple=x86_64", "-stop-after=finalize-isel"]),
    ];
    let options = Options { want_output: true, ..Options::default() };
    let reused = Options { want_output: true, ..reusing() };
    for major in MAJORS {
        let pool = pool();
        for (name, args) in commands {
            let lines = |test: &Test, options| {
                let output = text(&pool.run(test, module, options).unwrap().output.unwrap());
                output
                    .lines()
                    .filter(|line| !line.contains("ModuleID"))
                    .collect::<Vec<_>>()
                    .join("\n")
            };
            let command = tool(major, name, args);
            let (expected, fast_test) = (lines(&command, &options), in_process(major, &command));
            for _ in 0..RUNS {
                assert_eq!(lines(&fast_test, &options), expected, "{name}-{major} {args:?}");
            }
            for _ in 0..RUNS {
                assert!(pool.run(&fast_test, TINY, &reusing()).unwrap().success());
                assert_eq!(lines(&fast_test, &reused), expected, "{name}-{major} {args:?}, reused");
            }
        }
    }
}

#[test]
fn a_hang_names_its_pass() {
    for (name, pass) in [("instcombine-hang", "instcombine"), ("x86-hang-growing", "X86 DAG->DAG")]
    {
        let case = Case::example(name);
        let command = command_of(&case);
        for test in [&command, &in_process(case.llvm, &command)] {
            let options =
                Options { wall_limit: None, ..Options::timeout(Duration::from_millis(600)) };
            let failure = Failure::of(&pool().run(test, &case.input(), &options).unwrap()).unwrap();
            assert_eq!(failure.kind, Kind::Hang);
            assert!(
                failure.pass.as_ref().is_some_and(|seen| seen.starts_with(pass)),
                "{failure:?}"
            );
        }
    }
}

#[test]
fn a_reused_process_goes_on_after_a_crash_a_hang_a_refusal_or_a_script() {
    let (crash, hang) = (Case::example("vectorcombine-lane"), Case::example("instcombine-hang"));
    let limit = Duration::from_millis(300);
    let options = Options { reuses_process: true, ..Options::timeout(limit) };
    for (case, kind) in [(crash, Kind::Crash), (hang, Kind::Hang)] {
        let (pool, test) = (pool(), in_process(case.llvm, &command_of(&case)));
        let run = |module: &[u8]| pool.run(&test, module, &options).unwrap();
        for _ in 0..2 {
            // Together these outlast the limit, which is for each alone.
            let mut spent = Duration::ZERO;
            while spent < limit {
                let run = run(TINY);
                assert_eq!((&run.ending, run.printed().as_str()), (&Ending::Exit(0), ""));
                spent += run.cpu;
            }
            assert!(matches!(run(b"define nonsense").ending, Ending::Invalid(_)));
            let failed = run(&case.input());
            assert_eq!(
                Failure::of(&failed).map(|it| (it.kind, it.pass.is_some())),
                Some((kind, true))
            );
            assert!(run(TINY).success());
            assert!(pool.run(&crate::script("true"), TINY, &Options::default()).unwrap().success());
        }
    }
}

#[test]
fn a_reused_process_forgets_the_types_and_errors_of_earlier_modules() {
    let (pool, test) = (pool(), in_process(22, &tool(22, "opt", &["-S", "-passes=sroa"])));
    let options = Options { want_output: true, ..reusing() };
    for _ in 0..RUNS {
        let run =
            pool.run(&test, b"%T = type { i8 }\n@g = external global %T\n", &options).unwrap();
        assert!(text(&run.output.unwrap()).contains("%T = type"));
    }
    let llc = in_process(22, &tool(22, "llc", &["-mtriple=x86_64"]));
    let bad = b"define void @f() {\n  call void asm \"\", \"{nope}\"(i8 0)\n  ret void\n}\n";
    assert_eq!(pool.run(&llc, bad, &reusing()).unwrap().ending, Ending::Exit(1));
    assert!(pool.run(&llc, TINY, &reusing()).unwrap().success());
}

#[test]
fn flags_of_one_run_do_not_reach_the_next() {
    let (pool, codegen) = (pool(), Pipeline { codegen: Some(Emit::Object), ..Pipeline::default() });
    let test = Test::InProcess(llvm(19), codegen);
    let limited = Options { flags: vec!["-opt-bisect-limit=0".into()], ..Options::default() };
    for _ in 0..RUNS {
        assert!(
            pool.run(&test, TINY, &limited).unwrap().printed().contains("NOT running pass (1)")
        );
        assert_eq!(pool.run(&test, TINY, &Options::default()).unwrap().printed(), "");
    }
}

#[test]
fn neither_warming_nor_an_earlier_run_uses_up_a_bisect_limit() {
    for major in [13, 22] {
        let pool = pool();
        let args = ["-passes=sroa,gvn", "-mtriple=x86_64", "-opt-bisect-limit=1"];
        let test = in_process(major, &tool(major, "opt", &args));
        for options in [Options::default(), reusing()] {
            for _ in 0..RUNS {
                let printed = pool.run(&test, TINY, &options).unwrap().printed().to_owned();
                assert!(printed.contains(": running pass (1)"), "{printed}");
            }
        }
    }
}

#[test]
fn a_bad_flag_pass_or_target_is_an_error_and_no_failure() {
    let bad = [
        ("opt", "-passes=nope", "nope"),
        ("llc", "-nope", "Unknown"),
        ("llc", "-mtriple=nope", "nope"),
    ];
    for major in [13, 22] {
        for (name, flag, said) in bad {
            let test = in_process(major, &tool(major, name, &[flag]));
            let result = pool().run(&test, TINY, &Options::default());
            assert!(matches!(&result, Err(Error::Llvm(why)) if why.contains(said)), "{result:?}");
        }
    }
}

#[test]
fn a_subtarget_that_kills_llvm_never_kills_the_worker() {
    let (pool, command) = (pool(), tool(19, "llc", &["-mtriple=x86_64", "-mcpu=i386"]));
    for _ in 0..2 * RUNS {
        let run = pool.run(&in_process(19, &command), TINY, &Options::default()).unwrap();
        assert_ne!(run.ending, Ending::Exit(0));
        assert!(run.printed().contains("64-bit code requested"));
    }
}

#[test]
fn commands_that_the_library_cannot_follow_have_no_pipeline() {
    let unsure: [&[&str]; 6] = [
        &["opt", "-instcombine", "{}"],
        &["opt", "-O2", "-passes=sroa", "{}"],
        &["opt", "-passes=sroa", "@flags.rsp", "{}"],
        &["llc", "-march=arm", "{}"],
        &["llc", "-run-pass=greedy", "{}"],
        &["clang", "-O2", "{}"],
    ];
    for words in unsure {
        assert_eq!(Pipeline::from_command(&Command::new(words)), None, "{words:?}");
    }
}

#[test]
fn a_symbolized_backtrace_has_no_frame_of_ours() {
    let case = Case::example("vectorcombine-lane");
    let test = in_process(22, &Test::command(Command::new(case.command()), "input.ll".as_ref()));
    let options = Options { symbolize: true, ..Options::default() };
    let dump = text(&pool().run(&test, &case.input(), &options).unwrap().stderr);
    assert!(dump.contains(" #1 0x") && dump.contains("VectorCombinePass::run"), "{dump}");
    assert!(!dump.contains("interestingness") && !dump.contains("llwhittle"), "{dump}");
}
