//! The runs that one investigation makes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use interestingness::{
    Cancel, Command, Ending, Help, Invocation, Options, Run, Sink, Test, Tool, Toolchain, quote,
};
use tempfile::NamedTempFile;

use super::compiler::Compiler;
use crate::case::Context;
use crate::files::read;
use crate::parallel::{each, join};
use crate::trouble::{Explain, Result, Trouble};

/// The most that is read of one trace, dump or program output.
pub const MAX_LOG_BYTES: usize = 1 << 30;
/// Tracing makes llc about three times slower, and dumps cost more.
const TRACING_SLOWDOWN: u32 = 8;
const LOG_POLL: Duration = Duration::from_millis(20);

pub struct Executor<'a> {
    pub cx: &'a Context,
    pub toolchain: Option<Toolchain>,
    pub timeout: Duration,
    pub jobs: usize,
    /// Whether a finding gets its listing.
    pub lists: bool,
    pub tests: &'a AtomicU64,
}

/// A run with all that it wrote to stderr.
pub struct Log {
    pub run: Run,
    pub stderr: Vec<u8>,
    pub longest_silence: Silence,
    /// How long the log was, at regular times.
    pub lengths: Vec<usize>,
}

#[derive(Default, Clone, Copy)]
pub struct Silence {
    pub after_bytes: usize,
    pub length: Duration,
}

impl Executor<'_> {
    /// The input was verified once, and what the compiler makes of it is the question.
    pub fn options(&self) -> Options {
        Options { skip_verify: true, ..Options::timeout(self.timeout) }
    }

    pub fn run(&self, test: &Test, input: &[u8], options: &Options) -> Result<Run> {
        self.count(&describe(test), refusal_as_run(self.cx.pool.run(test, input, options))?)
    }

    pub fn exec(&self, command: &Command, options: &Options) -> Result<Run> {
        self.count(&quote(&command.argv), self.cx.pool.exec(command, options)?)
    }

    /// Keeps all of stdout, where a compiler's product may be.
    pub fn exec_whole(&self, command: &Command) -> Result<Run> {
        self.exec(command, &Options { stdout: Sink::Capture(MAX_LOG_BYTES), ..self.options() })
    }

    /// The opt or llc that `command` runs, behind any wrapper and under any name.
    pub fn compiler_of(&self, command: &Command) -> Result<Compiler> {
        let invocation = Invocation::behind_any_wrapper(command);
        let compiler = Compiler::new(&invocation, None);
        if invocation.is_opt_or_llc() {
            return Ok(compiler);
        }
        let tool = if invocation.tool.is_none() { self.help(&compiler)?.tool } else { None };
        let tool = tool.with_context(|| {
            let program = invocation.program().display();
            format!("`{program}` is neither opt nor llc. For clang or rustc, `repro` derives the opt or llc command")
        })?;
        Ok(Compiler::new(&Invocation::parse_as(tool, command), None))
    }

    /// Empty for a library that comes without its programs.
    pub fn help<'c>(&self, compiler: &'c Compiler) -> Result<&'c Help> {
        if let Some(help) = compiler.help.get() {
            return Ok(help);
        }
        let mut text = String::new();
        if let Some(program) = self.program(compiler, compiler.tool) {
            let asking = program.retaining(|_| false).with("--help-hidden");
            text = self.compile_whole(&asking, b"")?.printed();
        }
        Ok(compiler.help.get_or_init(|| Help::parse(&text)))
    }

    pub fn program(&self, compiler: &Compiler, tool: Tool) -> Option<Compiler> {
        compiler.program(self.toolchain.as_ref(), tool)
    }

    fn count(&self, command: &str, run: Run) -> Result<Run> {
        self.cx.detail(format_args!(
            "{:7.2} s  {:12}{command:.400}",
            run.wall.as_secs_f64(),
            format!("{:?}", run.ending)
        ));
        self.tests.fetch_add(1, Ordering::Relaxed);
        match run.ending {
            Ending::Cancelled => Err(Trouble::Interrupted),
            _ => Ok(run),
        }
    }

    pub fn compile(&self, compiler: &Compiler, input: &[u8]) -> Result<Run> {
        self.run(&compiler.test()?, input, &self.options())
    }

    /// For a run that answers a question about the tool: keeps all it prints, and waits for it.
    pub fn compile_whole(&self, compiler: &Compiler, input: &[u8]) -> Result<Run> {
        let options = Options {
            stdout: Sink::Capture(MAX_LOG_BYTES),
            stderr: Sink::Capture(MAX_LOG_BYTES),
            ..self.patient_options()
        };
        let run = self.run(&compiler.test()?, input, &options)?;
        if run.truncated { Err(too_much_output()) } else { Ok(run) }
    }

    /// A run whose `output` is the compiler's result.
    pub fn build(&self, compiler: &Compiler, input: &[u8]) -> Result<Run> {
        let options = Options { want_output: true, ..self.patient_options() };
        self.run(&compiler.printing().test_writing("output")?, input, &options)
    }

    pub fn output(&self, compiler: &Compiler, input: &[u8]) -> Result<Option<Vec<u8>>> {
        let run = self.build(compiler, input)?;
        Ok(if run.success() { run.output } else { None })
    }

    /// Printing takes time that a short `--timeout` was not meant to cover.
    fn patient_options(&self) -> Options {
        let limit = self.timeout.saturating_mul(2).max(Duration::from_secs(10));
        Options { skip_verify: true, ..Options::timeout(limit) }
    }

    pub fn log(&self, compiler: &Compiler, input: &[u8], hangs: bool) -> Result<Log> {
        let limit = self.timeout.max(Duration::from_secs(1)).saturating_mul(TRACING_SLOWDOWN);
        self.log_within(compiler, input, hangs, limit)
    }

    /// A traced compiler writes at every pass, so one that `hangs` is stopped once it has been
    /// silent for the timeout, however long reading and tracing took to get there.
    pub fn log_within(
        &self,
        compiler: &Compiler,
        input: &[u8],
        hangs: bool,
        limit: Duration,
    ) -> Result<Log> {
        let file = self.temp_file(".log")?;
        let cancel = Cancel::new();
        let options = Options {
            stderr: Sink::File(file.path().to_owned()),
            cancel: Some(cancel.clone()),
            skip_verify: true,
            ..Options::timeout(limit)
        };
        let test = compiler.test()?;
        let (running, ended) = mpsc::channel();
        let (run, (longest_silence, lengths)) = thread::scope(|scope| {
            let watcher =
                scope.spawn(|| watch(&file, ended, hangs.then_some(self.timeout), &cancel));
            let run = self.cx.pool.run(&test, input, &options);
            drop(running);
            (run, join(watcher))
        });
        let mut run = refusal_as_run(run)?;
        if file.as_file().metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES as u64) {
            return Err(too_much_output());
        }
        if cancel.is_cancelled() && matches!(run.ending, Ending::Cancelled) {
            run.ending = Ending::TimedOut;
        }
        let stderr = read(file.path())?;
        Ok(Log { run: self.count(&describe(&test), run)?, stderr, longest_silence, lengths })
    }

    pub fn temp_file(&self, suffix: &str) -> Result<NamedTempFile> {
        NamedTempFile::with_suffix_in(suffix, self.cx.pool.temp_dir())
            .context("cannot make a temporary file")
    }

    /// Does two independent things, at once if there are jobs for it.
    pub fn both<A: Send, B>(
        &self,
        first: impl FnOnce() -> Result<A> + Send,
        second: impl FnOnce() -> Result<B>,
    ) -> Result<(A, B)> {
        if self.jobs == 1 {
            return Ok((first()?, second()?));
        }
        thread::scope(|scope| {
            let first = scope.spawn(first);
            let second = second();
            Ok((join(first)?, second?))
        })
    }

    /// How many of `runs` tries hold.
    pub fn count_true(
        &self,
        runs: usize,
        holds: impl Fn() -> Result<bool> + Sync,
    ) -> Result<usize> {
        Ok(each(self.jobs, &vec![(); runs], |()| holds())?.into_iter().filter(|held| *held).count())
    }
}

