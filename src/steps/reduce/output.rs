//! Saves each confirmed result.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Error, Result, bail};
use interestingness::{Format, Validity};
use reducers::{Counts, Course, Observer};

use super::progress::Progress;
use super::setup::{Destination, Setup};
use crate::cli::write_atomically;

pub(super) struct Output<'a> {
    setup: Setup<'a>,
    tests: &'a dyn Fn() -> u64,
    progress: Progress,
    best: Vec<u8>,
}

impl<'a> Output<'a> {
    pub(super) fn new(setup: Setup<'a>, tests: &'a dyn Fn() -> u64, before: Counts) -> Self {
        Output { setup, tests, progress: Progress::new(setup.console, before), best: Vec::new() }
    }

    /// Gives the best result, also when the search was cut short.
    pub(super) fn finish(self) -> Result<Vec<u8>> {
        drop(self.progress);
        if self.setup.destination.replaceable().is_some() {
            return Ok(self.best);
        }
        let written = match self.setup.destination {
            Destination::Stdout => {
                std::io::stdout().write_all(&self.best).and_then(|()| std::io::stdout().flush())
            }
            Destination::File(path) => std::fs::write(path, &self.best),
        };
        match written {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(error).with_context(|| format!("cannot write {}", self.setup.destination))
            }
            _ => Ok(self.best),
        }
    }
}

impl Observer<Error> for Output<'_> {
    fn confirmed(&mut self, text: &[u8], _: Counts) -> Result<()> {
        let Setup { pool, subject, settings, destination, .. } = self.setup;
        let bytes = match settings.writes_bitcode || subject.case.input.format == Format::Bitcode {
            true => {
                pool.to_bitcode_like(self.setup.toolchain()?, text, &subject.case.input.bytes)?
            }
            false => text.to_vec(),
        };
        if let Some(path) = destination.replaceable() {
            write_atomically(path, &bytes)?;
        }
        self.best = bytes;
        Ok(())
    }

    fn tested(&mut self, reducer: &'static str, counts: Counts) {
        self.progress.update(reducer, counts, (self.tests)());
    }

    fn changed_course(&mut self, course: Course) {
        let change = match course {
            Course::CutLater => "runs like it are cut later",
            Course::ConfirmSooner => "the next ones are confirmed sooner",
            Course::ConfirmAtOnce => "every gain is now confirmed at once",
            Course::OneJob => {
                return self.setup.console.warn(
                    "the test gave two answers for one file, as a script does when its runs share \
                     a scratch file; going on with one job",
                );
            }
        };
        self.progress.detail(format_args!("a wrong guess was rolled back; {change}"));
    }

    fn invalid(&mut self, reducer: &'static str, text: &[u8]) -> Result<()> {
        let Setup { pool, subject, settings, console, .. } = self.setup;
        if !settings.aborts_on_invalid && !console.verbose {
            return Ok(());
        }
        let why = match subject
            .case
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
