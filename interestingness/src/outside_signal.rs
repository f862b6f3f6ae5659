//! Tells a run that something else ended, such as `kill` or earlyoom, from one that crashed.

use bstr::ByteSlice;

use crate::{Ending, Run};

/// No fault raises these. Each is beside the words in which clang's driver reports it.
const SIGNALS: [(i32, &str); 4] = [
    (libc::SIGHUP, "Hangup"),
    (libc::SIGINT, "Interrupt"),
    (libc::SIGKILL, "Killed"),
    (libc::SIGTERM, "Terminated"),
];

pub(crate) fn is_from_outside(signal: i32) -> bool {
    SIGNALS.iter().any(|(number, _)| *number == signal)
}

/// The signal from outside that ended `run`, or the program that its shell or driver waited for.
/// A run that we kill has another ending.
pub(crate) fn that_ended(run: &Run) -> Option<i32> {
    let signal = match run.ending {
        Ending::Signal(signal) => signal,
        Ending::Exit(status @ 129..=159) => status - 128,
        Ending::Exit(1..) => {
            let (_, said) = run.stderr.split_once_str(": error: unable to execute command: ")?;
            SIGNALS.iter().find(|(_, words)| said.lines().next() == Some(words.as_bytes()))?.0
        }
        _ => return None,
    };
    is_from_outside(signal).then_some(signal)
}
