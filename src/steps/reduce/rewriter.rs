//! Runs clean-up passes through the user's LLVM.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use interestingness::Options;
use reducers::Rewriter;

use super::setup::Setup;

/// Clean-up passes get this long, and more for a large module, as they may meet the user's hang.
const REWRITE_TIME: Duration = Duration::from_millis(60);
const REWRITE_TIME_PER_BYTE: Duration = Duration::from_micros(4);
/// With no hang in sight they get so much more that the machine's speed decides nothing.
const LEISURE: u32 = 50;

pub(super) struct Cleaner<'a> {
    pub(super) setup: Setup<'a>,
    pub(super) may_hang: bool,
}

impl Cleaner<'_> {
    /// The pipelines that the `ir-passes` reducer runs.
    pub(super) fn pipelines(&self) -> Result<Vec<String>> {
        let toolchain = self.setup.oldest_reader();
        if let Some(passes) = &self.setup.settings.ir_passes {
            let llvm = toolchain.context("--ir-passes needs an LLVM; name one with --llvm")?;
            ensure!(
                self.setup.pool.rewrite(llvm, b"", passes, &Options::default())?.is_some(),
                "--ir-passes: {llvm} cannot run `{passes}`; `opt --print-passes` lists the names"
            );
            return Ok(vec![passes.clone()]);
        }
        // From LLVM 18 on, a bare instcombine aborts unless one iteration reaches a fixed point.
        let is_strict = toolchain.and_then(|it| it.major()).is_none_or(|it| it >= 18);
        let instcombine = if is_strict { "instcombine<no-verify-fixpoint>" } else { "instcombine" };
        let all = format!("function(sroa,{instcombine},gvn,simplifycfg,infer-address-spaces)");
        Ok(vec![all, "sroa".into(), "simplifycfg".into(), instcombine.into()])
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
        self.setup.pool.rewrite(self.setup.oldest_reader()?, text, passes, &options).ok()?
    }
}
