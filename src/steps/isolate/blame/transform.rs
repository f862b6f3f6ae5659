//! Goes below the culprit: finds the first of its transforms with which the bug shows.

use std::collections::BTreeSet;
use std::ops::Range;

use interestingness::Ending;

use crate::bisection::Mark;
use crate::bisection::range::{self, Edge};
use crate::report::Transform;
use crate::steps::isolate::output::change::change;
use crate::steps::isolate::running::compiler::Compiler;
use crate::steps::isolate::timeline::counters::{self, Counter, ENDLESS};
use crate::steps::isolate::timeline::snapshot::Timeline;
use crate::trouble::Result;

/// A pass that runs away after this many transforms is going round in them.
const LOOP_LENGTH: u64 = 10_000;
/// How many transforms in a row are skipped to get out of a loop. Many change nothing.
const LOOP_GAPS: [u64; 3] = [16, 256, 4096];
/// How far beyond the culprit's own transforms a later run of the pass may repeat the fault.
const REACH: u64 = 10_000;
/// Each further transform to skip costs a bisection, so a larger input gets fewer.
const MOST_SKIPS: usize = 12;
const BYTES_TO_BISECT: usize = 1 << 20;

type Judge<'a> = dyn Fn(&Compiler) -> Result<Mark> + Sync + 'a;

/// `judge` marks a variant of the timeline's compiler. If the culprit `runs_away`, each bad
/// verdict costs a timeout.
pub fn find(
    timeline: &Timeline,
    at: usize,
    runs_away: bool,
    judge: &Judge,
) -> Result<Option<Transform>> {
    for counter in counters::of_execution(timeline, at, runs_away)? {
        let Counter { name, indices } = &counter;
        let count = indices.end - indices.start;
        timeline.executor.cx.note(format_args!("bisecting {count} transforms of {name}"));
        let search = Search { timeline, at, counter: &counter, runs_away, judge };
        let found = if search.loops() { search.start_of_loop()? } else { search.first_bad()? };
        if let Some(index) = found {
            let (workaround, skips) = search.workaround(index)?.unzip();
            let (counter, change) = (name.clone(), search.change(index)?);
            return Ok(Some(Transform {
                counter,
                index,
                change,
                workaround,
                skips: skips.flatten(),
            }));
        }
    }
    Ok(None)
}

struct Search<'a> {
    timeline: &'a Timeline<'a>,
    at: usize,
    counter: &'a Counter,
    runs_away: bool,
    judge: &'a Judge<'a>,
}

