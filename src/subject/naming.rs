//! From the command line to a test.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use interestingness::{Command, Emit, Format, Pipeline, Pool, Test, Toolchain, find_program};

use super::validity::{Reader, Reading, suitable};
use super::{Input, Request, run_line};
use crate::cli::FailureArgs;

const DEFAULT_PASSES: &str = "default<O3>";

/// The script or command that `args` name, as it was written.
pub fn named_test(args: &FailureArgs, input: &Path) -> Result<Option<Test>> {
    if let Some(script) = &args.test {
        let argv = [script.as_os_str().to_owned()].into_iter().chain(args.test_args.clone());
        return Ok(Some(Test::Script(Command::new(argv))));
    }
    let Some(program) = args.command.first() else { return Ok(None) };
    ensure!(
        !program.as_encoded_bytes().starts_with(b"-"),
        "the words after `--` must start with a program, as in `-- opt {}`",
        program.display()
    );
    Ok(Some(Test::command(Command::new(&args.command), input)))
}

/// The tests that `args` stand for, each with its LLVM, without running any of them.
pub fn candidates(
    pool: &Pool,
    input: &Input,
    args: &FailureArgs,
) -> Result<Vec<(Test, Option<Toolchain>)>> {
    let asked = args.llvm.as_deref().map(Toolchain::find).transpose()?;
    if let Some(test) = named_test(args, &input.path)? {
        let test = locate(test, asked.as_ref())?;
        let own = || program_toolchain(&test);
        return Ok(vec![(test.clone(), asked.or_else(own))]);
    }
    let plan = Plan::new(input, args)?;
    let (toolchain, _) = plan.first_toolchain(pool, input, asked, &Request::from(args))?;
    Ok(plan.tests(&toolchain).into_iter().map(|test| (test, Some(toolchain.clone()))).collect())
}

/// Finds the test's program. A bare `opt` or `llc` is that of `asked`, if there is one.
pub fn locate(test: Test, asked: Option<&Toolchain>) -> Result<Test> {
    let is_bare = |program: &Path| !program.as_os_str().as_encoded_bytes().contains(&b'/');
    Ok(match test {
        Test::Script(mut script) => {
            let local = Path::new(".").join(script.program());
            let name =
                if is_bare(script.program()) && local.exists() { &local } else { script.program() };
            let found = find_program(name.as_os_str());
            ensure!(
                found.is_ok() || !is_bare(name),
                "cannot run {}: not found in this folder or on PATH",
                name.display()
            );
            script.argv[0] = found?.into();
            Test::Script(script)
        }
        Test::Command(mut command) => {
            let is_generic =
                ["opt", "llc", "clang", "clang++"].iter().any(|name| command.program() == *name);
            match asked.filter(|_| is_generic) {
                Some(toolchain) => {
                    return on_toolchain(&command, toolchain).with_context(|| {
                        format!(
                            "{toolchain} has no {}; give its full path",
                            command.program().display()
                        )
                    });
                }
                None => command.argv[0] = find_program(&command.argv[0])?.into(),
            }
            Test::Command(command)
        }
        in_process => in_process,
    })
}

/// The LLVM that a test runs, if that is plain to see.
pub(super) fn program_toolchain(test: &Test) -> Option<Toolchain> {
    match test {
        Test::Script(_) => None,
        Test::Command(command) => Toolchain::of_program(command.program()),
        Test::InProcess(toolchain, _) => Some(toolchain.clone()),
    }
}

/// `command` with the toolchain's own tool, or else with its library.
fn on_toolchain(command: &Command, toolchain: &Toolchain) -> Option<Test> {
    let Some(tool) = toolchain.tool(command.program().to_str()?) else {
        toolchain.library()?;
        return Some(Test::InProcess(toolchain.clone(), Pipeline::from_command(command)?));
    };
    let mut command = command.clone();
    command.argv[0] = tool.into();
    Some(Test::Command(command))
}

/// What to run when the user names no script or command.
pub(super) enum Plan {
    Asked(Pipeline),
    RunLine(Command),
    /// The usual pipelines, for this target.
    Usual(Pipeline),
}

