//! `repro`: from a failing compile to a folder that is ready to attach to a bug report.

mod args;
mod folder;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use interestingness::{Command, Format, Invocation, Tool, quote};

use super::answer::Answer;
use super::args::FIRST_RUN_ATTEMPTS;
use super::console::Console;
use super::kinds::is_compiler;
use super::{exit, kinds};
use crate::case::{Capture, Context, Established, Found, Input, Naming};
use crate::frontends::clang::crash_script;
use crate::report::{Folder, Report, Scrubber};
use crate::steps::establish::establish;
use crate::steps::report::Reporting;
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
    let found = established!(find(&args, path.as_deref(), capture));
    let (scrubber, commits) = (scrubber(&command, path.as_deref()), args.commits()?);
    let commits = commits.as_ref().map(|(commits, bin)| (commits, *bin));
    let report = established!(Reporting { capture, scrubber, folder, started, commits }.run(found));
    announce(&report, &args.output, console);
    Answer::new(&report.summary, &report).map(Ok)
}

fn invocation(args: &Args) -> Invocation {
    Invocation::read(&Command::new(&args.failure.command))
}

/// Looks for the bug in the file at `path`, or else in the command.
fn find(args: &Args, path: Option<&Path>, capture: &Capture) -> Established<Found> {
    let (command, naming) = (invocation(args), args.failure.naming()?);
    let found = established!(match path {
        None if command.is_opt_or_llc() => bail!("name the IR file before `--`"),
        None => capture.find(&command),
        Some(path) if is_compiler(&command) => capture.find(&kinds::compile_of(&command, path)),
        Some(path) => {
            let input = Input::read(path)?;
            if !crash_script::is_one(path, &input.bytes) {
                let (bug, misses) =
                    established!(establish(capture.kind, input, &naming, capture.cx));
                return Ok(Ok(Found { misses, ..Found::new(bug, None) }));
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
    console.result(&report.title);
    if let Some(command) = &report.command {
        console.result(format_args!("  command: {}", quote(command)));
    }
    if let Some((before, after)) = report.before.zip(report.after) {
        let (before, after) = (before.instructions, after.instructions);
        let format = report.files.first().and_then(|it| Format::named(it.as_ref()));
        let unit = format.unwrap_or(Format::Text).unit();
        console.result(format_args!("  {unit}s: {before} -> {after}"));
    }
    if let [commit] = &report.first_bad[..] {
        console.result(format_args!("  first bad commit: {} {}", commit.hash, commit.subject));
    }
    for missing in &report.missing {
        console.result(format_args!("  missing: {}: {}", missing.stage.product(), missing.reason));
    }
    console.result(format_args!("  in {}: {}", folder.display(), report.files.join(" ")));
}
