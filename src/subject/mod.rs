//! What a program works on: an input, a test that fails on it, and how it fails.

mod baseline;
mod bitcode;
mod input;
mod naming;
mod run_line;
mod twin;
mod validity;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use interestingness::{
    Command, Error, Expectation, Failure, Options, Pipeline, Pool, Run, Sink, Test, Toolchain,
};
use regex::bytes::Regex;

use crate::cli::{Console, DoesNotFail, FailureArgs, quote};
use baseline::{Baseline, Misused};
pub(crate) use baseline::{COMPILER_TIMEOUT, describe, excerpt};
pub use input::Input;
use naming::Plan;
pub use naming::{candidates, locate, named_test};
use twin::Rehearsal;
pub(crate) use twin::SHORTEST_HANG;
use validity::{Reader, Reading};

/// How much of each output stream `--match` can see.
const MATCHED_OUTPUT: usize = 64 << 20;

/// How to make and judge the first run.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub timeout: Option<Duration>,
    pub pattern: Option<Regex>,
    pub no_verify: bool,
    /// Lets a compiler that hangs run for half as long again, to set [`Subject::outlasts_margin`].
    pub check_margin: bool,
    /// [`Subject::rehearsal`] will be asked for, so it may as well be what verifies the input.
    pub rehearse: bool,
    /// A second core may rehearse while the script runs.
    pub has_spare_job: bool,
    pub symbolize: bool,
    /// How often to try a test that fails only sometimes. It is tried at least once.
    pub attempts: usize,
    /// What llc needs to verify MIR for a script.
    pub mir_flags: Vec<String>,
}

impl From<&FailureArgs> for Request {
    fn from(args: &FailureArgs) -> Self {
        let target = [("mtriple", &args.mtriple), ("mcpu", &args.mcpu), ("mattr", &args.mattr)];
        let flag =
            |(name, value): (&str, &Option<String>)| Some(format!("-{name}={}", value.as_ref()?));
        Self {
            timeout: args.timeout,
            pattern: args.pattern.clone(),
            no_verify: args.no_verify,
            mir_flags: target.into_iter().filter_map(flag).collect(),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug)]
pub struct Subject {
    pub input: Input,
    pub test: Test,
    pub toolchain: Option<Toolchain>,
    /// Whether `toolchain` checks each candidate before the test sees it.
    pub verify: bool,
    pub failure: Failure,
    pub expectation: Expectation,
    pub baseline: Run,
    pub timeout: Duration,
    /// The input hangs for one and a half times `timeout`.
    pub outlasts_margin: bool,
    /// The opt or llc command that a script was seen to run on the input.
    pub observed: Option<Command>,
    /// How many runs it took to learn all this.
    pub runs: u64,
    rehearsal: Option<Run>,
    skip_verify: bool,
    broken_debug_info: bool,
    mir_flags: Vec<String>,
}

impl Subject {
    /// Finds the failure in whichever of the four ways `args` name it, and says which LLVM it uses.
    pub fn resolve(
        pool: &Pool,
        input: Input,
        args: &FailureArgs,
        request: &Request,
        console: Console,
    ) -> Result<Self> {
        let asked = args.llvm.as_deref().map(Toolchain::find).transpose()?;
        let baseline = Baseline { pool, input: &input, request };
        let named = named_test(args, &input.path)?.map(|test| locate(test, asked.as_ref()));
        let named = named.transpose()?;
        console.note(format_args!("checking that {} fails", input.path.display()));
        let subject = match named {
            Some(test) => baseline.establish(test, asked, Reading::Unchecked)?,
            None => search(&baseline, &Plan::new(&input, args)?, asked, console)?,
        };
        if let Some(toolchain) = &subject.toolchain {
            console.note(format_args!("using {toolchain}"));
        }
        if !subject.verify && !request.no_verify {
            console.warn(
                "found no LLVM to verify with, so the test may be given invalid IR; try --llvm",
            );
        } else if subject.verify && subject.broken_debug_info {
            console.warn("LLVM ignores the input's debug info, which is broken or out of date");
        }
        Ok(subject)
    }

    /// Fails with [`DoesNotFail`] if `test` finds nothing wrong with `input`. Without a
    /// `toolchain`, it uses the test's own or the first that accepts the input.
    pub fn new(
        pool: &Pool,
        input: Input,
        test: Test,
        toolchain: Option<Toolchain>,
        request: &Request,
    ) -> Result<Self> {
        Baseline { pool, input: &input, request }.establish(test, toolchain, Reading::Unchecked)
    }

    /// The options under which a run of the test is the truth about a candidate.
    pub fn options(&self) -> Options {
        let has_pattern = matches!(self.expectation, Expectation::Matches(_));
        Options {
            verify_with: self.toolchain.clone().filter(|_| self.verify),
            mir_flags: self.mir_flags.clone(),
            skip_verify: self.skip_verify,
            allow_broken_debug_info: self.broken_debug_info,
            ..limits(&self.test, Some(self.timeout), has_pattern)
        }
    }

    /// The in-process twin of the command, or of the one that the script was seen to run. It has
    /// not been tried: it may fail in another way, or not start.
    pub fn stand_in(&self) -> Option<Test> {
        let command = match &self.test {
            Test::Command(command) if command.tool().is_some() => command,
            _ => self.observed.as_ref()?,
        };
        twin::of(command, &self.input)
    }

