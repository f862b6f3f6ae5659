//! One build of LLVM: its tools, its library and its version.

mod discover;
mod identify;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use identify::{check_probes, files_behind};

/// The first release whose C API can run passes.
const OLDEST_LIBRARY: u32 = 13;
/// The programs that may tell which library and version a folder has, in the order we ask them.
const WITNESSES: [&str; 4] = ["opt", "llc", "clang", "llvm-as"];

/// Cheap to clone. What takes a process to find out is found out on first use.
#[derive(Clone, Debug)]
pub struct Toolchain(Arc<Parts>);

#[derive(Debug, Default)]
struct Parts {
    root: PathBuf,
    bin: Option<PathBuf>,
    /// What follows the name of each tool, such as `-19`.
    suffix: String,
    /// The program that the toolchain was found by.
    witness: Option<PathBuf>,
    is_rustc: bool,
    library: OnceLock<Option<PathBuf>>,
    version: OnceLock<Option<String>>,
}

impl Toolchain {
    /// The install or build folder, rustc's sysroot, or the library file if that is all there is.
    pub fn root(&self) -> &Path {
        &self.0.root
    }

    pub fn is_rustc(&self) -> bool {
        self.0.is_rustc
    }

    /// The path of a program such as `opt` or `llvm-dis`, if this toolchain has it.
    pub fn tool(&self, name: &str) -> Option<PathBuf> {
        if name == "rustc" {
            return self.0.witness.clone().filter(|_| self.0.is_rustc);
        }
        let bin = self.0.bin.as_ref()?;
        let paths = [bin.join(name), bin.join(format!("{name}{}", self.0.suffix))];
        let [plain, versioned] = paths.map(|path| path.is_file().then_some(path));
        // In a folder of its own the plain name is the same program. In /usr/bin it may not be.
        let is_same = |a: &PathBuf, b: &PathBuf| a.canonicalize().ok() == b.canonicalize().ok();
        match (plain, versioned) {
            (Some(plain), Some(versioned)) if !is_same(&plain, &versioned) => Some(versioned),
            (plain, versioned) => plain.or(versioned),
        }
    }

    /// The tool like mlir-opt that it was named by, or else its mlir-opt.
    pub fn mlir_opt(&self) -> Option<PathBuf> {
        let named = self.0.witness.iter().chain([&self.0.root]);
        let mut named = named.filter(|it| it.is_file() && crate::Tool::may_be_mlir_opt(it));
        named.next().cloned().or_else(|| self.tool("mlir-opt"))
    }

    /// The shared libLLVM, if there is one that we can run in-process.
    pub fn library(&self) -> Option<&Path> {
        // A static program, as musl's are by default, can load none.
        let library = self.any_library().filter(|_| !cfg!(target_feature = "crt-static"))?;
        identify::major_in_name(library)
            .is_none_or(|major| major >= OLDEST_LIBRARY)
            .then_some(library)
    }

    pub fn can_verify(&self) -> bool {
        self.library().is_some() || self.tool("opt").is_some()
    }

    pub fn major(&self) -> Option<u32> {
        let named = self.any_library().and_then(identify::major_in_name);
        named.or_else(|| self.version()?.split('.').next()?.parse().ok())
    }

    /// Such as `19.1.7` or `23.0.0git`.
    pub fn version(&self) -> Option<&str> {
        let ask = || match self.witness() {
            Some(program) => identify::version(&program, self.0.is_rustc),
            None => identify::version_in_name(self.any_library()?),
        };
        self.0.version.get_or_init(ask).as_deref()
    }

    fn any_library(&self) -> Option<&Path> {
        let find = || match self.witness() {
            // A static tool need not match a library that lies beside it.
            Some(program) => identify::loaded_library(&program),
            None => identify::library_in(&self.0.root.join("lib"))
                .or(identify::library_in(&self.0.root)),
        };
        self.0.library.get_or_init(find).as_deref()
    }

    fn witness(&self) -> Option<PathBuf> {
        self.0.witness.clone().or_else(|| WITNESSES.iter().find_map(|name| self.tool(name)))
    }
}

impl PartialEq for Toolchain {
    fn eq(&self, other: &Self) -> bool {
        (&self.0.root, self.0.is_rustc) == (&other.0.root, other.0.is_rustc)
            && self.tool("opt") == other.tool("opt")
    }
}

impl fmt::Display for Toolchain {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let owner = if self.0.is_rustc { "rustc's " } else { "" };
        let major = self.major().map(|major| format!(" {major}")).unwrap_or_default();
        write!(f, "{owner}LLVM{major} ({})", self.0.root.display())
    }
}
