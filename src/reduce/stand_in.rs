//! The in-process pipeline that stands in for a command, or for the compiler inside a script.

use std::sync::OnceLock;

use anyhow::Result;
use interestingness::{Checker, Expectation, Failure, Kind, Options, Run, Test};

use super::Job;
use super::oracle::Oracle;
use crate::subject::SHORTEST_HANG;

pub(super) struct StandIn {
    test: Test,
    /// Where the compiler does not fail, what the script pipes it into has the last word.
    checker: Option<Checker>,
    pub(super) expectation: Expectation,
    /// How the compiler inside a script fails.
    pub(super) inner_failure: Option<Failure>,
    /// Whether it shows the bug at all. Until that is known, its no means nothing.
    pub(super) is_faithful: OnceLock<bool>,
}

impl StandIn {
    pub(super) fn find(job: Job, oracle: &Oracle) -> Result<Option<StandIn>> {
        let subject = job.subject;
        let Some(test) = subject.stand_in().filter(|_| job.settings.allows_stand_in()) else {
            return Ok(None);
        };
        let stand_in = StandIn {
            test,
            checker: None,
            expectation: subject.expectation.clone(),
            inner_failure: None,
            is_faithful: OnceLock::new(),
        };
        match subject.test {
            Test::Script(_) => stand_in.fitted_to_script(job, oracle),
            _ => Ok(Some(stand_in)),
        }
    }

    /// A script only says yes, so the stand-in must find out what there is to look for.
    fn fitted_to_script(self, job: Job, oracle: &Oracle) -> Result<Option<StandIn>> {
        let (subject, checker) = (job.subject, job.subject.baseline.observed_checker());
        let waited = subject.baseline.wall;
        let Some(run) = oracle.rehearsal()? else {
            return Ok(None);
        };
        let faithful = StandIn { is_faithful: true.into(), ..self };
        Ok(match (Failure::of(&run), checker) {
            (Some(failure), _) if failure.kind != Kind::Hang || waited >= SHORTEST_HANG => {
                let expectation = Expectation::Same(failure.clone());
                Some(StandIn { expectation, inner_failure: Some(failure), ..faithful })
            }
            (None, Some(checker)) if oracle.check(&checker, run, &subject.options())?.success() => {
                let expectation = Expectation::ExitZero;
                Some(StandIn { expectation, checker: Some(checker), ..faithful })
            }
            _ => None,
        })
    }

    pub(super) fn has_checker(&self) -> bool {
        self.checker.is_some()
    }

    /// `None` if libLLVM does not take the flags, passes or target.
    pub(super) fn run(
        &self,
        oracle: &Oracle,
        text: &[u8],
        options: &Options,
    ) -> Result<Option<Run>> {
        let Some(checker) = &self.checker else {
            return oracle.stand_in(&self.test, text, options);
        };
        let options = Options { want_output: checker.reads_product, ..options.clone() };
        let compiled = oracle.stand_in(&self.test, text, &options)?;
        compiled.map(|run| oracle.check(checker, run, &options)).transpose()
    }
}
