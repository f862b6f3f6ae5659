//! Cuts a large module down to the function on which llc fails.
//!
//! llc stops a pipeline for all functions at once, so every snapshot costs a compile of the whole
//! module, and may meet another function's bug. It also takes seconds to read MIR
//! that has much debug info.

use interestingness::Format;
use ir::{Cleanup, Edit, Module, Space, Symbol};

use super::locate::{Location, Traced};
use super::snapshot::Timeline;
use crate::steps::isolate::running::compile::{Compile, FailingCompile};
use crate::trouble::Result;

/// Below this, a snapshot costs about as much as starting llc.
const LARGE_MODULE_BYTES: usize = 100_000;

/// Jobs with only the function of execution `failing` defined, smallest first.
pub fn jobs(whole: &Timeline, failing: usize) -> Result<Vec<Compile>> {
    let Timeline { executor, job, .. } = whole;
    let is_large = whole.is_llc_pipeline() && job.input.len() > LARGE_MODULE_BYTES;
    let Some(function) = whole.execution(failing).function().filter(|_| is_large) else {
        return Ok(Vec::new());
    };
    let text = match (Format::detect(&job.input), &executor.toolchain) {
        (Format::Text, _) => job.input.clone(),
        (Format::Bitcode, Some(toolchain)) => executor.cx.pool.to_text(toolchain, &job.input)?,
        _ => return Ok(Vec::new()),
    };
    let inputs = only(function, text).unwrap_or_default();
    Ok(inputs.into_iter().map(|input| Compile { compiler: job.compiler.clone(), input }).collect())
}

/// Without debug info, and with it.
fn only(function: &str, text: Vec<u8>) -> Option<Vec<Vec<u8>>> {
    let module = Module::read(text).ok()?;
    let kept = module.function(Symbol::unquoted(Space::Global, function.as_bytes()))?.symbol;
    let others = module.definitions().map(|function| function.symbol);
    let others = others.filter(|other| *other != kept && !module.needs_definition(*other));
    let edits: Vec<_> = others.map(Edit::Declare).chain([Edit::Sweep]).collect();
    let alone = module.apply(&edits, Cleanup::Minimal);
    let bare = alone.apply(&[Edit::StripDebugInfo(None), Edit::Sweep], Cleanup::Minimal);
    let mut inputs = vec![bare.print(), alone.print()];
    inputs.dedup();
    Some(inputs)
}

/// The timeline and failing execution of the first job that fails as the whole one does.
pub fn timeline<'a>(
    whole: &Timeline<'a>,
    failing: usize,
    stage: &FailingCompile,
    jobs: &'a [Compile],
) -> Result<Option<(Timeline<'a>, usize)>> {
    for job in jobs {
        let traced = Traced::record_with(whole.executor, job, whole.trace.manager, whole.hangs)?;
        if let Location::In(at) = traced.locate(stage, whole.executor.timeout)
            && traced.trace.executions[at].is_like(whole.execution(failing))
        {
            return Ok(Some((whole.of_similar(job, traced.trace), at)));
        }
    }
    Ok(None)
}

/// The execution of the whole module that matches `at`, counting back from where each fails.
pub fn counterpart(
    narrow: (&Timeline, usize),
    at: usize,
    whole: (&Timeline, usize),
) -> Option<usize> {
    let wanted = narrow.0.execution(at);
    let later = (at + 1..=narrow.1).filter(|at| narrow.0.execution(*at).is_like(wanted)).count();
    (0..=whole.1).rev().filter(|at| whole.0.execution(*at).is_like(wanted)).nth(later)
}
