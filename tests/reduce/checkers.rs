//! Scripts that pipe a compiler that works into `grep` or FileCheck.

use crate::Folder;
use crate::common::llvm_tool;

fn with_pipe(tool: &str, rest: &str) -> Folder {
    let needle = "define i32 @needle(i32 %a) {\n  %b = add i32 %a, 3\n  %c = mul i32 %b, 8\n  ret i32 %c\n}\n";
    // Enough work that the first run is seen, however busy the machine is.
    let hay = |number| format!("define i32 @hay{number}(i32 %a) {{\n  ret i32 %a\n}}\n");
    let script = rest.replace("COMPILE", &format!("{} <\"$1\"", llvm_tool(22, tool).display()));
    Folder::with_script((0..2000).map(hay).collect::<String>() + needle, &script)
}

/// The oracle that ran most tests, once the result is known to be small and to pass the script.
fn oracle_of(folder: &Folder) -> String {
    let json = folder.json(&["--test", "test.sh"]);
    assert_eq!(json["after"]["instructions"], 2, "{}", folder.read("reduced.ll"));
    assert!(folder.command("./test.sh").arg("reduced.ll").output().unwrap().status.success());
    json["oracle"].as_str().unwrap().to_owned()
}

#[test]
fn grep_reads_what_opt_prints_in_process() {
    let folder = with_pipe("opt", "COMPILE -S -passes=instcombine | grep 'shl i32 %.*, 3'");
    assert_eq!(oracle_of(&folder), "in-process");
}

#[test]
fn filecheck_reads_what_llc_prints_in_process() {
    let check = llvm_tool(22, "FileCheck");
    let folder =
        with_pipe("llc", &format!("COMPILE -mtriple=riscv64 | {} checks", check.display()));
    folder.write("checks", "CHECK: slli\n");
    assert_eq!(oracle_of(&folder), "in-process");
}

#[test]
fn a_grep_whose_output_the_script_reads_is_left_to_the_script() {
    let count = "$(COMPILE -S -passes=instcombine | grep -c 'shl i32 %.*, 3')";
    assert_eq!(oracle_of(&with_pipe("opt", &format!("[ \"{count}\" = 1 ]"))), "script");
}

#[test]
fn a_script_that_wants_more_than_its_grep_gets_it() {
    let script =
        "grep -q @needle \"$1\" && COMPILE -S -passes=instcombine | grep -q 'shl i32 %.*, 3'";
    let folder = with_pipe("opt", script);
    oracle_of(&folder);
    assert!(folder.read("reduced.ll").contains("@needle"));
}
