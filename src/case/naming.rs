//! Which tests a naming stands for, and where their programs are.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use interestingness::{
    Command, Emit, Format, Invocation, Pipeline, Pool, Test, Toolchain, find_program,
};

use super::validity::{Reader, Reading, suitable};
use super::{Case, Input, Naming, Request, Way, check_harmless};

const DEFAULT_PASSES: &str = "default<O3>";

/// The cases that `naming` stands for, without running any of them.
pub fn candidates(
    pool: &Pool,
    input: &Input,
    naming: &Naming,
    request: &Request,
) -> Result<Vec<Case>> {
    let asked = naming.toolchain()?;
    let (tests, toolchain) = match naming.test(&input.path) {
        Some(test) => {
            let test = locate(test, asked.as_ref())?;
            (vec![test.clone()], asked.or_else(|| test.toolchain()))
        }
        None => {
            let unnamed = Unnamed::new(input, &naming.way)?;
            let (toolchain, _) = unnamed.first_toolchain(pool, input, asked, request)?;
            (unnamed.permitted_tests(pool, input, &toolchain, request)?, Some(toolchain))
        }
    };
    let case = |test| Case { input: input.clone(), test, toolchain: toolchain.clone() };
    Ok(tests.into_iter().map(case).collect())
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
            let invocation = Invocation::parse(&command);
            let program = invocation.program();
            let is_generic = ["opt", "llc", "clang", "clang++"].iter().any(|it| program == *it);
            if let Some(toolchain) = asked.filter(|_| is_generic) {
                let lack =
                    || format!("{toolchain} has no {}; give its full path", program.display());
                return Test::on_toolchain(&invocation, toolchain).with_context(lack);
            }
            command.argv[0] = find_program(&command.argv[0])?.into();
            Test::Command(command)
        }
        in_process => in_process,
    })
}

/// What to run when the user names no script or command.
pub(super) enum Unnamed {
    Asked(Pipeline),
    RunLines(Vec<Invocation>),
    /// The usual pipelines, for this target.
    Usual(Pipeline),
}

impl Unnamed {
    pub fn new(input: &Input, way: &Way) -> Result<Self> {
        let unnamed = match way {
            Way::InProcess(pipeline) => Self::Asked(pipeline.clone()),
            Way::Search(target) if *target != Pipeline::default() => Self::Usual(target.clone()),
            _ => match Invocation::in_run_lines(&input.bytes) {
                lines if lines.is_empty() => Self::Usual(Pipeline::default()),
                lines => Self::RunLines(lines),
            },
        };
        if input.format == Format::Mir && !matches!(unnamed, Self::RunLines(_)) {
            bail!(
                "MIR cannot be compiled in-process; give the llc command after `--`, or a --test"
            );
        }
        Ok(unnamed)
    }

    /// Of RUN lines, only the first that is harmless or trusted.
    pub fn permitted_tests(
        &self,
        pool: &Pool,
        input: &Input,
        toolchain: &Toolchain,
        request: &Request,
    ) -> Result<Vec<Test>> {
        let tests = self.tests(toolchain);
        if !matches!(self, Self::RunLines(_)) {
            return Ok(tests);
        }
        let mut doubt = None;
        for test in tests {
            let invocation = test.invocation().filter(|_| !request.trusts_input);
            match invocation.map_or(Ok(()), |it| check_harmless(pool, &it, &input.path)) {
                Ok(()) => return Ok(vec![test]),
                Err(error) => _ = doubt.get_or_insert(error),
            }
        }
        doubt.map_or(Ok(Vec::new()), Err)
    }

    /// Empty if `toolchain` lacks the means.
    fn tests(&self, toolchain: &Toolchain) -> Vec<Test> {
        let pipelines = match self {
            Self::RunLines(lines) => {
                return lines.iter().filter_map(|it| Test::on_toolchain(it, toolchain)).collect();
            }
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
            Reader { pool, input, request, mir_flags: &self.mir_flags() }.first_to_accept(able)?
        };
        found
            .context("found no LLVM for this input; install LLVM or rustc, or name one with --llvm")
    }

    pub fn mir_flags(&self) -> Vec<String> {
        match self {
            Self::RunLines(lines) => {
                lines.first().map(Invocation::target_flags).unwrap_or_default()
            }
            Self::Asked(_) | Self::Usual(_) => Vec::new(),
        }
    }
}

/// The one opt or llc command that does all of `pipeline`, if there is one.
pub(super) fn as_command(toolchain: &Toolchain, pipeline: &Pipeline) -> Option<Command> {
    let [only] = &pipeline.invocations()[..] else { return None };
    Some(only.on_candidate_quietly().with_program(toolchain.tool(&only.plain_name())?).command())
}
