//! Signatures survive reduction and tell bugs apart.

use interestingness::{Command, Ending, Failure, Kind, Options, Test, demangle, rejection};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::common::Case;
use crate::{pool, run, tool};

fn failure(test: &Test, module: &str) -> Failure {
    let run = run(test, module.as_bytes());
    Failure::of(&run).unwrap_or_else(|| panic!("no failure: {run:?}"))
}

fn aborted(output: &str) -> Failure {
    Failure::parse(&Ending::Signal(6), output.as_bytes()).unwrap()
}

fn calling(function: &str, intrinsic: &str) -> String {
    format!(
        "define void @{function}() {{\n  call void @{intrinsic}()\n  ret void\n}}\ndeclare void @{intrinsic}()\n"
    )
}

#[test]
fn an_unselected_node_is_known_by_its_opcode_on_any_build() {
    let llc = |major| tool(major, "llc", &["-mtriple=x86_64"]);
    let original = failure(&llc(19), &calling("f", "llvm.nvvm.barrier0"));
    assert_eq!((original.kind, original.function.as_deref()), (Kind::Crash, Some("f")));
    assert!(original.same_bug(&failure(&llc(19), &calling("renamed", "llvm.nvvm.barrier0"))));
    assert!(!original.same_bug(&failure(&llc(19), &calling("f", "llvm.nvvm.membar.gl"))));
    assert!(
        original.same_bug_across_builds(&failure(&llc(13), &calling("f", "llvm.nvvm.barrier0")))
    );

    let clang = failure(
        &tool(19, "clang", &["--target=x86_64", "-c"]),
        &calling("f", "llvm.nvvm.barrier0"),
    );
    assert!(original.same_bug_across_builds(&clang), "{clang:?}");
}

#[test]
fn clang_and_opt_show_the_same_segfault_with_or_without_a_symbolizer() {
    let (case, pool) = (Case::example("vectorcombine-bad-phi"), pool());
    let opt = Test::command(Command::new(case.command()), "input.ll".as_ref());
    let fail = |test, input: &[u8], symbolize| {
        Failure::of(&pool.run(test, input, &Options { symbolize, ..Options::default() }).unwrap())
            .unwrap()
    };
    let plain = fail(&opt, &case.input(), false);
    assert_eq!(plain.summary(), "crash (SIGSEGV) in llvm::InstCombinePass::run");
    assert!(plain.same_bug(&fail(&opt, &case.input(), true)));

    let lane = Case::example("vectorcombine-lane");
    let opt = Test::command(Command::new(lane.command()), "input.ll".as_ref());
    assert!(!plain.same_bug_across_builds(&fail(&opt, &lane.input(), false)));

    for flag in ["-fintegrated-cc1", "-fno-integrated-cc1"] {
        let crash = Test::Command(Command::new([
            crate::common::llvm_tool(19, "clang").to_str().unwrap(),
            flag,
            "-c",
            "-xc",
            "{}",
        ]));
        let clang = Failure::of(&run(&crash, b"#pragma clang __debug crash\n")).unwrap();
        assert_eq!((clang.kind, clang.signal), (Kind::Crash, Some(4)), "{flag}");
    }
}

#[test]
fn rustc_reports_llvms_fatal_errors() {
    let rustc = [
        "rustc",
        "--crate-type=lib",
        "--emit=obj",
        "-o",
        "out.o",
        "-O",
        "-Cllvm-args=-start-after=nope",
        "{}",
    ];
    let fatal = failure(&Test::Command(Command::new(rustc)), "pub fn f() {}");
    assert!(
        fatal.message.as_ref().is_some_and(|said| said.contains("pass is not registered")),
        "{fatal:?}"
    );

    let output = "error: rustc interrupted by SIGSEGV, printing backtrace\n\n\
        /r/lib/librustc_driver-61.so(+0x3b8c0df) [0x7f10]\n\
        /r/lib/libLLVM.so.22.1(_ZN4llvm17VectorCombinePass3runERNS_8FunctionE+0x3c3) [0x7f20]\n";
    let crash = Failure::parse(&Ending::Signal(11), output.as_bytes()).unwrap();
    assert_eq!(crash.frames, ["llvm::VectorCombinePass::run"]);
}

