use crate::common::{Expect, Folder};
use crate::{CLAMP, SWAP, behaviour, compiled};

/// Stock LLVM 22 must agree with itself on the result, and `bad` must not.
#[track_caller]
fn assert_small_and_sound(folder: &Folder, line: &str, bad: [&str; 2], most: u64) {
    let json = folder.line(&format!("reduce --json -j1 --wrong-code in.ll {line}")).json();
    let text = folder.read("reduced.ll");
    assert!(json["after"]["instructions"].as_u64().unwrap() <= most, "{text}");
    assert!(!text.contains("undef") && text.contains("-linux-gnu"), "{text}");
    let expected = behaviour(folder, "reduced.ll", "opt-22", "llc-22 -O0");
    assert_ne!(behaviour(folder, "reduced.ll", bad[0], bad[1]), expected, "{text}");
    if !bad[0].contains("22") {
        assert_eq!(behaviour(folder, "reduced.ll", "opt-22 -O2", "llc-22"), expected, "{text}");
    }
    let printed = folder.exec(&crate::common::words(&json["command"]));
    assert_ne!((printed.status.code(), printed.stdout), expected, "{json}");
}

#[test]
fn a_fault_of_the_optimiser_with_typed_pointers() {
    let folder = compiled("clang-14", "a.c", CLAMP);
    assert_small_and_sound(&folder, "-- opt-14 -O2", ["opt-14 -O2", "llc-14"], 10);
}

#[test]
fn a_fault_of_the_backend_in_process() {
    let folder = compiled("clang-14", "a.c", SWAP);
    assert_small_and_sound(&folder, "--llvm 14 --codegen", ["opt-14", "llc-14 -O2"], 12);
}

#[test]
fn a_function_among_library_calls_is_replayed() {
    // The value only comes from a library, through the function's own stack, and only goes to one.
    let source = r#"
#include <stdio.h>
#include <unistd.h>
__attribute__((noinline)) void glyph(int file) {
  int code[3];
  if (read(file, code, sizeof code) != sizeof code) return;
  int placeholder = code[0] < 0 ? 1 : 2;
  code[1] = (unsigned)code[0] > 0xffff ? code[0] : placeholder;
  write(1, &code[1], 1);
}
int main(void) {
  int ends[2], codes[] = {'a', 0, 0};
  pipe(ends);
  write(ends[1], codes, sizeof codes);
  glyph(ends[0]);
}
"#;
    let folder = compiled("clang-14 -w", "a.c", source);
    assert_small_and_sound(&folder, "-- opt-14 -O2", ["opt-14 -O2", "llc-14"], 15);
    assert!(!folder.read("reduced.ll").contains("@read"));
}

#[test]
fn another_machines_program_is_interpreted_on_both_sides() {
    let folder = compiled("clang-14", "a.c", CLAMP);
    let foreign = folder.read("in.ll").replace("x86_64-pc-linux-gnu", "x86_64-unknown-freebsd");
    folder.write("in.ll", foreign);
    let json = folder.line("reduce --json --wrong-code in.ll -- opt-14 -O2").json();
    assert!(json["after"]["instructions"].as_u64().unwrap() <= 10, "{json}");
    let in_backend = "reduce --wrong-code --max-time 0.1 in.ll -- llc-14";
    folder.line(in_backend).says(2, "found no miscompile in 2 functions");
}
