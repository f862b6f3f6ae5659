//! The pass at which the versions part.
//!
//! A limit on one version's passes says nothing here, since unoptimised code is always worse. So
//! the pipelines are laid side by side (`timeline`), and searched for the step in which the gap
//! opens: in opt (`optimiser`), in llc's passes on IR (`backend`), and in those on MIR (`machine`).

mod backend;
mod cause;
mod machine;
mod mir;
mod optimiser;
mod timeline;

use interestingness::Tool;

use super::pair::{BETTER, Levels, Pair, WORSE, gap, names};
use crate::bisection::Mark;
use crate::case::Pass;
use crate::trouble::Result;
pub use cause::Cause;
use machine::{Evidence, Machine};
use timeline::{Method, Probe, Stop, Timeline};

#[derive(Clone)]
pub struct Parting {
    pub half: Tool,
    /// It opens at least half of the gap.
    pub culprit: Option<Pass>,
    pub cause: Option<Cause>,
    /// The older version's IR before the culprit.
    pub before: Option<Vec<u8>>,
    pub notes: Vec<String>,
}

impl Parting {
    pub fn find(pair: &Pair, module: &[u8], levels: Levels) -> Result<Self> {
        if let Some((llc, module)) = pair.backend(module)? {
            let has_opt = pair.compilers[WORSE].stage(Tool::Opt).is_some();
            let own = if has_opt { llc.levels_on(&module)? } else { Some(levels) };
            if let Some(levels) = own.filter(|it| gap(*it) * 2 > gap(levels)) {
                return Self::in_backend(Probe { pair: &llc, module: &module, levels });
            }
        }
        let Some(timeline) = optimiser::timeline(pair, module)? else {
            return Ok(Self::unknown(
                Tool::Opt,
                "one of the LLVMs has no opt that prints its pipeline",
            ));
        };
        let probe = Probe { pair, module, levels };
        if timeline.ends(probe)? != [Mark::Good, Mark::Bad] {
            return Ok(Self::unknown(
                Tool::Opt,
                "the gap does not show when the pipelines are spelled out and handed over",
            ));
        }
        Self::by_bisection(timeline, probe, Tool::Opt)
    }

    fn in_backend(probe: Probe) -> Result<Self> {
        let log = |side| backend::log((probe.pair, probe.module), side, "-print-after-all".into());
        let Some((better, worse)) = log(BETTER)?.zip(log(WORSE)?) else {
            return Ok(Self::unknown(Tool::Llc, "llc does not print the function after each pass"));
        };
        let dumps = [&better, &worse].map(|it| backend::dumps(it));
        let on_ir =
            Timeline::new(Method::BackendIr, dumps.each_ref().map(|it| backend::ir_passes(it)));
        let ends = on_ir.ends(probe)?;
        if ends == [Mark::Good, Mark::Bad] {
            return Self::by_bisection(on_ir, probe, Tool::Llc);
        }
        let machine = Machine::new(&dumps);
        let mut parting = match machine.search(probe)? {
            Evidence::Opens(timeline, step) => {
                let earlier = machine.first_difference().filter(|it| *it < step);
                let earlier = earlier.and_then(|it| timeline.name(it)).map(|it| pass(it).pass);
                let mut parting = Self::at(timeline, step, probe, Tool::Llc)?;
                parting.notes.extend(earlier.filter(|_| parting.culprit.is_some()).map(|it| {
                    format!("The instructions differ from `{it}` on, so the cause may lie before the culprit.")
                }));
                parting
            }
            Evidence::Required(timeline, step) => Self {
                culprit: timeline.name(step).map(pass),
                notes: vec!["No optional pass opens the gap. This is the pass from which on the instructions differ.".into()],
                ..Self::unknown(Tool::Llc, "")
            },
            Evidence::None => Self::unknown(Tool::Llc, "the gap shows neither in MIR nor as passes are switched off"),
        };
        if ends[1] != Mark::Good {
            parting.notes.push(
                "llc's passes on IR could not be ruled out, as their result does not carry over."
                    .into(),
            );
        }
        Ok(parting)
    }

