//! An asm label can name an intrinsic of LLVM, and clang does not check its type.

/// Also where the label is several strings in a row.
pub fn names_an_intrinsic(text: &[u8]) -> bool {
    let is_kept = |byte: &u8| !byte.is_ascii_whitespace() && !b"\"_".contains(byte);
    let bare: Vec<u8> = text.iter().copied().filter(is_kept).collect();
    bare.windows(9).any(|it| it == b"asm(llvm.")
}

#[test]
fn a_label_is_seen_however_it_is_spelled() {
    assert!(names_an_intrinsic(b"int f(int) __asm__ (\"llvm\" \".ctpop.i64\");"));
    assert!(!names_an_intrinsic(b"int f(void) { return puts(\"llvm.org\"); }"));
}
