//! What an invocation reads and writes, and where the candidate goes.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::{Argument, Invocation};
use crate::command::find_placeholder;
use crate::{PLACEHOLDER, Tool};

/// What ends a path inside a word, as in `-r=x.o,f,plx` or a line for `sh -c`.
const SEPARATORS: &[u8] = b"=,:;<|'\" ";
const NOWHERE: &str = "/dev/null";

impl Invocation {
    /// The arguments that are no flag and no flag's value.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.arguments.iter().filter(|it| it.is_file()).filter_map(Argument::value).map(Path::new)
    }

    pub fn output(&self) -> Option<&Path> {
        self.arguments.iter().rfind(|it| it.name() == "o")?.value().map(Path::new)
    }

    /// Every existing file that it names, but for its output.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let read = self.arguments.iter().filter(|it| it.name() != "o").filter_map(Argument::value);
        let words = self.start.argv.iter().map(OsString::as_os_str).chain(read);
        let paths = words.map(OsStr::as_bytes).flat_map(|word| {
            word.split(|byte| SEPARATORS.contains(byte) || *byte == b'@').chain([word])
        });
        paths
            .map(|it| self.folder().join(OsStr::from_bytes(it)))
            .filter(|it| it.is_file())
            .collect()
    }

    /// Whether the module or code that opt or llc makes can go to stdout.
    pub fn prints_product(&self) -> bool {
        self.output().is_none_or(|it| it == "-") && !self.has("disable-output")
    }

    /// Whether the product is thrown away.
    pub fn is_quiet(&self) -> bool {
        self.output().is_some_and(|it| it == NOWHERE) || self.has("disable-output")
    }

    /// Only the flags: no input, and no `-o`.
    pub fn without_files(&self) -> Self {
        let is_input = |it: &Argument| it.is_candidate() || it.is_file() && it.text() == Some("-");
        let flags = self.arguments.iter().filter(|it| !is_input(it) && it.name() != "o");
        self.with_arguments(flags.cloned())
    }

    /// These flags of opt or llc on a candidate, with the product going to `output`.
    pub fn on_candidate(&self, output: &str) -> Self {
        let goes_there_unasked = self.tool == Some(Tool::Opt) && output == "-";
        match self.without_files().and([PLACEHOLDER]) {
            reading if goes_there_unasked || self.has("disable-output") => reading,
            reading => reading.and(["-o", output]),
        }
    }

    /// These flags of opt or llc on a candidate, with no product.
    pub fn on_candidate_quietly(&self) -> Self {
        match self.tool {
            Some(Tool::Opt) => self.without_files().and([PLACEHOLDER]).with("-disable-output"),
            _ => self.on_candidate(NOWHERE),
        }
    }

    /// The candidate replaces `{}`, or else each mention of `input`, or else goes last.
    pub fn with_candidate_for(&self, input: &Path) -> Self {
        if self.names_candidate() {
            return self.clone();
        }
        let is_input = |word: &[u8]| {
            let word = Path::new(OsStr::from_bytes(word));
            let is_same = || same_file::is_same_file(self.folder().join(word), input);
            // Comparing opens the files, and a pipe would wait.
            word == input
                || input.is_file()
                    && self.folder().join(word).is_file()
                    && is_same().is_ok_and(|it| it)
        };
        let mut edited = self.clone();
        for argument in edited.arguments.iter_mut().filter(|it| it.name() != "o") {
            let Some(value) = argument.value().map(OsStr::as_bytes) else { continue };
            let is_path = |piece: &[u8]| piece.contains(&b'.') || piece.contains(&b'/');
            if is_input(value) && (argument.is_file() || is_path(value)) {
                argument.set_value(PLACEHOLDER);
                continue;
            }
            // In `-o x` inside a line for a shell, the path is still an output.
            let (mut filled, mut previous) = (Vec::new(), &b""[..]);
            for piece in value.split_inclusive(|byte| SEPARATORS.contains(byte)) {
                let ends = piece.last().is_some_and(|byte| SEPARATORS.contains(byte));
                let (path, end) = piece.split_at(piece.len() - usize::from(ends));
                let replaces = is_path(path) && previous != b"-o" && is_input(path);
                filled.extend([if replaces { PLACEHOLDER.as_bytes() } else { path }, end].concat());
                previous = path;
            }
            argument.set_value(OsString::from_vec(filled));
        }
        if edited.names_candidate() && !edited.is_opt_or_llc() {
            return edited;
        }
        // A flag unknown to us may have been taken to have the input as its value.
        Self::parse(&edited.command()).reading_candidate()
    }

    /// MLIR prints `cse{}` for a pass with no options, which is not the candidate's placeholder.
    pub fn without_empty_options(&self) -> Self {
        let (mut edited, is_mlir_opt) = (self.clone(), self.tool == Some(Tool::MlirOpt));
        for argument in &mut edited.arguments {
            let is_pass = is_mlir_opt && !argument.is_file();
            let text = argument.text().filter(|it| *it != PLACEHOLDER && it.contains(PLACEHOLDER));
            if let Some(text) = text.filter(|_| is_pass || argument.name() == "pass-pipeline") {
                argument.set_value(text.replace("={}", "={ }").replace(PLACEHOLDER, ""));
            }
        }
        edited
    }

    /// Makes sure that the candidate is an input: in place of `-`, or else last.
    pub fn reading_candidate(mut self) -> Self {
        if !self.arguments.iter().any(Argument::is_candidate) {
            match self.arguments.iter_mut().find(|it| it.is_file() && it.text() == Some("-")) {
                Some(stdin) => stdin.set_value(PLACEHOLDER),
                None => self.arguments.push(Argument::file(PLACEHOLDER)),
            }
        }
        self
    }

    fn names_candidate(&self) -> bool {
        self.command().argv.iter().any(|word| find_placeholder(word.as_bytes()).is_some())
    }

    /// Changed so that a compiler or linker writes no file.
    pub fn writing_nothing(&self) -> Self {
        let mut edited = self.clone();
        if self.tool.is_none_or(|tool| tool == Tool::Rustc) {
            return edited;
        }
        let outputs = edited.arguments.iter_mut().filter(|it| it.name() == "o");
        outputs.filter(|it| it.text() != Some("-")).for_each(|it| it.set_value(NOWHERE));
        // opt writes to stdout unless it is told otherwise.
        match self.output().is_none() && self.tool != Some(Tool::Opt) {
            true => edited.and(["-o", NOWHERE]),
            false => edited,
        }
    }

    /// Points the output file into `scratch`, and returns it if there is one. If it is `wanted`, a
    /// compiler's product goes there wherever it went before.
    pub(crate) fn redirect_output(&mut self, scratch: &Path, wanted: bool) -> Option<PathBuf> {
        let is_compiler = self.tool.is_some_and(|tool| tool != Tool::Rustc);
        let mut output = None;
        for argument in self.arguments.iter_mut().filter(|it| it.name() == "o") {
            let Some(target) = argument.value().map(Path::new) else { continue };
            let is_file = target != "-" && !target.starts_with("/dev");
            // `set -o pipefail` and `grep -o x` name no file, and only a compiler surely writes one.
            let is_output = is_compiler || target.extension().is_some() || target.exists();
            if is_file && is_output || wanted && is_compiler {
                let ending = target.extension().unwrap_or_default();
                let path = scratch.join("output").with_extension(ending);
                argument.set_value(output.insert(path));
            }
        }
        // Left alone, clang and lld write into the caller's folder.
        if is_compiler && !self.has("o") && (wanted || !self.is_opt_or_llc()) {
            *self = self.and(["-o".as_ref(), output.insert(scratch.join("output")).as_os_str()]);
        }
        output
    }
}
