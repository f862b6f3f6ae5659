//! The `bisect-pass` program.

use std::ffi::OsString;
use std::io::{Write, stderr, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use clap::Parser;
use interestingness::{
    Ending, Format, Invocation, Kind, Options, Pipeline, Pool, Sink, Test, Toolchain, as_argument,
    quote,
};

use super::blame::wrong_code::CAVEAT;
use super::running::executor::MAX_LOG_BYTES;
use super::running::files::sibling;
use super::running::replay;
use super::{
    Error, Finding, Reproducer, Request, isolate, isolate_miscompile, isolate_wrong_code, report,
};
use crate::bugs::wrong_code::{Expected, Unproved, WrongCodeArgs, conclude};
use crate::case::{self, Case, DoesNotFail, Input, Subject};
use crate::cli::{
    self, CommonArgs, FailureArgs, Summary, check_not_read, check_writable, is_same_file,
};
use crate::steps::reduce::{Settings, shrink_to_file};

/// A flaky failure that misses its first run is still a failure.
const FIRST_RUN_ATTEMPTS: usize = 3;

const EXAMPLES: &str = "\
Examples:
  bisect-pass crash.ll -- opt -passes='default<O3>' -disable-output
  bisect-pass hang.ll --timeout 2 -- llc -O3 -mcpu=gfx950
  bisect-pass crash.ll --llvm rustc --passes 'default<O3>' --list
  bisect-pass crash.ll --test crashes.sh      (the script passes $BISECT_FLAGS to opt or llc)
  bisect-pass wrong.ll --wrong-code -- opt -O2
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
    /// Go on to shrink the IR under the short command, into reduced.ll
    #[arg(long, conflicts_with_all = ["run", "wrong_code", "replay"])]
    reduce: bool,
    /// Only run the opt or llc command, once, inside the libLLVM of --llvm, and exit as it does
    #[arg(long, requires_all = ["llvm", "command"])]
    #[arg(conflicts_with_all = ["run", "wrong_code", "list", "output", "json"])]
    replay: bool,
    #[command(flatten)]
    failure: FailureArgs,
    #[command(flatten)]
    wrong_code: WrongCodeArgs,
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
    let (finding, oracle, subject) = match &args.wrong_code.run {
        _ if args.wrong_code.wrong_code => {
            let found = miscompile(&pool, &input, args, &request);
            let (finding, oracle) = found.map_err(|it| conclude(it, started.elapsed(), console))?;
            (finding, oracle, None)
        }
        Some(run) => {
            let (finding, oracle) = wrong_code(&pool, &input, args, run, &request)?;
            (finding, oracle, None)
        }
        None => {
            let first_run =
                case::Request { attempts: FIRST_RUN_ATTEMPTS, ..args.failure.request() };
            let subject =
                Subject::resolve(&pool, input, &args.failure.naming()?, &first_run, console)?;
            (isolate(&pool, &subject, &request)?, subject.case.test.name(), Some(subject))
        }
    };
    console.result(report::text(&finding));
    let mut tests = finding.tests + subject.as_ref().map_or(0, |subject| subject.first.count);
    let reduced = match subject.filter(|_| args.reduce) {
        Some(subject) => reduce(&pool, &subject, &finding, &output, args, &mut tests),
        None => Ok(None),
    };
    // The finding stands even if reducing fails.
    let summary = Summary::new(&finding.failure, oracle, tests, started.elapsed());
    console.json(&report::Json::new(
        summary,
        &finding,
        reduced.as_ref().ok().and_then(Option::as_ref),
    ));
    reduced.map(drop)
}

fn reduce(
    pool: &Pool,
    subject: &Subject,
    finding: &Finding,
    output: &Path,
    args: &Args,
    tests: &mut u64,
) -> Result<Option<Reproducer>> {
    let console = args.common.console();
    let Some(short) = &finding.reproducer else {
        console.warn("there is no short command to reduce under; `reduce` can use the whole one");
        return Ok(None);
    };
    let short = short.on_ir.as_deref().unwrap_or(short);
    let input = Input::read(&short.input)?;
    let mut path = sibling(output, "reduced", input.format);
    if is_same_file(&path, &args.input) {
        path = sibling(output, "reduced-2", input.format);
    }
    let mut request = case::Request { check_margin: true, ..args.failure.request() };
    // A pass's number changes as the IR shrinks, so a verdict is kept under the user's own test.
    let is_verdict = finding.failure.kind == Kind::Script;
    if !is_verdict {
        (request.timeout, request.pattern) = (Some(finding.timeout), None);
    }
    let test = if is_verdict { &subject.case.test } else { &short.test };
    let case = Case { input, test: test.clone(), toolchain: subject.case.toolchain.clone() };
    let shortened =
        Subject::new(pool, case, &request).map_err(|error| anyhow!("cannot reduce: {error:#}"))?;
    let reduction =
        shrink_to_file(pool, &shortened, &path, &Settings::new(args.common.jobs()), console)?;
    *tests += shortened.first.count + reduction.tests;

    let (old, new) = (as_argument(&short.input), as_argument(&path));
    let renamed = |word: &OsString| if *word == old { new.clone().into() } else { word.clone() };
    let command = if is_verdict {
        shortened.case.command_for(&new)
    } else {
        short.command.iter().map(renamed).collect()
    };
    let (before, after) = (reduction.before.instructions, reduction.after.instructions);
    let size = format!("{}, {after} of {before} instructions", quote(&[&path]));
    console.result(report::field("reduced", &size));
    console.result(report::field("reproducer", &quote(&command)));
    Ok(Some(Reproducer { input: path, command, ..short.clone() }))
}

