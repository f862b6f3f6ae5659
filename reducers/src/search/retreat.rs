//! Goes back from the edge of a finite hang. The last steps before it used up what time the hang had
//! to spare, on whatever came first.

use std::sync::Arc;

use super::erased::Stopped;
use super::history::Standing;
use super::proposal::Version;
use super::state::Search;
use crate::{Document, Stage};

/// The search starts again from a version between these many times the size of its last guess.
const RETREAT: [usize; 2] = [4, 16];

/// What the search had reached, in case the models lead to nothing as small.
pub(super) struct Edge<D: Document> {
    confirmed: Arc<Version<D>>,
    /// The large gains since then. The small ones are not worth a timeout each.
    guessed: Vec<Arc<Version<D>>>,
}

fn is_large_gain(before: usize, after: usize) -> bool {
    after * 8 < before * 7
}

impl<D: Document> Search<'_, '_, D> {
    pub(super) fn retreat(&mut self) -> Result<Edge<D>, Stopped> {
        let (good, steps) = (self.history.last_confirmed(), &self.history.steps);
        let left = |at: usize| steps[at].version.counts.instructions;
        let [least, most] = RETREAT.map(|it| self.head.counts.instructions * it);
        let larger = (0..steps.len()).rfind(|at| left(*at) >= least).unwrap_or(0);
        let earliest = (larger..steps.len()).find(|at| left(*at) <= most).unwrap_or(larger);
        // What goes with other functions takes none of the hang's time.
        let is_outside = |at: &usize| {
            steps[*at].origin.is_some_and(|it| self.passes[it.0].reducer.stage == Stage::Module)
        };
        let base = (earliest + 1..steps.len()).take_while(is_outside).last().unwrap_or(earliest);
        let gains = Vec::from_iter(
            (good + 1..steps.len()).filter(|at| is_large_gain(left(at - 1), left(*at))),
        );
        let versions =
            |at: &[usize]| Vec::from_iter(at.iter().map(|at| steps[*at].version.clone()));
        let (earlier, later) = gains.split_at(gains.partition_point(|at| *at <= base));
        let mut edge = Edge { confirmed: steps[good].version.clone(), guessed: versions(later) };
        let (start, larger) = (steps[base].version.clone(), versions(earlier));
        let mut last = base.max(good);
        if base > good && !self.confirm(base)? {
            self.gauge()?;
        }
        if self.history.steps[last].standing == Standing::Guessed {
            last = earlier[..self.count_lasting(&larger)?].last().map_or(good, |at| *at);
            edge.guessed.clear();
        }
        self.drop_steps(last + 1)?;
        if base < good {
            self.go_on_from(&start);
        }
        Ok(edge)
    }

    pub(super) fn return_if_smaller(&mut self, edge: Edge<D>) -> Result<(), Stopped> {
        if edge.confirmed.size < self.head.size {
            self.history.return_to(&edge.confirmed);
            self.return_to_best();
        }
        let mut guessed = edge.guessed;
        if self.is_past_deadline() {
            return Ok(());
        }
        guessed.retain(|it| is_large_gain(self.head.counts.instructions, it.counts.instructions));
        if let Some(version) = guessed[..self.count_lasting(&guessed)?].last() {
            self.go_on_from(version);
        }
        Ok(())
    }
}
