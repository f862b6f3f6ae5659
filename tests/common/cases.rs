//! Paths of LLVM's tools and of the real bugs that tests run on.

// Each test program uses its own share of this module.
#![allow(dead_code)]

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A program of Debian's LLVM `major`, such as `opt` or `clang`.
pub fn llvm_tool(major: u32, name: &str) -> PathBuf {
    let path = Path::new(&format!("/usr/lib/llvm-{major}/bin")).join(name);
    let package = if name.starts_with("clang") { "clang" } else { "llvm" };
    assert!(path.exists(), "this test needs {}: install {package}-{major}", path.display());
    path
}

/// The same, as a word of a command.
pub fn tool(major: u32, name: &str) -> String {
    llvm_tool(major, name).display().to_string()
}

pub fn examples() -> PathBuf {
    // The inner crates use this module too.
    let mut folders =
        Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|up| up.join("examples"));
    folders.find(|folder| folder.is_dir()).expect("the checkout has an examples folder")
}

/// The IR of one example.
pub fn example(name: &str) -> PathBuf {
    examples().join(name).join("input.ll")
}

/// Every case in the folder that `$LLWHITTLE_CASES` names.
pub fn shared_cases() -> Vec<Case> {
    let root = std::env::var_os("LLWHITTLE_CASES").expect("set LLWHITTLE_CASES to a case folder");
    cases_in(Path::new(&root))
}

pub fn cases_in(root: &Path) -> Vec<Case> {
    let entries = root.read_dir().unwrap_or_else(|error| panic!("{}: {error}", root.display()));
    let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    folders.retain(|folder| folder.join("case.json").exists());
    folders.sort();
    assert!(!folders.is_empty(), "{} holds no cases", root.display());
    folders.iter().map(|folder| Case::load(folder)).collect()
}

/// A folder with a `case.json`, as `examples/README.md` describes it.
#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub folder: PathBuf,
    pub llvm: u32,
    pub spec: serde_json::Value,
}

impl Case {
    pub fn example(name: &str) -> Self {
        Self::load(&examples().join(name))
    }

    pub fn load(folder: &Path) -> Self {
        let json = std::fs::read(folder.join("case.json")).unwrap();
        let spec: serde_json::Value = serde_json::from_slice(&json).unwrap();
        Self {
            name: folder.file_name().unwrap().to_string_lossy().into_owned(),
            folder: folder.to_owned(),
            llvm: spec["llvm"].as_u64().unwrap().try_into().unwrap(),
            spec,
        }
    }

    /// The failing command without its input, with the full path of the tool.
    pub fn command(&self) -> Vec<OsString> {
        let mut words = self.spec["command"].as_array().unwrap().iter().flat_map(|w| w.as_str());
        let tool = llvm_tool(self.llvm, words.next().unwrap());
        [tool.into()].into_iter().chain(words.map(OsString::from)).collect()
    }

    /// The IR, unpacked if it is stored as `.xz`.
    pub fn input(&self) -> Vec<u8> {
        let name = if self.spec["command"][0] == "mlir-opt" { "input.mlir" } else { "input.ll" };
        let packed = self.folder.join(format!("{name}.xz"));
        if !packed.exists() {
            return std::fs::read(self.folder.join(name)).unwrap();
        }
        let unpacked = Command::new("xz").arg("-dc").arg(&packed).output().expect("install xz");
        assert!(unpacked.status.success(), "xz cannot unpack {}", packed.display());
        unpacked.stdout
    }
}
