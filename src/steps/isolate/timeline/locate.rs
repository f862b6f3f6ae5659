//! Finds the pass execution in which a failure shows, from the trace of one run.

use std::collections::BTreeMap;
use std::time::Duration;

use interestingness::{Ending, Failure, Kind, Run, Tool};

use crate::steps::isolate::output::trace::{Manager, Trace};
use crate::steps::isolate::running::compile::{Compile, FailingCompile};
use crate::steps::isolate::running::compiler::Compiler;
use crate::steps::isolate::running::executor::{Executor, Log, Silence};
use crate::trouble::Result;

/// Fewer samples of a run do not tell where its time goes.
const FEWEST_SAMPLES: usize = 12;
const BACKTRACE: &str = "Stack dump without symbol names";

/// A traced run. Its `run.stderr` is free of trace lines.
pub struct Traced {
    pub trace: Trace,
    pub run: Run,
    silence: Silence,
    lengths: Vec<usize>,
}

pub enum Location {
    In(usize),
    BeforePasses,
    AfterPasses,
    /// No one execution takes most of the time.
    Spread,
    /// The traced run did not fail that way.
    Vanished,
}

/// Makes the compiler name each pass it runs, and number the optional ones.
pub fn tracing(compiler: &Compiler, manager: Manager) -> Compiler {
    let compiler = compiler.with(manager.trace_flag());
    let is_limited = ["opt-bisect-limit", "opt-bisect"].iter().any(|flag| compiler.flags.has(flag));
    if is_limited { compiler } else { compiler.with("-opt-bisect-limit=-1") }
}

/// Makes the compiler verify after each pass that it can: llc only does so for machine passes.
pub fn verifying_each(compiler: &Compiler, manager: Manager) -> Compiler {
    let is_llc_pipeline = manager == Manager::Legacy && compiler.tool == Tool::Llc;
    let flag = if is_llc_pipeline { "-verify-machineinstrs" } else { "-verify-each" };
    compiler.without(&["disable-verify"]).with(flag)
}

impl Traced {
    /// Which pass manager a tool uses depends on its version and flags, so both are tried.
    pub fn record(executor: &Executor, job: &Compile, hangs: bool) -> Result<Self> {
        let record = |manager| Self::record_with(executor, job, manager, hangs);
        let (usual, other) = match job.compiler.tool {
            Tool::Opt => (Manager::New, Manager::Legacy),
            _ => (Manager::Legacy, Manager::New),
        };
        let first = record(usual)?;
        if !first.trace.executions.is_empty() {
            return Ok(first);
        }
        let second = record(other)?;
        Ok(if second.trace.executions.is_empty() { first } else { second })
    }

    pub fn record_with(
        executor: &Executor,
        job: &Compile,
        manager: Manager,
        hangs: bool,
    ) -> Result<Self> {
        Ok(Self::read(manager, executor.log(&tracing(&job.compiler, manager), &job.input, hangs)?))
    }

    pub fn read(manager: Manager, log: Log) -> Self {
        let Log { mut run, stderr, longest_silence, lengths } = log;
        let trace = Trace::parse(manager, &stderr);
        // An in-process backtrace is added after the run, and so is not in the log.
        let captured = String::from_utf8_lossy(&run.stderr);
        let backtrace =
            captured.rfind(BACKTRACE).filter(|_| !trace.diagnostics.contains(BACKTRACE));
        run.stderr =
            [&*trace.diagnostics, backtrace.map_or("", |at| &captured[at..])].concat().into_bytes();
        Self { trace, run, silence: longest_silence, lengths }
    }

    pub fn locate(&self, stage: &FailingCompile, timeout: Duration) -> Location {
        if stage.hangs() {
            return self.locate_hang(timeout);
        }
        match Failure::of(&self.run) {
            Some(failure) if stage.recurs_in(&self.run) => self.locate_failure(&failure),
            _ => Location::Vanished,
        }
    }

    pub fn locate_failure(&self, failure: &Failure) -> Location {
        // A backend diagnostic does not stop the compiler, so its place in the trace counts.
        let diagnostics = &self.trace.diagnostics;
        let message = failure.message.as_ref().filter(|_| failure.kind == Kind::Error);
        let printed_at = message.and_then(|message| diagnostics.find(message.lines().next()?));
        let Some(at) = self.trace.printer_of(printed_at.unwrap_or(diagnostics.len())) else {
            return Location::BeforePasses;
        };
        let is_last = at + 1 == self.trace.executions.len();
        let execution = &self.trace.executions[at];
        let is_epilogue = execution.is_verifier() || execution.is_writer();
        let has_ended = match self.trace.manager {
            Manager::Legacy => execution.finished && failure.pass.is_none(),
            Manager::New => is_epilogue && failure.frames.is_empty() && failure.pass.is_none(),
        };
        if is_last && has_ended && failure.kind != Kind::BrokenIr {
            return Location::AfterPasses;
        }
        Location::In(at)
    }

    fn locate_hang(&self, timeout: Duration) -> Location {
        let timed_out = matches!(self.run.ending, Ending::TimedOut | Ending::OutOfMemory);
        if !timed_out && !self.run.success() {
            return Location::Vanished;
        }
        if self.trace.executions.is_empty() {
            return if timed_out { Location::BeforePasses } else { Location::Vanished };
        }
        // A run that ends is a pass's fault only if that pass took most of it.
        let telling = if timed_out { timeout } else { timeout.max(self.run.wall) } / 2;
        if self.silence.length < telling {
            let is_slow = timed_out || self.run.cpu >= timeout;
            return if is_slow { Location::Spread } else { Location::Vanished };
        }
        match self.trace.running_at(self.silence.after_bytes) {
            Some(at) => Location::In(at),
            None => Location::BeforePasses,
        }
    }

    /// An execution of the pass that was most often found running, and that pass's share of the time.
    pub fn busiest(&self) -> Option<(usize, f64)> {
        let mut seen = BTreeMap::<&str, Vec<usize>>::new();
        for at in self.lengths.iter().filter_map(|length| self.trace.running_at(*length)) {
            seen.entry(&self.trace.executions[at].name).or_default().push(at);
        }
        let busiest = seen.into_values().max_by_key(Vec::len)?;
        let share = busiest.len() as f64 / self.lengths.len() as f64;
        let longest = busiest.chunk_by(usize::eq).max_by_key(|run| run.len())?;
        (self.lengths.len() >= FEWEST_SAMPLES).then_some((longest[0], share))
    }

    /// The execution that took longest, and how long.
    pub fn slowest(&self) -> Option<(usize, Duration)> {
        Some((self.trace.running_at(self.silence.after_bytes)?, self.silence.length))
    }
}