    /// What a script's stand-in does with the input.
    pub fn rehearsal(&self, pool: &Pool) -> Result<Option<Run>> {
        match &self.rehearsal {
            Some(run) => Ok(Some(run.clone())),
            None => Rehearsal::after_script(pool, &self.input, &self.baseline, None, true),
        }
    }

    /// A command that shows the failure on `file`.
    pub fn reproduce(&self, file: &Path) -> Vec<OsString> {
        match &self.test {
            Test::Script(script) => script.argv.iter().cloned().chain([file.into()]).collect(),
            Test::Command(command) => command.argv_for(file),
            Test::InProcess(toolchain, pipeline) => naming::as_command(toolchain, pipeline)
                .map(|command| command.argv_for(file))
                .or_else(|| as_pipe(toolchain, pipeline, file))
                .unwrap_or_else(|| as_own_command(toolchain, pipeline, file)),
        }
    }
}

/// Tries the plan's tests until one fails. A guessed plan moves on to other LLVMs.
fn search(
    baseline: &Baseline,
    plan: &Plan,
    asked: Option<Toolchain>,
    console: Console,
) -> Result<Subject> {
    let Baseline { pool, input, request } = *baseline;
    let is_guess = !matches!(plan, Plan::Asked(_));
    let may_move_on = is_guess && asked.is_none();
    let (first, first_reading) = plan.first_toolchain(pool, input, asked, request)?;
    let reader = Reader { pool, input, mir_flags: &plan.mir_flags() };
    let others = may_move_on.then_some(input).into_iter().flat_map(validity::suitable);
    let (mut tried, mut refused) = (Vec::new(), None);
    for toolchain in [first.clone()].into_iter().chain(others.filter(|other| *other != first)) {
        let reading = match toolchain == first {
            true => first_reading.clone(),
            false => match reader.first_to_accept([toolchain.clone()]) {
                Ok(Some((_, reading))) => reading,
                _ => continue,
            },
        };
        for test in plan.tests(&toolchain) {
            let name = describe(&test, input);
            console.detail(format_args!("trying {name}"));
            match baseline.establish(test, Some(toolchain.clone()), reading.clone()) {
                Ok(subject) if is_guess => {
                    console.note(format_args!("{name} fails"));
                    return Ok(Subject { runs: subject.runs + tried.len() as u64, ..subject });
                }
                Err(error) if is_guess && error.is::<DoesNotFail>() => tried.push(name),
                // This LLVM does not know the target, a pass or a flag. Another may.
                Err(error)
                    if is_guess
                        && (error.is::<Misused>()
                            || matches!(error.downcast_ref(), Some(Error::Llvm(_)))) =>
                {
                    refused = refused.or(Some(error));
                }
                result => return result,
            }
        }
    }
    match refused.filter(|_| tried.is_empty()) {
        Some(error) => Err(error),
        None => bail!(DoesNotFail(format!(
            "{} does not fail in any of these:\n  {}\nGive the command that fails after `--`.",
            input.path.display(),
            tried.join("\n  ")
        ))),
    }
}

/// A script may sleep or run several programs at once, so its limit is on elapsed time.
pub fn limits(test: &Test, timeout: Option<Duration>, has_pattern: bool) -> Options {
    let limits = match (test, timeout) {
        (Test::Script(_), _) | (_, None) => Options { wall_limit: timeout, ..Options::default() },
        (_, Some(timeout)) => Options::timeout(timeout),
    };
    let sink = if has_pattern { Sink::Capture(MATCHED_OUTPUT) } else { Sink::default() };
    Options { stdout: sink.clone(), stderr: sink, ..limits }
}

fn as_pipe(toolchain: &Toolchain, pipeline: &Pipeline, file: &Path) -> Option<Vec<OsString>> {
    let stage = |tool, flags: Vec<String>| {
        Some(format!("{} {}", quote(&[toolchain.tool(tool)?]), quote(&flags)))
    };
    let (opt, llc) = (stage("opt", pipeline.opt_args()?)?, stage("llc", pipeline.llc_args()?)?);
    let script = format!("{opt} \"$0\" | {} -o /dev/null", llc.trim_end());
    Some(vec!["sh".into(), "-c".into(), script.into(), file.into()])
}

/// For a toolchain with no opt or llc, such as rustc's.
fn as_own_command(toolchain: &Toolchain, pipeline: &Pipeline, file: &Path) -> Vec<OsString> {
    let llvm = if toolchain.is_rustc() { Path::new("rustc") } else { toolchain.root() };
    let start = ["bisect-pass".into(), file.into(), "--llvm".into(), llvm.into()];
    if let Some((tool, flags)) = naming::single_tool(pipeline) {
        let replay = ["--replay", "--", tool].map(OsString::from);
        return start.into_iter().chain(replay).chain(flags.into_iter().map(Into::into)).collect();
    }
    let level = pipeline.opt_level.map(|level| level.to_string());
    let valued = [
        ("passes", &pipeline.passes),
        ("mtriple", &pipeline.triple),
        ("mcpu", &pipeline.cpu),
        ("mattr", &pipeline.features),
        ("opt-level", &level),
    ];
    let flags = valued
        .into_iter()
        .filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)))
        .chain(["--codegen".to_owned()])
        .chain(pipeline.llvm_args.iter().map(|flag| format!("--llvm-arg={flag}")));
    start.into_iter().chain(flags.map(OsString::from)).collect()
}
