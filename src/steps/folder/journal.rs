//! What is known of many files, written a line at a time so that a run can go on where it stopped.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files::lock_folder;
use crate::trouble::{Explain, Result};

const JOURNAL: &str = "journal.jsonl";
const VERSION: u32 = 1;

/// What the test does with one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileResult {
    Passes,
    Invalid(String),
    /// It cannot be tested, for a reason that may be gone by the next run. This is not stored.
    Unknown(String),
    Fails {
        signature: String,
        summary: String,
    },
}

/// The report on the smallest file with one signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reported {
    pub signature: String,
    pub folder: String,
    pub title: String,
    pub pass: Option<String>,
    pub confirmed: bool,
    /// Two reports that share one of these are about one bug.
    pub marks: Vec<String>,
}

/// A file that has been found.
pub struct Sample {
    pub path: PathBuf,
    pub size: u64,
    pub hash: String,
    /// Whether the hash covers all that its result depends on.
    pub is_lasting: bool,
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    /// A hash of the test, its limits and its compiler.
    question: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Entry {
    /// By the hash of its contents.
    File(String, FileResult),
    Report(Reported),
}

#[derive(Default)]
pub struct Known {
    pub files: HashMap<String, FileResult>,
    /// Oldest first.
    pub reports: Vec<Reported>,
}

pub struct Journal {
    file: File,
    _lock: File,
    pub known: Known,
}

impl Journal {
    pub fn open(folder: &Path, question: &str) -> Result<Self> {
        let (path, name) = (folder.join(JOURNAL), folder.display());
        let _lock = lock_folder(folder)?;
        ensure!(
            path.exists() || folder.read_dir().map_or(true, |mut it| it.next().is_none()),
            "{name} holds files that are not an earlier index; choose another folder with -o"
        );
        let file = File::options().read(true).append(true).create(true).open(&path);
        let mut file = file.with_context(|| format!("cannot write into {name}"))?;
        let mut text = Vec::new();
        file.read_to_end(&mut text).with_context(|| format!("cannot read {}", path.display()))?;
        // A run that was killed may have left half a line.
        text.truncate(memchr::memrchr(b'\n', &text).map_or(0, |at| at + 1));
        let mut lines = text.split(|&byte| byte == b'\n');
        let header = lines.next().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        ensure!(
            header.as_ref().map_or(text.is_empty(), |it| it.version == VERSION),
            "{} is damaged, or from a later llwhittle; choose another folder with -o",
            path.display()
        );
        let mut journal = Self { file, _lock, known: Known::default() };
        lines.filter_map(|line| serde_json::from_slice(line).ok()).for_each(|it| journal.learn(it));
        if header.is_some_and(|it| it.question == question) {
            journal.file.set_len(text.len() as u64)?;
            return Ok(journal);
        }
        ensure!(
            journal.known.reports.is_empty(),
            "the reports in {name} are of another command, compiler or limit; choose another \
             folder with -o"
        );
        journal.known = Known::default();
        journal.file.set_len(0)?;
        journal.write(&Header { version: VERSION, question: question.to_owned() })?;
        Ok(journal)
    }

    pub fn add_file(&mut self, sample: &Sample, result: FileResult) -> Result<()> {
        let is_lasting = sample.is_lasting && !matches!(result, FileResult::Unknown(_));
        self.add(Entry::File(sample.hash.clone(), result), is_lasting)
    }

    pub fn add_report(&mut self, report: Reported) -> Result<()> {
        self.add(Entry::Report(report), true)
    }

    fn add(&mut self, entry: Entry, is_lasting: bool) -> Result<()> {
        if is_lasting {
            self.write(&entry)?;
        }
        self.learn(entry);
        Ok(())
    }

    fn learn(&mut self, entry: Entry) {
        match entry {
            Entry::File(hash, result) => drop(self.known.files.insert(hash, result)),
            Entry::Report(report) => {
                match self.known.reports.iter_mut().find(|it| it.signature == report.signature) {
                    Some(old) => *old = report,
                    None => self.known.reports.push(report),
                }
            }
        }
    }

    fn write(&mut self, line: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(line)? + "\n";
        self.file.write_all(line.as_bytes()).with_context(|| format!("cannot write {JOURNAL}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_survives_half_a_line_and_answers_only_its_own_question() {
        let folder = tempfile::tempdir().unwrap();
        let sample =
            |it: &str| Sample { path: it.into(), size: 0, hash: it.into(), is_lasting: true };
        let open = |question| Journal::open(folder.path(), question);
        let mut journal = open("llc").unwrap();
        assert!(open("llc").is_err(), "two runs share the folder");
        journal.add_file(&sample("a"), FileResult::Passes).unwrap();
        journal.file.write_all(b"{\"file\":[\"b").unwrap();
        journal._lock.unlock().unwrap();

        let mut journal = open("llc").unwrap();
        journal.add_file(&sample("c"), FileResult::Passes).unwrap();
        journal._lock.unlock().unwrap();
        let journal = open("llc").unwrap();
        assert_eq!(journal.known.files.len(), 2);
        journal._lock.unlock().unwrap();
        assert!(open("opt").unwrap().known.files.is_empty());
    }
}
