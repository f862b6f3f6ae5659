//! A case, and what its first runs showed.

use std::time::Duration;

use interestingness::{Command, Failing, Failure, Options, Oracle, Run, Test, Tool, Toolchain};

use super::input::Input;
use crate::trouble::{Explain, Result};

/// What is run on what.
#[derive(Clone, Debug)]
pub struct Case {
    pub input: Input,
    pub test: Test,
    /// The LLVM that reads the input.
    pub toolchain: Option<Toolchain>,
}

#[derive(Clone, Debug)]
pub struct Subject {
    pub case: Case,
    pub failure: Failure,
    pub oracle: Oracle,
    pub limits: Limits,
    pub first: FirstRuns,
}

/// What a run may use, and what a candidate must be.
#[derive(Clone, Debug)]
pub struct Limits {
    pub timeout: Duration,
    /// Whether the toolchain checks each candidate before the test sees it.
    pub verify: bool,
    /// What llc needs to verify MIR.
    pub mir_flags: Vec<String>,
    pub skip_verify: bool,
    pub broken_debug_info: bool,
}

/// What the runs on the input showed.
#[derive(Clone, Debug)]
pub struct FirstRuns {
    pub run: Run,
    /// The input hangs for one and a half times the timeout.
    pub outlasts_margin: bool,
    /// The opt or llc command that a script was seen to run on the input.
    pub observed: Option<Command>,
    pub count: u64,
}

impl Case {
    pub fn on(&self, module: &[u8]) -> Self {
        Self { input: self.input.with(module.to_vec()), ..self.clone() }
    }

    pub fn converter(&self) -> Result<&Toolchain> {
        self.toolchain.as_ref().context("bitcode needs an LLVM to convert it; name one with --llvm")
    }
}

impl Subject {
    /// The options under which a run of the test is the truth about a candidate.
    pub fn options(&self) -> Options {
        let limits = &self.limits;
        Options {
            verify_with: self.case.toolchain.clone().filter(|_| limits.verify),
            mir_flags: limits.mir_flags.clone(),
            skip_verify: limits.skip_verify,
            allow_broken_debug_info: limits.broken_debug_info,
            ..self.oracle.options(Some(limits.timeout))
        }
    }

    pub fn failing(&self) -> Failing<'_> {
        Failing { test: &self.case.test, module: &self.case.input.bytes, failure: &self.failure }
    }

    /// The user's compiler, or the one that the script or wrapper was seen to run.
    pub fn compiler(&self) -> Option<&Command> {
        match &self.case.test {
            Test::Command(command) if command.tool().is_some() => Some(command),
            _ => self.first.observed.as_ref(),
        }
    }

    /// The LLVM whose syntax a candidate must keep to.
    pub fn oldest_reader(&self) -> Option<&Toolchain> {
        let reference = self.oracle.slowness().map(|it| &it.reference);
        self.case.toolchain.iter().chain(reference).min_by_key(|it| it.major().unwrap_or(u32::MAX))
    }

    /// The LLVM that fails, which need not be the one that verifies the input.
    pub fn failing_llvm(&self) -> Option<Toolchain> {
        match (&self.case.test, self.compiler()) {
            (Test::InProcess(toolchain, _), _) => Some(toolchain.clone()),
            // rustc keeps its linker far from its LLVM.
            (test, _) if test.tool() == Some(Tool::Linker) => self.case.toolchain.clone(),
            (_, Some(compiler)) => Toolchain::of_program(compiler.program()),
            (_, None) => self.first.run.observed_toolchain(),
        }
    }
}
