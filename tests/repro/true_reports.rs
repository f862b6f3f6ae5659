//! Every sentence of a report holds, and `run.sh` does what it says.

use crate::common::{Background, Expect, Folder, assert_contains, tool, wait_until, words};

/// instcombine needs two rounds here. LLVM 22 says so in other words than 19.
const NO_FIXPOINT: &str = "declare void @emit(i32)
define i32 @f(ptr %k) {
  %raw = load i16, ptr %k
  %wide = zext i16 %raw to i32
  %low = icmp slt i32 %wide, 32768
  br i1 %low, label %yes, label %no
yes:
  ret i32 %wide
no:
  call void @emit(i32 7)
  ret i32 -1
}
";
const NO_MATRIX_UNIT: &str = "target triple = \"amdgcn-amd-amdhsa\"
declare <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float, float, <4 x float>, i32, i32, i32)
define <4 x float> @k(float %a, <4 x float> %c) {
  %r = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %a, float %a, <4 x float> %c, i32 0, i32 0, i32 0)
  ret <4 x float> %r
}
";

#[test]
fn a_version_that_rewords_the_error_is_bad_and_run_sh_agrees() {
    let folder =
        Folder::with_input(format!("target datalayout = \"e-n8:16:32:64\"\n{NO_FIXPOINT}"));
    let bug = folder.report(folder.repro().args(["in.ll", "--", "opt-19", "-passes=instcombine"]));
    assert_eq!([19, 22, 16].map(|it| bug.verdict(it)), ["bad", "bad", "good"]);
    assert_eq!([22, 16].map(|it| bug.run(Some(it))), [0, 1]);
}

#[test]
fn the_processor_stays_and_a_version_without_it_is_neither_good_nor_bad() {
    let folder = Folder::with_input(NO_MATRIX_UNIT);
    let bug = folder.report(folder.repro().args(["in.ll", "--", "llc-22", "-mcpu=gfx1200"]));
    assert!(words(&bug.json["command"]).contains(&"-mcpu=gfx1200"), "{}", bug.json["command"]);
    assert_eq!([22, 16].map(|it| bug.verdict(it)), ["bad", "skip"]);
    assert!(!bug.read("report.md").contains("16.0"));
}

#[test]
fn a_version_that_calls_the_intrinsic_as_a_function_is_not_good() {
    let folder = Folder::with_input(
        "target triple = \"x86_64-unknown-linux-gnu\"
declare <4 x i64> @llvm.x86.vsha512msg2(<4 x i64>, <4 x i64>)
define <4 x i64> @f(<4 x i64> %a) {
  %b = call <4 x i64> @llvm.x86.vsha512msg2(<4 x i64> %a, <4 x i64> %a)
  ret <4 x i64> %b
}
",
    );
    let bug = folder.report(folder.repro().args(["in.ll", "--", "llc-22", "-mattr=+avx2"]));
    assert_eq!(bug.verdict(16), "skip");
    assert_contains(&bug.json["versions"], "does not know llvm.x86.vsha512msg2");
}

#[test]
fn run_sh_gives_a_script_what_reduce_gave_it_and_llvm_bin_replaces_its_tools() {
    let script = "cd \"${TMPDIR:?}\" && llvm-as-22 \"$1\" -o x.bc && grep -q 'load.*ptr' \"$1\" && rm \"$1\"";
    let folder = Folder::with_script(NO_FIXPOINT, script);
    let bug = folder.report(folder.repro().args(["in.ll", "--test", "test.sh"]));
    assert_eq!([None, None, Some(19)].map(|it| bug.run(it)), [0, 0, 0]);
    folder.script("llvm-as", "exit 1");
    folder.command(bug.folder.join("run.sh")).env("LLVM_BIN", folder.project()).exits(1);
    let mut without_tools = folder.command(bug.folder.join("run.sh"));
    without_tools.env("LLVM_BIN", folder.home()).says(2, "found none of");
}

#[test]
fn two_runs_never_share_a_folder() {
    let folder = Folder::with_script(NO_FIXPOINT, ": > started; sleep 30");
    let _first = Background::start(folder.repro().args(["in.ll", "--test", "test.sh"]));
    wait_until("the first run starts", || folder.path("started").exists());
    let mut second = folder.repro();
    second.args(["in.ll", "--", &tool(22, "llc")]).says(1, "another repro is writing");
}

#[test]
fn every_script_that_a_stock_clang_writes_is_harmless() {
    let folder = Folder::new();
    folder.write("a.c", "int f(int x) { return x; }\n");
    for flags in [
        "-O2 -g -gsplit-dwarf -MD -Wall -Werror=format -std=gnu11 -fPIC -ffunction-sections",
        "-O3 -march=znver3 -mtune=skylake -masm=intel -ffast-math -flto=thin -fvisibility=hidden",
        "-Os -fsanitize=address,undefined -fstack-protector-strong -fcf-protection -ftime-trace",
        "-xc++ -std=c++20 -fno-rtti -fprofile-instr-generate -fcoverage-mapping -fopenmp",
        "--coverage -fsave-optimization-record -ftrivial-auto-var-init=zero -fstack-usage",
        "--target=aarch64-linux-gnu -O2 -moutline -mbranch-protection=standard -mcmodel=tiny",
        "--target=armv7-none-eabi -mfloat-abi=hard -mthumb -fshort-enums -mno-unaligned-access",
        "--target=riscv64 -march=rv64gcv -mabi=lp64d -msmall-data-limit=8 -ffreestanding",
        "--target=x86_64-pc-windows-msvc -g -fms-extensions -D_MT",
        "--target=arm64-apple-macos12 -g -fmodules -fmodules-cache-path=cache",
        "--target=wasm32 -fwasm-exceptions -xc++",
        "-xhip --offload-arch=gfx90a -nogpuinc -nogpulib --cuda-device-only",
        "-xcuda --cuda-gpu-arch=sm_52 -nocudainc -nocudalib --cuda-device-only -S",
    ] {
        for major in [19, 22] {
            let mut clang = folder.line(&format!("{} -### -c {flags} a.c", tool(major, "clang")));
            let jobs = clang.exits(0).stderr;
            folder.write("a.sh", [&b"# Crash reproducer for clang\n"[..], &jobs].concat());
            folder.repro().arg("a.sh").says(2, "does not fail");
        }
    }
    let script = folder.read("a.sh").replace("\"-cc1\"", "\"-cc1\" \"-fplugin=./x.so\"");
    folder.write("a.sh", script);
    folder.repro().arg("a.sh").says(1, "--trust-input");
}
