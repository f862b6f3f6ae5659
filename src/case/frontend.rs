//! What a front end must do: turn a compile, a link or a build into cases.

use std::ffi::OsString;
use std::path::Path;

use interestingness::{Command, Failure, Invocation, Options, Run, Test, Toolchain};
use ir::{Bytes, Symbol};

use super::answer::{Established, NoBug};
use super::bug::{AnyBug, Bug, BugKind};
use super::build::{Built, Watched};
use super::context::Context;
use super::input::Input;
use super::subject::Case;
use super::validity::Reading;
use crate::report::{Origin, Phase};
use crate::trouble::{Explain, Result};

pub trait Frontend: Sync {
    fn recognises(&self, command: &Invocation) -> bool;

    /// For a command that fails: the first case that fails as it does.
    fn failing_case(&self, command: &Invocation, capture: &Capture) -> Established<Found>;

    /// For a command that succeeds: the first case that shows the bug, likeliest first.
    fn first_case(&self, command: &Invocation, capture: &Capture) -> Established<Found> {
        capture.first_translated(command)
    }

    /// With `has_lines`, the module says which source line each instruction comes from.
    fn translate(
        &self,
        command: &Invocation,
        _has_lines: bool,
        _: &Context,
    ) -> Result<Translation> {
        bail!(
            "`{}` is no clang or rustc command, so there is no source to take IR from",
            command.plain_name()
        )
    }

    /// Runs the compile again and leaves no file, for a workaround or another LLVM's verdict.
    fn recompile(&self, _compile: &Invocation, _: &Context) -> Result<Recompiled> {
        Ok(Recompiled::Unknown)
    }

    /// Runs a command, and adds its compiles and links to what is built.
    fn build(&self, command: &Command, _: Watched, _: &mut Built, _: &Context) -> Result<()> {
        bail!("`{}` is no build", command.program().display())
    }
}

pub enum Recompiled {
    Succeeds,
    Fails(Box<Failure>),
    /// The compile says nothing of LLVM, as after an error in the front end.
    Unknown,
}

/// The IR of a compile before any pass, and the opt and llc commands that stand for the rest.
#[derive(Clone)]
pub struct Translation {
    pub module: Bytes,
    /// The usual pipeline, and then the exact one.
    pub opts: Vec<Invocation>,
    pub llc: Invocation,
    pub libraries: Vec<OsString>,
    pub toolchain: Toolchain,
    /// The compile itself, with its program found.
    pub command: Invocation,
    /// The first line of `--version`.
    pub compiler: String,
    /// Each source file, with the functions that it defines.
    pub sources: Vec<(String, Vec<Symbol>)>,
}

/// A failure, and all that is known of where it came from.
pub struct Found {
    pub bug: Result<AnyBug, Unreproduced>,
    /// As the user's own command shows it.
    pub failure: Failure,
    pub origin: Option<Origin>,
    /// The compile, as it may be run again.
    pub compile: Option<Invocation>,
    /// As in [`Translation`].
    pub sources: Vec<(String, Vec<Symbol>)>,
    pub notes: Vec<String>,
    /// The runs of other tests, which did not fail.
    pub misses: u64,
}

/// Nothing that reads IR fails like the compiler.
pub struct Unreproduced {
    pub run: Box<Run>,
    /// The IR that it was working on, if it got that far.
    pub module: Option<Vec<u8>>,
}

/// What a front end works with.
#[derive(Clone, Copy)]
pub struct Capture<'a> {
    pub cx: &'a Context,
    pub kind: &'a dyn BugKind,
    pub frontends: &'static [&'static dyn Frontend],
    /// For any command that none of those recognises.
    pub builds: &'static dyn Frontend,
    /// Reduces a bug's input into a file, for a link that has several.
    pub reduce: fn(&dyn Bug, &Path, &Context) -> Result<()>,
    /// A build is held meanwhile, and has shown what runs beneath the command.
    pub is_watching: bool,
}

impl Found {
    pub fn new(bug: AnyBug, origin: Option<Origin>) -> Self {
        let failure = bug.subject().failure.clone();
        Self {
            bug: Ok(bug),
            failure,
            origin,
            compile: None,
            sources: Vec::new(),
            notes: Vec::new(),
            misses: 0,
        }
    }
}

