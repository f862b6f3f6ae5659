//! Scripts and commands, and where the candidate goes in them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::{Error, Pipeline, Result, Toolchain};

/// Stands for the candidate's path in a command.
pub const PLACEHOLDER: &str = "{}";

/// What decides whether a candidate fails.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// A script and its arguments. The candidate goes last.
    Script(Command),
    /// A command that holds [`PLACEHOLDER`].
    Command(Command),
    InProcess(Toolchain, Pipeline),
}

impl Test {
    /// The candidate replaces `{}`, or else the path of `input`, or else goes last.
    pub fn command(mut command: Command, input: &Path) -> Self {
        if command.argv.iter().any(|word| find_placeholder(word.as_bytes()).is_some()) {
            return Self::Command(command);
        }
        let resolved = input.canonicalize().ok();
        let folder = command.cwd.clone().unwrap_or_default();
        for at in 1..command.argv.len() {
            let word = Path::new(&command.argv[at]);
            let is_input = word == input
                || resolved.is_some() && folder.join(word).canonicalize().ok() == resolved;
            if is_input && command.argv[at - 1] != "-o" {
                command.argv[at] = PLACEHOLDER.into();
            }
        }
        command.read_file_instead_of_stdin();
        Self::Command(command)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Script(_) => "script",
            Self::Command(_) => "command",
            Self::InProcess(..) => "in-process",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    pub argv: Vec<OsString>,
    /// The caller's folder if `None`.
    pub cwd: Option<PathBuf>,
    /// Added to the caller's environment.
    pub env: Vec<(OsString, OsString)>,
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

    pub fn program(&self) -> &Path {
        self.argv.first().map_or(Path::new(""), Path::new)
    }

    pub fn tool(&self) -> Option<Tool> {
        Tool::of(self.program())
    }

    /// Whether the module or code that opt or llc makes can go to stdout.
    pub fn prints_product(&self) -> bool {
        let writes_file = self.argv.windows(2).any(|pair| pair[0] == "-o" && pair[1] != "-");
        !writes_file && !self.argv.iter().any(|it| it.as_bytes().ends_with(b"-disable-output"))
    }

    /// The words of the command with `input` in place of each `{}`.
    pub fn argv_for(&self, input: &Path) -> Vec<OsString> {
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

    /// Adds LLVM flags in the way that the tool takes them.
    pub fn add_llvm_flags(&mut self, flags: &[String]) {
        let tool = self.tool();
        for flag in flags {
            match tool {
                Some(Tool::Clang) => self.argv.extend(["-mllvm".into(), flag.into()]),
                Some(Tool::Rustc) => self.argv.push(format!("-Cllvm-args={flag}").into()),
                _ => self.argv.push(flag.into()),
            }
        }
    }

    /// Makes sure that the command names the candidate: in place of a `-` input, or else last.
    pub(crate) fn read_file_instead_of_stdin(&mut self) {
        if self.argv.iter().any(|word| word == PLACEHOLDER) {
            return;
        }
        match (1..self.argv.len()).find(|&at| self.argv[at] == "-" && self.argv[at - 1] != "-o") {
            Some(at) => self.argv[at] = PLACEHOLDER.into(),
            None => self.argv.push(PLACEHOLDER.into()),
        }
    }
}

fn find_placeholder(word: &[u8]) -> Option<usize> {
    word.windows(PLACEHOLDER.len()).position(|pair| pair == PLACEHOLDER.as_bytes())
}

/// The compilers whose flags we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Opt,
    Llc,
    Clang,
    Rustc,
}

impl Tool {
    /// Goes by the name: `opt-19`, `llc.old`, `amdclang++` and `aarch64-linux-clang` are known.
    pub fn of(program: &Path) -> Option<Self> {
        let name = program.file_name()?.to_str()?;
        if name.ends_with(".sh") || name.ends_with(".py") {
            return None;
        }
        let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
        match words.clone().next()? {
            "opt" => Some(Self::Opt),
            "llc" => Some(Self::Llc),
            "rustc" => Some(Self::Rustc),
            _ => words.any(|word| word.ends_with("clang")).then_some(Self::Clang),
        }
    }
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
