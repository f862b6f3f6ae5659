//! The work folder, which keeps verdicts and logs from one run to the next.
//!
//! ```text
//! lock
//! verdicts/KEY/COMMIT.json    KEY stands for the build, the test and the input
//! verdicts/KEY/COMMIT.log
//! verdicts/KEY/bisect.log
//! prebuilt/KEY/               the same, for prebuilt compilers
//! checkouts/
//! ```

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::key::Keys;
use super::user_repo::{Oid, remove};
use crate::case::TestResult;
use crate::files::write_atomically;
use crate::trouble::{Explain, Result};

const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    #[serde(rename = "sighting")]
    pub result: TestResult,
    pub build_time: Duration,
    pub test_time: Duration,
    /// The output of the build and the test.
    #[serde(skip)]
    pub log: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Versioned {
    version: u32,
    #[serde(flatten)]
    record: Record,
}

/// The answers to one question.
pub struct Store {
    key: String,
    folder: PathBuf,
}

/// Keeps other runs out of the work folder until the file is dropped.
pub fn lock(work_dir: &Path) -> Result<File> {
    let open = |()| File::options().append(true).create(true).open(work_dir.join("lock"));
    let lock = fs::create_dir_all(work_dir)
        .and_then(open)
        .with_context(|| format!("cannot write in {}; try --work-dir", work_dir.display()))?;
    // Some cluster file systems have no locks, which is no reason to stop.
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        let folder = work_dir.display();
        bail!("another bisect-commit is using {folder}; give this one its own --work-dir");
    }
    Ok(lock)
}

impl Store {
    /// The first release's verdicts go to the first question that they may have been made for.
    pub fn open(parent: &Path, keys: &Keys) -> Result<Self> {
        let key = keys.current.digest();
        let (folder, older) = (parent.join(&key), parent.join(keys.first_release.digest()));
        let is_inherited = older.exists() && !folder.exists();
        if is_inherited { fs::rename(older, &folder) } else { fs::create_dir_all(&folder) }
            .with_context(|| format!("cannot write in {}", parent.display()))?;
        Ok(Self { key, folder })
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// Every record kept. One that is damaged or of another version only costs a build.
    pub fn load(&self) -> Result<HashMap<Oid, Record>> {
        let read = |path: &Path| {
            let commit = path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()?;
            let stored: Versioned = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
            let record = Record { log: self.log(commit), ..stored.record };
            (stored.version == VERSION).then_some((commit, record))
        };
        let entries = fs::read_dir(&self.folder)
            .with_context(|| format!("cannot read {}", self.folder.display()))?;
        Ok(entries.filter_map(|entry| read(&entry.ok()?.path())).collect())
    }

    pub fn save(&self, commit: Oid, record: &Record) -> Result<()> {
        let stored = Versioned { version: VERSION, record: record.clone() };
        write_atomically(&self.record(commit), &serde_json::to_vec_pretty(&stored)?)
    }

    pub fn forget(&self, commit: Oid) -> Result<()> {
        let path = self.record(commit);
        remove(&path).with_context(|| format!("cannot remove {}", path.display()))
    }

    pub fn log(&self, commit: Oid) -> PathBuf {
        self.folder.join(format!("{commit}.log"))
    }

    /// What `--prebuilt` printed for the last commit that had no compiler.
    pub fn miss_log(&self) -> PathBuf {
        self.folder.join("miss.log")
    }

    pub fn replay_log(&self) -> PathBuf {
        self.folder.join("bisect.log")
    }

    fn record(&self, commit: Oid) -> PathBuf {
        self.folder.join(format!("{commit}.json"))
    }
}
