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