fn describe(test: &Test) -> String {
    match test {
        Test::Script(command) | Test::Command(command) => quote(&command.argv),
        Test::InProcess(_, pipeline) => {
            format!(
                "in-process {}",
                quote(&pipeline.opt_args().or(pipeline.llc_args()).unwrap_or_default())
            )
        }
    }
}

/// libLLVM's "no such flag or pass" is an answer here, as a program's would be.
fn refusal_as_run(result: interestingness::Result<Run>) -> Result<Run> {
    match result {
        Err(interestingness::Error::Llvm(message)) => {
            Ok(Run { stderr: message.into_bytes(), ..Run::ended(Ending::Exit(1)) })
        }
        other => Ok(other?),
    }
}

fn watch(
    log: &NamedTempFile,
    ended: Receiver<()>,
    patience: Option<Duration>,
    cancel: &Cancel,
) -> (Silence, Vec<usize>) {
    let mut lengths = Vec::new();
    let (mut size, mut since, mut longest) = (0, Instant::now(), Silence::default());
    while ended.recv_timeout(LOG_POLL) == Err(RecvTimeoutError::Timeout) {
        let now = log.as_file().metadata().map_or(size, |file| file.len() as usize);
        lengths.push(now);
        if now != size {
            (size, since) = (now, Instant::now());
        } else if size > 0 && since.elapsed() > longest.length {
            longest = Silence { after_bytes: size, length: since.elapsed() };
        }
        if size > MAX_LOG_BYTES || patience.is_some_and(|patience| longest.length >= patience) {
            cancel.cancel();
        }
    }
    (longest, lengths)
}

fn too_much_output() -> Trouble {
    let advice = "shrink the input with `reduce` first";
    Trouble::Unable(format!("a run printed more than the limit of 1 GiB; {advice}"))
}
