//! Runs the compile with another build of the compiler.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use interestingness::{
    Ending, Failure, Invocation, Kind, Options, Oracle, Run, Sink, Strictness, Test, Toolchain,
    Verdict,
};

use crate::case::{Attempt, Check, Checked, Context, TestResult, is_sent, said_of_command};
use crate::files::is_same_file;
use crate::trouble::Result;

pub struct CompileCheck {
    pub oracle: Oracle,
    pub cx: Context,
}

impl Check for CompileCheck {
    fn run(&self, attempt: &Attempt) -> Result<Option<Checked>> {
        let (Self { oracle, cx }, test) = (self, attempt.test);
        let mut options = Options {
            // A static build names its frames only through the symbolizer.
            symbolize: true,
            skip_verify: cx.request.no_verify,
            // An older LLVM drops debug info that it does not know, and compiles the rest.
            allow_broken_debug_info: true,
            cancel: attempt.cancel.cloned(),
            observe: attempt.toolchain.is_some() && test.tool().is_none(),
            ..oracle.options(attempt.timeout)
        };
        if let Some(log) = attempt.log {
            (options.stdout, options.stderr) = (Sink::File(log.into()), Sink::File(log.into()));
        }
        let module = attempt.module.unwrap_or_default();
        let run = match (attempt.module, test) {
            (None, Test::Script(command)) => cx.pool.exec(command, &options)?,
            _ => cx.pool.run(test, module, &options)?,
        };
        let is_refusal = || {
            cx.pool.is_refusal(test, (module, test.toolchain().as_ref()), (&run, oracle), &options)
        };
        let shows_without_symbols = || -> Result<bool> {
            let is_own_build = attempt.toolchain.is_none() && attempt.log.is_none();
            let plain = Options { symbolize: false, ..options.clone() };
            Ok(is_own_build
                && oracle.judge(&cx.pool.run(test, module, &plain)?, Strictness::SameSite)
                    == Verdict::Shows)
        };
        let result = match oracle.judge(&run, Strictness::AcrossBuilds) {
            Verdict::Cancelled => return Ok(None),
            _ if matches!(run.ending, Ending::Signal(signal) if is_sent(signal)) => {
                TestResult::Killed
            }
            _ if let Some(other) = attempt.toolchain.and_then(|it| other_compiler(&run, it)) => {
                TestResult::Untestable(format!("the test runs {other}, and not the one on PATH"))
            }
            _ if is_refusal()? => TestResult::refusing(&said_of_command(&run)),
            Verdict::Shows => {
                let failure = oracle.failure_in(&run).or_else(|| Failure::of(&run));
                let failure = failure.unwrap_or(Failure::of_kind(Kind::Script));
                if matches!(oracle, Oracle::AnyFailure) {
                    TestResult::Fails(failure)
                } else {
                    TestResult::Shows(failure)
                }
            }
            Verdict::Passes => TestResult::Passes,
            // The symbolizer may name so many hidden functions that no frame of the bug's is left.
            Verdict::FailsOtherwise(failure)
                if failure.kind == Kind::Crash && shows_without_symbols()? =>
            {
                TestResult::Shows(failure)
            }
            Verdict::FailsOtherwise(failure) => TestResult::failing_otherwise(&failure),
            Verdict::Invalid(why) => TestResult::unreadable(&why.message),
            Verdict::Untestable(reason) => TestResult::Untestable(reason),
        };
        Ok(Some(Checked { result, run: Some(run) }))
    }
}

/// The compiler that a script was seen to run in place of the toolchain's own.
fn other_compiler(run: &Run, toolchain: &Toolchain) -> Option<String> {
    let seen = Invocation::parse(&run.observed_compiler()?);
    let own = toolchain.tool(&seen.plain_name())?;
    // A wrapper script may run any program.
    let mut start = [0; 2];
    File::open(&own).and_then(|mut it| it.read_exact(&mut start)).ok()?;
    let has_run = run.observed.iter().any(|it| is_same_file(Path::new(&it.exe), &own));
    (!has_run && start != *b"#!").then(|| seen.program().display().to_string())
}
