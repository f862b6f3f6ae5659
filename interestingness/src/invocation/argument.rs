//! How each tool groups its words into flags, their values, and files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::{PLACEHOLDER, Tool};

/// A flag with its value, or a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// As they were written.
    pub(super) words: Vec<OsString>,
    name: String,
    /// Where the value begins in the last word.
    value_at: Option<usize>,
}

/// What must be known of a tool's flags to find its files. Each is a list of names.
struct Syntax {
    /// Take the next word, even one that begins with a dash.
    valued: &'static str,
    /// Letters that take the rest of their word.
    prefixes: &'static str,
    /// If `None`, no other flag takes the next word. Otherwise these do not, and the others do
    /// unless it looks like an input.
    switches: Option<&'static str>,
}

const OPT_AND_LLC: Syntax = Syntax {
    valued: "o O p x passes mtriple march mcpu mattr filetype load load-pass-plugin run-pass \
             start-before start-after stop-before stop-after relocation-model code-model \
             thin-link-bitcode-file summary-file opt-bisect-print-ir-path print-on-crash-path",
    prefixes: "O",
    switches: Some(
        "S f disable-output disable-verify verify-each verify-machineinstrs debug-pass-manager \
         global-isel fast-isel",
    ),
};
const CLANG: Syntax = Syntax {
    valued: "o x I D U L l B F T e u z arch target include imacros isystem iquote idirafter \
             isysroot iprefix ivfsoverlay include-pch sysroot resource-dir MF MT MQ MJ mllvm \
             Xclang Xlinker Xassembler Xpreprocessor Xarch_host Xarch_device Xoffload-linker \
             framework param config serialize-diagnostics",
    prefixes: "oxIDULlO",
    switches: None,
};
const CC1: Syntax = Syntax {
    valued: "o x I D U MT mllvm target-feature aux-target-feature main-file-name include \
             mlink-builtin-bitcode mlink-bitcode-file fopenmp-host-ir-file-path dumpdir",
    prefixes: "xIDUO",
    switches: Some(
        "S E emit-obj emit-llvm emit-llvm-bc emit-llvm-uselists emit-codegen-only fsyntax-only \
         disable-free disable-llvm-passes disable-llvm-verifier fcolor-diagnostics",
    ),
};
const RUSTC: Syntax = Syntax {
    valued: "o C Z L l A W D F codegen cfg check-cfg crate-type crate-name edition emit print \
             out-dir target extern sysroot error-format json color cap-lints remap-path-prefix \
             allow warn deny forbid force-warn diagnostic-width",
    prefixes: "oCZLlAWDF",
    switches: None,
};
const LINKER: Syntax = Syntax {
    valued: "o L l m z e u T O h R y output entry soname rpath rpath-link dynamic-linker plugin \
             plugin-opt mllvm script version-script sysroot Map flavor arch undefined wrap \
             dependency-file reproduce out-implib thinlto-cache-dir opt-remarks-filename library \
             library-path load-pass-plugin just-symbols",
    prefixes: "oO",
    switches: None,
};
const MLIR_OPT: Syntax = Syntax {
    valued: "o p pass-pipeline load-pass-plugin load-dialect-plugin irdl-file mlir-debug-counter \
             mlir-pass-pipeline-crash-reproducer mlir-generate-reproducer mlir-print-ir-before \
             mlir-print-ir-after mlir-print-ir-tree-dir log-actions-to profile-actions-to \
             mlir-elide-elementsattrs-if-larger mlir-elide-resource-strings-if-larger",
    prefixes: "",
    // A pass takes its options only after `=`.
    switches: None,
};
/// Most programs that write a file take `-o`.
const UNKNOWN: Syntax = Syntax { valued: "o", prefixes: "", switches: None };

const INPUT_ENDINGS: &str = "ll bc mir c cc cpp cxx c++ C cu hip cl m mm i ii cui hipi cppm s S";

/// Whether a list of names, as the tables here are written, holds `name`.
pub(super) fn lists(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|it| it == name)
}

impl Argument {
    pub(super) fn group(tool: Option<Tool>, words: &[OsString]) -> Vec<Self> {
        let syntax = match tool {
            Some(Tool::Opt | Tool::Llc) => &OPT_AND_LLC,
            Some(Tool::Clang) => &CLANG,
            Some(Tool::Cc1) => &CC1,
            Some(Tool::Rustc) => &RUSTC,
            Some(Tool::Linker) => &LINKER,
            Some(Tool::MlirOpt) => &MLIR_OPT,
            None => &UNKNOWN,
        };
        let (mut words, mut arguments) = (words.iter().peekable(), Vec::new());
        while let Some(word) = words.next() {
            let mut argument = Self::of_word(syntax, word);
            let takes = |next: &&OsString| {
                let is_unknown = syntax.switches.is_some_and(|it| !lists(it, &argument.name));
                argument.value_at.is_none()
                    && (lists(syntax.valued, &argument.name) || is_unknown && may_be_value(next))
            };
            if let Some(value) = words.next_if(takes) {
                argument.words.push(value.clone());
                argument.value_at = Some(0);
            }
            arguments.push(argument.under_main_name(tool));
        }
        arguments
    }

