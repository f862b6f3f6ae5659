//! The work folder, which keeps verdicts and logs from one run to the next.
//!
//! ```text
//! lock
//! verdicts/KEY/COMMIT.json    KEY stands for the build, the test and the input
//! verdicts/KEY/COMMIT.log
//! verdicts/KEY/bisect.log
//! checkouts/
//! ```

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use git2::Oid;
use serde::{Deserialize, Serialize};

use super::trial::Sighting;
use crate::cli::write_atomically;

const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub sighting: Sighting,
    pub build_time: Duration,
    pub test_time: Duration,
}

#[derive(Serialize, Deserialize)]
struct Versioned {
    version: u32,
    #[serde(flatten)]
    record: Record,
}

/// A digest of everything but the commit that a verdict depends on.
#[derive(Default)]
pub struct Key(blake3::Hasher);

pub struct Store {
    key: String,
    folder: PathBuf,
    _lock: File,
}

impl Key {
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        let part = part.as_ref();
        self.0.update(&(part.len() as u64).to_le_bytes()).update(part);
        self
    }

    pub fn digest(&self) -> String {
        self.0.finalize().to_hex()[..16].into()
    }
}

impl Store {
    pub fn open(work_dir: &Path, key: &Key) -> Result<Self> {
        let key = key.digest();
        let folder = work_dir.join("verdicts").join(&key);
        let lock = (fs::create_dir_all(&folder).and_then(|()| File::create(work_dir.join("lock"))))
            .with_context(|| format!("cannot write in {}; try --work-dir", work_dir.display()))?;
        // Some cluster file systems have no locks, which is no reason to stop.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!(
                "another bisect-commit is using {}; give this one its own --work-dir",
                work_dir.display()
            );
        }
        Ok(Self { key, folder, _lock: lock })
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// Every record kept. One that is damaged or of another version only costs a build.
    pub fn load(&self) -> Result<HashMap<Oid, Record>> {
        let read = |path: &Path| {
            let commit = path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()?;
            let stored: Versioned = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
            (stored.version == VERSION).then_some((commit, stored.record))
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
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))
    }

    /// The output of a commit's checkout, build and test.
    pub fn log(&self, commit: Oid) -> PathBuf {
        self.folder.join(format!("{commit}.log"))
    }

    pub fn replay_log(&self) -> PathBuf {
        self.folder.join("bisect.log")
    }

    fn record(&self, commit: Oid) -> PathBuf {
        self.folder.join(format!("{commit}.json"))
    }
}
