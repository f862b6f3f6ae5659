//! The `bisect-pass` program.

mod summary;

use std::ffi::OsString;
use std::io::{Write, stderr, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use interestingness::{
    Ending, Format, Invocation, Kind, Options, Pipeline, Sink, Test, as_argument, quote,
};

use super::answer::Answer;
use super::args::{CommonArgs, FIRST_RUN_ATTEMPTS, FailureArgs};
use super::console::Console;
use super::exit;
use super::kinds::{self, WrongCodeArgs};
use super::launcher::LauncherArgs;
use crate::case::{
    BugKind, Case, Context, Established, Finding, Input, NoBug, Reading, Reproducer, Subject,
};
use crate::files::{check_not_read, check_writable, is_same_file, spare_name};
use crate::report::{Conclusion, Summary};
use crate::steps::establish::{establish, first_case};
use crate::steps::isolate::{
    Isolation, MAX_LOG_BYTES, before_name, isolate_quietly, replay, sibling,
};
use crate::steps::reduce::{Settings, reduce_to_file};
use crate::trouble::{Explain, Result, Trouble};

const CHANGED: &str = "optimising changes what the --run command prints or returns, which may be \
    LLVM's right. To prove a miscompile, give a program with a @main and a command that only runs it";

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
    /// The IR, bitcode, MIR or MLIR that shows the bug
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
    /// Stop searching functions for wrong code, or reducing, after this long
    #[arg(long, value_name = "TIME", value_parser = super::words::parse_duration)]
    max_time: Option<std::time::Duration>,
    #[command(flatten)]
    failure: FailureArgs,
    #[command(flatten)]
    wrong_code: WrongCodeArgs,
    #[command(flatten)]
    common: CommonArgs,
}

pub fn main() -> ExitCode {
    let mut replayed = None;
    let status = exit::main(
        |words| words,
        |args: Args, console| {
            let cx = args.common.context(&args.failure, &LauncherArgs::default())?;
            let cx = Context { max_time: args.max_time, ..cx };
            if !args.replay {
                return run(&args, &cx.with(|it| it.attempts = FIRST_RUN_ATTEMPTS), console);
            }
            replayed = Some(replay_once(&args, &cx)?);
            Ok(Ok(Answer::bare(Conclusion::Found, None)))
        },
    );
    replayed.filter(|_| status == ExitCode::SUCCESS).map_or(status, ExitCode::from)
}

fn run(args: &Args, cx: &Context, console: Console) -> Established<Answer> {
    let (started, naming) = (Instant::now(), args.failure.naming()?);
    let input = naming.reading(Input::read(&args.input)?);
    let output = output_path(args, input.format)?;
    let isolation = || Isolation::new(cx, &output, &args.input, args.list);
    let answer = |finding: &Finding, oracle, tests, reason, reduced: Option<&Reproducer>| {
        let summary =
            Summary::new(&finding.failure, oracle, finding.tests + tests, started.elapsed());
        let summary = Summary { conclusion: finding.conclusion, reason, ..summary };
        Answer::new(&summary, &summary::Json::new(&summary, finding, reduced))
    };
    let run_alone = args.wrong_code.run.as_ref().filter(|_| !args.wrong_code.wrong_code);
    let wrong_code = args.wrong_code.wrong_code || run_alone.is_some();
    let kind = kinds::kind(
        &args.failure,
        &WrongCodeArgs { wrong_code, ..args.wrong_code.clone() },
        None,
        cx,
    )?;
    let found = kinds::in_source(&*kind, &input, &naming, cx)
        .unwrap_or_else(|| establish(&*kind, input.clone(), &naming, cx));
    let (bug, misses) = match (found, run_alone) {
        (Err(trouble), _) if !trouble.is_of_request() => return Err(trouble),
        (found @ (Ok(Ok(_)) | Ok(Err(NoBug::Undefined(_) | NoBug::Allowed(_)))), _)
        | (found, None) => {
            established!(found)
        }
        // The command may link the module with others, or look at it in any other way.
        (_, Some(line)) => {
            let case = established!(first_case(input, &naming, cx));
            let finding = established!(isolation().changed_output(&case, line));
            let is_changed = finding.conclusion != Conclusion::Flaky;
            let finding = if is_changed { finding.unproved() } else { finding };
            console.result(summary::text(&finding));
            return answer(&finding, case.test.name(), 0, is_changed.then(|| CHANGED.into()), None)
                .map(Ok);
        }
    };
    let (proved, mut reason) = match bug.proved()? {
        Ok(proved) => (proved, None),
        Err(NoBug::Unproved(reason)) => (None, Some(reason)),
        Err(other) => return Ok(Err(other)),
    };
    let mut finding = isolation().isolate(&*bug)?;
    if reason.is_some() {
        finding = finding.unproved();
    } else if let Some(proved) = proved.filter(|_| finding.difference.is_none() || !bug.is_proved())
    {
        let other = isolate_quietly(&*proved, cx)?;
        finding.learn_from(&other);
        if let Some(pass) = finding.culprit_name().filter(|_| !bug.is_proved())
            && other.culprit_name() != Some(pass)
        {
            finding = isolation().isolate(&*proved)?.noting(format!(
                "This is of the part of the program in which the miscompile is proved. In the whole, \
                 `{pass}` is the first pass to change what it does, which may be its right."
            ));
        }
    }
    console.result(summary::text(&finding));
    let (subject, mut reduced) = (bug.subject(), None);
    let mut tests = subject.first.count + misses;
    // The finding stands even if reducing fails.
    match args
        .reduce
        .then(|| reduce((&*kind, subject), &finding, (&output, &args.input), cx, console))
    {
        Some(Ok(Some((reproducer, more)))) => (reduced, tests) = (Some(reproducer), tests + more),
        Some(Err(trouble)) => {
            (finding.conclusion, reason) = (Conclusion::Error, Some(trouble.to_string()))
        }
        _ => {}
    }
    answer(&finding, subject.case.test.name(), tests, reason, reduced.as_ref()).map(Ok)
}

