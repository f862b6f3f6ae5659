//! The step at which the versions part, as something to ask of a smaller module.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::timeline::{Probe, Timeline};
use crate::bugs::worse::pair::{Levels, Pair, gap};
use crate::trouble::Result;

/// The culprit's step, and the trigger's if there is one. It is empty if no pass has enough of the gap.
#[derive(Clone, Default)]
pub struct Cause(pub Vec<Opening>);

#[derive(Clone)]
pub struct Opening {
    timeline: Arc<Timeline>,
    /// The runs of the pass that may do, as opt gets to simpler code in an earlier one.
    steps: Vec<usize>,
    /// The place among them of the one that held last.
    likeliest: Arc<AtomicUsize>,
}

impl Cause {
    /// The step at which the versions were last seen to part, if `timeline` has that pass there too.
    pub fn likely_step(&self, timeline: &Timeline) -> Option<usize> {
        let own = self.0.last().filter(|it| it.timeline.cuts == timeline.cuts)?;
        let step = own.steps[own.likeliest.load(Relaxed)];
        (own.timeline.name(step)?.name == timeline.name(step)?.name).then_some(step)
    }

    /// What the older opt has made of `module` where the versions part, if they part in opt.
    pub fn optimised_input(&self, pair: &Pair, module: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(Opening { timeline, steps, .. }) =
            self.0.last().filter(|it| it.timeline.is_in_opt())
        else {
            return Ok(None);
        };
        timeline.ir_at(pair, module, timeline.cuts[steps[0] - 1])
    }

    /// `module` has `levels`.
    pub fn holds(&self, pair: &Pair, module: &[u8], levels: Levels) -> Result<bool> {
        self.0.iter().try_fold(true, |all, it| Ok(all && it.holds(pair, module, levels)?))
    }
}

impl Opening {
    pub fn new(timeline: Timeline, step: usize) -> Self {
        let name = |step: usize| timeline.name(step).map(|it| &it.name);
        let first = if timeline.is_in_opt() { 1 } else { step };
        let steps = (first..=step).rev().filter(|it| name(*it) == name(step)).collect();
        Self { timeline: timeline.into(), steps, likeliest: Arc::default() }
    }

    /// Whether the pass opens the least gap.
    fn holds(&self, pair: &Pair, module: &[u8], levels: Levels) -> Result<bool> {
        if !self.timeline.is_in_opt() && pair.compilers.iter().any(|it| it.stages.len() > 1) {
            let Some((llc, module)) = pair.backend(module)? else { return Ok(false) };
            return llc.levels_on(&module)?.map_or(Ok(false), |it| self.holds(&llc, &module, it));
        }
        let (probe, likeliest) = (Probe { pair, module, levels }, self.likeliest.load(Relaxed));
        let opened = |step: usize| {
            self.timeline.levels(probe, self.timeline.cuts[step]).map(|it| it.map(gap))
        };
        for at in [likeliest].into_iter().chain((0..self.steps.len()).filter(|at| *at != likeliest))
        {
            let step = self.steps[at];
            let Some(after) = opened(step)?.filter(|it| *it >= pair.least_gap) else {
                // What has not opened by the last run has not opened by an earlier one.
                if at == 0 { break } else { continue }
            };
            if opened(step - 1)?.is_some_and(|before| after - before >= pair.least_gap) {
                self.likeliest.store(at, Relaxed);
                return Ok(true);
            }
        }
        Ok(false)
    }
}
