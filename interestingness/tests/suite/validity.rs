//! Invalid input is told apart from the bug, by every LLVM and every route.

use interestingness::{
    Bitcode, Ending, Format, Options, Pipeline, Rejection, Test, Toolchain, Validity,
};

use crate::common::llvm_tool;
use crate::{MAJORS, TINY, llvm, llvm_without_library, pool, run, text, tool};

const MISSPELT: &str = "define void @f() {\n  frobnicate\n}\n";
const CIRCULAR: &str = "define i32 @f() {\n  %a = add i32 %a, 1\n  ret i32 %a\n}\n";
const DEBUG_VERSION: &str =
    "!llvm.module.flags = !{!9}\n!9 = !{i32 2, !\"Debug Info Version\", i32 3}\n";
const BAD_DEBUG_INFO: &str = "define void @g() !dbg !0 {\n  ret void\n}\n!0 = !{}\n";
const USE_LIST_ORDER: &str = "define i32 @f(i32 %a) {\n  %b = add i32 %a, 1\n  %c = add i32 %a, %b
  ret i32 %c\n  uselistorder i32 %a, { 1, 0 }\n}\n";

fn assert_tells_faults(judge: impl Fn(&[u8]) -> Option<Rejection>) {
    assert_eq!(judge(TINY), None);
    let misspelt = judge(MISSPELT.as_bytes()).unwrap();
    assert_eq!((misspelt.line, misspelt.column), (Some(2), Some(3)));
    assert_eq!(misspelt.message, "expected instruction opcode");
    // With a debug info version the parser runs the verifier itself, and aborts.
    for module in [CIRCULAR.to_owned(), format!("{CIRCULAR}{DEBUG_VERSION}")] {
        let circular = judge(module.as_bytes()).unwrap();
        assert!(
            circular.message.starts_with("Only PHI nodes may reference their own"),
            "{circular:?}"
        );
        assert!(!circular.debug_info_only);
    }
    assert!(judge(format!("{BAD_DEBUG_INFO}{DEBUG_VERSION}").as_bytes()).unwrap().debug_info_only);
}

fn verifier(toolchain: Toolchain) -> impl Fn(&[u8]) -> Option<Rejection> {
    let pool = pool();
    move |module| match pool.verify(&toolchain, module, &Options::default()).unwrap() {
        Validity::Valid => None,
        Validity::Invalid(rejection) => Some(rejection),
        Validity::Unknown => panic!("{toolchain} gave no answer"),
    }
}

fn rejection_by(test: &Test, module: &[u8]) -> Option<Rejection> {
    match run(test, module).ending {
        Ending::Invalid(rejection) => Some(rejection),
        Ending::Exit(0) => None,
        other => panic!("{test:?} took {} for a bug: {other:?}", text(module)),
    }
}

#[test]
fn every_library_verifies() {
    for toolchain in MAJORS.map(llvm).into_iter().chain([Toolchain::rustc().unwrap()]) {
        assert_tells_faults(verifier(toolchain));
    }
}

#[test]
fn opt_verifies_when_there_is_no_library() {
    let folder = tempfile::tempdir().unwrap();
    assert_tells_faults(verifier(llvm_without_library(19, folder.path())));
}

#[test]
fn a_tools_own_refusal_is_not_a_failure() {
    for major in [13, 16, 22] {
        let pipeline = Pipeline { passes: Some("sroa".into()), ..Pipeline::default() };
        let in_process = Test::InProcess(llvm(major), pipeline);
        for test in [tool(major, "opt", &["-disable-output"]), tool(major, "llc", &[]), in_process]
        {
            assert_tells_faults(|module| rejection_by(&test, module));
        }
    }
    let clang = tool(22, "clang", &["-c"]);
    assert!(rejection_by(&clang, MISSPELT.as_bytes()).is_some());
    assert!(rejection_by(&clang, CIRCULAR.as_bytes()).is_some());
}

#[test]
fn broken_debug_info_can_be_allowed_without_hiding_other_faults() {
    let options = Options { allow_broken_debug_info: true, ..Options::default() };
    let verify = |module: String| pool().verify(&llvm(19), module.as_bytes(), &options).unwrap();
    assert_eq!(verify(format!("{BAD_DEBUG_INFO}{DEBUG_VERSION}")), Validity::Valid);
    assert!(matches!(verify(format!("{BAD_DEBUG_INFO}{CIRCULAR}")), Validity::Invalid(_)));
}

#[test]
fn a_stack_overflow_in_the_parser_is_a_refusal() {
    let deep = format!("@g = external global {}i8{}", "[1 x ".repeat(500_000), "]".repeat(500_000));
    assert!(verifier(llvm(19))(deep.as_bytes()).unwrap().message.contains("nested"));
}

