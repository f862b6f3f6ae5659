//! Runs the user's test or its stand-in on a candidate's text, and keeps count.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use interestingness::{Ending, Error, Format, Options, Rejection, Test};

use super::Job;
use crate::cli::check_interrupt;

pub(super) struct Oracle<'a> {
    job: Job<'a>,
    own_tests: AtomicU64,
    stand_in_tests: AtomicU64,
    cpu_micros: AtomicU64,
}

impl<'a> Oracle<'a> {
    pub(super) fn new(job: Job<'a>) -> Self {
        Oracle { job, own_tests: 0.into(), stand_in_tests: 0.into(), cpu_micros: 0.into() }
    }

    /// Runs the user's own test, on bitcode if that is what it reads.
    pub(super) fn test(&self, text: &[u8], options: &Options) -> Result<interestingness::Run> {
        let Job { pool, subject, settings, .. } = self.job;
        let mut candidate = Cow::Borrowed(text);
        if settings.tests_bitcode || subject.input.format == Format::Bitcode {
            match pool.to_bitcode(self.job.toolchain()?, text) {
                Ok(bitcode) => candidate = bitcode.into(),
                Err(Error::Llvm(message)) => {
                    check_interrupt()?;
                    return Ok(interestingness::Run::ended(Ending::Invalid(Rejection::by_reader(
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
    ) -> Result<Option<interestingness::Run>> {
        match self.job.pool.run(test, text, options) {
            Err(Error::Llvm(_) | Error::Library { .. }) => Ok(None),
            run => self.counted(&self.stand_in_tests, run?).map(Some),
        }
    }

    fn counted(
        &self,
        tests: &AtomicU64,
        run: interestingness::Run,
    ) -> Result<interestingness::Run> {
        check_interrupt()?;
        tests.fetch_add(1, Ordering::Relaxed);
        self.cpu_micros.fetch_add(run.cpu.as_micros() as u64, Ordering::Relaxed);
        Ok(run)
    }

    pub(super) fn tests(&self) -> u64 {
        self.own_tests.load(Ordering::Relaxed) + self.stand_in_tests.load(Ordering::Relaxed)
    }

    pub(super) fn cpu(&self) -> Duration {
        Duration::from_micros(self.cpu_micros.load(Ordering::Relaxed))
    }

    pub(super) fn busiest(&self) -> &'static str {
        match self.stand_in_tests.load(Ordering::Relaxed) > self.own_tests.load(Ordering::Relaxed) {
            true => "in-process",
            false => self.job.subject.test.name(),
        }
    }
}
