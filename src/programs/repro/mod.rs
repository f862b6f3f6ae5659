//! `repro`: from a failing compile to a folder that is ready to attach to a bug report.

mod args;
mod folder;
mod verifiers;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use interestingness::{Command, Format, Invocation, Tool};

use super::answer::Answer;
use super::args::FIRST_RUN_ATTEMPTS;
use super::console::Console;
use super::kinds::is_compiler;
use super::{exit, kinds, progress};
use crate::case::{Capture, Context, Established, Found, Input, Naming, NoBug};
use crate::frontends::bundle;
use crate::frontends::clang::crash_script;
use crate::report::{Folder, Milestone, Report, Scrubber};
use crate::steps::establish::establish;
use crate::steps::report::Reporting;
use crate::trouble::Trouble;
pub use args::Args;

const MODULE_ENDINGS: [&str; 5] = ["ll", "bc", "mir", "mlir", "mlirbc"];

pub fn main() -> ExitCode {
    exit::main(|words| words, run)
}

fn run(args: Args, console: Console) -> Established<Answer> {
    let (started, cx) = (Instant::now(), args.common.context(&args.failure, &args.launcher)?);
    let cx = cx.with(|it| (it.check_margin, it.attempts) = (true, FIRST_RUN_ATTEMPTS));
    let cx = &Context { max_time: args.max_time, ..cx };
    let kind = kinds::kind(&args.failure, &args.wrong_code, args.program.as_deref(), cx)?;
    let (capture, command) = (&kinds::capture(&*kind, cx), invocation(&args));
    if args.inputs.len() > 1 || args.group_only || args.inputs.iter().any(|it| it.is_dir()) {
        return folder::run(&args, capture, console).map(Ok);
    }
    let path = args
        .inputs
        .first()
        .cloned()
        .or_else(|| module_in(&command).filter(|_| args.program.is_none()));
    let folder = &Folder::open(&args.output, path.as_deref())?;
    // A build's own output would run into the clock.
    if path.is_some() || command.tool.is_some() {
        cx.stage(Milestone::Capture.activity());
    }
    let found = match find(&args, path.as_deref(), capture)? {
        Err(passes @ NoBug::DoesNotFail(_))
            if kind.key().is_empty()
                && cx.request.pattern.is_none()
                && cx.request.timeout.is_none() =>
        {
            let once = &cx.quieter().with(|it| it.attempts = 1);
            let again = |it: &Invocation| {
                let naming = Naming::Command(it.command());
                find_with(it, &naming, path.as_deref(), &Capture { cx: once, ..*capture })
            };
            verifiers::with_verifiers(&command, again, cx)?.ok_or(passes)
        }
        found => found,
    };
    let found = established!(Ok::<_, Trouble>(found));
    let (scrubber, commits) = (scrubber(&command, path.as_deref()), args.commits()?);
    let commits = commits.as_ref().map(|(commits, bin)| (commits, *bin));
    let report = established!(
        Reporting { capture, scrubber, folder, started, resumes: args.resume, commits }.run(found)
    );
    progress::stop_clock();
    announce(&report, &args.output, console);
    Answer::new(&report.summary, &report).map(Ok)
}

fn invocation(args: &Args) -> Invocation {
    Invocation::read(&Command::new(&args.failure.command))
}

/// Looks for the bug in the file at `path`, or else in the command.
fn find(args: &Args, path: Option<&Path>, capture: &Capture) -> Established<Found> {
    find_with(&invocation(args), &args.failure.naming()?, path, capture)
}

fn find_with(
    command: &Invocation,
    naming: &Naming,
    path: Option<&Path>,
    capture: &Capture,
) -> Established<Found> {
    let in_module = |input| {
        let (bug, misses) = established!(establish(capture.kind, input, naming, capture.cx));
        Ok(Ok(Found { misses, ..Found::new(bug, None) }))
    };
    let found = established!(match path {
        None if command.is_opt_or_llc() || command.tool == Some(Tool::MlirOpt) => {
            bail!("name the IR file before `--`")
        }
        None => capture.find(command),
        Some(path) if is_compiler(command) => capture.find(&kinds::compile_of(command, path)),
        Some(path) => {
            let input = Input::read(path)?;
            let bundled = bundle::modules(&input);
            if !bundled.is_empty() {
                return bundle::first_failing(bundled, naming, |target, input| {
                    capture.cx.note(format_args!("trying the bundle's IR for {target}"));
                    in_module(input)
                });
            } else if !crash_script::is_one(path, &input.bytes) {
                return in_module(input);
            }
            ensure!(
                matches!(naming, Naming::Search(_)),
                "clang's script names its own command, so give no other"
            );
            ensure!(
                capture.kind.key().is_empty(),
                "clang's script is about a crash, so ask for no other kind of bug"
            );
            crash_script::failing_case(capture, path, &input.bytes)
        }
    });
    found.origin.iter().filter(|_| found.bug.iter().all(|it| it.is_proved())).for_each(|it| {
        capture.cx.note(format_args!("the {} fails: {}", it.phase.name(), it.failure))
    });
    Ok(Ok(found))
}

fn scrubber(command: &Invocation, input: Option<&Path>) -> Scrubber {
    let mut scrubber = Scrubber::from_environment();
    let command = command.command();
    let words = command.argv.iter().skip(1).map(Path::new);
    for file in words.chain(input).filter(|path| path.is_file()) {
        if let Some(folder) = std::path::absolute(file).ok().as_deref().and_then(Path::parent) {
            scrubber.hide_folder(folder);
        }
    }
    for word in &command.argv {
        scrubber.learn(word.as_encoded_bytes());
    }
    scrubber
}

/// The IR that a pasted command reads.
fn module_in(command: &Invocation) -> Option<PathBuf> {
    let has_ending =
        |path: &Path| MODULE_ENDINGS.iter().any(|it| path.extension() == Some(it.as_ref()));
    let is_module = |path: &&Path| match command.tool {
        Some(Tool::Opt | Tool::Llc | Tool::MlirOpt) => path.is_file() || has_ending(path),
        // What is not there yet may be the target of a build.
        None => path.is_file() && has_ending(path),
        Some(_) => false,
    };
    command.inputs().find(is_module).map(Path::to_owned)
}

fn announce(report: &Report, folder: &Path, console: Console) {
    console.sentence(&report.title);
    if let Some(command) = &report.command {
        console.command("  command: ", command);
    }
    if let Some((before, after)) = report.before.zip(report.after) {
        let (before, after) = (before.instructions, after.instructions);
        let format = report.files.first().and_then(|it| Format::named(it.as_ref()));
        let unit = format.unwrap_or(Format::Text).unit();
        console.result(format_args!("  {unit}s: {before} -> {after}"));
    }
    if let [commit] = &report.first_bad[..] {
        console.sentence(format_args!("  first bad commit: {} {}", commit.hash, commit.subject));
    }
    for missing in &report.missing {
        console.sentence(format_args!(
            "  missing: {}: {}",
            missing.stage.product(),
            missing.reason
        ));
    }
    console.sentence(format_args!("  in {}: {}", folder.display(), report.files.join(" ")));
}
