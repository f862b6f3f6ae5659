//! From clang, its crash script and rustc.

use crate::bin;
use crate::common::{Expect, Folder, assert_contains, llvm_tool, printed, stderr, tool};

/// llc has no instruction for this sine, and only one of the two GPUs gets it.
const KERNEL: &str = "__attribute__((global)) void k(double *p) {
#ifdef __gfx1030__
  *p = __builtin_elementwise_sin(*p);
#endif
}
";

#[test]
fn an_optimiser_crash_is_reported_from_source() {
    let folder = Folder::new();
    let source = folder.copy("vectorcombine-shuffle/texture.c");
    let mut repro = folder.repro();
    repro.args(["--max-time=2", "--"]).arg(llvm_tool(22, "clang"));
    let bug = folder.report(repro.args(["-O3", "-mavx2", "-MD", "-c"]).arg(source));
    assert_eq!(bug.json["title"], "[VectorCombine] crash in vector-combine: SIGSEGV");
    assert_eq!(bug.json["origin"]["phase"], "optimiser");
    assert_eq!(folder.project().read_dir().unwrap().count(), 1, "the compile left files");
}

#[test]
fn the_failing_device_job_is_picked() {
    let folder = Folder::new();
    let mut repro = folder.repro();
    repro.arg("--").arg(llvm_tool(19, "clang")).arg(folder.write("k.hip", KERNEL));
    repro.args([
        "-O2",
        "-g",
        "-c",
        "-nogpuinc",
        "-nogpulib",
        "--offload-arch=gfx90a,gfx1030,gfx1010",
    ]);
    let bug = folder.report(&mut repro);
    assert_eq!(bug.json["origin"]["target"], "amdgcn-amd-amdhsa gfx1030");
    assert_eq!(bug.json["origin"]["phase"], "backend");
    assert_eq!(bug.json["culprit"]["pass"], "amdgpu-isel");
}

#[test]
fn a_crash_script_is_read() {
    let folder = Folder::new();
    folder.write("sine.c", "double sine(double x) { return __builtin_elementwise_sin(x); }\n");
    let mut clang = folder.command(llvm_tool(19, "clang"));
    clang.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-O2", "-c", "sine.c"]);
    assert!(!clang.arg("-fcrash-diagnostics-dir=crash").output().unwrap().status.success());
    let files = folder.path("crash").read_dir().unwrap().map(|it| it.unwrap().path());
    let script = files.into_iter().find(|path| path.extension().unwrap() == "sh").unwrap();

    let bug = folder.report(folder.repro().arg(script));
    assert_eq!(bug.json["title"], "[AMDGPU] crash in amdgpu-isel: Cannot select: fsin");
}

#[test]
fn the_driver_line_of_a_crash_script_is_not_run() {
    let folder = Folder::new();
    folder.write("sine.c", "double sine(double x) { return __builtin_elementwise_sin(x); }\n");
    let (clang, flags) = (tool(19, "clang"), "--target=amdgcn-amd-amdhsa -nogpulib -O2 -c sine.c");
    let jobs = stderr(&folder.line(&format!("{clang} -### {flags}")).exits(0));
    let driver = format!("# Driver args: {flags} -mllvm -exec-on-ir-change=./mark");
    folder.write("sine.sh", format!("# Crash reproducer for clang\n{driver}\n{jobs}"));
    folder.script("mark", ": > marked");
    // The comment names no program, so the `clang` on the path is the one that would run it.
    let path = format!("{}:{}", bin(19).display(), std::env::var("PATH").unwrap());

    let bug = folder.report(folder.repro().arg("sine.sh").env("PATH", path));
    assert!(!folder.path("marked").exists());
    assert_contains(bug.read("report.md"), "-exec-on-ir-change");
}

#[test]
fn what_only_clang_shows_is_reduced_under_clang() {
    let folder = Folder::new();
    folder.write(
        "big.c",
        "void g(char *); int h(int x) { return x * 3; } void f(void) { char b[4000]; g(b); }",
    );
    let mut repro = folder.repro();
    repro.args(["--match", "stack frame size.*-Wframe", "--"]).arg(llvm_tool(19, "clang"));
    let bug =
        folder.report(repro.args(["-O2", "-Werror", "-Wframe-larger-than=100", "-c", "big.c"]));
    assert_eq!(bug.json["command"][0], "clang");
    assert_eq!(bug.json["after"]["functions"], 1);
    assert!(bug.json["command"].as_array().unwrap().len() < 16, "{}", bug.json["command"]);
}

#[test]
fn a_front_end_crash_is_named_and_an_ordinary_error_is_no_bug() {
    let folder = Folder::new();
    let compile = |source: &str| {
        let mut repro = folder.repro();
        repro.arg("--").arg(llvm_tool(22, "clang")).arg("-c").arg(folder.write("x.c", source));
        repro
    };
    compile("int f(void) { return y; }").says(2, "undeclared identifier");
    compile("int x;\n#pragma clang __debug crash\n").exits(0);
    let bug = folder.moved();
    assert!(bug.json["title"].as_str().unwrap().starts_with("[clang][Lex] crash in "));
    assert_eq!(bug.read("reduced.c"), "#pragma clang __debug crash\n");
}

#[test]
fn a_rustc_failure_is_reproduced_in_its_own_llvm() {
    let folder = Folder::new();
    folder.write(
        "lib.rs",
        "#[no_mangle] pub fn count(a: &[u8; 64]) -> usize { a.iter().filter(|&&x| x > 3).count() }",
    );
    let mut repro = folder.repro();
    repro.args(["--", "rustc", "-O", "--crate-type=lib", "-Cllvm-args=-global-isel", "lib.rs"]);
    let bug = folder.report(&mut repro);
    assert_eq!(bug.json["culprit"]["pass"], "legalizer");
    assert!(bug.json["title"].as_str().unwrap().starts_with("[X86] "), "{}", bug.json["title"]);
    assert_eq!(folder.project().read_dir().unwrap().count(), 1, "the compile left files");
}

#[test]
fn an_llc_that_finds_its_disk_full_is_not_said_to_lack_the_bug() {
    let folder = Folder::new();
    folder.write("a.c", "double f(double x) { return __builtin_canonicalize(x); }\n");
    folder.line("mkdir -p llvm/bin").exits(0);
    folder.argv(&["ln", "-s", &tool(19, "clang"), &tool(19, "opt"), "llvm/bin"]).exits(0);
    let full = "echo 'llc: error: IO failure on output stream: No space left on device' >&2";
    let llc = format!("case $* in *version*) exec llc-19 \"$@\";; esac\n{full}; exit 1");
    folder.script("llvm/bin/llc", &llc);

    let mut repro = folder.line("repro -j1 --max-time 1s --llvm ./llvm -- clang -O1 -c a.c");
    let said = printed(&repro.exits(1)).to_lowercase();
    assert!(!said.contains("not opt or llc"), "{said}");
    assert!(said.contains("disk full") || said.contains("no space"), "{said}");
}
