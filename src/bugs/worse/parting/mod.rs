//! The pass at which the versions part.
//!
//! A limit on one version's passes says nothing here, since unoptimised code is always worse. So
//! the pipelines are laid side by side (`timeline`), and searched for the step in which the gap
//! opens: in opt (`optimiser`), in llc's passes on IR (`backend`), and in those on MIR (`machine`).

mod backend;
mod cause;
mod effect;
mod machine;
mod mir;
mod optimiser;
mod timeline;

use interestingness::Tool;

use super::measure::Counted;
use super::output::Output;
use super::pair::{BETTER, Levels, Pair, WORSE, gap};
use crate::bisection::Mark;
use crate::case::Pass;
use crate::trouble::Result;
pub use cause::Cause;
use cause::Opening;
use effect::Effect;
use machine::{Evidence, Machine};
use timeline::{Method, Probe, Timeline};

#[derive(Clone)]
pub struct Parting {
    pub half: Tool,
    /// It opens at least half of the gap.
    pub culprit: Option<Pass>,
    /// An earlier pass of the worse version, without which the culprit does as well as before.
    pub trigger: Option<Pass>,
    pub cause: Cause,
    /// The IR that the culprit is given.
    pub before: Option<Vec<u8>>,
    pub notes: Vec<String>,
}

impl Parting {
    /// `earlier` is the cause in the case that this one comes from.
    pub fn find(pair: &Pair, module: &[u8], levels: Levels, earlier: &Cause) -> Result<Self> {
        if let Some((llc, module)) = pair.backend(module)? {
            let has_opt = pair.compilers[WORSE].stage(Tool::Opt).is_some();
            let own = if has_opt { llc.levels_on(&module)? } else { Some(levels) };
            if let Some(levels) = own.filter(|it| gap(*it) * 2 > gap(levels)) {
                return Self::in_backend(Probe { pair: &llc, module: &module, levels }, earlier);
            }
        }
        let Some(timeline) = optimiser::timeline(pair, module)? else {
            return Ok(Self::unknown(
                Tool::Opt,
                "one of the LLVMs has no opt that prints its pipeline",
            ));
        };
        let probe = Probe { pair, module, levels };
        if timeline.ends(probe, 0)? != [Mark::Good, Mark::Bad] {
            return Ok(Self::unknown(
                Tool::Opt,
                "the gap does not show when the pipelines are spelled out and handed over",
            ));
        }
        Self::by_bisection(timeline, probe, earlier)
    }

