//! The lists of the kinds of bug and of the front ends.

use std::ffi::OsString;
use std::path::Path;

use interestingness::{Command, Invocation, Tool};

use super::args::FailureArgs;
use crate::bugs::crash::CrashKind;
use crate::bugs::mlir::MlirOr;
use crate::bugs::slower::SlowerKind;
use crate::bugs::worse::{Measure, WorseKind};
use crate::bugs::wrong_code::WrongCodeKind;
use crate::case::{AnyBug, BugKind, Capture, Context, Established, Input, Naming};
use crate::frontends::{Builds, Clang, Lld, OptOrLlc, Rustc};
use crate::steps::reduce::{Settings, reduce_to_file};
use crate::trouble::{Explain, Result};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Wrong code", about = None, long_about = None)]
pub struct WrongCodeArgs {
    /// The compile succeeds, but the program then prints, returns or ends otherwise than it should.
    /// With no main, each function is searched for an input on which it goes wrong
    #[arg(long, conflicts_with_all = ["test", "pattern", "no_verify", "slower_than"])]
    pub wrong_code: bool,
    /// A shell command that runs the compiler's output, which replaces {} [default: link it with cc
    /// and run it here]. For a build in repro, the project's own test
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["test", "pattern"])]
    pub run: Option<String>,
}

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Worse code", about = None, long_about = None)]
pub struct WorseCodeArgs {
    /// The compile succeeds, but a function's code is worse than what this other LLVM makes
    #[arg(long, value_name = "LLVM")]
    #[arg(conflicts_with_all = ["test", "pattern", "slower_than", "wrong_code", "run"])]
    pub worse_than: Option<OsString>,
    /// What to count: instructions, loop-instructions, calls, loads, stores, spills, registers,
    /// vector-instructions, more:REGEX or fewer:REGEX [default: the one that got worst]
    #[arg(long, value_name = "MEASURE", requires = "worse_than")]
    pub measure: Option<Measure>,
    /// The function to compare [default: the one that got worst]. With --wrong-code, the one to
    /// search [default: all]
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
}

/// `program` is what a build makes.
pub fn kind(
    failure: &FailureArgs,
    wrong: &WrongCodeArgs,
    program: Option<&Path>,
    cx: &Context,
) -> Result<Box<dyn BugKind>> {
    ensure!(
        wrong.wrong_code || wrong.run.is_none(),
        "--run says how to run a program, so it needs --wrong-code"
    );
    let WorseCodeArgs { worse_than, measure, function } = failure.worse.clone();
    ensure!(
        function.is_none() || worse_than.is_some() || wrong.wrong_code,
        "--function needs --wrong-code or --worse-than"
    );
    ensure!(
        function.is_none() || wrong.run.is_none() && program.is_none(),
        "--function calls the function with inputs of its own, so it takes no --run or --program"
    );
    Ok(match &failure.slower_than {
        _ if let Some(llvm) = worse_than => Box::new(WorseKind::new(&llvm, measure, function)?),
        _ if wrong.wrong_code => Box::new(WrongCodeKind {
            function,
            run: wrong.run.clone(),
            program: program.map(Into::into),
        }),
        Some(llvm) => Box::new(SlowerKind::new(llvm, failure.slowdown, cx)?),
        None => Box::new(MlirOr(CrashKind)),
    })
}

pub fn capture<'a>(kind: &'a dyn BugKind, cx: &'a Context) -> Capture<'a> {
    Capture {
        cx,
        kind,
        frontends: &[&Clang, &Rustc, &Lld, &OptOrLlc],
        builds: &Builds,
        reduce: |bug, path, cx| reduce_to_file(bug, path, &Settings::default(), cx).map(drop),
        is_watching: false,
    }
}

/// The bug in `input`, with the number of tests before it. `None` unless that is a source which the
/// kind takes.
pub fn in_source(
    kind: &dyn BugKind,
    input: &Input,
    naming: &Naming,
    cx: &Context,
) -> Option<Established<(AnyBug, u64)>> {
    let Naming::Command(command) = naming else { return None };
    let command = Invocation::read(command);
    (kind.takes_source() && is_compiler(&command)).then(|| {
        let found = established!(capture(kind, cx).find(&compile_of(&command, &input.path)));
        Ok(Ok((found.bug.ok().context("nothing that reads IR shows it")?, found.misses)))
    })
}

pub fn is_compiler(command: &Invocation) -> bool {
    matches!(command.tool, Some(Tool::Clang | Tool::Cc1 | Tool::Rustc))
}

pub fn compile_of(compiler: &Invocation, source: &Path) -> Invocation {
    let words = compiler.with_candidate_for(source).command().argv_for(source);
    Invocation::parse(&Command::new(words))
}
