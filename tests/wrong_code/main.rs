//! `--wrong-code` in all three programs, on real miscompiles of real LLVMs.

#[path = "../common/mod.rs"]
mod common;

mod backends;
mod blame;
mod functions;
mod innocent;
mod reducing;
mod reports;

use common::{Expect, Folder};

/// LLVM 14's instcombine takes this for a clamp.
const CLAMP: &str = r#"
#include <stdio.h>
__attribute__((noinline)) int glyph(int code, int broken, int plain) {
  int placeholder = code < 0 ? broken : plain;
  return (unsigned)code > 0xffff ? code : placeholder;
}
int main(void) {
  for (int code = 65534; code < 65538; code++)
    printf("%d\n", glyph(code, 1, 2));
}
"#;

/// LLVM 14's instruction selector takes this for a byte swap.
const SWAP: &str = r#"
#include <stdio.h>
__attribute__((noinline)) int narrow(unsigned word) { return (short)(word >> 8 | word << 8); }
int main(void) { printf("%d\n", narrow(0x0a3d11)); }
"#;

/// A folder in which `in.ll` is what clang's front end makes of `source`.
fn compiled(clang: &str, name: &str, source: &str) -> Folder {
    let folder = Folder::new();
    folder.write(name, source);
    let flags = "-O2 -Xclang -disable-llvm-passes -S -emit-llvm -o in.ll";
    folder.line(&format!("{clang} {name} {flags}")).exits(0);
    folder
}

/// The exit status and output of `file` after `opt` and `llc`, which are commands of stock LLVM.
fn behaviour(folder: &Folder, file: &str, opt: &str, llc: &str) -> (Option<i32>, Vec<u8>) {
    let build = format!("{opt} {file} | {llc} -relocation-model=pic -o x.s && cc x.s -o x -lm");
    folder.argv(&["sh", "-c", &build]).exits(0);
    let output = folder.exec(&["timeout", "5", "./x"]);
    (output.status.code(), output.stdout)
}
