//! The output folder, which is rewritten after each stage.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::fields::Report;
use super::markdown::markdown;
use crate::files::{check_writable, is_program, lock_folder, write_atomically};
use crate::trouble::{Explain, Result};

pub const RUN_SCRIPT: &str = "run.sh";
const INDEX: &str = "report.json";

/// By their names in the folder.
pub type Files = Vec<(String, Vec<u8>)>;

/// Holds a lock on the folder, so that two runs never share one.
pub struct Folder {
    pub path: PathBuf,
    /// The folders that were made for it, innermost first. They go again if they stay empty.
    made: Vec<PathBuf>,
    _lock: File,
}

impl Folder {
    /// Refuses a folder in which writing could destroy the user's files.
    pub fn open(path: &Path, input: Option<&Path>) -> Result<Self> {
        let (name, absolute) = (path.display(), std::path::absolute(path));
        let absolute = absolute.context("-o needs a folder's name")?;
        let made = absolute.ancestors().take_while(|it| !it.exists()).map(Into::into).collect();
        let folder = Self { path: path.to_owned(), made, _lock: lock_folder(path)? };
        let mut entries = path.read_dir().with_context(|| format!("cannot write into {name}"))?;
        ensure!(
            entries.next().is_none() || !folder.listed().is_empty(),
            "{name} holds files that are not an earlier report; choose another folder with -o"
        );
        let input = input.and_then(|input| input.canonicalize().ok());
        ensure!(
            input.is_none_or(|input| !path.canonicalize().is_ok_and(|it| input.starts_with(it))),
            "the input is in {name}, and might be replaced; choose another folder with -o"
        );
        check_writable(&path.join(INDEX))?;
        Ok(folder)
    }

    /// Writes `files` and the report. `module` is the name and text of the one that it shows.
    pub fn publish(
        &self,
        report: &mut Report,
        mut files: Files,
        module: Option<(&str, &[u8])>,
    ) -> Result<()> {
        let module = module.map(|(name, text)| (name, String::from_utf8_lossy(text)));
        let page = markdown(report, module.as_ref().map(|(name, text)| (*name, &**text)));
        files.push(("report.md".into(), page.into_bytes()));
        report.files = files.iter().map(|(name, _)| name.clone()).chain([INDEX.into()]).collect();
        files.push((INDEX.into(), (serde_json::to_string_pretty(report)? + "\n").into_bytes()));
        self.write(&files)
    }

    /// Writes `files`, the index last. Afterwards the folder has only what its index lists, even if
    /// the disk was full, so the next run knows it for a report.
    fn write(&self, files: &[(String, Vec<u8>)]) -> Result<()> {
        let earlier = self.listed();
        let written = files.iter().try_for_each(|(name, bytes)| self.write_one(name, bytes));
        let listed = self.listed();
        let known = earlier.iter().chain(files.iter().map(|(name, _)| name));
        for path in known.filter(|name| !listed.contains(name)).map(|name| self.path.join(name)) {
            let _ = fs::remove_file(&path);
            let _ = path.parent().filter(|it| *it != self.path).map(fs::remove_dir);
        }
        written
    }

    fn write_one(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        let parent = path.parent().unwrap_or(&self.path);
        fs::create_dir_all(parent).with_context(|| format!("cannot make {}", parent.display()))?;
        write_atomically(&path, bytes)?;
        if is_program(bytes) {
            make_executable(&path).with_context(|| format!("cannot chmod {}", path.display()))?;
        }
        Ok(())
    }

    /// The files of the report that is there now.
    fn listed(&self) -> Vec<String> {
        #[derive(serde::Deserialize)]
        struct Index {
            schema: u32,
            files: Vec<String>,
        }
        let json = fs::read(self.path.join(INDEX)).unwrap_or_default();
        let index = serde_json::from_slice::<Index>(&json).ok().filter(|index| index.schema == 1);
        let is_inside = |name: &String| {
            Path::new(name).components().all(|it| matches!(it, Component::Normal(_)))
        };
        index.into_iter().flat_map(|index| index.files).filter(is_inside).collect()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = self.made.iter().try_for_each(fs::remove_dir);
    }
}

fn make_executable(path: &Path) -> std::io::Result<()> {
    let mode = path.metadata()?.permissions().mode();
    fs::set_permissions(path, fs::Permissions::from_mode(mode | (mode & 0o444) >> 2))
}
