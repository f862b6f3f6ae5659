//! Makes crashing cheap.
//!
//! LLVM's own backtrace searches the library's symbols twice for each frame, which takes longer
//! than most tests. A child records bare addresses instead. Its worker has the same address space,
//! so it can name them, and it remembers the names.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::fmt::Write;
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::{LazyLock, Once, OnceLock};

use regex::bytes::Regex;

use super::api::{Api, to_string};
use super::notes::Note;
use crate::demangle;
use crate::worker::{end_run, exit_run};

const MOST_FRAMES: usize = 64;
const FATAL_SIGNALS: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP];

/// The notes, and LLVM's function that prints the running pass.
static ON_SIGNAL: OnceLock<(RawFd, unsafe extern "C" fn())> = OnceLock::new();

/// Makes this process print a stack dump when it crashes. `notes` must stay open.
pub(super) fn arm(api: &Api, notes: &File, symbolize: bool) {
    static ARMED: Once = Once::new();
    ARMED.call_once(|| install_handlers(api, notes, symbolize));
}

fn install_handlers(api: &Api, notes: &File, symbolize: bool) {
    extern "C" fn skip_destructors() {
        // Only a fatal error makes LLVM call `exit`.
        exit_run(1)
    }
    // SAFETY: the handlers are `extern "C"` functions of the right types. LLVM has set up the
    // alternate stack that they need after a stack overflow. An empty `StringRef` may be null.
    unsafe {
        libc::atexit(skip_destructors);
        (api.c.LLVMEnablePrettyStackTrace)();
        let Some(cxx) = &api.cxx else { return };
        if symbolize {
            return (cxx.print_stack_on_signal)(std::ptr::null(), 0, false);
        }
        let _ = ON_SIGNAL.set((notes.as_raw_fd(), cxx.run_signal_handlers));
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND | libc::SA_NODEFER;
        for signal in FATAL_SIGNALS {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// The first backtrace loads the unwinder, which allocates; a signal handler must not.
pub(super) fn load_unwinder() {
    backtrace(&mut [0; MOST_FRAMES]);
}

extern "C" fn on_signal(signal: c_int) {
    let mut addresses = [0; MOST_FRAMES];
    let count = backtrace(&mut addresses);
    let bytes = addresses.map(usize::to_ne_bytes);
    let note = Note::Frames(bytes[..count].as_flattened());
    let mut buffer = [0; MOST_FRAMES * size_of::<usize>() + 16];
    // SAFETY: the descriptor is open, the range is initialised, and LLVM wrote its function to be
    // called in a signal handler.
    unsafe {
        if let Some(&(notes, print_running_pass)) = ON_SIGNAL.get() {
            if let Ok(note) = postcard::to_slice(&note, &mut buffer) {
                libc::write(notes, note.as_ptr().cast(), note.len());
            }
            print_running_pass();
        }
    }
    end_run(signal)
}

/// musl has no backtrace, and so LLVM prints none there either.
#[cfg(not(target_env = "gnu"))]
fn backtrace(_: &mut [usize; MOST_FRAMES]) -> usize {
    0
}

#[cfg(target_env = "gnu")]
fn backtrace(addresses: &mut [usize; MOST_FRAMES]) -> usize {
    // SAFETY: the array has room for that many pointers.
    let count = unsafe { libc::backtrace(addresses.as_mut_ptr().cast(), MOST_FRAMES as c_int) };
    count.try_into().unwrap_or(0)
}

/// Names the frames that children record.
#[derive(Default)]
pub(super) struct Symbols(HashMap<usize, Option<String>>);

impl Symbols {
    /// The backtrace as LLVM prints it when it has no symbolizer, without our own frames.
    pub fn backtrace(&mut self, frames: &[u8]) -> String {
        let mut text = "Stack dump without symbol names:\n".to_owned();
        let mut number = 0;
        for &bytes in frames.as_chunks().0 {
            let address = usize::from_ne_bytes(bytes);
            if let Some(frame) = self.0.entry(address).or_insert_with(|| describe(address)) {
                let _ = writeln!(text, "{number:<2} {frame}");
                number += 1;
            }
        }
        text
    }
}

/// LLVM's own backtrace, less the frames of the worker that called it.
pub(super) fn without_own_frames(output: &[u8]) -> Vec<u8> {
    static FRAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^ *#?\d+ +(?:\S+ +)??0x([0-9a-f]{16})\b").expect("valid"));
    let address = |line| {
        let digits = FRAME.captures(line)?.get(1)?.as_bytes();
        usize::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let lines = output.split_inclusive(|&byte| byte == b'\n');
    let theirs = lines.filter(|line| !address(line).and_then(look_up).is_some_and(is_ours));
    theirs.flatten().copied().collect()
}

fn look_up(address: usize) -> Option<libc::Dl_info> {
    // SAFETY: `Dl_info` is plain data, and `dladdr` accepts any address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as *const c_void, &mut info) != 0).then_some(info)
    }
}

fn is_ours(frame: libc::Dl_info) -> bool {
    look_up(load_unwinder as fn() as usize).is_some_and(|ours| ours.dli_fbase == frame.dli_fbase)
}

fn describe(address: usize) -> Option<String> {
    let info = look_up(address).filter(|&info| !is_ours(info))?;
    // SAFETY: `dladdr` gives C strings or null.
    let (path, symbol) = unsafe { (to_string(info.dli_fname), to_string(info.dli_sname)) };
    let mut frame = format!("{} {address:#018x}", path.rsplit('/').next()?);
    if !symbol.is_empty() {
        let _ = write!(frame, " {} + {}", demangle(&symbol), address - info.dli_saddr as usize);
    }
    Some(frame)
}
