//! Searches among the commits that have a prebuilt compiler, and builds only what is left.

use std::collections::HashSet;

use anyhow::{Result, bail};
use interestingness::Failure;

use super::{Answer, Ground, Hunt};
use crate::bisection::{Mark, Position, Step};
use crate::case::DoesNotFail;
use crate::steps::commits::Goal;
use crate::steps::commits::origin::Oid;
use crate::steps::commits::prober::Prober;
use crate::steps::commits::tester::Sighting;

/// After this many commits in a row with no verdict, building is likely to be quicker than asking.
const MOST_MISSES: usize = 1000;

pub struct Scout<'a> {
    hunt: Hunt<'a>,
    builder: Option<&'a Prober<'a>>,
    asked: HashSet<Oid>,
    misses_in_a_row: usize,
}

impl<'a> Scout<'a> {
    pub fn new(
        ground: Ground<'a>,
        fetcher: &'a Prober<'a>,
        builder: Option<&'a Prober<'a>>,
    ) -> Result<Self> {
        let mut hunt = Hunt::new(ground, fetcher)?;
        if ground.args.retry_skipped {
            hunt.records.retain(|_, record| !matches!(record.sighting, Sighting::Untestable(_)));
        }
        if hunt.commits[0] == ground.ends.older {
            hunt.search.record(0, Mark::Good)?;
        }
        Ok(Self { hunt, builder, asked: HashSet::new(), misses_in_a_row: 0 })
    }

    pub fn run(mut self) -> Result<Answer> {
        let Some(builder) = self.builder else { return self.give_range() };
        let ground = self.hunt.ground;
        let mut built = Hunt::new(ground, builder)?;
        let (failing, _) = ground.ends.failing_and_passing(built.goal);
        // What the end's own build showed in an earlier run is better evidence.
        let nearest = if built.records.contains_key(&failing) { None } else { self.nearest_bug()? };
        let bug = match nearest {
            Some(bug) => bug,
            None => built.check_failing_end()?,
        };
        self.narrow(&bug)?;
        if self.hunt.sides.is_empty() {
            self.hunt.console.warn(self.nothing_supplied());
        } else if let Some(answer) = self.finish(built, bug)? {
            return Ok(answer);
        } else {
            let doubt = "the builds do not bear out the prebuilt compilers, so those are set aside";
            ground.args.common.console().warn(doubt);
        }
        Hunt::new(ground, builder)?.run()
    }

    fn give_range(mut self) -> Result<Answer> {
        let (failing, passing) = self.hunt.ground.ends.failing_and_passing(self.hunt.goal);
        let Some(bug) = self.nearest_bug()? else {
            if self.hunt.verdict(failing) == Mark::Good {
                self.hunt.check_failing_end()?;
            }
            if self.hunt.records.keys().all(|&it| self.hunt.verdict(it) == Mark::Skip) {
                bail!("{}\nAdd --build to build the commits.", self.nothing_supplied());
            }
            let found = "the prebuilt compiler nearest to the bad revision does not show the bug, \
                         so the change lies between the two; add --build to search there";
            return Err(DoesNotFail(found.into()).into());
        };
        self.hunt.bug = Some(bug.clone());
        self.ask(&[passing])?;
        if self.hunt.verdict(passing) == Mark::Bad {
            self.hunt.check_passing_end()?;
        }
        self.narrow(&bug)?;
        for at in self.hunt.search.suspects() {
            let commit = self.hunt.commits[at];
            if at < self.hunt.ground.range.bases {
                self.hunt.check_base(commit)?;
            }
            if self.hunt.records.contains_key(&commit) && self.hunt.side(commit) == Mark::Skip {
                self.hunt.sides.push((at, Mark::Skip));
            }
        }
        let notes = self.untested_ends(None);
        self.hunt.answer(bug, notes)
    }

    /// The failure of the prebuilt compilers nearest to the end that should have it. One may be
    /// broken, so of those that fail in different ways, two must agree.
    fn nearest_bug(&mut self) -> Result<Option<Failure>> {
        let (failing, _) = self.hunt.ground.ends.failing_and_passing(self.hunt.goal);
        let mut inward = self.hunt.commits.to_vec();
        inward.retain(|&commit| commit != failing);
        if self.hunt.goal == Goal::Regression {
            inward.reverse();
        }
        let mut failures: Vec<Failure> = Vec::new();
        for commit in [failing].into_iter().chain(inward) {
            self.ask(&[commit])?;
            match self.hunt.records.get(&commit).map(|record| &record.sighting) {
                Some(Sighting::Passes) => break,
                Some(Sighting::Shows(bug)) => return Ok(Some(bug.clone())),
                Some(seen @ Sighting::Fails(failure)) => {
                    if let Some(bug) =
                        failures.iter().find(|it| seen.verdict(Some(it)) == Mark::Bad)
                    {
                        return Ok(Some(bug.clone()));
                    }
                    failures.push(failure.clone());
                }
                Some(Sighting::Untestable(_)) | None => {}
            }
        }
        let is_unclear = failures.len() > 1 && self.builder.is_some();
        Ok(failures.into_iter().next().filter(|_| !is_unclear))
    }

