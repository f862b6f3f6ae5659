//! Whether the worse version's pass does harm, or fails to do good.

use super::timeline::{Method, Probe, Timeline};
use crate::bugs::worse::pair::{BETTER, Levels, WORSE, names};
use crate::trouble::Result;

#[derive(Clone, Copy)]
pub enum Effect {
    Harm,
    LostGood,
    Unknown,
}

impl Effect {
    /// Also says so, with the levels on both sides of `step` as the evidence.
    pub fn of(
        timeline: &Timeline,
        step: usize,
        probe: Probe,
        [before, after]: [Levels; 2],
    ) -> Result<(Self, String)> {
        let (pair, older) = (probe.pair, probe.pair.older());
        let runs = [BETTER, WORSE].map(|side| timeline.pass(side, step).is_some());
        let does_harm = match runs {
            [true, true] if timeline.hands_over() => {
                let mut skipping = timeline.cuts[step];
                skipping[older] = timeline.cuts[step - 1][older];
                timeline
                    .levels(probe, skipping)?
                    .map(|it| it[older] * 2 < before[older] + after[older])
            }
            [true, true] => Some(after[WORSE] - before[WORSE] > before[BETTER] - after[BETTER]),
            [_, worse_runs_it] => Some(worse_runs_it),
        };
        let effect =
            does_harm.map_or(Self::Unknown, |it| if it { Self::Harm } else { Self::LostGood });

        let (names, noun) = (names(pair.llvms()), pair.measure.noun());
        let ([better, worse], [from, to]) = (&names, [before, after].map(|it| it.map(i64::abs)));
        let pass = timeline.name(step).map(|it| it.pass().pass).unwrap_or_default();
        let lacks = if older == BETTER { "no longer does" } else { "does not do" };
        let verdict = match (effect, runs) {
            (_, [false, _]) => format!("Only {worse} runs `{pass}` here, and it does harm."),
            (_, [_, false]) => format!("Only {better} runs `{pass}` here, and it does good."),
            (Self::Harm, _) => format!("On {worse}, `{pass}` does harm."),
            (Self::LostGood, _) => {
                format!("On {worse}, `{pass}` {lacks} the good that it does on {better}.")
            }
            (Self::Unknown, _) => format!("The versions part at `{pass}`."),
        };
        let each = format!(
            "from {} to {} on {better}, and from {} to {} on {worse}",
            from[BETTER], to[BETTER], from[WORSE], to[WORSE]
        );
        let evidence = match timeline.method {
            Method::Dumps if step == 1 => {
                format!(
                    "In its MIR, the {noun} come to {} on {better} and {} on {worse}.",
                    to[BETTER], to[WORSE]
                )
            }
            Method::Dumps => format!("In MIR, it takes the {noun} {each}."),
            Method::Prefixes(_) => format!("In IR, it takes the {noun} {each}."),
            Method::Limits => {
                format!("With later optional passes off, it takes the {noun} {each}.")
            }
            Method::Optimiser(_) | Method::BackendIr => format!(
                "The {noun} come to {} if {} takes over from {} just before it, and to {} just after it.",
                from[older],
                names[1 - older],
                names[older],
                to[older]
            ),
        };
        Ok((effect, format!("{verdict} {evidence}")))
    }
}
