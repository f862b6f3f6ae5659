//! The output folder, which is rewritten after each stage.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;

use super::fields::{Report, SCHEMA, Size};
use super::markdown::markdown;
use crate::files::{check_writable, is_program, lock_folder, write_atomically};
use crate::trouble::{Explain, Result};

pub const RUN_SCRIPT: &str = "run.sh";
const INDEX: &str = "report.json";
/// The next index, while its files are being written. A run that dies leaves it for the next.
const NEXT_INDEX: &str = ".next-report.json";
/// The index holds its own hash, which is taken with this in its place.
const OWN_HASH: &str = "the hash of this file";
/// Release 0.1.0 wrote the files of a report within this time.
const WRITING_TIME: Duration = Duration::from_secs(2);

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
            entries.next().is_none() || !folder.check_ours(&[])?.is_empty(),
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
        report.hashes = files.iter().map(|(name, bytes)| (name.clone(), hash(bytes))).collect();
        report.hashes.insert(INDEX.into(), OWN_HASH.into());
        let index = |report: &Report| serde_json::to_string_pretty(report).map(|it| it + "\n");
        report.hashes.insert(INDEX.into(), hash(index(report)?.as_bytes()));
        let earlier = self.check_ours(&report.files)?;
        self.write_one(NEXT_INDEX, index(report)?.as_bytes())?;
        let written = files.iter().try_for_each(|(name, bytes)| self.write_one(name, bytes));
        // Half of a first report is of no use.
        if written.is_err() && earlier.is_empty() {
            self.remove(report.files.iter().map(String::as_str).chain([NEXT_INDEX]));
        }
        written?;
        self.remove(earlier.iter().filter(|it| !report.files.contains(it)).map(String::as_str));
        let index = self.path.join(INDEX);
        fs::rename(self.path.join(NEXT_INDEX), &index)
            .with_context(|| format!("cannot write {}", index.display()))
    }

    /// The reproducer's command in the report that is there now, and the size of its input.
    pub fn earlier_start(&self) -> Option<(Option<Vec<String>>, Option<Size>)> {
        let index: Index = serde_json::from_slice(&fs::read(self.path.join(INDEX)).ok()?).ok()?;
        Some((index.command, index.before))
    }

    fn remove<'a>(&self, names: impl Iterator<Item = &'a str>) {
        for path in names.map(|name| self.path.join(name)) {
            let _ = fs::remove_file(&path);
            let _ = path.parent().filter(|it| *it != self.path).map(fs::remove_dir);
        }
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

    /// The files of the report that is there now. Fails if one of them, or of those that are
    /// `wanted`, is not as we wrote it.
    fn check_ours(&self, wanted: &[String]) -> Result<Vec<String>> {
        let read = |name| serde_json::from_slice(&fs::read(self.path.join(name)).ok()?).ok();
        let indexes: Vec<Index> = [INDEX, NEXT_INDEX].into_iter().filter_map(read).collect();
        let indexes = || indexes.iter().filter(|it| it.schema == SCHEMA);
        let is_inside = |name: &String| {
            Path::new(name).components().all(|it| matches!(it, Component::Normal(_)))
        };
        let listed: Vec<_> = indexes().flat_map(|it| it.files.clone()).filter(is_inside).collect();
        for name in listed.iter().chain(wanted) {
            let path = self.path.join(name);
            let is_ours = || !path.is_symlink() && indexes().any(|it| it.wrote(&self.path, name));
            ensure!(
                path.symlink_metadata().is_err() || is_ours(),
                "{} {}, and would be lost; move it away, or choose another folder with -o",
                path.display(),
                if listed.contains(name) { "may have been edited" } else { "is not from repro" }
            );
        }
        Ok(listed)
    }
}

#[derive(serde::Deserialize)]
struct Index {
    schema: u32,
    files: Vec<String>,
    command: Option<Vec<String>>,
    before: Option<Size>,
    #[serde(default)]
    seconds: f64,
    /// Release 0.1.0 wrote none.
    hashes: Option<BTreeMap<String, String>>,
}

impl Index {
    fn wrote(&self, folder: &Path, name: &String) -> bool {
        let Some(hashes) = &self.hashes else {
            // The index came last, and just after the others.
            let time = |name: &str| folder.join(name).metadata().and_then(|it| it.modified()).ok();
            let lead = |name: &str| time(INDEX)?.duration_since(time(name)?).ok();
            let mut others = self.files.iter().filter(|it| *it != INDEX && time(it).is_some());
            // A folder that is younger than its run is a copy, whose times say nothing.
            let made = folder.metadata().and_then(|it| it.created()).ok();
            let age = made.and_then(|it| time(INDEX)?.duration_since(it).ok());
            return match name == INDEX {
                _ if age.is_some_and(|it| it.as_secs_f64() < self.seconds / 2.0) => false,
                true => {
                    others.next_back().and_then(|it| lead(it)).is_none_or(|it| it < WRITING_TIME)
                }
                false => self.files.contains(name) && lead(name).is_some(),
            };
        };
        let file = hashes.get(name).zip(fs::read(folder.join(name)).ok());
        file.is_some_and(|(known, bytes)| hash(&bytes.replace(known, OWN_HASH)) == *known)
    }
}

fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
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
