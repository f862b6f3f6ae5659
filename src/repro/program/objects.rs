//! Finds the units that have to be optimised for the program to misbehave.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use interestingness::{Behaviour, Failure, Oracle, Run, Strictness};

use super::link::Substitutes;
use super::observe::how_to_rebuild;
use super::relinker::Relinker;
use super::unit::relative;
use crate::bisection::Mark;
use crate::bisection::range;
use crate::bugs::wrong_code::{
    Executable, Expected, Runner, Unbuilt, flaw_of_reference, shell_command,
};
use crate::case::DoesNotFail;
use crate::cli::Console;

/// Beyond this many files that only fail together, chance is the likelier cause.
const MOST_UNITS: usize = 4;
/// How often each side must do the same.
const REPEATS: usize = 3;

pub struct BadObjects<'a> {
    pub relinker: &'a Relinker<'a>,
    pub units: Vec<usize>,
    pub expected: Expected,
    pub actual: Run,
    pub failure: Failure,
    /// The unoptimised object of each unit that the build optimises.
    unoptimised: Substitutes,
}

impl<'a> BadObjects<'a> {
    /// `builder` is the name of the user's build command.
    pub fn establish(
        relinker: &'a Relinker<'a>,
        builder: &str,
        timeout: Duration,
        console: Console,
    ) -> Result<Self> {
        let (built, program) = (&relinker.built, relinker.program.display());
        let units: Vec<_> =
            built.link.units().into_iter().filter(|it| built.units[*it].is_optimised()).collect();
        let unseen = built.link.stale.first().map(|path| {
            format!(
                "{} was not compiled in this build; {}",
                relative(path).display(),
                how_to_rebuild(builder)
            )
        });
        if units.is_empty() {
            let reason =
                unseen.unwrap_or("set CC and CXX to clang, and build with -O1 or more".into());
            bail!("clang and rustc optimised no part of {program}: {reason}");
        }
        console.note(format_args!("compiling {} files again without optimisation", units.len()));
        let unoptimised = relinker.recompile(&units, |unit| built.units[unit].unoptimising());
        let unoptimised = unoptimised.context("cannot build the program without optimisation")?;
        let expected = reference(relinker, &unoptimised, timeout)?;
        let (oracle, limit) =
            (Oracle::Behaviour(expected.behaviour().clone()), expected.time_limit(&Runner::Native));
        let actual =
            relinker.try_with(&Substitutes::new(), limit).context("cannot repeat the link")?;
        let Some(failure) = oracle.failure_in(&actual) else {
            let own = shell_command(relinker.test, &std::path::absolute(relinker.program)?);
            ensure!(
                !oracle.is_shown_by(&relinker.test(&own, limit)?),
                "{program} misbehaves, but not once it is linked again from the same objects: \
                 either it is flaky, or it depends on where it lies"
            );
            let ending = &expected.behaviour().ending;
            let same =
                format!("{program} behaves the same with and without optimisation ({ending})");
            match unseen {
                Some(unseen) => bail!("{same}, but {unseen}"),
                None => bail!(DoesNotFail(format!(
                    "{same}. Its shared libraries were left as they are"
                ))),
            }
        };
        console.note(failure.summary());
        let mut bad = Self { relinker, units, expected, actual, failure, unoptimised };
        bad.require_steady()?;
        let judge = |units: &[usize]| bad.mark(relinker.link(&bad.substitutes(units), &[]));
        // Tests take turns, so a second probe at once would only wait.
        let needed = range::needed(1, &bad.units, MOST_UNITS, judge)?;
        bad.units = needed.items;
        bad.require_steady()?;
        Ok(bad)
    }

    fn require_steady(&self) -> Result<()> {
        for _ in 1..REPEATS {
            ensure!(
                self.mark(self.relinker.link(&self.substitutes(&self.units), &[]))? == Mark::Bad,
                "the optimised program misbehaves only some of the time, so builds cannot be \
                 compared. Have --run repeat the test until it fails, and try the sanitizers"
            );
        }
        Ok(())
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
    pub fn mark(&self, program: Result<Executable>) -> Result<Mark> {
        let program = match program {
            Err(error) if error.is::<Unbuilt>() => return Ok(Mark::Skip),
            program => program?,
        };
        let run = self.relinker.test(&program.command, self.expected_time())?;
        let oracle = Oracle::Behaviour(self.expected.behaviour().clone());
        Ok(Mark::of(&oracle.judge(&run, Strictness::SameBuild)))
    }
}

fn reference(
    relinker: &Relinker,
    unoptimised: &Substitutes,
    timeout: Duration,
) -> Result<Expected> {
    let program =
        relinker.link(unoptimised, &[]).context("cannot build the program without optimisation")?;
    let first = relinker.test(&program.command, timeout)?;
    if let Some(flaw) = flaw_of_reference(&first) {
        bail!(
            "without optimisation the test {flaw}, so there is no reference:\n{}",
            first.excerpt()
        );
    }
    let behaviour = Behaviour::of(&first);
    for _ in 1..REPEATS {
        if let Some(failure) = Oracle::Behaviour(behaviour.clone())
            .failure_in(&relinker.test(&program.command, timeout)?)
        {
            bail!(
                "two runs of the same unoptimised program differ: {}. Have --run filter out times, \
                 addresses and whatever else changes",
                failure.message.unwrap_or_default()
            );
        }
    }
    let obstacle = "it is one file of a larger program".into();
    Ok(Expected::Observed { behaviour, time: first.cpu.max(first.wall / 2), obstacle })
}
