//! Another LLVM that compiles the function rightly, and so must compile the result rightly too.
//!
//! A reduction can walk into an older bug that hides behind this one. The result would then go
//! wrong on releases that are good for the user's code, and the regression would be lost.

use interestingness::{Error, Toolchain};

use super::compiled::{Compiled, Outcome};
use super::compiler::Compiler;
use super::proof::Refuted;
use crate::trouble::{Result, Trouble};

/// The further a release is from the bad one, the less of its IR it reads.
const MOST_TRIED: usize = 2;

pub struct GoodLlvm(Compiler);

impl GoodLlvm {
    pub fn find(start: &Refuted) -> Result<Option<Self>> {
        let own = &start.compiled.compiler;
        let Some(major) = own.build.toolchain.major() else { return Ok(None) };
        let mut others = Toolchain::installed();
        others.retain(|it| it.major().is_some_and(|it| it != major));
        others.sort_by_key(|it| it.major().map(|it| it.abs_diff(major)));
        for build in others.iter().filter_map(|it| own.build.on(it)).take(MOST_TRIED) {
            let other = Self(own.with_build(build.in_process()));
            if matches!(other.outcome(start)?, Some(Outcome::Right)) {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }

    pub fn is_wrong_too(&self, found: &Refuted) -> Result<bool> {
        Ok(matches!(self.outcome(found)?, Some(Outcome::Wrong(_))))
    }

    /// `None` if it cannot compile the module.
    fn outcome(
        &self,
        Refuted { compiled, function, example }: &Refuted,
    ) -> Result<Option<Outcome>> {
        match Compiled::new(&self.0, compiled.module.clone()) {
            Ok(Err(_)) | Err(Trouble::Run(Error::Library { .. })) => Ok(None),
            theirs => theirs??.check(*function, &example.input).map(Some),
        }
    }
}
