//! Drives the bisection over a range of commits: the ends, the merge bases, then the rest.

mod ends;
mod hints;
mod prebuilt;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use interestingness::Failure;

use super::history::{History, Range};
use super::prober::{Prober, Question};
use super::replay::ReplayLog;
use super::run::Skipped;
use super::store::Record;
use super::user_repo::Oid;
use super::{Commits, Goal};
use crate::bisection::{Bisection, Mark, Position, Step};
use crate::case::{Context, Established};
use crate::files::write_atomically;
use crate::trouble::Result;
pub use ends::Ends;
pub use hints::Hints;
pub use prebuilt::PrebuiltSearch;

pub struct Located {
    pub bug: Failure,
    /// The last commit known to be on the older side.
    pub before: Option<Oid>,
    /// The commits that may be the first on the newer side, oldest first. One, unless some of them
    /// could not be tested.
    pub suspects: Vec<Oid>,
    /// Whether the first suspect is a merge base, so that the change may be older still.
    pub may_be_older: bool,
    pub skipped: Vec<Skipped>,
    /// What the answer takes on trust.
    pub notes: Vec<String>,
    pub replay_log: PathBuf,
    pub replay_text: String,
}

/// What is searched.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub asked: &'a Commits,
    pub cx: &'a Context,
    pub history: &'a History,
    pub range: &'a Range,
    pub ends: Ends,
    pub hints: &'a Hints,
}

pub struct CommitSearch<'a> {
    scope: Scope<'a>,

    goal: Goal,
    commits: &'a [Oid],
    prober: &'a Prober<'a>,
    bisection: Bisection,
    bug: Option<Failure>,
    /// What this run and earlier ones have seen.
    records: HashMap<Oid, Record>,
    /// The verdicts that the search has taken, in its own terms.
    sides: Vec<(Position, Mark)>,
    replay: ReplayLog,
}

impl<'a> CommitSearch<'a> {
    pub fn new(scope: Scope<'a>, prober: &'a Prober<'a>) -> Result<Self> {
        let mut search = Self {
            scope,

            goal: scope.asked.goal,
            commits: &scope.range.commits,
            prober,
            bisection: scope.range.bisection(),
            bug: None,
            records: prober.store.load()?,
            sides: Vec::new(),
            replay: ReplayLog::new(scope.asked.goal, scope.asked.first_parent),
        };
        search.replay.push(&scope.history.describe(scope.ends.newer)?, Mark::Bad);
        search.replay.push(&scope.history.describe(scope.ends.older)?, Mark::Good);
        Ok(search)
    }

    pub fn run(mut self) -> Established<Located> {
        let (failing, passing) = self.scope.ends.failing_and_passing(self.goal);
        self.learn(&[failing, passing][..self.prober.checkouts.len().min(2)], "an end")?;
        let bug = established!(self.check_failing_end());
        self.look_for(&bug);
        self.check_passing_end()?;
        self.check_bases()?;
        self.recall()?;
        let likely = self.likely(&bug)?;
        self.scope.hints.only.iter().for_each(|only| self.bisection.restrict(only.iter().copied()));
        self.bisection.prefer(likely);
        self.narrow(|_| false)?;
        // `--path` is the user's guess: the commit it leads to is guilty only if its parent is not.
        if let (&[found], Some(_)) = (&self.bisection.suspects()[..], &self.scope.hints.only) {
            self.bisection.restrict(0..self.commits.len());
            self.bisection.prefer([found]);
            self.narrow(|_| false)?;
            if !self.bisection.suspects().contains(&found) {
                self.scope.cx.warn("the change lies outside --path, so all commits were searched");
            }
        }
        self.answer(bug, Vec::new()).map(Ok)
    }

    fn look_for(&mut self, bug: &Failure) {
        self.bug = Some(bug.clone());
        if self.scope.asked.retry_skipped {
            self.records.retain(|_, it| it.result.verdict(Some(bug)) != Mark::Skip);
        }
    }

    /// Takes the verdicts that are already known.
    fn recall(&mut self) -> Result<()> {
        for position in self.scope.range.bases..self.commits.len() - 1 {
            if self.records.contains_key(&self.commits[position]) {
                self.scope.cx.note(format!("known {}", self.describe_verdict(position)?));
                self.apply(position)?;
            }
        }
        Ok(())
    }

    /// Bisects to the end, or until it `is_futile`.
    fn narrow(&mut self, is_futile: impl Fn(&Self) -> bool) -> Result<()> {
        let jobs = self.prober.checkouts.len();
        while let (Step::Test(batch), false) = (self.bisection.step(jobs), is_futile(self)) {
            self.scope.cx.note(self.outlook(jobs));
            for &position in &batch {
                let commit = self.scope.history.describe(self.commits[position])?;
                self.scope.cx.note(format!("trying {commit}"));
            }
            self.probe(&batch)?;
        }
        Ok(())
    }

