//! Finds the units that have to be optimised for the program to misbehave.

use std::sync::Arc;
use std::time::Duration;

use interestingness::{Failure, Oracle, Run, Strictness};

use super::relinker::Relinker;
use crate::bisection::{Mark, range};
use crate::bugs::wrong_code::build::{Executable, Made, Runner};
use crate::bugs::wrong_code::expected::Expected;
use crate::case::{
    Built, Established, NoBug, NoReference, Substitutes, Unit, how_to_rebuild, reference_run,
    relative, shell_command,
};
use crate::trouble::{Explain, Result};

/// Beyond this many files that only fail together, chance is the likelier cause.
const MOST_UNITS: usize = 4;
const MOST_NAMES: usize = 8;
/// How often each side must do the same.
const REPEATS: usize = 3;

pub struct BadObjects {
    pub relinker: Arc<Relinker>,
    pub units: Vec<usize>,
    pub expected: Expected,
    pub actual: Run,
    pub failure: Failure,
    /// The unoptimised object of each unit that the build optimises.
    unoptimised: Substitutes,
}

impl BadObjects {
    /// `builder` is the name of the user's build command.
    pub fn establish(relinker: Arc<Relinker>, builder: &str) -> Established<Self> {
        let cx = &relinker.cx;
        let (built, program) = (&relinker.built, relinker.program.display());
        let units: Vec<_> =
            built.link.units().into_iter().filter(|it| built.units[*it].is_optimised()).collect();
        let unseen = untried(built, builder);
        if units.is_empty() {
            let advice = "set CC and CXX to clang, and build with -O1 or more";
            let reason = unseen.as_deref().unwrap_or(advice);
            answer!(Unproved, "no object of {program} is optimised by clang or rustc: {reason}");
        }
        cx.note(format_args!("compiling {} files again without optimisation", units.len()));
        let unoptimised = relinker.recompile(&units, |unit| built.units[unit].unoptimising())?;
        let unoptimised = unoptimised.context("cannot build the program without optimisation")?;
        let expected = established!(reference(&relinker, &unoptimised));
        let (oracle, limit) =
            (Oracle::Behaviour(expected.behaviour().clone()), expected.time_limit(&Runner::Native));
        let relinked =
            relinker.link(&Substitutes::new(), &[])?.context("cannot repeat the link")?;
        let actual = relinker.test(&relinked.command, limit)?;
        let Some(failure) = oracle.failure_in(&actual) else {
            let own = shell_command(&relinker.test, &std::path::absolute(&relinker.program)?);
            if oracle.is_shown_by(&relinker.test(&own, limit)?) {
                answer!(
                    Unproved,
                    "{program} misbehaves, but not once it is linked again from the same objects: \
                     either it is flaky, or it depends on where it lies"
                );
            }
            let ending = &expected.behaviour().ending;
            let same =
                format!("{program} behaves the same with and without optimisation ({ending})");
            let said = relinker.test(&relinker.link(&unoptimised, &[])??.command, limit)?.stderr;
            let is_unread = said != actual.stderr || actual.stdout.is_empty() && !said.is_empty();
            let unread = "what it prints on stderr was not compared; try --run '{} 2>&1'";
            match unseen.or(is_unread.then(|| unread.into())) {
                Some(unseen) => answer!(Unproved, "{same}, but {unseen}"),
                None => answer!(DoesNotFail, "{same}"),
            }
        };
        cx.note(failure.summary());
        let failure = expected.failure_in(&actual).unwrap_or(failure);
        let mut bad = Self { relinker, units, expected, actual, failure, unoptimised };
        established!(bad.require_steady());
        let judge = |units: &[usize]| bad.mark_with(&bad.substitutes(units));
        // Tests take turns, so a second probe at once would only wait.
        let needed = range::needed(1, &bad.units, MOST_UNITS, judge)?;
        bad.units = needed.items;
        established!(bad.require_steady());
        Ok(Ok(bad))
    }

    /// Output that has changed since the first runs, as a time may, makes every build look bad.
    pub fn require_same_reference(&self) -> Established<()> {
        let program = self.relinker.link(&self.unoptimised, &[])??;
        let run = self.relinker.test(&program.command, self.expected_time())?;
        let failure = Oracle::Behaviour(self.expected.behaviour().clone()).failure_in(&run);
        Ok(failure.map_or(Ok(()), |it| Err(varies(&it.message.unwrap_or_default()))))
    }

    fn require_steady(&self) -> Established<()> {
        for _ in 1..REPEATS {
            established!(self.require_same_reference());
            if self.mark_with(&self.substitutes(&self.units))? != Mark::Bad {
                answer!(
                    Unproved,
                    "the optimised program misbehaves only some of the time, so builds cannot be \
                     compared. Have --run repeat the test until it fails, and try the sanitizers"
                );
            }
        }
        Ok(Ok(()))
    }

    pub fn mark_with(&self, substitutes: &Substitutes) -> Result<Mark> {
        self.mark(self.relinker.link(substitutes, &[]))
    }

    /// The unoptimised objects of all units but these.
    pub fn substitutes(&self, optimised: &[usize]) -> Substitutes {
        let mut unoptimised = self.unoptimised.clone();
        unoptimised.retain(|unit, _| !optimised.contains(unit));
        unoptimised
    }

    /// After this, the test is taken never to end.
    pub fn expected_time(&self) -> Duration {
        self.expected.time_limit(&Runner::Native)
    }

    /// Tests a program, if it could be built.
    pub fn mark(&self, program: Made<Executable>) -> Result<Mark> {
        let Ok(program) = program? else { return Ok(Mark::Skip) };
        let run = self.relinker.test(&program.command, self.expected_time())?;
        let oracle = Oracle::Behaviour(self.expected.behaviour().clone());
        Ok(Mark::of(&oracle.judge(&run, Strictness::SameBuild)))
    }
}

/// Names the optimised code that no unoptimised object stands in for, if there is any.
fn untried(built: &Built, builder: &str) -> Option<String> {
    let apart = built.unlinked.iter().map(|it| &built.units[*it]).filter(|it| it.is_optimised());
    let names: Vec<_> = apart.map(Unit::name).collect();
    if let Some(path) = built.link.stale.first() {
        let (path, advice) = (relative(path).display(), how_to_rebuild(builder));
        return Some(format!("{path} was not compiled in this build; {advice}"));
    }
    let more = names.len().saturating_sub(MOST_NAMES);
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    (!names.is_empty()).then(|| {
        format!(
            "the optimised code of {}{more} was not tried, as the program's own link does not read \
             it. If it is in a shared library, a plugin or a partial link, link its objects into \
             the program. If the test does not use it, build only the program",
            names[..names.len().min(MOST_NAMES)].join(", ")
        )
    })
}

fn varies(how: &str) -> NoBug {
    NoBug::Unproved(format!(
        "two runs of the same unoptimised program differ: {how}. Have --run filter out times, \
         addresses and whatever else changes"
    ))
}

fn reference(relinker: &Relinker, unoptimised: &Substitutes) -> Established<Expected> {
    let program = relinker
        .link(unoptimised, &[])?
        .context("cannot build the program without optimisation")?;
    match reference_run(REPEATS, || relinker.test(&program.command, relinker.cx.timeout()))? {
        Ok(run) => Ok(Ok(Expected::observed(&run, "it is one file of a larger program".into()))),
        Err(NoReference::Flawed(flaw)) => {
            answer!(Unproved, "there is no reference, since without optimisation the test {flaw}")
        }
        Err(NoReference::Varies(how)) => Ok(Err(varies(&how))),
    }
}
