//! Reads revisions and history. Nothing here writes to the repository.

use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use std::path::{Component, Path, PathBuf};

use git2::{Delta, ErrorCode, Oid, Repository, Sort, Tree};
use serde::Serialize;

use crate::bisect::search::Position;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not in a git repository; name one with --repo", .0.display())]
    NotARepository(PathBuf),
    #[error(
        "cannot open the repository at {}: {message}; SHA-256 and reftable are not supported, \
         but `git clone --ref-format=files` makes a copy without reftable",
        path.display()
    )]
    Open { path: PathBuf, message: String },
    #[error("`{revision}` names no commit: {message}; check its spelling, or {advice}")]
    UnknownRevision { revision: String, message: String, advice: &'static str },
    #[error("the two revisions have no history in common")]
    Unrelated,
    #[error("this shallow clone lacks part of the range; run `git fetch --unshallow`")]
    Shallow,
    #[error("{} is outside the repository; give a path from its root", .0.display())]
    OutsidePath(PathBuf),
    #[error(
        "the repository lacks the file list of commit {0}, which --path and --suspect need; \
         clone it with --filter=blob:none rather than --filter=tree:0"
    )]
    MissingTree(Oid),
    #[error("cannot read the history: {}", .0.message())]
    Git(git2::Error),
}

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        Self::Git(error)
    }
}

pub struct History {
    repository: Repository,
}

/// The commits to search, numbered as the bisection numbers them.
pub struct Range {
    /// The merge bases, then the commits that only the newer end has. That end comes last.
    pub commits: Vec<Oid>,
    pub parents: Vec<Vec<Position>>,
    /// How many merge bases there are. The older end is the only one if it is an ancestor.
    pub bases: usize,
}

#[derive(Serialize)]
pub struct Description {
    pub hash: String,
    pub subject: String,
    pub author: String,
}

#[derive(Serialize)]
pub struct Change {
    /// `A`, `D` or `M`, as `git diff --name-status` has it.
    pub status: char,
    pub path: String,
}

impl History {
    pub fn open(path: &Path) -> Result<Self, Error> {
        match Repository::discover(path) {
            Ok(repository) => Ok(Self { repository }),
            Err(error) if error.code() == ErrorCode::NotFound => {
                Err(Error::NotARepository(path.into()))
            }
            Err(error) => Err(Error::Open { path: path.into(), message: error.message().into() }),
        }
    }

    /// The folder of objects and references that all the repository's worktrees share.
    pub fn common_dir(&self) -> &Path {
        self.repository.commondir()
    }

    pub fn resolve(&self, revision: &str) -> Result<Oid, Error> {
        let commit = self.repository.revparse_single(revision).and_then(|it| it.peel_to_commit());
        commit.map(|commit| commit.id()).map_err(|error| Error::UnknownRevision {
            revision: revision.into(),
            message: error.message().into(),
            advice: match self.repository.is_shallow() {
                true => "run `git fetch --unshallow --tags`, as this clone is shallow",
                false => "run `git fetch --tags`",
            },
        })
    }

    pub fn is_ancestor(&self, older: Oid, newer: Oid) -> Result<bool, Error> {
        Ok(self.repository.graph_descendant_of(newer, older)?)
    }

    pub fn range(&self, older: Oid, newer: Oid, first_parent: bool) -> Result<Range, Error> {
        let is_shallow = self.repository.is_shallow();
        let mut commits = match self.repository.merge_bases(older, newer) {
            Ok(bases) => bases.to_vec(),
            Err(error) if error.code() != ErrorCode::NotFound => return Err(error.into()),
            Err(_) if is_shallow => return Err(Error::Shallow),
            Err(_) => return Err(Error::Unrelated),
        };
        let bases = commits.len();

        let mut walk = self.repository.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::TIME | Sort::REVERSE)?;
        if first_parent {
            walk.simplify_first_parent()?;
        }
        walk.push(newer)?;
        walk.hide(older)?;

