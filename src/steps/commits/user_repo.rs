//! The user's repository, which is only read.
//!
//! Everything else works in repositories of ours, which borrow its objects.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::{fmt, fs};

/// Under a git alias or hook, these name the parts of the repository that it was started in.
pub const GIT_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_INDEX_FILE", "GIT_WORK_TREE"];

/// Overrides the settings of the user's that would hide files from a build, or start other work.
const OUR_SETTINGS: &str = "\
[core]
\tbare = false
\tsparseCheckout = false
\thooksPath = /dev/null
\tfsmonitor = false
[submodule]
\trecurse = false
[gc]
\tauto = 0
[maintenance]
\tauto = false
";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run git, which a search of commits needs: {0}")]
    NoGit(io::Error),
    #[error("{} is not in a git repository; name one with --repo", .0.display())]
    NotARepository(PathBuf),
    #[error("git cannot read the repository: {said}")]
    Refused { said: String, status: Option<i32> },
    #[error("{}: {}", .0.display(), .1)]
    Missing(PathBuf, io::Error),
    #[error("`{0}` is not the hash of a commit")]
    NotAHash(String),
    #[error("the repository has SHA-256 hashes, which are not supported; use a SHA-1 clone")]
    Sha256,
    #[error("`{revision}` names no commit; check its spelling, or {advice}")]
    UnknownRevision { revision: String, advice: &'static str },
}

/// The SHA-1 hash of a commit, in hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Oid([u8; 40]);

#[derive(Default)]
pub struct UserRepo {
    /// What `--repo` names.
    folder: Option<PathBuf>,
    /// The folder of objects and references that all the repository's worktrees share.
    pub common_dir: PathBuf,
    /// `None` if it is bare.
    pub root: Option<PathBuf>,
    objects: PathBuf,
    packed_refs: Vec<u8>,
    /// The remote of a partial clone that an older git made.
    promisor: Option<Vec<u8>>,
    ignores_replacements: bool,
}

impl UserRepo {
    pub fn open(folder: Option<&Path>) -> Result<Self, Error> {
        let mut user_repo = Self { folder: folder.map(Into::into), ..Self::default() };
        let here = folder.unwrap_or(Path::new("."));
        let path = |user_repo: &Self, question: &str| {
            let answer = user_repo.ask(["rev-parse"].into_iter().chain(question.split(' ')))?;
            let path = here.join(OsString::from_vec(answer));
            path.canonicalize().map_err(|error| Error::Missing(path, error))
        };
        user_repo.common_dir =
            path(&user_repo, "--git-common-dir").map_err(|error| match error {
                Error::Refused { said, .. }
                    if said.contains("not a git repository") || !here.is_dir() =>
                {
                    Error::NotARepository(here.into())
                }
                error => error,
            })?;
        user_repo.objects = path(&user_repo, "--git-path objects")?;
        user_repo.root = path(&user_repo, "--show-toplevel").ok();
        if user_repo.ask(["rev-parse", "--show-object-format"])? == b"sha256" {
            return Err(Error::Sha256);
        }
        user_repo.packed_refs =
            user_repo.ask(["for-each-ref", "--format=%(objectname) %(refname)"])?;
        user_repo.promisor = user_repo.ask(["config", "extensions.partialClone"]).ok();
        let follows = user_repo.ask(["config", "--type=bool", "core.useReplaceRefs"]);
        user_repo.ignores_replacements = follows.is_ok_and(|it| it == b"false");
        Ok(user_repo)
    }

    pub fn resolve(&self, revision: &str) -> Result<Oid, Error> {
        let hash = |name: &str| {
            let answer = self.ask(["rev-parse", "--verify", "--end-of-options", name]).ok()?;
            String::from_utf8(answer).ok()
        };
        // In `:/words`, a suffix would become part of the words.
        let commit = hash(revision).and_then(|object| hash(&format!("{object}^{{commit}}")));
        commit.and_then(|hash| hash.parse().ok()).ok_or_else(|| Error::UnknownRevision {
            revision: revision.into(),
            advice: match self.common_dir.join("shallow").exists() {
                true => "run `git fetch --unshallow --tags`, as this clone is shallow",
                false => "run `git fetch --tags`",
            },
        })
    }