fn output_path(args: &Args) -> Result<PathBuf> {
    let is_input = |path: &Path| is_same_file(path, &args.input);
    let output = match &args.output {
        Some(output) if is_input(output) => bail!(Error::WouldReplaceInput(output.clone())),
        Some(output) => output.clone(),
        // Running again on the last result is common.
        None if ["before.ll", "before.mir", "after.ll", "start.ll"]
            .map(Path::new)
            .into_iter()
            .any(is_input) =>
        {
            "before-2.ll".into()
        }
        None => "before.ll".into(),
    };
    check_writable(&output)?;
    let read = args.failure.naming()?.files_read(&args.input);
    let siblings = ["after", "start", "reduced"].map(|role| sibling(&output, role, Format::Text));
    siblings.iter().chain([&output]).try_for_each(|it| check_not_read(it, &read))?;
    Ok(output)
}

fn miscompile(
    pool: &Pool,
    input: &Input,
    args: &Args,
    request: &Request,
) -> Result<(Finding, &'static str)> {
    let console = args.common.console();
    let (case, whole) = args.wrong_code.establish(pool, input, &args.failure, console)?;
    // Before a pass is blamed, the program is ruled out: some closed part of it must fail too.
    let closed = matches!(whole.expected, Expected::Observed { .. }).then(|| whole.closed(console));
    let closed = match closed.transpose() {
        Err(error) if !error.is::<Unproved>() => return Err(error),
        closed => closed,
    };
    let mut finding = isolate_miscompile(&whole, &input.path, request)?;
    match closed {
        Ok(None) => {}
        Ok(Some(closed)) => {
            let output = &pool.temp_dir().join("replay.ll");
            let quiet = Request { output, list: false, progress: &|_| {}, ..*request };
            let replayed = isolate_miscompile(&closed, &input.path, &quiet)?;
            let pass = |it: &Finding| it.culprit.as_ref().map(|culprit| culprit.pass.clone());
            if pass(&replayed) == pass(&finding) {
                finding.difference = replayed.difference;
                let unplaced = finding.culprit.as_mut().filter(|it| it.function.is_none());
                if let Some((culprit, placed)) = unplaced.zip(replayed.culprit) {
                    (culprit.function, culprit.symbol) = (placed.function, placed.symbol);
                }
            }
        }
        Err(doubt) => finding = finding.noting(format!("Unproved: {doubt}.")).noting(CAVEAT),
    }
    Ok((finding, case.test.name()))
}

fn wrong_code(
    pool: &Pool,
    input: &Input,
    args: &Args,
    run: &str,
    request: &Request,
) -> Result<(Finding, &'static str)> {
    let cases = case::candidates(pool, input, &args.failure.naming()?, &args.failure.request())?;
    let case = cases.first().context("found no LLVM to compile with")?;
    if let Some(toolchain) = &case.toolchain {
        args.common.console().note(format_args!("using {toolchain}"));
    }
    let timeout = args.failure.timeout.unwrap_or(Test::COMPILER_TIMEOUT);
    match isolate_wrong_code(pool, case, run, timeout, request) {
        Err(error @ Error::SameBehaviour(_)) => {
            bail!(DoesNotFail(error.to_string().trim_end().to_owned()))
        }
        finding => Ok((finding?, case.test.name())),
    }
}

fn replay_once(args: &Args) -> Result<u8> {
    let input = Input::read(&args.input)?;
    let toolchain = Toolchain::find(args.failure.llvm.as_deref().unwrap_or_default())?;
    let Some(Test::Command(command)) = args.failure.naming()?.test(&input.path) else {
        bail!("--replay needs an opt or llc command after `--`");
    };
    let pipeline = Pipeline::from_command(&command)
        .ok_or_else(|| Error::NotInProcess(quote(&args.failure.command)))?;
    let options = Options {
        want_output: !Invocation::parse(&command).is_quiet(),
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