    fn in_backend(probe: Probe, earlier: &Cause) -> Result<Self> {
        let log = |side| backend::log((probe.pair, probe.module), side, "-print-after-all".into());
        let Some((better, worse)) = log(BETTER)?.zip(log(WORSE)?) else {
            return Ok(Self::unknown(Tool::Llc, "llc does not print the function after each pass"));
        };
        let dumps = [&better, &worse].map(|it| backend::dumps(it));
        let on_ir =
            Timeline::new(Method::BackendIr, dumps.each_ref().map(|it| backend::ir_passes(it)));
        let ends = on_ir.ends(probe, 0)?;
        if ends == [Mark::Good, Mark::Bad] {
            return Self::by_bisection(on_ir, probe, earlier);
        }
        let machine = Machine::new(&dumps);
        let mut parting = match machine.search(probe)? {
            Evidence::Opens(timeline, step) => {
                let first = machine.first_difference().filter(|it| *it < step);
                let first = first.and_then(|it| timeline.name(it)).map(|it| it.pass().pass);
                let mut parting = Self::at(&timeline, step, probe, Tool::Llc)?.0;
                parting.notes.extend(first.filter(|_| parting.culprit.is_some()).map(|it| {
                    format!("The instructions differ from `{it}` on, so the cause may lie before the culprit.")
                }));
                parting
            }
            Evidence::Required(..) if !is_in_instructions(probe)? => {
                Self::unknown(Tool::Llc, "the gap is in directives or comments")
            }
            Evidence::Required(timeline, step) => Self {
                culprit: timeline.name(step).map(|it| it.pass()),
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

    fn by_bisection(timeline: Timeline, probe: Probe, earlier: &Cause) -> Result<Self> {
        let half = if timeline.is_in_opt() { Tool::Opt } else { Tool::Llc };
        // The gap may open, close and open again. The pass that the reduction has kept comes first.
        let step = match earlier.likely_step(&timeline) {
            Some(it)
                if timeline.mark(probe, it - 1)? == Mark::Good
                    && timeline.mark(probe, it)? == Mark::Bad =>
            {
                Some(it)
            }
            _ => timeline.bisect(probe, 0)?,
        };
        let Some(step) = step else {
            return Ok(Self::unknown(
                half,
                "the older version's IR does not carry over where the gap opens",
            ));
        };
        let (parting, effect) = Self::at(&timeline, step, probe, half)?;
        // A pass that does harm, but leaves the measure alone, only keeps a later one from its work.
        if let (Method::Optimiser(trees), Effect::Harm) = (&timeline.method, effect) {
            let own = Timeline { method: Method::Prefixes(trees.clone()), ..timeline.clone() };
            if own.ends(probe, step)? == [Mark::Good, Mark::Bad]
                && let Some(later) = own.bisect(probe, step)?
                && let (later @ Self { culprit: Some(_), .. }, _) =
                    Self::at(&own, later, probe, half)?
            {
                return Ok(later.set_off_by(parting));
            }
        }
        Ok(parting)
    }

    fn set_off_by(mut self, trigger: Self) -> Self {
        self.notes.push(
            "The versions part earlier, at the trigger, so the change is likely to be there."
                .into(),
        );
        self.notes.extend(trigger.notes);
        self.cause.0.extend(trigger.cause.0);
        Self { trigger: trigger.culprit, ..self }
    }

    fn unknown(half: Tool, why: &str) -> Self {
        let notes = vec![format!("The evidence points at no single pass: {why}.")];
        Self { half, culprit: None, trigger: None, cause: Cause::default(), before: None, notes }
    }

    fn at(timeline: &Timeline, step: usize, probe: Probe, half: Tool) -> Result<(Self, Effect)> {
        let cuts = [timeline.cuts[step - 1], timeline.cuts[step]];
        let around = timeline.levels(probe, cuts[0])?.zip(timeline.levels(probe, cuts[1])?);
        let Some((stop, (before, after))) = timeline.name(step).zip(around) else {
            let why = "the pass at which the gap opens cannot be tried alone";
            return Ok((Self::unknown(half, why), Effect::Unknown));
        };
        let (culprit, opened, whole) = (stop.pass(), gap(after) - gap(before), gap(probe.levels));
        let opening =
            (opened >= probe.pair.least_gap).then(|| Opening::new(timeline.clone(), step));
        let cause = Cause(Vec::from_iter(opening));
        if opened * 2 < whole {
            let why = format!(
                "the gap of {whole} opens bit by bit, and by {opened} in `{}`",
                culprit.pass
            );
            return Ok((Self { cause, ..Self::unknown(half, &why) }, Effect::Unknown));
        }
        let (effect, note) = Effect::of(timeline, step, probe, [before, after])?;
        let before = timeline.ir_at(probe.pair, probe.module, cuts[0])?;
        Ok((
            Self { half, culprit: Some(culprit), trigger: None, cause, before, notes: vec![note] },
            effect,
        ))
    }
}

/// A pattern may also count lines that no pass has made.
fn is_in_instructions(Probe { pair, module, levels }: Probe) -> Result<bool> {
    if pair.measure.counted != Counted::Matches {
        return Ok(true);
    }
    let count = |output: &Output| {
        let mut code = output.function(&pair.function)?;
        code.lines.retain(|it| {
            it.starts_with('\t') && !it.trim_start().starts_with(['.', '#', ';', '/'])
        });
        Some(pair.measure.of(&code)? as i64 * pair.measure.sign)
    };
    let Ok(outputs) = pair.outputs(module)? else { return Ok(false) };
    let counts = count(&outputs[BETTER]).zip(count(&outputs[WORSE]));
    Ok(counts.is_some_and(|counts| gap(counts.into()) * 2 >= gap(levels)))
}
