//! Reads history, through a repository of ours that borrows the objects of the user's.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;

use super::pass_sources::{PassName, Source, files_of_the_pass};
use super::user_repo::{self, GIT_VARIABLES, Oid, UserRepo, answer};
use crate::bisection::{Bisection, Position};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the two revisions have no history in common")]
    Unrelated,
    #[error("this shallow clone lacks part of the range; run `git fetch --unshallow`")]
    Shallow,
    #[error("{} is outside the repository; give a path from its root", .0.display())]
    OutsidePath(PathBuf),
    #[error(
        "the repository lacks the file lists that --path and --suspect need ({0}); \
         clone it with --filter=blob:none rather than --filter=tree:0"
    )]
    MissingTree(String),
    #[error("cannot read the history: {0}")]
    Io(io::Error),
    #[error(transparent)]
    Git(#[from] user_repo::Error),
}

pub struct History {
    git_dir: PathBuf,
    root: Option<PathBuf>,
}

/// The commits to search, numbered as the bisection numbers them.
pub struct Range {
    /// The merge bases, then the commits that only the newer end has. That end comes last.
    pub commits: Vec<Oid>,
    pub parents: Vec<Vec<Position>>,
    /// How many merge bases there are. The older end is the only one if it is an ancestor.
    pub bases: usize,
    /// For each commit after the bases, the parents that are followed, in the range or not.
    followed: Vec<Vec<Oid>>,
}

#[derive(Serialize)]
pub struct Description {
    pub hash: String,
    pub subject: String,
    pub author: String,
}

#[derive(Serialize)]
pub struct FileChange {
    /// `A`, `D` or `M`, as `git diff --name-status` has it.
    pub status: char,
    pub path: String,
}

impl Range {
    pub fn bisection(&self) -> Bisection {
        Bisection::graph(self.parents.iter().map(|it| it.iter().copied()))
    }
}

impl History {
    /// `git_dir` is where our repository is kept.
    pub fn open(user_repo: &UserRepo, git_dir: &Path) -> io::Result<Self> {
        user_repo.lend_objects(git_dir)?;
        Ok(Self { git_dir: git_dir.into(), root: user_repo.root.clone() })
    }

    pub fn is_ancestor(&self, older: Oid, newer: Oid) -> Result<bool, Error> {
        Ok(self.merge_bases(older, newer)? == [older])
    }

    pub fn range(&self, older: Oid, newer: Oid, first_parent: bool) -> Result<Range, Error> {
        let is_shallow = self.git_dir.join("shallow").exists();
        let mut commits = self.merge_bases(older, newer)?;
        let bases = commits.len();
        if bases == 0 {
            return Err(if is_shallow { Error::Shallow } else { Error::Unrelated });
        }
        let mut walk = self.git("rev-list --parents --date-order --reverse");
        walk.args(first_parent.then_some("--first-parent")).arg(format!("{older}..{newer}"));

        let mut positions: HashMap<Oid, Position> = commits.iter().copied().zip(0..).collect();
        let (mut parents, mut followed) = (vec![Vec::new(); bases], Vec::new());
        for line in answer(&mut walk)?.split(|&byte| byte == b'\n') {
            let mut ids = hashes(line)?;
            ids.truncate(if first_parent { 2 } else { usize::MAX });
            let [commit, ref own @ ..] = ids[..] else { continue };
            // A shallow clone's oldest commits look like roots, and would be blamed for their past.
            if is_shallow && own.is_empty() {
                return Err(Error::Shallow);
            }
            parents.push(own.iter().filter_map(|parent| positions.get(parent).copied()).collect());
            followed.push(own.to_vec());
            positions.insert(commit, commits.len());
            commits.push(commit);
        }
        Ok(Range { commits, parents, bases, followed })
    }

