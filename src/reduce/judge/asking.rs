//! Puts one candidate to the user's test or to its stand-in.

use anyhow::Result;
use interestingness::Verdict as Seen;
use interestingness::{Cancel, Ending, Failure, Kind, Options, Run};
use reducers::Verdict;

use super::Referee;
use crate::reduce::stand_in::StandIn;

impl Referee<'_> {
    /// Learns from a run, and gives the search's verdict on it: `yes` if it is interesting.
    fn verdict(&self, seen: Seen, run: &Run, text: &[u8], yes: Verdict) -> Result<Verdict> {
        match seen {
            Seen::Interesting => {
                self.wait().into_iter().for_each(|wait| wait.note_yes(run));
                if let Some(function) = Failure::of(run).and_then(|failure| failure.function) {
                    self.state().function = Some(function);
                }
                return Ok(yes);
            }
            Seen::Cancelled => return Ok(Verdict::Cancelled),
            Seen::Invalid(_) => return Ok(Verdict::Invalid),
            Seen::Other(failure) if failure.kind != Kind::Hang && !self.is_script() => {
                self.others.note(failure, text)?
            }
            Seen::Other(_) | Seen::Passes => {}
        }
        let took_long = run.ending == Ending::TimedOut
            || self.wait().is_some_and(|wait| wait.note_end(run.cpu, text.len()));
        Ok(if took_long { Verdict::NearMiss } else { Verdict::No })
    }

    /// Runs the user's test under `options`, up to `--repeat` times.
    pub(super) fn ask_test(&self, text: &[u8], options: &Options) -> Result<Verdict> {
        let mut verdict = Verdict::No;
        for _ in 0..self.job.settings.repeat.max(1) {
            let run = self.oracle.test(text, options)?;
            if self.is_cut(&run, options) {
                return Ok(Verdict::Likely);
            }
            verdict =
                self.verdict(self.job.subject.expectation.judge(&run), &run, text, Verdict::Yes)?;
            if verdict != Verdict::No {
                break;
            }
        }
        Ok(verdict)
    }

    /// `None` where there is no stand-in, or it cannot say.
    pub(super) fn ask_stand_in(&self, text: &[u8], options: &Options) -> Result<Option<Verdict>> {
        let Some(stand_in) =
            self.stand_in.as_ref().filter(|it| it.is_faithful.get() != Some(&false))
        else {
            return Ok(None);
        };
        let Some((seen, run)) = self.run_stand_in(stand_in, text, options)? else {
            stand_in.is_faithful.get_or_init(|| false);
            return Ok(None);
        };
        let can_say = match seen {
            Seen::Interesting => *stand_in.is_faithful.get_or_init(|| true),
            Seen::Cancelled => true,
            // A script may accept more than the failure that it was first seen to meet.
            Seen::Other(_) if self.is_script() && run.ending != Ending::TimedOut => false,
            _ => self.is_faithful(stand_in)?,
        };
        can_say.then(|| self.verdict(seen, &run, text, Verdict::Likely)).transpose()
    }

    fn run_stand_in(
        &self,
        stand_in: &StandIn,
        text: &[u8],
        options: &Options,
    ) -> Result<Option<(Seen, Run)>> {
        let judged = |run| match self.is_cut(&run, options) {
            true => (Seen::Interesting, run),
            false => (stand_in.expectation.judge(&run), run),
        };
        Ok(stand_in.run(&self.oracle, text, options)?.map(judged))
    }

    fn is_faithful(&self, stand_in: &StandIn) -> Result<bool> {
        if let Some(known) = stand_in.is_faithful.get() {
            return Ok(*known);
        }
        let input = &self.job.subject.input.bytes;
        let on_input = self.run_stand_in(stand_in, input, &self.quick(input, &Cancel::new()))?;
        let shows_it = on_input.is_some_and(|(seen, _)| seen == Seen::Interesting);
        if stand_in.is_faithful.set(shows_it).is_ok() && !shows_it {
            self.job
                .console
                .detail("the failure is different in-process, so the command itself will run");
        }
        Ok(shows_it)
    }
}