    /// Makes `git_dir` a repository with the user's objects and history, which keeps new objects
    /// to itself. It has no remote, so reading it never fetches.
    pub fn lend_objects(&self, git_dir: &Path) -> io::Result<()> {
        fs::create_dir_all(git_dir.join("objects/info"))?;
        let alternate = [self.objects.as_os_str().as_bytes(), b"\n"].concat();
        fs::write(git_dir.join("objects/info/alternates"), alternate)?;
        self.copy_local_files(git_dir)?;
        let config =
            format!("[core]\nbare = true\nuseReplaceRefs = {}\n", !self.ignores_replacements);
        fs::write(git_dir.join("config"), config)?;
        fs::write(git_dir.join("HEAD"), "ref: refs/heads/none\n")
    }

    /// Gives `git_dir` the user's references and settings. What git writes there stays there.
    pub fn lend_settings(&self, git_dir: &Path) -> io::Result<()> {
        self.copy_local_files(git_dir)?;
        let theirs = quoted(self.common_dir.join("config").as_os_str().as_bytes());
        let mut config = [b"[include]\n\tpath = ", &theirs[..], b"\n"].concat();
        if let Some(remote) = &self.promisor {
            config.extend([b"[remote ", &quoted(remote)[..], b"]\n\tpromisor = true\n"].concat());
        }
        fs::write(git_dir.join("config"), [&config, OUR_SETTINGS.as_bytes()].concat())
    }

    fn copy_local_files(&self, git_dir: &Path) -> io::Result<()> {
        fs::create_dir_all(git_dir.join("refs"))?;
        fs::create_dir_all(git_dir.join("info"))?;
        for name in ["shallow", "info/grafts", "info/attributes"] {
            match fs::read(self.common_dir.join(name)) {
                Err(error) if error.kind() == ErrorKind::NotFound => remove(&git_dir.join(name))?,
                bytes => fs::write(git_dir.join(name), bytes?)?,
            }
        }
        let end: &[u8] = if self.packed_refs.is_empty() { b"" } else { b"\n" };
        fs::write(git_dir.join("packed-refs"), [&self.packed_refs, end].concat())
    }

    fn ask<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Result<Vec<u8>, Error> {
        answer(self.git().args(args))
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.env("LC_ALL", "C").env("GIT_NO_LAZY_FETCH", "1");
        if let Some(folder) = &self.folder {
            GIT_VARIABLES.iter().fold(git.arg("-C").arg(folder), Command::env_remove);
        }
        git
    }
}

impl FromStr for Oid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let digits = <[u8; 40]>::try_from(text.as_bytes()).ok();
        let digits = digits.filter(|it| it.iter().all(u8::is_ascii_hexdigit));
        digits.map(Self).ok_or_else(|| Error::NotAHash(text.into()))
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.0))
    }
}

/// Removes a file if it is there.
pub fn remove(file: &Path) -> io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// What git prints, without the last newline.
pub fn answer(git: &mut Command) -> Result<Vec<u8>, Error> {
    let mut output = git.output().map_err(Error::NoGit)?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.trim_start_matches("fatal: ").trim_end().into();
        return Err(Error::Refused { said, status: output.status.code() });
    }
    output.stdout.pop_if(|byte| *byte == b'\n');
    Ok(output.stdout)
}

/// A value in git's configuration files.
fn quoted(value: &[u8]) -> Vec<u8> {
    let escape = |&byte: &u8| b"\"\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
    [b'"'].into_iter().chain(value.iter().flat_map(escape)).chain([b'"']).collect()
}
