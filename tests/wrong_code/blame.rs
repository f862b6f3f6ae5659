use crate::common::{Expect, Folder, assert_contains};
use crate::{CLAMP, SWAP, compiled};

#[test]
fn the_optimiser_is_blamed_with_the_value_that_differs() {
    let folder = compiled("clang-14", "a.c", CLAMP);
    let json = folder.line("bisect-pass --json --wrong-code in.ll -- opt-14 -O2").json();
    assert_eq!(json["phase"], "optimiser");
    assert_eq!(json["culprit"]["pass"], "instcombine");
    assert_eq!(json["culprit"]["function"], "glyph");
    assert_contains(&json["difference"], "@glyph(65534, 1, 2) returns 65534 instead of 2");
}

#[test]
fn an_optimiser_that_only_feeds_a_backend_bug_is_not_blamed() {
    let folder = compiled("clang-14", "a.c", SWAP);
    let json = folder.line("bisect-pass --json --wrong-code in.ll -- opt-14 -passes=sroa").json();
    assert_eq!(json["phase"], "backend");
    assert_eq!(json["culprit"]["pass"], "x86-isel");
    assert_eq!(json["culprit"]["function"], "narrow");
}

#[test]
fn a_reference_that_crashes_or_does_not_link_is_an_error() {
    let crashing = Folder::with_input(
        "declare void @abort()\ndefine i32 @main() {\n  call void @abort()\n  ret i32 0\n}\n",
    );
    crashing.line("bisect-pass in.ll --run 'lli-22 {}' -- opt-22 -O1").says(1, "dies of signal");
    let unlinked = Folder::with_input(
        "declare i32 @missing()\ndefine i32 @main() {\n  %v = call i32 @missing()\n  ret i32 %v\n}\n",
    );
    let run = "--run 'clang-22 -w {} -o {}.exe && {}.exe'";
    unlinked.line(&format!("bisect-pass in.ll {run} -- opt-22 -O1")).says(1, "does not link");
    unlinked.line("bisect-pass in.ll --wrong-code -- opt-22 -O1").says(1, "no reference");
}
