use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A run that could not be made. It says nothing about the candidate.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run {}: {reason}", program.display())]
    Spawn { program: PathBuf, reason: String },
    #[error("{} gave no answer in {limit:?}; does it hang when you run it?", program.display())]
    NoAnswer { program: PathBuf, limit: Duration },
    #[error("a run found its disk full; free some space in {} and wherever the test writes", .0.display())]
    DiskFull(PathBuf),
    #[error("{} changed during this run, so its runs cannot be compared; start again once it is stable", .0.display())]
    Changed(PathBuf),
    #[error("worker processes keep dying; is the machine out of memory? Try a lower -j")]
    WorkerLost,
    #[error("{} cannot be forked: {reason}", program.display())]
    Unforkable { program: PathBuf, reason: String },
    #[error("a worker process failed: {0}")]
    Worker(String),
    #[error("the launcher failed: {0}\nCheck --launcher, and that every node sees --work-dir")]
    Launcher(String),
    #[error("cannot load {}: {reason}", path.display())]
    Library { path: PathBuf, reason: String },
    /// No toolchain has what is needed.
    #[error("{0}")]
    NoLlvm(String),
    /// LLVM refused a flag, a pipeline or a target, or could not convert a module.
    #[error("{0}")]
    Llvm(String),
    #[error("cannot {action}")]
    Io { action: String, source: io::Error },
}

impl Error {
    /// Whether the machine is at fault, and not the command or the LLVM that was tried.
    pub fn is_own_trouble(&self) -> bool {
        use Error::{Changed, DiskFull, Io, Launcher, Worker, WorkerLost};
        matches!(self, Changed(_) | DiskFull(_) | WorkerLost | Worker(_) | Launcher(_) | Io { .. })
    }

    /// Why `program` did not start. A shortage on the machine says nothing about the program.
    pub(crate) fn spawn(program: PathBuf, source: io::Error) -> Self {
        use libc::{EAGAIN, EFBIG, EIO, EMFILE, ENFILE, ENOMEM, ENOSPC};
        match source.raw_os_error() {
            Some(EAGAIN | EFBIG | EIO | EMFILE | ENFILE | ENOMEM | ENOSPC) => {
                Self::Io { action: format!("start {}", program.display()), source }
            }
            _ => Self::Spawn { program, reason: source.to_string() },
        }
    }

    /// For `map_err`. `action` completes "cannot ...".
    pub(crate) fn io<E: Into<io::Error>>(action: &str) -> impl FnOnce(E) -> Self {
        move |source| Self::Io { action: action.to_owned(), source: source.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortage_is_not_the_programs_fault() {
        let is_ours = |errno| {
            Error::spawn("opt".into(), io::Error::from_raw_os_error(errno)).is_own_trouble()
        };
        assert!([libc::EAGAIN, libc::EMFILE, libc::ENOMEM].into_iter().all(is_ours));
        assert!(![libc::ENOENT, libc::EACCES].into_iter().any(is_ours));
    }
}
