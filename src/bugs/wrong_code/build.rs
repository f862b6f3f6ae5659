//! Takes a module through the compile under suspicion, links it and runs it.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use interestingness::{
    Cancel, Command, Ending, Error, Invocation, Options, Pipeline, Pool, Run, Sink, Test, Tool,
    Toolchain,
};

/// As much as the oracle compares.
pub const WHOLE_OUTPUT: usize = 64 << 20;
const PIC: &str = "-relocation-model=pic";

#[derive(Clone)]
pub struct Build<'a> {
    pub pool: &'a Pool,
    pub toolchain: Toolchain,
    /// Writes IR text.
    pub opt: Option<Test>,
    /// Writes what `runner` takes. There is none if that is IR.
    pub llc: Option<Test>,
    pub runner: Runner,
    /// What the linker needs beside the object file and the C library.
    pub libraries: Vec<OsString>,
    /// The program that the module is a part of, if it is not one itself.
    pub host: Option<&'a dyn Host>,
    /// The limit on each compiler's run.
    pub timeout: Duration,
    pub cancel: Option<Cancel>,
    /// A command is forked once it has started, where that works.
    pub forks: bool,
    pub runs: Arc<AtomicU64>,
}

/// Links a module into a larger program, and runs that program's test.
pub trait Host: Sync {
    /// Gives the test. `sources` are C files to link as well.
    fn link(&self, object: &Path, sources: &[OsString], folder: &Path) -> Result<Command>;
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

/// A step of the build did not succeed.
#[derive(Debug, thiserror::Error)]
#[error("{step} fails:\n{}", excerpt(.run))]
pub struct Unbuilt {
    pub step: &'static str,
    pub run: Box<Run>,
}

/// A program that is ready to run.
pub struct Executable {
    pub command: Command,
    pub _folder: tempfile::TempDir,
}

impl<'a> Build<'a> {
    /// What opt leaves goes through `llc -O2`, as it would in clang.
    pub fn new(pool: &'a Pool, test: &Test, toolchain: Toolchain, runner: Runner) -> Result<Self> {
        let stages = match test {
            Test::InProcess(_, pipeline) => pipeline.invocations(),
            _ => Vec::from_iter(test.invocation().filter(Invocation::is_opt_or_llc)),
        };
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
            pool,
            toolchain,
            opt: opt.transpose()?,
            llc,
            runner,
            libraries: Vec::new(),
            host: None,
            timeout: Test::COMPILER_TIMEOUT,
            cancel: None,
            forks: false,
            runs: Arc::default(),
        })
    }

    /// With these flags for the code generator.
    pub fn with_llc(self, llc: &Invocation) -> Result<Self> {
        let llc = linkable(llc).on_candidate("output");
        let llc = self.llc.as_ref().map(|_| {
            Test::on_toolchain(&llc, &self.toolchain).context("libLLVM cannot run this command")
        });
        Ok(Self { llc: llc.transpose()?, ..self })
    }

    /// How many compiles, links and runs there have been, with those of its clones.
    pub fn runs(&self) -> u64 {
        self.runs.load(Ordering::Relaxed)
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
        let fast = |test: &Test| {
            let Test::Command(command) = test else { return None };
            let toolchain = test.toolchain().filter(|it| it.library().is_some())?;
            Some(Test::InProcess(toolchain, Pipeline::from_command(command)?))
        };
        let stage = |test: &Option<Test>| test.as_ref().map(|it| fast(it).unwrap_or(it.clone()));
        Self { opt: stage(&self.opt), llc: stage(&self.llc), forks: true, ..self.clone() }
    }

    pub fn optimise(&self, module: &[u8]) -> Result<Vec<u8>> {
        self.compile(&self.opt, "the optimiser", module)
    }

    /// Generates code for what the optimiser has made, and links it.
    pub fn finish(&self, optimised: &[u8]) -> Result<Executable> {
        self.load(&self.generate(optimised)?)
    }

    pub fn generate(&self, optimised: &[u8]) -> Result<Vec<u8>> {
        self.compile(&self.llc, "the code generator", optimised)
    }

    pub fn build(&self, module: &[u8]) -> Result<Executable> {
        self.finish(&self.optimise(module)?)
    }

    /// Makes the last compiler's output ready to run.
    pub fn load(&self, code: &[u8]) -> Result<Executable> {
        // A folder, so that what a command writes to `{}.exe` goes too.
        let folder = tempfile::tempdir_in(self.pool.temp_dir()).context("cannot make a folder")?;
        let llc = self.llc.as_ref().and_then(Test::invocation);
        let file = folder.path().join(output_name(llc.as_ref()));
        fs::write(&file, code).with_context(|| format!("cannot write {}", file.display()))?;
        if let Some(host) = self.host {
            let command = host.link(&file, &self.libraries, folder.path())?;
            return Ok(Executable { command, _folder: folder });
        }
        if let Runner::Shell(line) = &self.runner {
            return Ok(Executable { command: shell_command(line, &file), _folder: folder });
        }
        let program = folder.path().join("program");
        let mut cc = Command::new([Path::new("cc"), &file, "-o".as_ref(), &program]);
        cc.argv.extend(self.link_flags());
        let run = self.counted(self.pool.exec(&cc, &self.options(self.timeout))?);
        ensure!(run.success(), Unbuilt { step: "linking with cc", run: run.into() });
        Ok(Executable { command: Command::new([program]), _folder: folder })
    }

    pub fn link_flags(&self) -> Vec<OsString> {
        let llc = self.llc.as_ref().and_then(Test::invocation);
        let is_fixed = llc.is_some_and(|it| it.value("relocation-model") != Some("pic"));
        let own = is_fixed.then_some("-no-pie").into_iter().chain(["-lm"]);
        self.libraries.iter().cloned().chain(own.map(Into::into)).collect()
    }

    pub fn run(&self, program: &Executable, limit: Duration) -> Result<Run> {
        let options = Options { stdout: Sink::Capture(WHOLE_OUTPUT), ..self.options(limit) };
        let run = match self.host {
            Some(host) => host.run(&program.command, &options)?,
            None => self.pool.exec(&program.command, &options)?,
        };
        let is_finished = run.ending != Ending::Cancelled;
        ensure!(is_finished, Unbuilt { step: "the program", run: run.into() });
        Ok(self.counted(run))
    }

    fn compile(&self, stage: &Option<Test>, step: &'static str, input: &[u8]) -> Result<Vec<u8>> {
        let Some(test) = stage else { return Ok(input.to_vec()) };
        let options = Options {
            want_output: true,
            allow_broken_debug_info: true,
            ..self.options(self.timeout)
        };
        let forked = self.forks && matches!(test, Test::Command(_));
        let run = match self.pool.run(test, input, &Options { forked, ..options.clone() }) {
            Err(Error::Unforkable { .. }) => self.pool.run(test, input, &options),
            run => run,
        };
        let mut run = self.counted(run?);
        let output = run.output.take().filter(|_| run.success());
        Ok(output.ok_or(Unbuilt { step, run: run.into() })?)
    }

    fn options(&self, limit: Duration) -> Options {
        let cancel = self.cancel.clone();
        Options { cancel, dump_on_timeout: false, local: true, ..Options::timeout(limit) }
    }

    fn counted(&self, run: Run) -> Run {
        self.runs.fetch_add(1, Ordering::Relaxed);
        run
    }
}

