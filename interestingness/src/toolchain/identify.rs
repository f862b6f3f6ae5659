//! Asks programs and file names which LLVM they are.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use crate::compilers::{Stamp, stamp};
use crate::{Error, PROBE_PATIENCE, Result, Tool, Toolchain, probe};

/// Anything smaller by the name of libLLVM is a linker script.
const SMALLEST_LIBRARY: u64 = 1 << 20;

/// The first question that the machine kept us from asking, and why.
static UNASKED: OnceLock<(String, String)> = OnceLock::new();

/// Fails once that has happened, since a toolchain then seems to lack a library or a version.
pub(crate) fn check_probes() -> Result<()> {
    UNASKED
        .get()
        .map_or(Ok(()), |(action, why)| Err(Error::io(action)(std::io::Error::other(&**why))))
}

/// The libLLVM that the dynamic loader gives `program`.
pub(super) fn loaded_library(program: &Path) -> Option<PathBuf> {
    loaded(program).into_iter().find(|it| is_library(it))?.canonicalize().ok()
}

/// A compiler, and the libraries that hold its code.
pub(crate) fn files_behind(program: PathBuf) -> Vec<PathBuf> {
    let is_proxy = Tool::of(&program) == Some(Tool::Rustc);
    let real = is_proxy.then(|| Toolchain::of_program(&program)?.tool("rustc")).flatten();
    let mut files = loaded(real.as_ref().unwrap_or(&program));
    files.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        ["libLLVM", "libMLIR", "libclang", "liblld", "librustc_driver"]
            .iter()
            .any(|it| name.starts_with(it))
    });
    files.into_iter().chain(real).chain([program]).collect()
}

fn loaded(program: &Path) -> Vec<PathBuf> {
    type Listings = HashMap<(PathBuf, Stamp), Vec<PathBuf>>;
    static KNOWN: LazyLock<Mutex<Listings>> = LazyLock::new(Mutex::default);
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(key) = program.canonicalize().ok().zip(stamp(program)) else {
        return ask_loader(program);
    };
    let listing = known().get(&key).cloned();
    listing.unwrap_or_else(|| {
        let listing = ask_loader(program);
        known().insert(key, listing.clone());
        listing
    })
}

fn ask_loader(program: &Path) -> Vec<PathBuf> {
    // The loader lists the libraries and exits, as for `ldd`. A static program just prints.
    let listing =
        stdout(Command::new(program).arg("--version").env("LD_TRACE_LOADED_OBJECTS", "1"));
    let path = |line: &[u8]| {
        let start = line.iter().position(|&byte| byte == b'/')?;
        let end = line.iter().rposition(|&byte| byte == b'(')?;
        Some(OsStr::from_bytes(line.get(start..end)?.trim_ascii()).into())
    };
    listing.unwrap_or_default().split(|&byte| byte == b'\n').filter_map(path).collect()
}

pub(super) fn library_in(folder: &Path) -> Option<PathBuf> {
    let paths = folder.read_dir().ok()?.flatten().map(|entry| entry.path());
    paths.filter(|path| is_library(path)).filter_map(|path| path.canonicalize().ok()).max()
}

/// True of `libLLVM-16.so.1` and `libLLVM.so.19.1`, but not of `libLLVMCore.so`.
fn is_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name.starts_with("libLLVM.so") || name.starts_with("libLLVM-") && name.contains(".so"))
        && path.metadata().is_ok_and(|file| file.len() >= SMALLEST_LIBRARY)
}

pub(super) fn version_in_name(library: &Path) -> Option<String> {
    let name = library.file_name()?.to_str()?;
    let digits = name.strip_prefix("libLLVM.so.").or(name.strip_prefix("libLLVM-"))?;
    let version = digits.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    Some(version.trim_end_matches('.').to_owned()).filter(|version| !version.is_empty())
}

pub(super) fn major_in_name(library: &Path) -> Option<u32> {
    version_in_name(library)?.split('.').next()?.parse().ok()
}

pub(super) fn version(program: &Path, is_rustc: bool) -> Option<String> {
    let banner = stdout(Command::new(program).arg(if is_rustc { "-vV" } else { "--version" }))?;
    let banner = String::from_utf8_lossy(&banner);
    let (_, rest) = banner.split_once("LLVM version").or(banner.split_once("clang version"))?;
    rest.trim_start_matches(':').split_whitespace().next().map(str::to_owned)
}

/// Also resolves rustup's proxy to the toolchain that it would run.
pub(super) fn sysroot(rustc: &Path) -> Option<PathBuf> {
    let printed = stdout(Command::new(rustc).args(["--print", "sysroot"]))?;
    Path::new(OsStr::from_bytes(printed.trim_ascii_end())).canonicalize().ok()
}

fn stdout(command: &mut Command) -> Option<Vec<u8>> {
    let answer = probe(command, PROBE_PATIENCE);
    if let Err(Error::Io { action, source }) = &answer {
        UNASKED.get_or_init(|| (action.clone(), source.to_string()));
    }
    Some(answer.ok()?.stdout)
}
