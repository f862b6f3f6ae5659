//! A module that is fit to publish, with the bug that was seen on it.

use interestingness::{Error, Format};
use ir::Bytes;

use crate::case::{AnyBug, Context};
use crate::report::{Lengths, Scrubber};
use crate::trouble::{Result, check_interrupt};

#[derive(Clone)]
pub struct ScrubbedCase {
    /// Its input is scrubbed too, unless that loses the bug.
    pub bug: AnyBug,
    /// The scrubbed module as text.
    pub text: Vec<u8>,
    /// Whether the bug was seen after scrubbing.
    pub is_tested: bool,
}

impl ScrubbedCase {
    /// Scrubs `module`, on which `bug` is known to show, and looks for the bug again.
    pub fn new(bug: &AnyBug, module: &Bytes, scrubber: &Scrubber, cx: &Context) -> Result<Self> {
        let case = &bug.subject().case;
        let text = cx.as_text(case, module)?;
        let scrubbed = |lengths| scrubber.file(&text, case.input.format.of_derived(&text), lengths);
        let shortest = scrubbed(Lengths::Shortest);
        if shortest == case.input.bytes {
            return Ok(Self { bug: bug.clone(), text: shortest, is_tested: true });
        }
        let mut texts = vec![shortest.clone(), scrubbed(Lengths::Kept)];
        texts.dedup();
        for text in texts.into_iter().take_while(|_| check_interrupt().is_ok()) {
            let mut found = bug.on(&text, scrubber)?;
            if found.is_none() && Format::detect(module) == Format::Bitcode {
                found = match cx.pool.to_bitcode_like(case.converter()?, &text, module) {
                    Err(Error::Llvm(_) | Error::NoLlvm(_)) => None,
                    bitcode => bug.on(&bitcode?, scrubber)?,
                };
            }
            if let Some(bug) = found {
                return Ok(Self { bug, text, is_tested: true });
            }
        }
        Ok(Self { bug: bug.assumed_on(module)?, text: shortest, is_tested: false })
    }

    /// The name and contents of the file that the test reads.
    pub fn file(&self) -> (String, &[u8]) {
        let bytes =
            if self.is_tested { &self.bug.subject().case.input.bytes[..] } else { &self.text };
        (format!("reduced.{}", self.format().of_derived(bytes).extension()), bytes)
    }

    /// That of its text.
    pub fn format(&self) -> Format {
        self.bug.subject().case.input.format.of_derived(&self.text)
    }
}
