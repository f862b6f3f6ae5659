//! Takes a module through the compile under suspicion, links it and runs it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use interestingness::{
    Behaviour, Cancel, Command, Ending, Error, Invocation, Options, Oracle, Pipeline, Run, Sink,
    Strictness, Test, Tool, Toolchain, Verdict,
};

use ir::Bytes;
use signal_hook::consts::SIGSEGV;

use super::quick_link::QuickLink;
use crate::case::{
    Context, NoBug, Translation, WHOLE_OUTPUT, cannot_start, is_sent, output_name, shell_command,
};
use crate::files::write;
use crate::trouble::{Explain, Result, Trouble, check_interrupt};

const PIC: &str = "-relocation-model=pic";
/// 512 MiB, or as much as is allowed.
const WITH_LARGE_STACK: &str =
    r#"ulimit -S -s 524288 2>/dev/null || ulimit -S -s "$(ulimit -H -s)"; exec "$@""#;

#[derive(Clone)]
pub struct Build {
    pub cx: Context,
    pub toolchain: Toolchain,
    /// Writes IR text.
    pub opt: Option<Test>,
    /// Writes what `runner` takes. There is none if that is IR.
    pub llc: Option<Test>,
    pub runner: Runner,
    /// What the linker needs beside the object file and the C library.
    pub libraries: Vec<OsString>,
    /// The program that the module is a part of, if it is not one itself.
    pub host: Option<Arc<dyn Host>>,
    pub cancel: Option<Cancel>,
    /// A command is forked once it has started, where that works.
    pub forks: bool,
    /// Takes the place of `cc` for guesses, where it can.
    pub quick_link: Option<Arc<QuickLink>>,
}

/// Links a module into a larger program, and runs that program's test.
pub trait Host: Send + Sync {
    /// Gives the test. `sources` are C files to link as well.
    fn link(&self, object: &Path, sources: &[OsString], folder: &Path) -> Made<Command>;
    fn run(&self, test: &Command, options: &Options) -> Result<Run>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Runner {
    /// `cc` links the object file, and this machine runs it.
    Native,
    /// A shell command, with the compiler's output in place of `{}`.
    Shell(String),
    /// The target is another machine's, so opt's output can only be interpreted.
    Interpreter,
}

/// Trouble, or else what a step of the build makes, or else why it makes nothing.
pub type Made<T> = Result<Result<T, Unbuilt>>;

#[derive(Debug, thiserror::Error)]
pub enum Unbuilt {
    #[error("{step} fails:\n{}", excerpt(.run))]
    Fails { step: &'static str, run: Box<Run> },
    #[error("neither this machine nor the interpreter can run what opt makes: {0}; try --run")]
    Unread(String),
    #[error(
        "the program makes a system call that it may not, such as to write a file, start another \
         program or use the network. If you trust it, pass --trust-input"
    )]
    Confined,
    #[error(
        "the compiled program only runs out of {0}, and LLVM is allowed to change how much it needs"
    )]
    Exhausts(&'static str),
    #[error(
        "the compiled program meets an illegal instruction, so this processor may lack a feature of \
         its target; try --run with an emulator"
    )]
    IllegalInstruction,
    #[error("what the compiler makes cannot be run: {0}")]
    Unrun(&'static str),
}

impl Unbuilt {
    /// The answer about a program that the user has given.
    pub fn answer(&self, build: &str) -> NoBug {
        match self {
            Self::Fails { .. } => NoBug::Refused(format!("cannot build {build}: {self}")),
            Self::Confined => NoBug::Refused(self.to_string()),
            _ => NoBug::Unproved(self.to_string()),
        }
    }
}

/// For a build that was seen to work.
impl From<Unbuilt> for Trouble {
    fn from(unbuilt: Unbuilt) -> Self {
        Self::Unable(unbuilt.to_string())
    }
}

impl Runner {
    /// `line` is that of `--run`.
    pub fn new(line: Option<&str>, triple: Option<&str>) -> Self {
        let is_here = |triple: &str| {
            let system = triple.contains("linux") || triple.matches('-').count() == 0;
            triple.is_empty() || triple.starts_with(std::env::consts::ARCH) && system
        };
        match line {
            Some(line) => Self::Shell(line.into()),
            None if triple.is_none_or(is_here) => Self::Native,
            None => Self::Interpreter,
        }
    }
}