    fn by_bisection(timeline: Timeline, probe: Probe, half: Tool) -> Result<Self> {
        match timeline.bisect(probe)? {
            Some(step) => Self::at(timeline, step, probe, half),
            None => Ok(Self::unknown(
                half,
                "the older version's IR does not carry over where the gap opens",
            )),
        }
    }

    fn unknown(half: Tool, why: &str) -> Self {
        let notes = vec![format!("The evidence points at no single pass: {why}.")];
        Self { half, culprit: None, cause: None, before: None, notes }
    }

    fn at(timeline: Timeline, step: usize, probe: Probe, half: Tool) -> Result<Self> {
        let cuts = [timeline.cuts[step - 1], timeline.cuts[step]];
        let around = timeline.levels(probe, cuts[0])?.zip(timeline.levels(probe, cuts[1])?);
        let Some((stop, (before, after))) = timeline.name(step).zip(around) else {
            return Ok(Self::unknown(
                half,
                "the pass at which the gap opens cannot be tried alone",
            ));
        };
        let (culprit, opened, whole) = (pass(stop), gap(after) - gap(before), gap(probe.levels));
        let parting = if opened * 2 < whole {
            let why = format!(
                "the gap of {whole} opens bit by bit, and by {opened} in `{}`",
                culprit.pass
            );
            Self::unknown(half, &why)
        } else {
            let notes = vec![explained(&timeline, step, probe, [before, after])?];
            Self {
                half,
                culprit: Some(culprit),
                cause: None,
                before: timeline.ir_at(probe, cuts[0])?,
                notes,
            }
        };
        Ok(Self {
            cause: (opened >= probe.pair.least_gap).then(|| Cause::new(timeline, step)),
            ..parting
        })
    }
}

fn pass(stop: &Stop) -> Pass {
    let Stop { name, display_name, .. } = stop.clone();
    // Up to LLVM 15 all selectors go by AMDGPU's name.
    let name = match &*name {
        "amdgpu-isel" if !display_name.contains("AMDGPU") => display_name.clone(),
        "" => display_name.clone(),
        _ => name,
    };
    let mut pass = Pass { pass: name, display_name, function: None, symbol: None, number: None };
    pass.name_selector();
    pass
}

/// Says whether the worse version's pass does harm, or fails to do good.
fn explained(
    timeline: &Timeline,
    step: usize,
    probe: Probe,
    [before, after]: [Levels; 2],
) -> Result<String> {
    let (pair, older) = (probe.pair, probe.pair.older());
    let (names, noun) = (names(pair.llvms()), pair.measure.noun());
    let ([better, worse], [from, to]) = (&names, [before, after].map(|it| it.map(i64::abs)));
    let does_harm = if timeline.hands_over() {
        let mut skipping = timeline.cuts[step];
        skipping[older] = timeline.cuts[step - 1][older];
        timeline.levels(probe, skipping)?.map(|it| it[older] * 2 < before[older] + after[older])
    } else {
        Some(after[WORSE] - before[WORSE] > before[BETTER] - after[BETTER])
    };
    let lacks = if older == BETTER { "no longer does" } else { "does not do" };
    let effect = match (timeline.pass(BETTER, step), timeline.pass(WORSE, step), does_harm) {
        (None, ..) => format!("Only {worse} runs this pass here, and it does harm."),
        (_, None, _) => format!("Only {better} runs this pass here, and it does good."),
        (.., Some(true)) => format!("On {worse} this pass does harm."),
        (.., Some(false)) => {
            format!("On {worse} this pass {lacks} the good that it does on {better}.")
        }
        (.., None) => "The versions part at this pass.".into(),
    };
    let each = format!(
        "from {} to {} on {better}, and from {} to {} on {worse}",
        from[BETTER], to[BETTER], from[WORSE], to[WORSE]
    );
    Ok(match timeline.method {
        Method::Dumps => format!("{effect} In MIR it takes the {noun} {each}."),
        Method::Limits => {
            format!("{effect} With later optional passes off, it takes the {noun} {each}.")
        }
        Method::Optimiser(_) | Method::BackendIr => format!(
            "{effect} The {noun} come to {} if {} takes over from {} just before it, and to {} just after it.",
            from[older],
            names[1 - older],
            names[older],
            to[older]
        ),
    })
}
