//! Saves each confirmed result.

use std::io::{ErrorKind, Write};
use std::time::Instant;

use indicatif::{HumanBytes, HumanCount};
use interestingness::{Format, Validity};
use reducers::{Counts, Course, Observer};

use super::Job;
use super::settings::Destination;
use crate::case::{Ticker, Verbosity};
use crate::files::write_atomically;
use crate::trouble::{Explain, Result, Trouble};

pub struct Output<'a> {
    job: Job<'a>,
    tests: &'a dyn Fn() -> u64,
    ticker: Option<Box<dyn Ticker>>,
    start: Instant,
    logged: Counts,
    best: Vec<u8>,
    /// As the search gave it.
    confirmed: Vec<u8>,
}

impl<'a> Output<'a> {
    pub fn new(job: Job<'a>, tests: &'a dyn Fn() -> u64, before: Counts) -> Self {
        let (ticker, start) =
            (job.cx.ticker(describe(before, job.bug.subject().case.input.format)), Instant::now());
        Output {
            job,
            tests,
            ticker,
            start,
            logged: before,
            best: Vec::new(),
            confirmed: Vec::new(),
        }
    }

    fn detail(&self, message: std::fmt::Arguments) {
        let ticker = self.ticker.as_ref().filter(|_| self.job.cx.verbosity == Verbosity::Verbose);
        ticker.inspect(|it| it.line(message));
    }

    /// Gives the best result, also when the search was cut short.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let finished = (!self.confirmed.is_empty()).then(|| self.job.bug.finished(&self.confirmed));
        let saved = match finished.transpose() {
            Err(Trouble::Interrupted) => None,
            saved => saved?.flatten(),
        };
        if saved.is_some_and(|it| it != self.best) {
            let text = std::mem::take(&mut self.confirmed);
            self.confirmed(&text, self.logged)?;
        }
        drop(self.ticker);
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

impl Observer<Trouble> for Output<'_> {
    fn confirmed(&mut self, text: &[u8], _: Counts) -> Result<()> {
        let Job { bug, settings, destination, cx } = self.job;
        let (pool, subject) = (&cx.pool, bug.subject());
        let bytes = match settings.writes_bitcode || subject.case.input.format == Format::Bitcode {
            true => {
                pool.to_bitcode_like(subject.case.converter()?, text, &subject.case.input.bytes)?
            }
            false => bug.conversion().and_then(|it| it.saved(text)).unwrap_or(text.to_vec()),
        };
        if bug.conversion().is_some() {
            self.confirmed = text.to_vec();
        }
        if let Some(path) = destination.replaceable() {
            write_atomically(path, &bytes)?;
        }
        self.best = bytes;
        Ok(())
    }

    fn tested(&mut self, reducer: &'static str, counts: Counts) {
        let is_due = match self.job.cx.verbosity {
            Verbosity::Verbose => counts != self.logged,
            _ => counts.instructions < self.logged.instructions / 4,
        };
        self.logged = if is_due { counts } else { self.logged };
        let rate = || (self.tests)() as f64 / self.start.elapsed().as_secs_f64().max(1e-3);
        let format = self.job.bug.subject().case.input.format;
        let status = || format!("{} | {reducer} | {:.1} tests/s", describe(counts, format), rate());
        self.ticker.iter_mut().for_each(|it| it.update(&status, is_due));
    }

    fn changed_course(&mut self, course: Course) {
        let change = match course {
            Course::CutLater => "runs like it are cut later",
            Course::ConfirmSooner => "the next ones are confirmed sooner",
            Course::ConfirmAtOnce => "every gain is now confirmed at once",
            Course::OneJob => {
                return self.job.cx.warn(
                    "the test gave two answers for one file, as a script does when its runs share \
                     a scratch file; going on with one job",
                );
            }
        };
        self.detail(format_args!("a wrong guess was rolled back; {change}"));
    }

    fn invalid(&mut self, reducer: &'static str, text: &[u8]) -> Result<()> {
        let Job { bug, settings, cx, .. } = self.job;
        let (pool, subject) = (&cx.pool, bug.subject());
        if !settings.aborts_on_invalid && cx.verbosity < Verbosity::Verbose {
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
        self.detail(format_args!("{reducer} made an invalid candidate: {why}"));
        Ok(())
    }
}

pub fn describe(counts: Counts, format: Format) -> String {
    let (instructions, functions) =
        (counted(counts.instructions, format.unit()), counted(counts.functions, "function"));
    format!("{instructions}, {functions}, {}", HumanBytes(counts.bytes as u64))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}
