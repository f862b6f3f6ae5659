//! Runs the user's test or its stand-in on a candidate's text, and keeps count.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use interestingness::{Checker, Ending, Error, Format, Options, Rejection, Run, Test};

use super::Job;
use crate::cli::check_interrupt;

pub(super) struct Oracle<'a> {
    job: Job<'a>,
    own_tests: AtomicU64,
    stand_in_tests: AtomicU64,
}

impl<'a> Oracle<'a> {
    pub(super) fn new(job: Job<'a>) -> Self {
        Oracle { job, own_tests: 0.into(), stand_in_tests: 0.into() }
    }

    /// Runs the user's own test, on bitcode if that is what it reads.
    pub(super) fn test(&self, text: &[u8], options: &Options) -> Result<Run> {
        let Job { pool, subject, settings, .. } = self.job;
        let mut candidate = Cow::Borrowed(text);
        if settings.tests_bitcode || subject.input.format == Format::Bitcode {
            match pool.to_bitcode(self.job.toolchain()?, text) {
                Ok(bitcode) => candidate = bitcode.into(),
                Err(Error::Llvm(message)) => {
                    check_interrupt()?;
                    return Ok(Run::ended(Ending::Invalid(Rejection::by_reader(
                        message.as_bytes(),
                    ))));
                }
                Err(error) => return Err(error.into()),
            }
        }
        self.counted(&self.own_tests, pool.run(&subject.test, &candidate, options)?)
    }

    /// `None` if libLLVM does not take the stand-in's flags, passes or target.
    pub(super) fn stand_in(
        &self,
        test: &Test,
        text: &[u8],
        options: &Options,
    ) -> Result<Option<Run>> {
        match self.job.pool.run(test, text, options) {
            Err(Error::Llvm(_) | Error::Library { .. }) => Ok(None),
            run => self.counted(&self.stand_in_tests, run?).map(Some),
        }
    }

    pub(super) fn rehearsal(&self) -> Result<Option<Run>> {
        let run = self.job.subject.rehearsal(self.job.pool)?;
        run.map(|run| self.counted(&self.stand_in_tests, run)).transpose()
    }

    /// Hands a stand-in's run to `checker`, unless it was refused or stopped.
    pub(super) fn check(&self, checker: &Checker, compiled: Run, options: &Options) -> Result<Run> {
        match compiled.ending {
            Ending::Exit(_) | Ending::Signal(_) => {
                let checked = self.job.pool.check(checker, &compiled, options)?;
                check_interrupt()?;
                Ok(checked)
            }
            _ => Ok(compiled),
        }
    }

    fn counted(&self, tests: &AtomicU64, run: Run) -> Result<Run> {
        check_interrupt()?;
        tests.fetch_add(1, Ordering::Relaxed);
        Ok(run)
    }

    pub(super) fn tests(&self) -> u64 {
        self.own_tests.load(Ordering::Relaxed) + self.stand_in_tests.load(Ordering::Relaxed)
    }

    pub(super) fn busiest(&self) -> &'static str {
        match self.stand_in_tests.load(Ordering::Relaxed) > self.own_tests.load(Ordering::Relaxed) {
            true => "in-process",
            false => self.job.subject.test.name(),
        }
    }
}
