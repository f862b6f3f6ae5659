//! Finds the units that have to be optimised for the test to misbehave.

use std::sync::Arc;
use std::time::Duration;

use interestingness::{Failure, Oracle, Run, Strictness};

use super::compare::{Request, steady_reference, varies};
use super::relinker::{Relinker, RestOfProgram, Tested};
use super::test::{Compared, ProjectTest};
use crate::bisection::{Mark, range};
use crate::bugs::wrong_code::build::{Executable, Made, Runner};
use crate::bugs::wrong_code::expected::Expected;
use crate::case::{Established, Substitutes, Unit, relative};
use crate::trouble::{Explain, Result};

/// Beyond this many files that only fail together, chance is the likelier cause.
const MOST_UNITS: usize = 4;
/// How often each side must do the same.
const REPEATS: usize = 3;
/// A test that is quicker than this is repeated before the files are bisected, and not only after.
const QUICK: Duration = Duration::from_millis(500);

pub struct BadObjects {
    pub relinker: Arc<Relinker>,
    pub test: ProjectTest,
    pub units: Vec<usize>,
    pub expected: Expected,
    pub actual: Run,
    pub failure: Failure,
    /// The unoptimised object of each unit that the build optimises.
    unoptimised: Substitutes,
}

impl BadObjects {
    /// `actual` is the run of `test` on the user's own build.
    pub fn establish(
        relinker: Arc<Relinker>,
        request: &Request,
        (test, actual): (ProjectTest, Run),
    ) -> Established<Self> {
        let (units, unoptimised) = (relinker.optimised_units(&test), relinker.unoptimised(&test)?);
        let program = relinker.link(&test, Tested::Relinked(&unoptimised))??;
        let run = || relinker.test(&test, &program.command, request.time_limit(&relinker));
        let reference = established!(steady_reference(1, run));
        let expected = Expected::observed(&reference, "it is one file of a larger program".into());
        let Some(mut failure) = expected.failure_in(&actual) else {
            return Ok(Err(varies("one is like the optimised program's")));
        };
        if let Compared::File(path) = &test.compared {
            failure.message = Some(format!("{} differs", relative(path).display()));
        }
        relinker.cx.note(failure.summary());
        let mut bad = Self { relinker, test, units, expected, actual, failure, unoptimised };
        if bad.mark_with(&Substitutes::new())? != Mark::Bad {
            bad.relinker
                .link(&bad.test, Tested::Relinked(&Substitutes::new()))?
                .context("cannot repeat the link")?;
            answer!(
                Unproved,
                "{} misbehaves, but not once it is linked again from the same objects: either it \
                 is flaky, or the build changes what it has linked, or it needs rustc's own LTO",
                request.name
            );
        }
        if reference.wall < QUICK {
            established!(bad.require_steady());
        }
        let judge = |units: &[usize]| bad.mark_with(&bad.substitutes(units));
        // Tests take turns, so a second probe at once would only wait.
        bad.units = range::needed(1, &bad.units, MOST_UNITS, judge)?.items;
        established!(bad.require_steady());
        Ok(Ok(bad))
    }

    pub fn unit(&self, number: usize) -> &Unit {
        &self.relinker.built.units[number]
    }

    /// Output that has changed since the first runs, as a time may, makes every build look bad.
    pub fn require_same_reference(&self) -> Established<()> {
        let program = self.relinker.link(&self.test, Tested::Relinked(&self.unoptimised))??;
        let run = self.relinker.test(&self.test, &program.command, self.expected_time())?;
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
        self.mark(self.relinker.link(&self.test, Tested::Relinked(substitutes)))
    }

    /// The unoptimised objects of all units but these.
    pub fn substitutes(&self, optimised: &[usize]) -> Substitutes {
        let mut unoptimised = self.unoptimised.clone();
        unoptimised.retain(|unit, _| !optimised.contains(unit));
        unoptimised
    }

    /// All but `units`, with only the guilty ones optimised.
    pub fn around(&self, units: &[usize]) -> RestOfProgram {
        RestOfProgram {
            relinker: self.relinker.clone(),
            test: self.test.clone(),
            substitutes: self.substitutes(&self.units),
            units: units.to_vec(),
            remainder: None,
        }
    }

    /// After this, the test is taken never to end.
    pub fn expected_time(&self) -> Duration {
        self.expected.time_limit(&Runner::Native)
    }

    /// Tests a program, if it could be built.
    pub fn mark(&self, program: Made<Executable>) -> Result<Mark> {
        let program = match program? {
            Ok(program) => program,
            Err(unbuilt) => {
                self.relinker.cx.detail(unbuilt);
                return Ok(Mark::Skip);
            }
        };
        let run = self.relinker.test(&self.test, &program.command, self.expected_time())?;
        let oracle = Oracle::Behaviour(self.expected.behaviour().clone());
        Ok(Mark::of(&oracle.judge(&run, Strictness::SameBuild)))
    }
}
