//! Finds the one opt or llc run that fails, whichever way the failure was named.

use std::time::Duration;

use interestingness::{Expectation, Failure, Kind, Run, Test, Verdict};

use super::compiler::Compiler;
use super::error::Result;
use super::session::Session;

/// A compiler and what it reads.
#[derive(Clone)]
pub struct Job {
    pub compiler: Compiler,
    pub input: Vec<u8>,
}

/// One of the compilers that a test runs in turn.
pub struct Step {
    pub compiler: Compiler,
    /// `None` when it reads the output of the step before.
    pub input: Option<Vec<u8>>,
}

/// A job that fails.
pub struct Stage {
    pub job: Job,
    pub failure: Failure,
    pub expectation: Expectation,
    pub cpu: Duration,
    /// How many runs it takes before "it did not fail" is believed.
    pub tries: usize,
}

impl Stage {
    pub fn new(job: Job, failure: Failure, expectation: Expectation, cpu: Duration) -> Self {
        Self { job, failure, expectation, cpu, tries: 1 }
    }

    pub fn hangs(&self) -> bool {
        self.failure.kind == Kind::Hang
    }

    /// Runs that last until a limit stops them are not repeated lightly.
    pub fn is_costly(&self) -> bool {
        matches!(self.failure.kind, Kind::Hang | Kind::OutOfMemory)
    }

    pub fn recurs_in(&self, run: &Run) -> bool {
        matches!(self.expectation.judge(run), Verdict::Interesting)
    }
}

/// The steps of a command or an in-process pipeline.
pub fn steps_of(session: &Session, test: &Test, input: &[u8]) -> Result<Vec<Step>> {
    let compilers = match test {
        Test::InProcess(toolchain, pipeline) => Compiler::of_pipeline(toolchain, pipeline),
        Test::Command(command) | Test::Script(command) => {
            vec![Compiler::of_command(session, command)?]
        }
    };
    let mut input = Some(input.to_vec());
    Ok(compilers.into_iter().map(|compiler| Step { compiler, input: input.take() }).collect())
}

/// Runs the steps until one fails.
pub fn first_failing(session: &Session, steps: &[Step]) -> Result<Option<Stage>> {
    let mut previous: Option<Job> = None;
    for Step { compiler, input } in steps {
        let input = match (input, previous) {
            (Some(input), _) => Some(input.clone()),
            (None, Some(job)) => session.output(&job.compiler, &job.input)?,
            (None, None) => None,
        };
        let Some(input) = input else { break };
        let run = session.compile(compiler, &input)?;
        let job = Job { compiler: compiler.clone(), input };
        if let Some(failure) = Failure::of(&run) {
            let expectation = Expectation::Same(failure.clone());
            return Ok(Some(Stage::new(job, failure, expectation, run.cpu)));
        }
        previous = Some(job);
    }
    Ok(None)
}
