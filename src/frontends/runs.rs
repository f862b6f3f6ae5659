//! Runs of the user's compiler.

use std::path::{Path, PathBuf};
use std::time::Duration;

use interestingness::{
    Command, Ending, Error, Failure, Invocation, Kind, Options, Oracle, Run, Strictness, Test,
    Toolchain, Verdict, find_program, is_usage_error,
};
use signal_hook::consts::SIGKILL;

use crate::case::{Context, Established, NoBug, Recompiled, machine_fault, said_of_command};
use crate::trouble::{Result, check_interrupt};

impl Context {
    /// It lasts as long as the pool.
    pub(super) fn new_folder(&self) -> Result<PathBuf> {
        Ok(self.temp_folder()?.keep())
    }

    /// The text of bitcode that a compiler saved. It is broken if an earlier pipeline is at fault,
    /// and cut short if the compiler died while another thread was writing it.
    pub(super) fn saved_module(
        &self,
        toolchain: &Toolchain,
        path: &Path,
    ) -> Result<Option<Vec<u8>>> {
        let Ok(bitcode) = std::fs::read(path) else { return Ok(None) };
        match self.pool.to_text(toolchain, &bitcode) {
            Err(Error::Llvm(_)) => check_interrupt().map(|()| None),
            text => Ok(Some(text?)),
        }
    }

    pub(super) fn options(&self) -> Options {
        Options { is_first: true, ..self.oracle().options(Some(self.timeout())) }
    }

    /// For runs that only write IR or ask a question, which `--timeout` is no measure of.
    pub(super) fn patient_options(&self) -> Options {
        let limit = self.request.timeout.unwrap_or(Duration::ZERO).max(Test::COMPILER_TIMEOUT);
        Options { symbolize: true, ..Options::timeout(limit) }
    }

    pub(super) fn oracle(&self) -> Oracle {
        Oracle::for_compiler(self.request.pattern.clone())
    }

    pub(super) fn first_line(&self, command: &Command) -> Result<String> {
        let run = self.exec(command, &self.patient_options())?;
        Ok(run.printed().lines().next().unwrap_or_default().to_owned())
    }

    /// The run's failure, unless `--match` asks for another.
    pub(super) fn failure_of(&self, run: &Run) -> Established<Option<Failure>> {
        check_machine("the compile", run)?;
        if is_usage_error(run) {
            return Ok(Err(NoBug::refused_command(&said_of_command(run))));
        }
        if let Verdict::Untestable(why) = self.oracle().judge(run, Strictness::SameBuild) {
            answer!(Unproved, "cannot tell whether the compiler fails: {why}");
        }
        Ok(Ok(self.oracle().failure_in(run)))
    }

    /// For a run that only writes IR.
    pub(super) fn succeed(&self, command: &Command) -> Result<()> {
        let run = self.exec(command, &self.patient_options())?;
        ensure!(
            run.success(),
            "`{}` fails:\n{}",
            command.program().display(),
            said_of_command(&run)
        );
        Ok(())
    }

    /// With its program found, which is that of `--llvm` if there is one.
    pub(super) fn located(&self, typed: &Invocation) -> Result<Invocation> {
        let asked = self.llvm.as_ref().and_then(|it| it.tool(typed.program().to_str()?));
        Ok(typed.with_program(asked.map_or_else(|| find_program(typed.program().as_ref()), Ok)?))
    }
}

pub fn refuse_diagnostic(failure: &Failure, run: &Run) -> Established<()> {
    if failure.is_diagnostic(run) {
        answer!(OrdinaryError, "this is an ordinary error, not one in LLVM:\n{}", run.excerpt());
    }
    Ok(Ok(()))
}

/// LLVM's passes report what they cannot compile, and also the source's own mistakes.
pub fn doubt_diagnostic(failure: &Failure, run: &Run, cx: &Context) -> Established<()> {
    let marks = ["inline asm", "[-Werror", "'error' attribute", "exceeds limit", "constraint"];
    let is_of_source = marks.iter().any(|it| run.printed().contains(it));
    if cx.request.pattern.is_none() && failure.is_diagnostic(run) && is_of_source {
        answer!(
            Unproved,
            "LLVM reports an error, which may be the source's fault. If it is LLVM's, give a part \
             of its text to --match:\n{}",
            run.excerpt()
        );
    }
    Ok(Ok(()))
}

pub fn recompiled(failure: Result<Option<(Run, Failure)>, NoBug>) -> Recompiled {
    match failure {
        Ok(None) => Recompiled::Succeeds,
        Ok(Some((run, failure))) if !failure.is_diagnostic(&run) => {
            Recompiled::Fails(failure.into())
        }
        _ => Recompiled::Unknown,
    }
}

/// Fails if `what` only says that the machine has stopped it, and so says nothing of LLVM.
pub fn check_machine(what: &str, run: &Run) -> Result<()> {
    let is_plain = |it: Failure| it.kind == Kind::Error || run.ending == Ending::Signal(SIGKILL);
    match machine_fault(run).filter(|_| Failure::of(run).is_none_or(is_plain)) {
        Some(cause) => {
            Err(std::io::Error::other(format!("{what} cannot finish: {cause}\n{}", run.excerpt()))
                .into())
        }
        None => Ok(()),
    }
}
