//! Tells a bug that has moved to another command or module from one that only looks like it.

use crate::{Error, Failure, Format, Kind, Options, Oracle, Pool, Result, Run, Test};
use crate::{Strictness, Verdict};

/// What glibc fills freed memory with, in one run each.
const SPOILS: [&str; 2] = ["165", "1"];
const EMPTY_FUNCTION: &str = "define void @f() {\n  ret void\n}\n";

/// A test that was seen to fail.
#[derive(Clone, Copy)]
pub struct Failing<'a> {
    pub test: &'a Test,
    pub module: &'a [u8],
    pub failure: &'a Failure,
}

impl Pool {
    /// Whether `new`, which has the pass and the message of `old`, is that bug too: it is at the
    /// same site, and its command does not bring it about alone. `old` is a bare failure if it was
    /// not seen on IR.
    pub fn keeps_bug(
        &self,
        old: Result<Failing, &Failure>,
        new: Failing,
        options: &Options,
    ) -> Result<bool> {
        let failure = old.map_or_else(|bare| bare, |it| it.failure);
        if failure.is_elsewhere(new.failure) && self.has_steady_site(old.unwrap_or(new), options)? {
            return Ok(false);
        }
        let fails_anyway = |it| self.fails_on_empty_function(it, options);
        Ok(match old {
            Ok(old) => old.test == new.test || !fails_anyway(new)? || fails_anyway(old)?,
            // With the same words or site, the compiler met the same trouble, whatever its cause.
            Err(_) => {
                new.failure.message.is_some()
                    || failure.shares_site(new.failure)
                    || !fails_anyway(new)?
            }
        })
    }

    /// A bug that corrupts memory crashes wherever the damage is met, and is held to no site.
    pub fn has_steady_site(&self, failing: Failing, options: &Options) -> Result<bool> {
        let oracle = Oracle::Signature(failing.failure.clone());
        for byte in SPOILS {
            let env =
                [("MALLOC_PERTURB_", byte), ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")];
            let env = env.map(|(name, value)| (name.into(), value.into())).into();
            let options = Options { env, verify_with: None, ..options.clone() };
            let run = self.run(failing.test, failing.module, &options)?;
            if oracle.judge(&run, Strictness::SameSite) != Verdict::Shows {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Only IR is tried: no machine function is valid on every target.
    pub fn fails_on_empty_function(&self, failing: Failing, options: &Options) -> Result<bool> {
        let Failing { test, module, failure } = failing;
        let is_told = matches!(failure.kind, Kind::Crash | Kind::Error | Kind::BrokenIr);
        if !is_told || test.is_script() || !test.format_of(module).is_ir() {
            return Ok(false);
        }
        let llvm = (Format::detect(module) == Format::Bitcode).then(|| test.toolchain()).flatten();
        let Some(empty) = self.empty_like(test, module, llvm.as_ref(), EMPTY_FUNCTION)? else {
            return Ok(false);
        };
        let is_alike =
            |run: Run| Failure::of(&run).is_some_and(|it| failure.same_bug_across_builds(&it));
        match self.run(test, &empty, &Options { verify_with: None, ..options.clone() }) {
            Err(Error::Llvm(_)) => Ok(false),
            run => run.map(is_alike),
        }
    }
}
