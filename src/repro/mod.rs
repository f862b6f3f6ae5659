//! `repro`: from a failing compile to a folder that is ready to attach to a bug report.
//!
//! `capture` gets from source to IR, `stages` improve on that one after the other, and `publish`
//! writes what is known after each of them, so that nothing is lost when one fails. `many` does
//! that for one file of each bug in a folder.

mod args;
mod checks;
mod commit;
mod confirm;
mod many;
mod program;
mod publish;
mod specimen;
mod stages;
mod unreproduced;
mod versions;
mod wrong_code;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use interestingness::{Command, Invocation, Pool, Tool, quote};

use crate::bugs::wrong_code::conclude;
use crate::case::{Input, Request, Subject, Way};
use crate::cli::{self, Console, check_interrupt};
use crate::frontends::{Capture, Captured, Outcome, Source, crash_script};
use crate::report::{Folder, Report, Scrubber};
pub use args::Args;
use publish::Dossier;
use specimen::Bench;

const MODULE_ENDINGS: [&str; 3] = ["ll", "bc", "mir"];

pub fn main() -> ExitCode {
    cli::main(run)
}

enum Start {
    Module(Subject),
    Source(Box<Captured>),
}

/// One run of the program.
struct Session<'a> {
    args: &'a Args,
    pool: &'a Pool,
    request: Request,
    memory_limit: Option<u64>,
    console: Console,
}

fn run(args: Args) -> Result<()> {
    let started = Instant::now();
    let (settings, console) = (args.launcher.settings(&args.common)?, args.common.console());
    let (memory_limit, pool) = (settings.memory_limit, &Pool::new(settings)?);
    let request = Request { check_margin: true, attempts: 3, ..args.failure.request() };
    let session = Session { args: &args, pool, request, memory_limit, console };
    let is_wrong_code = args.wrong_code.wrong_code;
    ensure!(is_wrong_code || args.wrong_code.run.is_none(), "--run needs --wrong-code");
    if args.inputs.len() > 1 || args.group_only || args.inputs.iter().any(|it| it.is_dir()) {
        ensure!(!is_wrong_code, "--wrong-code takes one program at a time");
        ensure!(args.commits.good.is_none(), "--good takes one bug at a time");
        return many::run(&session);
    }
    let path = args.inputs.first().cloned().or_else(|| module_in(&session.invocation()));
    let folder = Folder::open(&args.output, path.as_deref())?;
    let (report, lack) = if is_wrong_code {
        let report = match &args.program {
            Some(program) => session.program(program, folder, started),
            None => session.wrong_code(path.as_deref(), folder, started),
        };
        let report = report.map_err(|error| conclude(error, started.elapsed(), console))?;
        let lack = "there is no reproducer apart from the program; report.md says what is known";
        let lack = report.command.is_none().then_some(lack);
        (report, lack)
    } else {
        let start = session.start(path.as_deref())?;
        let lack = match &start {
            Start::Source(captured) => unreproduced::reason(&captured.outcome),
            Start::Module(_) => None,
        };
        (session.report(start, path.as_deref(), folder, started)?, lack)
    };
    let wants_commit = args.commits.good.is_some() && report.confirmed && check_interrupt().is_ok();
    let report = if wants_commit { session.with_commit(report)? } else { report };
    announce(&report, &args.output, console);
    check_interrupt()?;
    ensure!(
        report.confirmed,
        lack.unwrap_or("run.sh does not show the bug; report.md says what is known")
    );
    Ok(())
}

/// The IR that a pasted command reads.
fn module_in(command: &Invocation) -> Option<PathBuf> {
    let has_ending =
        |path: &Path| MODULE_ENDINGS.iter().any(|it| path.extension() == Some(it.as_ref()));
    let is_module = |path: &&Path| match command.tool {
        Some(Tool::Opt | Tool::Llc) => path.is_file() || has_ending(path),
        // What is not there yet may be the target of a build.
        None => path.is_file() && has_ending(path),
        Some(_) => false,
    };
    command.inputs().find(is_module).map(Path::to_owned)
}

fn is_compiler(command: &Invocation) -> bool {
    matches!(command.tool, Some(Tool::Clang | Tool::Cc1 | Tool::Rustc))
}