impl Search<'_> {
    fn loops(&self) -> bool {
        self.runs_away && self.counter.indices.end - self.counter.indices.start >= LOOP_LENGTH
    }

    /// Stops optimising before transform `end`.
    fn up_to(&self, end: u64) -> Compiler {
        let compiler = self.timeline.job.compiler.with(&self.counter.flag([], end));
        let number = self.timeline.execution(self.at).number;
        number.map_or(compiler.clone(), |number| compiler.limited(number))
    }

    fn first_bad(&self) -> Result<Option<u64>> {
        let Range { start, end } = self.counter.indices;
        let judge = |made: usize| (self.judge)(&self.up_to(start + made as u64));
        let last = (end - start) as usize;
        // A pass that dies mostly does so in the last transform that it began.
        let without_last = judge(last - 1)?;
        if without_last == Mark::Good {
            return Ok((judge(last)? == Mark::Bad).then_some(end - 1));
        }
        if without_last == Mark::Skip && judge(last)? != Mark::Bad || self.runs_away {
            return Ok(None);
        }
        let without_any = judge(0)?;
        if without_any == Mark::Bad {
            return Ok(None);
        }
        let jobs = self.timeline.executor.jobs;
        Ok(match range::first_bad(jobs, last, without_any == Mark::Good, judge)? {
            Edge::At(made @ 1..) => Some(start + made as u64 - 1),
            _ => None,
        })
    }

    /// Any limit ends a loop. So a gap of skipped transforms slides in from the start until the
    /// compile ends, and then loses what it does not need at its front.
    fn start_of_loop(&self) -> Result<Option<u64>> {
        let Range { start, end } = self.counter.indices;
        let (jobs, inside) = (self.timeline.executor.jobs, ((end - start) / 8) as usize);
        let mark = |gap| self.ends_without([gap]).map(cured);
        for length in LOOP_GAPS {
            let gap_at = |offset: usize| {
                start + (offset as u64).saturating_sub(length)..start + offset as u64
            };
            if mark(gap_at(inside))? != Mark::Bad {
                continue;
            }
            let Edge::At(offset) = range::first_bad(jobs, inside, true, |it| mark(gap_at(it)))?
            else {
                break;
            };
            let Range { start, end } = gap_at(offset);
            let last = |count: usize| mark(end - count as u64..end);
            if let Edge::At(count) = range::first_bad(jobs, (end - start) as usize, true, last)? {
                return Ok(Some(end - count as u64));
            }
        }
        Ok(None)
    }

    /// Tells a loop by its count, which takes far less than a timeout.
    fn ends_without(&self, skipped: impl IntoIterator<Item = Range<u64>>) -> Result<bool> {
        let Timeline { executor, job, .. } = self.timeline;
        let Some(program) = executor.program(&job.compiler, job.compiler.tool) else {
            return Ok(false);
        };
        let horizon = self.counter.indices.start.midpoint(self.counter.indices.end);
        let bounded = counters::totalling(&program.with(&self.counter.flag(skipped, horizon)));
        let run = executor.compile(&bounded, &job.input)?;
        let mut totals = counters::totals(&run.stderr);
        let is_short = totals.any(|(name, total)| name == self.counter.name && total < horizon);
        Ok(run.ending == Ending::Exit(0) && is_short)
    }

    /// A flag with which the whole command works, and how many transforms it skips unless that is
    /// all from some point on.
    fn workaround(&self, index: u64) -> Result<Option<(String, Option<usize>)>> {
        // A loop is left through a gap. Any other fault may come back in a later run of the pass,
        // so the search goes from the end, where one index stands for itself and all after it.
        let (later, open, most) = if self.loops() {
            (Vec::from_iter(index + 1..index + REACH), ENDLESS, 1)
        } else {
            let open = self.counter.indices.end + REACH;
            let affordable = BYTES_TO_BISECT / self.timeline.job.input.len().max(1);
            let most = if self.runs_away { 0 } else { affordable.clamp(1, MOST_SKIPS) };
            (Vec::from_iter((index + 1..=open).rev()), open, most)
        };
        let gaps = |also: &[u64]| {
            let skipped = BTreeSet::from_iter(also.iter().copied().chain([index])).into_iter();
            Vec::from_iter(skipped.map(|it| it..if it == open { ENDLESS + 1 } else { it + 1 }))
        };
        let flag = |also: &[u64]| self.counter.flag(gaps(also), ENDLESS + 1);
        let works = |also: &[u64]| -> Result<bool> {
            Ok((self.judge)(&self.timeline.job.compiler.with(&flag(also)))? == Mark::Good)
        };
        let seems_to =
            |also: &[u64]| if self.loops() { self.ends_without(gaps(also)) } else { works(also) };
        let mut also = Vec::new();
        if !seems_to(&also)? {
            if !seems_to(&later)? {
                return Ok(None);
            }
            let judge = |also: &[u64]| seems_to(also).map(cured);
            also = range::needed(self.timeline.executor.jobs, &later, most, judge)?.items;
        }
        let skips = (!also.contains(&open)).then_some(also.len() + 1);
        Ok((!self.loops() || works(&also)?).then(|| (flag(&also), skips)))
    }

    /// Empty if the compiler does not survive the transform.
    fn change(&self, index: u64) -> Result<Vec<String>> {
        if self.runs_away && !self.loops() {
            return Ok(Vec::new());
        }
        let executor = self.timeline.executor;
        let (old, new) =
            executor.both(|| self.code_before(index), || self.code_before(index + 1))?;
        Ok(old.zip(new).map(|(old, new)| change(&old, &new)).unwrap_or_default())
    }

    /// What the culprit leaves if it stops before transform `end`. It need not be valid.
    fn code_before(&self, end: u64) -> Result<Option<Vec<u8>>> {
        let Timeline { executor, job, .. } = self.timeline;
        let checks = ["filetype", "verify-each", "verify-machineinstrs"];
        let compiler = self.up_to(end).without(&checks).with("-disable-verify");
        let stop =
            self.timeline.boundary_after(self.at).filter(|_| self.timeline.is_llc_pipeline());
        executor.output(&stop.map_or(compiler.clone(), |it| compiler.with(&it.stop())), &job.input)
    }
}

/// A search for what has to be skipped looks for the first success.
fn cured(is_cured: bool) -> Mark {
    if is_cured { Mark::Bad } else { Mark::Good }
}
