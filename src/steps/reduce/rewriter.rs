//! Runs clean-up passes through the user's LLVM.

use std::sync::OnceLock;
use std::time::Duration;

use interestingness::{Options, Toolchain};
use reducers::Rewriter;

use crate::case::{Context, Plan, Subject};
use crate::trouble::{Explain, Result};

/// Clean-up passes get this long, and more for a large module, as they may meet the user's hang.
const REWRITE_TIME: Duration = Duration::from_millis(60);
const REWRITE_TIME_PER_BYTE: Duration = Duration::from_micros(4);
/// With no hang in sight they get so much more that the machine's speed decides nothing.
const LEISURE: u32 = 50;

pub struct Cleaner<'a> {
    llvm: Option<&'a Toolchain>,
    pipeline: Option<&'static str>,
    mend: fn(Vec<u8>) -> Option<Vec<u8>>,
    may_hang: bool,
    cx: &'a Context,
    /// The search takes no error from a rewrite, so the first waits here.
    trouble: OnceLock<interestingness::Error>,
}

impl<'a> Cleaner<'a> {
    pub fn new(subject: &'a Subject, plan: &Plan, cx: &'a Context) -> Self {
        let Plan { pipeline, mend, may_hang, .. } = *plan;
        Self {
            llvm: subject.oldest_reader(),
            pipeline,
            mend,
            may_hang,
            cx,
            trouble: OnceLock::new(),
        }
    }

    pub fn finish(self) -> Result<()> {
        self.trouble.into_inner().map_or(Ok(()), |error| Err(error.into()))
    }

    /// The pipelines that the `ir-passes` reducer runs: the user's, or else ours.
    pub fn pipelines(&self, asked: Option<&str>) -> Result<Vec<String>> {
        let toolchain = self.llvm;
        if let Some(passes) = asked {
            let llvm = toolchain.context("--ir-passes needs an LLVM; name one with --llvm")?;
            ensure!(
                self.cx.pool.rewrite(llvm, b"", passes, &Options::default())?.is_some(),
                "--ir-passes: {llvm} cannot run `{passes}`; `opt --print-passes` lists the names"
            );
            return Ok(vec![passes.into()]);
        }
        // From LLVM 18 on, a bare instcombine aborts unless one iteration reaches a fixed point.
        let is_strict = toolchain.and_then(|it| it.major()).is_none_or(|it| it >= 18);
        let instcombine = if is_strict { "instcombine<no-verify-fixpoint>" } else { "instcombine" };
        let all = format!("function(sroa,{instcombine},gvn,simplifycfg,infer-address-spaces)");
        Ok(self
            .pipeline
            .into_iter()
            .chain([&all, "sroa", "simplifycfg", instcombine])
            .map(Into::into)
            .collect())
    }
}

impl Rewriter for Cleaner<'_> {
    fn rewrite(&self, text: &[u8], passes: &str) -> Option<Vec<u8>> {
        let fixed = REWRITE_TIME * if self.may_hang { 1 } else { LEISURE };
        let limit = fixed + REWRITE_TIME_PER_BYTE.mul_f64(text.len() as f64);
        let options = Options {
            cpu_limit: Some(limit),
            local: true,
            forked: true,
            reuses_process: true,
            ..Options::default()
        };
        match self.cx.pool.rewrite(self.llvm?, text, passes, &options) {
            Ok(text) => (self.mend)(text?),
            Err(error) if error.is_own_trouble() => self.trouble.set(error).ok().and(None),
            // This LLVM cannot be loaded or started, and the search does without it.
            Err(_) => None,
        }
    }
}
