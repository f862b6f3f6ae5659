//! What is private stays out, and what is text stays text.

use std::fs;

use crate::common::llvm_tool;
use crate::{Sandbox, USER};

#[test]
fn paths_that_the_bug_needs_are_scrubbed_and_odd_text_is_not_run() {
    let sandbox = Sandbox::new();
    let folder = sandbox.project.display();
    let odd = "$(touch ran) `touch ran` ``` 'RUN: touch ran' </details>";
    // The assembler quotes the line that it rejects, so the reducer cannot take it out.
    let module = format!(
        "; by {USER}\nsource_filename = \"{folder}/x.c\"\ntarget triple = \"x86_64-linux-gnu\"\n\
         define void @{USER}_f() {{\n  \
         call void asm sideeffect \".error \\22{odd} {folder}/x.c\\22\", \"\"()\n  ret void\n}}\n"
    );
    // The compiler is in the home folder too.
    let llc = sandbox.root.path().join(USER).join("llc");
    std::os::unix::fs::symlink(llvm_tool(22, "llc"), &llc).unwrap();
    let mut repro = sandbox.repro();
    repro.arg(sandbox.write("x.ll", module)).arg("--").arg(llc).args([
        "-filetype=obj",
        "-o",
        "x.o",
    ]);

    let bug = sandbox.report(&mut repro);
    assert!(bug.read("reduced.ll").contains(odd));
    assert!(bug.read("report.md").contains("````llvm\n"));
    assert!(!bug.passes_lit(22));
    assert!(!bug.folder.join("ran").exists() && !sandbox.project.join("ran").exists());
}

#[test]
fn a_module_too_long_for_github_is_left_out_of_the_text() {
    let sandbox = Sandbox::new();
    let padding = "nop;".repeat(20_000);
    let module = format!("target triple = \"x86_64-linux-gnu\"\nmodule asm \"{padding}bad\"\n");
    let mut repro = sandbox.repro();
    repro.arg(sandbox.write("x.ll", module)).args(["--max-time=1ms", "--"]);
    let bug = sandbox.report(repro.arg(llvm_tool(22, "llc")).arg("-filetype=obj"));
    assert!(fs::metadata(bug.folder.join("reduced.ll")).unwrap().len() > 65_536);
    assert!(bug.read("report.md").contains("too long to show here"));
}
