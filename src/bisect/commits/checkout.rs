//! A detached worktree that one job reuses, so that its builds are incremental.
//!
//! It is laid out as `git worktree add` would (see gitrepository-layout), except that its HEAD and
//! index lie beside it rather than in the user's repository. So that repository may be read-only,
//! and keeps no trace of a work folder that is deleted.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use git2::Oid;
use interestingness::{Cancel, Command, Ending, Options, Pool};

/// Settings of the user's that would hide files from the build, or act on their repository.
const GIT_SETTINGS: [&str; 6] = [
    "core.sparseCheckout=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
];

pub struct Checkout {
    folder: PathBuf,
    common_dir: PathBuf,
}

impl Checkout {
    /// Creates nothing until the first switch.
    pub fn new(folder: PathBuf, common_dir: &Path) -> Self {
        Self { folder, common_dir: common_dir.into() }
    }

    /// Runs `command` at the root of the checkout.
    pub fn at_root(&self, command: Command) -> Command {
        // Under a git alias or hook, these name the user's own tree and index.
        let command = command.in_dir(self.tree());
        let inherited = [
            ("GIT_DIR", self.git_dir()),
            ("GIT_WORK_TREE", self.tree()),
            ("GIT_INDEX_FILE", self.git_dir().join("index")),
        ];
        (inherited.into_iter().filter(|(name, _)| std::env::var_os(name).is_some()))
            .fold(command, |command, (name, ours)| command.with_env(name, ours))
    }

    /// Checks out `commit` and keeps untracked files. Returns false if it was cancelled.
    pub fn switch(&self, pool: &Pool, commit: Oid, cancel: &Cancel) -> Result<bool> {
        self.prepare(commit).with_context(|| format!("cannot set up {}", self.folder.display()))?;
        // Files that an interrupted switch wrote are untracked until that switch is finished.
        let marker = self.folder.join("switching-to");
        let unfinished = fs::read_to_string(&marker).ok().and_then(|hash| hash.parse().ok());
        for target in unfinished.into_iter().chain([commit]) {
            fs::write(&marker, target.to_string())?;
            let mut argv = vec!["git"];
            argv.extend(GIT_SETTINGS.iter().flat_map(|setting| ["-c", setting]));
            let hash = target.to_string();
            argv.extend(["checkout", "--quiet", "--force", "--detach", &hash, "--"]);
            let options = Options {
                cancel: Some(cancel.clone()),
                local: true,
                no_memory_limit: true,
                ..Options::default()
            };
            let run = pool.exec(&self.at_root(Command::new(argv)), &options)?;
            if matches!(run.ending, Ending::Cancelled) {
                return Ok(false);
            }
            if target == commit && !run.success() {
                bail!("git cannot check out {commit}:\n{}", run.printed().trim_end());
            }
        }
        fs::remove_file(marker)?;
        Ok(true)
    }

    /// Whether the build named `stamp` finished here and is still waiting for its verdict.
    pub fn holds(&self, stamp: &str) -> bool {
        fs::read_to_string(self.stamp_file()).is_ok_and(|held| held == stamp)
    }

    pub fn set_stamp(&self, stamp: &str) -> Result<()> {
        fs::write(self.stamp_file(), stamp)
            .with_context(|| format!("cannot write in {}", self.folder.display()))
    }

    fn prepare(&self, commit: Oid) -> io::Result<()> {
        let (git_dir, tree) = (self.git_dir(), self.tree());
        fs::create_dir_all(&git_dir)?;
        fs::create_dir_all(&tree)?;
        fs::write(self.stamp_file(), "")?;
        let line = |prefix: &str, path: &OsStr| {
            [prefix.as_bytes(), path.as_encoded_bytes(), b"\n"].concat()
        };
        fs::write(git_dir.join("commondir"), line("", self.common_dir.as_os_str()))?;
        fs::write(tree.join(".git"), line("gitdir: ", git_dir.as_os_str()))?;
        // A forced checkout goes by the index, so HEAD only has to name a commit that exists.
        fs::write(git_dir.join("HEAD"), format!("{commit}\n"))?;
        // We hold the work folder's lock, so these belong to a git that was killed.
        for lock in ["index.lock", "HEAD.lock"] {
            match fs::remove_file(git_dir.join(lock)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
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
