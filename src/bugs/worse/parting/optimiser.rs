//! Runs the older opt's pipeline up to a point, and the newer one's from there.

use std::ops::Range;

use interestingness::{PassTree, Tool, triple_of, without_parameters};

use super::timeline::{Cut, Method, Stop, Timeline};
use crate::bugs::worse::compiler::{Compiler, Way};
use crate::bugs::worse::output::Output;
use crate::bugs::worse::pair::{BETTER, Pair, WORSE};
use crate::trouble::Result;

/// Spelled out, `internalize` has lost its list of what to keep, and would drop every kernel.
const NO_STEPS: [&str; 3] = ["verify", "print", "internalize"];

/// `None` if an opt cannot print its pipeline.
pub fn timeline(pair: &Pair, module: &[u8]) -> Result<Option<Timeline>> {
    // A target adds passes of its own.
    let sample =
        triple_of(module).map(|it| format!("target triple = \"{it}\"\n")).unwrap_or_default();
    let tree = |compiler: &Compiler| {
        let Some(opt) = compiler.stage(Tool::Opt).filter(|_| compiler.has_programs) else {
            return Ok(None);
        };
        let flags = ["-print-pipeline-passes".into()];
        let run = pair.running(Way::Program).runner.run(compiler, opt, sample.as_bytes(), &flags);
        // LLVM 16 to 19 print the pipeline even when they then fail to read it back.
        run.map(|it| String::from_utf8_lossy(&it.stdout).lines().next().and_then(PassTree::parse))
    };
    let Some(trees) = tree(&pair.compilers[BETTER])?.zip(tree(&pair.compilers[WORSE])?) else {
        return Ok(None);
    };
    let trees: [PassTree; 2] = trees.into();
    let passes = trees.each_ref().map(|tree| {
        let names = tree.passes().into_iter().map(without_parameters).enumerate();
        // Some releases print a class name for a pass that has no other, and cannot read it.
        let is_pass = |name: &str| {
            !is_analysis(name) && !NO_STEPS.contains(&name) && !name.contains(char::is_uppercase)
        };
        let stop = |(at, name): (usize, &str)| Stop {
            name: name.into(),
            display_name: name.into(),
            at,
            applies: None,
        };
        names.filter(|it| is_pass(it.1)).map(stop).collect()
    });
    Ok(Some(Timeline::new(Method::Optimiser(trees), passes)))
}

/// What one version's opt has made of `module` by `cut`.
pub fn prefix(
    timeline: &Timeline,
    trees: &[PassTree; 2],
    (pair, module): (&Pair, &[u8]),
    side: usize,
    cut: Cut,
) -> Result<Option<Output>> {
    let mut start = running(timeline, trees, pair, side, 0..cut[side]);
    start.stages.truncate(1);
    without_forks(pair).runner.output(&start, module, &[])
}

pub fn hand_over(
    timeline: &Timeline,
    trees: &[PassTree; 2],
    (pair, module): (&Pair, &[u8]),
    cut: Cut,
) -> Result<Option<i64>> {
    let Some(ir) = prefix(timeline, trees, (pair, module), pair.older(), cut)? else {
        return Ok(None);
    };
    let newer = 1 - pair.older();
    let rest = running(timeline, trees, pair, newer, cut[newer]..timeline.passes[newer].len());
    Ok(without_forks(pair)
        .runner
        .output(&rest, ir.text.as_bytes(), &[])?
        .and_then(|it| pair.level(&it)))
}

/// One version's compiler, with only these of its passes in opt.
fn running(
    timeline: &Timeline,
    trees: &[PassTree; 2],
    pair: &Pair,
    side: usize,
    passes: Range<usize>,
) -> Compiler {
    // Passes use what an earlier `require<globals-aa>` has computed, so each part keeps those.
    let all = trees[side].passes().into_iter().enumerate();
    let analyses = all.filter(|it| is_analysis(without_parameters(it.1))).map(|it| it.0);
    let kept: Vec<_> =
        timeline.passes[side][passes].iter().map(|it| it.at).chain(analyses).collect();
    let flag = format!("-passes=no-op-module,{}", trees[side].keeping(&kept));
    let mut compiler = pair.compilers[side].clone();
    compiler.stages.iter_mut().take(1).for_each(|opt| *opt = opt.with(flag.trim_end_matches(',')));
    compiler
}

/// Each pipeline would need a fork server of its own.
fn without_forks(pair: &Pair) -> Pair {
    pair.running(if pair.runner.way == Way::Fork { Way::Program } else { pair.runner.way })
}

fn is_analysis(name: &str) -> bool {
    ["require", "invalidate"].contains(&name)
}
