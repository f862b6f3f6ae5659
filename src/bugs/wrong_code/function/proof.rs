//! Rules out that a mismatch is the fault of the function, of a flag or of our driver.

use std::sync::Arc;

use interestingness::Toolchain;
use interpreter::function::{Budget, Counterexample};
use interpreter::without;
use ir::Symbol;

use super::compiled::{Compiled, Effort, Outcome};
use crate::bugs::wrong_code::build::Build;
use crate::trouble::{Result, Trouble};

/// Taking promises out may change what runs, and so bring others into play.
const MOST_REMOVALS: usize = 4;
const NEARBY: Budget = Budget { inputs: 500, steps: 500_000 };

/// A function, and an input on which its compiled form is no refinement of it.
#[derive(Clone)]
pub struct Refuted {
    pub compiled: Arc<Compiled>,
    pub function: Symbol,
    pub example: Counterexample,
}

pub struct Doubt {
    /// It follows "differs, but".
    pub why: String,
    /// The module without the promises in question, in which the search can go on.
    pub plain: Option<Arc<Compiled>>,
}

impl Refuted {
    /// The same, on a module with no promise that the run relies on and cannot check.
    pub fn proved(mut self) -> Result<Result<Self, Doubt>> {
        let doubt = |why, plain| Ok(Err(Doubt { why, plain }));
        for removals in 0.. {
            let promises = &self.example.unproved;
            let fixed = promises.iter().find(|it| !it.is_removable());
            let Some(promise) = fixed.or(promises.first()) else { break };
            let why = format!("only with promises such as {promise}: {}", promise.reason());
            if fixed.is_some() || removals == MOST_REMOVALS {
                return doubt(why, None);
            }
            let module = without(&self.compiled.module, promises);
            // One that has a library function's name is given another.
            let place =
                self.compiled.module.definitions().position(|it| it.symbol == self.function);
            let renamed = place.and_then(|at| module.definitions().nth(at)).map(|it| it.symbol);
            let renamed = renamed.filter(|_| module.item(self.function).is_none());
            let function = renamed.unwrap_or(self.function);
            let Ok(plain) = Compiled::new(&self.compiled.compiler, module.into())? else {
                return doubt(why, None);
            };
            let near = std::slice::from_ref(&self.example.input);
            let effort = Effort { seed: 0, budget: NEARBY, near, values: &[], stop: &|| false };
            let Some(example) = plain.search(function, &effort)?.found else {
                return doubt(why, renamed.is_none().then(|| plain.into()));
            };
            self = Self { compiled: plain.into(), function, example };
        }
        let Compiled { compiler, module, .. } = &*self.compiled;
        if let Some((build, why)) = compiler.build.without_unproved_flags(&module.print()) {
            let plain = Compiled::new(&compiler.with_build(build), module.clone())?.ok();
            let seen = plain.as_ref().map(|it| it.check(self.function, &self.example.input));
            if !matches!(seen.transpose()?, Some(Outcome::Wrong(_))) {
                return doubt(why, plain.map(Arc::new));
            }
        }
        if compiler.native.is_some() && !self.has_control()? {
            compiler.build.cx.detail(self.shown().call("\n  "));
            let why = format!(
                "so does its unoptimised code from every installed LLVM, so there is no reference ({})",
                self.example.mismatch
            );
            return doubt(why, None);
        }
        Ok(Ok(self))
    }

    /// Whether some other code for the function does as the interpreter says, under the very same
    /// driver. That clears the driver, the calling convention and the interpreter.
    fn has_control(&self) -> Result<bool> {
        let Compiled { compiler, module, .. } = &*self.compiled;
        let plain = super::native::driver_flags(&compiler.flags(), &module.print());
        let Some(own) = compiler.running(compiler.test(), &plain) else { return Ok(false) };
        let behaves = |build: Build| -> Result<bool> {
            let object = match build.generate(&module.print()) {
                Ok(Ok(object)) => object,
                // One broken installation is no reason to pass over the others.
                Ok(Err(_)) | Err(Trouble::Run(interestingness::Error::Library { .. })) => {
                    return Ok(false);
                }
                Err(trouble) => return Err(trouble),
            };
            let control = Compiled::with_output(compiler, module.clone(), object)?.ok();
            let seen = control.map(|it| it.check(self.function, &self.example.input));
            Ok(matches!(seen.transpose()?, Some(Outcome::Right)))
        };
        let selectors = ["-fast-isel=false", "-global-isel"].map(|flag| plain.with(flag));
        let selectors = selectors.iter().filter_map(|it| compiler.running(compiler.test(), it));
        let others = Toolchain::each_installed().filter(|it| *it != own.build.toolchain);
        let builds = [own.clone()].into_iter().chain(selectors).map(|it| it.build);
        for build in builds.chain(others.filter_map(|it| own.build.on(&it))) {
            if behaves(build)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn simplified(self) -> Result<Self> {
        let example = self.compiled.simplified(self.function, self.example.clone())?;
        Ok(if example.unproved.is_empty() { Self { example, ..self } } else { self })
    }
}
