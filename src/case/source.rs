//! Compiles the user's source again, with another compiler or one more flag.

use std::sync::OnceLock;

use interestingness::{Invocation, Tool, Toolchain, quote};

use super::context::{Context, Verbosity};
use super::frontend::{Capture, Frontend, Recompiled};
use crate::trouble::{Result, Trouble};

pub struct Source {
    cx: Context,
    frontend: &'static dyn Frontend,
    compiler: Invocation,
    /// Not so where the link fails, or the source is not here.
    fails_again: OnceLock<bool>,
}

impl Source {
    pub fn new(compiler: &Invocation, capture: &Capture) -> Self {
        let asked = capture.cx.llvm.as_ref().and_then(|it| it.tool(compiler.program().to_str()?));
        Self {
            cx: Context { verbosity: Verbosity::Quiet, ..capture.cx.clone() },
            frontend: capture.frontend(compiler),
            compiler: asked.map_or(compiler.clone(), |it| compiler.with_program(it)),
            fails_again: OnceLock::new(),
        }
    }

    /// What the toolchain's own clang makes of the source.
    pub fn under(&self, toolchain: &Toolchain) -> Result<Recompiled> {
        match self.compiler_of(toolchain) {
            Some(clang) if self.fails_again()? => self.compile(&clang),
            _ => Ok(Recompiled::Unknown),
        }
    }

    /// The compile, with the toolchain's own clang.
    pub fn compiler_of(&self, toolchain: &Toolchain) -> Option<Invocation> {
        let clang = toolchain.tool(&self.compiler.plain_name());
        clang
            .filter(|_| self.compiler.tool == Some(Tool::Clang))
            .map(|it| self.compiler.with_program(it))
    }

    /// An LLVM flag as the compiler takes it, if the source then compiles.
    pub fn workaround(&self, flag: &str) -> Result<Option<String>> {
        let words = self.compiler.spell_llvm_flag(flag);
        let compiles = matches!(self.compile(&self.compiler.and(&words))?, Recompiled::Succeeds);
        let spelled = || quote(&[["_".into()].into(), words].concat())["_ ".len()..].to_owned();
        Ok((compiles && self.fails_again()?).then(spelled))
    }

    fn fails_again(&self) -> Result<bool> {
        if self.fails_again.get().is_none() {
            let mut tries = (0..self.cx.request.attempts).map(|_| self.compile(&self.compiler));
            let last = tries.find(|it| !matches!(it, Ok(Recompiled::Succeeds))).transpose()?;
            self.fails_again.get_or_init(|| matches!(last, Some(Recompiled::Fails(_))));
        }
        Ok(self.fails_again.get() == Some(&true))
    }

    fn compile(&self, compiler: &Invocation) -> Result<Recompiled> {
        match self.frontend.recompile(compiler, &self.cx) {
            // The command may come from another machine, or from a folder that is gone.
            Err(Trouble::Run(interestingness::Error::Spawn { .. })) => Ok(Recompiled::Unknown),

            recompiled => recompiled,
        }
    }
}
