//! Finds the machine pass at which the versions part.

use super::backend::Dump;
use super::mir;
use super::timeline::{Method, Probe, Timeline};
use crate::bisection::Mark;
use crate::bugs::worse::measure::Counted;
use crate::bugs::worse::pair::{BETTER, WORSE, gap};
use crate::trouble::Result;

/// The machine passes of both versions, and the function after each.
pub struct Machine<'a> {
    timeline: Timeline,
    texts: [Vec<&'a str>; 2],
}

pub enum Evidence {
    /// The gap opens in this step.
    Opens(Timeline, usize),
    /// The gap needs no optional pass, and the code first differs after this step.
    Required(Timeline, usize),
    None,
}

impl<'a> Machine<'a> {
    pub fn new(dumps: &[Vec<Dump<'a>>; 2]) -> Self {
        let machine = |side: usize| dumps[side].iter().filter(|it| it.is_machine_code);
        let passes = [BETTER, WORSE].map(|side| machine(side).map(|it| it.stop.clone()).collect());
        let texts = [BETTER, WORSE].map(|side| machine(side).map(|it| it.text).collect());
        Self { timeline: Timeline::new(Method::Dumps, passes), texts }
    }

    pub fn search(&self, probe: Probe) -> Result<Evidence> {
        let measured = self.measured(probe);
        let by_dumps = |step| Evidence::Opens(self.timeline.clone(), step);
        // Spills always appear in the allocator, whichever pass has raised the pressure.
        if let Some(step) = measured.filter(|_| probe.pair.measure.counted != Counted::Spills) {
            return Ok(by_dumps(step));
        }
        let limits = Timeline { method: Method::Limits, ..self.timeline.clone() };
        let (ends, first) = (limits.ends(probe, 0)?, self.first_difference());
        let step = if ends == [Mark::Good, Mark::Bad] { limits.bisect(probe, 0)? } else { None };
        Ok(match (step, measured, first) {
            (Some(step), _, Some(first)) if first <= step => Evidence::Opens(limits, step),
            (_, Some(step), _) => by_dumps(step),
            // A pass after which the code is still the same only prepares for the one at fault.
            (_, _, Some(first)) if step.is_some() || ends[0] == Mark::Bad => {
                Evidence::Required(limits, first)
            }
            _ => Evidence::None,
        })
    }

    /// The first step after which the versions have other instructions, for good.
    pub fn first_difference(&self) -> Option<usize> {
        let (cuts, mut first) = (&self.timeline.cuts, None);
        for step in (1..cuts.len()).rev() {
            let texts = |step: usize| [BETTER, WORSE].map(|side| self.text(side, cuts[step][side]));
            let is_known = first.is_some() && texts(step) == texts(step + 1);
            if !is_known && mir::opcodes(texts(step)[BETTER]) == mir::opcodes(texts(step)[WORSE]) {
                break;
            }
            first = Some(step);
        }
        first
    }

    fn text(&self, side: usize, passes_run: usize) -> &'a str {
        passes_run.checked_sub(1).map_or("", |at| self.texts[side][at])
    }

    /// The step that opens the most of the gap for good, if MIR shows that gap at all.
    fn measured(&self, probe: Probe) -> Option<usize> {
        let counts = |side: usize| {
            // Most passes change nothing.
            let runs = self.texts[side].chunk_by(|one, other| one == other);
            let counts = runs
                .flat_map(|same| vec![mir::count(same[0], probe.pair.measure.counted); same.len()]);
            [Some(0)].into_iter().chain(counts).collect::<Option<Vec<_>>>()
        };
        let (better, worse) = (counts(BETTER)?, counts(WORSE)?);
        let gaps: Vec<_> =
            self.timeline.cuts.iter().map(|cut| worse[cut[WORSE]] - better[cut[BETTER]]).collect();
        (gaps.last()? * 2 >= gap(probe.levels)).then(|| widest_lasting_step(&gaps))?
    }
}

/// A gap that a later pass closes again is not the one that the output has.
fn widest_lasting_step(gaps: &[i64]) -> Option<usize> {
    let mut lasting = gaps.to_vec();
    for at in (1..lasting.len()).rev() {
        lasting[at - 1] = lasting[at - 1].min(lasting[at]).max(0);
    }
    (1..lasting.len()).rev().max_by_key(|at| lasting[*at] - lasting[at - 1])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_gap_that_closes_again_is_passed_over() {
        assert_eq!(super::widest_lasting_step(&[0, 9, 9, -2, 1, 4, 4]), Some(5));
        assert_eq!(super::widest_lasting_step(&[0, 3, 8, 3, 4]), Some(1));
    }
}
