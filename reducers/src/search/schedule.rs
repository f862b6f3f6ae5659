//! Chooses what to try: coarse before fine, what pays before what does not, then sweeps to a fixed point.

use std::time::Instant;

use super::agenda::Outcome;
use super::budget::Budget;
use super::erased::Stopped;
use super::growth::{Growth, Law};
use super::numbers::growth_with_a_number;
use super::pass::Pass;
use super::proposal::Walk;
use super::state::Search;
use super::terms::Phase;
use crate::{Answer, Cost, Document, Stage, Tactic};

/// Tests in a row that a tactic may fail before the others of its stage have a turn.
const FIRST_PATIENCE: u32 = 4;
/// What each of the last stages gets once the time is up.
const COSMETIC_TESTS: u64 = 3;
/// A test that keeps contradicting itself ends the search after this many failed endings.
const MOST_FAILED_ENDINGS: u32 = 8;
const MOST_FAILED_SLOW_ENDINGS: u32 = 2;

pub(super) const STAGES: [Stage; 5] =
    [Stage::Module, Stage::Code, Stage::Details, Stage::Operands, Stage::Types];
/// These come last, as they make a new text of every candidate whose answer is known.
const COSMETIC: [Stage; 2] = [Stage::Names, Stage::Layout];

impl<D: Document> Search<'_, '_, D> {
    pub(super) fn run(&mut self) -> Result<Outcome, Stopped> {
        if self.agenda.reads_text {
            // Otherwise a comment could satisfy the test in place of the code it describes.
            self.run_stage(Stage::Layout)?;
            self.drain()?;
        }
        let (mut endings, mut tidied) = (0, usize::MAX);
        let is_minimal = loop {
            let is_minimal = self.run_to_fixed_point()?;
            if matches!(self.phase, Phase::Open | Phase::EdgeReached)
                && self.context.is_at_the_edge()
            {
                self.learn_on_models()?;
                (endings, tidied) = (0, self.head.counts.instructions);
                continue;
            }
            // A script wants more than its compiler's failure, not less, and a cut never says no.
            let may_differ = !self.agenda.is_script && !self.is_hang();
            if is_minimal && may_differ && self.trust.doubt_noes() {
                self.context.forget(|answer| matches!(answer, Answer::Yes | Answer::Invalid));
                self.misses.clear();
                continue;
            }
            match self.phase {
                // There is no time to make the same guesses again, above all if one was wrong.
                Phase::FullSize if !is_minimal => {
                    if endings == 0 && self.head.counts.instructions < tidied {
                        self.tidy()?;
                    }
                }
                _ => self.run_stages(&COSMETIC)?,
            }
            if self.prove_and_measure()? {
                break is_minimal;
            }
            let is_slow = matches!(self.phase, Phase::FullSize);
            endings += 1;
            if endings > if is_slow { MOST_FAILED_SLOW_ENDINGS } else { MOST_FAILED_ENDINGS } {
                while !self.prove_best()? {}
                break false;
            }
        };
        let best = self.history.best().clone();
        self.publish(&best)?;
        Ok(Outcome {
            text: best.document.print(),
            counts: best.counts,
            is_minimal,
            rollbacks: self.history.rollbacks,
            growth: match self.context.judge.cost() {
                Cost::Timeout { is_finite: false, .. } if self.growth.number.is_none() => {
                    let is_measured = is_minimal && !self.is_past_deadline();
                    Some(Growth::of(if is_measured { Law::Endless } else { Law::Unknown }))
                }
                Cost::Timeout { has_ended: false, .. } if self.growth.law == Law::Finite => {
                    Some(Growth::of(Law::Unknown))
                }
                Cost::Timeout { .. } => Some(self.growth.clone()),
                _ => None,
            },
            tallies: std::mem::take(&mut self.tallies),
        })
    }

    /// Proves the best version. A hang with no law yet has its constants tried meanwhile.
    fn prove_and_measure(&mut self) -> Result<bool, Stopped> {
        if !self.is_hang() || self.growth.law != Law::Finite || self.is_past_deadline() {
            return self.prove_best();
        }
        let (best, judge, mut growth) = (self.history.best().clone(), self.context.judge, Ok(None));
        let measure = || growth_with_a_number(&best.document, judge);
        let holds = if self.jobs > 1 {
            self.threads.in_place_scope(|scope| {
                scope.spawn(|_| growth = measure());
                self.prove_best()
            })?
        } else {
            growth = measure();
            self.prove_best()?
        };
        if let Some(growth) = growth?.filter(|_| holds) {
            self.growth = growth;
        }
        Ok(holds)
    }

