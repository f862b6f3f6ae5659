use std::env;

use crate::common::{Expect, Folder, assert_contains, llvm_tool};
use crate::{CLAMP, compiled};

#[test]
fn two_source_files_become_a_report() {
    let folder = Folder::new();
    let (glyph, main) = CLAMP.split_once("int main").unwrap();
    folder.write("glyph.c", glyph.replace("__attribute__((noinline))", ""));
    folder
        .write("main.c", format!("#include <stdio.h>\nint glyph(int, int, int);\nint main{main}"));
    let json =
        folder.line("repro --json -o bug --wrong-code -- clang-14 -O2 main.c glyph.c").json();
    assert_eq!(json["origin"]["source"], "glyph.c");
    assert_eq!(json["culprit"]["pass"], "instcombine");
    assert_ne!(json["wrong_code"]["expected"], json["wrong_code"]["actual"]);
    assert_contains(folder.read("bug/report.md"), "After the culprit");

    let tools_of = |major| llvm_tool(major, "opt").canonicalize().unwrap().with_file_name("");
    folder.line("bug/run.sh").exits(0);
    folder.line("bug/run.sh").env("LLVM_BIN", tools_of(22)).says(1, "does not show");

    let test = folder.read("bug/test.ll");
    assert_contains(&test, "; CHECK-LABEL: define");
    let run = test.lines().next().unwrap().replace("; RUN: ", "").replace("%s", "bug/test.ll");
    for (major, status) in [(22, 0), (14, 1)] {
        let run =
            run.replacen("opt", &format!("opt-{major}"), 1).replace("FileCheck", "FileCheck-22");
        folder.argv(&["sh", "-c", &run]).exits(status);
    }

    let pair = folder.line("opt-22 -S bug/alive2.ll").text();
    assert!(pair.contains("@src(") && pair.contains("@tgt(") && !pair.contains("@main"), "{pair}");
}

#[test]
fn run_sh_cannot_tell_without_the_emulator_that_run_names() {
    let folder = compiled("clang-14", "a.c", CLAMP);
    folder.script("emulator", r#"exec "$@""#);
    let path = format!("{}:{}", folder.project().display(), env::var("PATH").unwrap());
    let run = "llc-22 -relocation-model=pic {} -o {}.s && cc {}.s -o {}.exe && emulator {}.exe";
    let line = format!("repro -o bug --wrong-code --max-time 1s --run '{run}' in.ll -- opt-14 -O2");
    folder.line(&line).env("PATH", &path).exits(0);
    folder.line("bug/run.sh").env("PATH", &path).exits(0);
    folder.line("bug/run.sh").env("LLVM_BIN", llvm_tool(22, "opt").with_file_name("")).exits(2);
}

#[test]
fn run_sh_passes_on_a_good_llvm_though_the_program_prints_a_private_path() {
    let folder = Folder::with_input(include_str!("prints-a-path.ll"));
    let flags = "--wrong-code -j1 --max-time 1ms in.ll -- opt-14 -passes=instcombine";
    folder.line(&format!("repro -o bug {flags}")).exits(0);
    folder.line("bug/run.sh").exits(0);
    folder.line("bug/run.sh").env("LLVM_BIN", llvm_tool(22, "opt").with_file_name("")).exits(1);
}
