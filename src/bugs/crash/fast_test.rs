//! The fast test of a compiler's command: the same work without a new process for each candidate.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use interestingness::{
    Command, Error, Invocation, Options, Pipeline, Pool, Run, Test, Tool, Toolchain,
};

use super::source::Compile;
use crate::case::Input;
use crate::trouble::Result;

/// libLLVM where it can do the command's work, as it is the faster, or else forks of the compiler.
#[derive(Clone, Debug)]
pub struct FastTest {
    pub invocation: Invocation,
    in_process: Option<Test>,
    is_forked: Arc<AtomicBool>,
    on_source: Option<Compile>,
}

impl FastTest {
    pub fn of(command: &Command, input: &Input) -> Option<Self> {
        let reads = Some(input.format).filter(|it| !it.is_llvm());
        let invocation = Invocation::parse(&Command { reads, ..command.clone() });
        let is_compiler =
            matches!(invocation.tool, Some(Tool::Opt | Tool::Llc | Tool::Clang | Tool::Cc1));
        // Each project has MLIR tools of its own, under any name.
        if !is_compiler && !input.format.is_mlir() {
            return None;
        }
        let pipeline = Pipeline::from_command(command).filter(|_| input.format.is_ir());
        let in_process = pipeline.and_then(|pipeline| {
            let toolchain = Toolchain::of_program(command.program())?;
            toolchain.library().is_some().then_some(Test::InProcess(toolchain, pipeline))
        });
        Some(Self {
            invocation,
            is_forked: Arc::new(in_process.is_none().into()),
            in_process,
            on_source: None,
        })
    }

    pub fn of_source(compile: Compile) -> Self {
        let (invocation, is_forked) = (compile.job.clone(), Arc::new(true.into()));
        Self { invocation, in_process: None, is_forked, on_source: Some(compile) }
    }

    pub fn is_forked(&self) -> bool {
        self.is_forked.load(Relaxed)
    }

    /// For when libLLVM does not show the bug. False if the fast test was forked already.
    pub fn give_up_library(&self) -> bool {
        !self.is_forked.swap(true, Relaxed)
    }

    /// `None` if the compiler can be neither run in-process nor forked.
    pub fn run(&self, pool: &Pool, module: &[u8], options: &Options) -> Result<Option<Run>> {
        if let Some(compile) = &self.on_source {
            return compile.run(pool, module, options).map(Some);
        }
        if let Some(in_process) = self.in_process.as_ref().filter(|_| !self.is_forked()) {
            match pool.run(in_process, module, &Options { reuses_process: true, ..options.clone() })
            {
                // Some flags and passes are the tool's own.
                Err(Error::Llvm(_) | Error::Library { .. }) => _ = self.give_up_library(),
                run => return Ok(Some(run?)),
            }
        }
        let verify_with = options.verify_with.clone().filter(|_| !verifies_input(&self.invocation));
        let options = Options { forked: true, verify_with, ..options.clone() };
        match pool.run(&Test::Command(self.invocation.command()), module, &options) {
            // The folder in which a script ran its compiler may be gone.
            Err(Error::Unforkable { .. } | Error::Spawn { .. }) => Ok(None),
            run => Ok(Some(run?)),
        }
    }
}

/// Whether the compiler refuses invalid IR before any pass runs. A release of clang does not.
pub fn verifies_input(invocation: &Invocation) -> bool {
    invocation.is_opt_or_llc() && !invocation.has("disable-verify")
}
