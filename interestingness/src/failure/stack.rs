//! Reads the stack dumps of LLVM, clang and rustc.

use super::FrontEnd;
use super::message::between;

const MOST_FRAMES: usize = 6;
/// A function that is this often on one stack is in a runaway recursion.
const RECURSION: usize = 8;
/// Compilers replace a longer one with its hash, and the demangler's recursion has no other bound.
const LONGEST_MSVC_SYMBOL: usize = 4096;

const SIGNALS: [(i32, &str, &str); 7] = [
    (libc::SIGSEGV, "SIGSEGV", "Segmentation fault"),
    (libc::SIGABRT, "SIGABRT", "Aborted"),
    (libc::SIGFPE, "SIGFPE", "Floating point exception"),
    (libc::SIGILL, "SIGILL", "Illegal instruction"),
    (libc::SIGBUS, "SIGBUS", "Bus error"),
    (libc::SIGTRAP, "SIGTRAP", "Trace/breakpoint trap"),
    (libc::SIGKILL, "SIGKILL", "Killed"),
];

/// Frames that belong to dying, or to calling passes, and so say nothing about a bug.
const PLUMBING: [&str; 25] = [
    "WithSufficientStackSpace",
    "mlir::PatternApplicator::",
    "mlir::OperationConverter::",
    "mlir::ConversionPattern::",
    "mlir::applyPatterns",
    "mlir::detail::walk",
    "MlirOptMain",
    "StdThreadPool",
    "llvm::sys::",
    "SignalHandler",
    "CrashRecovery",
    "llvm::report_",
    "llvm::llvm_unreachable",
    "PassManager",
    "PassAdaptor::run",
    "PassModel::run",
    "llvm::runPassPipeline",
    "LLVMRunPass",
    "LLVMRust",
    "optMain",
    "signal_handler",
    "__assert",
    "__libc_",
    "__pthread_kill",
    "__restore_rt",
];

#[derive(Default)]
pub(super) struct Dump {
    pub is_present: bool,
    pub pass: Option<String>,
    pub function: Option<String>,
    pub frames: Vec<String>,
    pub front_end: Option<FrontEnd>,
    /// The signal that a driver says its compiler died of.
    pub signal: Option<i32>,
}

impl Dump {
    pub fn read(lines: &[&str]) -> Self {
        let mut dump = Self::default();
        let mut frames = Vec::new();
        for line in lines {
            if line.starts_with("Stack dump") || line.starts_with("PLEASE submit a bug report") {
                dump.is_present = true;
            } else if let Some((_, entry)) = line.split_once(".\tRunning pass ") {
                dump.enter(entry);
            } else if let Some(name) = frame_name(line) {
                frames.push(name);
            } else {
                dump.signal = dump.signal.or_else(|| reported_signal(line));
            }
        }
        dump.front_end = dump.is_present.then(|| FrontEnd::read(lines, &frames)).flatten();
        // Templates that instantiate others put a function on the stack many times, and still end.
        // Where a recursion does run away, any function outside its cycle is chance.
        dump.frames = match dump.front_end {
            Some(_) if super::site::is_recursion(lines) => telling_frames(cycle(&frames)),
            Some(_) => telling_frames(frames),
            None => {
                let frames = without_plumbing(frames);
                let cycle = cycle(&frames);
                telling_frames(if cycle.is_empty() { frames } else { cycle })
            }
        };
        dump
    }

    /// Takes `'name' on function '@f'` or `"name" on module "m"`. Later entries are further in.
    fn enter(&mut self, entry: &str) {
        let Some(quote) = entry.chars().next().filter(|c| matches!(c, '\'' | '"')) else { return };
        let Some((pass, unit)) = entry[1..].split_once(&format!("{quote} on ")) else { return };
        self.pass = Some(pass.to_owned());
        if let Some(name) = unit.strip_prefix("function ") {
            let name = name.trim_end().trim_matches(quote);
            self.function =
                Some(name.strip_prefix('@').unwrap_or(name).trim_matches('"').to_owned());
        }
    }
}

/// The readable form of a C++ (Itanium or MSVC) or Rust symbol. Any other name comes back as it is.
pub fn demangle(symbol: &str) -> String {
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return format!("{name:#}");
    }
    if symbol.starts_with('?') && symbol.len() <= LONGEST_MSVC_SYMBOL {
        let flags = msvc_demangler::DemangleFlags::NAME_ONLY;
        return msvc_demangler::demangle(symbol, flags).unwrap_or_else(|_| symbol.to_owned());
    }
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| symbol.to_owned())
}