impl Translation {
    pub fn origin(&self, command: Vec<String>, phase: Phase, failure: &Failure) -> Origin {
        let source = if let [(only, _)] = &self.sources[..] { Some(only.clone()) } else { None };
        let (compiler, failure) = (self.compiler.clone(), failure.summary());
        Origin { compiler, command, source, target: None, phase, failure }
    }
}

impl Capture<'_> {
    /// Looks for the bug in the user's command.
    pub fn find(&self, typed: &Invocation) -> Established<Found> {
        let compiler = Invocation::read(&typed.without_caches().command());
        let is_compiler = self.frontends.iter().any(|it| it.recognises(&compiler));
        self.kind.in_command(if is_compiler { &compiler } else { typed }, self)
    }

    pub fn frontend(&self, command: &Invocation) -> &'static dyn Frontend {
        self.frontends.iter().copied().find(|it| it.recognises(command)).unwrap_or(self.builds)
    }

    pub fn establish(&self, case: Case) -> Established<AnyBug> {
        self.cx.detail(format_args!("trying {}", case.describe()));
        let tried = self.kind.establish(case, Reading::Unchecked, self.cx)?;
        match &tried {
            Ok(bug) => self.cx.detail(format_args!("  {}", bug.subject().failure.summary())),
            Err(no_bug) => self.cx.detail(format_args!("  {}", no_bug.reason())),
        }
        Ok(tried)
    }

    /// Tries the optimiser on the compile's IR, and then the backend on what that makes.
    fn first_translated(&self, command: &Invocation) -> Established<Found> {
        let (cx, frontend) = (self.cx, self.frontend(command));
        let own = frontend.translate(command, false, cx)?;
        // No LLVM reads the IR of a newer one.
        let older = self.kind.other_reader().filter(|it| it.major() < own.toolchain.major());
        let compiler = older.and_then(|it| it.tool(&command.plain_name()));
        let theirs = compiler.map(|compiler| {
            let cx = Context { llvm: older.cloned(), ..cx.clone() };
            frontend.translate(&command.with_program(compiler), false, &cx)
        });
        let theirs = theirs.transpose()?;
        let writer = theirs.as_ref().unwrap_or(&own);
        let on = |flags: &Invocation, llvm: &Toolchain| {
            Test::on_toolchain(flags, llvm)
                .with_context(|| format!("{llvm} has no {}", flags.plain_name()))
        };
        let (mut module, mut reasons) = (writer.module.clone(), Vec::new());
        for (phase, flags) in [(Phase::Optimiser, &own.opts[0]), (Phase::Backend, &own.llc)] {
            if phase == Phase::Backend {
                let opt = on(&writer.opts[0].with("-S").on_candidate("output"), &writer.toolchain)?;
                let options = Options { want_output: true, ..Options::timeout(cx.timeout()) };
                let run = cx.pool.run(&opt, &module, &options)?;
                let why = format!("opt ends with {}\n{}", run.ending, run.excerpt());
                module = run.output.filter(|it| !it.is_empty()).context(why)?.into();
            }
            let test = on(&flags.on_candidate_quietly(), &own.toolchain)?;
            let (input, toolchain) =
                (Input::new("captured.ll", module.clone()), Some(own.toolchain.clone()));
            let case = Case { input, test, toolchain };
            let whole = self.kind.establish_whole(&case, &own.llc, cx);
            let is_whole = whole.is_some();
            match whole.unwrap_or_else(|| self.establish(case))? {
                Ok(bug) => {
                    let origin = own.origin(command.lossy_words(), phase, &bug.subject().failure);
                    return Ok(Ok(Found {
                        sources: own.sources.clone(),
                        ..Found::new(bug, Some(origin))
                    }));
                }
                Err(NoBug::DoesNotFail(reason)) if !is_whole => reasons.push(reason),
                Err(other) => return Ok(Err(other)),
            }
        }
        answer!(DoesNotFail, "{}", reasons.join("\n"))
    }
}
