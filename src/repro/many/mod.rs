//! Many files under one test: groups them by signature, and reports on the smallest of each group.

mod index;
mod journal;
mod triage;

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use interestingness::{Invocation, PLACEHOLDER, Test, quote};

use super::{Session, is_compiler};
use crate::case::{DoesNotFail, locate};
use crate::cli::{check_interrupt, write_atomically};
use crate::report::{Folder, Report};
use index::{Group, Index, Sample};
use journal::{FileResult, Journal, Reported};

/// Of the part of a folder's name that comes from the signature's words.
const NAME_WIDTH: usize = 48;

pub fn run(session: &Session) -> Result<()> {
    let Session { args, console, .. } = *session;
    let (started, output) = (Instant::now(), &args.output);
    let samples = triage::samples(&args.inputs, output)?;
    ensure!(!samples.is_empty(), "there is no file in {}", quote(&args.inputs));
    let naming = args.failure.naming()?;
    let test = naming.test(PLACEHOLDER.as_ref());
    let test = test.map(|it| locate(it, naming.toolchain()?.as_ref())).transpose()?;
    let mut journal = Journal::open(output, &question(session, test.as_ref())?)?;
    // A compiler is given source files, under their own names.
    let test = test.filter(|_| !is_compiler(&session.invocation()));
    let tested = triage::run(session, test.as_ref(), &samples, &mut journal);
    let mut index = publish(output, &samples, &journal)?;
    tested?;
    console.note(format_args!("{}, after {:.1} s", index.tally(), started.elapsed().as_secs_f64()));

    let mut done = HashSet::new();
    let is_due =
        |group: &Group| !args.group_only && !group.folder.iter().any(|it| Path::new(it).exists());
    while let Some(group) =
        index.groups.iter().find(|it| is_due(it) && !done.contains(&it.signature))
    {
        let left = index.groups.iter().filter(|it| is_due(it)).count();
        console.note(format_args!("\ngroups to go: {left}; now {}", group.title));
        if report_on(session, &group.signature, &samples, &mut journal)? {
            done.insert(group.signature.clone());
        }
        index = publish(output, &samples, &journal)?;
    }

    for Group { inputs, title, folder, .. } in &index.groups {
        console.result(format_args!("{:>5}  {title}", inputs.len()));
        console.result(format_args!("       {}", folder.as_ref().unwrap_or(&inputs[0])));
    }
    console.result(format_args!("{}; see {}", index.tally(), output.join("index.md").display()));
    console.json(&index);
    match &index.invalid[..] {
        _ if !index.groups.is_empty() => {}
        [first, ..] if index.passing.is_empty() => {
            bail!("no file can be tested; {}: {}", first.input, first.reason)
        }
        _ => bail!(DoesNotFail("no file fails".into())),
    }
    let is_whole = args.group_only || index.groups.iter().all(|it| it.confirmed);
    ensure!(is_whole, "some groups have no run.sh that shows their bug; index.md says which");
    Ok(())
}

/// Reports on the smallest file with this signature, or else takes that file out of the group.
/// Says whether the group is done with.
fn report_on(
    session: &Session,
    signature: &str,
    samples: &[Sample],
    journal: &mut Journal,
) -> Result<bool> {
    let has_signature = |it: &&Sample| matches!(journal.known.files.get(&it.hash), Some(FileResult::Fails { signature: its, .. }) if its == signature);
    let Some(sample) = samples.iter().find(has_signature) else { return Ok(true) };
    let (name, started) = (folder_name(signature), Instant::now());
    let path = session.args.output.join(&name);
    let folder = Folder::open(&path, Some(&sample.path))?;
    let start = match session.start(Some(&sample.path)) {
        Ok(start) => start,
        Err(error) => {
            let result = match triage::result_from(error)? {
                FileResult::Passes => {
                    FileResult::Unknown("it failed once, and then no more".into())
                }
                other => other,
            };
            return journal.add_file(&sample.hash, result).map(|()| false);
        }
    };
    let report = session.report(start, Some(&sample.path), folder, started)?;
    check_interrupt()?;
    journal.add_report(Reported {
        signature: signature.to_owned(),
        folder: name.clone(),
        marks: marks(&report, &path),
        title: report.title,
        pass: report.culprit.map(|it| it.pass),
        confirmed: report.confirmed,
    })?;
    if let Some(first) = journal.known.report_for(signature).filter(|it| it.folder != name) {
        session.console.note(format_args!("this is the same bug as in {}", first.folder));
        fs::remove_dir_all(&path).with_context(|| format!("cannot remove {}", path.display()))?;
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

fn publish(output: &Path, samples: &[Sample], journal: &Journal) -> Result<Index> {
    let index = Index::new(samples, &journal.known, output);
    write_atomically(&output.join("index.md"), index.markdown()?.as_bytes())?;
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

/// A hash of all that a stored finding depends on, apart from its file.
fn question(session: &Session, test: Option<&Test>) -> Result<String> {
    let given = &session.args.failure;
    let toolchain = given.naming()?.toolchain()?.or_else(|| test?.toolchain());
    let mut files = match test {
        Some(Test::Command(command) | Test::Script(command)) => {
            Invocation::read(command).named_files()
        }
        _ => Vec::new(),
    };
    files.extend(toolchain.as_ref().and_then(|it| it.library()).map(Into::into));
    let stamps: Vec<_> = files
        .iter()
        .flat_map(fs::metadata)
        .map(|it| (it.len(), it.mtime(), it.mtime_nsec()))
        .collect();
    let parts = serde_json::json!([
        [
            quote(&session.invocation().command().argv),
            quote(given.test.as_slice()),
            quote(&given.test_args)
        ],
        [&given.passes, &given.mtriple, &given.mcpu, &given.mattr],
        (given.codegen, given.opt_level, &given.llvm_args, given.no_verify),
        (
            given.timeout,
            session.args.common.memory_limit,
            given.pattern.as_ref().map(|it| it.as_str())
        ),
        stamps,
    ]);
    Ok(blake3::hash(parts.to_string().as_bytes()).to_string())
}
