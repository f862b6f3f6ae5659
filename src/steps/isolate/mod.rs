//! Finds the pass at fault, the IR it was given, and the shortest command that fails on that IR.
//!
//! No one source can be trusted. A stack dump names the pass that trips, which may be a verifier;
//! `-opt-bisect-limit` names an optional pass, which may only be a trigger. So a traced run finds
//! the execution that fails (`timeline`), its input is verified and limits find the trigger
//! (`blame`), and each command is run before it is offered (`reproducer`).

mod blame;
pub mod cli;
mod error;
mod finding;
mod output;
mod report;
mod reproducer;
mod request;
mod running;
mod timeline;

use std::path::Path;
use std::time::Duration;

use interestingness::{Failure, Kind, Pool, Test};

use self::blame::{fault, miscompile, objection, wrong_code};
pub use self::error::Error;
use self::error::Result;
pub use self::finding::{Conclusion, Finding, Pass, Reproducer, Transform};
pub use self::request::Request;
use self::running::compile::{Compile, FailingCompile, Step};
use self::running::executor::Executor;
use self::running::files::Files;
use self::running::{compile, script};
use crate::bugs::wrong_code::Miscompile;
use crate::case::{Case, Subject};

/// Finds the pass behind the subject's failure.
pub fn isolate(pool: &Pool, subject: &Subject, request: &Request) -> Result<Finding> {
    // The first run of a slow compile was stopped halfway, so only a pass that takes a third
    // of its time is stuck.
    let slow = Some(&subject.bug.failure).filter(|it| it.kind == Kind::Slow);
    let timeout = slow.map_or(subject.limits.timeout, |_| subject.first.run.cpu * 2 / 3);
    let mut executor = Executor::new(pool, subject.case.toolchain.clone(), timeout, request);
    let files = Files { output: request.output, user_input: &subject.case.input.path };
    let steps = match &subject.case.test {
        Test::Script(script) => {
            (executor.progress)("watching what the script runs");
            let steps = script::steps_of(&executor, &subject.case.test, &subject.case.input.bytes)?;
            let Some(first) = steps.first() else {
                return Err(Error::FlagsIgnored(script.program().to_owned()));
            };
            executor.toolchain = first.compiler.toolchain().or(executor.toolchain);
            steps
        }
        test => compile::steps_of(&executor, test, &subject.case.input.bytes)?,
    };
    let finding = match (failing_stage(&mut executor, subject, &steps)?, &steps[..]) {
        (Some(stage), _) => fault::investigate(&executor, stage, &files, request)?,
        (None, [Step { compiler, input: Some(input) }]) => {
            let job = Compile { compiler: compiler.clone(), input: input.clone() };
            objection::investigate(&executor, subject, &job, &files, request)?
        }
        (None, _) if matches!(subject.case.test, Test::Script(_)) => {
            return Err(Error::SeveralCommands(steps.len()));
        }
        (None, _) => Finding::new(Conclusion::Ambiguous, &subject.bug.failure).noting(
            "The optimiser and the code generator fail together, but not one after the other. Try \
             --passes and --codegen each alone.",
        ),
    };
    let failure = slow.unwrap_or(&finding.failure).clone();
    Ok(Finding { failure, tests: executor.tests(), timeout: executor.timeout, ..finding })
}

fn failing_stage(
    executor: &mut Executor,
    subject: &Subject,
    steps: &[Step],
) -> Result<Option<FailingCompile>> {
    if let Test::Script(_) = subject.case.test {
        // A script hides its own time limit, but a compiler that outlasts the script has met it.
        let (patience, script_time) = (executor.timeout, subject.first.run.wall);
        executor.timeout = patience.min(script_time * 3 / 2 + Duration::from_secs(1));
        let stage = compile::first_failing(executor, steps)?;
        let hangs = stage.as_ref().is_some_and(FailingCompile::hangs);
        executor.timeout = if hangs { patience.min(script_time) } else { patience };
        return Ok(stage);
    }
    let [Step { compiler, input: Some(input) }] = steps else {
        return compile::first_failing(executor, steps);
    };
    let job = Compile { compiler: compiler.clone(), input: input.clone() };
    let stage = |failure| {
        FailingCompile::new(job, failure, subject.bug.oracle.clone(), subject.first.run.cpu)
    };
    Ok(Failure::of(&subject.first.run).map(stage))
}

/// Finds the pass that miscompiles the program, which was read from `input`.
pub fn isolate_miscompile(
    program: &Miscompile,
    input: &Path,
    request: &Request,
) -> Result<Finding> {
    let build = &program.build;
    let executor = Executor::new(build.pool, Some(build.toolchain.clone()), build.timeout, request);
    let files = Files { output: request.output, user_input: input };
    let mut finding = miscompile::investigate(&executor, program, &files, request)?;
    finding.culprit.iter_mut().for_each(Pass::name_selector);
    Ok(Finding { tests: executor.tests(), timeout: executor.timeout, ..finding })
}

/// Finds the first pass that changes what a compiled program does. `run` is the shell command that
/// runs the compiler's output in place of `{}`.
pub fn isolate_wrong_code(
    pool: &Pool,
    case: &Case,
    run: &str,
    timeout: Duration,
    request: &Request,
) -> Result<Finding> {
    let executor = Executor::new(pool, case.toolchain.clone(), timeout, request);
    let files = Files { output: request.output, user_input: &case.input.path };
    let steps = compile::steps_of(&executor, &case.test, &case.input.bytes)?;
    let compilers: Vec<_> = steps.into_iter().map(|step| step.compiler).collect();
    let finding =
        wrong_code::investigate(&executor, &compilers, &case.input.bytes, run, &files, request)?;
    Ok(Finding { tests: executor.tests(), timeout: executor.timeout, ..finding })
}
