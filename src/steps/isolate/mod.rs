//! Finds the pass at fault, the IR it was given, and the shortest command that fails on that IR.
//!
//! No one source can be trusted. A stack dump names the pass that trips, which may be a verifier;
//! `-opt-bisect-limit` names an optional pass, which may only be a trigger. So a traced run finds
//! the execution that fails (`timeline`), its input is verified and limits find the trigger
//! (`blame`), and each command is run before it is offered (`reproducer`).

mod blame;
mod output;
mod reproducer;
mod running;
mod timeline;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use interestingness::{Failure, Format, Kind, Test};

use self::blame::{changed_output, fault, objection};
pub use self::running::executor::MAX_LOG_BYTES;
pub use self::running::files::sibling;
pub use self::running::replay;
use self::running::{compile, script};
use crate::case::{Bug, Case, Comparison, Context, Established, Finding, PassSearch, Subject};
use crate::report::Conclusion;
use crate::trouble::{Explain, Result};
use running::compile::{Compile, FailingCompile, Step};
use running::executor::Executor;
use running::files::Files;

/// One search of the passes.
pub struct Isolation<'a> {
    cx: &'a Context,
    files: Files<'a>,
    lists: bool,
    tests: AtomicU64,
}

/// Finds the pass behind a bug for another step, with files that last as long as the pool.
pub fn isolate_quietly(bug: &dyn Bug, cx: &Context) -> Result<Finding> {
    let output = cx.temp_folder()?.keep().join(before_name(bug.subject().case.input.format));
    Isolation::new(&cx.quieter(), &output, Path::new(""), false).isolate(bug)
}

/// The usual name of the culprit's input, for an input of this format.
pub fn before_name(format: Format) -> &'static str {
    if format.is_mlir() { "before.mlir" } else { "before.ll" }
}

impl<'a> Isolation<'a> {
    /// The IR before the culprit goes to `output`, and other files beside it.
    pub fn new(cx: &'a Context, output: &'a Path, user_input: &'a Path, lists: bool) -> Self {
        Self { cx, files: Files { output, user_input }, lists, tests: AtomicU64::new(0) }
    }

    pub fn isolate(self, bug: &dyn Bug) -> Result<Finding> {
        let mut finding = bug.isolate(&self)?;
        // A limit skips every later pass, and a counter only transforms of this one.
        let counter = finding.transform.as_ref().and_then(|it| it.workaround.clone());
        if finding.workaround.as_ref().is_none_or(|it| it.starts_with("-opt-bisect-limit")) {
            finding.workaround = counter.or(finding.workaround);
        }
        Ok(Finding { tests: finding.tests + self.tests.into_inner(), ..finding })
    }

    /// The first pass that changes what the shell command `line` makes of the compiler's output.
    pub fn changed_output(self, case: &Case, line: &str) -> Established<Finding> {
        let executor = self.executor(case, self.cx.timeout());
        let steps = compile::steps_of(&executor, &case.test, &case.input.bytes)?;
        let compilers: Vec<_> = steps.into_iter().map(|step| step.compiler).collect();
        let finding = changed_output::investigate(
            &executor,
            &compilers,
            &case.input.bytes,
            line,
            &self.files,
        )?;
        Ok(finding.map(|finding| Finding { tests: self.tests.into_inner(), ..finding }))
    }

    fn executor(&self, case: &Case, timeout: Duration) -> Executor<'_> {
        let Self { cx, lists, ref tests, .. } = *self;
        Executor {
            cx,
            toolchain: case.toolchain.clone(),
            timeout,
            jobs: cx.pool.fitting(cx.jobs),
            lists,
            tests,
        }
    }
}

impl PassSearch for Isolation<'_> {
    fn failing(&self, subject: &Subject) -> Result<Finding> {
        // The first run of a slow compile was stopped halfway, so only a pass that takes a third
        // of its time is stuck.
        let slow = Some(&subject.failure).filter(|it| it.kind == Kind::Slow);
        let timeout = slow.map_or(subject.limits.timeout, |_| subject.first.run.cpu * 2 / 3);
        let (mut executor, Case { test, input, .. }) =
            (self.executor(&subject.case, timeout), &subject.case);
        let steps = match test {
            Test::Script(script) => {
                self.cx.note("watching what the script runs");
                let steps = script::steps_of(&executor, test, &input.bytes)?;
                let first = steps.first().with_context(|| format!(
                    "{} ignores $BISECT_FLAGS: no opt or llc received them. Pass them on, unquoted, \
                     as in `opt $BISECT_FLAGS -passes=... \"$1\"`",
                    script.program().display()
                ))?;
                executor.toolchain = first.compiler.toolchain().or(executor.toolchain);
                steps
            }
            test => compile::steps_of(&executor, test, &input.bytes)?,
        };
        let finding = match (failing_stage(&mut executor, subject, &steps)?, &steps[..]) {
            (Some(stage), _) => fault::investigate(&executor, stage, &self.files)?,
            (None, [Step { compiler, input: Some(input) }]) => {
                let job = Compile { compiler: compiler.clone(), input: input.clone() };
                objection::investigate(&executor, subject, &job, &self.files)?
            }
            (None, _) if test.is_script() => bail!(
                "the script passes $BISECT_FLAGS to {} commands, none of which fails, and each \
                 counts its passes from 1. Pass them to one at a time",
                steps.len()
            ),
            (None, _) => Finding::new(Conclusion::Ambiguous, &subject.failure).noting(
                "The optimiser and the code generator fail together, but not one after the other. Try \
                 --passes and --codegen each alone.",
            ),
        };
        Ok(Finding {
            failure: slow.unwrap_or(&finding.failure).clone(),
            timeout: executor.timeout,
            ..finding
        })
    }

    fn lists(&self) -> bool {
        self.lists
    }

    fn save(&self, input: &[u8], before: Option<&[u8]>) -> Result<(PathBuf, Option<PathBuf>)> {
        Ok((self.files.start(input)?, before.map(|it| self.files.before(it)).transpose()?))
    }

    fn first_bad(
        &self,
        subject: &Subject,
        test: &Test,
        input: &[u8],
        comparison: &Comparison,
    ) -> Result<Finding> {
        let executor = self.executor(&subject.case, subject.limits.timeout);
        let compiler = compile::steps_of(&executor, test, &[])?.swap_remove(0).compiler;
        let job = Compile { compiler, input: input.to_vec() };
        let finding =
            blame::output::blame(&executor, &job, comparison, &subject.failure, &self.files)?;
        Ok(Finding { timeout: executor.timeout, ..finding })
    }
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
    let stage =
        |failure| FailingCompile::new(job, failure, subject.oracle.clone(), subject.first.run.cpu);
    Ok(Failure::of(&subject.first.run).map(stage))
}
