//! Checks what a search takes for granted: its two ends, and the merge bases between them.

use std::fs;

use interestingness::Failure;

use super::CommitSearch;
use crate::bisection::Mark;
use crate::case::{Established, TestResult};
use crate::steps::commits::Goal;
use crate::steps::commits::user_repo::Oid;
use crate::trouble::Result;

const LOG_LINES_SHOWN: usize = 8;
const MEND: &str = "mend that, or choose another revision";

#[derive(Clone, Copy)]
pub struct Ends {
    pub older: Oid,
    pub newer: Oid,
}

impl Ends {
    pub(super) fn failing_and_passing(self, goal: Goal) -> (Oid, Oid) {
        match goal {
            Goal::Regression => (self.newer, self.older),
            Goal::Fix => (self.older, self.newer),
        }
    }
}

impl CommitSearch<'_> {
    /// Makes sure that the end with the bug fails, and returns the failure.
    pub(super) fn check_failing_end(&mut self) -> Established<Failure> {
        let (failing, _) = self.scope.ends.failing_and_passing(self.goal);
        self.learn(&[failing], "an end")?;
        let result = &self.records[&failing].result;
        let Some(bug) = result.failure() else {
            let advice = "check the command, or try --repeat if the failure is flaky";
            let TestResult::Passes = result else {
                bail!("{}", self.refuse(failing, "bad revision cannot be tested", MEND)?)
            };
            answer!(
                DoesNotFail,
                "{}",
                self.refuse(failing, "bad revision does not show the bug", advice)?
            );
        };
        self.scope.cx.note(format!("looking for: {}", bug.summary()));
        Ok(Ok(bug.clone()))
    }

    pub(super) fn check_passing_end(&mut self) -> Result<()> {
        let (_, passing) = self.scope.ends.failing_and_passing(self.goal);
        self.learn(&[passing], "an end")?;
        match self.verdict(passing) {
            Mark::Good => Ok(()),
            Mark::Bad => {
                let advice =
                    "choose another --good, or check that the test runs what the build makes";
                bail!("{}", self.refuse(passing, "good revision shows the bug too", advice)?)
            }
            Mark::Skip => {
                bail!("{}", self.refuse(passing, "good revision cannot be tested", MEND)?)
            }
        }
    }

    /// Explains why an end will not do. Its record goes, as the remedy may be one that no key sees.
    fn refuse(&self, end: Oid, fault: &str, advice: &str) -> Result<String> {
        self.prober.store.forget(end)?;
        let log = self.prober.store.log(end);
        let result = &self.records[&end].result;
        let mut lines = vec![
            format!("the {fault}"),
            format!("  {}", self.scope.history.describe(end)?),
            format!("  {}", result.reason(self.bug.as_ref())),
            format!("  log: {}", log.display()),
        ];
        if let (TestResult::Untestable(_) | TestResult::Refuses(_), Ok(bytes)) =
            (result, fs::read(log))
        {
            let text = String::from_utf8_lossy(&bytes);
            let tail = text.lines().skip(text.lines().count().saturating_sub(LOG_LINES_SHOWN));
            lines.extend(tail.map(|line| format!("  | {line:.200}")));
        }
        lines.push(advice.into());
        Ok(lines.join("\n"))
    }

    /// An end on a side branch, such as a release tag, says nothing of where that branch began.
    pub(super) fn check_bases(&mut self) -> Result<()> {
        for (position, &base) in self.commits[..self.scope.range.bases].iter().enumerate() {
            if base == self.scope.ends.older {
                self.bisection.record(position, Mark::Good)?;
                continue;
            }
            self.learn(&[base], "the merge base")?;
            self.scope.cx.note(self.describe_verdict(position)?);
            self.check_base(base)?;
            self.apply(position)?;
        }
        Ok(())
    }

    pub(super) fn check_base(&self, base: Oid) -> Result<()> {
        if self.side(base) != Mark::Bad {
            return Ok(());
        }
        let commit = self.scope.history.describe(base)?;
        let (base, older) = (base.to_string(), self.scope.ends.older.to_string());
        match self.goal {
            Goal::Regression => bail!(
                "the merge base is bad: {commit}\nThe bug is older than the good revision's \
                 branch, and was fixed on it. Choose an older --good, or find that fix with \
                 --find-fix --bad {base:.12} --good {older:.12}"
            ),
            Goal::Fix => bail!(
                "the merge base is good: {commit}\nThe bug came in on the bad revision's own \
                 branch. Find where, without --find-fix, with --good {base:.12} --bad {older:.12}"
            ),
        }
    }

    /// Probes whichever of these commits no run has seen yet.
    pub(super) fn learn(&mut self, commits: &[Oid], role: &str) -> Result<()> {
        let is_unknown = |commit: &Oid| !self.records.contains_key(commit);
        let unknown: Vec<Oid> = commits.iter().copied().filter(is_unknown).collect();
        for &commit in &unknown {
            self.scope.cx.note(format!("trying {role}: {}", self.scope.history.describe(commit)?));
        }
        self.prober.probe_all(&unknown, &self.question(false), |commit, record| {
            self.records.extend(record.map(|record| (commit, record)));
            Ok(Vec::new())
        })
    }
}
