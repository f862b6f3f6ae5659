//! Runs `reduce` on each `tests/mir/REDUCER/*.mir` with that reducer alone, and compares with the
//! `.out` beside it. Every candidate must pass llc's machine verifier.
//!
//! Comments in the file drive the test: each `# keep: TEXT` must stay, and `# args: WORDS` are more
//! arguments (`--llvm=22 --mtriple=aarch64` unless given). `SNAPSHOTS=overwrite` writes the `.out`.

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use common::TimeLimit;
use ir::mir::File;
use reducers::Document;
use snapbox::{Data, assert_data_eq};

const KEEPS: &str = r#"#!/bin/sh
while IFS= read -r kept; do
    grep -v '^#' "$1" | grep -qF -e "$kept" || exit 1
done < kept
"#;

fn check(path: &Path) -> datatest_stable::Result<()> {
    let input = fs::read_to_string(path)?;
    assert!(File::read(input.clone())?.print() == input.as_bytes(), "it does not print back");
    let directives = |name: &'static str| input.lines().filter_map(move |it| it.strip_prefix(name));
    let args = directives("# args: ").next().unwrap_or("--llvm=22 --mtriple=aarch64");
    let name = path.parent().and_then(Path::file_name).unwrap_or_default();

    let folder = tempfile::tempdir()?;
    let at = |name| folder.path().join(name);
    fs::write(at("input.mir"), &input)?;
    fs::write(at("kept"), directives("# keep: ").flat_map(|it| [it, "\n"]).collect::<String>())?;
    fs::write(at("keeps.sh"), KEEPS)?;
    fs::set_permissions(at("keeps.sh"), fs::Permissions::from_mode(0o755))?;
    let mut reduce = Command::new(env!("CARGO_BIN_EXE_reduce"));
    reduce.current_dir(&folder).args(["input.mir", "-q", "-j1", "--abort-on-invalid-reduction"]);
    reduce.arg(format!("--only={},comments", name.display()));
    if !args.contains("-- ") {
        reduce.arg("--test=keeps.sh");
    }
    let limit = TimeLimit::usual();
    let output = limit.watch(&mut reduce).args(args.split_whitespace()).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // Without `raw`, snapbox rewrites backslashes and expands wildcards.
    let expected = Data::read_from(&path.with_extension("out"), None).raw();
    assert_data_eq!(fs::read_to_string(at("reduced.mir"))?, expected);
    Ok(())
}

/// llvm-reduce leaves 20 instructions of this.
fn a_real_bug_ends_as_one_instruction(path: &Path) -> datatest_stable::Result<()> {
    let (folder, llc) = (tempfile::tempdir()?, "/usr/lib/llvm-19/bin/llc");
    let before = folder.path().join("before.mir");
    let (limit, mut stop) = (TimeLimit::usual(), Command::new(llc));
    stop.arg(path).args(["-stop-before=aarch64-expand-pseudo", "-o"]).arg(&before);
    assert!(limit.watch(&mut stop).status()?.success());
    let mut reduce = Command::new(env!("CARGO_BIN_EXE_reduce"));
    reduce.arg(&before).args(["-j1", "-o", "-", "--abort-on-invalid-reduction", "--", llc]);
    let output = limit
        .watch(&mut reduce)
        .args(["-run-pass=aarch64-expand-pseudo", "-verify-machineinstrs", "-o", "/dev/null"])
        .output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let reduced = File::read(output.stdout)?;
    let opcodes: Vec<_> =
        reduced.functions().flat_map(|it| it.instructions()).map(|it| &it.opcode).collect();
    assert_eq!(opcodes, ["BSPv16i8"]);
    Ok(())
}

fn every_reducer_is_tested_and_documented(path: &Path) -> datatest_stable::Result<()> {
    let manual = fs::read_to_string(path)?;
    for name in File::REDUCERS.iter().map(|reducer| reducer.name) {
        assert!(Path::new("tests/mir").join(name).is_dir(), "{name} has no fixture");
        assert!(manual.contains(&format!("| `{name}` |")), "{name} is not in the manual");
    }
    Ok(())
}

datatest_stable::harness! {
    { test = check, root = "tests/mir", pattern = r"\.mir$" },
    { test = a_real_bug_ends_as_one_instruction, root = "examples/aarch64-machine-code", pattern = r"^input\.ll$" },
    { test = every_reducer_is_tested_and_documented, root = "docs/internals", pattern = r"^mir\.md$" },
}
