//! Cuts a chain to the shortest that still hangs, and learns on the way how its time grows.

use std::time::Duration;

use super::chain::Chain;
use super::erased::Stopped;
use super::growth::{Growth, Law, length_that_takes};
use super::state::Search;
use super::timing::spread;
use crate::{Answer, Care, Cost, Document};

/// A chain is shortened to within this share of its length.
const PRECISION: usize = 32;
/// Where times follow no power, to within this share of what is left.
const ROUGH_PRECISION: usize = 4;
/// A probe is aimed at this multiple of the time that it must outlast.
const AIM: f64 = 1.12;
/// An input that seems to take less than this multiple is timed.
const LITTLE_TO_SPARE: f64 = 2.0;
/// The step before the shortest chain is longer by this part.
const RESERVE: usize = 12;
const MORE_POINTS: usize = 4;
/// The power of its length with which a chain's time must grow for it to be left loose.
const STEEP: f64 = 4.0;
/// A loose chain is longer than one that lasts by this part.
const SLACK: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    /// With time to spare, for the edits that are still to come. Only a steep chain gets that for
    /// little code, and shows on a model when a single edit costs it a link.
    Loose,
    Close,
}

impl<D: Document> Search<'_, '_, D> {
    /// Cuts off as much of the chain as the hang can spare. Says whether the head lasts, if that has
    /// been seen, and how it fits. A `whole` chain is as long as the input's.
    pub(super) fn shorten(
        &mut self,
        mut chain: Chain<D>,
        fit: Fit,
        is_checked: bool,
        is_whole: bool,
    ) -> Result<(Option<bool>, Fit), Stopped> {
        let length = chain.edits.len();
        if is_whole && self.cut_that_takes(&chain, LITTLE_TO_SPARE) == Some(0) {
            self.gauge()?;
        }
        let (mut holds, mut fails, mut lasts) = (0, chain.cut, is_checked.then_some(true));
        let mut lasting = Vec::new();
        let growth_needed = self.bar().div_duration_f64(chain.model_time).powf(1.0 / STEEP);
        let steep_length = (length - chain.cut) as f64 * growth_needed;
        let is_loose = |holds| fit == Fit::Loose && (length - holds) as f64 <= steep_length;
        while !self.is_out_of_time()
            && lasts != Some(false)
            && (lasting.is_empty() || !is_loose(holds))
        {
            let mut cuts = self.next_cuts(&chain, holds, fails);
            // The head may have lost its hang since it was last run for so long.
            if lasts.is_none() && fails < chain.cut && cuts.len() > 1 {
                cuts[0] = 0;
            }
            if cuts.is_empty() {
                break;
            }
            let versions: Vec<_> =
                cuts.iter().map(|cut| self.edited(&chain.edits[..*cut])).collect();
            let rulings = self.time_all(chain.pass, &versions, Care::Uncut)?;
            for (cut, (version, ruling)) in cuts.into_iter().zip(versions.iter().zip(rulings)) {
                chain.samples.extend(self.sample(length - cut, version, &ruling));
                if ruling.answer.is_interesting() {
                    (holds, lasts) = (if cut < fails { cut } else { holds }, Some(true));
                    lasting.push((cut, ruling.answer));
                } else if cut == 0 {
                    lasts = Some(false);
                } else {
                    fails = fails.min(cut);
                }
            }
        }
        if is_whole && lasting.is_empty() && self.gauge()? {
            return self.shorten(chain, fit, is_checked, false);
        }
        // A shorter chain that all but lasts is evidence enough until the proof.
        if lasts.is_none() && chain.samples.iter().any(|it| it.cpu >= self.bar() * 2 / 3) {
            lasts = Some(true);
        }
        let fit = if is_loose(holds) && lasts == Some(true) { Fit::Loose } else { Fit::Close };
        // With no probe that has ended, the points to fit lie between the model and what holds.
        let edge = self.cut_that_takes(&chain, 1.0).unwrap_or(holds.midpoint(fails));
        let least = if fails == chain.cut { edge.max(holds).min(fails) } else { fails };
        self.fit_growth(&mut chain, least)?;
        if let Some(&(most, _)) = lasting.iter().max_by_key(|it| it.0) {
            let longer_by =
                |part| (most.saturating_sub((length - most).div_ceil(part)), Answer::Likely);
            match fit {
                Fit::Loose => lasting = vec![longer_by(SLACK)],
                // If noise has flattered the shortest, a rollback need go no further than this one.
                Fit::Close => lasting.push(longer_by(RESERVE)),
            }
        }
        lasting.sort_by_key(|it| it.0);
        let versions = Vec::from_iter(lasting.iter().map(|it| self.edited(&chain.edits[..it.0])));
        for (version, (_, answer)) in versions.into_iter().zip(lasting) {
            if version.size < self.head.size {
                self.keep(chain.pass, version, answer)?;
            }
        }
        Ok((lasts, fit))
    }