impl Session<'_> {
    fn invocation(&self) -> Invocation {
        Invocation::read(&Command::new(&self.args.failure.command))
    }

    fn capture(&self) -> Result<Capture<'_>> {
        let Self { args, pool, request, console, .. } = self;
        Ok(Capture {
            pool,
            request,
            asked: args.failure.naming()?.toolchain()?,
            console: *console,
            jobs: args.common.jobs(),
            max_time: args.max_time,
            memory_limit: args.common.memory_limit.filter(|&limit| limit > 0),
            is_watching: false,
        })
    }

    fn start(&self, path: Option<&Path>) -> Result<Start> {
        let (Self { args, pool, request, console, .. }, command) = (self, self.invocation());
        let naming = args.failure.naming()?;
        let capture = self.capture()?;
        let is_source = path.is_none() || is_compiler(&command);
        ensure!(
            !is_source || request.comparison.is_none(),
            "--slower-than needs an IR file that both LLVMs can read; the older clang's -emit-llvm makes one"
        );
        let captured = match path {
            None if command.is_opt_or_llc() => bail!("name the IR file before `--`"),
            None => capture.command(&command)?,
            Some(path) if is_compiler(&command) => {
                let words = command.with_candidate_for(path).command().argv_for(path);
                capture.command(&Invocation::parse(&Command::new(words)))?
            }
            Some(path) => {
                let input = Input::read(path)?;
                if !crash_script::is_one(path, &input.bytes) {
                    let subject = Subject::resolve(pool, input, &naming, request, *console)?;
                    return Ok(Start::Module(subject));
                }
                matches!(naming.way, Way::Search(_))
                    .then(|| capture.crash_script(path, &input.bytes))
                    .context("clang's script names its own command, so give no other")??
            }
        };
        let origin = &captured.origin;
        console.note(format_args!("the {} fails: {}", origin.phase.name(), origin.failure));
        Ok(Start::Source(Box::new(captured)))
    }

    fn report(
        &self,
        start: Start,
        path: Option<&Path>,
        folder: Folder,
        started: Instant,
    ) -> Result<Report> {
        let Self { args, pool, memory_limit, console, .. } = *self;
        let (request, scrubber) = (self.request.clone(), self.scrubber_for(&start, path));
        let bench = Bench { pool, request, scrubber, memory_limit, console };
        let (subject, captured) = match &start {
            Start::Module(subject) => (subject, None),
            Start::Source(captured) => match &captured.outcome {
                Outcome::Reproduced(subject) => (subject, Some(captured)),
                _ => return unreproduced::publish(captured, &bench.scrubber, &folder, started),
            },
        };
        let origin = captured.map(|it| it.origin.clone());
        let mut dossier = Dossier::of_module(&bench, folder, started, subject.clone(), origin)?;
        if let Some(captured) = captured {
            let (first, on_ir) = (&captured.failure, &subject.bug.failure);
            dossier.has_moved = first.kind == on_ir.kind && !first.same_bug_across_builds(on_ir);
            dossier.source = Some(Source::of(&self.capture()?, captured));
        }
        stages::run_all(&mut dossier, args.common.jobs(), args.max_time)
    }

    fn scrubber(&self, input: Option<&Path>) -> Scrubber {
        let mut scrubber = Scrubber::from_environment();
        let command = self.invocation().command();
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

    fn scrubber_for(&self, start: &Start, input: Option<&Path>) -> Scrubber {
        let mut scrubber = self.scrubber(input);
        match start {
            Start::Module(subject) => scrubber.learn(&subject.case.input.bytes),
            Start::Source(captured) => {
                captured.folder.iter().for_each(|it| scrubber.hide_folder(it));
                scrubber.learn(captured.origin.command.join(" ").as_bytes());
                match &captured.outcome {
                    Outcome::Reproduced(subject) => scrubber.learn(&subject.case.input.bytes),
                    Outcome::Unreproduced(module) => scrubber.learn(module),
                    Outcome::FrontEnd => scrubber.learn(&captured.run.stderr),
                }
            }
        }
        scrubber
    }
}

fn announce(report: &Report, folder: &Path, console: Console) {
    console.result(&report.title);
    if let Some(command) = &report.command {
        console.result(format_args!("  command: {}", quote(command)));
    }
    if let Some((before, after)) = report.before.zip(report.after) {
        let (before, after) = (before.instructions, after.instructions);
        console.result(format_args!("  instructions: {before} -> {after}"));
    }
    if let [commit] = &report.first_bad[..] {
        console.result(format_args!("  first bad commit: {} {}", commit.hash, commit.subject));
    }
    for missing in &report.missing {
        console.result(format_args!("  missing: {}: {}", missing.stage.product(), missing.reason));
    }
    console.result(format_args!("  in {}: {}", folder.display(), report.files.join(" ")));
    console.json(report);
}
