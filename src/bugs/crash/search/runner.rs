//! Runs the user's test or its fast test for the test policy, and keeps count.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use interestingness::{
    Ending, Error, Failure, Format, Kind, Options, Oracle, Rejection, Run, Slowness, Strictness,
    Verdict,
};
use reducers::{Fidelity, Limit, Measurement, Pace, Profile, Runner, Seen};

use super::drift::Drift;
use super::guess::FastJudge;
use super::other_failures::OtherFailures;
use super::run_like;
use crate::bugs::crash::Crash;
use crate::bugs::crash::source::GoodClang;
use crate::bugs::crash::trial_run::SHORTEST_HANG;
use crate::case::{SearchOptions, Subject, Token};
use crate::trouble::{Explain, Result, Trouble, check_interrupt};

/// A candidate that takes this many times longer than the input is not heading for the same crash.
const PATIENCE: u32 = 10;
const LEAST_PATIENCE: Duration = Duration::from_millis(500);
/// A hang's result outlasts the timeout by this factor, if the input did.
pub(super) const MARGIN: f64 = 1.5;

pub(super) struct PoolRunner<'a> {
    subject: &'a Subject,
    options: &'a SearchOptions<'a>,
    pub(super) fast: Option<FastJudge>,
    pub(super) others: OtherFailures,
    drift: Drift<'a>,
    good_clang: Option<&'a GoodClang>,
    /// How often each of LLVM's functions was among the innermost when a hang was stopped.
    pub(super) stops: Mutex<BTreeMap<String, u32>>,
    /// The input itself has been stopped in two passes, so that neither is the hang.
    pub(super) is_spread: AtomicBool,
    allows_any_pass: bool,
    /// The texts in which the fast test has found the bug, and so has found valid.
    verified: Mutex<HashSet<blake3::Hash>>,
    own_tests: AtomicU64,
    fast_tests: AtomicU64,
}

impl<'a> PoolRunner<'a> {
    pub(super) fn new(crash: &'a Crash, options: &'a SearchOptions) -> Result<Self> {
        let fast = if options.allows_fast_test() { FastJudge::find(crash)? } else { None };
        let trial_runs = u64::from(fast.as_ref().is_some_and(|it| it.is_faithful));
        Ok(PoolRunner {
            subject: &crash.subject,
            options,
            fast,
            others: OtherFailures::new(options.beside),
            drift: Drift::new(crash),
            good_clang: crash.helpers.as_ref().and_then(|it| it.good.as_ref()),
            stops: Mutex::default(),
            is_spread: false.into(),
            allows_any_pass: crash.cx.request.allows_any_slow_pass,
            verified: Mutex::default(),
            own_tests: 0.into(),
            fast_tests: crash.helpers.as_ref().map_or(trial_runs, |it| it.tests).into(),
        })
    }

    /// How the compiler inside a script fails, where that was seen.
    pub(super) fn inner_failure(&self) -> Option<&Failure> {
        self.fast.as_ref()?.inner_failure.as_ref()
    }

    pub(super) fn failure(&self) -> &Failure {
        self.inner_failure().unwrap_or(&self.subject.failure)
    }

    /// A script keeps its own timeout to itself, but has shown how long it waits.
    fn timeout(&self) -> Duration {
        let subject = self.subject;
        let hangs_inside = self.inner_failure().is_some_and(|it| it.kind == Kind::Hang);
        let script = &subject.first.run;
        if hangs_inside {
            script.observed_timeout().unwrap_or(script.wall)
        } else {
            subject.limits.timeout
        }
    }

