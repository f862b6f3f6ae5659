//! Runs clean-up passes through the user's LLVM.

use std::time::Duration;

use interestingness::Options;
use reducers::Rewriter;

use super::Job;

/// Clean-up passes get this long, and more for a large module, as they may meet the user's hang.
const REWRITE_TIME: Duration = Duration::from_millis(60);
const REWRITE_TIME_PER_BYTE: Duration = Duration::from_micros(4);

impl Rewriter for Job<'_> {
    fn rewrite(&self, text: &[u8], passes: &str) -> Option<Vec<u8>> {
        let limit = REWRITE_TIME + REWRITE_TIME_PER_BYTE.mul_f64(text.len() as f64);
        let options = Options { cpu_limit: Some(limit), local: true, ..Options::default() };
        self.pool.rewrite(self.subject.toolchain.as_ref()?, text, passes, &options).ok()?
    }
}
