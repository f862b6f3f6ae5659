//! Notices a compiler that is rebuilt or upgraded while we work, after which no two runs compare.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::toolchain::{check_probes, files_behind};
use crate::{Error, Invocation, Pool, Result, Run, Tool, find_program};

/// A file's inode, length and time.
pub(crate) type Stamp = (u64, u64, i64, i64);

#[derive(Default)]
pub(crate) struct Compilers(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// Each as it was named, with the folder that it ran in.
    programs: HashSet<(PathBuf, PathBuf)>,
    files: HashMap<PathBuf, Stamp>,
    is_closed: bool,
}

impl Pool {
    /// From now on, a compiler that is first run may change, since the caller builds it.
    pub fn expect_builds(&self) {
        self.compilers.known().is_closed = true;
    }
}

impl Compilers {
    /// Before a run of `command`, if that is a compiler.
    pub(crate) fn note_command(&self, command: &Invocation) {
        if command.tool.is_some() && self.note_program(command.program(), command.folder()) {
            let plugins = command.is_opt_or_llc().then(|| command.named_files());
            let plugins =
                plugins.iter().flatten().filter(|it| it.extension() == Some("so".as_ref()));
            plugins.for_each(|it| self.note_file(it));
        }
    }

    /// Says whether it is new.
    fn note_program(&self, program: &Path, folder: &Path) -> bool {
        let mut known = self.known();
        if known.is_closed || !known.programs.insert((program.into(), folder.into())) {
            return false;
        }
        drop(known);
        let is_bare = program.components().count() == 1;
        let path = if is_bare { program.into() } else { folder.join(program) };
        let files = find_program(path.as_os_str()).map(files_behind);
        files.iter().flatten().for_each(|it| self.note_file(it));
        true
    }

    pub(crate) fn note_file(&self, path: &Path) {
        let mut known = self.known();
        if !known.is_closed && !known.files.contains_key(path) {
            known.files.extend(stamp(path).map(|it| (path.into(), it)));
        }
    }

    /// The outcome of a run, unless a compiler has changed by its end.
    pub(crate) fn vouch(&self, run: Result<Run>) -> Result<Run> {
        let seen = run.iter().flat_map(|it| &it.observed).map(|it| Path::new(&it.exe));
        for program in seen.filter(|it| Tool::of(it).is_some()) {
            self.note_program(program, Path::new(""));
        }
        check_probes()?;
        match self.known().files.iter().find(|(path, old)| stamp(path) != Some(**old)) {
            Some((path, _)) => Err(Error::Changed(path.clone())),
            None => run,
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec()))
}
