//! Holds many builds of a compiler to what a function must do.

use std::sync::{Mutex, PoisonError};

use interestingness::{Cancel, Format, Test, Toolchain};
use interpreter::function::Input as Arguments;
use ir::{Bytes, Module};

use super::Question;
use super::compiled::{Compiled, Effort, Outcome};
use super::near::THOROUGH;
use super::proof::Refuted;
use crate::bugs::wrong_code::build::{Build, Unbuilt, stages_of};
use crate::bugs::wrong_code::check::{toolchain_of, untestable};
use crate::case::{Attempt, Check, Checked, Context, Established, Input, NoBug, TestResult};
use crate::trouble::{Explain, Result, check_interrupt};

/// For a bug that is known.
struct Recurs {
    refuted: Refuted,
    /// The user's form of its module.
    input: Bytes,
}

/// For builds of which none is known to be bad.
struct AnyFunction {
    cx: Context,
    any: Toolchain,
    function: Option<String>,
    /// What showed a bug in one build is tried first in the next.
    found: Mutex<Vec<Arguments>>,
}

pub fn of(refuted: Refuted, input: Bytes) -> Box<dyn Check> {
    Box::new(Recurs { refuted, input })
}

pub fn of_any_build(
    test: &Test,
    input: &Input,
    function: Option<&str>,
    cx: &Context,
) -> Established<Box<dyn Check>> {
    ensure!(!stages_of(test).is_empty(), "--wrong-code needs an opt or llc command");
    ensure!(input.format == Format::Text, "--wrong-code needs IR as text; try llvm-dis");
    let module = input.parsed(Module::read(input.bytes.clone()))?;
    function.map(|name| super::named(&module, name)).transpose()?;
    let any = test.toolchain().or_else(|| Toolchain::each_installed().next());
    // A build fills the machine, and so may the search that follows it.
    let jobs = std::thread::available_parallelism().map_or(1, Into::into);
    Ok(Ok(Box::new(AnyFunction {
        cx: Context { jobs, ..cx.quieter() },
        any: any.context("found no LLVM")?,
        function: function.map(Into::into),
        found: Mutex::default(),
    })))
}

impl Check for Recurs {
    fn run(&self, attempt: &Attempt) -> Result<Option<Checked>> {
        let checked = self.checked(attempt)?;
        check_interrupt()?;
        Ok(Some(checked).filter(|_| !attempt.cancel.is_some_and(Cancel::is_cancelled)))
    }
}

impl Recurs {
    fn checked(&self, attempt: &Attempt) -> Result<Checked> {
        let Refuted { compiled, function, example } = &self.refuted;
        let own = &compiled.compiler;
        let Some(build) = attempt.toolchain.map_or(Some(own.build.clone()), |it| own.build.on(it))
        else {
            return Ok(TestResult::Untestable("has neither the tools nor a library".into()).into());
        };
        let compiler = own.with_build(Build { cancel: attempt.cancel.cloned(), ..build });
        let other = attempt.module.filter(|it| **it != self.input[..]);
        let other = other.map(|it| Module::read(it.to_vec())).transpose()?;
        let text = compiler.with_target(other.as_ref().unwrap_or(&compiled.module))?;
        let compile = |text: Bytes| Compiled::new(&compiler, Module::read(text)?.into());
        let compiled = match text.map_or_else(|unbuilt| Ok(Err(unbuilt)), compile)? {
            Ok(compiled) => compiled,
            Err(unbuilt @ Unbuilt::Fails { .. }) => return Ok(untestable(&unbuilt).into()),
            Err(other) => return Ok(TestResult::Unproved(other.to_string()).into()),
        };
        let example = match compiled.check(*function, &example.input)? {
            Outcome::Wrong(example) => Some(*example),
            Outcome::Unknown(why) => return Ok(TestResult::Unproved(why).into()),
            // The same fault may show on another input.
            Outcome::Right => {
                let near = std::slice::from_ref(&example.input);
                let effort =
                    Effort { seed: 0, budget: THOROUGH, near, values: &[], stop: &|| false };
                compiled.search(*function, &effort)?.found
            }
        };
        let Some(example) = example else { return Ok(TestResult::Passes.into()) };
        Ok(
            match (Refuted { compiled: compiled.into(), function: *function, example }).proved()? {
                Ok(refuted) => shows(&refuted),
                Err(doubt) => TestResult::Unproved(format!("differs, but {}", doubt.why)).into(),
            },
        )
    }
}

impl Check for AnyFunction {
    fn run(&self, attempt: &Attempt) -> Result<Option<Checked>> {
        let found = || self.found.lock().unwrap_or_else(PoisonError::into_inner);
        let near = &found().clone();
        let toolchain = &toolchain_of(attempt).unwrap_or(self.any.clone());
        let question = Question::of(&self.cx, attempt.test, toolchain, self.function.as_deref())?;
        let question = Question { near, cancel: attempt.cancel, ..question };
        let answer = question.ask(&Module::read(attempt.module.unwrap_or_default().to_vec())?)?;
        let first_lines = |reason: &str| reason.lines().take(2).collect::<Vec<_>>().join(" ");
        let checked = match answer {
            Ok(refuted) => {
                *found() = vec![refuted.example.input.clone()];
                shows(&refuted)
            }
            Err(NoBug::DoesNotFail(_)) => TestResult::Passes.into(),
            Err(NoBug::Unproved(reason)) => TestResult::Unproved(first_lines(&reason)).into(),
            Err(other) => TestResult::Untestable(first_lines(other.reason())).into(),
        };
        Ok(Some(checked).filter(|_| !attempt.cancel.is_some_and(Cancel::is_cancelled)))
    }
}

fn shows(refuted: &Refuted) -> Checked {
    Checked { result: TestResult::Shows(refuted.failure()), run: Some(refuted.run()) }
}
