//! From a failing compile, link or build to IR, and to a test that fails on it in the same way.

mod build;
mod clang;
pub mod crash_script;
mod link;
mod program;
mod rustc;
mod source;
mod tool;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use interestingness::{
    Command, Error, Failure, Invocation, Kind, Options, Oracle, Pool, Run, Strictness, Test, Tool,
    Toolchain, Verdict, is_usage_error,
};

use crate::case::{Case, DoesNotFail, Input, Refused, Request, Subject};
use crate::cli::{Console, check_interrupt};
use crate::report::Origin;
use crate::steps::reduce;
pub use link::members;
pub use program::Translation;
pub use source::Source;

/// What a [`DoesNotFail`] says when the compiler rejects its input.
pub const ORDINARY: &str = "an ordinary error, not one in LLVM";

pub struct Captured {
    pub origin: Origin,
    pub failure: Failure,
    /// The compiler's run that failed.
    pub run: Run,
    pub outcome: Outcome,
    /// Where a build ran the compiler.
    pub folder: Option<PathBuf>,
    /// What compiles the source again, if the command in `origin` may only be shown.
    pub vetted: Option<Invocation>,
}

pub enum Outcome {
    Reproduced(Subject),
    /// Nothing that reads IR fails like the compiler. This is the IR it was working on.
    Unreproduced(Vec<u8>),
    /// The compiler fails before there is valid IR.
    FrontEnd,
}

#[derive(Clone)]
pub struct Capture<'a> {
    pub pool: &'a Pool,
    pub request: &'a Request,
    /// What `--llvm` names.
    pub asked: Option<Toolchain>,
    pub console: Console,
    pub jobs: usize,
    pub max_time: Option<Duration>,
    /// Only if the user gave one: a build may need all of the machine.
    pub memory_limit: Option<u64>,
    /// A build is held meanwhile, and has shown what runs beneath the command.
    pub is_watching: bool,
}

/// A test that may fail on `module` as the compiler did.
struct Candidate<'a> {
    test: Test,
    module: &'a [u8],
}

/// What the compiler showed, and what it shows with the verifier that release builds leave out.
struct Symptoms<'a> {
    seen: &'a Failure,
    verify: &'a dyn Fn() -> Option<Failure>,
    verified: OnceCell<Option<Failure>>,
    /// The first candidate to crash in another way, as a bug that corrupts memory does.
    moved: OnceCell<Subject>,
}

impl Capture<'_> {
    pub fn command(&self, typed: &Invocation) -> Result<Captured> {
        let compiler = Invocation::read(&typed.without_caches().command());
        // Any other program might take -### for a file, and do what it was going to do.
        let may_be_clang = ["cc", "++"].iter().any(|it| compiler.plain_name().ends_with(it));
        match compiler.tool {
            None if !may_be_clang => build::watch(self, &typed.command(), None),
            _ => self.take_apart(&compiler),
        }
    }

    fn take_apart(&self, compiler: &Invocation) -> Result<Captured> {
        match compiler.tool {
            Some(Tool::Rustc) => rustc::capture(self, compiler),
            Some(Tool::Linker) => link::capture(self, compiler),
            Some(Tool::Opt | Tool::Llc) => tool::capture(self, compiler),
            Some(Tool::Clang | Tool::Cc1) | None => clang::capture_command(self, compiler),
        }
    }

    pub fn crash_script(&self, path: &Path, text: &[u8]) -> Result<Captured> {
        let script = crash_script::read(self, path, text)?;
        let captured =
            clang::capture_jobs(self, script.driver, &script.jobs, self.request.attempts)?;
        let captured = captured.ok_or(DoesNotFail("the script's command does not fail".into()))?;
        // Only the jobs are known to be harmless. Even `clang -###` may run what a flag names.
        let vetted = script.jobs.last().filter(|_| !self.request.trusts_input).cloned();
        Ok(Captured { vetted, ..captured })
    }

    /// It lasts as long as the pool.
    pub fn new_folder(&self) -> Result<PathBuf> {
        let folder = tempfile::tempdir_in(self.pool.temp_dir());
        Ok(folder.context("cannot make a temporary folder")?.keep())
    }

    fn reduce_settings(&self) -> reduce::Settings {
        let mut settings = reduce::Settings::new(self.jobs);
        settings.deadline = self.max_time.map(|time| Instant::now() + time);
        settings
    }

    /// The text of bitcode that a compiler saved. It is broken if an earlier pipeline is at fault,
    /// and cut short if the compiler died while another thread was writing it.
    fn saved_module(&self, toolchain: &Toolchain, path: &Path) -> Result<Option<Vec<u8>>> {
        let Ok(bitcode) = std::fs::read(path) else { return Ok(None) };
        match self.pool.to_text(toolchain, &bitcode) {
            Err(Error::Llvm(_)) => Ok(check_interrupt().map(|()| None)?),
            text => Ok(Some(text?)),
        }
    }

    fn options(&self) -> Options {
        let limit = self.request.timeout.unwrap_or(Test::COMPILER_TIMEOUT);
        Options { is_first: true, ..self.oracle().options(Some(limit)) }
    }

    /// For runs that only write IR or ask a question, which `--timeout` is no measure of.
    fn patient_options(&self) -> Options {
        let limit = self.request.timeout.unwrap_or(Duration::ZERO).max(Test::COMPILER_TIMEOUT);
        Options { symbolize: true, ..Options::timeout(limit) }
    }

    fn exec(&self, command: &Command, options: &Options) -> Result<Run> {
        let run = self.pool.exec(command, options)?;
        check_interrupt()?;
        Ok(run)
    }

    fn oracle(&self) -> Oracle {
        Oracle::for_compiler(self.request.pattern.clone())
    }

    /// The run's failure, unless `--match` asks for another.
    fn failure_of(&self, run: &Run) -> Result<Option<Failure>> {
        ensure!(!is_usage_error(run), Refused::of(run));
        if let Verdict::Untestable(why) = self.oracle().judge(run, Strictness::SameBuild) {
            bail!("cannot tell whether the compiler fails: {why}");
        }
        Ok(self.oracle().failure_in(run))
    }

    fn first_line(&self, command: &Command) -> Result<String> {
        let run = self.exec(command, &self.patient_options())?;
        Ok(run.printed().lines().next().unwrap_or_default().to_owned())
    }

    fn first_alike<'a>(
        &self,
        candidates: impl IntoIterator<Item = Candidate<'a>>,
        toolchain: Option<&Toolchain>,
        symptoms: &Symptoms,
    ) -> Result<Option<Subject>> {
        for Candidate { test, module } in candidates {
            let input = Input::new("captured.ll", module.to_vec());
            let case = Case { input, test, toolchain: toolchain.cloned() };
            self.console.detail(format_args!("trying {}", case.describe()));
            let tried = Subject::new(self.pool, case, self.request);
            check_interrupt()?;
            match tried {
                Ok(subject)
                    if self.request.pattern.is_some() || symptoms.include(&subject.bug.failure) =>
                {
                    return Ok(Some(subject));
                }
                Ok(other) => {
                    self.console.detail(format_args!("  {}", other.bug.failure.summary()));
                    if [symptoms.seen, &other.bug.failure].iter().all(|it| it.kind == Kind::Crash) {
                        symptoms.moved.get_or_init(|| other);
                    }
                }
                Err(error) => self.console.detail(format_args!("  {error:#}")),
            }
        }
        Ok(None)
    }
}