impl Plan {
    pub fn new(input: &Input, args: &FailureArgs) -> Result<Self> {
        let plan = match args.pipeline() {
            Some(pipeline) => Self::Asked(pipeline),
            None if args.target() != Pipeline::default() => Self::Usual(args.target()),
            None => {
                run_line::first_command(input).map_or(Self::Usual(args.target()), Self::RunLine)
            }
        };
        if input.format == Format::Mir && !matches!(plan, Self::RunLine(_)) {
            bail!(
                "MIR cannot be compiled in-process; give the llc command after `--`, or a --test"
            );
        }
        Ok(plan)
    }

    /// Empty if `toolchain` lacks the means.
    pub fn tests(&self, toolchain: &Toolchain) -> Vec<Test> {
        let pipelines = match self {
            Self::RunLine(command) => return Vec::from_iter(on_toolchain(command, toolchain)),
            Self::Asked(pipeline) => vec![pipeline.clone()],
            Self::Usual(target) => {
                let (passes, codegen) = (Some(DEFAULT_PASSES.to_owned()), Some(Emit::Assembly));
                [(passes.clone(), None), (None, codegen), (passes, codegen)]
                    .map(|(passes, codegen)| Pipeline { passes, codegen, ..target.clone() })
                    .into()
            }
        };
        let test = |pipeline: Pipeline| match toolchain.library() {
            Some(_) => Some(Test::InProcess(toolchain.clone(), pipeline)),
            None => as_command(toolchain, &pipeline).map(Test::Command),
        };
        pipelines.into_iter().filter_map(test).collect()
    }

    pub fn first_toolchain(
        &self,
        pool: &Pool,
        input: &Input,
        asked: Option<Toolchain>,
        request: &Request,
    ) -> Result<(Toolchain, Reading)> {
        if let Some(toolchain) = asked {
            ensure!(
                !self.tests(&toolchain).is_empty(),
                "{toolchain} has neither the tools nor a libLLVM to run this"
            );
            return Ok((toolchain, Reading::Unchecked));
        }
        let mut able = suitable(input).filter(|toolchain| !self.tests(toolchain).is_empty());
        let found = if request.no_verify {
            able.next().map(|toolchain| (toolchain, Reading::Unchecked))
        } else {
            Reader { pool, input, mir_flags: &self.mir_flags() }.first_to_accept(able)?
        };
        found
            .context("found no LLVM for this input; install LLVM or rustc, or name one with --llvm")
    }

    pub fn mir_flags(&self) -> Vec<String> {
        match self {
            Self::RunLine(command) => target_flags(command),
            Self::Asked(_) | Self::Usual(_) => Vec::new(),
        }
    }
}

/// The one opt or llc command that does all of `pipeline`, if there is one.
pub(super) fn as_command(toolchain: &Toolchain, pipeline: &Pipeline) -> Option<Command> {
    let (tool, flags) = single_tool(pipeline)?;
    let quiet =
        if tool == "opt" { &["{}", "-disable-output"][..] } else { &["{}", "-o", "/dev/null"] };
    let mut command = Command::new([toolchain.tool(tool)?]);
    command.argv.extend(flags.into_iter().map(Into::into).chain(quiet.iter().map(Into::into)));
    Some(command)
}

/// The name and flags of the one tool that does all of `pipeline`.
pub(super) fn single_tool(pipeline: &Pipeline) -> Option<(&'static str, Vec<String>)> {
    match (pipeline.opt_args(), pipeline.llc_args()) {
        (Some(flags), None) => Some(("opt", flags)),
        (None, Some(flags)) => Some(("llc", flags)),
        _ => None,
    }
}

/// The flags of an llc command that say what the target is.
pub(super) fn target_flags(command: &Command) -> Vec<String> {
    let mut words = command.argv.iter().filter_map(|word| word.to_str());
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let flag = word.trim_start_matches('-');
        let (name, value) =
            flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        if word.starts_with('-') && ["mtriple", "march", "mcpu", "mattr"].contains(&name) {
            flags.extend(value.or_else(|| words.next()).map(|value| format!("-{name}={value}")));
        }
    }
    flags
}
