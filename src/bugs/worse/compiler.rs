//! One LLVM's opt, its llc, or the one and then the other, made to print text.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use interestingness::{
    Cancel, Ending, Error, Invocation, Options, Pipeline, Run, Sink, Test, Tool, Toolchain,
};

use super::output::{Language, Output};
use crate::case::Context;
use crate::trouble::{Explain, Result, check_interrupt};

/// These would leave no output, or none that can be measured.
const SILENCING: &[&str] = &["disable-output", "filetype", "asm-verbose"];
/// Of the dumps of one function after every pass, in bytes.
const LONGEST_LOG: usize = 256 << 20;

/// Trouble, or a run that failed, or else its product.
pub type Made<T> = Result<Result<T, Box<Run>>>;

#[derive(Clone)]
pub struct Compiler {
    pub llvm: Toolchain,
    /// With no files.
    pub stages: Vec<Invocation>,
    /// Otherwise they run inside libLLVM.
    pub has_programs: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Program,
    Fork,
    Library,
}

#[derive(Clone)]
pub struct Runner {
    pub cx: Context,
    /// Where it cannot be done so, a program runs.
    pub way: Way,
    pub timeout: Duration,
    pub cancel: Option<Cancel>,
    pub runs: Arc<AtomicU64>,
}

impl Compiler {
    /// `test`, of `llvm`. If it ends in opt, that LLVM's `llc` may follow.
    pub fn of(test: &Test, llvm: &Toolchain, llc: Option<&Invocation>) -> Result<Self> {
        let mut stages = match test {
            Test::InProcess(_, pipeline) => pipeline.invocations(),
            test => Vec::from_iter(test.invocation().filter(Invocation::is_opt_or_llc)),
        };
        let has_programs = !matches!(test, Test::InProcess(..));
        let last = stages.last().context(
            "--worse-than needs an opt or llc command after `--`; repro also takes clang's",
        )?;
        if let Some(llc) = llc.filter(|_| last.tool == Some(Tool::Opt)) {
            let program = if has_programs { llvm.tool("llc") } else { Some("llc".into()) };
            stages.push(llc.with_program(program.with_context(|| format!("{llvm} has no llc"))?));
        }
        let printing = |stage: &Invocation| match stage.without_files().without(SILENCING) {
            opt if opt.tool == Some(Tool::Opt) => opt.with("-S"),
            llc => llc,
        };
        Ok(Self { llvm: llvm.clone(), stages: stages.iter().map(printing).collect(), has_programs })
    }

    /// The same commands on another LLVM.
    pub fn on(&self, llvm: &Toolchain) -> Result<Self> {
        let moved = |stage: &Invocation| Some(stage.with_program(llvm.tool(&stage.plain_name())?));
        let stages: Option<Vec<_>> = self.stages.iter().map(moved).collect();
        ensure!(
            stages.is_some() || llvm.library().is_some(),
            "{llvm} has neither opt and llc nor a shared libLLVM"
        );
        let has_programs = stages.is_some();
        Ok(Self { llvm: llvm.clone(), stages: stages.unwrap_or(self.stages.clone()), has_programs })
    }

    pub fn stage(&self, tool: Tool) -> Option<&Invocation> {
        self.stages.iter().find(|it| it.tool == Some(tool))
    }

    pub fn with_stages(&self, stages: impl IntoIterator<Item = Invocation>) -> Self {
        Self { stages: stages.into_iter().collect(), ..self.clone() }
    }

    pub fn test(&self, stage: &Invocation) -> Result<Test> {
        let command = stage.on_candidate("output").command();
        if self.has_programs {
            return Ok(Test::Command(command));
        }
        let lack = || {
            format!(
                "{} has no {}, and its library cannot run this command",
                self.llvm,
                stage.plain_name()
            )
        };
        Ok(Test::InProcess(self.llvm.clone(), Pipeline::from_command(&command).with_context(lack)?))
    }
}

impl Runner {
    pub fn new(cx: &Context) -> Self {
        let (timeout, runs) = (cx.timeout(), Arc::default());
        Self { cx: cx.clone(), way: Way::Program, timeout, cancel: None, runs }
    }

    /// Gives `flags` to the first stage. Also gives the runs, without their products.
    pub fn compile(
        &self,
        compiler: &Compiler,
        module: &[u8],
        mut flags: &[String],
    ) -> Made<(Output, Vec<Run>)> {
        let (mut products, mut runs) = (Vec::<Vec<u8>>::new(), Vec::new());
        for stage in &compiler.stages {
            let input = products.last().map_or(module, Vec::as_slice);
            let mut run = self.run(compiler, stage, input, std::mem::take(&mut flags))?;
            let Some(product) = run.output.take().filter(|_| run.success()) else {
                return Ok(Err(run.into()));
            };
            products.push(product);
            runs.push(run);
        }
        let text = String::from_utf8_lossy(&products.pop().unwrap_or_default()).into_owned();
        let language = compiler.stage(Tool::Llc).map_or(Language::Ir, |_| Language::Assembly);
        Ok(Ok((Output { language, text, optimised: products.pop() }, runs)))
    }

    /// `None` if the compile fails.
    pub fn output(
        &self,
        compiler: &Compiler,
        module: &[u8],
        flags: &[String],
    ) -> Result<Option<Output>> {
        Ok(self.compile(compiler, module, flags)?.ok().map(|(output, _)| output))
    }

    /// `flags` are for this run alone, so they cost no new worker.
    pub fn run(
        &self,
        compiler: &Compiler,
        stage: &Invocation,
        module: &[u8],
        flags: &[String],
    ) -> Result<Run> {
        self.runs.fetch_add(1, Relaxed);
        let (pool, test) = (&self.cx.pool, compiler.test(stage)?);
        let options = Options {
            want_output: true,
            // An older LLVM drops debug info that it does not know, and compiles the rest.
            allow_broken_debug_info: true,
            dump_on_timeout: false,
            reuses_process: self.way == Way::Library,
            flags: flags.into(),
            stderr: if flags.is_empty() { Sink::default() } else { Sink::Capture(LONGEST_LOG) },
            cancel: self.cancel.clone(),
            ..Options::timeout(self.timeout)
        };
        let quick = match (self.way, &test) {
            (Way::Library, Test::Command(command)) if compiler.llvm.library().is_some() => {
                let test = Pipeline::from_command(command)
                    .map(|it| Test::InProcess(compiler.llvm.clone(), it));
                test.map(|it| pool.run(&it, module, &options))
            }
            // Each command has a fork server of its own, which pays only for the usual ones.
            (Way::Fork, Test::Command(_)) if flags.is_empty() => {
                Some(pool.run(&test, module, &Options { forked: true, ..options.clone() }))
            }
            _ => None,
        };
        let run = match quick {
            None | Some(Err(Error::Llvm(_) | Error::Library { .. } | Error::Unforkable { .. })) => {
                pool.run(&test, module, &options)
            }
            Some(run) => run,
        };
        check_interrupt()?;
        match run {
            Err(Error::Llvm(said)) => {
                Ok(Run { stderr: said.into(), ..Run::ended(Ending::Exit(1)) })
            }
            run => Ok(run?),
        }
    }
}
