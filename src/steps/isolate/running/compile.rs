//! Finds the one opt or llc run that fails, whichever way the failure was named.

use std::time::Duration;

use interestingness::{Failure, Kind, Oracle, Run, Test};

use super::compiler::Compiler;
use super::executor::Executor;
use crate::trouble::Result;

/// A compiler and what it reads.
#[derive(Clone)]
pub struct Compile {
    pub compiler: Compiler,
    pub input: Vec<u8>,
}

/// One of the compilers that a test runs in turn.
pub struct Step {
    pub compiler: Compiler,
    /// `None` when it reads the output of the step before.
    pub input: Option<Vec<u8>>,
}

pub struct FailingCompile {
    pub job: Compile,
    pub failure: Failure,
    pub oracle: Oracle,
    pub cpu: Duration,
    /// How many runs it takes before "it did not fail" is believed.
    pub tries: usize,
}

impl FailingCompile {
    pub fn new(job: Compile, failure: Failure, oracle: Oracle, cpu: Duration) -> Self {
        Self { job, failure, oracle, cpu, tries: 1 }
    }

    pub fn hangs(&self) -> bool {
        self.failure.kind == Kind::Hang
    }

    /// Runs that last until a limit stops them are not repeated lightly.
    pub fn is_costly(&self) -> bool {
        self.failure.is_runaway()
    }

    pub fn recurs_in(&self, run: &Run) -> bool {
        self.oracle.is_shown_by(run)
    }
}

/// The steps of a command or an in-process pipeline.
pub fn steps_of(executor: &Executor, test: &Test, input: &[u8]) -> Result<Vec<Step>> {
    let compilers = match test {
        Test::InProcess(toolchain, pipeline) => {
            pipeline.invocations().iter().map(|it| Compiler::new(it, Some(toolchain))).collect()
        }
        Test::Command(command) | Test::Script(command) => {
            vec![executor.compiler_of(command)?]
        }
    };
    let mut input = Some(input.to_vec());
    Ok(compilers.into_iter().map(|compiler| Step { compiler, input: input.take() }).collect())
}

/// Runs the steps until one fails.
pub fn first_failing(executor: &Executor, steps: &[Step]) -> Result<Option<FailingCompile>> {
    let mut previous: Option<Compile> = None;
    for Step { compiler, input } in steps {
        let input = match (input, previous) {
            (Some(input), _) => Some(input.clone()),
            (None, Some(job)) => executor.output(&job.compiler, &job.input)?,
            (None, None) => None,
        };
        let Some(input) = input else { break };
        let run = executor.compile(compiler, &input)?;
        let job = Compile { compiler: compiler.clone(), input };
        if let Some(failure) = Failure::of(&run) {
            let oracle = Oracle::Signature(failure.clone());
            return Ok(Some(FailingCompile::new(job, failure, oracle, run.cpu)));
        }
        previous = Some(job);
    }
    Ok(None)
}
