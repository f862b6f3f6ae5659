//! Guess fast, prove slowly. The user's test is the only truth; the stand-in and the cut are guesses.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Error, Result};
use interestingness::{Cancel, Ending, Failure, Kind, Options, Test};
use reducers::{Judge, Rewriter, Verdict};

use super::Run;
use super::cut::Cut;
use super::oracle::Oracle;
use super::other_failures::OtherFailures;
use super::stand_in::{SHORTEST_HANG, StandIn};

/// The result of reducing a hang outlasts the timeout by this factor, if the input did.
const MARGIN: f64 = 1.5;
/// A reduction walks to the edge of whatever limit it is given, and CPU time is noisy. So the
/// search starts with a higher bar, which each close call lowers by a step.
const HIGHEST_BAR: f64 = 2.0;
const LOWEST_BAR: f64 = 1.65;
const BAR_STEP: f64 = 0.025;
/// A candidate that takes this many times longer than the input is not heading for the same crash.
const PATIENCE: u32 = 10;
const LEAST_PATIENCE: Duration = Duration::from_secs(2);
/// Clean-up passes get this long, and more for a large module, as they may meet the user's hang.
const REWRITE_TIME: Duration = Duration::from_millis(100);
const REWRITE_TIME_PER_BYTE: Duration = Duration::from_micros(4);

pub(super) struct Referee<'a> {
    run: Run<'a>,
    pub(super) oracle: Oracle<'a>,
    pub(super) others: OtherFailures,
    stand_in: Option<StandIn>,
    wait: Option<Wait>,
    state: Mutex<State>,
}

/// For a failure that shows by taking too long.
#[derive(Clone, Copy)]
struct Wait {
    timeout: Duration,
    keeps_margin: bool,
}

struct State {
    trust: Trust,
    wrong_guesses: u32,
    cut: Cut,
    bar: f64,
    /// The CPU time of the last run that refuted a guess.
    refuted_in: Duration,
    function: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trust {
    /// The stand-in's yes is acted on, and so is a cut.
    Full,
    /// The stand-in's yes is acted on only if it ran to the end.
    Uncut,
    /// Only its no is.
    Filter,
    None,
}

impl<'a> Referee<'a> {
    pub(super) fn new(run: Run<'a>, input: &[u8]) -> Result<Self> {
        let (subject, oracle) = (run.subject, Oracle::new(run));
        let stand_in = StandIn::find(run, &oracle, input)?;
        let inner = stand_in.as_ref().and_then(|it| it.inner_failure.as_ref());
        let (waited, failure) = (subject.baseline.wall, inner.unwrap_or(&subject.failure));
        let wait = match (failure.kind, inner) {
            (Kind::Hang, Some(_)) => Some(Wait { timeout: waited, keeps_margin: true }),
            (Kind::Hang, None) => {
                Some(Wait { timeout: subject.timeout, keeps_margin: subject.outlasts_margin })
            }
            (Kind::OutOfMemory, _) => Some(Wait { timeout: subject.timeout, keeps_margin: false }),
            (Kind::Script, _) if subject.baseline.cpu >= SHORTEST_HANG => {
                Some(Wait { timeout: waited, keeps_margin: false })
            }
            _ => None,
        };
        let state = State {
            trust: Trust::Full,
            wrong_guesses: 0,
            cut: Cut::default(),
            bar: HIGHEST_BAR,
            refuted_in: Duration::ZERO,
            function: failure.function.clone(),
        };
        let others = OtherFailures::new(run.destination);
        let referee = Referee { run, oracle, others, stand_in, wait, state: Mutex::new(state) };
        if wait.is_some() && subject.input.format != interestingness::Format::Mir {
            // What a run costs with nothing to compile gives the first cut.
            let empty = referee.oracle.test(b"", &subject.options())?;
            referee.state().cut.learn(empty.cpu, 0);
        }
        Ok(referee)
    }

