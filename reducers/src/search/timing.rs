//! Times several versions at once, for the steps at a hang's edge that wait for their answers.

use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use super::attempt::Attempt;
use super::erased::Stopped;
use super::proposal::Version;
use super::state::Search;
use crate::{Answer, Care, Document, Ruling};

/// Up to `count` different numbers that lie evenly between two others, in order.
pub(super) fn spread(low: usize, high: usize, count: usize) -> Vec<usize> {
    let count = count.min((high - low).saturating_sub(1));
    (1..=count).map(|nth| low + (high - low) * nth / (count + 1)).collect()
}

impl<D: Document> Search<'_, '_, D> {
    /// No job may be running.
    pub(super) fn time_all(
        &mut self,
        pass: usize,
        versions: &[Arc<Version<D>>],
        care: Care,
    ) -> Result<Vec<Ruling>, Stopped> {
        let (name, context) = (self.passes[pass].reducer.name, self.context);
        let time = |version: &Arc<Version<D>>| {
            let start = Instant::now();
            let (ruling, tests) = context.time(&version.document.print(), care)?;
            Ok((ruling, (tests, start.elapsed())))
        };
        let timed: Result<Vec<_>, _> =
            self.threads.install(|| versions.par_iter().map(time).collect());
        let (rulings, times): (Vec<_>, Vec<_>) = timed?.into_iter().unzip();
        for (tests, oracle) in times {
            self.count(name, &Attempt { tests, oracle, ..Attempt::untested() }, oracle)?;
        }
        self.observer.tested(name, self.history.best().counts);
        Ok(rulings)
    }

    pub(super) fn lasts(
        &mut self,
        pass: usize,
        version: &Arc<Version<D>>,
        care: Care,
    ) -> Result<bool, Stopped> {
        let rulings = self.time_all(pass, std::slice::from_ref(version), care)?;
        Ok(rulings.iter().all(|ruling| ruling.answer.is_interesting()))
    }

    /// Lets the judge learn how much time the input has to spare. True if that is news, and little.
    pub(super) fn gauge(&mut self) -> Result<bool, Stopped> {
        self.lasts(0, &self.history.steps[0].version.clone(), Care::Gauge).map(|lasts| !lasts)
    }

    /// How many of these hang for long enough, given that each takes less than the one before.
    pub(super) fn count_lasting(&mut self, versions: &[Arc<Version<D>>]) -> Result<usize, Stopped> {
        let (mut holds, mut fails, mut reach) = (0, versions.len() + 1, self.jobs + 1);
        while fails - holds > 1 {
            // A run that ends is cheaper than one that lasts, so the probes start at that side.
            let counts = spread(holds.max(fails.saturating_sub(reach)), fails, self.jobs);
            reach *= 3;
            let picked = Vec::from_iter(counts.iter().map(|count| versions[count - 1].clone()));
            let rulings = self.time_all(0, &picked, Care::Uncut)?;
            let answers =
                || counts.iter().zip(&rulings).map(|(at, it)| (*at, it.answer.is_interesting()));
            holds = answers().filter(|(_, lasts)| *lasts).fold(holds, |most, (at, _)| most.max(at));
            fails = answers().find(|(at, _)| *at > holds).map_or(fails, |(at, _)| at);
        }
        Ok(holds)
    }

    pub(super) fn keep(
        &mut self,
        pass: usize,
        version: Arc<Version<D>>,
        answer: Answer,
    ) -> Result<(), Stopped> {
        self.tally(self.passes[pass].reducer.name).gains += 1;
        self.accept(version.clone(), answer, (pass, None))?;
        self.move_head(version);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::spread;

    #[test]
    fn probes_lie_strictly_between_and_never_coincide() {
        assert_eq!(spread(0, 9, 2), [3, 6]);
        assert_eq!(spread(4, 7, 8), [5, 6]);
        assert_eq!(spread(4, 6, 1), [5]);
        assert!(spread(4, 5, 2).is_empty() && spread(0, 9, 0).is_empty());
    }
}
