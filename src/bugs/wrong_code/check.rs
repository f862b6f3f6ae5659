//! Holds many builds of a compiler to what one program must do.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use interestingness::{Cancel, Command, Ending, Format, Run, Test, Toolchain};
use interpreter::unproved;
use ir::Module;

use super::build::{Build, Runner, Unbuilt, stages_of};
use super::expected::Expected;
use super::miscompile::Miscompile;
use super::reference::{MOST_STEPS, Reference, interpret, obstacle, plain, undefined};
use super::replay::self_contained;
use crate::case::{Attempt, Check, Checked, Context, Established, Input, TestResult};
use crate::trouble::{Explain, Result};

struct ProgramCheck {
    /// Gives the commands, unless each attempt brings its own.
    build: Build,
    takes_test: bool,
    expected: Expected,

    /// Whether an unoptimised build was seen to behave, so that linking and running can be trusted.
    has_control: AtomicBool,
}

pub fn of(program: &Miscompile) -> Box<dyn Check> {
    let Miscompile { build, expected, .. } = program.clone();
    Box::new(ProgramCheck { build, takes_test: false, expected, has_control: true.into() })
}

pub fn of_any_build(
    test: &Test,
    input: &Input,
    runner: Runner,
    cx: &Context,
) -> Established<Box<dyn Check>> {
    ensure!(stages_of(test).len() == 1, "--wrong-code needs one opt or llc command");
    ensure!(input.format == Format::Text, "--wrong-code needs IR as text; try llvm-dis");
    let module = input.parsed(Module::read(input.bytes.clone()))?;
    let run = interpret(&module, MOST_STEPS);
    let expected = match (Reference::of(&run), &run.ending) {
        (Some(reference), _) => Expected::Proved(reference),
        (None, interpreter::Ending::Undefined(stop)) => return Ok(Err(undefined(stop))),
        (None, _) => answer!(
            Unproved,
            "{}; `reduce --wrong-code` makes a program that has a reference",
            obstacle(&run)
        ),
    };
    let any =
        test.toolchain().or_else(|| Toolchain::each_installed().next()).context("found no LLVM")?;

    let has_control = (runner == Runner::Interpreter).into();
    let build = Build::new(cx, test, any, runner)?.linking(&module)?;
    Ok(Ok(Box::new(ProgramCheck { build, takes_test: true, expected, has_control })))
}

impl Check for ProgramCheck {
    fn run(&self, attempt: &Attempt) -> Result<Option<Checked>> {
        let own = &self.build;
        let build = match attempt.toolchain {
            _ if self.takes_test => {
                let toolchain = toolchain_of(attempt).unwrap_or(own.toolchain.clone());
                let build = Build::new(&own.cx, attempt.test, toolchain, own.runner.clone())?;
                Some(Build { libraries: own.libraries.clone(), ..build })
            }
            Some(toolchain) => own.on(toolchain),
            None => Some(own.clone()),
        };
        let Some(build) = build else {
            return Ok(Some(
                TestResult::Untestable("has neither the tools nor a library".into()).into(),
            ));
        };
        let build = Build { cancel: attempt.cancel.cloned(), ..build };
        let module = attempt.module.unwrap_or_default();
        let seen = self.expected.mismatch(&build, module)?;
        if attempt.cancel.is_some_and(Cancel::is_cancelled) {
            return Ok(None);
        }
        let failure = match seen {
            Ok(Some((_, failure))) => failure,
            Ok(None) => return Ok(Some(TestResult::Passes.into())),
            Err(unbuilt @ Unbuilt::Confined) => return Err(unbuilt.into()),
            Err(doubt) if !matches!(doubt, Unbuilt::Fails { .. }) => {
                return Ok(Some(TestResult::Unproved(doubt.to_string()).into()));
            }
            Err(unbuilt) => return Ok(Some(untestable(&unbuilt).into())),
        };
        if self.takes_test
            && let Some(doubt) = doubt_about(&build, module)?
        {
            return Ok(Some(TestResult::Unproved(format!("differs, but {doubt}")).into()));
        }
        if !self.has_control.load(Relaxed) {
            let unoptimised = Build { cancel: None, ..build.unoptimised() };
            if let Err(doubt) = self
                .expected
                .control(&unoptimised, &self_contained(&Module::read(module.to_vec())?).print())?
            {
                bail!("{}", doubt.reason());
            }
            self.has_control.store(true, Relaxed);
        }
        // Where nothing runs, run.sh knows the bug by opt's output.
        let is_unrun = build.runner == Runner::Interpreter && !self.takes_test;
        let output = is_unrun.then(|| build.optimise(module)).transpose()?.and_then(Result::ok);
        let run = output.map(|it| Run { output: Some(it), ..Run::ended(Ending::Exit(0)) });
        Ok(Some(Checked { result: TestResult::Shows(failure), run }))
    }
}

/// The build that is tried, as far as the attempt or its command tells.
pub fn toolchain_of(attempt: &Attempt) -> Option<Toolchain> {
    let built = |it: &Command| {
        Toolchain::of_program(&it.cwd.clone().unwrap_or_default().join(it.program()))
    };
    let built = if let Test::Command(command) = attempt.test { built(command) } else { None };
    attempt.toolchain.cloned().or(built)
}

pub fn untestable(unbuilt: &Unbuilt) -> TestResult {
    TestResult::Untestable(unbuilt.to_string().lines().take(2).collect::<Vec<_>>().join(" "))
}

/// Why it is no proof that `module` misbehaves under `build`.
fn doubt_about(build: &Build, module: &[u8]) -> Result<Option<String>> {
    let module = Module::read(build.with_layout(module.to_vec().into())?)?;
    if let Some((text, reference)) = plain(&module) {
        let expected = Expected::Proved(reference);
        if let Ok(Some(_)) = expected.mismatch(build, &text)? {
            return expected.needed_flags(build, &text);
        }
    }
    Ok(Some(match unproved(&module, &interpret(&module, MOST_STEPS)).pop() {
        Some(promise) => format!("only with promises such as {promise}: {}", promise.reason()),
        None => "not with its target's datalayout, or not every time".into(),
    }))
}
