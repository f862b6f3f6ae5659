//! Searches among the commits that have a prebuilt compiler, and builds only what is left.

use std::collections::HashSet;

use interestingness::Failure;

use super::{CommitSearch, Located, Scope};
use crate::bisection::{Mark, Position, Step};
use crate::case::{Established, TestResult};
use crate::steps::commits::Goal;
use crate::steps::commits::prober::Prober;
use crate::steps::commits::user_repo::Oid;
use crate::trouble::Result;

/// After this many commits in a row with no verdict, building is likely to be quicker than asking.
const MOST_MISSES: usize = 1000;

pub struct PrebuiltSearch<'a> {
    search: CommitSearch<'a>,
    builder: Option<&'a Prober<'a>>,
    asked: HashSet<Oid>,
    misses_in_a_row: usize,
}

impl<'a> PrebuiltSearch<'a> {
    pub fn new(
        scope: Scope<'a>,
        fetcher: &'a Prober<'a>,
        builder: Option<&'a Prober<'a>>,
    ) -> Result<Self> {
        let mut search = CommitSearch::new(scope, fetcher)?;
        if scope.asked.retry_skipped {
            search.records.retain(|_, record| record.result.verdict(None) != Mark::Skip);
        }
        if search.commits[0] == scope.ends.older {
            search.bisection.record(0, Mark::Good)?;
        }
        Ok(Self { search, builder, asked: HashSet::new(), misses_in_a_row: 0 })
    }

    pub fn run(mut self) -> Established<Located> {
        let Some(builder) = self.builder else { return self.give_range() };
        let scope = self.search.scope;
        let mut built = CommitSearch::new(scope, builder)?;
        let (failing, _) = scope.ends.failing_and_passing(built.goal);
        // What the end's own build showed in an earlier run is better evidence.
        let nearest = if built.records.contains_key(&failing) { None } else { self.nearest_bug()? };
        let bug = match nearest {
            Some(bug) => bug,
            None => established!(built.check_failing_end()),
        };
        self.narrow(&bug)?;
        if self.search.sides.is_empty() {
            self.search.scope.cx.warn(self.nothing_supplied());
        } else if let Some(answer) = self.finish(built, bug)? {
            return Ok(Ok(answer));
        } else {
            let doubt = "the builds do not bear out the prebuilt compilers, so those are set aside";
            scope.cx.warn(doubt);
        }
        CommitSearch::new(scope, builder)?.run()
    }

    fn give_range(mut self) -> Established<Located> {
        let (failing, passing) = self.search.scope.ends.failing_and_passing(self.search.goal);
        let Some(bug) = self.nearest_bug()? else {
            if self.search.verdict(failing) == Mark::Good {
                established!(self.search.check_failing_end());
            }
            if self.search.records.keys().all(|&it| self.search.verdict(it) == Mark::Skip) {
                bail!("{}\nAdd --build to build the commits.", self.nothing_supplied());
            }
            let found = "the prebuilt compiler nearest to the bad revision does not show the bug, \
                         so the change lies between the two; add --build to search there";
            answer!(DoesNotFail, "{found}");
        };
        self.search.bug = Some(bug.clone());
        self.ask(&[passing])?;
        if self.search.verdict(passing) == Mark::Bad {
            self.search.check_passing_end()?;
        }
        self.narrow(&bug)?;
        for at in self.search.bisection.suspects() {
            let commit = self.search.commits[at];
            if at < self.search.scope.range.bases {
                self.search.check_base(commit)?;
            }
            if self.search.records.contains_key(&commit) && self.search.side(commit) == Mark::Skip {
                self.search.sides.push((at, Mark::Skip));
            }
        }
        let notes = self.untested_ends(None);
        self.search.answer(bug, notes).map(Ok)
    }

    /// The failure of the prebuilt compilers nearest to the end that should have it. One may be
    /// broken, so of those that fail in different ways, two must agree.
    fn nearest_bug(&mut self) -> Result<Option<Failure>> {
        let (failing, _) = self.search.scope.ends.failing_and_passing(self.search.goal);
        let mut inward = self.search.commits.to_vec();
        inward.retain(|&commit| commit != failing);
        if self.search.goal == Goal::Regression {
            inward.reverse();
        }
        let mut failures: Vec<Failure> = Vec::new();
        for commit in [failing].into_iter().chain(inward) {
            self.ask(&[commit])?;
            match self.search.records.get(&commit).map(|record| &record.result) {
                Some(TestResult::Passes) => break,
                Some(TestResult::Shows(bug)) => return Ok(Some(bug.clone())),
                Some(seen @ TestResult::Fails(failure)) => {
                    if let Some(bug) =
                        failures.iter().find(|it| seen.verdict(Some(it)) == Mark::Bad)
                    {
                        return Ok(Some(bug.clone()));
                    }
                    failures.push(failure.clone());
                }
                _ => {}
            }
        }
        let is_unclear = failures.len() > 1 && self.builder.is_some();
        Ok(failures.into_iter().next().filter(|_| !is_unclear))
    }

