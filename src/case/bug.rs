//! What a kind of bug must say for every step to work on it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use interestingness::{Failure, Invocation, Run, Test, Toolchain};

use super::answer::Established;
use super::check::Check;
use super::context::Context;
use super::finding::{Finding, PassSearch};
use super::frontend::{Capture, Found};
use super::input::Input;
use super::search::{Conversion, SearchOptions, Searched, Searcher};
use super::subject::{Case, Subject};
use super::validity::Reading;
use crate::report::{Evidence, Scrubber};
use crate::trouble::Result;

pub type AnyBug = Arc<dyn Bug>;

/// A kind of bug, before one is found.
pub trait BugKind: Sync {
    /// Makes the first runs. `reading` is what the case's toolchain is known to make of the input.
    fn establish(&self, case: Case, reading: Reading, cx: &Context) -> Established<AnyBug>;

    /// For a compile whose halves cannot be judged apart: `opt`'s case, with the `llc` after it.
    fn establish_whole(
        &self,
        _opt: &Case,
        _llc: &Invocation,
        _: &Context,
    ) -> Option<Established<AnyBug>> {
        None
    }

    /// Tells one file of a folder from another, if that takes less than [`Self::establish`].
    fn screen(&self, _: Case, _: &Context) -> Option<Established<Failure>> {
        None
    }

    /// Looks for it in a compile, a link or a build.
    fn in_command(&self, command: &Invocation, capture: &Capture) -> Established<Found> {
        capture.frontend(command).first_case(command, capture)
    }

    /// Judges builds of the compiler, when none is known to have the bug.
    fn check(
        &self,
        test: &Test,
        input: Option<&Input>,
        cx: &Context,
    ) -> Established<Box<dyn Check>>;

    /// Whether every program takes a source and its compile for it, and not only `repro`.
    fn takes_source(&self) -> bool {
        false
    }

    /// Another LLVM that must be able to read each case.
    fn other_reader(&self) -> Option<&Toolchain> {
        None
    }

    /// Its settings, on which a stored verdict depends.
    fn key(&self) -> Vec<Vec<u8>> {
        Vec::new()
    }
}

/// A case that was seen to fail. It never changes: another module or command makes another bug,
/// or `None` if the failure is gone or is another one.
pub trait Bug: Send + Sync {
    fn subject(&self) -> &Subject;

    /// Rules out that the input is at fault. That may take another form of it, which is then given.
    fn proved(&self) -> Established<Option<AnyBug>> {
        Ok(Ok(None))
    }

    /// Whether that is ruled out for this very form of it.
    fn is_proved(&self) -> bool {
        true
    }

    /// Whether it is still this bug on a module that computes something else.
    fn tolerates_edits(&self) -> bool {
        false
    }

    /// Without the `A=b` words of a shell line that it does not need, and the names of the others.
    fn without_variables(&self) -> Result<(Option<AnyBug>, Vec<String>)> {
        Ok((None, Vec::new()))
    }

    /// Under a plain command that a maintainer can run, if it has some other test.
    fn under_plain_command(&self) -> Result<Option<AnyBug>> {
        Ok(None)
    }

    /// `scrubber` has been at `module`, and so at any name that a message quotes.
    fn on(&self, module: &[u8], scrubber: &Scrubber) -> Result<Option<AnyBug>>;

    /// Runs nothing: `module` is known to fail alike.
    fn assumed_on(&self, module: &[u8]) -> Result<AnyBug>;

    /// The compilers that it runs in turn, each with the flags that must stay.
    fn compilers(&self) -> Vec<(Invocation, &'static [&'static str])>;

    /// With `compiler` in place `at` of [`Self::compilers`].
    fn under(&self, at: usize, compiler: &Invocation) -> Result<Option<AnyBug>>;

    /// What [`Self::under`] is likely to say, where that is cheaper to learn.
    fn shows_under(&self, at: usize, compiler: &Invocation) -> Result<bool> {
        Ok(self.under(at, compiler)?.is_some())
    }

    fn isolate(&self, passes: &dyn PassSearch) -> Result<Finding>;

    /// Under the short command of `finding`, on the culprit's input.
    fn narrowed(&self, finding: &Finding) -> Result<Option<AnyBug>>;

    /// Hands its judge and its choice of reducers to `searcher`.
    fn search(&self, options: &SearchOptions, searcher: Searcher) -> Established<Searched>;

    /// For a language that the reducers edit in another form than the user reads.
    fn conversion(&self) -> Option<&dyn Conversion> {
        None
    }

    /// The result of a search in the form that its [`Self::conversion`] saves, if that shows it too.
    fn finished(&self, _result: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Judges other builds of the compiler.
    fn check(&self) -> Box<dyn Check>;

    /// Its part of run.sh, test.ll and report.md.
    fn evidence(&self, publishing: &Publishing) -> Result<Evidence>;

    /// A command that shows it on `file`.
    fn command_for(&self, file: &Path) -> Vec<OsString> {
        self.subject().case.command_for(file)
    }
}

/// What a bug's evidence is about.
#[derive(Clone, Copy)]
pub struct Publishing<'a> {
    pub scrubber: &'a Scrubber,
    /// The file that the commands read.
    pub name: &'a str,
    /// Its scrubbed text.
    pub module: &'a [u8],
    /// Whether the bug was seen on that text.
    pub is_tested: bool,
    /// Those of other LLVMs that show the bug.
    pub other_runs: &'a [Run],
    /// On this very module, if the passes were searched again.
    pub finding: Option<&'a Finding>,
}
