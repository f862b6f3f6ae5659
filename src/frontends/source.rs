//! Compiles the user's source again, with another compiler or one more flag.

use std::sync::OnceLock;

use anyhow::Result;
use interestingness::{Command, Failure, Invocation, Kind, Tool, Toolchain, quote};

use super::{Capture, Captured, clang};
use crate::case::Refused;
use crate::cli::Console;

pub struct Source<'a> {
    capture: Capture<'a>,
    compiler: Invocation,
    /// Not so where the link fails, or the source is not here.
    fails_again: OnceLock<bool>,
}

/// `None` if the compile says nothing of LLVM, as after an error in the front end.
type Outcome = Option<Result<(), Failure>>;

impl<'a> Source<'a> {
    pub fn of(capture: &Capture<'a>, captured: &Captured) -> Self {
        let command =
            Command { cwd: captured.folder.clone(), ..Command::new(&captured.origin.command) };
        let compiler = captured.vetted.clone().unwrap_or_else(|| Invocation::parse(&command));
        let asked = capture.asked.as_ref().and_then(|it| it.tool(compiler.program().to_str()?));
        Self {
            capture: Capture {
                console: Console { quiet: true, ..capture.console },
                ..capture.clone()
            },
            compiler: asked.map_or(compiler.clone(), |it| compiler.with_program(it)),
            fails_again: OnceLock::new(),
        }
    }

    /// What the toolchain's own clang makes of the source.
    pub fn under(&self, toolchain: &Toolchain) -> Result<Outcome> {
        let is_driver = self.compiler.tool == Some(Tool::Clang);
        match toolchain.tool(&self.compiler.plain_name()).filter(|_| is_driver) {
            Some(clang) if self.fails_again()? => self.compile(&self.compiler.with_program(clang)),
            _ => Ok(None),
        }
    }

    /// An LLVM flag as the compiler takes it, if the source then compiles.
    pub fn workaround(&self, flag: &str) -> Result<Option<String>> {
        let words = self.compiler.spell_llvm_flag(flag);
        let helps =
            self.compile(&self.compiler.and(&words))? == Some(Ok(())) && self.fails_again()?;
        Ok(helps.then(|| quote(&[["_".into()].into(), words].concat())["_ ".len()..].to_owned()))
    }

    fn fails_again(&self) -> Result<bool> {
        if self.fails_again.get().is_none() {
            let mut tries =
                (0..self.capture.request.attempts).map(|_| self.compile(&self.compiler));
            let last = tries.find(|it| !matches!(it, Ok(Some(Ok(()))))).transpose()?;
            self.fails_again.get_or_init(|| last.flatten().is_some());
        }
        Ok(self.fails_again.get() == Some(&true))
    }

    fn compile(&self, compiler: &Invocation) -> Result<Outcome> {
        let capture = &self.capture;
        let failure = match compiler.tool {
            Some(Tool::Rustc) => {
                let command = compiler.saving_temps_in(&capture.new_folder()?).command();
                capture.exec(&command, &capture.options()).and_then(|run| capture.failure_of(&run))
            }
            Some(Tool::Clang | Tool::Cc1) => clang::first_failure(capture, compiler),
            _ => return Ok(None),
        };
        match failure {
            Err(error) if error.is::<Refused>() => Ok(None),
            Err(error)
                if matches!(error.downcast_ref(), Some(interestingness::Error::Spawn { .. })) =>
            {
                Ok(None)
            }
            Ok(Some(failure)) if failure.kind == Kind::Error => Ok(None),
            failure => Ok(Some(failure?.map_or(Ok(()), Err))),
        }
    }
}