    /// The cut that should leave this multiple of the time that a guess must outlast.
    fn cut_that_takes(&self, chain: &Chain<D>, bars: f64) -> Option<usize> {
        let needed = length_that_takes(&chain.samples, self.bar().mul_f64(bars))?;
        Some(chain.edits.len().saturating_sub(needed as usize))
    }

    /// Each round of probes costs a whole timeout, so one goes where the times so far point. It runs
    /// alone, as the result must: a run beside it may add half to its CPU time.
    fn next_cuts(&self, chain: &Chain<D>, holds: usize, fails: usize) -> Vec<usize> {
        let (length, step) = (chain.edits.len(), (chain.edits.len() / PRECISION).max(1));
        let is_smooth = matches!(Growth::fit(&chain.samples, None).law, Law::Power(_));
        // Code that takes no time follows no law, so a wide gap is halved whatever the law says.
        let is_close = (fails - holds) * ROUGH_PRECISION <= length - holds;
        match self.cut_that_takes(chain, AIM) {
            _ if fails - holds <= step => Vec::new(),
            Some(cut) if is_close && cut < holds + step => Vec::new(),
            Some(cut) if (holds + step..fails).contains(&cut) && (holds == 0 || is_smooth) => {
                vec![cut]
            }
            // Where each link multiplies the time, what is left is cheaper to get with the next model.
            _ if holds > 0 && !is_smooth && is_close => Vec::new(),
            _ if holds > 0 => spread(holds, fails, self.jobs),
            // A run that ends is cheaper than one that lasts, so the probes start at that side.
            _ => {
                let reach = (length - fails).max(self.jobs + 1);
                spread(holds.max(fails.saturating_sub(reach)), fails, self.jobs)
            }
        }
    }

    /// Times a few more cuts from `least` on, if those so far fit no law.
    fn fit_growth(&mut self, chain: &mut Chain<D>, least: usize) -> Result<(), Stopped> {
        let has_law = |chain: &Chain<D>| Growth::fit(&chain.samples, None).law != Law::Finite;
        if self.growth.law == Law::Finite && !has_law(chain) && !self.is_out_of_time() {
            let most = (chain.cut + (chain.edits.len() - chain.cut).div_ceil(3) + 1)
                .min(chain.edits.len());
            let cuts = spread(least, most, MORE_POINTS);
            let versions: Vec<_> =
                cuts.iter().map(|cut| self.edited(&chain.edits[..*cut])).collect();
            let rulings = self.time_all(chain.pass, &versions, Care::Uncut)?;
            for ((cut, version), ruling) in cuts.into_iter().zip(versions).zip(rulings) {
                chain.samples.extend(self.sample(chain.edits.len() - cut, &version, &ruling));
            }
        }
        let growth = Growth::fit(&chain.samples, None);
        // A later chain has less that takes no time, so it wins a tie.
        if growth.merit() >= self.growth.merit() {
            self.growth = growth;
        }
        Ok(())
    }

    fn bar(&self) -> Duration {
        let Cost::Timeout { bar, .. } = self.context.judge.cost() else { return Duration::ZERO };
        bar
    }
}