    /// Probes these at once, and takes their verdicts.
    fn probe(&mut self, batch: &[Position]) -> Result<()> {
        let (prober, commits) = (self.prober, self.commits);
        let probes: Vec<Oid> = batch.iter().map(|&position| commits[position]).collect();
        prober.probe_all(&probes, &self.question(true), |commit, record| {
            let Some(record) = record else { return Ok(Vec::new()) };
            self.records.insert(commit, record);
            for &position in batch.iter().filter(|&&position| commits[position] == commit) {
                self.scope.cx.note(self.describe_verdict(position)?);
                self.apply(position)?;
            }
            let closed = batch.iter().filter(|&&position| !self.bisection.is_open(position));
            Ok(closed.map(|&position| commits[position]).collect())
        })
    }

    /// A script that `may_be_cut` gets ten times its slowest run, once it has both said yes and no.
    fn question(&self, may_be_cut: bool) -> Question {
        let slowest = |verdict| {
            let records = self.records.iter().filter(|&(&it, _)| self.verdict(it) == verdict);
            records.map(|(_, record)| record.test_time).max().filter(|_| may_be_cut)
        };
        let usual = slowest(Mark::Good).zip(slowest(Mark::Bad)).map(|(good, bad)| good.max(bad));
        let timeout = self.prober.test.timeout(self.scope.cx.request.timeout);
        let timeout = timeout.or(usual.map(|usual| (10 * usual).max(Duration::from_secs(5))));
        Question { bug: self.bug.clone(), timeout }
    }

    fn apply(&mut self, position: Position) -> Result<()> {
        let commit = self.commits[position];
        let side = self.side(commit);
        // A prebuilt compiler that cannot be tested leaves its commit to be built.
        if side == Mark::Skip && self.prober.is_prebuilt() {
            return Ok(());
        }
        if let Err(clash) = self.bisection.record(position, side) {
            self.scope.cx.warn(format!(
                "the bug comes and goes between {:.12} and {:.12}, so the answer may be one of \
                 several; try --repeat if it is flaky",
                self.commits[clash.bad].to_string(),
                self.commits[clash.good].to_string(),
            ));
        } else if side != Mark::Bad || self.bisection.suspects().last() == Some(&position) {
            // git keeps only the last bad commit it is told of, which must be the earliest.
            self.sides.push((position, side));
            self.replay.push(&self.scope.history.describe(commit)?, side);
        }
        self.write_replay_log().map(drop)
    }

    fn write_replay_log(&self) -> Result<PathBuf> {
        let path = self.scope.asked.output.clone().unwrap_or(self.prober.store.replay_log());
        write_atomically(&path, self.replay.text().as_bytes())?;
        Ok(path)
    }

    /// Bad if the commit shows the bug.
    fn verdict(&self, commit: Oid) -> Mark {
        self.records.get(&commit).map_or(Mark::Skip, |it| it.result.verdict(self.bug.as_ref()))
    }

    /// Bad if the commit is on the newer side.
    fn side(&self, commit: Oid) -> Mark {
        self.goal.side(self.verdict(commit))
    }

    fn describe_verdict(&self, position: Position) -> Result<String> {
        let commit = self.commits[position];
        let side = self.side(commit);
        let source = if self.prober.is_prebuilt() { " (prebuilt)" } else { "" };
        let line =
            format!("{}{source}: {}", self.goal.term(side), self.scope.history.describe(commit)?);
        Ok(match side {
            Mark::Skip => {
                let Skipped { reason, log, .. } = self.skipped(commit);
                format!("{line}\n  {reason}; see {}", log.display())
            }
            _ => line,
        })
    }

    fn skipped(&self, commit: Oid) -> Skipped {
        let Record { result, log, .. } = &self.records[&commit];
        Skipped {
            commit: commit.to_string(),
            reason: result.reason(self.bug.as_ref()),
            log: log.clone(),
        }
    }

    fn outlook(&self, jobs: usize) -> String {
        // The median ignores each checkout's first build, which starts from nothing.
        let mut times: Vec<Duration> =
            self.records.values().map(|it| it.build_time + it.test_time).collect();
        times.sort_unstable();
        let steps = self.bisection.steps_left(jobs);
        let time = times.get(times.len().saturating_sub(1) / 2).map(|&median| {
            let seconds = (median * steps).as_secs().max(1);
            let rounded = if seconds < 120 { seconds } else { seconds / 60 * 60 };
            format!(" and {}", humantime::format_duration(Duration::from_secs(rounded)))
        });
        format!(
            "{} commits in question; about {steps} step{}{} left",
            self.bisection.suspects().len(),
            if steps == 1 { "" } else { "s" },
            time.unwrap_or_default(),
        )
    }

    fn answer(self, bug: Failure, notes: Vec<String>) -> Result<Located> {
        let (commits, suspects) = (self.commits, self.bisection.suspects());
        let with = |wanted: Mark| {
            self.sides.iter().filter(move |(_, side)| *side == wanted).map(|&(at, _)| at)
        };
        let before = match *suspects {
            [found] => self.scope.history.first_parent(commits[found])?,
            _ => Some(with(Mark::Good).max().map_or(self.scope.ends.older, |at| commits[at])),
        };
        Ok(Located {
            bug,
            before,
            suspects: suspects.iter().map(|&at| commits[at]).collect(),
            may_be_older: suspects[0] < self.scope.range.bases,
            skipped: with(Mark::Skip).map(|at| self.skipped(commits[at])).collect(),
            notes,
            replay_log: self.write_replay_log()?,
            replay_text: self.replay.text().into(),
        })
    }
}
