//! The processors whose code can be run: this one, and those that qemu-user emulates.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;

use interestingness::{Command, Options, PROBE_PATIENCE, Toolchain, find_program};
use regex::bytes::Regex;

use crate::case::Context;
use crate::trouble::{Explain, Result};

/// One little-endian processor under Linux.
#[derive(Debug, PartialEq)]
pub struct Machine {
    /// As qemu and Rust call it.
    pub name: &'static str,
    pub word_bits: u32,
    /// Inline assembly that takes a system call's number and three arguments.
    pub system_call: &'static str,
    /// The numbers of `read`, `write`, `openat` and `exit_group`.
    pub numbers: [u32; 4],
}

const GENERIC_NUMBERS: [u32; 4] = [63, 64, 56, 94];
const ECALL: &str = r#""ecall", "={x10},{x17},{x10},{x11},{x12},~{memory}""#;

static X86_64: Machine = Machine {
    name: "x86_64",
    word_bits: 64,
    system_call: r#""syscall", "={rax},{rax},{rdi},{rsi},{rdx},~{rcx},~{r11},~{memory}""#,
    numbers: [0, 1, 257, 231],
};
static AARCH64: Machine = Machine {
    name: "aarch64",
    word_bits: 64,
    system_call: r#""svc 0", "={x0},{x8},{x0},{x1},{x2},~{memory}""#,
    numbers: GENERIC_NUMBERS,
};
/// Thumb keeps its frame pointer in r7, where the number has to go.
static ARM: Machine = Machine {
    name: "arm",
    word_bits: 32,
    system_call: r#""mov r12, r7\0Amov r7, r3\0Asvc 0\0Amov r7, r12", "={r0},{r3},{r0},{r1},{r2},~{r12},~{memory}""#,
    numbers: [3, 4, 322, 248],
};
static RISCV32: Machine =
    Machine { name: "riscv32", word_bits: 32, system_call: ECALL, numbers: GENERIC_NUMBERS };
static RISCV64: Machine =
    Machine { name: "riscv64", word_bits: 64, system_call: ECALL, numbers: GENERIC_NUMBERS };

/// Parts of a triple whose objects are not ELF, or whose pointers are narrower than its registers.
const OTHER_SYSTEMS: &str =
    "apple darwin macos ios windows win32 mingw cygwin uefi macho coff x32 ilp32";
const SHORTEST_VECTOR_BITS: u32 = 128;

impl Machine {
    /// No triple means this machine.
    pub fn of(triple: Option<&str>) -> Option<&'static Self> {
        let triple = triple.filter(|it| !it.is_empty()).unwrap_or(std::env::consts::ARCH);
        let (arch, system) = triple.split_once('-').unwrap_or((triple, ""));
        if OTHER_SYSTEMS.split(' ').any(|it| system.contains(it)) {
            return None;
        }
        let is_arm = ["armv", "thumbv"].iter().any(|it| arch.starts_with(it));
        match arch {
            "x86_64" | "amd64" => Some(&X86_64),
            "aarch64" | "arm64" => Some(&AARCH64),
            "arm" | "thumb" => Some(&ARM),
            "riscv32" => Some(&RISCV32),
            "riscv64" => Some(&RISCV64),
            _ => (is_arm && !arch.ends_with("eb")).then_some(&ARM),
        }
    }

    pub fn is_host(&self) -> bool {
        self.name == std::env::consts::ARCH
    }

    pub fn is_arm(&self) -> bool {
        *self == ARM
    }

    /// The plain name of the linker, and its flags. This machine's C library has exact maths, and
    /// its loader sets up the thread pointer that a stack protector reads.
    pub fn link_command(&self) -> (&'static str, &'static [&'static str]) {
        match self.is_host() {
            true => ("cc", &["-no-pie", "-nostartfiles", "-Wl,--no-as-needed", "-lm"]),
            false => ("ld.lld", &["-static"]),
        }
    }

    pub fn emulator_name(&self) -> Option<String> {
        (!self.is_host()).then(|| format!("qemu-{}", self.name))
    }
}

/// What links a machine's code and runs it.
#[derive(Debug)]
pub struct Tools {
    pub machine: &'static Machine,
    pub linker: PathBuf,
    pub emulator: Option<PathBuf>,
    /// qemu 8.2 was the first with a RISC-V processor that has every extension.
    has_max_processor: bool,
}

