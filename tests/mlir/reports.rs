//! What `repro` writes.

use crate::common::{Expect, assert_contains, words};
use crate::{CRASH, SMALL, folder_with};

#[test]
fn a_report_has_one_pass_and_nothing_private() {
    let folder = folder_with(SMALL);
    folder.script("test.sh", &format!("{CRASH} \"$1\" 2>&1 | grep -q 'Stack dump'"));
    let json = folder.line("repro in.mlir --json --test test.sh").json();
    let command = ["mlir-opt", "--remove-dead-values", "reduced.mlir", "-o", "/dev/null"];
    assert_eq!(words(&json["command"]), command);
    assert_contains(&json["title"], "[mlir] crash in remove-dead-values");
    folder.command("bug-report/run.sh").exits(0);
    assert_contains(
        folder.read("bug-report/test.mlir"),
        "// RUN: mlir-opt --remove-dead-values %s",
    );
    for name in words(&json["files"]) {
        let text = folder.read(&format!("bug-report/{name}")).to_lowercase();
        for private in
            ["initech", "payroll", "salary", "secret", "0x01000000beef", "pay.py", "jdoe"]
        {
            assert!(!text.contains(private), "{name} holds {private}");
        }
    }
}

#[test]
fn a_report_that_is_cut_short_holds_no_names_either() {
    let greeting = "llvm.mlir.global internal constant @hi(\"dear Initech\") {initech.owner}
        func.func private @h(i32 {initech.column = \"salary\"}) attributes {owner = \"Initech\"}";
    let folder =
        folder_with(SMALL.replace("  memref.global", &format!("{greeting}\nmemref.global")));
    folder.line(&format!("repro in.mlir --max-time 1ms -- {CRASH}")).exits(0);
    let text = folder.read("bug-report/reduced.mlir").to_lowercase();
    assert!(["initech", "salary", "secret", "beef"].iter().all(|it| !text.contains(it)), "{text}");
}

#[test]
fn a_transform_script_is_attached_and_its_broken_ir_is_a_bug() {
    let (folder, masked) = (crate::Folder::new(), include_str!("masked.mlir"));
    let lowering = "%f = transform.structured.match ops{[\"func.func\"]} in %root : (T) -> T
        transform.apply_registered_pass \"convert-vector-to-scf\" to %f : (T) -> T
        transform.yield"
        .replace('T', "!transform.any_op");
    let (start, end) =
        (masked.find("  func.func").unwrap(), masked.find("  transform.named").unwrap());
    folder.write("in.mlir", &masked[start..end]);
    folder.write(
        "own/script.mlir",
        [&masked[..start], &masked[end..].replace("transform.yield", &lowering)].concat(),
    );
    let passes =
        "transform-preload-library{transform-library-paths=own/script.mlir},transform-interpreter";
    let line =
        format!("repro in.mlir --json -- mlir-opt-22 '--pass-pipeline=builtin.module({passes})'");
    assert_eq!(folder.line(&line).json()["failure"]["kind"], "broken-ir");
    std::fs::remove_dir_all(folder.path("own")).unwrap();
    folder.command("bug-report/run.sh").exits(0);
    assert_contains(folder.read("bug-report/test.mlir"), "\"%S\"/'Inputs/script.mlir},");
}
