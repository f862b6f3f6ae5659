//! What `-opt-bisect-limit` says of a culprit that is known.

use super::snapshot::Timeline;
use crate::bisection::Mark;
use crate::bisection::range::first_bad_among;
use crate::trouble::Result;

/// What the optional passes up to the culprit have to do with the failure.
#[derive(Default)]
pub struct Dependence {
    pub trigger: Option<usize>,
    /// The highest limit seen to compile.
    pub good_limit: Option<u64>,
    pub needs_no_optional_pass: bool,
}

pub fn dependence(
    timeline: &Timeline,
    culprit: usize,
    judge: impl Fn(&u64) -> Result<Mark> + Sync,
) -> Result<Dependence> {
    let Timeline { executor, trace, .. } = timeline;
    let this = timeline.execution(culprit);
    let earlier = || trace.executions[..culprit].iter();
    let last = this.number.map_or_else(
        || earlier().filter_map(|e| e.number).max().unwrap_or(0),
        |number| number.saturating_sub(1),
    );
    // Skipping instruction selection only lowers it to -O0, so it can still fail.
    if this.number.is_some() {
        match judge(&last)? {
            Mark::Good => {
                return Ok(Dependence { good_limit: Some(last), ..Dependence::default() });
            }
            Mark::Skip => return Ok(Dependence::default()),
            Mark::Bad => {}
        }
    } else if last == 0 {
        return Ok(Dependence::default());
    }
    executor.cx.note("looking for an optional pass that triggers it");
    let at_zero = if last == 0 { Mark::Bad } else { judge(&0)? };
    if at_zero == Mark::Bad {
        return Ok(Dependence { needs_no_optional_pass: true, ..Dependence::default() });
    }

    // The passes on the culprit's function are few, and the trigger is nearly always one of them.
    let own = earlier().filter(|e| e.concerns(this.function())).filter_map(|e| e.number);
    let (likely, judge) = (own.map(|number| number as usize), |at| judge(&(at as u64)));
    let bad = first_bad_among(executor.jobs, last as usize, likely, at_zero == Mark::Good, judge)?;
    Ok(Dependence {
        trigger: bad.and_then(|at| trace.numbered(at as u64)),
        good_limit: bad.map(|at| at as u64 - 1),
        needs_no_optional_pass: false,
    })
}