    pub(super) fn is_past_deadline(&self) -> bool {
        self.agenda.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub(super) fn is_out_of_time(&self) -> bool {
        let is_spent = |budget: Budget| budget.is_spent(self.timeouts_spent());
        self.is_past_deadline()
            || self.tests() >= self.most_tests
            || match self.phase {
                Phase::Open => self.context.is_at_the_edge(),
                Phase::Tidying { budget, .. } => is_spent(budget),
                Phase::EdgeReached => true,
                Phase::FullSize => is_spent(self.budget),
            }
    }

    /// False if the agenda's limits came first.
    fn run_to_fixed_point(&mut self) -> Result<bool, Stopped> {
        for sweeps in 0.. {
            self.run_stages(&STAGES)?;
            if self.is_out_of_time() || self.agenda.most_sweeps.is_some_and(|most| sweeps >= most) {
                break;
            }
            // An edit that has failed before is the least likely to hold, so its turn comes last.
            while self.sweep(Walk::Untried)? && !self.is_out_of_time() {
                self.run_stages(&STAGES)?;
            }
            if !self.sweep(Walk::Sweep)? && !self.take_excursions()? {
                return Ok(!self.is_out_of_time() && !self.passes.iter().any(Pass::is_spent));
            }
        }
        Ok(false)
    }

    /// Tries edits that have not failed before, until there are none.
    pub(super) fn run_stages(&mut self, stages: &[Stage]) -> Result<(), Stopped> {
        loop {
            let (start, setbacks) = (self.head.id, self.history.setbacks);
            for &stage in stages {
                let before = self.head.counts.instructions;
                self.run_stage(stage)?;
                // Finer edits are wasted on what coarser ones can now remove.
                let has_gained = stage > Stage::Module && self.head.counts.instructions < before;
                if has_gained || self.history.setbacks != setbacks {
                    break;
                }
            }
            self.drain()?;
            if (self.head.id, self.history.setbacks) == (start, setbacks) || self.is_out_of_time() {
                return Ok(());
            }
        }
    }

    fn run_stage(&mut self, stage: Stage) -> Result<(), Stopped> {
        let mut open: Vec<usize> =
            (0..self.passes.len()).filter(|it| self.passes[*it].reducer.stage == stage).collect();
        open.iter().for_each(|pass| self.passes[*pass].restart());
        let (mut patience, setbacks) = (FIRST_PATIENCE, self.history.setbacks);
        let last_chance = self.tests() + COSMETIC_TESTS;
        while !open.is_empty() {
            self.wait_for_a_job()?;
            // However long the search was, its result should still be readable.
            let is_cosmetic = COSMETIC.contains(&stage);
            let is_over = self.is_out_of_time() || self.history.setbacks != setbacks;
            // At a hang's edge, though, each no may cost a timeout.
            let has_had_chance = self.context.is_at_the_edge() && self.tests() >= last_chance;
            if self.is_past_deadline() || is_over && (!is_cosmetic || has_had_chance) {
                break;
            }
            match open.iter().position(|pass| self.passes[*pass].misses < patience) {
                Some(at) if !self.start_next(open[at], Walk::Fresh) => {
                    // Until these have ended, any other test would be of the whole input.
                    let tactic = self.passes[open.remove(at)].tactic;
                    if stage == Stage::Module
                        && matches!(tactic, Tactic::Named(_) | Tactic::Apart(_))
                    {
                        self.drain()?;
                    }
                }
                Some(_) => {}
                None => patience *= 2,
            }
        }
        Ok(())
    }

    /// False once the pass has nothing left to try.
    fn start_next(&mut self, pass: usize, walk: Walk) -> bool {
        let (start, hints) = (Instant::now(), self.hints());
        let (this, head, misses) = (&mut self.passes[pass], &self.head, &self.misses);
        let screening =
            (walk == Walk::Fresh).then(|| this.next_to_screen(head, &hints, misses)).flatten();
        let (chunk, walk) = match screening {
            Some(single) => (Some(single), Walk::Screen),
            None => (this.next_chunk(head, &hints, misses, walk), walk),
        };
        self.tally(self.passes[pass].reducer.name).own += start.elapsed();
        chunk.map(|chunk| self.start_edits(pass, chunk, walk)).is_some()
    }

    /// Starts all that the pass has to try.
    pub(super) fn walk(&mut self, pass: usize, walk: Walk) -> Result<(), Stopped> {
        self.passes[pass].restart();
        let setbacks = self.history.setbacks;
        loop {
            self.wait_for_a_job()?;
            if self.is_out_of_time()
                || self.history.setbacks != setbacks
                || !self.start_next(pass, walk)
            {
                return Ok(());
            }
        }
    }

    /// Tries each edit alone. False if none could be made.
    fn sweep(&mut self, walk: Walk) -> Result<bool, Stopped> {
        let start = self.head.clone();
        self.is_unsettled = false;
        for pass in 0..self.passes.len() {
            if !COSMETIC.contains(&self.passes[pass].reducer.stage) {
                self.walk(pass, walk)?;
            }
            if self.head.counts.instructions != start.counts.instructions {
                break;
            }
        }
        self.drain()?;
        Ok(self.head.id != start.id || self.is_unsettled && walk == Walk::Sweep)
    }
}
