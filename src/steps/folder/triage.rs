//! Finds the files, and runs the test once on each that is new.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use interestingness::Failure;
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::Grouping;
use super::index::Sample;
use super::journal::{FileResult, Journal};
use crate::case::{Capture, Case, Context, Established, Input, NoBug, Verbosity};
use crate::trouble::{Explain, Result, check_interrupt};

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
            Some(
                entry.map_err(std::io::Error::from).context("cannot list the inputs")?.into_path(),
            )
            .filter(|it| it.is_file()),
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

pub fn run(grouping: &Grouping, samples: &[Sample], journal: &mut Journal) -> Result<()> {
    let mut seen: HashSet<_> = journal.known.files.keys().cloned().collect();
    let new: Vec<_> = samples.iter().filter(|it| seen.insert(it.hash.clone())).collect();
    let Capture { cx, kind, .. } = *grouping.capture;
    cx.note(format_args!("testing {} of {} files", new.len(), samples.len()));
    let status = |done: usize| format!("tested {done} of {}", new.len());
    let shared = Mutex::new((journal, cx.ticker(status(0)), 0));
    let once = cx.with(|it| (it.attempts, it.check_margin) = (1, false));
    let silent = &Context { verbosity: Verbosity::Quiet, ..once };
    let failure_in = |path: &Path| match grouping.test.clone() {
        Some(test) => kind
            .screen(Case { input: Input::read(path)?, test, toolchain: cx.llvm.clone() }, silent),
        None => Ok((grouping.find)(path, &Capture { cx: silent, ..*grouping.capture })?
            .map(|it| it.failure)),
    };
    let work = |sample: &&Sample| {
        let fails =
            |it: Failure| FileResult::Fails { signature: it.signature(), summary: it.summary() };
        let result = unless_trouble(failure_in(&sample.path))?.map_or_else(|other| other, fails);
        let (journal, ticker, done) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
        *done += 1;
        ticker.iter_mut().for_each(|it| it.update(&|| status(*done), false));
        journal.add_file(&sample.hash, result)
    };
    cx.threads(cx.jobs)?.install(|| new.iter().par_bridge().try_for_each(work))
}

/// What became of one file that shows no bug. Our own trouble says nothing of it, and stays an error.
pub fn unless_trouble<T>(tried: Established<T>) -> Result<Result<T, FileResult>> {
    check_interrupt()?;
    Ok(Err(match tried {
        Ok(Ok(found)) => return Ok(Ok(found)),
        Ok(Err(NoBug::DoesNotFail(_) | NoBug::Allowed(_))) => FileResult::Passes,
        Ok(Err(NoBug::InvalidInput(reason))) => FileResult::Invalid(reason),
        Ok(Err(other)) => FileResult::Unknown(other.reason().into()),
        Err(trouble) if trouble.is_of_request() => FileResult::Unknown(trouble.to_string()),
        Err(trouble) => return Err(trouble),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trouble::Trouble;

    #[test]
    fn a_file_passes_only_if_it_was_tried_and_our_trouble_is_no_verdict() {
        let verdict = |tried: Established<()>| unless_trouble(tried).map(Result::unwrap_err);
        let unknown = FileResult::Unknown("why".into());
        assert_eq!(verdict(Ok(Err(NoBug::DoesNotFail("".into())))).unwrap(), FileResult::Passes);
        assert_eq!(verdict(Ok(Err(NoBug::Unproved("why".into())))).unwrap(), unknown);
        assert_eq!(verdict(Err(Trouble::Unable("why".into()))).unwrap(), unknown);
        assert!(verdict(Err(std::io::Error::other("disk full").into())).is_err());
    }
}