        let mut positions: HashMap<Oid, Position> = commits.iter().copied().zip(0..).collect();
        let mut parents = vec![Vec::new(); bases];
        for id in walk {
            let commit = self.repository.find_commit(id?)?;
            // A shallow clone's oldest commits look like roots, and would be blamed for their past.
            if is_shallow && commit.parent_count() == 0 {
                return Err(Error::Shallow);
            }
            let followed = commit.parent_ids().take(if first_parent { 1 } else { usize::MAX });
            parents.push(followed.filter_map(|parent| positions.get(&parent).copied()).collect());
            positions.insert(commit.id(), commits.len());
            commits.push(commit.id());
        }
        Ok(Range { commits, parents, bases })
    }

    /// The commits of the range that change any of these files or folders.
    pub fn touching(
        &self,
        range: &Range,
        paths: &[PathBuf],
        first_parent: bool,
    ) -> Result<Vec<Position>, Error> {
        let paths: Vec<PathBuf> =
            paths.iter().map(|path| self.path_in_tree(path)).collect::<Result<_, _>>()?;
        let mut contents: HashMap<Oid, Vec<Option<(Oid, i32)>>> = HashMap::new();
        let mut touching = Vec::new();
        for (position, &id) in range.commits.iter().enumerate().skip(range.bases) {
            let commit = self.repository.find_commit(id)?;
            let followed = commit.parent_ids().take(if first_parent { 1 } else { usize::MAX });
            let parents: Vec<Oid> = followed.collect();
            for &id in parents.iter().chain([&id]) {
                if let Entry::Vacant(vacant) = contents.entry(id) {
                    let entries = paths.iter().map(|path| self.entry(id, path));
                    vacant.insert(entries.collect::<Result<_, _>>()?);
                }
            }
            // A merge that keeps one parent's version brings no change of its own.
            let is_changed = match parents.is_empty() {
                true => contents[&id].iter().any(Option::is_some),
                false => parents.iter().all(|parent| contents[parent] != contents[&id]),
            };
            if is_changed {
                touching.push(position);
            }
        }
        Ok(touching)
    }

    pub fn first_parent(&self, id: Oid) -> Result<Option<Oid>, Error> {
        Ok(self.repository.find_commit(id)?.parent_ids().next())
    }

    pub fn describe(&self, id: Oid) -> Result<Description, Error> {
        let commit = self.repository.find_commit(id)?;
        let author = commit.author();
        Ok(Description {
            hash: id.to_string(),
            subject: printable(commit.summary_bytes().unwrap_or_default()),
            author: printable(author.name_bytes()),
        })
    }

    /// What a commit changes against its first parent. It reads no file, so a partial clone will do.
    pub fn changes(&self, id: Oid) -> Result<Vec<Change>, Error> {
        let before = self.first_parent(id)?.map(|parent| self.tree(parent)).transpose()?;
        let after = self.tree(id)?;
        let diff = self.repository.diff_tree_to_tree(before.as_ref(), Some(&after), None)?;
        let changes = diff.deltas().map(|delta| Change {
            status: match delta.status() {
                Delta::Added => 'A',
                Delta::Deleted => 'D',
                _ => 'M',
            },
            path: printable(delta.new_file().path_bytes().unwrap_or_default()),
        });
        Ok(changes.collect())
    }

    fn tree(&self, commit: Oid) -> Result<Tree<'_>, Error> {
        self.repository.find_commit(commit)?.tree().map_err(|_| Error::MissingTree(commit))
    }

    /// The object and mode at a path, which are equal in two commits only if nothing there changed.
    fn entry(&self, commit: Oid, path: &Path) -> Result<Option<(Oid, i32)>, Error> {
        let tree = self.tree(commit)?;
        if path.as_os_str().is_empty() {
            return Ok(Some((tree.id(), 0)));
        }
        Ok(tree.get_path(path).ok().map(|entry| (entry.id(), entry.filemode())))
    }

    fn path_in_tree(&self, path: &Path) -> Result<PathBuf, Error> {
        let root = self.repository.workdir();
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

/// Anyone can write a commit message, and it goes to a terminal and into the replay log.
fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, " ")
}