/// The opt and the llc that `test` runs.
pub fn stages_of(test: &Test) -> Vec<Invocation> {
    match test {
        Test::InProcess(_, pipeline) => pipeline.invocations(),
        _ => Vec::from_iter(test.invocation().filter(Invocation::is_opt_or_llc)),
    }
}

/// A program that is ready to run.
pub struct Executable {
    pub command: Command,
    pub _folder: tempfile::TempDir,
}

impl Build {
    /// What opt leaves goes through `llc -O2`, as it would in clang.
    pub fn new(cx: &Context, test: &Test, toolchain: Toolchain, runner: Runner) -> Result<Self> {
        let stages = stages_of(test);
        ensure!(
            !stages.is_empty(),
            "--wrong-code needs an opt or llc command, --passes or --codegen"
        );
        let stage = |tool| stages.iter().find(|it| it.tool == Some(tool));
        let hosted = |it: Invocation| {
            test.with_invocation(&it.on_candidate("output"))
                .context("libLLVM cannot run this command")
        };
        let opt = stage(Tool::Opt).map(|it| hosted(it.without(&["disable-output"]).with("-S")));
        let llc = match (stage(Tool::Llc), &runner) {
            (Some(_), Runner::Interpreter) => bail!(
                "this machine cannot run the target's code; give a command that can with --run"
            ),
            (Some(llc), Runner::Native) => Some(hosted(linkable(llc))?),
            (Some(llc), Runner::Shell(_)) => Some(hosted(llc.clone())?),
            (None, Runner::Native) => {
                let llc = Invocation::of(Tool::Llc, ["-O2"]).and(stages[0].target_flags());
                let llc = Test::on_toolchain(&linkable(&llc).on_candidate("output"), &toolchain);
                Some(llc.with_context(|| format!("{toolchain} has no llc to generate code with"))?)
            }
            (None, _) => None,
        };
        Ok(Self { opt: opt.transpose()?, llc, runner, ..Self::idle(cx, toolchain) })
    }

    /// With no compiler yet.
    pub fn idle(cx: &Context, toolchain: Toolchain) -> Self {
        Self {
            cx: cx.clone(),
            toolchain,
            opt: None,
            llc: None,
            runner: Runner::Interpreter,
            libraries: Vec::new(),
            host: None,
            cancel: None,
            forks: false,
            quick_link: None,
        }
    }

    /// Stands for a compile, with `opt` as its optimiser.
    pub fn of(
        cx: &Context,
        translation: &Translation,
        opt: &Invocation,
        runner: Runner,
    ) -> Result<Self> {
        let Translation { toolchain, llc, .. } = translation;
        let on = |flags: &Invocation| {
            let test = Test::on_toolchain(&flags.on_candidate("output"), toolchain);
            test.with_context(|| {
                format!("{toolchain} has no {} to stand for the compiler", flags.plain_name())
            })
        };
        let build = Self::new(cx, &on(opt)?, toolchain.clone(), runner)?;
        Ok(Self { llc: build.llc.as_ref().map(|_| on(&linkable(llc))).transpose()?, ..build })
    }

    /// The same build with no optimiser, and a code generator that only selects instructions.
    pub fn unoptimised(&self) -> Self {
        let llc = self.llc.as_ref().and_then(|llc| {
            let full = llc.invocation()?;
            let kept =
                ["", "o", "filetype", "relocation-model", "mtriple", "march", "mcpu", "mattr"];
            llc.with_invocation(&full.retaining(|name| kept.contains(&name)).with("-O0"))
        });
        Self { opt: None, llc, ..self.clone() }
    }

    /// The same commands on another LLVM, if it can run them.
    pub fn on(&self, toolchain: &Toolchain) -> Option<Self> {
        let moved = |stage: &Option<Test>| {
            let Some(test) = stage else { return Some(None) };
            let flags = self.stages().into_iter().find(|stage| stage.0 == test)?.1;
            Test::on_toolchain(&flags.on_candidate("output"), toolchain).map(Some)
        };
        let (opt, llc) = (moved(&self.opt)?, moved(&self.llc)?);
        Some(Self { opt, llc, toolchain: toolchain.clone(), ..self.clone() })
    }