    /// The commits of the range that change any of these files or folders.
    pub fn touching(&self, range: &Range, paths: &[PathBuf]) -> Result<Vec<Position>, Error> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // For each line, git prints the commit if it differs from the parent beside it.
        let mut git = self.git("diff-tree --stdin -r -s --root --");
        for path in paths {
            git.arg(Path::new(".").join(self.path_in_tree(path)?));
        }
        let commits = || range.commits.iter().enumerate().skip(range.bases).zip(&range.followed);
        let pairs = commits().map(|((_, id), parents)| match parents.is_empty() {
            true => format!("{id}\n"),
            false => parents.iter().map(|parent| format!("{id} {parent}\n")).collect(),
        });
        git.stdin(self.input(pairs.collect::<String>().as_bytes()).map_err(Error::Io)?);
        let printed = answer(&mut git).map_err(|error| match error {
            user_repo::Error::Refused { said, status: Some(_) } => Error::MissingTree(said),
            error => error.into(),
        })?;
        let mut differences: HashMap<Oid, usize> = HashMap::new();
        hashes(&printed)?.into_iter().for_each(|id| *differences.entry(id).or_default() += 1);
        // A merge that keeps one parent's version brings no change of its own.
        let changed = commits().filter(|((_, id), parents)| {
            differences.get(id).is_some_and(|&it| it >= parents.len())
        });
        Ok(changed.map(|((position, _), _)| position).collect())
    }

    /// The files of LLVM's libraries that implement a pass. A partial clone may lack some.
    pub fn sources_of(&self, pass: &str, commit: Oid) -> Vec<PathBuf> {
        let listed = answer(&mut self.git(&format!("ls-tree -r -z {commit} llvm/lib lib")));
        let (Some(name), Ok(listed)) = (PassName::new(pass), listed) else { return Vec::new() };
        // Each entry is `MODE TYPE OBJECT`, a tab and a path.
        let entries = listed.split(|&byte| byte == 0).filter(|entry| entry.ends_with(b".cpp"));
        let files = entries.filter_map(|entry| {
            let (head, path) = entry.split_at(memchr::memchr(b'\t', entry)?);
            Some((head.rsplit(|&byte| byte == b' ').next()?, OsStr::from_bytes(&path[1..]).into()))
        });
        files_of_the_pass(&self.read(&name, files.collect()).unwrap_or_default())
    }

    pub fn first_parent(&self, id: Oid) -> Result<Option<Oid>, Error> {
        let line = answer(&mut self.git(&format!("rev-list --parents -1 {id}")))?;
        Ok(hashes(&line)?.get(1).copied())
    }

    pub fn describe(&self, id: Oid) -> Result<Description, Error> {
        let printed = answer(&mut self.git(&format!("rev-list --format=%x00%s%x00%an -1 {id}")))?;
        let mut fields = printed.split(|&byte| byte == 0).skip(1).map(printable);
        let mut next = || fields.next().unwrap_or_default();
        Ok(Description { hash: id.to_string(), subject: next(), author: next() })
    }

    /// What a commit changes against its first parent. It reads no file, so a partial clone will do.
    pub fn changes(&self, id: Oid) -> Result<Vec<FileChange>, Error> {
        let before = self.first_parent(id)?.map_or("--root".into(), |parent| parent.to_string());
        let words = format!("diff-tree -r -z --no-commit-id --name-status {before} {id}");
        let printed = answer(&mut self.git(&words))?;
        let fields: Vec<_> = printed.split(|&byte| byte == 0).collect();
        let changes = fields.as_chunks().0.iter().map(|[status, path]| FileChange {
            status: match status {
                [letter @ (b'A' | b'D')] => char::from(*letter),
                _ => 'M',
            },
            path: printable(path),
        });
        Ok(changes.collect())
    }

    fn merge_bases(&self, one: Oid, other: Oid) -> Result<Vec<Oid>, Error> {
        match answer(&mut self.git(&format!("merge-base --all {one} {other}"))) {
            Err(user_repo::Error::Refused { status: Some(1), .. }) => Ok(Vec::new()),
            printed => hashes(&printed?),
        }
    }

    /// Reads each object in turn, since LLVM's sources together take over 100 MB.
    fn read(&self, name: &PassName, files: Vec<(&[u8], PathBuf)>) -> io::Result<Vec<Source>> {
        let objects: Vec<_> = files.iter().flat_map(|(object, _)| [object, &b"\n"[..]]).collect();
        let (printed, stdout) = io::pipe()?;
        let stdin = self.input(&objects.concat())?;
        let mut git = self
            .git("cat-file --batch")
            .stdin(stdin)
            .stdout(stdout)
            .stderr(Stdio::null())
            .spawn()?;
        let mut printed = BufReader::new(printed);
        let sources = files.into_iter().map(move |(_, path)| {
            let (mut header, mut text) = (String::new(), Vec::new());
            printed.read_line(&mut header)?;
            // The header ends with the size, or with `missing`.
            let size = header.split_whitespace().last().and_then(|it| it.parse::<u64>().ok());
            printed.by_ref().take(size.map_or(0, |size| size + 1)).read_to_end(&mut text)?;
            Ok(name.read(path, &text))
        });
        let sources = sources.collect();
        git.wait().and(sources)
    }

    /// A file, since git would block on its output before it had emptied a pipe.
    fn input(&self, bytes: &[u8]) -> io::Result<Stdio> {
        let mut file = tempfile::tempfile_in(&self.git_dir)?;
        file.write_all(bytes)?;
        file.rewind()?;
        Ok(file.into())
    }

    /// `words` holds nothing that a user wrote. No setting of theirs changes what git prints.
    fn git(&self, words: &str) -> Command {
        let mut git = Command::new("git");
        GIT_VARIABLES.iter().fold(&mut git, Command::env_remove).env("GIT_DIR", &self.git_dir);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git.env("GIT_LITERAL_PATHSPECS", "1").args(words.split(' '));
        git
    }

    fn path_in_tree(&self, path: &Path) -> Result<PathBuf, Error> {
        let root = self.root.as_ref();
        let relative = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path);
        (relative.components().filter(|part| *part != Component::CurDir))
            .map(|part| match part {
                Component::Normal(name) => Ok(name),
                _ => Err(Error::OutsidePath(path.into())),
            })
            .collect()
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.12} {}", self.hash, self.subject)
    }
}

fn hashes(printed: &[u8]) -> Result<Vec<Oid>, Error> {
    let text = String::from_utf8_lossy(printed);
    Ok(text.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
}

/// Anyone can write a commit message, and it goes to a terminal and into the replay log.
fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, " ")
}
