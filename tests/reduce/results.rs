//! What results look like.

use crate::common::{Case, assert_contains};
use crate::{BOTH_NEEDLES, Folder, haystack};

#[test]
fn one_job_gives_one_result_which_a_second_run_leaves_alone() {
    let case = Case::example("vectorcombine-bad-phi");
    let args: Vec<_> = ["-j1".into(), "--".into()].into_iter().chain(case.command()).collect();
    let reduce = |input: &[u8]| {
        let folder = Folder::with_input(input);
        folder.json(&args);
        folder.read("reduced.ll")
    };
    let first = reduce(&case.input());
    assert_eq!(reduce(&case.input()), first);
    assert_eq!(reduce(first.as_bytes()), first);
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let reduce = |input: &[u8]| Folder::with_script(input, BOTH_NEEDLES).by_script(&["-j1"]);
    let clean = reduce(haystack().as_bytes());
    let crlf = haystack().replace('\n', " \r\n\r\n").replace("  ", "\t");
    assert_eq!(reduce(&[b"\xef\xbb\xbf; d\xe9j\xe0 vu\n", crlf.as_bytes()].concat()), clean);
    assert_eq!(reduce(haystack().replace('\n', "\r").as_bytes()), clean);
}

#[test]
fn a_huge_initializer_ends_with_the_element_that_matters() {
    let elements: Vec<String> = (0..30_000).map(|at| format!("i32 {}", 100_000 + at)).collect();
    let input = format!("@table = global [30000 x i32] [{}]\n", elements.join(", "));
    let result = Folder::with_script(input, "grep -q 'i32 117353' \"$1\"").by_script(&[]);
    assert_eq!(result, "@G = global [1 x i32] [i32 117353]\n");
}

#[test]
fn typed_pointers_stay_typed() {
    let input = haystack().replace("ptr", "i32*");
    let result = Folder::with_script(input, "grep -q load \"$1\" && opt-13 -disable-output \"$1\"")
        .by_script(&[]);
    assert_eq!(result, "define void @f(i8* %p) {\n  %v0 = load i8, i8* %p\n  ret void\n}\n");
}

#[test]
fn unknown_syntax_is_reduced_around() {
    let input =
        haystack().replacen("udiv", "frobnicate wildly", 1).replace("ptr %p)", "ptr %p) shiny(3)");
    let folder = Folder::with_script(input, "grep -q frobnicate \"$1\" && grep -q shiny \"$1\"");
    let result = folder.by_script(&["--no-verify"]);
    assert_eq!(
        result,
        "define void @f() shiny(3) {\n  %v0 = frobnicate wildly i32 0, 0\n  ret void\n}\n"
    );
}

#[test]
fn only_and_skip_choose_reducers() {
    let folder = Folder::with_script(haystack(), BOTH_NEEDLES);
    assert_eq!(
        folder
            .by_script(&["--only", "function-bodies"])
            .matches("load i32, ptr %p ; a comment")
            .count(),
        2
    );
    assert!(folder.by_script(&["--skip", "names"]).contains("@work2"));
    assert!(
        folder
            .refusal(1, &["in.ll", "--test=test.sh", "--only=nonsense"])
            .contains("--list-reducers")
    );
    assert!(
        String::from_utf8_lossy(&folder.reduce(&["--list-reducers"]).stdout)
            .contains("vector-lengths")
    );
}

#[test]
fn a_sidestep_stays_only_if_it_leads_to_a_gain() {
    let input = "define i8 @f(i8 %x, i8 %y, ptr %p) {\n  store i8 0, ptr %p\n  \
                 %r = sub i8 %x, %y\n  ret i8 %r\n}\n";
    for (swapped_needs, left) in [("sub", "sub i8 %y, %x"), ("store", "sub i8 %x, %y")] {
        let test = format!(
            "grep -q 'ret i8 %r' \"$1\" || exit 1\n\
             grep -q 'sub i8 %y, %x' \"$1\" && grep -q {swapped_needs} \"$1\" && exit 0\n\
             grep -q 'sub i8 %x, %y' \"$1\" && grep -q store \"$1\""
        );
        let folder = Folder::with_script(input, &test);
        folder.json(&["-j1", "--test=test.sh", "--only=sidesteps,effects"]);
        assert_contains(folder.read("reduced.ll"), left);
        assert_eq!(folder.read("reduced.ll").contains("store"), swapped_needs == "store");
    }
}
