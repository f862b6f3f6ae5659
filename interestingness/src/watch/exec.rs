//! One program, as it was started.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rustix::process::Pid;

use crate::{Command, Invocation, Tool, proc};

/// These name a job server or a folder that ends with the build.
const SHORT_LIVED: [&str; 4] = ["MAKEFLAGS", "MFLAGS", "CARGO_MAKEFLAGS", "TMPDIR"];
/// A script that replaces itself for ever must not make a chain without end.
const MOST_ANCESTORS: usize = 256;

#[derive(Debug)]
pub struct Exec {
    /// With links resolved. For a script it is the interpreter.
    pub exe: PathBuf,
    pub argv: Vec<OsString>,
    pub cwd: PathBuf,
    pub(super) started: Instant,
    environment: Vec<u8>,
    /// The program that started it, or that it replaced.
    parent: Option<Arc<Exec>>,
}

impl Exec {
    pub(super) fn read(pid: Pid, parent: Option<Arc<Exec>>) -> Option<Self> {
        let path = |name| format!("/proc/{pid}/{name}");
        Some(Self {
            exe: std::fs::read_link(path("exe")).ok()?,
            argv: proc::words(&std::fs::read(path("cmdline")).ok()?).map(Into::into).collect(),
            cwd: std::fs::read_link(path("cwd")).ok()?,
            started: Instant::now(),
            environment: std::fs::read(path("environ")).ok()?,
            parent: parent.filter(|it| it.lineage().count() < MOST_ANCESTORS),
        })
    }

    /// This program, the one that started it, and so on.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |exec| exec.parent.as_deref())
    }

    /// Goes by the file that runs, so `cc` may be clang, and a `clang` that is ccache is not.
    pub fn tool(&self) -> Option<Tool> {
        let name = self.exe.file_name()?.to_str()?;
        // One binary may hold all of LLVM's tools.
        let program = if name == "llvm" { self.argv.first()?.clone() } else { name.into() };
        let start =
            Invocation::parse(&Command::new([&program].into_iter().chain(self.argv.get(1))));
        let is_gnu_linker =
            name.split(['-', '.']).any(|it| it == "ld" || it == "mold") && !name.contains(".so");
        start.tool.filter(|_| !start.is_wrapped()).or(is_gnu_linker.then_some(Tool::Linker))
    }

    /// A command that runs it again, in its folder and with its environment.
    pub fn command(&self) -> Command {
        let arguments = self.argv.iter().skip(1).cloned();
        let mut command = Command::new([self.program().into()].into_iter().chain(arguments));
        let is_kept = |name: &OsStr| !SHORT_LIVED.iter().any(|it| name == *it);
        for (name, value) in self.variables().filter(|(name, _)| is_kept(name)) {
            if std::env::var_os(name).as_deref() != Some(value) {
                command = command.with_env(name, value);
            }
        }
        command.in_dir(&self.cwd)
    }

    /// The path under which it was called, since `clang++` and `ld.lld` act on their names.
    fn program(&self) -> PathBuf {
        let name = self.argv.first().map_or(Path::new(""), Path::new);
        let search = self.variables().filter(|(name, _)| *name == "PATH");
        let folders = search.flat_map(|(_, path)| std::env::split_paths(path));
        let folders = [PathBuf::new()].into_iter().chain(folders);
        let mut paths = folders.map(|folder| self.cwd.join(folder).join(name));
        let called = paths.find(|path| path.canonicalize().is_ok_and(|it| it == self.exe));
        called.unwrap_or_else(|| self.exe.clone())
    }

    fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        proc::variables(&self.environment)
    }
}
