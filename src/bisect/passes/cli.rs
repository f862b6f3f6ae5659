//! The `bisect-pass` program.

use std::io::{Write, stderr, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::Parser;
use interestingness::{Ending, Options, Pipeline, Pool, Sink, Test, Toolchain};

use super::files::is_same_file;
use super::session::MAX_LOG_BYTES;
use super::{Error, Finding, Miscompile, Request, isolate, isolate_wrong_code, replay, report};
use crate::cli::{self, CommonArgs, DoesNotFail, FailureArgs, Summary, check_writable};
use crate::subject::{self, Input, Subject};

/// A flaky failure that misses its first run is still a failure.
const FIRST_RUN_ATTEMPTS: usize = 3;

const EXAMPLES: &str = "\
Examples:
  bisect-pass crash.ll -- opt -passes='default<O3>' -disable-output
  bisect-pass hang.ll --timeout 2 -- llc -O3 -mcpu=gfx950
  bisect-pass crash.ll --llvm rustc --passes 'default<O3>' --list
  bisect-pass crash.ll --test crashes.sh      (the script passes $BISECT_FLAGS to opt or llc)
  bisect-pass wrong.ll --run 'lli {}' -- opt -passes='default<O2>'
  bisect-pass test.ll                         (its RUN line, or else default<O3> and codegen)";

/// Names the LLVM pass at fault, and writes the shortest command that shows its bug
#[derive(Parser, Debug)]
#[command(name = "bisect-pass", version, after_help = EXAMPLES)]
pub struct Args {
    /// The IR, bitcode or MIR that shows the bug
    input: PathBuf,
    /// Where to write the IR that the culprit is given; other files go beside it [default:
    /// before.ll]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show the passes that run on the culprit's function, with the culprit marked
    #[arg(long)]
    list: bool,
    /// Look for wrong code: a shell command that runs the compiler's output, which replaces {}
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["test", "pattern"])]
    run: Option<String>,
    /// Only run the opt or llc command, once, inside the libLLVM of --llvm, and exit as it does
    #[arg(long, requires_all = ["llvm", "command"])]
    #[arg(conflicts_with_all = ["run", "list", "output", "json"])]
    replay: bool,
    #[command(flatten)]
    failure: FailureArgs,
    #[command(flatten)]
    common: CommonArgs,
}

pub fn main() -> ExitCode {
    let mut replayed = None;
    let status = cli::main(|args: Args| {
        if args.replay {
            replayed = Some(replay_once(&args)?);
            return Ok(());
        }
        run(&args)
    });
    replayed.filter(|_| status == ExitCode::SUCCESS).map_or(status, ExitCode::from)
}

fn run(args: &Args) -> Result<()> {
    let started = Instant::now();
    let console = args.common.console();
    let input = Input::read(&args.input)?;
    let output = output_path(args)?;
    let pool = Pool::new(args.common.settings())?;
    let request = Request {
        output: &output,
        jobs: args.common.jobs(),
        list: args.list,
        progress: &|step| console.note(step),
        detail: &|run| console.detail(run),
    };
    let (finding, oracle) = match &args.run {
        Some(run) => wrong_code(&pool, &input, args, run, &request)?,
        None => {
            let first_run =
                subject::Request { attempts: FIRST_RUN_ATTEMPTS, ..(&args.failure).into() };
            let subject = Subject::resolve(&pool, input, &args.failure, &first_run, console)?;
            console.note(subject.failure.summary());
            let finding = isolate(&pool, &subject, &request)?;
            (Finding { tests: finding.tests + subject.runs, ..finding }, subject.test.name())
        }
    };
    console.result(report::text(&finding));
    let summary = Summary::new(&finding.failure, oracle, finding.tests, started.elapsed());
    console.json(&report::Json::new(summary, &finding, None));
    Ok(())
}

fn output_path(args: &Args) -> Result<PathBuf> {
    let is_input = |path: &Path| is_same_file(path, &args.input);
    let output = match &args.output {
        Some(output) if is_input(output) => bail!(Error::WouldReplaceInput(output.clone())),
        Some(output) => output.clone(),
        // Running again on the last result is common.
        None if ["before.ll", "before.mir", "after.ll"]
            .map(Path::new)
            .into_iter()
            .any(is_input) =>
        {
            "before-2.ll".into()
        }
        None => "before.ll".into(),
    };
    check_writable(&output)?;
    Ok(output)
}

fn wrong_code(
    pool: &Pool,
    input: &Input,
    args: &Args,
    run: &str,
    request: &Request,
) -> Result<(Finding, &'static str)> {
    let candidates = subject::candidates(pool, input, &args.failure)?;
    let (test, toolchain) =
        candidates.into_iter().next().context("found no LLVM to compile with")?;
    if let Some(toolchain) = &toolchain {
        args.common.console().note(format_args!("using {toolchain}"));
    }
    let timeout = args.failure.timeout.unwrap_or(Duration::from_secs(60));
    match isolate_wrong_code(
        pool,
        &Miscompile { input, test: &test, toolchain, run, timeout },
        request,
    ) {
        Err(error @ Error::SameBehaviour(_)) => {
            bail!(DoesNotFail(error.to_string().trim_end().to_owned()))
        }
        finding => Ok((finding?, test.name())),
    }
}

fn replay_once(args: &Args) -> Result<u8> {
    let input = Input::read(&args.input)?;
    let toolchain = Toolchain::find(args.failure.llvm.as_deref().unwrap_or_default())?;
    let Some(Test::Command(command)) = subject::named_test(&args.failure, &input.path)? else {
        bail!("--replay needs an opt or llc command after `--`");
    };
    let pipeline = Pipeline::from_command(&command)
        .ok_or_else(|| Error::NotInProcess(cli::quote(&args.failure.command)))?;
    let is_discarded =
        command.argv.iter().any(|word| word == "-disable-output" || word == "/dev/null");
    let options = Options {
        want_output: !is_discarded,
        stderr: Sink::Capture(MAX_LOG_BYTES),
        allow_broken_debug_info: true,
        ..args.failure.timeout.map(Options::timeout).unwrap_or_default()
    };
    let run = Pool::new(args.common.settings())?.run(
        &Test::InProcess(toolchain, pipeline),
        &input.bytes,
        &options,
    )?;
    if let Ending::Invalid(rejection) = &run.ending {
        bail!("{} is not valid: {}", input.path.display(), rejection.message);
    }
    // A closed pipe does not change how the compiler ended.
    stderr().write_all(&run.stderr).ok();
    stdout().write_all(run.output.as_ref().unwrap_or(&run.stdout)).ok();
    Ok(replay::status_of(&run.ending) as u8)
}
