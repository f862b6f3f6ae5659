//! LLVM's debug counters, which number the transforms inside a pass and can skip any of them.

use std::ops::Range;

use super::locate::{Traced, tracing};
use super::snapshot::Timeline;
pub use crate::steps::isolate::output::trace::Counter;
use crate::steps::isolate::running::compiler::Compiler;
use crate::trouble::Result;

/// Ends the last range of a flag. No compile that ends gets this far.
pub const ENDLESS: u64 = 999_999_999;
/// An LLVM that lists this flag has counters that work.
const QUERIES: &str = "print-debug-counter-queries";
/// With one more for each byte of input, this is more transforms than a sound compile makes.
const LOOPING: u64 = 100_000;

impl Counter {
    /// The flag that makes every transform below `end` but those of `skipped`, which ascend.
    pub fn flag(&self, skipped: impl IntoIterator<Item = Range<u64>>, end: u64) -> String {
        let (mut chunks, mut next) = (Vec::new(), 0);
        for gap in skipped.into_iter().chain(std::iter::once(end..end)) {
            match gap.start.min(end).saturating_sub(next) {
                0 => {}
                1 => chunks.push(next.to_string()),
                length => chunks.push(format!("{next}-{}", next + length - 1)),
            }
            next = gap.end;
        }
        // The list may not be empty.
        let chunks = if chunks.is_empty() { ENDLESS.to_string() } else { chunks.join(":") };
        format!("-debug-counter={}={chunks}", self.name)
    }
}

/// The counters that execution `at` asks, busiest first. One that `runs_away` is cut short.
pub fn of_execution(timeline: &Timeline, at: usize, runs_away: bool) -> Result<Vec<Counter>> {
    let Timeline { executor, job, trace, .. } = timeline;
    let program = executor.program(&job.compiler, job.compiler.tool);
    let Some(program) = program.filter(|it| !it.flags.has("debug-counter")) else {
        return Ok(Vec::new());
    };
    if !executor.help(&job.compiler)?.lists(QUERIES) {
        return Ok(Vec::new());
    }
    let listing = executor.compile_whole(&totalling(&program.retaining(|_| false)), b"")?;
    let last = if runs_away { LOOPING + job.input.len() as u64 } else { ENDLESS };
    let all: Vec<_> = totals(&listing.stderr).map(|(name, _)| format!("{name}=0-{last}")).collect();
    let asking = tracing(&program, trace.manager)
        .with(&format!("-debug-counter={}", all.join(",")))
        .with(&format!("-{QUERIES}"));
    let log = match runs_away {
        true => {
            executor.log_within(&asking, &job.input, true, executor.timeout.saturating_mul(2))?
        }
        false => executor.log(&asking, &job.input, false)?,
    };
    let mut executions = Traced::read(trace.manager, log).trace.executions.into_iter();
    let same = executions.nth(at).filter(|it| it.is_like(timeline.execution(at)));
    let mut counters = same.map(|it| it.counters).unwrap_or_default();
    counters.sort_by_key(|it| it.indices.start as i64 - it.indices.end as i64);
    Ok(counters)
}

/// Makes the compiler say, as it exits, how far each counter got.
pub fn totalling(compiler: &Compiler) -> Compiler {
    compiler.with("-print-debug-counter")
}

/// Reads lines such as `early-cse   : {35,0-99}`.
pub fn totals(stderr: &[u8]) -> impl Iterator<Item = (&str, u64)> {
    stderr.split(|byte| *byte == b'\n').filter_map(|line| {
        let (name, rest) = str::from_utf8(line).ok()?.split_once(": {")?;
        Some((name.trim(), rest.split_once(',')?.0.parse().ok()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_lists_what_is_not_skipped() {
        let counter = Counter { name: "c".into(), indices: 0..9 };
        for (skipped, end, expected) in [
            (&[][..], 5, "0-4"),
            (&[], 1, "0"),
            (&[], 0, "999999999"),
            (&[0], 9, "1-8"),
            (&[1, 2, 4], 9, "0:3:5-8"),
            (&[3, 9], 9, "0-2:4-8"),
        ] {
            let flag = counter.flag(skipped.iter().map(|it| *it..it + 1), end);
            assert_eq!(flag, format!("-debug-counter=c={expected}"));
        }
    }
}