#[test]
fn a_backend_diagnostic_ignores_the_function_and_its_type() {
    let llc = tool(19, "llc", &["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900"]);
    let module = |name, extra| {
        format!(
            "define void @{name}(i32 %n{extra}) {{\n  %p = alloca i8, i32 %n, addrspace(5)\n  store volatile i8 0, ptr addrspace(5) %p\n  ret void\n}}"
        )
    };
    let original = failure(&llc, &module("f", ", <2 x float> %unused"));
    assert_eq!((original.kind, original.function.as_deref()), (Kind::Error, Some("f")));
    assert_eq!(original.messages, ["unsupported dynamic alloca"]);
    assert!(original.same_bug(&failure(&llc, &module("other", ""))));
}

#[test]
fn what_reduction_changes_is_left_out_of_messages() {
    let same = [
        (
            "Cannot select: 0x55cd71: v256f32 = vector_shuffle<3,1,u> 0x55, 0x56",
            "Cannot select: t7: v4i8,ch = vector_shuffle<0> t1",
        ),
        (
            "unable to legalize instruction: %1339:_(s16) = G_BITCAST %1334:_(<16 x s1>) (in function: f)",
            "unable to legalize instruction: %1:_(s8) = nsw G_BITCAST %0:_(<8 x s1>), debug-location !7; a.rs:1:2 (in function: g)",
        ),
        (
            "unable to translate instruction: call: '  %a = call i8 @f()' (in function: f)",
            "unable to translate instruction: call: '  call void @g()'",
        ),
        (
            "size of <4 x i32> at 0xff exceeds 128 for '%x.1'",
            "size of i8 at 0x1 exceeds 8 for '%0'",
        ),
    ];
    let fatal = |text: &str| aborted(&format!("LLVM ERROR: {text}\n"));
    for (at, (before, after)) in same.iter().enumerate() {
        for (other, (_, different)) in same.iter().enumerate() {
            assert_eq!(
                fatal(before).same_bug(&fatal(different)),
                at == other,
                "{before} / {different}"
            );
        }
        assert_eq!(fatal(before).signature(), fatal(after).signature());
    }
    assert!(!fatal(same[0].0).same_bug(&fatal("Cannot select: t1: f32 = fsin t0")));
}

#[test]
fn a_verifier_that_crashes_as_it_prints_has_still_complained() {
    let dump = |said: &str, pass: &str| {
        aborted(&format!(
            "{said}PLEASE submit a bug report\nStack dump:\n1.\tRunning pass \"{pass}\" on module \"m\"\n"
        ))
    };
    let select = "Invalid operands for select instruction!\n  %v = select i1 false, i32 0, ";
    let original = dump(select, "verify");
    let whole = format!("{select}i8 0\nLLVM ERROR: Broken module found, compilation aborted!\n");
    assert_eq!(original.kind, Kind::BrokenIr);
    assert!(original.same_bug(&dump(&whole, "verify")));
    assert!(!original.same_bug(&dump("Invalid bitcast\n  %7 = bitcast ", "verify")));
    let dropped = "Invalid scope\n  call void @f()\nwarning: ignoring invalid debug info in m\n";
    let lint = "Undefined behavior: Null pointer dereference\n  store i8 0, ptr null\n";
    for before in [dropped, lint] {
        for said in [select, &whole] {
            assert_eq!(dump(&format!("{before}{said}"), "verify").messages, original.messages);
        }
    }
    let whole_line = "some plugin has seen\n  ret void\n";
    for (said, pass) in
        [("", "verify"), (dropped, "verify"), (whole_line, "verify"), (select, "gvn")]
    {
        assert_eq!(dump(said, pass).kind, Kind::Crash, "{said} in {pass}");
    }
}

