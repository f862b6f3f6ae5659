//! Where in LLVM's code a crash happened, from a backtrace that may have no symbols.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One bad pointer may be met by any of a few instructions, this many bytes apart.
const NEAR: u64 = 128;
/// Libraries load at any page, so an address is steady only within its page.
const PAGE: u64 = 4096;
/// glibc is smaller than this. With debug info its frames name a source file and no library.
const LIBC_SIZE: u64 = 2 << 20;
/// An address that is this often on one stack is in a runaway recursion, which may end anywhere.
const RECURSION: usize = 8;
const SYSTEM: [&str; 6] =
    ["libc.so", "libc-2.", "libpthread", "libstdc++", "libgcc_s", "linux-vdso"];
/// What every MLIR pattern calls. A null value faults in these whichever pattern made it.
const MLIR_HELPERS: [&str; 8] = [
    "mlir::Operation::",
    "mlir::OpBuilder::",
    "mlir::RewriterBase::",
    "mlir::Value::",
    "mlir::Type::",
    "mlir::detail::OperandStorage::",
    "Op::create(",
    "Op::build(",
];

/// Frames further out say how the code was reached, which changes as a module shrinks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The file name of the library or program, where the backtrace gives it.
    binary: String,
    fault: u64,
    caller: u64,
}

impl Site {
    pub(super) fn read(lines: &[&str]) -> Option<Self> {
        let mut frames: Vec<_> = lines.iter().filter_map(|line| frame(line)).collect();
        // Inlined functions are printed as frames of their own, at one address.
        frames.dedup_by_key(|(address, _)| *address);
        let is_system = |binary: &str| SYSTEM.iter().any(|name| binary.starts_with(name));
        // The signal handler's frames end at the C library's trampoline.
        let handler = frames.iter().position(|(_, binary)| is_system(binary))?;
        let trampoline = frames[handler].0;
        let mut own = frames[handler..].iter().filter(|(address, binary)| {
            !is_system(binary) && (!binary.is_empty() || address.abs_diff(trampoline) > LIBC_SIZE)
        });
        let repeats = |address| frames.iter().filter(|(other, _)| *other == address).count();
        if frames.iter().take(64).any(|(address, _)| repeats(*address) >= RECURSION) {
            return None;
        }
        let helpers = lines.iter().filter(|line| MLIR_HELPERS.iter().any(|it| line.contains(it)));
        let helpers: Vec<u64> = helpers.filter_map(|line| Some(frame(line)?.0)).take(64).collect();
        let (&(fault, binary), &(caller, _)) =
            own.next().zip(own.find(|(address, _)| !helpers.contains(address)))?;
        Some(Self { binary: binary.to_owned(), fault: fault % PAGE, caller: caller % PAGE })
    }

    /// Offsets in two different binaries say nothing about each other.
    pub(super) fn contradicts(&self, other: &Self) -> bool {
        let apart = self.fault.abs_diff(other.fault) % PAGE;
        self.binary == other.binary
            && (self.caller != other.caller || apart.min(PAGE - apart) > NEAR)
    }
}

/// Whether the stack is as long as LLVM prints any, and its outer part repeats itself exactly.
pub(super) fn is_recursion(lines: &[&str]) -> bool {
    const MOST_PRINTED: usize = 256;
    let mut addresses = Vec::from_iter(lines.iter().filter_map(|line| Some(frame(line)?.0)));
    // Inlined functions are printed as frames of their own.
    let is_full = addresses.len() >= MOST_PRINTED;
    addresses.dedup();
    let outer = &addresses[addresses.len() / 4..];
    is_full
        && (outer.len() < RECURSION
            || (1..=outer.len() / 2).any(|it| outer[it..] == outer[..outer.len() - it]))
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "at {:03x} {:03x}", self.fault, self.caller)
    }
}

/// The address and binary in any of the forms that `stack::frame_name` reads.
fn frame(line: &str) -> Option<(u64, &str)> {
    let line = line.trim();
    let (path, address) = if let Some((place, address)) = line.rsplit_once("[0x") {
        (place.split('(').next()?, address.strip_suffix(']')?)
    } else {
        let (number, rest) = line.split_once(' ')?;
        number.trim_start_matches('#').parse::<u32>().ok()?;
        let (before, rest) = rest.split_once("0x")?;
        let after = rest.rsplit_once('(').and_then(|(_, it)| Some(it.split_once("+0x")?.0));
        let path = Some(before.trim()).filter(|it| !it.is_empty()).or(after);
        (path.unwrap_or_default(), rest.split(' ').next()?)
    };
    Some((u64::from_str_radix(address, 16).ok()?, path.rsplit('/').next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(text: &str) -> Option<String> {
        Site::read(&Vec::from_iter(text.lines())).map(|it| format!("{} {it}", it.binary))
    }

    #[test]
    fn every_form_of_backtrace_gives_the_same_site() {
        let plain = "0  libLLVM.so 0x00007fe0610b8786 llvm::sys::PrintStackTrace(int) + 54\n\
            1  libc.so.6  0x00007fe05c05b050\n2  libc.so.6  0x00007fe05c15b111 memcpy + 1\n\
            3  libLLVM.so 0x00007fe061a2d887 llvm::f(int) + 519\n4  libLLVM.so 0x00007fe0617e61e8\n\
            5  libLLVM.so 0x00007fe0617e4680";
        let symbolized = " #0 0x00007f479d0b8786 llvm::sys::PrintStackTrace(int) (/l/libLLVM.so+0x4eb8786)\n\
            #1 0x00007f479805b050 (/lib/libc.so.6+0x3c050)\n#2 0x00007f479815b111 memcpy ./string/x.S:1:0\n\
            #3 0x00007f479da2d887 llvm::g() (/l/libLLVM.so+0x582d887)\n\
            #4 0x00007f479da2d887 llvm::f(int) (/l/libLLVM.so+0x582d887)\n\
            #5 0x00007f479d7e61e8 (/l/libLLVM.so+0x55e61e8)";
        let glibc = "/l/libLLVM.so(+0xe1)[0x7f0a74a710e1]\n/lib/libc.so.6(+0x3c050)[0x7f0a7005b050]\n\
            /l/libLLVM.so(_ZN4llvm1fEi+0x207)[0x7f0a74a71887]\n/l/libLLVM.so(+0x1e8)[0x7f0a74a701e8]";
        for text in [plain, symbolized, glibc] {
            assert_eq!(site(text).unwrap(), "libLLVM.so at 887 1e8");
        }
        let cycle =
            "6  libLLVM.so 0x00007fe061000010\n7  libLLVM.so 0x00007fe061000020\n".repeat(9);
        assert_eq!(site(&format!("{plain}\n{cycle}")), None);
    }
}