    pub(super) fn profile(&self) -> Profile<'a> {
        let (subject, failure) = (self.subject, self.failure());
        let (waited, timeout, cpu) =
            (subject.first.run.wall, self.timeout(), subject.first.run.cpu);
        // A script's timeout counts elapsed time, of which a busy machine gives it only a share.
        let may_wait = waited >= SHORTEST_HANG && cpu >= SHORTEST_HANG / 4 && self.fast.is_none();
        let has_margin = self.subject.case.test.is_script() || subject.first.outlasts_margin;
        let pace = match failure.kind {
            Kind::Hang | Kind::Slow => {
                Pace::Hang { timeout, margin: Some(if has_margin { MARGIN } else { 1.0 }) }
            }
            Kind::OutOfMemory => Pace::Hang { timeout, margin: None },
            Kind::Script if may_wait => Pace::SlowScript { waited },
            _ => Pace::Prompt {
                patience: (cpu.max(waited) * PATIENCE).max(LEAST_PATIENCE).min(timeout),
            },
        };
        Profile {
            input: &subject.case.input.bytes,
            is_script: self.subject.case.test.is_script(),
            is_fault: failure.is_silent_fault(),
            repeat: self.options.repeat,
            fast_test: match &self.fast {
                None => Fidelity::Useless,
                Some(fast) if fast.is_faithful => Fidelity::Faithful,
                Some(_) => Fidelity::Untried,
            },
            pace,
        }
    }

    /// Makes one run under `limit`, after that of the other LLVM if its time sets the timeout.
    fn measure(
        &self,
        (text, limit, token): (&[u8], Limit, &Token),
        wanted: &Oracle,
        run: impl FnOnce(&Options) -> Result<Option<Run>>,
    ) -> Result<Option<Measurement>> {
        let (pool, subject) = (&self.options.cx.pool, self.subject);
        let usual = Options { cancel: Some(token.0.clone()), ..subject.options() };
        let mut timeout = None;
        if let Some(slowness) = wanted.slowness().filter(|_| !matches!(limit, Limit::Outlast(_))) {
            let options = Options { verify_with: None, ..usual.clone() };
            let theirs = run_like(pool, (&subject.case.test, &slowness.reference), text, &options)?;
            if !theirs.success() {
                check_interrupt()?;
                let is_cancelled = theirs.ending == Ending::Cancelled;
                let seen = if is_cancelled { Seen::Cancelled } else { Seen::Invalid };
                return Ok(Some(Measurement::new(seen, theirs.cpu, theirs.wall)));
            }
            timeout = Some(Slowness { reference_cpu: theirs.cpu, ..slowness.clone() }.limit());
        }
        // Beside a hang, the check of a source costs nothing. Beside a crash, it is seldom needed.
        if self.failure().is_runaway() && !self.is_valid_source(text)? {
            return Ok(Some(Measurement::new(Seen::Invalid, Duration::ZERO, Duration::ZERO)));
        }
        let limits = match limit {
            Limit::Usual => timeout.map_or(usual.clone(), Options::timeout),
            // A corrupted heap can deadlock a crashing compiler, which then uses no CPU at all.
            Limit::Patience(cpu) => {
                Options { cpu_limit: Some(cpu), wall_limit: Some(cpu * 2), ..Options::default() }
            }
            Limit::Cut(cpu) | Limit::Outlast(cpu) => {
                let dump_on_timeout =
                    !self.failure().frames.is_empty() || self.failure().pass.is_some();
                Options { cpu_limit: Some(cpu), dump_on_timeout, ..usual.clone() }
            }
            Limit::Margin(factor) => {
                Options::timeout(timeout.unwrap_or(self.timeout()).mul_f64(factor))
            }
        };
        let Options { cpu_limit, wall_limit, dump_on_timeout, .. } = limits;
        let run = run(&Options { cpu_limit, wall_limit, dump_on_timeout, ..usual })?;
        let measured = run.map(|run| self.measured(run, wanted, limit, text)).transpose()?;
        Ok(measured.map(|it| Measurement { timeout, ..it }))
    }

    fn measured(
        &self,
        run: Run,
        wanted: &Oracle,
        limit: Limit,
        text: &[u8],
    ) -> Result<Measurement> {
        check_interrupt()?;
        let is_late = run.ending == Ending::TimedOut;
        let is_cut =
            is_late && matches!(limit, Limit::Cut(cut) | Limit::Outlast(cut) if run.cpu >= cut);
        let stop = is_late.then(|| Failure::of(&run)).flatten();
        let hang = || Failure { kind: Kind::Hang, ..self.failure().clone() };
        let is_elsewhere = stop.as_ref().is_some_and(|stop| !hang().same_bug(stop));
        let is_full_run =
            matches!(limit, Limit::Margin(_)) && *text == self.subject.case.input.bytes[..];
        if is_elsewhere && is_full_run && self.allows_any_pass && self.failure().kind == Kind::Hang
        {
            self.is_spread.store(true, Ordering::Relaxed);
        }
        let is_any_pass = is_elsewhere && self.is_spread.load(Ordering::Relaxed);
        let mut other_failure = None;
        let seen = match wanted.judge(&run, Strictness::SameBuild) {
            _ if is_cut && is_elsewhere && !is_any_pass => Seen::Late,
            _ if is_cut => Seen::Cut,
            Verdict::FailsOtherwise(_) if is_any_pass => Seen::Bug,
            Verdict::Shows if self.drift.has_drifted(wanted, &run, text)? => Seen::OtherFailure,
            Verdict::Shows if !self.is_valid_source(text)? => Seen::OtherFailure,
            Verdict::Shows => Seen::Bug,
            Verdict::Cancelled => Seen::Cancelled,
            Verdict::Invalid(_) => Seen::Invalid,
            _ if is_late => Seen::Late,
            Verdict::Passes | Verdict::Untestable(_) => Seen::Nothing,
            Verdict::FailsOtherwise(failure) => {
                other_failure = Some(failure.signature());
                // Most edits of a source draw an error, which is no finding.
                let is_source = self.subject.case.input.format.is_source();
                let is_expected = is_source
                    && (failure.kind == Kind::Error
                        || self.failure().same_bug_across_builds(&failure));
                if !self.subject.case.test.is_script() && !is_expected {
                    let again = || Ok(Failure::of(&self.run_test(text, &self.subject.options())?));
                    self.others.note(
                        &failure,
                        (text, self.subject.case.test.format_of(text)),
                        again,
                    )?;
                }
                Seen::OtherFailure
            }
        };
        let failure = matches!(seen, Seen::Bug | Seen::Cut).then(|| Failure::of(&run)).flatten();
        if let Some(stop) = stop.filter(|_| failure.is_some()) {
            let mut stops = self.stops.lock().unwrap_or_else(PoisonError::into_inner);
            for name in within_pass(&stop.frames) {
                *stops.entry(name.clone()).or_default() += 1;
            }
        }
        let function = failure.and_then(|it| it.function).map(String::into_bytes);
        Ok(Measurement { function, other_failure, ..Measurement::new(seen, run.cpu, run.wall) })
    }

    /// True of anything but a candidate that a clang rejects which accepted the input.
    fn is_valid_source(&self, text: &[u8]) -> Result<bool> {
        self.good_clang.map_or(Ok(true), |it| it.accepts(&self.options.cx.pool, text))
    }

    /// The user's own test gets bitcode, if that is what it reads.
    fn run_test(&self, text: &[u8], options: &Options) -> Result<Run> {
        let (pool, subject) = (&self.options.cx.pool, self.subject);
        let mut candidate = Cow::Borrowed(text);
        if self.options.tests_bitcode || subject.case.input.format == Format::Bitcode {
            match pool.to_bitcode_like(
                self.subject.case.converter()?,
                text,
                &subject.case.input.bytes,
            ) {
                Ok(bitcode) => candidate = bitcode.into(),
                Err(Error::Llvm(message)) => {
                    return Ok(Run::ended(Ending::Invalid(Rejection::by_reader(
                        message.as_bytes(),
                    ))));
                }
                Err(error) => return Err(error.into()),
            }
        }
        self.own_tests.fetch_add(1, Ordering::Relaxed);
        let is_verified = self.verified().contains(&blake3::hash(text));
        Ok(pool.run(&subject.case.test, &candidate, &Options { is_verified, ..options.clone() })?)
    }

    fn verified(&self) -> MutexGuard<'_, HashSet<blake3::Hash>> {
        self.verified.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn tests(&self) -> u64 {
        self.own_tests.load(Ordering::Relaxed) + self.fast_tests.load(Ordering::Relaxed)
    }

    /// Whether most tests ran in forks of the compiler.
    pub(super) fn is_forked(&self) -> bool {
        self.fast.as_ref().is_some_and(|it| it.fast_test.is_forked())
            && self.fast_tests.load(Ordering::Relaxed) > self.own_tests.load(Ordering::Relaxed)
    }

    pub(super) fn busiest(&self) -> &'static str {
        match self.fast_tests.load(Ordering::Relaxed) > self.own_tests.load(Ordering::Relaxed) {
            true if self.is_forked() => "command",
            true => "in-process",
            false => self.subject.case.test.name(),
        }
    }
}

impl Runner for PoolRunner<'_> {
    type Error = Trouble;
    type CancelToken = Token;

    fn test(&self, text: &[u8], limit: Limit, token: &Token) -> Result<Measurement> {
        let run = |options: &Options| self.run_test(text, options).map(Some);
        let measured = self.measure((text, limit, token), &self.subject.oracle, run)?;
        measured.context("the test did not run")
    }

    fn fast_test(&self, text: &[u8], limit: Limit, token: &Token) -> Result<Option<Measurement>> {
        let Some(fast) = &self.fast else { return Ok(None) };
        let run = |options: &Options| fast.run(&self.options.cx.pool, text, options);
        let measured = self.measure((text, limit, token), &fast.oracle, run)?;
        self.fast_tests.fetch_add(measured.is_some().into(), Ordering::Relaxed);
        if measured.as_ref().is_some_and(|it| it.seen == Seen::Bug) {
            self.verified().insert(blake3::hash(text));
        }
        Ok(measured)
    }
}

/// The frames from the innermost pass inwards. Passes that only run others are on every stack.
fn within_pass(frames: &[String]) -> &[String] {
    frames.split_inclusive(|name| name.ends_with("Pass::run")).next().unwrap_or_default()
}
