//! From a folder of files.

use serde_json::Value;

use crate::common::{Background, Expect, Folder, assert_contains, printed, wait_until, words};

/// Each is a call that llc cannot select without a feature.
const BUGS: [(&str, &str, &str); 3] = [
    ("aes", "<2 x i64>", "@llvm.x86.aesni.aesimc(<2 x i64> %x)"),
    ("crc", "i32", "@llvm.x86.sse42.crc32.32.32(i32 %x, i32 1)"),
    ("pdep", "i32", "@llvm.x86.bmi.pdep.32(i32 %x, i32 %x)"),
];

fn spelling((name, ty, call): (&str, &str, &str), additions: usize) -> String {
    let more: String =
        (0..additions).map(|at| format!("  %{name}{at} = add {ty} %y, %x\n")).collect();
    format!(
        "define {ty} @{name}{additions}({ty} %x) {{\n  %y = call {ty} {call}\n{more}  ret {ty} %y\n}}\n"
    )
}

fn inputs(index: &Value) -> Vec<String> {
    let groups = index["groups"].as_array().unwrap().iter();
    let mut groups: Vec<_> = groups.map(|it| words(&it["inputs"]).join(" ")).collect();
    groups.sort();
    groups
}

#[test]
fn files_are_grouped_and_a_second_run_works_only_on_what_is_new() {
    let folder = Folder::new();
    for (bug, at) in BUGS.into_iter().flat_map(|bug| [0, 1, 2].map(|at| (bug, at))) {
        folder.write(&format!("in/{}{at}.ll", bug.0), spelling(bug, at));
    }
    folder.write("in/deep/fine.ll", "define void @f() {\n  ret void\n}\n");
    folder.write("in/notes.txt", "not IR");
    let run = |flags: &str| {
        folder.line(&format!("repro -o bugs --json in {flags} -- llc-22 -mtriple=x86_64"))
    };
    let index = run("--launcher nice --work-dir work --group-only").json();
    let expected = BUGS.map(|(name, ..)| format!("in/{name}0.ll in/{name}1.ll in/{name}2.ll"));
    assert_eq!(inputs(&index), expected);
    assert_eq!(words(&index["passing"]), ["in/deep/fine.ll"]);
    assert_eq!(index["invalid"][0]["input"], "in/notes.txt");

    folder.line("sh -c 'rm in/crc* in/pdep*'").exits(0);
    let first = run("").json();
    let group = &first["groups"][0];
    assert_eq!(group["pass"], "x86-isel");
    let script = folder.path(group["folder"].as_str().unwrap()).join("run.sh");
    folder.command(&script).exits(0);
    let written = script.metadata().unwrap().modified().unwrap();

    folder.write("in/new.ll", spelling(BUGS[0], 3));
    run("").says(0, "testing 1 of 6 files");
    assert!(folder.read("bugs/index.md").contains("| 4 | `[X86] crash in x86-isel"));
    assert_eq!(script.metadata().unwrap().modified().unwrap(), written);
    run("--timeout 9").says(1, "another command");
}

#[test]
fn a_folder_without_a_bug_says_why() {
    let folder = Folder::new();
    folder.write("in/fine.ll", "");
    folder.line("repro -o bugs in -- llc-22 -mistyped").says(1, "Unknown command line argument");
    folder.line("repro -o bugs in -- llc-22").says(2, "no file fails");
    folder.line("repro -o in in -- llc-22").says(1, "not an earlier index");
}

#[test]
fn source_files_are_grouped_too() {
    let folder = Folder::new();
    let bad =
        r#"int f(int, int) __asm__("llvm.x86.bmi.pdep.32"); int g(int x) { return f(x, x); }"#;
    folder.write("in/a.c", bad);
    folder.write("in/b.c", format!("{bad} int h;"));
    folder.write("in/fine.c", "int x;");
    folder.write("in/typo.c", "int x = y;");
    let index = folder.line("repro -o bugs --json --group-only in -- clang-22 -O1 -c").json();
    assert_eq!(inputs(&index), ["in/a.c in/b.c"]);
    assert_eq!(words(&index["passing"]), ["in/fine.c"]);
    assert_eq!(index["invalid"][0]["input"], "in/typo.c");
}

#[test]
fn a_folder_that_a_single_report_is_using_is_refused() {
    let folder = Folder::new();
    folder.write("in/a.ll", spelling(BUGS[0], 0));
    let _first = Background::start(folder.repro().args(["--", "sh", "-c", ": >started; sleep 60"]));
    wait_until("the first run starts", || folder.path("started").exists());
    folder.line("repro --group-only -o bug in -- llc-22 -mtriple=x86_64").says(1, "another repro");
}

#[test]
fn a_source_is_judged_with_its_language_and_its_headers_as_they_are_now() {
    let (folder, crash) = (Folder::new(), "#pragma clang __debug crash\n");
    for name in ["in/x.c", "in/x.cpp"] {
        folder.write(name, format!("#include \"../x.h\"\n#ifdef __cplusplus\n{crash}#endif\n"));
    }
    folder.write("in/x.sh", "#!/bin/sh\ncc -c x.c\n");
    let failing = |header: &str| {
        folder.write("x.h", header);
        let index = folder.line("repro -o bugs --json --group-only in -- clang-22 -c").json();
        assert!(!words(&index["passing"]).contains(&"in/x.sh"));
        inputs(&index).join(" ")
    };
    assert_eq!(failing(""), "in/x.cpp");
    assert_eq!(failing(crash), "in/x.c in/x.cpp");
}

#[test]
fn each_file_is_tried_or_named_and_an_edited_index_is_kept() {
    let folder = Folder::new();
    folder.write("elsewhere/fine.ll", "");
    folder.write("in/.hidden.ll", "");
    folder.write("in/notes.txt", "not IR");
    folder.line("sh -c 'ln -s ../elsewhere in/linked; ln -s . in/loop'").exits(0);
    let run = || folder.line("repro -o bugs in -- llc-22");
    assert_contains(printed(&run().exits(2)), "Left out: in/.hidden.ll in/loop");
    let index: Value = serde_json::from_str(&folder.read("bugs/index.json")).unwrap();
    assert_eq!(words(&index["passing"]), ["in/linked/fine.ll"]);
    assert_eq!(index["left_out"][1]["input"], "in/loop");

    folder.write("bugs/index.md", "my notes");
    folder.write("in/newer.ll", "not for this LLVM");
    run().says(1, "unproved: none of the others fails, but in/newer.ll was not tested");
    assert_eq!(folder.read("bugs/index.kept-1.md"), "my notes");
    assert!(!folder.path("bugs/index.kept-1.json").exists());
}
