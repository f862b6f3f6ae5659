//! Builds the C parts: those that workers link, and the library that the crate embeds and preloads
//! into the user's compiler.

use std::path::Path;

const COMMON: [&str; 3] =
    ["src/worker/huge_pages.c", "src/worker/resident.c", "src/worker/snapshot.c"];
const PRELOAD: &str = "src/worker/preload.c";

fn main() {
    for file in COMMON.iter().chain(&[PRELOAD, "src/worker/worker.h"]) {
        println!("cargo::rerun-if-changed={file}");
    }
    // Here it is one error. In the crate it would be the first of hundreds.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|it| it != "linux") {
        return println!(
            "cargo::error=llwhittle runs only on Linux, as it controls compilers through ptrace, \
             seccomp and /proc. Use a Linux container, a virtual machine or WSL."
        );
    }
    let mut build = cc::Build::new();
    build.opt_level(2).debug(false).files(COMMON).compile("worker");

    let folder = std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    let mut link = build.get_compiler().to_command();
    // A program that is built for musl may meet a compiler that is not, and takes its C library.
    let is_musl = std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|it| it == "musl");
    link.args(["-shared", "-fPIC", PRELOAD]).args(COMMON);
    link.args([if is_musl { "-nostdlib" } else { "-ldl" }, "-o"]);
    link.arg(Path::new(&folder).join("preload.so"));
    assert!(link.status().is_ok_and(|status| status.success()), "{link:?} failed");
}
