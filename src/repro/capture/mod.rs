//! From a failing clang or rustc command to IR, and to a test that fails on it in the same way.

mod clang;
mod clang_job;
pub mod crash_script;
mod rustc;

use std::cell::OnceCell;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use interestingness::{
    Command, Failure, Kind, Options, PLACEHOLDER, Pipeline, Pool, Run, Test, Tool, Toolchain,
};

use crate::cli::{Console, DoesNotFail, check_interrupt};
use crate::report::{Origin, Phase};
use crate::subject::{COMPILER_TIMEOUT, Input, Request, Subject, describe, excerpt};
pub use clang::drop_needless_clang_flags;

/// Programs that only pass a command on.
const CACHES: [&str; 3] = ["ccache", "sccache", "distcc"];

pub struct Captured {
    pub origin: Origin,
    pub failure: Failure,
    /// The compiler's run that failed.
    pub run: Run,
    pub outcome: Outcome,
}

pub enum Outcome {
    Reproduced(Box<Subject>),
    /// Nothing that reads IR fails like the compiler. This is the IR it was working on.
    Unreproduced(Vec<u8>),
    /// The compiler fails before there is valid IR.
    FrontEnd,
}

pub struct Capture<'a> {
    pub pool: &'a Pool,
    pub request: &'a Request,
    /// What `--llvm` names.
    pub asked: Option<Toolchain>,
    pub console: Console,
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
}

impl Capture<'_> {
    pub fn compile(&self, mut command: Command) -> Result<Captured> {
        let is_cache = |name: &&str| command.program().file_name() == Some(name.as_ref());
        if command.argv.len() > 1 && CACHES.iter().any(is_cache) {
            command.argv.remove(0);
        }
        match command.tool() {
            Some(Tool::Rustc) => rustc::capture(self, &command),
            _ => clang::capture_command(self, command),
        }
    }

    pub fn crash_script(&self, path: &Path, text: &[u8]) -> Result<Captured> {
        let script = crash_script::read(path, text, self.asked.as_ref())?;
        clang::capture_jobs(self, script.driver, &script.jobs)
    }

    fn options(&self) -> Options {
        Options::timeout(self.request.timeout.unwrap_or(COMPILER_TIMEOUT))
    }

    /// For runs that only write IR or ask a question, which `--timeout` is no measure of.
    fn patient_options(&self) -> Options {
        let limit = self.request.timeout.unwrap_or(Duration::ZERO).max(COMPILER_TIMEOUT);
        Options { symbolize: true, ..Options::timeout(limit) }
    }

    fn exec(&self, command: &Command, options: &Options) -> Result<Run> {
        let run = self.pool.exec(command, options)?;
        check_interrupt()?;
        Ok(run)
    }

    /// The run's failure, unless `--match` asks for another.
    fn failure_of(&self, run: &Run) -> Option<Failure> {
        match &self.request.pattern {
            None => Failure::of(run),
            Some(pattern) => (pattern.is_match(&run.stderr) || pattern.is_match(&run.stdout))
                .then(|| Failure::of(run).unwrap_or(Failure::of_kind(Kind::Script))),
        }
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
            self.console.detail(format_args!("trying {}", describe(&test, &input)));
            let tried = Subject::new(self.pool, input, test, toolchain.cloned(), self.request);
            check_interrupt()?;
            match tried {
                Ok(subject)
                    if self.request.pattern.is_some() || symptoms.include(&subject.failure) =>
                {
                    return Ok(Some(subject));
                }
                Ok(other) => self.console.detail(format_args!("  {}", other.failure.summary())),
                Err(error) => self.console.detail(format_args!("  {error:#}")),
            }
        }
        Ok(None)
    }
}

impl<'a> Symptoms<'a> {
    fn new(seen: &'a Failure, verify: &'a dyn Fn() -> Option<Failure>) -> Self {
        Self { seen, verify, verified: OnceCell::new() }
    }

    fn include(&self, failure: &Failure) -> bool {
        let verified = || self.verified.get_or_init(self.verify).as_ref();
        self.seen.same_bug_across_builds(failure)
            || is_reworded(self.seen, failure)
            || failure.kind == Kind::BrokenIr
                && verified().is_some_and(|it| it.same_bug_across_builds(failure))
    }
}

/// When clang has the source, it leaves out of a backend's diagnostic what the place tells.
fn is_reworded(from_source: &Failure, from_ir: &Failure) -> bool {
    let (Some(short), Some(long)) = (from_source.messages.first(), from_ir.messages.first()) else {
        return false;
    };
    let has = |word| long.split(' ').any(|it| it == word);
    from_source.kind == Kind::Error && from_ir.kind == Kind::Error && short.split(' ').all(has)
}

/// The toolchain's opt or llc with `flags`, or the same inside its library if it ships neither.
pub fn tool_test(toolchain: &Toolchain, phase: Phase, flags: &[String]) -> Option<Test> {
    let (name, output) = match phase {
        Phase::Backend => ("llc", &["-o", "/dev/null"][..]),
        _ => ("opt", &["-disable-output"][..]),
    };
    let program = toolchain.tool(name);
    let mut command = Command::new([program.clone().unwrap_or(name.into())]);
    let words = flags.iter().map(String::as_str).chain([PLACEHOLDER]).chain(output.iter().copied());
    command.argv.extend(words.map(Into::into));
    if program.is_some() {
        return Some(Test::Command(command));
    }
    toolchain.library()?;
    Some(Test::InProcess(toolchain.clone(), Pipeline::from_command(&command)?))
}

/// An ordinary diagnostic is the compiler doing its job.
fn refuse_diagnostic(failure: &Failure, run: &Run) -> Result<(), DoesNotFail> {
    let printed = run.printed();
    let is_fatal = ["LLVM ERROR: ", "error in backend: ", "internal compiler error"];
    if failure.kind == Kind::Error && !is_fatal.iter().any(|it| printed.contains(it)) {
        let said = excerpt(run);
        return Err(DoesNotFail(format!("this is an ordinary error, not one in LLVM:\n{said}")));
    }
    Ok(())
}

fn lossy_words(command: &Command) -> Vec<String> {
    command.argv.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}