#[test]
fn mir_goes_through_the_machine_verifier() {
    for major in [14, 22] {
        let stop = tool(major, "llc", &["-mtriple=x86_64", "-stop-after=finalize-isel", "-o", "-"]);
        let mir = text(&run(&stop, TINY).stdout);
        assert_eq!(Format::detect(mir.as_bytes()), Format::Mir);
        let verify = verifier(llvm(major));
        assert_eq!(verify(mir.as_bytes()), None);
        let undefined = mir.replace("$eax = COPY", "$ebx = COPY");
        assert_eq!(
            verify(undefined.as_bytes()).unwrap().message,
            "Using an undefined physical register"
        );
        assert!(verify(mir.replace("COPY", "CPOY").as_bytes()).unwrap().line.is_some());
        let llc = tool(major, "llc", &["-start-after=finalize-isel"]);
        assert!(rejection_by(&llc, undefined.as_bytes()).is_some());
    }
}

#[test]
fn conversion_keeps_use_list_order_and_rewriting_runs_passes() {
    let (folder, pool) = (tempfile::tempdir().unwrap(), pool());
    let tools = llvm_without_library(19, folder.path());
    for toolchain in [llvm(13), llvm(19), Toolchain::rustc().unwrap(), tools] {
        let bitcode = pool.to_bitcode(&toolchain, USE_LIST_ORDER.as_bytes()).unwrap();
        assert_eq!(Format::detect(&bitcode), Format::Bitcode);
        assert_eq!(
            pool.verify(&toolchain, &bitcode, &Options::default()).unwrap(),
            Validity::Valid
        );
        assert!(
            text(&pool.to_text(&toolchain, &bitcode).unwrap()).contains("uselistorder"),
            "{toolchain}"
        );
        assert!(pool.to_text(&toolchain, &bitcode[..bitcode.len() / 8 * 4]).is_err());

        let rewrite = |passes| pool.rewrite(&toolchain, TINY, passes, &Options::default()).unwrap();
        assert!(text(&rewrite("").unwrap()).contains("add i32"));
        assert!(text(&rewrite("instsimplify").unwrap()).contains("ret i32 %a"));
        assert_eq!(rewrite("no-such-pass"), None);
    }
}

const SOURCE: &str = "struct Shape { virtual int corners() { return 4; } };
Shape *make() { return new Shape; }
int count(Shape *shape) { return shape->corners(); }";

fn compile(major: u32, flags: &[&str]) -> Vec<u8> {
    crate::time_limit::start();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("x.cpp"), SOURCE).unwrap();
    let mut clang = std::process::Command::new(llvm_tool(major, "clang"));
    clang.args(["-O1", "-c", "x.cpp", "-o", "-"]).args(flags).current_dir(&folder);
    clang.output().unwrap().stdout
}

#[test]
fn thin_bitcode_keeps_its_summary_and_a_split_unit_both_modules() {
    let pool = pool();
    let split = ["-flto=thin", "-fwhole-program-vtables", "-fvisibility=hidden"];
    for (major, flags) in [(14, &split[..]), (22, &split), (22, &split[..1]), (22, &["-flto"])] {
        let (llvm, original) = (llvm(major), compile(major, flags));
        assert_eq!(pool.verify(&llvm, &original, &Options::default()).unwrap(), Validity::Valid);
        let module = pool.to_text(&llvm, &original).unwrap();
        let again = pool.to_bitcode_like(&llvm, &module, &original).unwrap();
        for bitcode in [&original, &again] {
            let outline = Bitcode::read(bitcode).unwrap();
            assert_eq!(outline.producer_major(), Some(major));
            assert_eq!(outline.has_thin_summary(), flags != ["-flto"]);
            let module = text(&pool.to_text(&llvm, bitcode).unwrap());
            assert!(module.contains("@_ZTV5Shape = linkonce_odr"), "{module}");
            assert!(module.contains("ret i32 4"), "{module}");
            assert_eq!(module.contains("\"llvm-link\""), flags == split, "{module}");
        }
    }
}

#[test]
fn damage_is_no_reason_to_panic() {
    let whole = compile(22, &["-flto=thin"]);
    let mut summaries = 0;
    for at in (0..whole.len()).step_by(7) {
        let mut flipped = whole.clone();
        flipped[at] ^= 0xa5;
        for outline in [&flipped[..], &whole[..at]].into_iter().filter_map(Bitcode::read) {
            summaries +=
                usize::from(outline.has_thin_summary() && outline.producer_major().is_some());
        }
    }
    assert!(summaries > 0);
}
