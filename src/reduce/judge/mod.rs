//! Guess fast, prove slowly. The user's test is the only truth; the stand-in and the cut are guesses.

mod asking;
mod limits;
mod steady;

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Error, Result};
use interestingness::{Cancel, Failure, Format, Kind, Test};
use rayon::ThreadPool;
use reducers::{Care, Counts, Judge, Verdict};

use super::Job;
use super::oracle::Oracle;
use super::other_failures::OtherFailures;
use super::stand_in::StandIn;
use super::wait::{Trial, Wait};

/// Noise can make an uncut guess about a hang wrong once. More often, the test wants something else.
const MOST_WRONG_UNCUT_GUESSES: u32 = 2;
/// A stand-in may differ from its command on a few candidates and still save most of its runs.
const MOST_WRONG_GUESSES: u32 = 3;
const MOST_VOTES: usize = 6;

pub(super) struct Referee<'a> {
    job: Job<'a>,
    threads: &'a ThreadPool,
    pub(super) oracle: Oracle<'a>,
    pub(super) others: OtherFailures,
    stand_in: Option<StandIn>,
    wait: Option<Wait>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    trust: Trust,
    wrong_guesses: u32,
    wrong_uncut_guesses: u32,
    unsteady_results: u32,
    /// Yeses of the stand-in that the test has since agreed with, less three for each that it has not.
    credit: i64,
    function: Option<String>,
}

/// Which of a guess's answers are acted on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Trust {
    #[default]
    Both,
    OnlyNo,
    Neither,
}

impl<'a> Referee<'a> {
    pub(super) fn new(job: Job<'a>, threads: &'a ThreadPool) -> Result<Self> {
        let (subject, oracle) = (job.subject, Oracle::new(job));
        let stand_in = StandIn::find(job, &oracle)?;
        let inner = stand_in.as_ref().and_then(|it| it.inner_failure.as_ref());
        let is_checked = stand_in.as_ref().is_some_and(StandIn::has_checker);
        let wait = Wait::of(subject, inner).filter(|_| !is_checked);
        if let Some(wait) = wait.as_ref().filter(|_| subject.input.format != Format::Mir) {
            wait.note_empty(&oracle.test(b"", &subject.options())?);
        }
        let state = State {
            function: inner.unwrap_or(&subject.failure).function.clone(),
            ..State::default()
        };
        let others = OtherFailures::new(job.destination);
        Ok(Referee { job, threads, oracle, others, stand_in, wait, state: Mutex::new(state) })
    }

    pub(super) fn inner_failure(&self) -> Option<Failure> {
        self.stand_in.as_ref()?.inner_failure.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait(&self) -> Option<&Wait> {
        self.wait.as_ref().filter(|wait| !wait.is_refuted())
    }

    fn is_script(&self) -> bool {
        matches!(self.job.subject.test, Test::Script(_))
    }

    /// The user's test, with a hang held to its margin.
    fn prove(&self, text: &[u8], trial: Trial, cancel: &Cancel) -> Result<Verdict> {
        if !self.is_script() {
            return self.ask_test(text, &self.uncut(trial, cancel));
        }
        // A script's own timeout cannot be stretched, so the stand-in checks the margin.
        if self.wait().is_some_and(|wait| wait.keeps_margin)
            && let Some(no) = self
                .ask_stand_in(text, &self.uncut(trial, cancel))?
                .filter(|it| !it.is_interesting())
        {
            return Ok(no);
        }
        self.ask_test(text, &self.options(cancel))
    }
}

impl Judge for Referee<'_> {
    type Error = Error;
    type Ticket = Cancel;

    fn ticket(&self) -> Cancel {
        Cancel::new()
    }

    fn cancel(&self, ticket: &Cancel) {
        ticket.cancel();
    }

