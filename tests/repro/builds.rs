//! From a build or a link.

use rustix::process::Signal;

use crate::Bug;
use crate::common::{Background, Expect, Folder, announced_process, wait_until, words};

/// No version selects this without `-maes`.
const BAD: &str = r#"typedef long long block __attribute__((vector_size(16)));
block mix(block) __asm__("llvm.x86.aesni.aesimc");
block state;
int bad(int n) { while (n--) state = mix(state); return state[0]; }
"#;
const MAIN: &str = "int bad(int); int main(int count, char **words) { return bad(count); }\n";

fn project() -> Folder {
    let folder = Folder::new();
    folder.write("src/bad.c", BAD);
    folder.write("src/main.c", MAIN);
    folder
}

fn files(folder: &Folder) -> Vec<String> {
    let listing = folder.line("find . ! -type d -printf '%P\\n'").text();
    let mut names: Vec<_> = listing.lines().map(str::to_owned).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_is_unselected(bug: &Bug) {
    assert_eq!(bug.json["culprit"]["pass"], "x86-isel");
    assert_eq!(bug.json["command"][0], "llc");
    assert!(bug.json["after"]["instructions"].as_u64().unwrap() <= 5, "{}", bug.read("reduced.ll"));
}

#[test]
fn a_compile_is_caught_with_the_files_and_environment_that_the_build_gave_it() {
    let folder = project();
    folder.write("src/include/on.h", "");
    folder.write(
        "src/Makefile",
        "export CPATH = include\nexport TOKEN = secret\nall: made.o slow\n\
         made.o:\n\tcp bad.c made.c; echo -O2 -include on.h > flags; ln -s /usr/bin/clang-22 cc; \
         trap 'rm made.c flags cc; exit' TERM; ./cc @flags -c made.c\n\
         slow:\n\ttouch slow; sleep 600\n",
    );
    let bug = folder.report(&mut folder.line("repro -o bug -- env A=1 make -j2 -C src"));
    assert_is_unselected(&bug);
    assert_eq!(bug.json["origin"]["source"], "made.c");
    assert_eq!(files(&folder), ["src/Makefile", "src/bad.c", "src/include/on.h", "src/main.c"]);
}

#[test]
fn thin_lto_is_caught_through_a_thin_archive_and_leaves_nothing_beside_it() {
    let folder = project();
    folder.write(
        "out/build.ninja",
        "rule run\n command = $line\n\
         build a: run\n line = clang-22 -O2 -flto=thin -c ../src/bad.c ../src/main.c\n\
         build b: run a\n line = mkdir lib; llvm-ar-22 rcT lib/libbad.a bad.o; echo -Llib -lbad > rsp\n\
         build c: run b\n line = clang-22 -O2 -flto=thin -fuse-ld=lld main.o -Wl,@rsp\n",
    );
    let bug = folder.report(&mut folder.line("repro -o bug -- ninja -C out"));
    assert_is_unselected(&bug);
    assert_eq!(bug.json["origin"]["command"][0], "clang-22");
    assert!(files(&folder).iter().all(|it| !it.ends_with(".bc")), "{:?}", files(&folder));
}

#[test]
fn an_optimiser_crash_in_a_link_becomes_an_opt_command() {
    let folder = Folder::new();
    folder.copy("vectorcombine-shuffle/texture.c");
    folder.line("clang-22 -O3 -mavx2 -flto -Xclang -disable-llvm-passes -c texture.c").exits(0);
    let line = "repro -o bug --max-time 1ms -- ld.lld-22 -shared --lto-O3 texture.o";
    let bug = folder.report(&mut folder.line(line));
    assert_eq!(bug.json["origin"]["phase"], "optimiser");
    assert_eq!(bug.json["culprit"]["pass"], "vector-combine");
    assert_eq!(files(&folder), ["texture.c", "texture.o"]);
}

#[test]
fn full_lto_in_a_gnu_linker_is_caught_from_one_clang_command() {
    let folder = project();
    let line = "repro -o bug -- clang-19 -O2 -flto -fuse-ld=bfd src/main.c src/bad.c -o app";
    assert_is_unselected(&folder.report(&mut folder.line(line)));
    assert_eq!(files(&folder), ["src/bad.c", "src/main.c"]);
}

#[test]
fn what_only_the_linker_shows_is_reduced_under_the_linker() {
    let folder = project();
    folder
        .write("src/bad.c", "int bad(int n) { return n * 3; }\nint other(int n) { return n + 1; }");
    folder.write("src/more.c", "int more(int n) { return n; }");
    folder.line("clang-22 -flto -c src/main.c src/more.c").exits(0);
    folder.line("clang-22 -flto -fshort-wchar -c src/bad.c").exits(0);
    folder.line("llvm-ar-22 rc lib.a more.o bad.o").exits(0);
    let line = "repro -o bug --match 'conflicting values' -- ld.lld-22 -e main main.o lib.a -o app";
    let bug = folder.report(&mut folder.line(line));
    assert_eq!(bug.json["origin"]["phase"], "link");
    assert_eq!(
        words(&bug.json["command"]),
        ["ld.lld", "./Inputs/more.o", "reduced.bc", "-o", "/dev/null"]
    );
    assert_eq!(bug.json["after"]["functions"], 0);
    let other = folder.command("llvm-nm-22").arg(bug.folder.join("Inputs/more.o")).text();
    assert_eq!(other, "");
}

#[test]
fn cargo_is_caught_with_what_its_build_script_set() {
    let folder = Folder::new();
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    let rest = "[dependencies]\nsum.path = 'sum'\n[profile.release]\nlto = 'thin'\n[workspace]\n";
    folder.write("Cargo.toml", package("app") + rest + "[lib]\ncrate-type = ['cdylib']\n");
    folder.write("sum/Cargo.toml", package("sum"));
    folder.write("build.rs", r#"fn main() { println!("cargo:rustc-env=SALT=abc"); }"#);
    folder.write(
        "sum/src/lib.rs",
        r#"#![no_std] #![feature(link_llvm_intrinsics)]
        extern "C" { #[link_name = "llvm.x86.sse42.crc32.32.32"] pub fn step(a: u32, b: u32) -> u32; }"#,
    );
    folder.write(
        "src/lib.rs",
        r#"#[no_mangle] unsafe fn f(a: u32) -> u32 { sum::step(a, env!("SALT").len() as u32) }"#,
    );
    let mut repro =
        folder.line("repro -o bug -- env RUSTC_BOOTSTRAP=1 cargo build --release --offline");
    let bug = folder.report(repro.env_remove("CARGO_TARGET_DIR"));
    assert_is_unselected(&bug);
    assert_eq!(bug.json["origin"]["source"], "lib.rs");
}

#[test]
fn a_build_with_no_failure_in_llvm_says_what_it_did() {
    let folder = project();
    let says = |status, script: &str, message| {
        folder.line("repro -q -- sh -c").arg(script).says(status, message);
    };
    folder.write("typo.c", "int f(void) { return y; }");
    says(2, "clang-22 -c typo.c 2>/dev/null", "undeclared identifier 'y'");
    says(2, "clang-22 -c typo.c; clang-22 -c src/main.c", "does not fail");
    says(2, "clang-22 main.o", "undefined reference");
    says(1, "mkfifo pipe.c; timeout -s KILL --foreground 0.5 clang-22 -c pipe.c", "was killed");
    says(1, "true", "clean first");
    says(1, "cp /bin/false sccache; ./sccache cc -c src/bad.c", "--stop-server");
    says(
        1,
        "echo LLVM ERROR: x > log; awk '{ print > \"/dev/stderr\"; exit 1 }' log",
        "takes IR only",
    );
    says(1, "clang-22 -O1 -S -emit-llvm src/bad.c -o - | llc-22", "from a pipe");
    assert!(!folder.path("bug-report").exists());
}

#[test]
fn an_interrupted_build_leaves_no_process() {
    for signal in [Signal::TERM, Signal::KILL] {
        let folder = Folder::new();
        let mut repro = folder.line("repro -- sh -c");
        let mut repro =
            Background::start(repro.arg("setsid sh -c 'echo $$ > pid; exec sleep 600' & wait"));
        let sleeper = announced_process(&folder.path("pid"));
        repro.stop(signal);
        wait_until("the build is gone", || std::fs::read_link(sleeper.join("exe")).is_err());
    }
}

#[test]
fn a_split_unit_is_reduced_as_one_and_its_archive_is_refused_for_what_it_is() {
    let folder = Folder::new();
    folder.write(
        "s.cpp",
        "struct S { virtual int f(); }; int S::f() { return 1; } int unused() { return 2; }",
    );
    folder
        .line("clang++-22 -flto=thin -fwhole-program-vtables -fvisibility=hidden -c s.cpp")
        .exits(0);
    folder.script(
        "test.sh",
        r#"llvm-modextract-22 -b -n 1 "$1" -o - | llvm-nm-22 - | grep -q _ZTV1S"#,
    );
    folder.line("reduce --llvm 22 --only functions --test test.sh s.o -o r.bc").exits(0);
    folder.line("./test.sh r.bc").exits(0);
    assert!(!folder.line("llvm-nm-22 r.bc").text().contains("unused"));

    folder.line("llvm-ar-22 rc s.a s.o").exits(0);
    folder.line("reduce --test test.sh s.a").says(1, "it is an archive");
}

#[test]
fn a_reader_that_goes_away_does_not_stop_the_build() {
    let folder = project();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut repro = folder.line("repro -o bug --max-time 1ms -- sh -c");
    repro.arg("echo compiling && clang-22 -O2 -c src/bad.c").stderr(writer);
    assert!(repro.output().unwrap().status.success());
    assert_eq!(folder.moved().json["origin"]["source"], "bad.c");
}