/// Most C compilers link position-independent programs unless they are told otherwise.
fn linkable(llc: &Invocation) -> Invocation {
    let object = llc.with("-filetype=obj");
    if object.has("relocation-model") { object } else { object.with(PIC) }
}

pub fn output_name(llc: Option<&Invocation>) -> &'static str {
    match llc.map(|llc| llc.value("filetype")) {
        Some(Some("obj")) => "program.o",
        Some(_) => "program.s",
        None => "program.ll",
    }
}

/// The path reaches the shell as a parameter, so it needs no quoting.
pub fn shell_command(line: &str, file: &Path) -> Command {
    const FILE: &str = "\"$1\"";
    let script = match line.contains("{}") {
        true => line.replace("'{}'", "{}").replace("\"{}\"", "{}").replace("{}", FILE),
        false => format!("{line} {FILE}"),
    };
    Command::new([
        "sh".into(),
        "-c".into(),
        script.into(),
        "sh".into(),
        file.as_os_str().to_owned(),
    ])
}

fn excerpt(run: &Run) -> String {
    match &run.ending {
        Ending::Invalid(rejection) => rejection.message.clone(),
        Ending::TimedOut => "it outlasts --timeout".into(),
        _ => run.printed().lines().take(12).collect::<Vec<_>>().join("\n"),
    }
}
