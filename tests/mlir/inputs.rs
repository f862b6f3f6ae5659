//! Inputs in each form, and those that show no bug or may not be trusted.

use crate::common::{Expect, Folder};
use crate::{CRASH, SMALL, folder_with};

fn culprit(folder: &Folder, arguments: &str) -> String {
    let json = folder.line(&format!("bisect-pass --json {arguments}")).json();
    json["culprit"]["pass"].as_str().unwrap().into()
}

fn reproducer(pipeline: &str) -> String {
    let entry = format!("mlir_reproducer: {{ pipeline: \"builtin.module({pipeline})\" }}");
    SMALL.replace("{-#", &format!("{{-#\n  external_resources: {{ {entry} }},"))
}

#[test]
fn invalid_input_is_no_finding() {
    let folder = folder_with("func.func @f() -> i32 {\n  return\n}\n");
    for program in ["reduce", "repro"] {
        folder
            .line(&format!("{program} in.mlir -- {CRASH}"))
            .says(1, "in.mlir:2:3: error: 'func.return'");
    }
    folder.script("test.sh", "mlir-opt-22 --cse \"$1\" 2>&1 | grep -q error");
    folder.line("reduce in.mlir --test test.sh").says(1, "does not accept this input");
}

#[test]
fn an_ordinary_error_is_a_bug_only_if_it_is_asked_for() {
    let (folder, command) =
        (folder_with(SMALL), "-- mlir-opt-22 --cse --buffer-deallocation-pipeline");
    folder.write("in.mlir", "func.func @f() {\n  cf.br ^a\n^a:\n  cf.br ^a\n}\n");
    folder.line(&format!("reduce in.mlir {command}")).says(2, "with an ordinary error");
    // The named pipeline is taken apart.
    let found = culprit(&folder, &format!("in.mlir --match 'loops are supported' {command}"));
    assert_eq!(found, "ownership-based-buffer-deallocation");
    folder.script("test.sh", &format!("{} \"$1\" 2>&1 | grep -q supported", &command[3..]));
    assert_eq!(culprit(&folder, "in.mlir --test test.sh"), found);
}

#[test]
fn a_script_that_sets_a_bad_attribute_proves_no_bug() {
    let script = "module attributes {transform.with_named_sequence} {
        func.func @f() { return }
        transform.named_sequence @__transform_main(%root: T) {
          %f = transform.structured.match ops{[\"func.func\"]} in %root : (T) -> T
          transform.annotate %f \"llvm.data_layout\" : T
          transform.yield
        } }";
    let folder = folder_with(script.replace('T', "!transform.any_op"));
    let mut run = folder.line("reduce in.mlir -- mlir-opt-22 --transform-interpreter");
    run.says(1, "transform.annotate may set any attribute");
}

#[test]
fn bytecode_split_files_and_untidy_text_are_read() {
    let folder = folder_with(SMALL);
    folder.line("mlir-opt-22 in.mlir --emit-bytecode -o in.mlirbc").exits(0);
    folder.write("crlf.mlir", format!("\u{feff}{}", SMALL.replace('\n', "\r\n")));
    folder.write(
        "split.mlir",
        format!("not MLIR\n// -----\nmodule {{}} // -----// IR Dump\n{SMALL}"),
    );
    for (name, flag) in [("in.mlirbc", ""), ("crlf.mlir", ""), ("split.mlir", "--split-input-file")]
    {
        assert_eq!(culprit(&folder, &format!("{name} -- {CRASH} {flag}")), "remove-dead-values");
    }
}

#[test]
fn a_crash_reproducer_runs_its_own_pipeline() {
    let folder =
        folder_with(reproducer("symbol-privatize{}, remove-dead-values{canonicalize=true}"));
    assert_eq!(culprit(&folder, "in.mlir --llvm 22"), "remove-dead-values");
    folder.line("reduce in.mlir -- mlir-opt-22 --run-reproducer").exits(0);
    let again = folder.line("mlir-opt-22 --run-reproducer reduced.mlir").output().unwrap();
    assert_eq!(again.status.code(), None);
}

#[test]
fn a_crash_reproducer_cannot_have_a_file_written() {
    let writes = "snapshot-op-locations{filename=written}";
    for pipeline in [writes.into(), format!("inline{{default-pipeline={writes}}}")] {
        let folder = folder_with(reproducer(&pipeline));
        folder.script("test.sh", "mlir-opt-22 --run-reproducer \"$1\"");
        for line in [
            "reduce in.mlir --test test.sh",
            "bisect-commit in.mlir -- mlir-opt --run-reproducer",
            "repro in.mlir",
        ] {
            folder.line(line).says(1, "--trust-input");
        }
        folder.write("split.mlir", format!("not MLIR\n// -----\n{}", reproducer(&pipeline)));
        for program in ["reduce", "bisect-commit"] {
            folder
                .line(&format!(
                    "{program} split.mlir -- mlir-opt-22 --split-input-file --run-reproducer"
                ))
                .exits(1);
        }
        assert!(!folder.path("written").exists());
    }
}
