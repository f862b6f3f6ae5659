//! The passes of both versions side by side, and the gap at each point of them.

use imara_diff::{Algorithm, Diff, InternedInput};
use interestingness::PassTree;

use super::{backend, optimiser};
use crate::bisection::Mark;
use crate::bisection::range::{Edge, first_bad};
use crate::bugs::worse::pair::{BETTER, Levels, Pair, WORSE, gap};
use crate::case::Pass;
use crate::trouble::Result;

/// How many of its passes each version has run.
pub type Cut = [usize; 2];

#[derive(Clone, Debug)]
pub struct Stop {
    pub name: String,
    pub display_name: String,
    /// Its place in opt's pipeline, or among llc's passes of this name.
    pub at: usize,
    /// An earlier pass whose work shows only after this one.
    pub applies: Option<Box<Stop>>,
}

#[derive(Clone)]
pub enum Method {
    /// The older opt runs up to a cut, and the newer from there.
    Optimiser([PassTree; 2]),
    /// The IR of each version's own opt is measured at the cut.
    Prefixes([PassTree; 2]),
    /// The older llc runs up to a cut, and the newer from there, while they work on IR.
    BackendIr,
    /// The MIR of each version is measured at the cut.
    Dumps,
    /// Each version skips its optional passes after the cut.
    Limits,
}

#[derive(Clone)]
pub struct Timeline {
    pub method: Method,
    pub passes: [Vec<Stop>; 2],
    /// Step `n` leads to cut `n`, by one pass of either version or of both.
    pub cuts: Vec<Cut>,
}

/// A module, and its levels at the end of the whole pipelines.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub pair: &'a Pair,
    pub module: &'a [u8],
    pub levels: Levels,
}

impl Stop {
    pub fn pass(&self) -> Pass {
        let Self { name, display_name, .. } = self.applies.as_deref().unwrap_or(self).clone();
        // Up to LLVM 15 all selectors go by AMDGPU's name.
        let is_borrowed = name == "amdgpu-isel" && !display_name.contains("AMDGPU");
        let name = if is_borrowed || name.is_empty() { display_name.clone() } else { name };
        let mut pass =
            Pass { pass: name, display_name, function: None, symbol: None, number: None };
        pass.name_selector();
        pass
    }
}

impl Timeline {
    pub fn new(method: Method, passes: [Vec<Stop>; 2]) -> Self {
        let cuts =
            aligned(passes.each_ref().map(|all| all.iter().map(|it| &*it.display_name).collect()));
        Self { method, passes, cuts }
    }

    pub fn hands_over(&self) -> bool {
        matches!(self.method, Method::Optimiser(_) | Method::BackendIr)
    }

    pub fn is_in_opt(&self) -> bool {
        matches!(self.method, Method::Optimiser(_) | Method::Prefixes(_))
    }

    /// The last pass that a version has run at `cut`.
    pub fn last(&self, side: usize, cut: Cut) -> Option<&Stop> {
        self.passes[side].get(cut[side].checked_sub(1)?)
    }

    /// The pass that a version runs in `step`.
    pub fn pass(&self, side: usize, step: usize) -> Option<&Stop> {
        self.last(side, self.cuts[step])
            .filter(|_| self.cuts[step - 1][side] < self.cuts[step][side])
    }

    pub fn name(&self, step: usize) -> Option<&Stop> {
        self.pass(WORSE, step).or(self.pass(BETTER, step))
    }

    /// Their gap is what has opened by `cut`. `None` if that cannot be tried.
    pub fn levels(&self, probe: Probe, cut: Cut) -> Result<Option<Levels>> {
        let (Probe { pair, module, mut levels }, older) = (probe, probe.pair.older());
        for side in if self.hands_over() { older..=older } else { BETTER..=WORSE } {
            let level = match &self.method {
                Method::Optimiser(trees) => optimiser::hand_over(self, trees, (pair, module), cut)?,
                Method::Prefixes(trees) => {
                    let ir = optimiser::prefix(self, trees, (pair, module), side, cut)?;
                    ir.and_then(|it| pair.level(&it))
                }
                Method::BackendIr => backend::hand_over(self, (pair, module), cut)?,
                Method::Dumps | Method::Limits => {
                    backend::level_at(self, (pair, module), side, cut)?
                }
            };
            let Some(level) = level else { return Ok(None) };
            levels[side] = level;
        }
        Ok(Some(levels))
    }

