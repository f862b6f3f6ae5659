//! A command of `mlir-opt`, or of a tool built like it, that can run any part of its pipeline.

use std::path::Path;
use std::sync::LazyLock;

use interestingness::{Argument, Ending, Error, Format, Invocation, Options, Run, Test, Tool};
use mlir::{Pipeline, Reproducer};
use regex::bytes::Regex;

use super::help::Help;
use super::{reproducer, test_of};
use crate::case::Context;
use crate::trouble::{Result, check_interrupt};

pub const UNTHREADED: &str = "--mlir-disable-threading";
pub const UNVERIFIED: &str = "--verify-each=false";

/// How flags begin that write further files, or hide a crash behind an error.
pub const SIDE_EFFECTS: [&str; 5] = [
    "mlir-pass-pipeline-",
    "mlir-generate-reproducer",
    "mlir-print-ir-tree-dir",
    "log-actions-to",
    "profile-actions-to",
];
/// How flags begin that change what is printed, or what counts as success.
const PRINTING: [&str; 13] = [
    "emit-bytecode",
    "elide-",
    "mlir-print-",
    "mlir-elide-",
    "mlir-pretty-",
    "mlir-use-nameloc",
    "mlir-timing",
    "mlir-pass-statistics",
    "mlir-very-unsafe-",
    "dump-pass-pipeline",
    "verify-diagnostics",
    "verify-roundtrip",
    "split-input-file",
];

#[derive(Clone)]
pub struct MlirOpt {
    /// With no pass.
    pub flags: Invocation,
    pub passes: Passes,
    /// It is what the test runs. Otherwise it only reads and prints.
    pub is_tested: bool,
    /// Threads make stack dumps and the order of errors vary, so they stay only for a bug that
    /// needs them.
    pub needs_threads: bool,
    pub cx: Context,
}

#[derive(Clone)]
pub enum Passes {
    Flags(Vec<Argument>),
    Nested(Pipeline),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Form {
    pub is_generic: bool,
    pub has_locations: bool,
}

impl Form {
    pub const GENERIC: Self = Self { is_generic: true, has_locations: false };
    pub const CUSTOM: Self = Self { is_generic: false, has_locations: false };

    /// Keeping the locations, if `text` has any.
    pub fn of(self, text: &[u8]) -> Self {
        Self { has_locations: memchr::memmem::find(text, b" loc(").is_some(), ..self }
    }
}

impl MlirOpt {
    /// `input` holds the pipeline, if the command says to run that.
    pub fn new(command: &Invocation, input: &[u8], cx: &Context) -> Result<Self> {
        let command = Invocation::parse_as(Tool::MlirOpt, &command.command());
        let command = command.retaining(|name| !SIDE_EFFECTS.iter().any(|it| name.starts_with(it)));
        let is_plain = |it: &Argument| {
            ["", "o", "allow-unregistered-dialect", reproducer::FLAG].contains(&it.name())
                || it.name().starts_with("mlir-")
        };
        let needs_help = !command.has("pass-pipeline") && !command.arguments.iter().all(is_plain);
        let help = if needs_help { Help::of(&command, cx)? } else { Default::default() };
        let is_pass =
            |name: &str| ["pass-pipeline", reproducer::FLAG].contains(&name) || help.is_pass(name);
        let mut flags = command.retaining(|name| !is_pass(name));
        let passes = command.retaining(is_pass).arguments;
        let nested = match &passes[..] {
            [only] if only.name() == "pass-pipeline" => only.text().and_then(Pipeline::parse),
            [only] if only.name() == reproducer::FLAG => {
                Reproducer::in_file(input).and_then(|it| {
                    flags = if it.verifies_each { flags.clone() } else { flags.with(UNVERIFIED) };
                    Pipeline::parse(&it.pipeline)
                })
            }
            _ => None,
        };
        let passes = nested.map_or(Passes::Flags(passes), Passes::Nested);
        Ok(Self { flags, passes, is_tested: true, needs_threads: false, cx: cx.clone() })
    }

    /// For a test that runs some other program.
    pub fn reading(program: &Path, cx: &Context) -> Result<Self> {
        let command = Invocation::of(Tool::MlirOpt, ["--allow-unregistered-dialect"]);
        let opt = Self::new(&command.with_program(program).reading_candidate(), b"", cx)?;
        Ok(Self { is_tested: false, ..opt })
    }

    pub fn program(&self) -> &Path {
        self.flags.program()
    }

    pub fn names(&self) -> Vec<&str> {
        match &self.passes {
            Passes::Flags(flags) => flags.iter().map(Argument::name).collect(),
            Passes::Nested(pipeline) => pipeline.passes.iter().map(|it| &*it.name).collect(),
        }
    }

