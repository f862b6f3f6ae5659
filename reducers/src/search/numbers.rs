//! Finds out whether a hang's time follows one of its constants, such as a loop's bound.

use std::time::{Duration, Instant};

use ir::Cleanup;

use super::erased::{AnyJudge, AnyToken, Stopped};
use super::growth::{Growth, Law, Sample};
use crate::{Care, Cost, Document, Number, Ruling};

/// Below this, loops and shifts fold away.
const LEAST: u64 = 2;
/// A larger result has too many constants to try.
const MOST_NUMBERS: usize = 24;
/// A run is given this share of the timeout, and one that ends must take this share of that.
const PATIENCE: u32 = 2;
const SLOW: u32 = 64;
const MOST_POINTS: usize = 6;
/// No further number is tried after this many timeouts' time.
const BUDGET: u32 = 4;

/// `None` unless the runs end slowly when one number is lowered, and the slower the less it is.
pub(super) fn growth_with_a_number<D: Document>(
    document: &D,
    judge: &AnyJudge,
) -> Result<Option<Growth>, Stopped> {
    let Cost::Timeout { timeout, .. } = judge.cost() else { return Ok(None) };
    let mut numbers = document.numbers();
    numbers.retain(|number| number.value > LEAST);
    if numbers.len() > MOST_NUMBERS {
        return Ok(None);
    }
    let started = Instant::now();
    for number in numbers.iter().take_while(|_| started.elapsed() / BUDGET < timeout) {
        let growth = NumberScan { document, judge, number }.growth(timeout / PATIENCE)?;
        if growth.law != Law::Finite && growth.points.is_sorted_by_key(|it| it.cpu) {
            return Ok(Some(Growth { number: Some(number.name.clone()), ..growth }));
        }
    }
    Ok(None)
}

struct NumberScan<'a, D: Document> {
    document: &'a D,
    judge: &'a AnyJudge<'a>,
    number: &'a Number<D::Edit>,
}

impl<D: Document> NumberScan<'_, D> {
    fn run(&self, value: u64, care: Care) -> Result<Ruling, Stopped> {
        let edited = self.document.apply(&[&(self.number.set)(value)], Cleanup::Minimal);
        self.judge.guess(&edited.print(), care, &AnyToken::default())
    }

    fn growth(&self, patience: Duration) -> Result<Growth, Stopped> {
        let instructions = self.document.counts().instructions;
        let (mut quick, mut slow) = (LEAST - 1, self.number.value);
        while slow - quick > 1 {
            let value =
                if quick < LEAST { LEAST } else { (quick as f64 * slow as f64).sqrt() as u64 };
            let value = value.clamp(quick + 1, slow - 1);
            *(if self.run(value, Care::Quick)?.answer.is_interesting() {
                &mut slow
            } else {
                &mut quick
            }) = value;
        }
        let (mut samples, mut stopped) = (Vec::<Sample>::new(), None);
        let (mut value, mut step) = (quick, (quick / 4).max(1));
        while quick >= LEAST && value < self.number.value && samples.len() < MOST_POINTS {
            let ruling = self.run(value, Care::Outlast(patience))?;
            let sample = |cpu| Sample { length: value, instructions, cpu };
            let Some(cpu) = ruling.ended_in else {
                stopped = ruling.answer.is_interesting().then(|| sample(patience));
                break;
            };
            if samples.last().is_some_and(|last| cpu < last.cpu * 2)
                || value > slow && cpu < patience / SLOW
            {
                step = step.saturating_mul(2);
            }
            samples.extend((cpu >= patience / SLOW).then(|| sample(cpu)));
            value = value.saturating_add(step);
        }
        Ok(Growth::fit(&samples, stopped))
    }
}
