//! Finds the files, and runs the test once on each that is new.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use interestingness::{Failure, Kind};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::Grouping;
use super::index::{Index, Untried};
use super::journal::{FileResult, Journal, Sample};
use crate::case::{Capture, Case, Context, Established, Input, NoBug, Verbosity};
use crate::steps::isolate::isolate_quietly;
use crate::trouble::{Explain, Result, Trouble, check_interrupt};

/// The files that the inputs name or hold, the smallest first, and an index of all else in them.
pub fn samples(grouping: &Grouping) -> Result<(Vec<Sample>, Index)> {
    let (output, mut rest) = (grouping.output.canonicalize().ok(), Index::default());
    let mut files = HashSet::new();
    for input in grouping.inputs {
        let mut walk = WalkDir::new(input).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) if error.depth() == 0 => {
                    return Err(std::io::Error::from(error)).context("cannot list the inputs");
                }
                Err(error) => {
                    let path = error.path().unwrap_or(input);
                    match error.io_error() {
                        Some(cause) => rest.invalid.push(Untried::new(path, cause)),
                        None => {
                            rest.left_out.push(Untried::new(path, "it links to a folder around it"))
                        }
                    }
                    continue;
                }
            };
            let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
            let is_hidden =
                entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
            if is_hidden {
                rest.left_out.push(Untried::new(path, "it is hidden"));
            } else if entry.file_type().is_file() {
                files.insert(path.to_owned());
            } else if !is_folder {
                rest.invalid.push(Untried::new(path, "it is no plain file"));
            }
            if is_folder && (is_hidden || entry.depth() > 0 && path.canonicalize().ok() == output) {
                walk.skip_current_dir();
            }
        }
    }
    let has_script = |path: &&PathBuf| {
        let is_module = path.extension().is_some_and(|it| it == "sh" || it == "ll" || it == "bc");
        let script = path.with_extension("sh");
        !is_module && files.contains(&script) && (grouping.is_crash_script)(&script)
    };
    let (sources, own): (Vec<_>, Vec<_>) = files.iter().partition(has_script);
    rest.left_out.extend(sources.iter().map(|it| Untried::new(it, "its crash script compiles it")));
    let is_source = |path: &Path| {
        grouping.takes_sources
            || path.extension() == Some("sh".as_ref())
            || (grouping.is_crash_script)(path)
    };
    let mut samples: Vec<_> = own.par_iter().map(|it| sample(it, is_source(it))).collect();
    samples.sort_by(|a, b| (a.size, &a.path).cmp(&(b.size, &b.path)));
    Ok((samples, rest))
}

/// Only the compiler knows all that a source reads, so that is known by its path, and for one run.
fn sample(path: &Path, is_source: bool) -> Sample {
    let (mut hasher, size) = (blake3::Hasher::new(), path.metadata().map_or(0, |it| it.len()));
    let mut read = || File::open(path).and_then(|it| hasher.update_reader(it).map(drop));
    // A file that cannot be read is refused later, for its own reason.
    let is_lasting = !is_source && size < Input::LARGEST && read().is_ok();
    if !is_lasting {
        hasher.reset().update(b"\0path\0").update(path.as_os_str().as_encoded_bytes());
    }
    let hash = hasher.finalize().to_hex()[..32].to_owned();
    Sample { path: path.to_owned(), size, hash, is_lasting }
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
    let failure_in = |path: &Path| {
        let case = |test| {
            Ok::<_, Trouble>(Case { input: Input::read(path)?, test, toolchain: cx.llvm.clone() })
        };
        let case = grouping.test.clone().map(case).transpose()?;
        if let Some(screened) = case.and_then(|it| kind.screen(it, silent)) {
            return Ok(screened?.map(|it| (it.signature(), it)));
        }
        let found =
            established!((grouping.find)(path, &Capture { cx: silent, ..*grouping.capture }));
        let mut signature = found.failure.signature();
        // Nothing in a program's output says which bug it has met, or that it is not at fault.
        if let (Kind::WrongCode, Ok(bug)) = (found.failure.kind, &found.bug) {
            let proved = established!(bug.proved());
            let finding = isolate_quietly(proved.as_deref().unwrap_or(&**bug), silent)?;
            signature.extend(finding.culprit_name().map(|pass| format!(" | {pass}")));
        }
        Ok(Ok((signature, found.failure)))
    };
    let work = |sample: &&Sample| {
        let fails =
            |(signature, it): (_, Failure)| FileResult::Fails { signature, summary: it.summary() };
        let result = unless_trouble(failure_in(&sample.path))?.map_or_else(|other| other, fails);
        let (journal, ticker, done) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
        *done += 1;
        ticker.iter_mut().for_each(|it| it.update(&|| status(*done), false));
        journal.add_file(sample, result)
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
