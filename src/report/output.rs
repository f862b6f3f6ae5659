//! Cuts a failing compiler's output down to the message and the frames that matter.

use std::sync::LazyLock;

use interestingness::{Ending, Run, demangle};
use regex::Regex;
use serde::Serialize;

use super::scrub::Scrubbed;
use super::{Scrubber, clip};

const MOST_LINES: usize = 60;
const MOST_FRAMES: usize = 30;
const WIDTH: usize = 240;

/// Lines that are the same for every crash, or that repeat the command or its macros.
const BOILERPLATE: [&str; 7] = [
    "#define ",
    "PLEASE submit a bug report",
    "PLEASE ATTACH",
    "Program arguments: ",
    "Stack dump without symbol names",
    "note: diagnostic msg",
    "note: we would appreciate",
];
/// The frames between a fault and the printing of its backtrace.
const DYING: [&str; 8] = [
    "llvm::sys::",
    "SignalHandler",
    "CrashRecoveryContextImpl",
    "libc.so",
    "libpthread.so",
    "/sysdeps/",
    "/nptl/",
    "./stdlib/",
];
const STARTING: [&str; 7] = [
    "__libc_start",
    "mlir::PassManager::run",
    "StdThreadPool::processTasks",
    "start_thread",
    "cc1_main",
    "optMain",
    "llvm::runPassPipeline",
];
/// Frames that only call the next pass.
const CALLING: [&str; 5] = [
    "llvm::PassManager<",
    "PassModel<",
    "PassAdaptor::run",
    "FPPassManager::",
    "PassManagerImpl::",
];

#[derive(Clone, Default, Serialize)]
pub struct Printed {
    pub message: Vec<Scrubbed>,
    pub backtrace: Vec<Scrubbed>,
}

impl Printed {
    pub fn of(run: &Run, scrubber: &Scrubber) -> Self {
        let is_text = run.stderr.is_empty() && !run.stdout.contains(&0);
        let text = String::from_utf8_lossy(if is_text { &run.stdout } else { &run.stderr });
        Self::read(&text, run.ending == Ending::TimedOut, scrubber)
    }

    fn read(text: &str, was_stopped: bool, scrubber: &Scrubber) -> Self {
        let show = |line: &str| {
            let line = scrubber.text(line.trim_end()).replace("candidate.", "reduced.");
            scrubber.text(&clip(&line.replace(|c: char| c.is_control(), " "), WIDTH))
        };
        let (mut message, mut frames) = (Vec::new(), Vec::new());
        for line in text.lines() {
            match frame(line) {
                Some(frame) => frames.push(frame),
                None if BOILERPLATE.iter().any(|it| line.contains(it)) => {}
                None if line.trim().is_empty() => {}
                None => message.push(line),
            }
        }
        if was_stopped {
            message.retain(|line| line.contains("Running pass"));
        }
        let start = frames.iter().take(MOST_FRAMES / 2).rposition(|it| has_any(it, &DYING[..3]));
        let own = frames.iter().skip(start.map_or(0, |at| at + 1));
        let mut own: Vec<&String> = own.take_while(|it| !has_any(it, &STARTING)).collect();
        // The handler's unnamed frames end at the C library's signal trampoline.
        let handler = own.iter().take(3).position(|it| has_any(it, &DYING)).unwrap_or(0);
        let dying = own[handler..].iter().take_while(|it| has_any(it, &DYING)).count();
        own.drain(..handler + dying);
        own.dedup();
        let is_telling =
            |frame: &&String| !has_any(frame.split('(').next().unwrap_or(frame), &CALLING);
        let numbered = own
            .iter()
            .enumerate()
            .filter(|(_, it)| is_telling(it))
            .map(|(at, it)| show(&format!("#{at} {it}")));
        Self {
            message: around_fault(&message).map(show).collect(),
            backtrace: numbered.take(MOST_FRAMES).collect(),
        }
    }
}

fn has_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

/// The machine verifier prints the whole function before it says what is wrong.
fn around_fault<'a>(lines: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let fault = lines.iter().position(|line| line.starts_with("*** Bad machine code"));
    let banner = lines.iter().find(|line| line.starts_with("# After ")).filter(|_| fault.is_some());
    let lines = &lines[fault.unwrap_or(0)..];
    let (head, gap, tail) = match lines.len().checked_sub(MOST_LINES / 2) {
        Some(end) if lines.len() > MOST_LINES => {
            (&lines[..MOST_LINES / 2], Some("..."), &lines[end..])
        }
        _ => (lines, None, &[][..]),
    };
    banner.into_iter().chain(head).copied().chain(gap).chain(tail.iter().copied())
}

/// A line of a backtrace without its number and address.
fn frame(line: &str) -> Option<String> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"^ *#\d+ +0x[0-9a-f]+ *(?<symbolized>.*)",
            r"^ *\d+ +(?<module>\S+) +0x[0-9a-f]{8,} *(?<symbol>.*)",
            r"^(?<library>\S+)\((?<mangled>\w*)\+0x[0-9a-f]+\) ?\[0x[0-9a-f]+\]$",
        ];
        Regex::new(&forms.join("|")).expect("the pattern is a constant")
    });
    let found = FORMS.captures(line)?;
    let part = |name| found.name(name).map(|it| it.as_str());
    let symbol = part("symbol").or(part("mangled")).map(demangle);
    let module = part("module").or(part("library"));
    Some(match symbol.zip(module) {
        Some((symbol, module)) => format!("{symbol} ({module})").trim_start().to_owned(),
        None => part("symbolized")?.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_message_and_the_frames_of_the_fault() {
        let text = "LLVM ERROR: x\nPLEASE submit a bug report\nStack dump:\n\
            0.\tProgram arguments: opt /tmp/a/b.ll\n1.\tRunning pass \"gvn\" on function \"f\"\n \
            #0 0x00007f21c96b8786 llvm::sys::PrintStackTrace(int) (/lib/libLLVM.so+0x4e)\n \
            #1 0x00007f21c95e84b0 (/lib/libLLVM.so+0x4d)\n \
            #2 0x00007f21c425a050 (/lib/libc.so.6+0x3c)\n \
            #3 0x00007f21c425a051 abort ./stdlib/abort.c:81:7\n \
            #4 0x00007f21cad21513 llvm::GVNPass::run() /src/llvm/GVN.cpp:7:1\n\
            5  libLLVM.so 0x00007f21cad21514 llvm::f() + 5\n \
            #6 0x00007f21c424524a __libc_start_call_main ./csu/x.h:74:3\n";
        let printed = Printed::read(text, false, &Scrubber::default());
        let pass = "1. Running pass \"gvn\" on function \"f\"";
        assert_eq!(printed.message.join("|"), ["LLVM ERROR: x", "Stack dump:", pass].join("|"));
        let frames = ["#0 llvm::GVNPass::run() GVN.cpp:7:1", "#1 llvm::f() + 5 (libLLVM.so)"];
        assert_eq!(printed.backtrace.join("|"), frames.join("|"));
    }
}
