//! What every step works with. It is built once from the flags, so no step can forget one.

use std::fmt::{Arguments, Display};
use std::sync::Arc;
use std::time::Duration;

use interestingness::{Command, Format, Options, Pool, Run, Test, Toolchain};
use ir::Bytes;
use regex::bytes::Regex;

use super::subject::Case;
use crate::trouble::{Explain, Result, check_interrupt};

/// Types and constants are read by recursion, as deep as `ir::MAX_NESTING`.
pub const STACK_SIZE: usize = 8 << 20;

#[derive(Clone)]
pub struct Context {
    /// Holds the launcher and the memory limit.
    pub pool: Arc<Pool>,
    pub request: Request,
    /// What `--llvm` names.
    pub llvm: Option<Toolchain>,
    pub jobs: usize,
    /// That of one run.
    pub memory_limit: Option<u64>,
    /// The user chose that limit. Otherwise a build may have all of the machine.
    pub limits_builds: bool,
    /// For each reduction.
    pub max_time: Option<Duration>,
    /// Runs belong on the cluster, so no fast test may take their place here.
    pub is_remote: bool,
    pub verbosity: Verbosity,
    pub progress: &'static dyn Progress,
}

/// How to make and judge the first run.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub timeout: Option<Duration>,
    pub pattern: Option<Regex>,
    pub no_verify: bool,
    /// Runs any flag that a RUN line or a crash script asks for, and confines no program.
    pub trusts_input: bool,
    /// Lets a compiler that hangs run for half as long again, to see if it outlasts that margin.
    pub check_margin: bool,
    /// A fast test will be tried on the input, so it may as well be what verifies the input.
    pub wants_trial_run: bool,
    /// No later step blames a pass, so a compile that is slow in several need not keep to one.
    pub allows_any_slow_pass: bool,
    /// How often to try a test that fails only sometimes. It is tried at least once.
    pub attempts: usize,
    /// What llc needs to verify MIR for a script.
    pub mir_flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

/// Shows what is being done.
pub trait Progress: Sync {
    fn line(&self, message: Arguments);
    /// From now on a clock runs, beside the name of the last stage.
    fn stage(&self, name: &'static str);
    /// Shows a clock until the result is dropped.
    fn clock(&self) -> Box<dyn Send>;
    /// Shows how far some work has got, until the result is dropped.
    fn ticker(&self, status: String) -> Box<dyn Ticker>;
}

pub trait Ticker: Send {
    /// A log gets only the statuses that are `worth_a_line`, and one now and then.
    fn update(&mut self, status: &dyn Fn() -> String, worth_a_line: bool);
    /// A line that stays, above the status.
    fn line(&self, message: Arguments);
}

impl Context {
    pub fn note(&self, message: impl Display) {
        if self.verbosity > Verbosity::Quiet {
            self.progress.line(format_args!("{message}"));
        }
    }

    /// For those who ask to hear each step.
    pub fn detail(&self, message: impl Display) {
        if self.verbosity == Verbosity::Verbose {
            self.progress.line(format_args!("{message}"));
        }
    }

    pub fn warn(&self, message: impl Display) {
        self.progress.line(format_args!("warning: {message}"));
    }

    pub fn stage(&self, name: &'static str) {
        if self.verbosity > Verbosity::Quiet {
            self.progress.stage(name);
        }
    }

    pub fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let _clock = (self.verbosity > Verbosity::Quiet).then(|| self.progress.clock());
        work()
    }

    pub fn ticker(&self, status: String) -> Option<Box<dyn Ticker>> {
        (self.verbosity > Verbosity::Quiet).then(|| self.progress.ticker(status))
    }

    /// For a part of a larger job: its notes are details.
    pub fn quieter(&self) -> Self {
        let is_verbose = self.verbosity == Verbosity::Verbose;
        Self {
            verbosity: if is_verbose { Verbosity::Normal } else { Verbosity::Quiet },
            ..self.clone()
        }
    }

    pub fn with(&self, change: impl FnOnce(&mut Request)) -> Self {
        let mut changed = self.clone();
        change(&mut changed.request);
        changed
    }

    /// The limit on one run of a compiler.
    pub fn timeout(&self) -> Duration {
        self.request.timeout.unwrap_or(Test::COMPILER_TIMEOUT)
    }

    pub fn threads(&self, count: usize) -> Result<rayon::ThreadPool> {
        let threads = rayon::ThreadPoolBuilder::new().num_threads(count).stack_size(STACK_SIZE);
        threads
            .build()
            .map_err(std::io::Error::other)
            .context("cannot start the threads; try a lower -j")
    }

    pub fn exec(&self, command: &Command, options: &Options) -> Result<Run> {
        let run = self.pool.exec(command, options)?;
        check_interrupt().map(|()| run)
    }

    /// Keep it, and it lasts as long as the pool.
    pub fn temp_folder(&self) -> Result<tempfile::TempDir> {
        tempfile::tempdir_in(self.pool.temp_dir()).context("cannot make a temporary folder")
    }

    /// Of a module that may be bitcode.
    pub fn as_text(&self, case: &Case, module: &Bytes) -> Result<Bytes> {
        Ok(match Format::detect(module) {
            Format::Bitcode => self.pool.to_text(case.converter()?, module)?.into(),
            _ => module.clone(),
        })
    }
}
