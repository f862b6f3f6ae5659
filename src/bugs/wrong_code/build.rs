//! Takes a module through the compile under suspicion, links it and runs it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use interestingness::{
    Cancel, Command, Ending, Error, Invocation, Options, Pipeline, Run, Sink, Test, Tool, Toolchain,
};

use crate::case::{
    Context, Translation, WHOLE_OUTPUT, cannot_start, is_sent, output_name, shell_command,
};
use crate::files::write;
use crate::trouble::{Explain, Result, Trouble, check_interrupt};

const PIC: &str = "-relocation-model=pic";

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
    #[error("the interpreter cannot run what opt makes ({0}), and nor can this machine; try --run")]
    Unread(String),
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
        Ok(Self {
            cx: cx.clone(),
            toolchain,
            opt: opt.transpose()?,
            llc,
            runner,
            libraries: Vec::new(),
            host: None,

            cancel: None,
            forks: false,
        })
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
            (None, _) => {
                let mut cc = Command::new([Path::new("cc"), &file, "-o".as_ref(), &program]);
                cc.argv.extend(self.link_flags());
                established!(made(
                    "linking with cc",
                    self.cx.exec(&cc, &self.options(self.cx.timeout()))?
                ));
                Command::new([program])
            }
        };
        Ok(Ok(Executable { command, _folder: folder }))
    }

    pub fn link_flags(&self) -> Vec<OsString> {
        let llc = self.llc.as_ref().and_then(Test::invocation);
        let is_fixed = llc.is_some_and(|it| it.value("relocation-model") != Some("pic"));
        let own = is_fixed.then_some("-no-pie").into_iter().chain(["-lm"]);
        self.libraries.iter().cloned().chain(own.map(Into::into)).collect()
    }

    pub fn run(&self, program: &Executable, limit: Duration) -> Made<Run> {
        let options = Options { stdout: Sink::Capture(WHOLE_OUTPUT), ..self.options(limit) };
        let run = match &self.host {
            Some(host) => host.run(&program.command, &options)?,
            None => self.cx.exec(&program.command, &options)?,
        };
        let is_broken = matches!(self.runner, Runner::Shell(_)) && cannot_start(&run);
        ensure!(!is_broken, "the --run command cannot start:\n{}", run.excerpt());
        let is_cancelled = run.ending == Ending::Cancelled;
        Ok(if is_cancelled {
            Err(Unbuilt::Fails { step: "the program", run: run.into() })
        } else {
            Ok(run)
        })
    }

    fn compile(&self, stage: &Option<Test>, step: &'static str, input: &[u8]) -> Made<Vec<u8>> {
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

    fn options(&self, limit: Duration) -> Options {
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
