//! Runs the real llc, whose machine verifier judges our candidates.

use std::io::Write;
use std::process::{Command, Stdio};

/// What llc prints for `input`, or its complaint.
pub fn llc(version: u32, flags: &str, input: &[u8]) -> Result<Vec<u8>, String> {
    let mut child = Command::new(format!("/usr/lib/llvm-{version}/bin/llc"))
        .args(flags.split_whitespace())
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("these tests need llvm-{version}: {error}"));
    // llc reads all of its input before it writes.
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}

pub fn verify(version: u32, target: &str, mir: &[u8]) -> Result<(), String> {
    let flags = format!("{target} -x=mir -run-pass=none -verify-machineinstrs -o /dev/null");
    llc(version, &flags, mir).map(drop)
}