pub(super) fn signal_name(signal: i32) -> String {
    let known = SIGNALS.iter().find(|(number, ..)| *number == signal);
    known.map_or_else(|| format!("signal {signal}"), |(_, name, _)| (*name).to_owned())
}

/// Drops everything in angle brackets: a pass's parameters, or template arguments.
pub(super) fn without_brackets(text: &str) -> String {
    let mut depth = 0usize;
    let outside = |&c: &char| {
        let was_inside = depth > 0;
        match c {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        !was_inside && depth == 0
    };
    text.chars().filter(outside).collect()
}

fn reported_signal(line: &str) -> Option<i32> {
    if !line.contains("error: ") {
        return None;
    }
    if let Some(status) = between(line, "command failed with exit code ", " ") {
        return status.parse::<i32>().ok().filter(|n| (129..160).contains(n)).map(|n| n - 128);
    }
    let (_, said) = line.split_once("interrupted by ").or(line.split_once("execute command: "))?;
    let is_said =
        |(_, name, text): &&(i32, &str, &str)| said.starts_with(name) || said.starts_with(text);
    SIGNALS.iter().find(is_said).map(|(number, ..)| *number)
}

/// The function in one line of a backtrace, in any of these forms:
///
/// ```text
/// 7  libLLVM.so 0x00007f0a74a7185e llvm::Pass::run(llvm::Function&) + 526
///  #7 0x00007f0a74a7185e llvm::Pass::run(llvm::Function&) (/lib/libLLVM.so+0x1c7185e)
/// /lib/libLLVM.so(_ZN4llvm4Pass3runERNS_8FunctionE+0x20e)[0x7f0a74a7185e]
/// ```
fn frame_name(line: &str) -> Option<String> {
    let line = line.trim();
    if line.contains("libc.so") || line.contains("libpthread.so") {
        return None;
    }
    let symbol = if line.ends_with(']') && line.contains("[0x") {
        line.rsplit_once('(')?.1.split_once('+')?.0
    } else {
        let (number, rest) = line.split_once(' ')?;
        number.trim_start_matches('#').parse::<u32>().ok()?;
        let (module, rest) = rest.split_once("0x")?;
        let (address, symbol) = rest.split_once(' ')?;
        if module.trim().contains(' ') || u64::from_str_radix(address, 16).is_err() {
            return None;
        }
        symbol.trim_start().trim_start_matches("in ")
    };
    let first_word = symbol.split(' ').next()?;
    let symbol = if first_word.starts_with('_') { demangle(first_word) } else { symbol.to_owned() };
    let plain = without_brackets(&symbol.replace("(anonymous namespace)::", ""));
    // A template's return type comes before its name, and a C function has no parameter list.
    let name = match plain.split_once('(') {
        Some((head, _)) if head.contains("::") => head.trim_end().rsplit(' ').next()?,
        _ => plain.split([' ', '(']).next()?,
    };
    name.starts_with(|c: char| c.is_alphabetic() || c == '_').then(|| name.to_owned())
}

fn without_plumbing(mut frames: Vec<String>) -> Vec<String> {
    // What lies beyond MLIR's pass manager depends on the thread.
    frames.truncate(frames.iter().take_while(|it| !it.contains("OpToOpPassAdaptor::run")).count());
    frames.retain(|name| {
        !["main", "_start", "abort", "raise", "gsignal", "pthread_kill"].contains(&name.as_str())
            && !PLUMBING.iter().any(|part| name.contains(part))
    });
    frames
}

fn telling_frames(frames: Vec<String>) -> Vec<String> {
    let mut frames = without_plumbing(frames);
    frames.dedup();
    frames.truncate(MOST_FRAMES);
    frames
}

/// Where a recursion happens to run out of stack differs from run to run; its cycle does not.
fn cycle(frames: &[String]) -> Vec<String> {
    let mut sorted = frames.to_vec();
    sorted.sort();
    let repeated = sorted.chunk_by(|a, b| a == b).filter(|same| same.len() >= RECURSION);
    repeated.map(|same| same[0].clone()).collect()
}
