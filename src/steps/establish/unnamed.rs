//! What to run when the user names no script or command.

use interestingness::{Emit, Format, Invocation, Pipeline, Test, Toolchain};

use crate::case::{
    Context, Established, Input, Naming, Reader, Reading, as_command, doubt_about, suitable,
};
use crate::trouble::{Explain, Result};

const DEFAULT_PASSES: &str = "default<O3>";

pub enum Unnamed {
    Asked(Pipeline),
    RunLines(Vec<Invocation>),
    /// The usual pipelines, for this target.
    Usual(Pipeline),
}

impl Unnamed {
    pub fn new(input: &Input, naming: &Naming) -> Result<Self> {
        let unnamed = match naming {
            Naming::InProcess(pipeline) => Self::Asked(pipeline.clone()),
            Naming::Search(target) if *target != Pipeline::default() => Self::Usual(target.clone()),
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
        ensure!(
            input.format.is_llvm(),
            "{} holds {}; give the command that fails after `--`, or a --test",
            input.path.display(),
            input.format.name()
        );
        Ok(unnamed)
    }

    /// Of RUN lines, only those that are harmless or trusted.
    pub fn permitted_tests(
        &self,
        input: &Input,
        toolchain: &Toolchain,
        cx: &Context,
    ) -> Established<Vec<Test>> {
        let tests = self.tests(toolchain);
        if !matches!(self, Self::RunLines(_)) {
            return Ok(Ok(tests));
        }
        let (mut permitted, mut doubt) = (Vec::new(), None);
        for test in tests {
            let invocation = test.invocation().filter(|_| !cx.request.trusts_input);
            match invocation.map_or(Ok(None), |it| doubt_about(&cx.pool, &it, &input.path))? {
                None => permitted.push(test),
                found => doubt = doubt.or(found),
            }
        }
        Ok(doubt.filter(|_| permitted.is_empty()).map_or(Ok(permitted), Err))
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
        input: &Input,
        cx: &Context,
    ) -> Established<(Toolchain, Reading)> {
        if let Some(toolchain) = &cx.llvm {
            ensure!(
                !self.tests(toolchain).is_empty(),
                "{toolchain} has neither the tools nor a libLLVM to run this"
            );
            return Ok(Ok((toolchain.clone(), Reading::Unchecked)));
        }
        let mut able = suitable(input).filter(|toolchain| !self.tests(toolchain).is_empty());
        let found = match cx.request.no_verify {
            true => able.next().map(|toolchain| (toolchain, Reading::Unchecked)),
            false => established!(
                Reader { cx, input, mir_flags: &self.mir_flags() }.first_to_accept(able)
            ),
        };
        found
            .context("found no LLVM for this input; install LLVM or rustc, or name one with --llvm")
            .map(Ok)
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
