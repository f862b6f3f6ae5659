//! Prints LLVM's diagnostics as opt and llc do, and remembers the ones that matter.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::api::{Api, Ref, to_string};
use crate::failure::is_stripped_debug_info;

static SAW_ERROR: AtomicBool = AtomicBool::new(false);
static STRIPPED_DEBUG_INFO: AtomicBool = AtomicBool::new(false);

/// The handler for [`super::module::Context::new`].
pub(super) extern "C" fn print(info: Ref, api: Ref) {
    // SAFETY: the context was given a `&'static Api` as the argument, and `info` is live.
    let (severity, text) = unsafe {
        let c = &(*api.cast::<Api>()).c;
        let severity = match (c.LLVMGetDiagInfoSeverity)(info) {
            0 => "error",
            1 => "warning",
            // The tools print remarks only on request.
            2 => return,
            _ => "note",
        };
        (severity, to_string((c.LLVMGetDiagInfoDescription)(info)))
    };
    SAW_ERROR.fetch_or(severity == "error", Relaxed);
    STRIPPED_DEBUG_INFO.fetch_or(is_stripped_debug_info(&text), Relaxed);
    say(&format!("{severity}: {text}"));
}

pub(super) fn saw_error() -> bool {
    SAW_ERROR.load(Relaxed)
}

pub(super) fn stripped_debug_info() -> bool {
    STRIPPED_DEBUG_INFO.load(Relaxed)
}

/// Writes a line to the run's captured stderr.
pub(super) fn say(text: &str) {
    let _ = std::io::stderr().write_all(format!("{}\n", text.trim_end()).as_bytes());
}
