//! A process to start, as plain words. [`crate::Invocation`] knows what they mean.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::{Error, Format, Result, Tool};

/// Stands for the candidate's path in a command.
pub const PLACEHOLDER: &str = "{}";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    pub argv: Vec<OsString>,
    /// The caller's folder if `None`.
    pub cwd: Option<PathBuf>,
    /// Added to the caller's environment.
    pub env: Vec<(OsString, OsString)>,
    /// What its candidates are, where their bytes do not tell.
    pub reads: Option<Format>,
}

impl Command {
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn in_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cwd = Some(folder.into());
        self
    }

    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// That of a `candidate` for this command.
    pub fn format_of(&self, candidate: &[u8]) -> Format {
        self.reads.unwrap_or(Format::Text).of_derived(candidate)
    }

    pub fn program(&self) -> &Path {
        self.argv.first().map_or(Path::new(""), Path::new)
    }

    /// The tool that the first word names. An [`crate::Invocation`] also sees through wrappers.
    pub fn tool(&self) -> Option<Tool> {
        Tool::of(self.program())
    }

    /// The words of the command with `input` in place of each `{}`.
    pub fn argv_for(&self, input: &Path) -> Vec<OsString> {
        let input = as_argument(input);
        let fill = |word: &OsString| {
            let (mut filled, mut rest) = (Vec::new(), word.as_bytes());
            while let Some(at) = find_placeholder(rest) {
                filled.extend([&rest[..at], input.as_os_str().as_bytes()].concat());
                rest = &rest[at + PLACEHOLDER.len()..];
            }
            OsString::from_vec([&filled, rest].concat())
        };
        self.argv.iter().map(fill).collect()
    }
}

pub(crate) fn find_placeholder(word: &[u8]) -> Option<usize> {
    word.windows(PLACEHOLDER.len()).position(|pair| pair == PLACEHOLDER.as_bytes())
}

/// One line that a POSIX shell splits back into `argv`, whatever bytes its words hold.
pub fn quote(argv: &[impl AsRef<OsStr>]) -> String {
    let words = argv.iter().enumerate().map(|(at, word)| {
        // shlex would quote every `-flag=value`. Only in the first word can `=` mean anything.
        let is_plain =
            |c: char| c.is_alphanumeric() || "-_./:,+@".contains(c) || c == '=' && at > 0;
        let mut quoted = String::new();
        for chunk in word.as_ref().as_bytes().utf8_chunks() {
            match chunk.valid() {
                text if text.chars().all(is_plain) => quoted += text,
                text => quoted += &format!("'{}'", text.replace('\'', r"'\''")),
            }
            for byte in chunk.invalid() {
                quoted += &format!(r#""$(printf '\{byte:o}')""#);
            }
        }
        if quoted.is_empty() { "''".to_owned() } else { quoted }
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Keeps a file name from being read as a flag or a response file.
pub fn as_argument(file: &Path) -> PathBuf {
    let is_misleading = matches!(file.as_os_str().as_bytes(), [b'-', _, ..] | [b'@', ..]);
    if is_misleading { Path::new(".").join(file) } else { file.to_owned() }
}

/// The absolute path of a program that can be run: `name` itself if it has a slash, or else the
/// first on `PATH`. Links are kept, since `clang++` acts on its name.
pub fn find_program(name: &OsStr) -> Result<PathBuf> {
    let refuse = |reason: &str| Error::Spawn { program: name.into(), reason: reason.to_owned() };
    let is_executable = |path: &Path| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    let path = if name.as_bytes().contains(&b'/') {
        PathBuf::from(name)
    } else {
        let mut paths = search_path().into_iter().map(|folder| folder.join(name));
        paths.find(|path| is_executable(path)).ok_or_else(|| refuse("not found on PATH"))?
    };
    if !path.exists() {
        Err(refuse("no such file"))
    } else if path.is_dir() {
        Err(refuse("it is a folder"))
    } else if !is_executable(&path) {
        Err(refuse("it is not executable; try `chmod +x` on it"))
    } else {
        std::path::absolute(path).map_err(Error::io("find the current folder"))
    }
}

pub(crate) fn search_path() -> Vec<PathBuf> {
    std::env::var_os("PATH").map(|path| std::env::split_paths(&path).collect()).unwrap_or_default()
}
