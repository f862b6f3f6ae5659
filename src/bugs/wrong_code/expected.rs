//! What a program should do, and who says so.

use std::time::Duration;

use interestingness::{Behaviour, Ending, Failure, Oracle, Run, Toolchain};

use super::build::{Build, Made, Runner};
use super::reference::Reference;
use crate::case::{Established, reference_run};
use crate::trouble::Trouble;

#[derive(Clone)]
pub enum Expected {
    /// The interpreter ran the program to its end, so it is free of undefined behaviour.
    Proved(Reference),
    /// The interpreter stopped for this reason, and an unoptimised build is all that we have.
    Observed { behaviour: Behaviour, time: Duration, obstacle: String },
}

impl Expected {
    pub fn behaviour(&self) -> &Behaviour {
        match self {
            Self::Proved(reference) => &reference.behaviour,
            Self::Observed { behaviour, .. } => behaviour,
        }
    }

    /// After this, the compiled program is taken never to end.
    pub fn time_limit(&self, runner: &Runner) -> Duration {
        match self {
            Self::Proved(reference) => reference.time_limit(runner) * 5,
            Self::Observed { time, .. } => (*time * 10).max(Duration::from_secs(2)),
        }
    }

    /// A program that is only observed may print whatever it has read, so that is never quoted.
    pub fn failure_in(&self, run: &Run) -> Option<Failure> {
        let mut failure = Oracle::Behaviour(self.behaviour().clone()).failure_in(run)?;
        let quoting = failure.message.as_deref().and_then(|it| it.split_once(" of stdout is "));
        if let (Self::Observed { .. }, Some((line, _))) = (self, quoting) {
            failure.message = Some(format!("{line} of stdout differs"));
        }
        Some(failure)
    }

    /// How `module` misbehaves once `build` has compiled it, if it does.
    pub fn mismatch(&self, build: &Build, module: &[u8]) -> Made<Option<(Run, Failure)>> {
        let optimised = established!(build.optimise(module));
        let run = match self {
            Self::Proved(reference) => established!(reference.mismatch(build, &optimised, 2, 5)),
            Self::Observed { .. } => {
                let program = established!(build.finish(&optimised));
                let limit = self.time_limit(&build.runner);
                established!(build.mismatch(&program.command, self.behaviour(), limit))
            }
        };
        let Some(run) = run else { return Ok(Ok(None)) };
        let mut failure = self.failure_in(&run);
        // The interpreter has no signals. It says why it stopped.
        if let (Some(failure), Runner::Interpreter, Ending::Signal(_)) =
            (&mut failure, &build.runner, &run.ending)
        {
            failure.message =
                Some(format!("once optimised, {}", String::from_utf8_lossy(&run.stderr)));
        }
        Ok(Ok(failure.map(|failure| (run, failure))))
    }

    /// For a program that the interpreter cannot run, for the reason `obstacle`.
    pub fn observe(unoptimised: &Build, module: &[u8], obstacle: String) -> Established<Self> {
        if unoptimised.runner == Runner::Interpreter {
            answer!(Unproved, "{obstacle}, and this machine cannot run the program; try --run");
        }
        let why = match unoptimised.build(module)? {
            Ok(program) => match reference_run(2, || {
                Ok(unoptimised.run(&program.command, unoptimised.cx.timeout())??)
            })? {
                Ok(run) => return Ok(Ok(Self::observed(&run, obstacle))),
                Err(flaw) => flaw.to_string(),
            },
            Err(unbuilt) => unbuilt.to_string(),
        };
        answer!(Unproved, "{obstacle}, and the unoptimised build is no reference: {why}")
    }

    pub fn observed(run: &Run, obstacle: String) -> Self {
        Self::Observed { behaviour: Behaviour::of(run), time: run.cpu.max(run.wall / 2), obstacle }
    }

    /// An unoptimised build that agrees. If none does, the interpreter or `--run` may be wrong.
    pub fn control(&self, unoptimised: &Build, module: &[u8]) -> Established<Build> {
        let (run, failure) = match self.mismatch(unoptimised, module)? {
            Ok(None) => return Ok(Ok(unoptimised.clone())),
            Ok(Some(seen)) => seen,
            Err(unbuilt) => return Ok(Err(unbuilt.answer("the program unoptimised"))),
        };
        for other in Toolchain::installed().iter().filter_map(|it| unoptimised.on(it)) {
            match self.mismatch(&other, module) {
                Ok(Ok(None)) => return Ok(Ok(other)),
                // One broken installation is no reason to pass over the others.
                Ok(_) | Err(Trouble::Run(interestingness::Error::Library { .. })) => {}
                Err(trouble) => return Err(trouble),
            }
        }
        let said = Run { stdout: Vec::new(), ..run }.excerpt();
        answer!(
            Unproved,
            "the interpreter and the unoptimised build disagree ({}), and no other installed LLVM \
             sides with the interpreter, so there is no reference{}{said}",
            failure.message.unwrap_or_default(),
            if said.is_empty() { "" } else { ". It printed:\n" },
        )
    }
}
