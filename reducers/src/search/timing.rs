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

    /// How many of these steps hang for long enough, given that each takes less than the one before.
    /// With `tries_last`, all are expected to.
    pub(super) fn count_lasting(
        &mut self,
        steps: &[usize],
        mut tries_last: bool,
    ) -> Result<usize, Stopped> {
        let (mut holds, mut fails) = (0, steps.len() + 1);
        while fails - holds > 1 {
            let last = std::mem::take(&mut tries_last).then_some(steps.len());
            let mut counts =
                spread(holds, last.unwrap_or(fails), self.jobs - usize::from(last.is_some()));
            counts.extend(last);
            let picked = counts.iter().map(|count| &self.history.steps[steps[count - 1]]);
            let pass = picked.clone().find_map(|step| step.origin).map_or(0, |(pass, _)| pass);
            let versions: Vec<_> = picked.map(|step| step.version.clone()).collect();
            let rulings = self.time_all(pass, &versions, Care::Uncut)?;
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