    fn guess(&self, text: &[u8], care: Care, cancel: &Cancel) -> Result<Verdict> {
        let trust = self.state().trust;
        if trust == Trust::Neither {
            return self.confirm(text, cancel);
        }
        // A guess whose yes is confirmed at once may as well be quick.
        let options = match (care, trust) {
            (Care::Uncut, Trust::Both) => self.uncut(Trial::Guess, cancel),
            _ => self.quick(text, cancel),
        };
        let may_hurry_the_test =
            !self.is_script() || self.wait().is_some() && self.stand_in.is_none();
        let verdict = match self.ask_stand_in(text, &options)? {
            Some(verdict) => verdict,
            None if may_hurry_the_test => self.ask_test(text, &options)?,
            None => self.ask_test(text, &self.options(cancel))?,
        };
        let needs_margin = verdict == Verdict::Yes && !may_hurry_the_test && self.wait().is_some();
        match verdict {
            Verdict::Likely if trust == Trust::OnlyNo && care != Care::Screen => {
                let verdict = self.confirm(text, cancel)?;
                self.state().credit += match verdict {
                    Verdict::Yes => 1,
                    Verdict::No => -3,
                    _ => 0,
                };
                Ok(verdict)
            }
            _ if needs_margin => self.confirm(text, cancel),
            _ => Ok(verdict),
        }
    }

    fn confirm(&self, text: &[u8], cancel: &Cancel) -> Result<Verdict> {
        let has_wavered = self.state().unsteady_results > 0;
        match has_wavered && self.must_be_steady() {
            true => self.is_steady(text, cancel),
            false => self.prove(text, Trial::Confirmation, cancel),
        }
    }

    fn recheck(&self, text: &[u8]) -> Result<bool> {
        let holds = || self.prove(text, Trial::Result, &Cancel::new()).map(Verdict::is_interesting);
        match self.wait() {
            // Such a script hides its limit, so the result may lie right at it.
            Some(wait) if self.is_script() && !wait.keeps_margin => {
                Ok(holds()? && holds()? && holds()?)
            }
            None if self.must_be_steady() => self.is_steady_result(text),
            None if self.needs_recheck() => {
                // The first answer to lead by two wins, so neither a false yes nor a false no decides.
                let mut lead = 0i32;
                for _ in 0..MOST_VOTES {
                    lead += if holds()? { 1 } else { -1 };
                    if lead.abs() == 2 {
                        break;
                    }
                }
                Ok(lead > 0)
            }
            _ => holds(),
        }
    }

    fn needs_recheck(&self) -> bool {
        let is_faithful =
            self.stand_in.as_ref().is_some_and(|it| it.is_faithful.get() == Some(&true));
        !is_faithful
            || self.state().wrong_guesses > 0
            || self.wait().is_some()
            || self.must_be_steady()
    }

    fn guess_was_wrong(&self, care: Care) {
        let mut state = self.state();
        state.wrong_guesses += 1;
        state.wrong_uncut_guesses += u32::from(care == Care::Uncut);
        let change = match self.wait() {
            Some(wait) if state.wrong_uncut_guesses < MOST_WRONG_UNCUT_GUESSES => {
                wait.note_wrong_cut();
                "runs like it are no longer cut early"
            }
            None if state.wrong_guesses < MOST_WRONG_GUESSES => {
                "the next ones are confirmed sooner"
            }
            _ => {
                state.trust = Trust::OnlyNo;
                "every gain is now confirmed at once"
            }
        };
        self.job.console.detail(format_args!("a wrong guess was rolled back; {change}"));
    }

    fn stop_guessing(&self) -> bool {
        // A stand-in whose yes was often wrong may have said no wrongly too.
        let mut state = self.state();
        let has_differed = state.trust == Trust::OnlyNo
            && state.credit <= 0
            && self.wait().is_none()
            && !self.is_script();
        if has_differed {
            state.trust = Trust::Neither;
        }
        has_differed
    }

    fn test_was_unreliable(&self) -> bool {
        let may_share_files = self.is_script() && self.wait().is_none() && !self.must_be_steady();
        if may_share_files {
            self.job.console.warn(
                "the test gave two answers for one file, as a script does when its runs share a \
                 scratch file; going on with one job",
            );
        }
        may_share_files
    }

    fn is_slow_to_confirm(&self) -> bool {
        self.wait().is_some()
    }

    fn has_waited_enough(&self, counts: Counts) -> bool {
        self.wait().is_some_and(|wait| wait.has_lasted_enough(counts.instructions))
    }

    fn reads_text(&self) -> bool {
        self.stand_in.is_none() && self.job.subject.failure.kind == Kind::Script
    }

    fn failing_function(&self) -> Option<Vec<u8>> {
        self.state().function.clone().map(String::into_bytes)
    }
}
