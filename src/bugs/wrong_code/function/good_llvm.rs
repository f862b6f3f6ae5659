//! Another LLVM that compiles the function rightly, and so must compile the result rightly too.
//!
//! A reduction can walk into an older bug that hides behind this one. The result would then go
//! wrong on releases that are good for the user's code, and the regression would be lost.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use interestingness::{Error, Toolchain};

use super::compiled::{Compiled, Outcome};
use super::compiler::Compiler;
use super::proof::Refuted;
use crate::trouble::{Result, Trouble};

/// The further a release is from the bad one, the less of its IR it reads.
const MOST_TRIED: usize = 2;

pub struct GoodLlvm {
    compiler: Compiler,
    /// An older LLVM often reads the module only once its newer attributes have gone.
    was_right: AtomicBool,
}

impl GoodLlvm {
    pub fn find(start: &Refuted) -> Result<Option<Self>> {
        let own = &start.compiled.compiler;
        let Some(major) = own.build.toolchain.major() else { return Ok(None) };
        let mut others = Toolchain::installed();
        others.retain(|it| it.major().is_some_and(|it| it != major));
        others.sort_by_key(|it| it.major().map(|it| it.abs_diff(major)));
        let mut undecided = None;
        for build in others.iter().filter_map(|it| own.build.on(it)).take(MOST_TRIED) {
            let compiler = own.with_build(build.in_process());
            let other = Self { compiler, was_right: false.into() };
            match other.outcome(start)? {
                Some(Outcome::Right) => return Ok(Some(Self { was_right: true.into(), ..other })),
                None => undecided = undecided.or(Some(other)),
                Some(_) => {}
            }
        }
        Ok(undecided)
    }

    pub fn is_wrong_too(&self, found: &Refuted) -> Result<bool> {
        let outcome = self.outcome(found)?;
        let was_right = self.was_right.fetch_or(matches!(outcome, Some(Outcome::Right)), Relaxed);
        Ok(was_right && matches!(outcome, Some(Outcome::Wrong(_))))
    }

    /// `None` if it cannot compile the module.
    fn outcome(
        &self,
        Refuted { compiled, function, example }: &Refuted,
    ) -> Result<Option<Outcome>> {
        match Compiled::new(&self.compiler, compiled.module.clone()) {
            Ok(Err(_)) | Err(Trouble::Run(Error::Library { .. })) => Ok(None),
            theirs => theirs??.check(*function, &example.input).map(Some),
        }
    }
}
