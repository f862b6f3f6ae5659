//! `--wrong-code` on the command line, and the answer when the program is at fault.

use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};
use interestingness::{Failure, Format, Kind, Options, Pool, Test, Validity, demangle, triple_of};
use interpreter::Location;
use serde::Serialize;

use super::build::{Build, Runner};
use super::miscompile::{Miscompile, UndefinedBehaviour};
use crate::case::{self, Case, DoesNotFail, Input};
use crate::cli::{Console, FailureArgs, Summary};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Wrong code", about = None, long_about = None)]
pub struct WrongCodeArgs {
    /// The compile succeeds, but the program then prints, returns or ends otherwise than it should
    #[arg(long, conflicts_with_all = ["test", "pattern", "no_verify"])]
    pub wrong_code: bool,
    /// A shell command that runs the compiler's output, which replaces {} [default: link it with cc
    /// and run it here]
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["test", "pattern"])]
    pub run: Option<String>,
}

impl WrongCodeArgs {
    /// Checks that the program in `input` is miscompiled as `failure` names it.
    pub fn establish<'a>(
        &self,
        pool: &'a Pool,
        input: &Input,
        failure: &FailureArgs,
        console: Console,
    ) -> Result<(Case, Miscompile<'a>)> {
        let path = input.path.display();
        ensure!(input.format != Format::Mir, "--wrong-code needs IR, and {path} holds MIR");
        let cases = case::candidates(pool, input, &failure.naming()?, &failure.request())?;
        let case = cases.into_iter().next().context("found no LLVM to compile with")?;
        let toolchain = case.toolchain.clone();
        let toolchain = toolchain.context("cannot tell the command's LLVM; name it with --llvm")?;
        console.note(format_args!("using {toolchain}"));
        let text = match input.format {
            Format::Bitcode => pool.to_text(&toolchain, &input.bytes)?.into(),
            _ => input.bytes.clone(),
        };
        // LLVM's own parser overflows its stack on what is nested too deep, so ours goes first.
        ir::Module::read(text.clone()).with_context(|| path.to_string())?;
        let lenient = Options { allow_broken_debug_info: true, ..Options::default() };
        if let Validity::Invalid(why) = pool.verify(&toolchain, &text, &lenient)? {
            let line = why.line.map(|line| format!(":{line}")).unwrap_or_default();
            bail!("{path}{line}: {}\n{toolchain} does not accept this input", why.message);
        }
        let stages = match &case.test {
            Test::InProcess(_, pipeline) => pipeline.invocations(),
            test => Vec::from_iter(test.invocation()),
        };
        let triple = stages.iter().find_map(|it| it.value("mtriple")).or(triple_of(&text));
        let mut build = Build::new(pool, &case.test, toolchain, runner_for(self, triple))?;
        build.timeout = case.test.timeout(failure.timeout).unwrap_or(build.timeout);
        console.note(format_args!("running {path}"));
        let miscompile = Miscompile::establish(build, text)?;
        console.note(miscompile.failure.summary());
        Ok((case, miscompile))
    }
}

pub fn runner_for(args: &WrongCodeArgs, triple: Option<&str>) -> Runner {
    let is_here = |triple: &str| {
        let system = triple.contains("linux") || triple.matches('-').count() == 0;
        triple.is_empty() || triple.starts_with(std::env::consts::ARCH) && system
    };
    match &args.run {
        Some(line) => Runner::Shell(line.clone()),
        None if triple.is_none_or(is_here) => Runner::Native,
        None => Runner::Interpreter,
    }
}

/// A sanitizer finds the program at fault: exit status 2.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{what}, at {}", source_line.as_deref().unwrap_or("an unknown line"))]
pub struct SanitizerReport {
    pub what: String,
    pub function: Option<String>,
    pub source_line: Option<String>,
    pub is_of_memory: bool,
}

#[derive(Serialize)]
struct Json {
    #[serde(flatten)]
    summary: Summary,
    conclusion: &'static str,
    culprit: (),
    undefined_behaviour: Undefined,
}

#[derive(Serialize)]
struct Undefined {
    what: String,
    /// Where the value at fault was made, or else where the run stopped.
    cause: Option<Place>,
    /// Where that value was used.
    used: Option<Place>,
}

#[derive(Serialize)]
struct Place {
    function: String,
    /// A sanitizer knows none.
    instruction: Option<String>,
    source: Option<String>,
}

/// Prints the answer if `error` says that the program is at fault, and makes that exit status 2.
pub fn conclude(error: Error, elapsed: Duration, console: Console) -> Error {
    let printable = |text: &str| text.replace(char::is_control, " ");
    let place = |at: &Location| Place {
        function: printable(&at.function_name),
        instruction: Some(printable(&at.text)),
        source: at.source.as_ref().map(|source| printable(&source.to_string())),
    };
    let (undefined, oracle) = if let Some(UndefinedBehaviour(stop)) = error.downcast_ref() {
        let mut places = stop.origin.iter().chain(&stop.at).map(place);
        let (cause, used) = (places.next(), places.next());
        (Undefined { what: stop.what.clone(), cause, used }, "interpreter")
    } else if let Some(SanitizerReport { what, function, source_line, .. }) = error.downcast_ref() {
        let function = printable(&demangle(function.as_deref().unwrap_or("an unknown function")));
        let source = source_line.as_deref().map(printable);
        let cause = Some(Place { function, instruction: None, source });
        (Undefined { what: what.clone(), cause, used: None }, "sanitizer")
    } else {
        return error;
    };
    console.result(format_args!("undefined behaviour: {}", printable(&undefined.what)));
    for (label, place) in [("at", &undefined.cause), ("used by", &undefined.used)] {
        if let Some(Place { function, instruction, source }) = place {
            let source = source.as_ref().map(|it| format!(", {it}")).unwrap_or_default();
            let at = instruction.as_ref().map(|it| format!("{label} `{it}` ")).unwrap_or_default();
            console.result(format_args!("  {at}in {function}{source}"));
        }
    }
    let failure = Failure { message: Some(error.to_string()), ..Failure::of_kind(Kind::WrongCode) };
    let summary = Summary::new(&failure, oracle, 1, elapsed);
    let conclusion = "undefined-behaviour";
    console.json(&Json { summary, conclusion, culprit: (), undefined_behaviour: undefined });
    DoesNotFail("the program has undefined behaviour, so no pass is to blame".into()).into()
}