    /// The same inside libLLVM, or else in forks of the commands.
    pub fn in_process(&self) -> Self {
        if self.cx.is_remote {
            return self.clone();
        }
        let fast = |test: &Test| {
            let Test::Command(command) = test else { return None };
            let toolchain = test.toolchain().filter(|it| it.library().is_some())?;
            Some(Test::InProcess(toolchain, Pipeline::from_command(command)?))
        };
        let stage = |test: &Option<Test>| test.as_ref().map(|it| fast(it).unwrap_or(it.clone()));
        Self { opt: stage(&self.opt), llc: stage(&self.llc), forks: true, ..self.clone() }
    }

    /// opt gives a module that has no datalayout that of its target, and the interpreter must agree.
    pub fn with_layout(&self, module: Bytes) -> Result<Bytes> {
        let layout = |text: &[u8]| {
            let mut lines = text.lines_with_terminator();
            lines
                .find(|it| it.trim_ascii_start().starts_with(b"target datalayout"))
                .map(<[u8]>::to_vec)
        };
        if layout(&module).is_some() {
            return Ok(module);
        }
        let added = self.optimise(&module)?.ok().and_then(|it| layout(&it));
        Ok(added.map_or(module.clone(), |line| [&line, &module[..]].concat().into()))
    }

    pub fn optimise(&self, module: &[u8]) -> Made<Vec<u8>> {
        self.compile(&self.opt, "the optimiser", module)
    }

    /// Generates code for what the optimiser has made, and links it.
    pub fn finish(&self, optimised: &[u8]) -> Made<Executable> {
        self.load(&established!(self.generate(optimised)))
    }

    pub fn generate(&self, optimised: &[u8]) -> Made<Vec<u8>> {
        self.compile(&self.llc, "the code generator", optimised)
    }

    pub fn build(&self, module: &[u8]) -> Made<Executable> {
        self.finish(&established!(self.optimise(module)))
    }

    /// Makes the last compiler's output ready to run.
    pub fn load(&self, code: &[u8]) -> Made<Executable> {
        // A folder, so that what a command writes to `{}.exe` goes too.
        let folder = self.cx.temp_folder()?;
        let llc = self.llc.as_ref().and_then(Test::invocation);
        let (file, program) =
            (folder.path().join(output_name(llc.as_ref())), folder.path().join("program"));
        write(&file, code)?;
        let command = match (&self.host, &self.runner) {
            (Some(host), _) => established!(host.link(&file, &self.libraries, folder.path())),
            (None, Runner::Shell(line)) => shell_command(line, &file),
            (None, _)
                if let Some(quick) = &self.quick_link
                    && let Ok(program) = quick.link(self, &file, folder.path())? =>
            {
                self.native(&program)?
            }
            (None, _) => {
                let mut cc = Command::new([Path::new("cc"), &file, "-o".as_ref(), &program]);
                cc.argv.extend(self.link_flags());
                established!(made(
                    "linking with cc",
                    self.cx.exec(&cc, &self.options(self.cx.timeout()))?
                ));
                self.native(&program)?
            }
        };
        Ok(Ok(Executable { command, _folder: folder }))
    }

    /// Whether the program runs under [`interestingness::Pool::confiner`]. A test or a `--run`
    /// command is the user's own.
    pub fn is_confined(&self) -> bool {
        self.host.is_none() && self.runner == Runner::Native && !self.cx.request.trusts_input
    }

    pub fn native(&self, program: &Path) -> Result<Command> {
        let confiner = self.is_confined().then(|| self.cx.pool.confiner()).transpose()?;
        Ok(Command::new(confiner.as_deref().into_iter().chain([program])))
    }

    pub fn link_flags(&self) -> Vec<OsString> {
        let llc = self.llc.as_ref().and_then(Test::invocation);
        let is_fixed = llc.is_some_and(|it| it.value("relocation-model") != Some("pic"));
        let own = is_fixed.then_some("-no-pie").into_iter().chain(["-lm"]);
        self.libraries.iter().cloned().chain(own.map(Into::into)).collect()
    }

