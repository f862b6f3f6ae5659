//! Compiles that are slow, and scripts that are.

use crate::Folder;
use crate::common::{Expect, assert_contains};

/// Range checks that each follow from the one before. LLVM 22 at -O2 solves each against all the
/// earlier ones, in a pass that 16 does not run.
fn chained_checks(count: u32) -> Folder {
    functions_of_checks(1, count)
}

fn functions_of_checks(functions: u32, count: u32) -> Folder {
    let check = |n: u32| {
        format!(
            "b{n}:\n  %v{next} = call i64 @next()\n  %low{n} = icmp slt i64 %v{next}, %v{n}\n  \
             %high{n} = icmp sgt i64 %v{next}, %size\n  %bad{n} = or i1 %low{n}, %high{n}\n  \
             br i1 %bad{n}, label %fail, label %b{next}\n",
            next = n + 1
        )
    };
    let checks: String = (0..count).map(check).collect();
    let function = |nth: u32| {
        format!(
            "define i1 @check{nth}(i64 %v0, i64 %size) {{\n{checks}b{count}:\n  ret i1 true\n\
             fail:\n  ret i1 false\n}}\n"
        )
    };
    Folder::with_input(format!(
        "declare i64 @next()\ndefine i32 @bystander() {{\n  ret i32 7\n}}\n{}",
        (0..functions).map(function).collect::<String>()
    ))
}

const SLOW: u32 = 220;
const COMPARED: &str = "--json in.ll --slower-than 16 -- opt-22 -O2 -disable-output";

#[test]
fn a_slowdown_is_reduced_and_both_times_are_stated() {
    let folder = chained_checks(SLOW);
    let json = folder.line(&format!("reduce --only function-bodies {COMPARED}")).json();
    assert_eq!(json["failure"]["kind"], "slow");
    assert_contains(&json["failure"]["summary"], "s of CPU, against 0.");
    assert_contains(&json["growth"]["functions"], "Constraint");
    assert!(!json["growth"]["functions"].to_string().contains("Inliner"));
    assert_eq!(json["after"]["functions"], 1);
}

#[test]
fn a_slowdown_has_a_pass_and_a_first_release() {
    let folder = chained_checks(SLOW);
    let json = folder.line(&format!("bisect-pass {COMPARED}")).json();
    assert_eq!(json["failure"]["kind"], "slow");
    assert_eq!(json["culprit"]["pass"], "constraint-elimination");

    let json = folder.line(&format!("bisect-commit --toolchains 16 22 {COMPARED}")).json();
    assert_eq!(json["failure"]["kind"], "slow");
    assert_contains(&json["boundaries"][0]["newer"], "22");
}

#[test]
fn a_slowdown_that_is_spread_over_many_functions_has_a_pass() {
    let json = functions_of_checks(12, SLOW / 2).line(&format!("bisect-pass {COMPARED}")).json();
    assert_eq!(json["culprit"]["pass"], "constraint-elimination");
    assert_contains(&json["notes"][0], "No one execution is stuck");
}

#[test]
fn a_hang_that_counts_down_a_constant_is_not_called_endless() {
    let input = crate::common::example("x86-hang-growing");
    let line = format!("reduce --json --timeout 1 {} -- llc-19 -o /dev/null", input.display());
    let json = Folder::new().line(&line).json();
    assert_eq!(json["growth"]["law"], "power");
    assert_contains(&json["growth"]["constant"], "insertelement");
    assert!(json["growth"]["points"][2]["value"].is_u64());
}

#[test]
fn a_compile_that_is_slow_in_many_passes_is_reduced_as_a_whole() {
    let folder = Folder::with_input(crate::haystack());
    // No real compile is sure to be stopped in another pass each time.
    let dump = r#"printf 'Stack dump:\n1.\tRunning pass "pass%s" on function "f"\n' $$ >&2"#;
    let spins = "grep -q udiv \"$1\" || exit 0\ntrap 'dump; exit 134' ABRT\nwhile :; do :; done";
    folder.script("compile", &format!("dump() {{ {dump}; }}\n{spins}"));
    let line = "reduce --only function-bodies --timeout 0.2 in.ll -- ./compile";
    folder.line(line).says(0, "spread over several passes");
    assert_contains(folder.read("reduced.ll"), "udiv");
    assert!(folder.read("reduced.ll").len() < folder.read("in.ll").len() / 2);
}

#[test]
fn a_slowdown_is_reported() {
    let folder = chained_checks(SLOW);
    let json = folder.line(&format!("repro -o bug --max-time 0.1 {COMPARED}")).json();
    assert_contains(&json["title"], "slow compile in constraint-elimination");
    assert_eq!(json["confirmed"], true);
    assert_contains(folder.read("bug/report.md"), "s of CPU, against 0.");
}

#[test]
fn a_comparison_needs_a_slow_compile_that_both_can_read() {
    let folder = chained_checks(3);
    folder.line(&format!("reduce {COMPARED}")).says(2, "is not slow");
    folder.line(&format!("reduce --slowdown 0.5 {COMPARED}")).says(1, "from 1.1");
    folder.write("in.ll", "define void @f(ptr captures(none) %p) {\n  ret void\n}\n");
    for program in ["reduce", "bisect-pass", "bisect-commit --toolchains 16 22", "repro"] {
        folder.line(&format!("{program} {COMPARED}")).says(1, "it cannot read the input");
    }
}

#[test]
fn a_script_that_works_for_long_is_no_hang() {
    let input =
        "declare void @g(i32)\ndefine void @f() {\n  call void @g(i32 1000000)\n  ret void\n}\n";
    let test = "grep -Eq '@g.i32 ([2-9]|[0-9]{2,})' \"$1\" || exit 1\n\
                sleep 0.4\nawk 'BEGIN { for (i = 0; i < 4000000; i++) s += i }'";
    let folder = Folder::with_script(input, test);
    assert!(folder.json(&["-j1", "--test=test.sh", "--only=integers"])["growth"].is_null());
    assert_contains(folder.read("reduced.ll"), "@g(i32 2)");
}

#[test]
fn a_mistyped_clean_up_pipeline_is_refused() {
    let folder = Folder::with_script(crate::haystack(), crate::BOTH_NEEDLES);
    folder.line("reduce in.ll --test test.sh --ir-passes sora").says(1, "cannot run `sora`");
    assert!(!folder.path("reduced.ll").exists());
}
