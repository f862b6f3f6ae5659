//! Many files under one test: groups them by signature, and reports on the smallest of each group.

mod index;
mod journal;
mod triage;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use interestingness::{Test, quote};

use super::report::Reporting;
use crate::case::{Capture, Established, Found};
use crate::files::{keep_users_work, write_atomically};
use crate::report::{Folder, Report, Scrubber};
use crate::trouble::{Explain, Result, check_interrupt};
pub use index::{Group, Index};
use journal::{FileResult, Journal, Reported, Sample};

/// Of the part of a folder's name that comes from the signature's words.
const NAME_WIDTH: usize = 48;

pub struct Grouping<'a> {
    pub capture: &'a Capture<'a>,
    pub inputs: &'a [PathBuf],
    pub output: &'a Path,
    /// The test for every file, if there is such a one.
    pub test: Option<Test>,
    /// A hash of all that a stored result depends on, apart from its file.
    pub question: String,
    pub group_only: bool,
    /// The files go to a compiler, under their own names.
    pub takes_sources: bool,
    /// Whether a file is run as one of clang's crash scripts.
    pub is_crash_script: &'a (dyn Fn(&Path) -> bool + Sync),
    /// Looks for the bug in one file, as if that were the only one.
    pub find: &'a (dyn Fn(&Path, &Capture) -> Established<Found> + Sync),
    pub scrubber: &'a (dyn Fn(&Path) -> Scrubber + Sync),
}

pub fn run(grouping: &Grouping) -> Result<Index> {
    let Grouping { capture: Capture { cx, .. }, inputs, output, group_only, .. } = *grouping;
    let (started, (samples, rest)) = (Instant::now(), triage::samples(grouping)?);
    ensure!(!samples.is_empty(), "there is no file in {}", quote(inputs));
    let mut journal = Journal::open(output, &grouping.question)?;
    for name in ["index.md", "index.json"] {
        keep_users_work(&output.join(name))?.inspect(|it| cx.note(it));
    }
    let publish = |journal: &Journal| publish(rest.with(&samples, &journal.known, output), output);
    let tested = triage::run(grouping, &samples, &mut journal);
    let mut index = publish(&journal)?;
    tested?;
    cx.note(format_args!("{}, after {:.1} s", index.tally(), started.elapsed().as_secs_f64()));

    let mut done = HashSet::new();
    let is_due =
        |group: &Group| !group_only && !group.folder.iter().any(|it| Path::new(it).exists());
    while let Some(group) =
        index.groups.iter().find(|it| is_due(it) && !done.contains(&it.signature))
    {
        let left = index.groups.iter().filter(|it| is_due(it)).count();
        grouping.capture.cx.note(format_args!("\ngroups to go: {left}; now {}", group.title));
        if report_on(grouping, &group.signature, &samples, &mut journal)? {
            done.insert(group.signature.clone());
        }
        index = publish(&journal)?;
    }

    Ok(index)
}

/// Reports on the smallest file with this signature, or else takes that file out of the group.
/// Says whether the group is done with.
fn report_on(
    grouping: &Grouping,
    signature: &str,
    samples: &[Sample],
    journal: &mut Journal,
) -> Result<bool> {
    let has_signature = |it: &&Sample| matches!(journal.known.files.get(&it.hash), Some(FileResult::Fails { signature: its, .. }) if its == signature);
    let Some(sample) = samples.iter().find(has_signature) else { return Ok(true) };
    let (name, started) = (folder_name(signature), Instant::now());
    let path = grouping.output.join(&name);
    let folder = Folder::open(&path, Some(&sample.path))?;
    let (capture, scrubber) = (grouping.capture, (grouping.scrubber)(&sample.path));
    let reporting =
        Reporting { capture, scrubber, folder: &folder, started, resumes: false, commits: None };
    let reported = (grouping.find)(&sample.path, capture)
        .and_then(|found| found.map_or_else(|it| Ok(Err(it)), |it| reporting.run(it)));
    let report = match triage::unless_trouble(reported)? {
        Ok(report) => report,
        Err(FileResult::Passes) => {
            let result = FileResult::Unknown("it failed once, and then no more".into());
            return journal.add_file(sample, result).map(|()| false);
        }
        Err(result) => return journal.add_file(sample, result).map(|()| false),
    };
    check_interrupt()?;
    journal.add_report(Reported {
        signature: signature.to_owned(),
        folder: name.clone(),
        marks: marks(&report, &path),
        title: report.title.to_string(),
        pass: report.culprit.map(|it| it.pass.to_string()),
        confirmed: report.confirmed,
    })?;
    if let Some(first) = journal.known.report_for(signature).filter(|it| it.folder != name) {
        grouping.capture.cx.note(format_args!("this is the same bug as in {}", first.folder));
        // Whatever else is in the folder is the user's.
        for file in report.files.iter().map(|name| path.join(name)) {
            fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
            let _ = file
                .ancestors()
                .skip(1)
                .take_while(|it| it.starts_with(&path))
                .try_for_each(fs::remove_dir);
        }
    }
    Ok(true)
}

/// Groups are one bug if one pass fails in one way after reduction, or the reproducers are equal.
fn marks(report: &Report, folder: &Path) -> Vec<String> {
    let signature = &report.summary.failure.signature;
    let failure = report.culprit.as_ref().map(|it| format!("{}: {signature}", it.pass));
    let module = report.files.first().and_then(|name| fs::read(folder.join(name)).ok());
    let whole = report
        .command
        .as_ref()
        .zip(module)
        .map(|(command, module)| [quote(command).into_bytes(), module].concat());
    let marks = [failure, whole.map(|it| blake3::hash(&it).to_string())];
    marks.into_iter().flatten().filter(|_| report.confirmed).collect()
}

fn publish(index: Index, output: &Path) -> Result<Index> {
    write_atomically(&output.join("index.md"), index.markdown().as_bytes())?;
    write_atomically(
        &output.join("index.json"),
        (serde_json::to_string_pretty(&index)? + "\n").as_bytes(),
    )?;
    Ok(index)
}

fn folder_name(signature: &str) -> String {
    let words = signature.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let words = words.collect::<Vec<_>>().join("-").to_lowercase();
    let words = format!("{words:.NAME_WIDTH$}");
    format!(
        "{}-{:.8}",
        words.trim_end_matches('-'),
        blake3::hash(signature.as_bytes()).to_hex().as_str()
    )
}
