//! `--replay` runs an opt or llc command inside libLLVM, so that an LLVM which ships neither
//! program, such as rustc's, still gets a reproducer that can be typed.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use interestingness::{Ending, Toolchain, quote};

const SIGNAL_BASE: i32 = 128;
/// As in GNU `timeout`.
const TIMED_OUT: i32 = 124;
const KILLED: i32 = SIGNAL_BASE + 9;

/// The words ahead of the opt or llc command.
pub fn prefix(toolchain: &Toolchain, input: &Path) -> Vec<OsString> {
    let program = env::current_exe().unwrap_or_default().with_file_name("bisect-pass");
    let library = match toolchain.library() {
        _ if toolchain.is_rustc() => Path::new("rustc"),
        library => library.unwrap_or(toolchain.root()),
    };
    vec![
        program.into(),
        "--replay".into(),
        "--llvm".into(),
        library.into(),
        input.into(),
        "--".into(),
    ]
}

/// The status that a shell would report for the compiler.
pub fn status_of(ending: &Ending) -> i32 {
    match ending {
        Ending::TimedOut => TIMED_OUT,
        Ending::OutOfMemory => KILLED,
        other => other.shell_status().unwrap_or(1),
    }
}

/// How the compiler ended, given how `--replay` did.
pub fn ending_of(replay: Ending) -> Ending {
    match replay {
        Ending::Exit(TIMED_OUT) => Ending::TimedOut,
        Ending::Exit(KILLED) => Ending::OutOfMemory,
        Ending::Exit(status) if status > SIGNAL_BASE => Ending::Signal(status - SIGNAL_BASE),
        other => other,
    }
}

pub fn not_in_process(words: &[OsString]) -> String {
    format!("`{}` cannot run inside libLLVM; name an opt or llc command after `--`", quote(words))
}
