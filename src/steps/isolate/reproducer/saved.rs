//! Runs commands on a saved file, exactly as they will be printed, and shortens those that fail.

use std::path::PathBuf;

use interestingness::{Failing, Failure, Kind, PassTree, Tool};

use super::goal::Goal;
use crate::case::Reproducer;
use crate::steps::isolate::running::compile::FailingCompile;
use crate::steps::isolate::running::compiler::Compiler;
use crate::steps::isolate::running::executor::Executor;
use crate::steps::isolate::running::replay;
use crate::steps::shorten::Shortening;
use crate::trouble::Result;

pub struct Saved<'a> {
    pub executor: &'a Executor<'a>,
    pub goal: &'a dyn Goal,
    pub file: PathBuf,
    pub module: &'a [u8],
}

impl Saved<'_> {
    /// The command with the fewest of its flags that still shows the failure. `needed` stays.
    pub fn shortest(
        &self,
        compiler: &Compiler,
        needed: Option<&str>,
        one_pass: bool,
    ) -> Result<Option<Reproducer>> {
        let shortening = Shortening {
            module: self.module,
            needed,
            pipeline: None,
            needed_flags: &[],
            keeps_processor: self.goal.keeps_processor(),
        };
        Ok(self.shorten(compiler, &shortening, one_pass)?.map(|(found, _)| found))
    }

    /// The fewest passes of `pipeline` that still show the failure, and then the fewest flags.
    pub fn shortest_pipeline(
        &self,
        compiler: &Compiler,
        pipeline: &PassTree,
        culprit: Option<&str>,
    ) -> Result<Option<(Reproducer, Vec<String>)>> {
        self.executor.cx.note("one pass is not enough; shrinking the pipeline");
        let shortening = Shortening {
            module: self.module,
            needed: culprit,
            pipeline: Some(pipeline),
            needed_flags: &[],
            keeps_processor: self.goal.keeps_processor(),
        };
        self.shorten(compiler, &shortening, false)
    }

    fn shorten(
        &self,
        compiler: &Compiler,
        shortening: &Shortening,
        one_pass: bool,
    ) -> Result<Option<(Reproducer, Vec<String>)>> {
        let compiler = match compiler.tool {
            _ if self.goal.needs_output() => compiler.printing(),
            Tool::Opt => compiler.without(&["S"]).with("-disable-output"),
            _ => compiler.clone(),
        };
        let mut best = None;
        let shortened = shortening.apply(&compiler.flags, |flags, passes| -> Result<bool> {
            let found = self.run(&compiler.with_flags(flags.clone()), one_pass || passes == 1)?;
            Ok(found.map(|found| best = Some(found)).is_some())
        })?;
        Ok(best.zip(shortened.map(|it| it.passes)))
    }

    fn run(&self, compiler: &Compiler, one_pass: bool) -> Result<Option<Reproducer>> {
        let output = if self.goal.needs_output() { "-" } else { "/dev/null" };
        let Some(command) = compiler.typed(&self.file, output) else { return Ok(None) };
        for _ in 0..self.goal.tries() {
            let mut run = self.executor.exec_whole(&command)?;
            if compiler.is_library() {
                run.ending = replay::ending_of(run.ending);
            }
            if self.goal.is_shown_by(&run, one_pass)? {
                let found = Reproducer {
                    input: self.file.clone(),
                    command: command.argv,
                    test: compiler.test()?,
                    failure: Failure::of(&run).unwrap_or_else(|| Failure::of_kind(Kind::WrongCode)),
                    one_pass,
                    on_ir: None,
                };
                return Ok(self.keeps_bug(&found)?.then_some(found));
            }
        }
        Ok(None)
    }

    fn keeps_bug(&self, found: &Reproducer) -> Result<bool> {
        let Some(FailingCompile { job, failure, .. }) = self.goal.original() else {
            return Ok(true);
        };
        let old = Failing { test: &job.compiler.test()?, module: &job.input, failure };
        let new = Failing { test: &found.test, module: self.module, failure: &found.failure };
        Ok(self.executor.cx.pool.keeps_bug(Ok(old), new, &self.executor.options())?)
    }
}