    /// What the pass after `cut` is given: the older version's IR, where that is handed over.
    pub fn ir_at(&self, pair: &Pair, module: &[u8], cut: Cut) -> Result<Option<Vec<u8>>> {
        match &self.method {
            Method::Optimiser(trees) => {
                let ir = optimiser::prefix(self, trees, (pair, module), pair.older(), cut)?;
                Ok(ir.map(|it| it.text.into_bytes()))
            }
            Method::Prefixes(trees) => {
                let ir = optimiser::prefix(self, trees, (pair, module), WORSE, cut)?;
                Ok(ir.map(|it| it.text.into_bytes()))
            }
            Method::BackendIr => backend::ir_at(self, (pair, module), cut),
            Method::Dumps | Method::Limits => Ok(None),
        }
    }

    /// Whether half of the gap has opened by the end of `step`.
    pub fn mark(&self, probe: Probe, step: usize) -> Result<Mark> {
        Ok(match self.levels(probe, self.cuts[step])? {
            Some(levels) if gap(levels) * 2 >= gap(probe.levels) => Mark::Bad,
            Some(_) => Mark::Good,
            None => Mark::Skip,
        })
    }

    /// The marks after step `from` and after the last.
    pub fn ends(&self, probe: Probe, from: usize) -> Result<[Mark; 2]> {
        Ok([self.mark(probe, from)?, self.mark(probe, self.cuts.len() - 1)?])
    }

    /// A step in which half of the gap is reached, given that the ends are good and bad.
    pub fn bisect(&self, probe: Probe, from: usize) -> Result<Option<usize>> {
        // The gap may open and close again, and the answer should not depend on the number of jobs.
        let edge =
            first_bad(1, self.cuts.len() - 1 - from, true, |at| self.mark(probe, from + at))?;
        Ok(if let Edge::At(at @ 1..) = edge { Some(from + at) } else { None })
    }
}

fn aligned([better, worse]: [Vec<&str>; 2]) -> Vec<Cut> {
    let mut input = InternedInput::<&str>::default();
    input.update_before(better.iter().copied());
    input.update_after(worse.iter().copied());
    let diff = Diff::compute(Algorithm::MyersMinimal, &input);
    let (mut cuts, mut cut) = (vec![[0, 0]], [0, 0]);
    while cut != [better.len(), worse.len()] {
        let is_own = |side: usize, at: usize| match side {
            BETTER => at < better.len() && diff.is_removed(at as u32),
            _ => at < worse.len() && diff.is_added(at as u32),
        };
        let is_alone = |side: usize| is_own(side, cut[side]) && !is_own(side, cut[side] + 1);
        // One pass in the place of another is most often the same under a new name.
        match [BETTER, WORSE].into_iter().find(|side| is_own(*side, cut[*side])) {
            Some(side) if !(is_alone(BETTER) && is_alone(WORSE)) => cut[side] += 1,
            _ => cut = cut.map(|it| it + 1),
        }
        cuts.push(cut);
    }
    cuts
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_step_runs_one_pass_in_either_version_or_in_both() {
        let cuts = |better: &str, worse: &str| {
            super::aligned([better, worse].map(|it| it.split_whitespace().collect()))
        };
        assert_eq!(cuts("a b c", "a c d"), [[0, 0], [1, 1], [2, 1], [3, 2], [3, 3]]);
        assert_eq!(cuts("a old c", "a new c"), [[0, 0], [1, 1], [2, 2], [3, 3]]);
        assert_eq!(cuts("", "a"), [[0, 0], [0, 1]]);
    }
}
