//! A view that needs no namespace: a copy of each root, which is put right before each run.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::about;

/// Lists the files that the last run replaced, which look unchanged.
const SWAPPED: &str = "swapped";
const TREE: &str = "tree";

pub(super) struct TreeCopy {
    pub folder: PathBuf,
    pub roots: Vec<PathBuf>,
    /// Is neither copied nor redirected.
    pub own: PathBuf,
}

impl TreeCopy {
    /// Makes it equal to the tree, for a run that will replace the files in `swapped`.
    pub fn refresh<'a>(&self, swapped: impl Iterator<Item = &'a Path>) -> io::Result<()> {
        let list = self.folder.join(SWAPPED);
        for path in fs::read(&list).unwrap_or_default().split(|byte| *byte == 0) {
            drop(fs::remove_file(self.inside(OsStr::from_bytes(path).as_ref())));
        }
        let paths = Vec::from_iter(swapped.map(|it| it.as_os_str().as_bytes()));
        fs::write(list, paths.join(&0))?;
        for root in &self.roots {
            self.make_way_to(root)?;
            self.mirror(root)?;
        }
        Ok(())
    }

    /// Where an absolute `path` leads in the copy, if it leads into the tree by any link.
    pub fn redirect(&self, path: &Path) -> Option<PathBuf> {
        if path.is_relative() || path.starts_with(&self.own) || path.starts_with("/proc") {
            return None;
        }
        Vec::from_iter(path.ancestors()).into_iter().rev().find_map(|start| {
            let real = start.canonicalize().ok().filter(|it| self.is_in_tree(it))?;
            // A slash at the end has a meaning, and `Path` would drop it.
            let rest = path.as_os_str().as_bytes().get(start.as_os_str().len()..)?;
            let mut inside = self.inside(&real).into_os_string();
            inside.push(OsStr::from_bytes(rest));
            Some(inside.into())
        })
    }

    /// The path in the tree that a path in the copy stands for.
    pub fn original(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.folder.join(TREE)).map_or(path.into(), |it| Path::new("/").join(it))
    }

    pub fn is_in_tree(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root)) && !path.starts_with(&self.own)
    }

    fn inside(&self, path: &Path) -> PathBuf {
        self.folder.join(TREE).join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The folders above a root hold links to all else, so that `../data` is what it was.
    fn make_way_to(&self, root: &Path) -> io::Result<()> {
        if self.inside(root).canonicalize().is_ok_and(|it| it == self.inside(root)) {
            return Ok(());
        }
        for folder in Vec::from_iter(root.ancestors().skip(1)).into_iter().rev() {
            drop(fs::remove_file(self.inside(folder)));
            fs::create_dir_all(self.inside(folder))?;
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                drop(symlink(entry.path(), self.inside(&entry.path())));
            }
        }
        Ok(())
    }

    fn mirror(&self, path: &Path) -> io::Result<()> {
        match self.mirror_one(path) {
            // The test could not have read it either.
            Err(error)
                if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) =>
            {
                Ok(())
            }
            result => result,
        }
    }

    fn mirror_one(&self, path: &Path) -> io::Result<()> {
        let (real, copy) = (path.symlink_metadata()?, self.inside(path));
        let old = copy.symlink_metadata().ok();
        if old.as_ref().is_some_and(|it| it.is_file() && stamp(it) == stamp(&real)) {
            return Ok(());
        }
        if !old.is_some_and(|it| it.is_dir() && real.is_dir()) {
            remove(&copy);
        }
        if real.is_symlink() {
            let target = path.read_link()?;
            symlink(self.redirect(&target).unwrap_or(target), copy)?;
        } else if real.is_file() {
            fs::copy(path, &copy).map_err(about(path))?;
            File::open(copy)?.set_modified(real.modified()?)?;
        } else if real.is_dir() && path != self.own {
            fs::create_dir_all(&copy)?;
            fs::set_permissions(&copy, Permissions::from_mode(real.permissions().mode() | 0o700))?;
            for entry in copy.read_dir()?.flatten() {
                if path.join(entry.file_name()).symlink_metadata().is_err() {
                    remove(&entry.path());
                }
            }
            path.read_dir()?.try_for_each(|entry| self.mirror(&entry?.path()))?;
        }
        Ok(())
    }
}

fn stamp(file: &Metadata) -> impl PartialEq + use<> {
    (file.len(), file.modified().ok(), file.permissions().mode())
}

fn remove(path: &Path) {
    drop(fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)));
}
