//! A module that is fit to publish, with a test that was seen to fail on it.

use anyhow::{Context, Result};
use interestingness::{Expectation, Failure, Format, Pool, Test, Verdict};
use regex::bytes::Regex;

use crate::cli::{Console, check_interrupt};
use crate::report::{Lengths, Scrubber};
use crate::subject::{Input, Request, Subject};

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
        let bytes = if self.is_tested { &self.subject.input.bytes[..] } else { &self.text };
        (format!("reduced.{}", Format::detect(bytes).extension()), bytes)
    }
}

impl Bench<'_> {
    /// Scrubs `module`, on which the test of `like` is known to fail, and tries the test again.
    pub fn specimen(&self, like: &Subject, module: &[u8]) -> Result<Specimen> {
        let toolchain = || like.toolchain.as_ref().context("bitcode needs an LLVM; try --llvm");
        let is_bitcode = Format::detect(module) == Format::Bitcode;
        let text =
            if is_bitcode { self.pool.to_text(toolchain()?, module)? } else { module.to_vec() };
        let shortest = self.scrubber.module(&text, Lengths::Shortest);
        if shortest == like.input.bytes {
            return Ok(Specimen { subject: like.clone(), text: shortest, is_tested: true });
        }
        let mut texts = vec![shortest.clone(), self.scrubber.module(&text, Lengths::Kept)];
        texts.dedup();
        for text in texts {
            let mut subject = self.alike(like, like.test.clone(), &text);
            if subject.is_none() && is_bitcode {
                let bitcode = self.pool.to_bitcode(toolchain()?, &text).ok();
                subject = bitcode.and_then(|it| self.alike(like, like.test.clone(), &it));
            }
            if let Some(subject) = subject {
                return Ok(Specimen { subject, text, is_tested: true });
            }
        }
        let mut subject = like.clone();
        subject.input = Input::new(&like.input.path, module.to_vec());
        Ok(Specimen { subject, text: shortest, is_tested: false })
    }

    /// `test` on `module`, if that shows the bug of `like`.
    pub fn alike(&self, like: &Subject, test: Test, module: &[u8]) -> Option<Subject> {
        let pattern = match &like.expectation {
            Expectation::Matches(pattern) => Some(pattern.clone()),
            _ => None,
        };
        let subject = self.subject(like, test, module, pattern).ok()?;
        // The message may quote a path or a name that has since been scrubbed.
        let (old, new) = (&like.failure, &subject.failure);
        let scrubbed = old.message.as_deref().map(|message| self.scrubber.text(message));
        (like.expectation.judge_across_builds(&subject.baseline) == Verdict::Interesting
            || old.kind == new.kind && scrubbed.is_some() && scrubbed == new.message)
            .then(|| about(old, subject))
    }

    /// `test` on `module`, if that gives `failure`, or any failure for `None`.
    pub fn failing(
        &self,
        like: &Subject,
        test: Test,
        module: &[u8],
        failure: Option<&Failure>,
    ) -> Option<Subject> {
        let mut subject = self.subject(like, test, module, None).ok()?;
        // The user's pattern tells their bug from its neighbours, where the new command prints it.
        if matches!(like.expectation, Expectation::Matches(_))
            && like.expectation.judge(&subject.baseline) == Verdict::Interesting
        {
            subject.expectation = like.expectation.clone();
        }
        failure.is_none_or(|it| it.same_bug_across_builds(&subject.failure)).then_some(subject)
    }

    fn subject(
        &self,
        like: &Subject,
        test: Test,
        module: &[u8],
        pattern: Option<Regex>,
    ) -> Result<Subject> {
        check_interrupt()?;
        let request = Request { pattern, timeout: Some(like.timeout), ..self.request.clone() };
        let input = Input::new(&like.input.path, module.to_vec());
        Subject::new(self.pool, input, test, like.toolchain.clone(), &request)
            .inspect_err(|error| self.console.detail(format_args!("{error:#}")))
    }
}

/// A smaller module may draw another complaint ahead of the bug's, which must stay the one sought.
fn about(bug: &Failure, mut subject: Subject) -> Subject {
    let seen = &mut subject.failure;
    if let Some(at) = seen.messages.iter().position(|it| Some(it) == bug.messages.first())
        && at > 0
    {
        seen.messages.swap(0, at);
        seen.message.clone_from(&bug.message);
        if let Expectation::Same(sought) = &mut subject.expectation {
            sought.clone_from(seen);
        }
    }
    subject
}
