//! Finds toolchains: by a program, by `--llvm`, or wherever they are usually installed.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::{Parts, Toolchain, WITNESSES, identify};
use crate::command::search_path;
use crate::{Error, Result, Tool, find_program};

/// Folders that hold install folders, and how the names of those begin.
const HOMES: [(&str, &str); 7] = [
    ("/usr/lib", "llvm"),
    ("/usr/lib64", "llvm"),
    ("/usr/lib/llvm", ""),
    ("/usr/local", "llvm"),
    ("/opt", "llvm"),
    ("/opt", "rocm"),
    ("/home/linuxbrew/.linuxbrew/opt", "llvm"),
];
/// Variables that name an install folder.
const PREFIX_VARIABLES: [&str; 2] = ["CONDA_PREFIX", "ROCM_PATH"];

impl Toolchain {
    /// Reads `--llvm`: a major version, `rustc`, an install or build folder, a tool or a library.
    pub fn find(spec: &OsStr) -> Result<Self> {
        let path = Path::new(spec);
        let missing = |why: String| Error::NoLlvm(format!("--llvm {}: {why}", path.display()));
        if spec == "rustc" {
            Self::rustc().ok_or_else(|| missing("there is no rustc on PATH".into()))
        } else if let Some(major) = spec.to_str().and_then(|text| text.parse::<u32>().ok()) {
            Self::each_installed().find(|found| found.major() == Some(major)).ok_or_else(|| {
                let known: Vec<_> =
                    Self::each_installed().map(|found| format!("\n  {found}")).collect();
                let known = if known.is_empty() { " none".to_owned() } else { known.concat() };
                missing(format!("that version is not installed; give its folder. Found:{known}"))
            })
        } else if path.is_dir() {
            let why = "the folder has no opt, llc, clang or libLLVM, nor have its bin and lib";
            Self::in_folder(path).ok_or_else(|| missing(why.into()))
        } else if let Some(toolchain) = Self::of_program(path) {
            Ok(toolchain)
        } else {
            let why = "no such file; give a major version, `rustc`, a folder or a libLLVM";
            let root = path.canonicalize().map_err(|_| missing(why.into()))?;
            let library = OnceLock::from(Some(root.clone()));
            Ok(Self(Arc::new(Parts { root, library, ..Parts::default() })))
        }
    }

    /// The one on `PATH`, the others from newest to oldest, and rustc's.
    pub fn installed() -> Vec<Self> {
        Self::each_installed().collect()
    }

    /// The same, looking no further than the caller does.
    pub fn each_installed() -> impl Iterator<Item = Self> {
        let on_path = std::iter::once_with(|| {
            WITNESSES.iter().find_map(|name| Self::of_program(Path::new(name)))
        });
        let others = std::iter::once_with(|| {
            let mut found: Vec<Self> =
                prefixes().iter().filter_map(|root| Self::in_folder(root)).collect();
            found.extend(versioned_tools().iter().filter_map(|tool| Self::of_program(tool)));
            let mut distinct: Vec<Self> = found.into_iter().filter(first_time()).collect();
            distinct.sort_by_cached_key(|toolchain| Reverse(toolchain.major()));
            distinct
        });
        let rustc = std::iter::once_with(Self::rustc);
        on_path.flatten().chain(others.flatten()).chain(rustc.flatten()).filter(first_time())
    }

    /// The toolchain of opt, llc, clang, rustc or an `llvm-` tool. A bare name is found on `PATH`.
    pub fn of_program(program: &Path) -> Option<Self> {
        let program = find_program(program.as_os_str()).ok()?;
        if Tool::of(&program) == Some(Tool::Rustc) {
            return Self::of_sysroot(identify::sysroot(&program)?);
        }
        // Debian's /usr/bin/opt-19 leads to its folder. A link to ccache leads nowhere useful.
        let real = program.canonicalize().ok()?;
        let name = real.file_name()?.to_str()?;
        let is_llvms = name.starts_with("llvm") || name.starts_with("mlir-") || name == "lli";
        if Tool::of(&real).is_none() && !is_llvms {
            return None;
        }
        let bin = real.parent()?;
        let root = if bin.ends_with("bin") { bin.parent()? } else { bin };
        let version = name.rsplit_once('-').filter(|(_, end)| end.parse::<u32>().is_ok());
        Some(Self(Arc::new(Parts {
            root: root.to_owned(),
            bin: Some(bin.to_owned()),
            suffix: version.map(|(_, major)| format!("-{major}")).unwrap_or_default(),
            witness: Some(program),
            ..Parts::default()
        })))
    }

    /// The LLVM inside the rustc on `PATH`.
    pub fn rustc() -> Option<Self> {
        Self::of_program(Path::new("rustc"))
    }

    /// The LLVM that a sysroot's rustc loads. A distribution's sysroot is `/usr`, where the opt or
    /// clang that [`Self::find`] would go by belongs to any other LLVM.
    pub fn of_sysroot(root: PathBuf) -> Option<Self> {
        // rustup's llvm-tools component puts opt and llc here.
        let targets = entries(&root.join("lib/rustlib"), "");
        let bin =
            targets.iter().map(|target| target.join("bin")).find(|bin| bin.join("llc").is_file());
        let witness = Some(root.join("bin/rustc")).filter(|rustc| rustc.is_file())?;
        let parts = Parts { root, bin, witness: Some(witness), is_rustc: true, ..Parts::default() };
        Some(Self(Arc::new(parts)))
    }

    fn in_folder(folder: &Path) -> Option<Self> {
        let folder = folder.canonicalize().ok()?;
        // The last two are where ROCm keeps its LLVM.
        let bins = ["bin", ".", "llvm/bin", "lib/llvm/bin"].map(|bin| folder.join(bin));
        let has_tools = |bin: &&PathBuf| WITNESSES.iter().any(|name| bin.join(name).is_file());
        let Some(bin) = bins.iter().find(has_tools).and_then(|bin| bin.canonicalize().ok()) else {
            let bare = || Self(Arc::new(Parts { root: folder.clone(), ..Parts::default() }));
            return Self::of_sysroot(folder.clone())
                .or_else(|| Some(bare()).filter(|t| t.library().is_some()));
        };
        let root = bin.parent().filter(|_| bin.ends_with("bin")).unwrap_or(&bin).to_owned();
        Some(Self(Arc::new(Parts { root, bin: Some(bin), ..Parts::default() })))
    }
}

fn first_time() -> impl FnMut(&Toolchain) -> bool {
    let mut seen = Vec::new();
    move |toolchain| {
        let is_new = !seen.contains(toolchain);
        seen.extend(is_new.then(|| toolchain.clone()));
        is_new
    }
}

fn prefixes() -> Vec<PathBuf> {
    let named = PREFIX_VARIABLES.iter().filter_map(std::env::var_os).map(PathBuf::from);
    named.chain(HOMES.iter().flat_map(|(home, start)| entries(Path::new(home), start))).collect()
}

/// Every `opt` and `opt-N` on `PATH`.
fn versioned_tools() -> Vec<PathBuf> {
    let mut tools: Vec<PathBuf> =
        search_path().iter().flat_map(|folder| entries(folder, "opt")).collect();
    tools.retain(|tool| {
        let name = tool.file_name().unwrap_or_default().to_string_lossy();
        name == "opt" || name.strip_prefix("opt-").is_some_and(|end| end.parse::<u32>().is_ok())
    });
    tools
}

/// What is in `folder` with a name that begins with `start`, in order.
fn entries(folder: &Path, start: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    let matching =
        all.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
    let mut paths: Vec<PathBuf> = matching.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
