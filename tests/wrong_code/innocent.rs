//! Programs for which no pass may be blamed.

use serde_json::Value;

use crate::common::{Expect, Folder, assert_contains};
use crate::{CLAMP, compiled};

fn undefined(folder: &Folder, line: &str) -> Value {
    let json: Value = serde_json::from_slice(&folder.line(line).exits(2).stdout).unwrap();
    assert_eq!(json["conclusion"], "undefined-behaviour");
    assert_eq!(json["culprit"], Value::Null);
    json["undefined_behaviour"].clone()
}

#[test]
fn undefined_behaviour_is_named_with_its_line() {
    let faults = [
        ("int big = 2147483647; return big + n > 0;", "overflow"),
        ("int a[2] = {1, 2}; return a[n + 1];", "bounds"),
        ("int never; if (n > 5) never = 1; return never;", "uninitialised"),
        ("return 1 << (n + 40);", "shift"),
        ("int *p = malloc(4); *p = n; free(p); return *p;", "free"),
    ];
    for (body, what) in faults {
        let folder = Folder::new();
        folder.write(
            "a.c",
            format!(
                "#include <stdlib.h>\nint f(int n) {{ {body} }}\nint main() {{ return f(1); }}\n"
            ),
        );
        let found = undefined(&folder, "repro --json --wrong-code -- clang-22 -w -O2 a.c");
        assert_contains(&found["what"], what);
        assert_contains(&found, "a.c:2");
        assert!(!folder.path("bug-report").exists());
    }
}

#[test]
fn every_program_says_so_from_ir() {
    let folder = Folder::with_input(
        "define i32 @main() {\n  %v = add nsw i32 2147483647, 1\n  ret i32 %v\n}\n",
    );
    for program in ["reduce", "bisect-pass", "repro"] {
        let found =
            undefined(&folder, &format!("{program} --json --wrong-code in.ll -- opt-22 -O2"));
        assert_contains(&found["cause"]["instruction"], "add nsw");
    }
    assert!(!folder.path("reduced.ll").exists());
}

#[test]
fn an_overflow_behind_library_calls_is_found_by_replay() {
    let source = r#"
#include <stdio.h>
#include <unistd.h>
__attribute__((noinline)) int grows(int n) { return n + 1 > n; }
int main(void) { printf("%d\n", grows(getppid() ? 2147483647 : 0)); }
"#;
    let folder = compiled("clang-22", "a.c", source);
    let found = undefined(&folder, "bisect-pass --json --wrong-code in.ll -- opt-22 -O2");
    assert_eq!(found["cause"]["function"], "@grows");
}

#[test]
fn a_program_that_behaves_does_not_fail() {
    let folder = compiled("clang-22", "a.c", CLAMP);
    folder.line("reduce --wrong-code in.ll -- opt-22 -O2").says(2, "does not fail");
    folder.line("repro --wrong-code -- clang-22 -O2 a.c").says(2, "does not fail");
}

#[test]
fn what_is_no_program_is_refused() {
    let folder = Folder::with_input("define void @f() {\n  ret void\n}\n");
    folder.line("reduce --wrong-code in.ll -- opt-22 -O2").says(1, "no @main");
    folder.line("reduce --run true in.ll -- opt-22 -O2").says(1, "needs --wrong-code");
}

#[test]
fn a_sound_program_does_not_fail_however_much_it_prints() {
    let folder = Folder::new();
    let row = r#"printf("row %5d of a table that is longer than a quarter of a megabyte\n", row);"#;
    let main = format!("int main(void) {{ for (int row = 0; row < 6000; row++) {row} }}");
    folder.write("table.c", format!("#include <stdio.h>\n{main}\n"));
    folder.line("repro --wrong-code -- clang-22 -O2 table.c").says(2, "does not fail");
}
