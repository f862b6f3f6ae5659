//! Finds the files, and runs the test once on each that is new.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use interestingness::{Failure, Oracle, Strictness, Test, Verdict, is_usage_error};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::super::{Session, Start};
use super::index::Sample;
use super::journal::{FileResult, Journal};
use crate::case::{DoesNotFail, Input, Request};
use crate::cli::{Console, check_interrupt};
use crate::frontends::ORDINARY;

const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// The files that `paths` name or hold, the smallest first. Hidden files, `output`, and the source
/// that belongs to a crash script are left out.
pub fn samples(paths: &[PathBuf], output: &Path) -> Result<Vec<Sample>> {
    let output = output.canonicalize().ok();
    let is_wanted = |it: &DirEntry| {
        let is_output = it.file_type().is_dir() && it.path().canonicalize().ok() == output;
        let is_hidden = it.file_name().as_encoded_bytes().starts_with(b".");
        it.depth() == 0 || !is_hidden && !is_output
    };
    let mut files = Vec::new();
    for entry in paths.iter().flat_map(|it| WalkDir::new(it).into_iter().filter_entry(is_wanted)) {
        files.extend(
            Some(entry.context("cannot list the inputs")?.into_path()).filter(|it| it.is_file()),
        );
    }
    let listed: HashSet<_> = files.into_iter().collect();
    let has_script = |path: &Path| {
        let is_module = path.extension().is_some_and(|it| it == "sh" || it == "ll" || it == "bc");
        !is_module && listed.contains(&path.with_extension("sh"))
    };
    let mut samples: Vec<_> =
        listed.par_iter().filter(|it| !has_script(it)).map(|it| sample(it)).collect();
    samples.sort_by(|a, b| (a.size, &a.path).cmp(&(b.size, &b.path)));
    Ok(samples)
}

fn sample(path: &Path) -> Sample {
    let (mut hasher, size) = (blake3::Hasher::new(), path.metadata().map_or(0, |it| it.len()));
    let read =
        File::open(path).and_then(|it| hasher.update_reader(it.take(Input::LARGEST)).map(drop));
    // Such a file is refused later, for its own reason.
    if read.is_err() || size >= Input::LARGEST {
        hasher.update(path.as_os_str().as_encoded_bytes());
    }
    Sample { path: path.to_owned(), size, hash: hasher.finalize().to_hex()[..32].to_owned() }
}

/// `test` is the one for every file, if there is such a one.
pub fn run(
    session: &Session,
    test: Option<&Test>,
    samples: &[Sample],
    journal: &mut Journal,
) -> Result<()> {
    let mut seen: HashSet<_> = journal.known.files.keys().cloned().collect();
    let new: Vec<_> = samples.iter().filter(|it| seen.insert(it.hash.clone())).collect();
    let console = session.console;
    console.note(format_args!("testing {} of {} files", new.len(), samples.len()));
    let bar = if console.quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
    let style = ProgressStyle::with_template("{elapsed:>3} {wide_bar} {pos}/{len} files")?;
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    bar.set_length(new.len() as u64);

    let request = Request { attempts: 1, check_margin: false, ..session.request.clone() };
    let silent =
        Session { request, console: Console { quiet: true, ..Console::default() }, ..*session };
    let shared = Mutex::new((journal, Instant::now()));
    let work = |sample: &&Sample| {
        let found = match test {
            Some(test) => run_once(&silent, test, &sample.path),
            None => silent.start(Some(&sample.path)).map(|start| FileResult::of(start.failure())),
        };
        let result = found.or_else(result_from)?;
        let (journal, logged) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
        bar.inc(1);
        if bar.is_hidden() && logged.elapsed() >= LOG_INTERVAL {
            console.note(format_args!("tested {} of {}", bar.position(), new.len()));
            *logged = Instant::now();
        }
        journal.add_file(&sample.hash, result)
    };
    let threads =
        rayon::ThreadPoolBuilder::new().num_threads(session.args.common.jobs()).build()?;
    threads.install(|| new.iter().par_bridge().try_for_each(work))
}

/// No more than the command alone would do: LLVM's tools verify their own input.
fn run_once(session: &Session, test: &Test, path: &Path) -> Result<FileResult> {
    let oracle = Oracle::new(test, session.request.pattern.clone());
    let limit = session.request.timeout.unwrap_or(Test::COMPILER_TIMEOUT);
    let run = session.pool.run(test, &Input::read(path)?.bytes, &oracle.options(Some(limit)))?;
    Ok(match oracle.judge(&run, Strictness::SameBuild) {
        Verdict::Invalid(why) => FileResult::Invalid(why.message),
        Verdict::Untestable(why) => FileResult::Unknown(why),
        Verdict::Cancelled => return Err(crate::case::Interrupted.into()),
        _ if !test.is_script() && is_usage_error(&run) => {
            FileResult::Unknown(run.excerpt().trim().into())
        }
        _ => oracle.failure_in(&run).as_ref().map_or(FileResult::Passes, FileResult::of),
    })
}

/// What an error says about its file. Our own trouble says nothing, and stays an error.
pub fn result_from(error: Error) -> Result<FileResult> {
    check_interrupt()?;
    match error.downcast_ref() {
        _ if error.is::<DoesNotFail>() && !error.to_string().contains(ORDINARY) => {
            Ok(FileResult::Passes)
        }
        None | Some(interestingness::Error::Llvm(_)) => {
            Ok(FileResult::Unknown(format!("{error:#}")))
        }
        Some(_) => Err(error),
    }
}

impl FileResult {
    fn of(failure: &Failure) -> Self {
        Self::Fails { signature: failure.signature(), summary: failure.summary() }
    }
}

impl Start {
    fn failure(&self) -> &Failure {
        match self {
            Self::Module(subject) => &subject.bug.failure,
            Self::Source(captured) => &captured.failure,
        }
    }
}