    /// Bisects with the prebuilt compiler nearest to each probe, until none is left in the range.
    fn narrow(&mut self, bug: &Failure) -> Result<()> {
        self.hunt.console.note(format!("among prebuilt compilers, looking for: {}", bug.summary()));
        self.hunt.bug = Some(bug.clone());
        self.hunt.recall()?;
        let (commits, jobs) = (self.hunt.commits, self.hunt.prober.checkouts.len());
        while let Step::Test(cuts) = self.hunt.search.step(jobs) {
            let mut unasked = self.hunt.search.suspects();
            unasked.retain(|&at| self.hunt.search.is_open(at) && self.may_ask(commits[at]));
            unasked.sort_by_key(|&at| cuts.iter().map(|cut| cut.abs_diff(at)).min());
            let verdicts = self.hunt.sides.len();
            for batch in unasked.chunks(jobs) {
                let asking: Vec<Oid> = batch.iter().map(|&at| commits[at]).collect();
                self.ask(&asking)?;
                for &at in batch {
                    if self.hunt.records.contains_key(&commits[at]) {
                        self.hunt.console.note(self.hunt.describe_verdict(at)?);
                        self.hunt.apply(at)?;
                    }
                }
                if self.hunt.sides.len() > verdicts {
                    break;
                }
            }
            if self.hunt.sides.len() == verdicts {
                break;
            }
        }
        Ok(())
    }

    /// Builds the range that is left. `None` if the builds contradict the prebuilt compilers.
    ///
    /// The commits at its edges are searched too, which seldom costs a build. So both sides of the
    /// answer are built, and a prebuilt compiler that is broken or configured otherwise is caught.
    fn finish(mut self, mut built: Hunt<'a>, bug: Failure) -> Result<Option<Answer>> {
        let Ground { range, hints, .. } = built.ground;
        let (left, newest) = (self.hunt.search.suspects(), range.commits.len() - 1);
        let edges = left.iter().flat_map(|&at| &range.parents[at]);
        built.look_for(&bug);
        built.recall()?;
        built.search.restrict(left.iter().chain(edges).copied().chain([newest]));
        let likely = built.likely(&bug)?;
        built.search.prefer(likely.into_iter().chain(hints.only.iter().flatten().copied()));
        built.narrow(Hunt::fails_only_otherwise)?;
        if built.fails_only_otherwise() {
            return Ok(None);
        }

        let mut merged = self.hunt.search.clone();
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
                self.hunt.replay.push(&built.ground.history.describe(range.commits[at])?, side);
            }
        }
        built.sides.extend(self.hunt.sides);
        (built.search, built.replay) = (merged, self.hunt.replay);
        built.answer(bug, notes).map(Some)
    }

    /// Gets the records of those commits that have a prebuilt compiler.
    fn ask(&mut self, commits: &[Oid]) -> Result<()> {
        let new: Vec<Oid> = commits.iter().copied().filter(|&it| self.may_ask(it)).collect();
        self.asked.extend(&new);
        self.hunt.prober.probe_all(&new, &self.hunt.question(true), |commit, record| {
            self.hunt.records.extend(record.map(|record| (commit, record)));
            let misses =
                if self.hunt.verdict(commit) == Mark::Skip { self.misses_in_a_row + 1 } else { 0 };
            if misses > 0 && misses.is_multiple_of(100) {
                self.hunt
                    .console
                    .note(format!("--prebuilt has nothing for {misses} commits in a row"));
            }
            self.misses_in_a_row = misses;
            Ok(Vec::new())
        })
    }

    fn may_ask(&self, commit: Oid) -> bool {
        let has_given_up = self.builder.is_some() && self.misses_in_a_row >= MOST_MISSES;
        !has_given_up && !self.asked.contains(&commit) && !self.hunt.records.contains_key(&commit)
    }

    fn nothing_supplied(&self) -> String {
        let log = self.hunt.records.values().map(|record| record.log.clone()).min();
        let log = log.unwrap_or(self.hunt.prober.store.miss_log());
        format!("--prebuilt gave no verdict between the two ends; see {}", log.display())
    }

    fn untested_ends(&self, built: Option<&Hunt<'a>>) -> Vec<String> {
        let (failing, passing) = self.hunt.ground.ends.failing_and_passing(self.hunt.goal);
        let mut notes = Vec::new();
        for (end, name, verdict, so) in [
            (failing, "bad", Mark::Bad, ", and the failure is that of a prebuilt compiler near it"),
            (passing, "good", Mark::Good, ""),
        ] {
            if built.into_iter().chain([&self.hunt]).all(|hunt| hunt.verdict(end) != verdict) {
                notes.push(format!("The {name} revision is taken on trust{so}."));
            }
        }
        notes
    }
}

impl Hunt<'_> {
    /// As when the builds have assertions and the prebuilt compilers have none.
    fn fails_only_otherwise(&self) -> bool {
        let failing = self.records.iter().filter(|(_, it)| it.sighting.failure().is_some());
        let verdicts: Vec<Mark> = failing.map(|(&commit, _)| self.verdict(commit)).collect();
        verdicts.len() > 2 && !verdicts.contains(&Mark::Bad)
    }
}