    /// Bisects with the prebuilt compiler nearest to each probe, until none is left in the range.
    fn narrow(&mut self, bug: &Failure) -> Result<()> {
        self.search
            .scope
            .cx
            .note(format!("among prebuilt compilers, looking for: {}", bug.summary()));
        self.search.bug = Some(bug.clone());
        self.search.recall()?;
        let (commits, jobs) = (self.search.commits, self.search.prober.checkouts.len());
        while let Step::Test(cuts) = self.search.bisection.step(jobs) {
            let mut unasked = self.search.bisection.suspects();
            unasked.retain(|&at| self.search.bisection.is_open(at) && self.may_ask(commits[at]));
            unasked.sort_by_key(|&at| cuts.iter().map(|cut| cut.abs_diff(at)).min());
            let verdicts = self.search.sides.len();
            for batch in unasked.chunks(jobs) {
                let asking: Vec<Oid> = batch.iter().map(|&at| commits[at]).collect();
                self.ask(&asking)?;
                for &at in batch {
                    if self.search.records.contains_key(&commits[at]) {
                        self.search.scope.cx.note(self.search.describe_verdict(at)?);
                        self.search.apply(at)?;
                    }
                }
                if self.search.sides.len() > verdicts {
                    break;
                }
            }
            if self.search.sides.len() == verdicts {
                break;
            }
        }
        Ok(())
    }

    /// Builds the range that is left. `None` if the builds contradict the prebuilt compilers.
    ///
    /// The commits at its edges are searched too, which seldom costs a build. So both sides of the
    /// answer are built, and a prebuilt compiler that is broken or configured otherwise is caught.
    fn finish(mut self, mut built: CommitSearch<'a>, bug: Failure) -> Result<Option<Located>> {
        let Scope { range, hints, .. } = built.scope;
        let (left, newest) = (self.search.bisection.suspects(), range.commits.len() - 1);
        let edges = left.iter().flat_map(|&at| &range.parents[at]);
        built.look_for(&bug);
        built.recall()?;
        built.bisection.restrict(left.iter().chain(edges).copied().chain([newest]));
        let likely = built.likely(&bug)?;
        built.bisection.prefer(likely.into_iter().chain(hints.only.iter().flatten().copied()));
        built.narrow(CommitSearch::fails_only_otherwise)?;
        if built.fails_only_otherwise() {
            return Ok(None);
        }

        let mut merged = self.search.bisection.clone();
        if built.sides.iter().any(|&(at, side)| merged.record(at, side).is_err()) {
            return Ok(None);
        }
        let suspects = merged.suspects();
        if suspects.contains(&newest) {
            built.learn(&[range.commits[newest]], "an end")?;
        }
        let is_unsure = |&at: &Position| {
            at < range.bases || at == newest && built.side(range.commits[at]) != Mark::Bad
        };
        if suspects.iter().any(is_unsure) {
            return Ok(None);
        }
        // The answer and its log hold both kinds of verdict. Builds come last, being nearer.
        let notes = self.untested_ends(Some(&built));
        for &(at, side) in &built.sides {
            if side != Mark::Bad || suspects.last() == Some(&at) {
                self.search.replay.push(&built.scope.history.describe(range.commits[at])?, side);
            }
        }
        built.sides.extend(self.search.sides);
        (built.bisection, built.replay) = (merged, self.search.replay);
        built.answer(bug, notes).map(Some)
    }

    /// Gets the records of those commits that have a prebuilt compiler.
    fn ask(&mut self, commits: &[Oid]) -> Result<()> {
        let new: Vec<Oid> = commits.iter().copied().filter(|&it| self.may_ask(it)).collect();
        self.asked.extend(&new);
        self.search.prober.probe_all(&new, &self.search.question(true), |commit, record| {
            self.search.records.extend(record.map(|record| (commit, record)));
            let misses = if self.search.verdict(commit) == Mark::Skip {
                self.misses_in_a_row + 1
            } else {
                0
            };
            if misses > 0 && misses.is_multiple_of(100) {
                self.search
                    .scope
                    .cx
                    .note(format!("--prebuilt has nothing for {misses} commits in a row"));
            }
            self.misses_in_a_row = misses;
            Ok(Vec::new())
        })
    }

    fn may_ask(&self, commit: Oid) -> bool {
        let has_given_up = self.builder.is_some() && self.misses_in_a_row >= MOST_MISSES;
        !has_given_up && !self.asked.contains(&commit) && !self.search.records.contains_key(&commit)
    }

    fn nothing_supplied(&self) -> String {
        let log = self.search.records.values().map(|record| record.log.clone()).min();
        let log = log.unwrap_or(self.search.prober.store.miss_log());
        format!("--prebuilt gave no verdict between the two ends; see {}", log.display())
    }

    fn untested_ends(&self, built: Option<&CommitSearch<'a>>) -> Vec<String> {
        let (failing, passing) = self.search.scope.ends.failing_and_passing(self.search.goal);
        let mut notes = Vec::new();
        for (end, name, verdict, so) in [
            (failing, "bad", Mark::Bad, ", and the failure is that of a prebuilt compiler near it"),
            (passing, "good", Mark::Good, ""),
        ] {
            if built.into_iter().chain([&self.search]).all(|search| search.verdict(end) != verdict)
            {
                notes.push(format!("The {name} revision is taken on trust{so}."));
            }
        }
        notes
    }
}

impl CommitSearch<'_> {
    /// As when the builds have assertions and the prebuilt compilers have none.
    fn fails_only_otherwise(&self) -> bool {
        let failing = self.records.iter().filter(|(_, it)| it.result.failure().is_some());
        let verdicts: Vec<Mark> = failing.map(|(&commit, _)| self.verdict(commit)).collect();
        verdicts.len() > 2 && !verdicts.contains(&Mark::Bad)
    }
}
