//! Saves each confirmed result.

use std::fmt;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Error, Result, bail};
use interestingness::{Format, Validity};
use reducers::{Counts, Observer};

use super::Job;
use super::oracle::Oracle;
use super::progress::Progress;
use crate::cli::write_atomically;

#[derive(Clone, Debug)]
pub(super) enum Destination {
    File(PathBuf),
    /// Written once, when the run ends.
    Stdout,
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Destination::File(path) => path.display().fmt(formatter),
            Destination::Stdout => "-".fmt(formatter),
        }
    }
}

pub(super) struct Output<'a> {
    job: Job<'a>,
    oracle: &'a Oracle<'a>,
    progress: Progress,
    best: Vec<u8>,
}

impl<'a> Output<'a> {
    pub(super) fn new(job: Job<'a>, oracle: &'a Oracle<'a>, before: Counts) -> Self {
        Output { job, oracle, progress: Progress::new(job.console, before), best: Vec::new() }
    }

    /// Gives the best result, also when the search was cut short.
    pub(super) fn finish(self) -> Result<Vec<u8>> {
        drop(self.progress);
        if self.job.destination.replaceable().is_some() {
            return Ok(self.best);
        }
        let written = match self.job.destination {
            Destination::Stdout => {
                std::io::stdout().write_all(&self.best).and_then(|()| std::io::stdout().flush())
            }
            Destination::File(path) => std::fs::write(path, &self.best),
        };
        match written {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(error).with_context(|| format!("cannot write {}", self.job.destination))
            }
            _ => Ok(self.best),
        }
    }
}

impl Observer<Error> for Output<'_> {
    fn confirmed(&mut self, text: &[u8], _: Counts) -> Result<()> {
        let Job { pool, subject, settings, destination, .. } = self.job;
        let bytes = match settings.writes_bitcode || subject.input.format == Format::Bitcode {
            true => pool.to_bitcode(self.job.toolchain()?, text)?,
            false => text.to_vec(),
        };
        if let Some(path) = destination.replaceable() {
            write_atomically(path, &bytes)?;
        }
        self.best = bytes;
        Ok(())
    }

    fn tested(&mut self, reducer: &'static str, counts: Counts) {
        self.progress.update(reducer, counts, self.oracle.tests());
    }

    fn invalid(&mut self, reducer: &'static str, text: &[u8]) -> Result<()> {
        let Job { pool, subject, settings, console, .. } = self.job;
        if !settings.aborts_on_invalid && !console.verbose {
            return Ok(());
        }
        let why = match subject
            .toolchain
            .as_ref()
            .map(|it| pool.verify(it, text, &subject.options()))
            .transpose()?
        {
            Some(Validity::Invalid(rejection)) => rejection.message,
            _ => "the compiler refuses it".to_owned(),
        };
        if settings.aborts_on_invalid {
            bail!(
                "the reducer `{reducer}` made an invalid candidate: {why}\nLeave it out with --skip {reducer}."
            );
        }
        self.progress.detail(format_args!("{reducer} made an invalid candidate: {why}"));
        Ok(())
    }
}

impl Destination {
    /// The file, unless this is a stream, on which results could only be appended.
    pub(super) fn replaceable(&self) -> Option<&std::path::Path> {
        match self {
            Destination::File(path) if path.is_file() || !path.exists() => Some(path),
            _ => None,
        }
    }
}