/// Also counts its tests.
fn reduce(
    (kind, subject): (&dyn BugKind, &Subject),
    finding: &Finding,
    (output, user_input): (&Path, &Path),
    cx: &Context,
    console: Console,
) -> Result<Option<(Reproducer, u64)>> {
    let Some(short) = &finding.reproducer else {
        cx.warn("there is no short command to reduce under; `reduce` can use the whole one");
        return Ok(None);
    };
    let short = short.on_ir.as_deref().unwrap_or(short);
    let input = Input::read(&short.input)?;
    let path = spare_name(&sibling(output, "reduced", input.format), user_input);
    let mut cx = cx.with(|it| it.check_margin = true);
    // A pass's number changes as the IR shrinks, so a verdict is kept under the user's own test.
    let is_verdict = finding.failure.kind == Kind::Script;
    if !is_verdict {
        (cx.request.timeout, cx.request.pattern) = (Some(finding.timeout), None);
    }
    let test = if is_verdict { &subject.case.test } else { &short.test };
    let case = Case { input, test: test.clone(), toolchain: subject.case.toolchain.clone() };
    let shortened = kind.establish(case, Reading::Unchecked, &cx)?;
    let shortened =
        shortened.map_err(|it| Trouble::Unable(format!("cannot reduce: {}", it.reason())))?;
    let reduction = reduce_to_file(&*shortened, &path, &Settings::default(), &cx)?;

    let (old, new) = (as_argument(&short.input), as_argument(&path));
    let renamed = |word: &OsString| if *word == old { new.clone().into() } else { word.clone() };
    let command = if is_verdict {
        shortened.command_for(&new)
    } else {
        short.command.iter().map(renamed).collect()
    };
    let (before, after) = (reduction.before.instructions, reduction.after.instructions);
    let unit = subject.case.input.format.unit();
    let size = format!("{}, {after} of {before} {unit}s", quote(&[&path]));
    console.result(summary::field("reduced", &size));
    console.result(summary::field("reproducer", &quote(&command)));
    Ok(Some((Reproducer { input: path, command, ..short.clone() }, reduction.searched.tests)))
}

fn output_path(args: &Args, format: Format) -> Result<PathBuf> {
    let output = match &args.output {
        Some(output) if is_same_file(output, &args.input) => bail!(
            "writing {} would replace the input; choose another name with -o",
            output.display()
        ),
        Some(output) => output.clone(),
        None => spare_name(before_name(format).as_ref(), &args.input),
    };
    check_writable(&output)?;
    let read = args.failure.naming()?.files_read(&args.input);
    let text = if format.is_mlir() { Format::Mlir } else { Format::Text };
    let siblings = ["after", "start", "reduced"].map(|role| sibling(&output, role, text));
    siblings.iter().chain([&output]).try_for_each(|it| check_not_read(it, &read))?;
    Ok(output)
}

fn replay_once(args: &Args, cx: &Context) -> Result<u8> {
    let input = Input::read(&args.input)?;
    let toolchain = cx.llvm.clone().context("--replay needs --llvm")?;
    let Some(Test::Command(command)) = args.failure.naming()?.test(&input.path) else {
        bail!("--replay needs an opt or llc command after `--`");
    };
    let pipeline = Pipeline::from_command(&command)
        .with_context(|| replay::not_in_process(&args.failure.command))?;
    let options = Options {
        want_output: !Invocation::parse(&command).is_quiet(),
        stderr: Sink::Capture(MAX_LOG_BYTES),
        allow_broken_debug_info: true,
        ..args.failure.timeout.map(Options::timeout).unwrap_or_default()
    };
    let run = cx.pool.run(&Test::InProcess(toolchain, pipeline), &input.bytes, &options)?;
    if let Ending::Invalid(rejection) = &run.ending {
        bail!("{} is not valid: {}", input.path.display(), rejection.message);
    }
    // A closed pipe does not change how the compiler ended.
    stderr().write_all(&run.stderr).ok();
    stdout().write_all(run.output.as_ref().unwrap_or(&run.stdout)).ok();
    Ok(replay::status_of(&run.ending) as u8)
}
