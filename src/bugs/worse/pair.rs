//! One measure of one function, on the better LLVM and on the worse.

use interestingness::{Tool, Toolchain};
use ir::{Space, Symbol};

use super::compiler::{Compiler, Made, Runner, Way};
use super::measure::Measure;
use super::output::Output;
use crate::trouble::Result;

/// The places in every array of two.
pub const BETTER: usize = 0;
pub const WORSE: usize = 1;

/// Counts with the measure's sign, so that higher is worse.
pub type Levels = [i64; 2];

#[derive(Clone)]
pub struct Pair {
    pub compilers: [Compiler; 2],
    pub runner: Runner,
    pub function: String,
    pub measure: Measure,
    /// The gap that any smaller case must keep.
    pub least_gap: i64,
}

pub fn gap(levels: Levels) -> i64 {
    levels[WORSE] - levels[BETTER]
}

/// A third, and no gap of one if there was more: any two LLVMs differ by one somewhere.
pub fn least_gap(gap: i64) -> i64 {
    ((gap + 2) / 3).max(gap.min(2))
}

/// The side whose IR both can read.
pub fn older([better, worse]: [&Toolchain; 2]) -> usize {
    let major = |llvm: &Toolchain| llvm.major().unwrap_or(u32::MAX);
    if major(worse) < major(better) { WORSE } else { BETTER }
}

/// Short names that differ if the versions do.
pub fn names(llvms: [&Toolchain; 2]) -> [String; 2] {
    let [one, other] = llvms;
    match (one.major(), other.major(), one.version(), other.version()) {
        (Some(one), Some(other), ..) if one != other => [one, other].map(|it| format!("LLVM {it}")),
        (.., Some(one), Some(other)) if one != other => [one, other].map(|it| format!("LLVM {it}")),
        _ => ["the reference", "this build"].map(Into::into),
    }
}

impl Pair {
    pub fn llvms(&self) -> [&Toolchain; 2] {
        self.compilers.each_ref().map(|it| &it.llvm)
    }

    pub fn symbol(&self) -> Symbol {
        Symbol::unquoted(Space::Global, self.function.as_bytes())
    }

    pub fn older(&self) -> usize {
        older(self.llvms())
    }

    pub fn level(&self, output: &Output) -> Option<i64> {
        let count = self.measure.of(&output.function(&self.function)?)?;
        Some(i64::try_from(count).ok()? * self.measure.sign)
    }

    pub fn levels(&self, [better, worse]: &[Output; 2]) -> Option<Levels> {
        Some([self.level(better)?, self.level(worse)?])
    }

    pub fn outputs(&self, module: &[u8]) -> Made<[Output; 2]> {
        let compile = |side: usize| self.runner.compile(&self.compilers[side], module, &[]);
        Ok(Ok([established!(compile(BETTER)).0, established!(compile(WORSE)).0]))
    }

    pub fn levels_on(&self, module: &[u8]) -> Result<Option<Levels>> {
        Ok(self.outputs(module)?.ok().and_then(|it| self.levels(&it)))
    }

    /// With the cheapest way to run that gives `levels` on `module`, as the programs do.
    pub fn quickest(&self, module: &[u8], levels: Levels) -> Result<Self> {
        for way in [Way::Library, Way::Fork].into_iter().filter(|_| !self.runner.cx.is_remote) {
            let quick = self.running(way);
            if quick.levels_on(module)? == Some(levels) {
                return Ok(quick);
            }
        }
        Ok(self.clone())
    }

    pub fn running(&self, way: Way) -> Self {
        Self { runner: Runner { way, ..self.runner.clone() }, ..self.clone() }
    }

    /// llc alone, with its input: what the older opt makes of `module`, if opt runs.
    pub fn backend(&self, module: &[u8]) -> Result<Option<(Self, Vec<u8>)>> {
        let only =
            |compiler: &Compiler, tool| Some(compiler.with_stages([compiler.stage(tool)?.clone()]));
        let [Some(better), Some(worse)] = self.compilers.each_ref().map(|it| only(it, Tool::Llc))
        else {
            return Ok(None);
        };
        let input = match only(&self.compilers[self.older()], Tool::Opt) {
            Some(opt) => self.runner.output(&opt, module, &[])?.map(|it| it.text.into_bytes()),
            None => Some(module.to_vec()),
        };
        Ok(input.map(|input| (Self { compilers: [better, worse], ..self.clone() }, input)))
    }
}