impl Tools {
    pub fn find(machine: &'static Machine, cx: &Context) -> Result<Self> {
        let on_path = |name: &str| find_program(name.as_ref()).ok();
        let Some(qemu) = machine.emulator_name() else {
            let linker = on_path("cc")
                .context("running a backend's code needs cc: install the package gcc")?;
            return Ok(Self { machine, linker, emulator: None, has_max_processor: false });
        };
        let needs = format!("running {} code needs", machine.name);
        // An older lld does not know a newer LLVM's relocations.
        let with_lld = Toolchain::each_installed().filter(|it| it.tool("ld.lld").is_some());
        let linker = with_lld.max_by_key(Toolchain::major).and_then(|it| it.tool("ld.lld"));
        let linker = linker.or_else(|| on_path("ld.lld"));
        let linker = linker.with_context(|| format!("{needs} ld.lld: install the package lld"))?;
        let emulator = on_path(&qemu).or_else(|| on_path(&format!("{qemu}-static")));
        let emulator =
            emulator.with_context(|| format!("{needs} {qemu}: install the package qemu-user"))?;
        let asking = Command::new([emulator.as_os_str(), "-cpu".as_ref(), "help".as_ref()]);
        let listed = cx.exec(&asking, &Options::timeout(PROBE_PATIENCE))?.printed();
        let has_max_processor = listed.split_whitespace().any(|it| it == "max");
        Ok(Self { machine, linker, emulator: Some(emulator), has_max_processor })
    }

    /// The emulator's flags for `object`, which is the code of `module`. `None` if that code counts
    /// on a length of vectors that it would not get.
    pub fn emulator_flags(&self, module: &[u8], object: &[u8]) -> Option<Vec<OsString>> {
        let is_riscv = self.machine.name.starts_with("riscv");
        let bits = vector_bits(module, object, if is_riscv { 64 } else { 128 })?;
        let processor = match self.machine.name {
            _ if self.emulator.is_none() => return (bits == SHORTEST_VECTOR_BITS).then(Vec::new),
            "aarch64" => format!("max,sve-default-vector-length={}", bits / 8),
            _ if is_riscv && self.has_max_processor => format!("max,vlen={bits}"),
            _ if is_riscv => {
                format!("rv{},v=true,vext_spec=v1.0,Zfh=true,vlen={bits}", self.machine.word_bits)
            }
            _ => "max".into(),
        };
        Some(vec!["-cpu".into(), processor.into()])
    }
}

/// The shortest vector registers that all of the code allows. A unit of `vscale` has `unit` bits.
fn vector_bits(module: &[u8], object: &[u8], unit: u32) -> Option<u32> {
    static RANGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"vscale_range\((\d+)(?:, *(\d+))?\)").expect("it is fixed"));
    static EXTENSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[+_]zvl(\d+)b").expect("it is fixed"));
    let number = |it: Option<regex::bytes::Match>| -> Option<u32> {
        str::from_utf8(it?.as_bytes()).ok()?.parse().ok()
    };
    let (mut least, mut most) = (SHORTEST_VECTOR_BITS, u32::MAX);
    for range in RANGE.captures_iter(module) {
        let low = number(range.get(1))?;
        least = least.max(low.saturating_mul(unit));
        // A maximum of 0 is none.
        if let high @ 1.. = number(range.get(2)).unwrap_or(low) {
            most = most.min(high.saturating_mul(unit));
        }
    }
    let named = [module, object].into_iter().flat_map(|it| EXTENSION.captures_iter(it));
    let least = named.filter_map(|it| number(it.get(1))).fold(least, u32::max);
    (least <= most).then_some(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_little_endian_elf_is_run() {
        for (triple, name) in [
            ("aarch64-unknown-linux-gnu", Some("aarch64")),
            ("thumbv7m-none-eabi", Some("arm")),
            ("riscv32", Some("riscv32")),
            ("arm64-apple-macosx14.0.0", None),
            ("armv7eb-linux-gnueabi", None),
            ("aarch64_be-linux-gnu", None),
            ("x86_64-linux-gnux32", None),
            ("amdgcn-amd-amdhsa", None),
        ] {
            assert_eq!(Machine::of(Some(triple)).map(|it| it.name), name, "{triple}");
        }
    }

    #[test]
    fn vectors_are_as_long_as_the_code_assumes() {
        assert_eq!(vector_bits(b"vscale_range(1,16)", b"", 128), Some(128));
        assert_eq!(vector_bits(b"vscale_range(4,4)", b"", 128), Some(512));
        assert_eq!(vector_bits(b"\"+zvl64b,-zvl1024b\"", b"rv64i_zvl256b1p0", 64), Some(256));
        assert_eq!(vector_bits(b"vscale_range(1) vscale_range(2,0)", b"", 128), None);
    }
}
