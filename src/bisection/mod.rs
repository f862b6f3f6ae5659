//! The bisection that passes and commits share: verdicts in, probes or an answer out. No I/O.
//!
//! Positions are numbered so that parents come before their children. The last position is known
//! to be bad, and whatever lies before the graph is known to be good.

mod choice;
mod graph;
pub mod range;
#[cfg(test)]
mod tests;

use graph::Graph;
use interestingness::Verdict;

/// A pass execution or a commit.
pub type Position = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Good,
    Bad,
    /// The position cannot be tested, or fails in another way.
    Skip,
}

impl Mark {
    pub fn of(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Shows => Self::Bad,
            Verdict::Passes => Self::Good,
            _ => Self::Skip,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Test these, in any order or all at once. Never empty, and in ascending order.
    Test(Vec<Position>),
    /// This position is bad and all its parents are good.
    Found(Position),
    /// Skips hide which of these is first to fail. They ascend, and the last one is bad.
    Ambiguous(Vec<Position>),
}

/// A good position is, or comes after, a bad one: the failure comes and goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("position {good} is good although position {bad}, which it includes, is bad")]
pub struct Contradiction {
    pub good: Position,
    pub bad: Position,
}

#[derive(Clone, Debug)]
pub struct Bisection {
    graph: Graph,
    /// The earliest bad position so far.
    bad: Position,
    verdicts: Vec<Option<Mark>>,
    /// The ancestors of `bad`, itself included, that no good verdict has cleared.
    in_range: Vec<bool>,
    allowed: Vec<bool>,
    preferred: Vec<bool>,
    /// How many plain positions one preferred position weighs as much as.
    preference: u64,
}

impl Bisection {
    /// Searches `0..=bad`. Position 0 may be the answer unless it is recorded as good.
    pub fn linear(bad: Position) -> Self {
        Self::graph((0..=bad).map(|position| position.checked_sub(1)))
    }

    /// Searches the ancestors of the last position, given the parents of each position in turn.
    ///
    /// # Panics
    ///
    /// If there are no positions, or a parent does not come before its child.
    pub fn graph(parents: impl IntoIterator<Item = impl IntoIterator<Item = Position>>) -> Self {
        let graph = Graph::new(parents);
        let len = graph.len();
        let bad = len.checked_sub(1).expect("a bisection needs a bad position");
        let mut verdicts = vec![None; len];
        verdicts[bad] = Some(Mark::Bad);
        Self {
            in_range: graph.ancestors(bad),
            graph,
            bad,
            verdicts,
            allowed: vec![true; len],
            preferred: vec![false; len],
            preference: 1,
        }
    }

    /// Probes these positions first, in place of any preferred before. The answer stays the same.
    pub fn prefer(&mut self, positions: impl IntoIterator<Item = Position>) {
        self.preferred = self.graph.set_of(positions);
        let suspects = self.suspects();
        let preferred = suspects.iter().filter(|&&position| self.preferred[position]).count();
        // Giving the hint four fifths of the odds makes a wrong one cost about log2(5) probes.
        self.preference = (4 * suspects.len() / preferred.max(1)) as u64;
    }

    /// Assumes that the culprit is one of these positions, and probes no others. The earliest bad
    /// position is the answer if all of them are cleared. A later call replaces the assumption.
    pub fn restrict(&mut self, positions: impl IntoIterator<Item = Position>) {
        self.allowed = self.graph.set_of(positions);
    }

    /// What to do next, with at most `jobs` probes at once.
    pub fn step(&self, jobs: usize) -> Step {
        let probes = choice::probes(self, jobs.max(1));
        if !probes.is_empty() {
            return Step::Test(probes);
        }
        match self.suspects() {
            suspects if suspects.len() == 1 => Step::Found(self.bad),
            suspects => Step::Ambiguous(suspects),
        }
    }

    /// Takes a verdict on any position, proposed or not. A contradiction changes nothing.
    pub fn record(&mut self, at: Position, verdict: Mark) -> Result<(), Contradiction> {
        match verdict {
            Mark::Skip if self.verdicts[at].is_some() => return Ok(()),
            Mark::Skip => {}
            Mark::Good => {
                let cleared = self.graph.ancestors(at);
                if let Some(bad) = self.first_with(Mark::Bad, &cleared) {
                    return Err(Contradiction { good: at, bad });
                }
                self.in_range.iter_mut().zip(cleared).for_each(|(kept, cleared)| *kept &= !cleared);
            }
            Mark::Bad => {
                if let Some(good) = self.first_with(Mark::Good, &self.graph.descendants(at)) {
                    return Err(Contradiction { good, bad: at });
                }
                // Outside the range, it is a later position or a second culprit on another branch.
                if self.in_range[at] {
                    self.bad = at;
                    let ancestors = self.graph.ancestors(at);
                    self.in_range.iter_mut().zip(ancestors).for_each(|(kept, is)| *kept &= is);
                }
            }
        }
        self.verdicts[at] = Some(verdict);
        Ok(())
    }

    /// Whether a verdict on this position is still wanted. One that is wanted never contradicts.
    pub fn is_open(&self, position: Position) -> bool {
        self.in_range[position] && self.allowed[position] && self.verdicts[position].is_none()
    }

    /// The positions that may still be the first bad one, ascending. The last one is bad.
    pub fn suspects(&self) -> Vec<Position> {
        (0..self.bad)
            .filter(|&position| self.in_range[position] && self.allowed[position])
            .chain([self.bad])
            .collect()
    }

    /// About how many more steps of `jobs` probes it takes, if none is skipped.
    pub fn steps_left(&self, jobs: usize) -> u32 {
        let open = (0..self.bad).filter(|&position| self.is_open(position)).count();
        open.checked_ilog(jobs.max(1).saturating_add(1)).map_or(0, |steps| steps + 1)
    }

    fn first_with(&self, verdict: Mark, among: &[bool]) -> Option<Position> {
        (0..among.len()).find(|&at| among[at] && self.verdicts[at] == Some(verdict))
    }
}
