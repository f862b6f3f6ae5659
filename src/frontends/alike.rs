//! Looks among cases on IR for one that fails as the compiler did.

use std::cell::OnceCell;

use interestingness::{
    Failure, Invocation, Kind, Oracle, Run, Strictness, Test, Toolchain, Verdict,
};

use crate::case::{AnyBug, Capture, Case, Found, Input, Unreproduced};
use crate::report::Origin;
use crate::trouble::Result;

/// The bug on IR, or else the IR that the compiler was working on, if it got that far.
pub type OnIr = Result<AnyBug, Option<Vec<u8>>>;

/// A test that may fail on `module` as the compiler did.
pub struct Candidate<'a> {
    pub test: Test,
    pub module: &'a [u8],
}

/// What the compiler showed, and what it shows with the verifier that release builds leave out.
pub struct Symptoms<'a> {
    seen: &'a Failure,
    verify: &'a dyn Fn() -> Result<Option<Failure>>,
    verified: OnceCell<Option<Failure>>,
    /// The first candidate to crash in another way, as a bug that corrupts memory does.
    pub moved: OnceCell<AnyBug>,
}

impl<'a> Symptoms<'a> {
    pub fn new(seen: &'a Failure, verify: &'a dyn Fn() -> Result<Option<Failure>>) -> Self {
        Self { seen, verify, verified: OnceCell::new(), moved: OnceCell::new() }
    }

    pub fn first_alike<'c>(
        &self,
        candidates: impl IntoIterator<Item = Candidate<'c>>,
        toolchain: Option<&Toolchain>,
        capture: &Capture,
    ) -> Result<Option<AnyBug>> {
        for Candidate { test, module } in candidates {
            let input = Input::new("captured.ll", module.to_vec());
            let case = Case { input, test, toolchain: toolchain.cloned() };
            let Ok(bug) = capture.establish(case)? else { continue };
            let (pool, new, options) =
                (&capture.cx.pool, bug.subject().failing(), bug.subject().options());
            if capture.cx.request.pattern.is_some()
                || self.include(new.failure)? && pool.keeps_bug(Err(self.seen), new, &options)?
            {
                return Ok(Some(bug));
            } else if [self.seen, new.failure].iter().all(|it| it.kind == Kind::Crash)
                && !pool.fails_on_empty_function(new, &options)?
            {
                self.moved.get_or_init(|| bug);
            }
        }
        Ok(None)
    }

    fn include(&self, failure: &Failure) -> Result<bool> {
        let is_like = |seen: &Failure| {
            let oracle = Oracle::Signature(seen.clone());
            oracle.judge_failure(failure.clone(), Strictness::AcrossBuilds) == Verdict::Shows
        };
        if is_like(self.seen) || failure.kind != Kind::BrokenIr {
            return Ok(is_like(self.seen));
        }
        let verified = self.verified.get().cloned().map_or_else(self.verify, Ok)?;
        Ok(self.verified.get_or_init(|| verified).as_ref().is_some_and(is_like))
    }
}

impl<'a> Candidate<'a> {
    /// The toolchain's opt or llc with flags from `compiler`, or the same inside its library.
    pub fn of(
        flags: &Invocation,
        compiler: &Invocation,
        toolchain: &Toolchain,
        module: &'a [u8],
    ) -> Option<Self> {
        let flags = with_levels_of(toolchain.major(), flags);
        let flags = portable(&flags.on_candidate_quietly(), compiler);
        Some(Self { test: Test::on_toolchain(&flags, toolchain)?, module })
    }
}

/// What is known once `compile` has failed in `run`.
pub fn found(
    bug: OnIr,
    (failure, run): (Failure, Run),
    origin: Origin,
    compile: &Invocation,
) -> Found {
    let on_ir = bug.as_ref().ok().map(|it| &it.subject().failure);
    let is_other = |it: &Failure| !failure.same_bug_across_builds(it) || failure.is_elsewhere(it);
    let has_moved = on_ir.is_some_and(|it| failure.kind == it.kind && is_other(it));
    let note = "On its IR, the compiler's crash shows as another failure, which the rest of this \
                report is about. A bug that corrupts memory moves like this, but they may be two bugs.";
    Found {
        bug: bug.map_err(|module| Unreproduced { run: run.into(), module }),
        failure,
        origin: Some(origin),
        compile: Some(compile.clone()),
        sources: Vec::new(),
        notes: Vec::from_iter(has_moved.then(|| note.into())),
        misses: 0,
    }
}

/// From LLVM 23 on no pipeline optimises for size: `O2` does, where a function's attributes ask.
fn with_levels_of(major: Option<u32>, flags: &Invocation) -> Invocation {
    match flags.value("passes").filter(|_| major >= Some(23)) {
        Some(passes) => flags
            .with(&format!("-passes={}", passes.replace("<Os>", "<O2>").replace("<Oz>", "<O2>"))),
        None => flags.clone(),
    }
}

/// `test` without the environment of a build, which may hold secrets, and in the folder of
/// `compiler` only if it needs a file there.
pub fn portable(test: &Invocation, compiler: &Invocation) -> Invocation {
    let mut test = test.clone();
    (test.start.cwd, test.start.env) = (None, Vec::new());
    let mut inside = test.clone();
    inside.start.cwd.clone_from(&compiler.start.cwd);
    if inside.named_files().len() > test.named_files().len() { inside } else { test }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn llvm_23_has_no_pipeline_for_size() {
        let flags = Invocation::of(interestingness::Tool::Opt, ["-passes=thinlto<Oz>,gvn"]);
        let passes =
            |major| with_levels_of(Some(major), &flags).value("passes").unwrap().to_owned();
        assert_eq!([22, 23].map(passes), ["thinlto<Oz>,gvn", "thinlto<O2>,gvn"]);
    }
}