    pub(super) fn inner_failure(&self) -> Option<Failure> {
        self.stand_in.as_ref()?.inner_failure.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_script(&self) -> bool {
        matches!(self.run.subject.test, Test::Script(_))
    }

    fn options(&self, cancel: &Cancel) -> Options {
        Options { cancel: Some(cancel.clone()), ..self.run.subject.options() }
    }

    /// The options under which a compiler must hang for `factor` times the timeout, if it must.
    fn outlasting(&self, factor: f64, cancel: &Cancel) -> Options {
        let Some(wait) = self.wait.filter(|wait| wait.keeps_margin) else {
            return self.options(cancel);
        };
        let Options { cpu_limit, wall_limit, dump_on_timeout, .. } =
            Options::timeout(wait.timeout.mul_f64(factor));
        Options { cpu_limit, wall_limit, dump_on_timeout, ..self.options(cancel) }
    }

    /// The options for a guess: cut early for a hang, and short of patience for anything else.
    fn hasty(&self, text: &[u8], cancel: &Cancel) -> Options {
        let limit = match self.wait {
            Some(wait) => {
                self.state().cut.for_size(text.len()).filter(|cut| *cut < wait.timeout / 2)
            }
            None => Some(
                (self.run.subject.baseline.cpu * PATIENCE)
                    .max(LEAST_PATIENCE)
                    .min(self.run.subject.timeout),
            ),
        };
        match limit {
            Some(limit) => {
                Options { cpu_limit: Some(limit), dump_on_timeout: false, ..self.options(cancel) }
            }
            None => self.patient(cancel),
        }
    }

    fn patient(&self, cancel: &Cancel) -> Options {
        let bar = self.state().bar;
        if self.is_script() && self.stand_in.is_none() {
            self.options(cancel)
        } else {
            self.outlasting(bar, cancel)
        }
    }

    fn is_cut(&self, run: &interestingness::Run, options: &Options) -> bool {
        let is_hasty =
            options.cpu_limit.is_some_and(|limit| run.cpu >= limit) && !options.dump_on_timeout;
        self.wait.is_some() && run.ending == Ending::TimedOut && is_hasty
    }

    /// Turns a run's verdict into the search's, with `yes` for an interesting run.
    fn verdict(
        &self,
        seen: interestingness::Verdict,
        run: &interestingness::Run,
        text: &[u8],
        yes: Verdict,
    ) -> Result<Verdict> {
        use interestingness::Verdict::*;
        match seen {
            Interesting => {
                let function = Failure::of(run).and_then(|failure| failure.function);
                let mut state = self.state();
                state.function = function.or(state.function.take());
                return Ok(yes);
            }
            Cancelled => return Ok(Verdict::Cancelled),
            Invalid(_) => return Ok(Verdict::Invalid),
            Other(failure) if failure.kind != Kind::Hang && !self.is_script() => {
                self.others.note(failure, text)?
            }
            Other(_) | Passes => {}
        }
        let Some(wait) = self.wait else {
            return Ok(if run.ending == Ending::TimedOut {
                Verdict::NearMiss
            } else {
                Verdict::No
            });
        };
        let mut state = self.state();
        state.cut.learn(run.cpu, text.len());
        if wait.keeps_margin && run.cpu > wait.timeout.mul_f64(LOWEST_BAR) {
            state.bar = (state.bar - BAR_STEP).max(LOWEST_BAR);
        }
        Ok(if run.cpu > wait.timeout / 8 && self.took_unusually_long(&state, run, text) {
            Verdict::NearMiss
        } else {
            Verdict::No
        })
    }

    fn took_unusually_long(&self, state: &State, run: &interestingness::Run, text: &[u8]) -> bool {
        state.cut.usual(text.len()).is_some_and(|usual| run.cpu > usual * 2)
            || self.stand_in.is_some()
    }

    /// Runs the user's test under `options`, up to `--repeat` times.
    fn ask_test(&self, text: &[u8], options: &Options) -> Result<Verdict> {
        let mut verdict = Verdict::No;
        for _ in 0..self.run.settings.repeat.max(1) {
            let run = self.oracle.test(text, options)?;
            if self.is_cut(&run, options) {
                return Ok(Verdict::Likely);
            }
            self.state().refuted_in = run.cpu;
            verdict =
                self.verdict(self.run.subject.expectation.judge(&run), &run, text, Verdict::Yes)?;
            if verdict != Verdict::No {
                break;
            }
        }
        Ok(verdict)
    }

    /// `None` where the stand-in cannot say.
    fn ask_stand_in(
        &self,
        stand_in: &StandIn,
        text: &[u8],
        options: &Options,
    ) -> Result<Option<Verdict>> {
        if stand_in.is_faithful.get() == Some(&false) {
            return Ok(None);
        }
        let Some(run) = self.oracle.stand_in(&stand_in.test, text, options)? else {
            stand_in.is_faithful.get_or_init(|| false);
            return Ok(None);
        };
        let seen = stand_in.expectation.judge(&run);
        if self.is_cut(&run, options) || seen == interestingness::Verdict::Interesting {
            stand_in.is_faithful.get_or_init(|| true);
            return self
                .verdict(interestingness::Verdict::Interesting, &run, text, Verdict::Likely)
                .map(Some);
        }
        // A script may accept more than the failure that it was first seen to meet.
        let is_open = self.is_script()
            && run.ending != Ending::TimedOut
            && matches!(seen, interestingness::Verdict::Other(_));
        if is_open || !self.is_faithful(stand_in)? {
            return Ok(None);
        }
        self.state().refuted_in = run.cpu;
        self.verdict(seen, &run, text, Verdict::Likely).map(Some)
    }

    fn is_faithful(&self, stand_in: &StandIn) -> Result<bool> {
        if let Some(known) = stand_in.is_faithful.get() {
            return Ok(*known);
        }
        let options = self.hasty(&stand_in.input, &Cancel::new());
        let shows_it =
            self.oracle.stand_in(&stand_in.test, &stand_in.input, &options)?.is_some_and(|run| {
                self.is_cut(&run, &options)
                    || stand_in.expectation.judge(&run) == interestingness::Verdict::Interesting
            });
        if stand_in.is_faithful.set(shows_it).is_ok() && !shows_it {
            self.run
                .console
                .detail("the failure is different in-process, so the command itself will run");
        }
        Ok(shows_it)
    }

    /// The user's test, with a hang held to `factor` times its timeout.
    fn prove(&self, text: &[u8], factor: f64, cancel: &Cancel) -> Result<Verdict> {
        if !self.is_script() {
            return self.ask_test(text, &self.outlasting(factor, cancel));
        }
        // A script's own timeout cannot be stretched, so the stand-in checks the margin.
        if let Some(stand_in) =
            self.stand_in.as_ref().filter(|_| self.wait.is_some_and(|it| it.keeps_margin))
            && let Some(no) = self
                .ask_stand_in(stand_in, text, &self.outlasting(factor, cancel))?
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

    fn guess(&self, text: &[u8], cancel: &Cancel) -> Result<Verdict> {
        let trust = self.state().trust;
        let options =
            if trust == Trust::Uncut { self.patient(cancel) } else { self.hasty(text, cancel) };
        let stand_in = self
            .stand_in
            .as_ref()
            .filter(|_| trust != Trust::None && self.run.settings.repeat <= 1);
        match stand_in.map(|it| self.ask_stand_in(it, text, &options)).transpose()?.flatten() {
            Some(Verdict::Likely) if trust == Trust::Filter => self.confirm(text, cancel),
            Some(verdict) => Ok(verdict),
            None if trust == Trust::Full
                && (self.wait.is_some() && stand_in.is_none() || !self.is_script()) =>
            {
                self.ask_test(text, &options)
            }
            None => self.confirm(text, cancel),
        }
    }

    fn confirm(&self, text: &[u8], cancel: &Cancel) -> Result<Verdict> {
        let (trust, bar) = {
            let state = self.state();
            (state.trust, state.bar)
        };
        self.prove(
            text,
            if trust == Trust::Uncut && self.stand_in.is_some() { MARGIN } else { bar },
            cancel,
        )
    }

    fn recheck(&self, text: &[u8]) -> Result<bool> {
        let holds = || self.prove(text, MARGIN, &Cancel::new()).map(Verdict::is_interesting);
        match self.wait {
            // Such a script hides its limit, so the result may lie right at it.
            Some(Wait { keeps_margin: false, .. }) if self.is_script() => {
                Ok(holds()? && holds()? && holds()?)
            }
            Some(_) => holds(),
            None => {
                // The first answer to lead by two wins, so neither a false yes nor a false no decides.
                let mut lead = 0i32;
                for _ in 0..6 {
                    lead += if holds()? { 1 } else { -1 };
                    if lead.abs() == 2 {
                        break;
                    }
                }
                Ok(lead > 0)
            }
        }
    }

    fn guess_was_wrong(&self, _text: &[u8]) {
        let mut state = self.state();
        state.wrong_guesses += 1;
        let refuted_in = state.refuted_in;
        state.cut.raise_above(refuted_in);
        let (trust, change) = match (self.wait, state.wrong_guesses) {
            (Some(wait), 1) if refuted_in < wait.timeout / 8 => (Trust::Full, "cutting runs later"),
            (Some(_), ..=4) => (Trust::Uncut, "letting runs take their time"),
            _ => (Trust::Filter, "confirming every gain"),
        };
        state.trust = trust;
        self.run
            .console
            .detail(format_args!("a guess was wrong: rolled back, and {change} from now on"));
    }

    fn stop_guessing(&self) -> bool {
        // A stand-in that has differed from its command may have said no wrongly too.
        let mut state = self.state();
        let has_differed = state.trust == Trust::Filter && self.wait.is_none() && !self.is_script();
        if has_differed {
            state.trust = Trust::None;
        }
        has_differed
    }

    fn test_was_unreliable(&self) -> bool {
        let shares_files = self.is_script() && self.wait.is_none();
        if shares_files {
            self.run.console.warn(
                "the test gave two answers for one file, as a script does when its runs share a \
                 scratch file; going on with one job",
            );
        }
        shares_files
    }

    fn is_slow_to_confirm(&self) -> bool {
        self.wait.is_some()
    }

    fn reads_text(&self) -> bool {
        self.stand_in.is_none()
            && (self.is_script() || self.run.subject.failure.kind == Kind::Script)
    }

    fn failing_function(&self) -> Option<Vec<u8>> {
        self.state().function.clone().map(String::into_bytes)
    }
}

impl Rewriter for Referee<'_> {
    fn rewrite(&self, text: &[u8], passes: &str) -> Option<Vec<u8>> {
        let limit = REWRITE_TIME + REWRITE_TIME_PER_BYTE.mul_f64(text.len() as f64);
        let options = Options { cpu_limit: Some(limit), local: true, ..Options::default() };
        self.run.pool.rewrite(self.run.subject.toolchain.as_ref()?, text, passes, &options).ok()?
    }
}
