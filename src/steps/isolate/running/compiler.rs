//! opt or llc with its flags, as a program or inside libLLVM.

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use interestingness::{
    Command, Help, Invocation, PLACEHOLDER, Pipeline, Test, Tool, Toolchain, as_argument,
};

use super::replay;
use crate::trouble::{Explain, Result};

#[derive(Clone)]
pub struct Compiler {
    pub tool: Tool,
    /// With no input and no output.
    pub flags: Invocation,
    /// Where it runs, if not as a program.
    library: Option<Toolchain>,
    pub(super) help: Arc<OnceLock<Help>>,
}

impl Compiler {
    pub fn new(invocation: &Invocation, library: Option<&Toolchain>) -> Self {
        let (tool, flags) = (invocation.tool.unwrap_or(Tool::Opt), invocation.without_files());
        Self { tool, flags, library: library.cloned(), help: Arc::default() }
    }

    pub fn with(&self, flag: &str) -> Self {
        self.with_flags(self.flags.with(flag))
    }

    pub fn without(&self, names: &[&str]) -> Self {
        self.with_flags(self.flags.without(names))
    }

    pub fn retaining(&self, keep: impl Fn(&str) -> bool) -> Self {
        self.with_flags(self.flags.retaining(keep))
    }

    pub fn with_flags(&self, flags: Invocation) -> Self {
        Self { flags, ..self.clone() }
    }

    /// Runs only the first `limit` optional passes.
    pub fn limited(&self, limit: u64) -> Self {
        self.with(&limit_flag(limit))
    }

    /// Makes opt print its result as text.
    pub fn printing(&self) -> Self {
        match self.tool {
            Tool::Opt => self.without(&["disable-output"]).with("-S"),
            _ => self.clone(),
        }
    }

    pub fn toolchain(&self) -> Option<Toolchain> {
        self.library.clone().or_else(|| Toolchain::of_program(self.flags.program()))
    }

    pub fn is_library(&self) -> bool {
        self.library.is_some()
    }

    /// `tool` as a program, if this LLVM ships one, with the same flags.
    pub fn program(&self, toolchain: Option<&Toolchain>, tool: Tool) -> Option<Self> {
        if tool == self.tool && !self.is_library() {
            return Some(self.clone());
        }
        Some(Self::new(&self.as_tool(tool).with_program(toolchain?.tool(tool.name())?), None))
    }

    /// The optimiser of the library that this compiler runs in.
    pub fn library_optimiser(&self) -> Option<Self> {
        Some(Self::new(&self.as_tool(Tool::Opt), Some(self.library.as_ref()?)))
    }

    fn as_tool(&self, tool: Tool) -> Invocation {
        Invocation::of(tool, self.flags.llvm_flags())
    }

    pub fn test(&self) -> Result<Test> {
        self.test_writing("/dev/null")
    }

    pub fn test_writing(&self, output: &str) -> Result<Test> {
        let Some(toolchain) = &self.library else {
            return Ok(Test::Command(self.flags.on_candidate(output).command()));
        };
        let is_idle = self.tool == Tool::Opt && !self.flags.has("passes");
        let command = self.flags.and(is_idle.then_some("-passes=verify")).command();
        let pipeline = Pipeline::from_command(&command);
        let pipeline = pipeline.with_context(|| replay::not_in_process(&command.argv))?;
        Ok(Test::InProcess(toolchain.clone(), pipeline))
    }

    /// What a user types to run this on `input`. `None` if a library cannot do it.
    pub fn typed(&self, input: &Path, output: &str) -> Option<Command> {
        let command = self.flags.on_candidate(output).command();
        let Some(toolchain) = &self.library else {
            let setting =
                |(name, value): &(OsString, _)| [name, value].map(Clone::clone).join("=".as_ref());
            let env = command.env.first().map(|_| "env".into());
            let start = env.into_iter().chain(command.env.iter().map(setting));
            return Some(Command::new(start.chain(command.argv_for(input))));
        };
        self.test().ok()?;
        let words = command.argv.into_iter().filter(|word| word != PLACEHOLDER);
        Some(Command::new(replay::prefix(toolchain, &as_argument(input)).into_iter().chain(words)))
    }
}

pub fn limit_flag(limit: u64) -> String {
    format!("-opt-bisect-limit={limit}")
}