    pub fn run(&self, program: &Command, limit: Duration) -> Made<Run> {
        let options = Options { stdout: Sink::Capture(WHOLE_OUTPUT), ..self.options(limit) };
        let run = match &self.host {
            Some(host) => host.run(program, &options)?,
            None => self.cx.exec(program, &options)?,
        };
        let is_broken = self.host.is_none() && cannot_start(&run);
        // A symbol that nothing defines is then missed by the loader, and not by the linker.
        if is_broken && self.quick_link.is_some() {
            return Ok(Err(Unbuilt::Fails { step: "loading", run: run.into() }));
        }
        ensure!(!is_broken, "the command that runs the program cannot start:\n{}", run.excerpt());
        Ok(match run.ending {
            Ending::Cancelled => Err(Unbuilt::Fails { step: "the program", run: run.into() }),
            _ if self.is_confined() && run.broke_confinement() => Err(Unbuilt::Confined),
            _ => Ok(run),
        })
    }

    /// A run of `program`, if that does something other than what is `expected`.
    pub fn mismatch(
        &self,
        program: &Command,
        expected: &Behaviour,
        limit: Duration,
    ) -> Made<Option<Run>> {
        let (run, oracle) =
            (established!(self.run(program, limit)), Oracle::Behaviour(expected.clone()));
        match oracle.judge(&run, Strictness::SameBuild) {
            Verdict::Untestable(_) if run.truncated => {
                return Ok(Err(Unbuilt::Fails {
                    step: "comparing all that it prints",
                    run: run.into(),
                }));
            }

            Verdict::Untestable(why) => bail!("cannot tell what the program does: {why}"),
            Verdict::Passes => return Ok(Ok(None)),
            _ if run.ending == Ending::OutOfMemory => return Ok(Err(Unbuilt::Exhausts("memory"))),
            _ => {}
        }
        if run.ending.shell_status() == Some(128 + SIGSEGV) {
            let mut roomy = program.clone();
            roomy.argv.splice(..0, ["sh", "-c", WITH_LARGE_STACK, "sh"].map(Into::into));
            let again = established!(self.run(&roomy, limit * 2));
            if Behaviour::of(&again) == *expected {
                return Ok(Err(Unbuilt::Exhausts("stack space")));
            }
        }
        Ok(Ok(Some(run)))
    }

    pub fn compile(&self, stage: &Option<Test>, step: &'static str, input: &[u8]) -> Made<Vec<u8>> {
        let Some(test) = stage else { return Ok(Ok(input.to_vec())) };
        let options = Options {
            want_output: true,
            allow_broken_debug_info: true,
            ..self.options(self.cx.timeout())
        };
        let forked = self.forks && matches!(test, Test::Command(_));
        let run = match self.cx.pool.run(test, input, &Options { forked, ..options.clone() }) {
            Err(Error::Unforkable { .. }) => self.cx.pool.run(test, input, &options)?,
            // libLLVM does not know the target, a pass or a flag.
            Err(Error::Llvm(said)) => Run { stderr: said.into(), ..Run::ended(Ending::Exit(1)) },
            run => run?,
        };
        check_interrupt()?;
        let mut run = established!(made(step, run));
        Ok(run.output.take().ok_or(Unbuilt::Fails { step, run: run.into() }))
    }

    pub fn options(&self, limit: Duration) -> Options {
        Options { cancel: self.cancel.clone(), dump_on_timeout: false, ..Options::timeout(limit) }
    }
}

/// The run of a step, if that succeeded.
pub fn made(step: &'static str, run: Run) -> Made<Run> {
    let is_killed = matches!(run.ending, Ending::Signal(signal) if is_sent(signal));
    ensure!(!is_killed, "{step} is killed from outside, perhaps for want of memory");
    Ok(if run.success() { Ok(run) } else { Err(Unbuilt::Fails { step, run: run.into() }) })
}

/// Most C compilers link position-independent programs unless they are told otherwise.
fn linkable(llc: &Invocation) -> Invocation {
    let object = llc.with("-filetype=obj");
    if object.has("relocation-model") { object } else { object.with(PIC) }
}

fn excerpt(run: &Run) -> String {
    match &run.ending {
        Ending::Invalid(rejection) => rejection.message.clone(),
        Ending::TimedOut => "it outlasts --timeout".into(),
        _ => run.printed().lines().take(12).collect::<Vec<_>>().join("\n"),
    }
}
