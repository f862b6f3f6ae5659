//! The in-process pipeline that stands in for a command, or for the compiler inside a script.

use std::sync::OnceLock;

use anyhow::Result;
use interestingness::{Expectation, Failure, Kind, Options, Test};

use super::Job;
use super::oracle::Oracle;
use super::wait::SHORTEST_HANG;

pub(super) struct StandIn {
    pub(super) test: Test,
    pub(super) expectation: Expectation,
    /// How the compiler inside a script fails.
    pub(super) inner_failure: Option<Failure>,
    /// Whether it shows the bug at all. Until that is known, its no means nothing.
    pub(super) is_faithful: OnceLock<bool>,
}

impl StandIn {
    pub(super) fn find(job: Job, oracle: &Oracle) -> Result<Option<StandIn>> {
        let subject = job.subject;
        // A failure that shows only sometimes is no basis for a guess.
        let is_wanted = !job.settings.is_remote && job.settings.repeat <= 1;
        let Some(test) = subject.stand_in().filter(|_| is_wanted) else {
            return Ok(None);
        };
        if !matches!(subject.test, Test::Script(_)) {
            let expectation = subject.expectation.clone();
            return Ok(Some(StandIn {
                test,
                expectation,
                inner_failure: None,
                is_faithful: OnceLock::new(),
            }));
        }
        // A script only says yes, so the stand-in must find out what there is to look for.
        let waited = subject.baseline.wall;
        let limit = if waited < SHORTEST_HANG { SHORTEST_HANG * 4 } else { waited * 3 / 2 };
        let options = Options { allow_broken_debug_info: true, ..Options::timeout(limit) };
        let failure =
            oracle.stand_in(&test, &subject.input.bytes, &options)?.as_ref().and_then(Failure::of);
        let is_what_the_script_saw =
            |failure: &Failure| failure.kind != Kind::Hang || waited >= SHORTEST_HANG;
        Ok(failure.filter(is_what_the_script_saw).map(|failure| StandIn {
            test,
            expectation: Expectation::Same(failure.clone()),
            inner_failure: Some(failure),
            is_faithful: true.into(),
        }))
    }
}