    fn of_word(syntax: &Syntax, word: &OsString) -> Self {
        let bytes = word.as_bytes();
        let dashes = bytes.iter().take(2).take_while(|byte| **byte == b'-').count();
        if dashes == 0 || dashes == bytes.len() {
            return Self::file(word);
        }
        let flag = &bytes[dashes..];
        let end = flag.iter().position(|byte| *byte == b'=');
        let name = String::from_utf8_lossy(&flag[..end.unwrap_or(flag.len())]).into_owned();
        let is_prefixed = match flag[0] {
            _ if lists(syntax.valued, &name) || !syntax.prefixes.as_bytes().contains(&flag[0]) => {
                false
            }
            b'O' => {
                ["Os", "Oz", "Og", "Ofast"].contains(&&*name) || name[1..].parse::<u8>().is_ok()
            }
            // Beside `-ofoo.o` there are flags such as `-object` and `-opt-record-file`.
            b'o' if dashes == 1 && name.len() > 1 => {
                let is_flag = ["obj", "omagic", "opt-", "order_", "offload", "oformat"];
                end.is_none() && !is_flag.iter().any(|start| name.starts_with(start))
            }
            _ => dashes == 1 && flag.len() > 1,
        };
        let (name, value_at) = match is_prefixed {
            true => (name[..1].to_owned(), Some(dashes + 1)),
            false => (name, end.map(|end| dashes + end + 1)),
        };
        Self { words: vec![word.clone()], name, value_at }
    }

    /// One name for each flag. rustc's `-C opt_level=3` becomes `Copt-level`, with the value `3`.
    fn under_main_name(mut self, tool: Option<Tool>) -> Self {
        match (tool, &*self.name) {
            (Some(Tool::Opt), "p") => self.name = "passes".into(),
            (Some(Tool::MlirOpt), "p") => self.name = "pass-pipeline".into(),
            (Some(Tool::Linker | Tool::Clang), "output") => self.name = "o".into(),
            (Some(Tool::Rustc), "C" | "codegen" | "Z") => {
                let option = self.value().unwrap_or_default().as_bytes();
                let end = option.iter().position(|byte| *byte == b'=');
                let name = String::from_utf8_lossy(&option[..end.unwrap_or(option.len())]);
                let family = if self.name == "Z" { 'Z' } else { 'C' };
                self.name = format!("{family}{}", name.replace('_', "-"));
                self.value_at = self.value_at.zip(end).map(|(start, end)| start + end + 1);
            }
            _ => {}
        }
        self
    }

    pub fn file(path: impl AsRef<OsStr>) -> Self {
        Self { words: vec![path.as_ref().to_owned()], name: String::new(), value_at: Some(0) }
    }

    /// Without dashes, and empty for a file. `-O2` is `O`, with the value `2`.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_file(&self) -> bool {
        self.name.is_empty()
    }

    pub fn is_candidate(&self) -> bool {
        self.is_file() && self.words[0] == PLACEHOLDER
    }

    pub fn words(&self) -> &[OsString] {
        &self.words
    }

    /// A flag's value, or a file's path.
    pub fn value(&self) -> Option<&OsStr> {
        Some(OsStr::from_bytes(&self.words.last()?.as_bytes()[self.value_at?..]))
    }

    pub fn text(&self) -> Option<&str> {
        self.value()?.to_str()
    }

    /// Keeps the flag's spelling. Does nothing to a flag that has no value.
    pub fn set_value(&mut self, value: impl AsRef<OsStr>) {
        if let (Some(word), Some(at)) = (self.words.last_mut(), self.value_at) {
            *word =
                [OsStr::from_bytes(&word.as_bytes()[..at]), value.as_ref()].into_iter().collect();
        }
    }

    /// As one word, which is how opt, llc and libLLVM also take it.
    pub fn joined(&self) -> OsString {
        self.words.join("=".as_ref())
    }
}

fn may_be_value(word: &OsStr) -> bool {
    let ending = Path::new(word).extension().and_then(OsStr::to_str);
    !matches!(word.as_bytes(), [b'-' | b'@', ..])
        && word != PLACEHOLDER
        && !ending.is_some_and(|it| lists(INPUT_ENDINGS, it))
}
