//! A checkout that one job reuses, so that its builds are incremental.
//!
//! It is a repository of its own, beside its tree. So the user's may be read-only, and keeps no
//! trace of the checkout, nor of what a build does with git, such as `git submodule update`.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use interestingness::{Cancel, Command, Ending, Options, Pool, Run};

use super::user_repo::{GIT_VARIABLES, Oid, UserRepo, remove};
use crate::trouble::{Explain, Result};

/// The repository, beside the checkouts, whose objects they all use and add to.
pub const SHARED: &str = "shared";

pub struct Checkout<'a> {
    folder: PathBuf,
    user_repo: &'a UserRepo,
}

impl<'a> Checkout<'a> {
    /// Creates nothing until the first switch.
    pub fn new(folder: PathBuf, user_repo: &'a UserRepo) -> Self {
        Self { folder, user_repo }
    }

    /// Runs `command` at the root of the checkout.
    pub fn at_root(&self, command: Command) -> Command {
        let git = self.git_dir();
        let ours = [git.clone(), git.clone(), git.join("objects"), git.join("index"), self.tree()];
        (GIT_VARIABLES.into_iter().zip(ours).filter(|(name, _)| std::env::var_os(name).is_some()))
            .fold(command.in_dir(self.tree()), |command, (name, ours)| command.with_env(name, ours))
    }

    /// Checks out `commit` and keeps untracked files. Returns false if it was cancelled.
    pub fn switch(&self, pool: &Pool, commit: Oid, cancel: &Cancel) -> Result<bool> {
        let in_folder = || format!("cannot set up {}", self.folder.display());
        self.prepare(commit).with_context(in_folder)?;
        // Files that an interrupted switch wrote are untracked until that switch is finished.
        let marker = self.folder.join("switching-to");
        let unfinished = fs::read_to_string(&marker).ok().and_then(|hash| hash.parse().ok());
        for target in unfinished.into_iter().chain([commit]) {
            fs::write(&marker, target.to_string()).with_context(in_folder)?;
            let checkout =
                ["checkout", "--quiet", "--force", "--detach", &target.to_string(), "--"];
            let Some(run) = self.git(pool, &checkout, cancel)? else { return Ok(false) };
            if target == commit && !run.success() {
                bail!("git cannot check out {commit}:\n{}", run.printed().trim_end());
            }
        }
        fs::remove_file(marker).with_context(in_folder)?;
        Ok(true)
    }

    /// Removes the untracked files. Returns false if it was cancelled.
    pub fn clean(&self, pool: &Pool, cancel: &Cancel) -> Result<bool> {
        let run = self.git(pool, &["clean", "-qffdx"], cancel)?;
        if let Some(run) = run.as_ref().filter(|run| !run.success()) {
            bail!("git cannot clean {}:\n{}", self.tree().display(), run.printed().trim_end());
        }
        Ok(run.is_some())
    }

    /// Whether the build named `stamp` finished here and is still waiting for its verdict.
    pub fn holds(&self, stamp: &str) -> bool {
        fs::read_to_string(self.stamp_file()).is_ok_and(|held| held == stamp)
    }

    pub fn set_stamp(&self, stamp: &str) -> Result<()> {
        fs::write(self.stamp_file(), stamp)
            .with_context(|| format!("cannot write in {}", self.folder.display()))
    }

    fn git(&self, pool: &Pool, args: &[&str], cancel: &Cancel) -> Result<Option<Run>> {
        let cancel = Some(cancel.clone());
        let options = Options { cancel, local: true, no_memory_limit: true, ..Options::default() };
        let run = pool.exec(&self.at_root(Command::new([&["git"], args].concat())), &options)?;
        Ok(Some(run).filter(|run| run.ending != Ending::Cancelled))
    }

    fn prepare(&self, commit: Oid) -> io::Result<()> {
        let (git_dir, tree) = (self.git_dir(), self.tree());
        fs::create_dir_all(&tree)?;
        fs::write(self.stamp_file(), "")?;
        self.user_repo.lend_settings(&git_dir)?;
        // We hold the work folder's lock, so the locks belong to a git that was killed. The first
        // release's checkouts were worktrees of the user's repository, through `commondir`.
        for stale in ["index.lock", "HEAD.lock", "config.lock", "commondir", "objects"] {
            remove(&git_dir.join(stale))?;
        }
        let objects = Path::new("../..").join(SHARED).join("objects");
        std::os::unix::fs::symlink(objects, git_dir.join("objects"))?;
        fs::write(
            tree.join(".git"),
            [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat(),
        )?;
        // A forced checkout goes by the index, so HEAD only has to name a commit that exists.
        fs::write(git_dir.join("HEAD"), format!("{commit}\n"))
    }

    fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    fn git_dir(&self) -> PathBuf {
        self.folder.join("git")
    }

    fn stamp_file(&self) -> PathBuf {
        self.folder.join("built")
    }
}
