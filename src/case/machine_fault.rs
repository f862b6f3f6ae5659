//! Tells a build or a compile that the machine stopped from one that is broken.

use std::sync::LazyLock;

use interestingness::{Ending, Run, error_texts};
use regex::bytes::Regex;
use rustix::io::Errno;
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};

const KILLED: &str = "it was killed, perhaps for want of memory";

/// How shells, make, ninja, compiler drivers and cargo report these in a program beneath them.
static REPORTS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    let killed = r"(^|: |\] |: +\d+ )(Killed|Terminated)( *$| signal|  )|signal 9 \[Killed\]|signal: 9, SIGKILL|\] Error 137$|\[code=137\]";
    let memory = r"(Cannot allocate memory|virtual memory exhausted|LLVM ERROR: out of memory)$|: out of memory allocating";
    // In the user's language too.
    let full = [Errno::NOSPC, Errno::DQUOT].map(|it| error_texts(it.raw_os_error())).concat();
    let full = full
        .iter()
        .map(|it| it.iter().map(|byte| format!(r"(?-u:\x{byte:02x})")).collect::<String>())
        .collect::<Vec<_>>()
        .join("|");
    let disk = &format!(r"({full})( \(os error \d+\))?[\]']?\.?$")[..];
    let file_system = r"(Read-only file system|Input/output error|Stale file handle)$";
    [
        (killed, KILLED),
        (memory, "memory ran out"),
        (disk, "the disk is full"),
        (file_system, "the file system fails"),
    ]
    .map(|(report, cause)| (Regex::new(&format!("(?m){report}")).expect("it is fixed"), cause))
});

/// Why a failed build says nothing about what it builds, if it does not.
pub fn machine_fault(build: &Run) -> Option<&'static str> {
    match build.ending {
        Ending::Exit(0) | Ending::Cancelled => None,
        Ending::OutOfMemory => Some("memory ran out"),
        Ending::Signal(signal) if is_sent(signal) => Some(KILLED),
        Ending::Exit(status) if is_sent(status - 128) => Some(KILLED),
        _ => {
            let is_made = |it: &Regex| it.is_match(&build.stdout) || it.is_match(&build.stderr);
            REPORTS.iter().find(|(report, _)| is_made(report)).map(|&(_, cause)| cause)
        }
    }
}

/// Whether a signal comes from another process, and not from a fault in the one that gets it.
pub fn is_sent(signal: i32) -> bool {
    [SIGHUP, SIGINT, SIGKILL, SIGTERM].contains(&signal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_of_killed_programs_are_told_from_source_code() {
        let is_fault = |line: &str| {
            let stdout = format!("[1/2] Building\n{line}\nninja: build stopped\n").into_bytes();
            machine_fault(&Run { stdout, ..Run::ended(Ending::Exit(1)) }).is_some()
        };
        for line in [
            "Killed",
            "build.sh: line 3:  4711 Killed                  ninja llc",
            "c++: fatal error: Killed signal terminated program cc1plus",
            "clang++: error: unable to execute command: Killed",
            "collect2: fatal error: ld terminated with signal 9 [Killed]",
            "make[2]: *** [build.make:76: x.o] Killed",
            "make: *** [Makefile:2: all] Error 137",
            "process didn't exit successfully: `rustc` (signal: 9, SIGKILL: kill)",
            "virtual memory exhausted: Cannot allocate memory",
            "error: unable to open output file 'x.o': 'No space left on device'",
            "x.cpp:9:1: fatal error: error writing to x.s: No space left on device",
        ] {
            assert!(is_fault(line), "{line}");
        }
        for line in [
            "x.cpp:9:3: error: use of undeclared identifier 'Killed'",
            "  812 |   bool Killed = MO.isKill();",
            "      Killed = true;",
            "  44 |   report(\"No space left on device\");",
            "make: *** [Makefile:2: all] Error 1",
        ] {
            assert!(!is_fault(line), "{line}");
        }
    }
}