impl<'a> Symptoms<'a> {
    fn new(seen: &'a Failure, verify: &'a dyn Fn() -> Option<Failure>) -> Self {
        Self { seen, verify, verified: OnceCell::new(), moved: OnceCell::new() }
    }

    fn include(&self, failure: &Failure) -> bool {
        let is_like = |seen: &Failure| {
            let oracle = Oracle::Signature(seen.clone());
            oracle.judge_failure(failure.clone(), Strictness::AcrossBuilds) == Verdict::Shows
        };
        let verified = || self.verified.get_or_init(self.verify).as_ref();
        is_like(self.seen) || failure.kind == Kind::BrokenIr && verified().is_some_and(is_like)
    }
}

impl<'a> Candidate<'a> {
    /// The toolchain's opt or llc with flags from `compiler`, or the same inside its library.
    fn of(
        flags: &Invocation,
        compiler: &Invocation,
        toolchain: &Toolchain,
        module: &'a [u8],
    ) -> Option<Self> {
        let flags = with_levels_of(toolchain.major(), flags);
        let flags = portable(&flags.on_candidate_quietly(), compiler);
        Some(Self { test: Test::on_toolchain(&flags, toolchain)?, module })
    }
}

/// From LLVM 23 on no pipeline optimises for size: `O2` does, where a function's attributes ask.
fn with_levels_of(major: Option<u32>, flags: &Invocation) -> Invocation {
    match flags.value("passes").filter(|_| major >= Some(23)) {
        Some(passes) => flags
            .with(&format!("-passes={}", passes.replace("<Os>", "<O2>").replace("<Oz>", "<O2>"))),
        None => flags.clone(),
    }
}

/// `test` without the environment of a build, which may hold secrets, and in the folder of
/// `compiler` only if it needs a file there.
fn portable(test: &Invocation, compiler: &Invocation) -> Invocation {
    let mut test = test.clone();
    (test.start.cwd, test.start.env) = (None, Vec::new());
    let mut inside = test.clone();
    inside.start.cwd.clone_from(&compiler.start.cwd);
    if inside.named_files().len() > test.named_files().len() { inside } else { test }
}

/// An ordinary diagnostic is the compiler doing its job.
fn is_diagnostic(failure: &Failure, run: &Run) -> bool {
    let is_fatal = ["LLVM ERROR: ", "error in backend: ", "internal compiler error"];
    failure.kind == Kind::Error && !is_fatal.iter().any(|it| run.printed().contains(it))
}

fn refuse_diagnostic(failure: &Failure, run: &Run) -> Result<(), DoesNotFail> {
    let said = || format!("this is {ORDINARY}:\n{}", run.excerpt());
    if is_diagnostic(failure, run) { Err(DoesNotFail(said())) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn llvm_23_has_no_pipeline_for_size() {
        let flags = Invocation::of(interestingness::Tool::Opt, ["-passes=thinlto<Oz>,gvn"]);
        let passes =
            |major| with_levels_of(Some(major), &flags).value("passes").unwrap().to_owned();
        assert_eq!([22, 23].map(passes), ["thinlto<Oz>,gvn", "thinlto<O2>,gvn"]);
    }
}
