//! A module that is fit to publish, with a test that was seen to fail on it.

use std::time::Duration;

use anyhow::{Context, Result};
use interestingness::{Error, Failure, Format, Oracle, Pool, Strictness, Test, Verdict};
use regex::bytes::Regex;

use crate::case::{Case, Input, Request, Subject};
use crate::cli::{Console, check_interrupt};
use crate::report::{Lengths, Scrubber};

/// What every stage works with.
pub struct Bench<'a> {
    pub pool: &'a Pool,
    pub request: Request,
    pub scrubber: Scrubber,
    pub memory_limit: Option<u64>,
    pub console: Console,
}

pub struct Specimen {
    /// Its input is scrubbed too, unless that loses the bug.
    pub subject: Subject,
    /// The scrubbed module as text.
    pub text: Vec<u8>,
    /// Whether the test was seen to fail after scrubbing.
    pub is_tested: bool,
}

impl Specimen {
    /// The name and contents of the file that the test reads.
    pub fn file(&self) -> (String, &[u8]) {
        let bytes = if self.is_tested { &self.subject.case.input.bytes[..] } else { &self.text };
        (format!("reduced.{}", Format::detect(bytes).extension()), bytes)
    }
}

impl Bench<'_> {
    /// Scrubs `module`, on which the test of `like` is known to fail, and tries the test again.
    pub fn specimen(&self, like: &Subject, module: &[u8]) -> Result<Specimen> {
        let toolchain =
            || like.case.toolchain.as_ref().context("bitcode needs an LLVM; try --llvm");
        let is_bitcode = Format::detect(module) == Format::Bitcode;
        let text =
            if is_bitcode { self.pool.to_text(toolchain()?, module)? } else { module.to_vec() };
        let shortest = self.scrubber.module(&text, Lengths::Shortest);
        if shortest == like.case.input.bytes {
            return Ok(Specimen { subject: like.clone(), text: shortest, is_tested: true });
        }
        let mut texts = vec![shortest.clone(), self.scrubber.module(&text, Lengths::Kept)];
        texts.dedup();
        for text in texts {
            let mut subject = self.alike(like, like.case.test.clone(), &text)?;
            if subject.is_none() && is_bitcode {
                subject = match self.pool.to_bitcode_like(toolchain()?, &text, module) {
                    Err(Error::Llvm(_) | Error::NoLlvm(_)) => None,
                    bitcode => self.alike(like, like.case.test.clone(), &bitcode?)?,
                };
            }
            if let Some(subject) = subject {
                return Ok(Specimen { subject, text, is_tested: true });
            }
        }
        let subject = like.with_input(Input::new(&like.case.input.path, module.to_vec()));
        Ok(Specimen { subject, text: shortest, is_tested: false })
    }

    /// `test` on `module`, if that shows the bug of `like`.
    pub fn alike(&self, like: &Subject, test: Test, module: &[u8]) -> Result<Option<Subject>> {
        let (timeout, pattern) = (like.limits.timeout, like.bug.oracle.pattern());
        let Some(subject) = self.subject(like, test, module, timeout, pattern)? else {
            return Ok(None);
        };
        // The message may quote a path or a name that has since been scrubbed.
        let (old, new) = (&like.bug.failure, &subject.bug.failure);
        let scrubbed = old.message.as_deref().map(|message| self.scrubber.text(message));
        Ok((like.bug.oracle.judge(&subject.first.run, Strictness::AcrossBuilds) == Verdict::Shows
            || old.kind == new.kind && scrubbed.is_some() && scrubbed == new.message)
            .then(|| about(old, subject)))
    }

    /// `test` on `module`, if that shows what `oracle` looks for within `timeout`.
    pub fn failing(
        &self,
        like: &Subject,
        (test, module): (Test, &[u8]),
        oracle: &Oracle,
        timeout: Duration,
    ) -> Result<Option<Subject>> {
        let Some(subject) = self.subject(like, test, module, timeout, None)? else {
            return Ok(None);
        };
        let run = &subject.first.run;
        // The user's pattern tells their bug from its neighbours, where the new command prints it.
        let pattern = like.bug.oracle.pattern().cloned().map(Oracle::Pattern);
        let own = pattern.filter(|it| it.is_shown_by(run)).unwrap_or(subject.bug.oracle.clone());
        Ok((oracle.judge(run, Strictness::AcrossBuilds) == Verdict::Shows)
            .then(|| subject.with_bug(subject.bug.failure.clone(), own)))
    }

    fn subject(
        &self,
        like: &Subject,
        test: Test,
        module: &[u8],
        timeout: Duration,
        pattern: Option<&Regex>,
    ) -> Result<Option<Subject>> {
        check_interrupt()?;
        let request =
            Request { pattern: pattern.cloned(), timeout: Some(timeout), ..self.request.clone() };
        let input = Input::new(&like.case.input.path, module.to_vec());
        let case = Case { input, test, toolchain: like.case.toolchain.clone() };
        match Subject::new(self.pool, case, &request) {
            Err(error) if !error.downcast_ref().is_some_and(Error::is_own_trouble) => {
                check_interrupt()?;
                self.console.detail(format_args!("{error:#}"));
                Ok(None)
            }
            subject => subject.map(Some),
        }
    }
}

/// A smaller module may draw another complaint ahead of the bug's, which must stay the one sought.
fn about(bug: &Failure, subject: Subject) -> Subject {
    let mut seen = subject.bug.failure.clone();
    let Some(at @ 1..) = seen.messages.iter().position(|it| Some(it) == bug.messages.first())
    else {
        return subject;
    };
    seen.messages.swap(0, at);
    seen.message.clone_from(&bug.message);
    let oracle = subject.bug.oracle.held_to(&seen);
    subject.with_bug(seen, oracle)
}
