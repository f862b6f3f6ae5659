use serde_json::Value;

use crate::common::{Folder, assert_contains, printed, tool, words};

/// A change that is seen only by a command accuses no pass.
fn change(folder: &Folder, words: &[&str]) -> Value {
    let output = folder.run(&[&["--json", "--run"], words].concat());
    let finding: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &finding["conclusion"]), (Some(1), &"unproved".into()));
    assert_eq!(finding["culprit"], Value::Null);
    finding
}

fn lli() -> String {
    format!("{} {{}}", tool(22, "lli"))
}

#[test]
fn a_program_that_behaves_the_same_exits_2() {
    let folder = Folder::with_input("define i32 @main() {\n  ret i32 3\n}\n");
    let output = folder.run(&["--run", &lli(), "--llvm", "22", "--passes", "default<O2>"]);
    assert_eq!(output.status.code(), Some(2));
    assert_contains(printed(&output), "behaves the same");
}

#[test]
fn a_program_that_differs_from_run_to_run_is_flaky() {
    let folder = Folder::with_input("define i32 @main() {\n  ret i32 0\n}\n");
    let finding = folder.finding(&["--run", "echo $$; : {}", "--", &tool(22, "opt"), "-O2"]);
    assert_eq!(finding["conclusion"], "flaky");
}

#[test]
fn a_run_command_that_is_missing_is_an_error() {
    let folder = Folder::with_input("define i32 @main() {\n  ret i32 0\n}\n");
    let output = folder.run(&["--run", "./no-such-runner", "--", &tool(22, "opt"), "-O2"]);
    assert_eq!(output.status.code(), Some(1));
    assert_contains(printed(&output), "cannot start");
}

#[test]
fn a_pass_that_needs_a_cached_analysis_gets_a_minimal_pipeline() {
    // Only globals-aa knows that the store through %p leaves @count alone.
    let folder = Folder::with_input(
        "@count = internal global i32 0
define i32 @f(ptr %p, i32 %n) {
  store i32 %n, ptr @count
  store i32 1, ptr %p
  %seen = load i32, ptr @count
  ret i32 %seen
}
",
    );
    let passes =
        "-passes=function(dce,sink),require<globals-aa>,function(invalidate<aa>,adce,gvn,bdce)";
    let finding = change(&folder, &["grep -c load {}", "--", &tool(22, "opt"), passes]);
    assert_eq!(finding["trigger"]["pass"], "gvn");
    assert_eq!(finding["reproducer"]["one_pass"], false);
    assert_eq!(
        words(&finding["reproducer"]["command"])[1],
        "-passes=require<globals-aa>,function(gvn<>)"
    );
}

#[test]
fn a_machine_pass_that_changes_the_output_gets_mir_on_both_sides() {
    let folder = Folder::with_input(
        "target triple = \"x86_64-unknown-linux-gnu\"
define i32 @f(i32 %a, i32 %b, ptr %p) {
  %c = icmp eq i32 %a, %b
  br i1 %c, label %same, label %differ
same:
  store i32 1, ptr %p
  br label %end
differ:
  store volatile i32 2, ptr %p
  br label %end
end:
  ret i32 0
}
",
    );
    let finding = change(&folder, &["grep -c retq {}", "--", &tool(22, "llc")]);
    assert_eq!(folder.read("before.mir").matches("RET").count(), 1, "{finding:#}");
    assert_eq!(folder.read("after.mir").matches("RET").count(), 2);
}

#[test]
fn a_program_that_is_at_fault_itself_gets_no_culprit() {
    let folder = Folder::with_input(
        "define i32 @grows(i32 %n) noinline {
  %next = add nsw i32 %n, 1
  %is = icmp sgt i32 %next, %n
  %status = zext i1 %is to i32
  ret i32 %status
}
define i32 @main() {
  %status = call i32 @grows(i32 2147483647)
  ret i32 %status
}
",
    );
    let output = folder.run(&["--run", &lli(), "--", &tool(22, "opt"), "-O2"]);
    assert_eq!(output.status.code(), Some(2));
    assert_contains(printed(&output), "undefined behaviour");
}
