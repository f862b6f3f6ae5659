//! Runs the real llc, whose machine verifier judges our candidates.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

const SECONDS: &str = "120";

/// What llc prints for `input`, or its complaint.
pub fn llc(version: u32, flags: &str, input: &[u8]) -> Result<Vec<u8>, String> {
    let llc = format!("/usr/lib/llvm-{version}/bin/llc");
    assert!(Path::new(&llc).exists(), "these tests need llvm-{version}");
    let mut child = Command::new("timeout")
        .args(["--kill-after=5", SECONDS, &llc])
        .args(flags.split_whitespace())
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // llc reads all of its input before it writes.
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_ne!(output.status.code(), Some(124), "llc {flags} has not ended within {SECONDS} s");
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}

pub fn verify(version: u32, target: &str, mir: &[u8]) -> Result<(), String> {
    let flags = format!("{target} -x=mir -run-pass=none -verify-machineinstrs -o /dev/null");
    llc(version, &flags, mir).map(drop)
}
