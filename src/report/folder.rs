//! The output folder, which is rewritten after each stage.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cli::{check_writable, write_atomically};

pub const RUN_SCRIPT: &str = "run.sh";
const INDEX: &str = "report.json";

pub struct Folder {
    pub path: PathBuf,
}

impl Folder {
    /// Makes nothing yet. Refuses a folder in which writing could destroy the user's files.
    pub fn open(path: &Path, input: Option<&Path>) -> Result<Self> {
        let folder = Self { path: path.to_owned() };
        if !path.exists() {
            let absolute = std::path::absolute(path).context("-o needs a folder's name")?;
            let first_new = absolute.ancestors().take_while(|it| !it.exists()).last();
            check_writable(&first_new.unwrap_or(&absolute).components().collect::<PathBuf>())?;
            return Ok(folder);
        }
        let name = path.display();
        let mut entries = path.read_dir().with_context(|| format!("cannot write into {name}"))?;
        let earlier = folder.listed();
        ensure!(
            entries.next().is_none() || !earlier.is_empty(),
            "{name} holds files that are not an earlier report; choose another folder with -o"
        );
        let input = input.and_then(|input| input.canonicalize().ok());
        ensure!(
            input.is_none_or(|input| input.parent() != path.canonicalize().ok().as_deref()),
            "the input is in {name}, and might be replaced; choose another folder with -o"
        );
        check_writable(&path.join(INDEX))?;
        Ok(folder)
    }

    /// Writes `files`, and removes any others that the last report listed.
    pub fn write(&self, files: &[(String, Vec<u8>)]) -> Result<()> {
        let earlier = self.listed();
        for (name, bytes) in files {
            let path = self.path.join(name);
            let parent = path.parent().unwrap_or(&self.path);
            fs::create_dir_all(parent)
                .with_context(|| format!("cannot make {}", parent.display()))?;
            write_atomically(&path, bytes)?;
            if bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF") {
                make_executable(&path)
                    .with_context(|| format!("cannot chmod {}", path.display()))?;
            }
        }
        for stale in earlier.iter().filter(|old| files.iter().all(|(name, _)| name != *old)) {
            let _ = fs::remove_file(self.path.join(stale));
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

fn make_executable(path: &Path) -> std::io::Result<()> {
    let mode = path.metadata()?.permissions().mode();
    fs::set_permissions(path, fs::Permissions::from_mode(mode | (mode & 0o444) >> 2))
}
