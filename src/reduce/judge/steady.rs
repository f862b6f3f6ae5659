//! A bad memory access faults or not by the heap's layout, and a reduction can walk to where it
//! only sometimes does. So such a result must fail several times in a row.

use anyhow::Result;
use interestingness::{Cancel, Kind};
use reducers::Verdict;

use super::Referee;

const STEADY_RUNS: usize = 4;
/// After this many results that were not steady, the failure is taken to be unsteady by nature.
const MOST_UNSTEADY_RESULTS: u32 = 12;

impl Referee<'_> {
    /// Whether the failure is a signal with no message, and has not proved unsteady by nature.
    pub(super) fn must_be_steady(&self) -> bool {
        let inner = self.stand_in.as_ref().and_then(|it| it.inner_failure.as_ref());
        let failure = inner.unwrap_or(&self.job.subject.failure);
        let is_fault = failure.kind == Kind::Crash && failure.message.is_none();
        is_fault
            && self.job.settings.repeat <= 1
            && self.state().unsteady_results < MOST_UNSTEADY_RESULTS
    }

    pub(super) fn is_steady(&self, text: &[u8], cancel: &Cancel) -> Result<Verdict> {
        for run in 0..STEADY_RUNS {
            let verdict = self.ask_test(text, &self.options(cancel))?;
            if verdict != Verdict::Yes {
                self.state().unsteady_results += u32::from(run > 0 && verdict == Verdict::No);
                return Ok(verdict);
            }
        }
        Ok(Verdict::Yes)
    }

    /// Like `is_steady`, for when no other job runs and so two can share the work.
    pub(super) fn is_steady_result(&self, text: &[u8]) -> Result<bool> {
        let cancel = Cancel::new();
        if self.job.settings.jobs > 1 {
            let yeses = || {
                (0..STEADY_RUNS / 2).try_fold(0, |yeses, _| {
                    let verdict = self.ask_test(text, &self.options(&cancel))?;
                    anyhow::Ok(yeses + usize::from(verdict == Verdict::Yes))
                })
            };
            let (ours, theirs) = self.threads.join(yeses, yeses);
            let yeses = ours? + theirs?;
            // A script's runs may have spoilt one another's scratch file, so its no is asked again.
            if yeses == STEADY_RUNS || !self.is_script() {
                self.state().unsteady_results += u32::from((1..STEADY_RUNS).contains(&yeses));
                return Ok(yeses == STEADY_RUNS);
            }
        }
        Ok(self.is_steady(text, &cancel)? == Verdict::Yes)
    }
}