#[test]
fn the_verifiers_first_complaint_must_stay() {
    let broken = |complaints: &str| {
        aborted(&format!(
            "BISECT: running pass (1) x on f\n{complaints}LLVM ERROR: Broken module found, compilation aborted!\n"
        ))
    };
    let cast = "Invalid bitcast\n  %7 = bitcast i8 %6 to i1\n";
    let phi = "PHI nodes not grouped at top of basic block!\n  %p = phi i8 [ 0, %a ]\nlabel %b\nptr @f\n!3 = !{}\n";
    let original = broken(&format!("{cast}{phi}{cast}"));
    assert_eq!((original.kind, original.messages.len()), (Kind::BrokenIr, 2));
    assert!(
        original.same_bug(&broken(cast)) && original.same_bug(&broken(&format!("{phi}{cast}")))
    );
    assert!(!original.same_bug(&broken(phi)));
}

#[test]
fn a_pass_is_compared_without_its_parameters() {
    let crash =
        |pass| aborted(&format!("Stack dump:\n1.\tRunning pass \"{pass}\" on function \"f\"\n"));
    assert!(crash("instcombine<max-iterations=1;verify-fixpoint>").same_bug(&crash("instcombine")));
    assert!(!crash("instcombine").same_bug(&crash("sroa")));
}

#[test]
fn across_builds_an_assertion_stands_for_a_segfault_in_the_same_pass() {
    let dump = |pass| format!("Stack dump:\n1.\tRunning pass \"{pass}\" on function \"f\"\n");
    let segfault = Failure::parse(&Ending::Signal(11), dump("gvn").as_bytes()).unwrap();
    let asserts = |condition, pass| {
        aborted(&format!(
            "opt: /a/GVN.cpp:12: void f(): Assertion `{condition}' failed.\n{}",
            dump(pass)
        ))
    };
    assert!(segfault.same_bug_across_builds(&asserts("V", "gvn")));
    assert!(!segfault.same_bug_across_builds(&asserts("V", "licm")));
    assert!(!segfault.same_bug(&asserts("V", "gvn")));
    assert!(!asserts("V", "gvn").same_bug_across_builds(&asserts("W", "gvn")));
}

#[test]
fn a_runaway_recursion_is_the_same_wherever_the_stack_ran_out() {
    let overflow = |names: &[&str], leaf| {
        let frames = [leaf].into_iter().chain(names.iter().copied().cycle().take(60));
        aborted(
            &frames
                .map(|name| format!("1  libLLVM.so 0x7f00 llvm::{name}(int) + 1\n"))
                .collect::<String>(),
        )
    };
    assert!(overflow(&["even", "odd"], "leaf").same_bug(&overflow(&["odd", "even"], "other")));
    assert!(!overflow(&["even", "odd"], "leaf").same_bug(&overflow(&["walk"], "leaf")));
}

#[test]
fn symbols_are_demangled_and_other_names_kept() {
    let names =
        ["_Z3fooi", "_ZN1w5tally17hbf477083480ef3f6E", "?relay@net@@YAXH@Z", "f"].map(demangle);
    assert_eq!(names, ["foo(int)", "w::tally", "net::relay", "f"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_jumble_of_llvms_words_is_the_same_bug_as_itself(
        words in prop::collection::vec(prop::sample::select(&[
            "LLVM ERROR: ", "Broken module found", "Cannot select: ", "unable to x: ", "error: ", "\n", " ", ": ",
            "1.\tRunning pass ", "'", "\"", " on ", "function ", "in function ", "Assertion ", " failed", "x.ll", ":1",
            "UNREACHABLE executed", "*** Bad machine code: ", " ***", "#1 ", "0x1 ", "_Z", "(", ")", "<", ">", "é", "[0x1]",
        ][..]), 0..30),
    ) {
        let output = words.concat();
        rejection(output.as_bytes());
        for ending in [Ending::Signal(6), Ending::Exit(1), Ending::TimedOut] {
            let failure = Failure::parse(&ending, output.as_bytes()).unwrap();
            prop_assert!(failure.same_bug(&failure) && !failure.summary().contains('\n'));
            prop_assert!(failure.same_bug_across_builds(&failure));
        }
    }
}
