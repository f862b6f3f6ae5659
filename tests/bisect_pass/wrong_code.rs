use crate::common::Case;
use crate::harness::{Folder, assert_contains, printed, tool, words};

fn lli() -> String {
    format!("{} {{}}", tool(22, "lli"))
}

#[test]
fn the_first_pass_that_changes_the_output_is_named() {
    let folder = Folder::example("wrong-code-vectorizer");
    let finding = folder.finding(&["--run", &lli(), "--", &tool(22, "opt"), "-passes=default<O2>"]);
    assert_eq!(finding["culprit"]["pass"], "loop-vectorize");
    assert_eq!(finding["reproducer"]["one_pass"], true);
    assert_contains(&finding["notes"], "Undefined behaviour");

    let expected =
        std::fs::read(Case::example("wrong-code-vectorizer").folder.join("expected.txt")).unwrap();
    let compiled = folder.exec(&words(&finding["reproducer"]["command"]));
    std::fs::write(folder.path("short.ll"), compiled.stdout).unwrap();
    for (file, is_right) in [("before.ll", true), ("after.ll", false), ("short.ll", false)] {
        let output = folder.exec(&[&tool(22, "lli"), file]);
        assert!(output.status.success());
        assert_eq!(output.stdout == expected, is_right, "{file}");
    }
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