    /// With only the passes in these places.
    pub fn running(&self, places: impl IntoIterator<Item = usize>) -> Invocation {
        let mut command = self.flags.with_arguments([]);
        match &self.passes {
            Passes::Flags(flags) => {
                command.arguments.extend(places.into_iter().map(|at| flags[at].clone()))
            }
            Passes::Nested(pipeline) => {
                let kept = Some(pipeline.keeping(places)).filter(|it| !it.passes.is_empty());
                command = command.and(kept.map(|it| format!("--pass-pipeline={it}")));
            }
        }
        command.arguments.extend(self.flags.arguments.iter().cloned());
        let command = command.without_empty_options();
        if self.needs_threads { command } else { command.with(UNTHREADED) }
    }

    pub fn whole(&self) -> Invocation {
        self.running(0..self.names().len())
    }

    /// What the first `count` passes make of `module`, or else the run that failed.
    pub fn print(
        &self,
        module: &[u8],
        count: usize,
        form: Form,
    ) -> Result<Result<Vec<u8>, Box<Run>>> {
        self.print_with(module, count, form, &self.limits())
    }

    pub fn limits(&self) -> Options {
        Options::timeout(self.cx.timeout().max(Test::COMPILER_TIMEOUT))
    }

    pub fn print_with(
        &self,
        module: &[u8],
        count: usize,
        form: Form,
        options: &Options,
    ) -> Result<Result<Vec<u8>, Box<Run>>> {
        static OWN_FILE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""[^"\n]*/candidate\.mlir(bc)?":"#).expect("the pattern is a constant")
        });
        let is_kept = |name: &str| name != "o" && !PRINTING.iter().any(|it| name.starts_with(it));
        let flags = [
            form.is_generic.then_some("--mlir-print-op-generic"),
            form.has_locations.then_some("--mlir-print-debuginfo"),
        ];
        let command = self.running(0..count).retaining(is_kept).and(flags.into_iter().flatten());
        let test = test_of(&command.and(["-o", "output.mlir"]).and(&options.flags));
        let options =
            Options { want_output: true, local: true, flags: Vec::new(), ..options.clone() };
        let mut run = match self.cx.pool.run(&test, module, &options) {
            Err(Error::Unforkable { .. }) => {
                self.cx.pool.run(&test, module, &Options { forked: false, ..options })
            }
            run => run,
        }?;
        check_interrupt()?;
        let Some(mut text) = run.output.take().filter(|_| run.ending == Ending::Exit(0)) else {
            return Ok(Err(run.into()));
        };
        if form.has_locations {
            text = OWN_FILE.replace_all(&text, b"\"input.mlir\":").into_owned();
        }
        text.truncate(text.trim_ascii_end().len());
        text.push(b'\n');
        Ok(Ok(text))
    }

    /// The passes that those in `places` stand for, some of which may be named pipelines.
    pub fn expanded(&self, places: std::ops::Range<usize>) -> Result<Option<Pipeline>> {
        let command = self.running(places).with("--dump-pass-pipeline").writing_nothing();
        let run = self.cx.pool.run(&test_of(&command), b"", &self.limits())?;
        let said = String::from_utf8_lossy(&run.stderr);
        let dump = said.split_once(" passes:\n").and_then(|it| it.1.split("\n\n").next());
        let mut pipeline = dump.and_then(Pipeline::parse);
        // The tool does not read an empty value as it prints it.
        for pass in pipeline.iter_mut().flat_map(|it| &mut it.passes) {
            pass.options.retain(|it| !it.ends_with('=') && !it.ends_with("={}"));
        }
        check_interrupt().map(|()| pipeline)
    }
}

/// The command, if its program is the tool itself and no script around it.
pub fn direct(test: &Test) -> Option<Invocation> {
    let command = test.clone().reading(Some(Format::Mlir)).invocation()?;
    (command.tool == Some(Tool::MlirOpt) && !is_script(command.program())).then_some(command)
}

pub fn is_script(program: &Path) -> bool {
    use std::io::Read;
    let mut start = [0; 2];
    std::fs::File::open(program).and_then(|mut it| it.read_exact(&mut start)).is_ok()
        && start == *b"#!"
}

/// The tool that `test` ran in `run`, if it ran any.
pub fn behind(test: &Test, run: &Run, cx: &Context) -> Result<Option<Invocation>> {
    let seen = || {
        let seen = Invocation::parse(&run.observed_compiler()?);
        (seen.tool == Some(Tool::MlirOpt)).then_some(seen)
    };
    if let Some(known) = direct(test).or_else(seen) {
        return Ok(Some(known));
    }
    let Some(command) = test.invocation() else { return Ok(None) };
    let is_named = command.tool == Some(Tool::MlirOpt);
    let is_like =
        is_named || !is_script(command.program()) && Help::of(&command, cx)?.is_like_mlir_opt;
    Ok(is_like.then_some(command))
}
