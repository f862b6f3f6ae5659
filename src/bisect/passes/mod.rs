//! Finds the pass at fault, the IR it was given, and the shortest command that fails on that IR.
//!
//! No one source can be trusted. A stack dump names the pass that trips, which may be a verifier;
//! `-opt-bisect-limit` names an optional pass, which may only be a trigger. So a traced run finds
//! the execution that fails (`locate`), its input is verified (`blame`), limits find the trigger
//! (`limits`), and each command is run before it is offered (`reproducer`, `workaround`).

mod blame;
mod change;
pub mod cli;
mod compiler;
mod dumps;
mod error;
mod explain;
mod fault;
mod files;
mod finding;
mod flags;
mod limits;
mod listing;
mod locate;
mod names;
mod narrow;
mod pipeline;
mod replay;
mod report;
mod reproducer;
mod same_failure;
mod script;
mod session;
mod shorten;
mod snapshot;
mod stage;
mod trace;
mod unlocated;
mod verdict;
mod workaround;
mod wrong_code;

use std::path::Path;
use std::time::Duration;

use interestingness::{Failure, Kind, Pool, Test, Tool, Toolchain};

use self::compiler::Compiler;
pub use self::error::Error;
use self::error::Result;
use self::files::Files;
pub use self::finding::{Conclusion, Finding, Pass, Reproducer};
use self::flags::Flags;
use self::session::Session;
use self::stage::{Job, Stage, Step};
use crate::subject::{Input, Subject};

pub struct Request<'a> {
    /// Where the IR before the culprit goes. Other files go beside it.
    pub output: &'a Path,
    pub jobs: usize,
    /// Whether to fill [`Finding::listing`].
    pub list: bool,
    pub progress: &'a (dyn Fn(&str) + Sync),
    /// Hears of each run.
    pub detail: &'a (dyn Fn(&str) + Sync),
}

/// Finds the pass behind the subject's failure.
pub fn isolate(pool: &Pool, subject: &Subject, request: &Request) -> Result<Finding> {
    let mut session = Session::new(pool, subject.toolchain.clone(), subject.timeout, request);
    let files = Files { output: request.output, user_input: &subject.input.path };
    let steps = match &subject.test {
        Test::Script(script) => {
            (session.progress)("watching what the script runs");
            let steps = script::steps_of(&session, &subject.test, &subject.input.bytes)?;
            let Some(first) = steps.first() else {
                return Err(Error::FlagsIgnored(script.program().to_owned()));
            };
            session.toolchain = first.compiler.toolchain().or(session.toolchain);
            steps
        }
        test => stage::steps_of(&session, test, &subject.input.bytes)?,
    };
    let finding = match (failing_stage(&mut session, subject, &steps)?, &steps[..]) {
        (Some(stage), _) => fault::investigate(&session, stage, &files, request)?,
        (None, [Step { compiler, input: Some(input) }]) => {
            let job = Job { compiler: compiler.clone(), input: input.clone() };
            verdict::investigate(&session, subject, &job, &files, request)?
        }
        (None, _) if matches!(subject.test, Test::Script(_)) => {
            return Err(Error::SeveralCommands(steps.len()));
        }
        (None, _) => Finding::new(Conclusion::Ambiguous, &subject.failure).noting(
            "The optimiser and the code generator fail together, but not one after the other. Try \
             --passes and --codegen each alone.",
        ),
    };
    Ok(Finding { tests: session.tests(), timeout: session.timeout, ..finding })
}

fn failing_stage(
    session: &mut Session,
    subject: &Subject,
    steps: &[Step],
) -> Result<Option<Stage>> {
    if let Test::Script(_) = subject.test {
        // A script hides its own time limit, but a compiler that outlasts the script has met it.
        let (patience, script_time) = (session.timeout, subject.baseline.wall);
        session.timeout = patience.min(script_time * 3 / 2 + Duration::from_secs(1));
        let stage = stage::first_failing(session, steps)?;
        let hangs = stage.as_ref().is_some_and(Stage::hangs);
        session.timeout = if hangs { patience.min(script_time) } else { patience };
        return Ok(stage);
    }
    let [Step { compiler, input: Some(input) }] = steps else {
        return stage::first_failing(session, steps);
    };
    let job = Job { compiler: compiler.clone(), input: input.clone() };
    let stage =
        |failure| Stage::new(job, failure, subject.expectation.clone(), subject.baseline.cpu);
    Ok(Failure::of(&subject.baseline).map(stage))
}

/// A compiler that succeeds, and the shell command that runs its output in place of `{}`.
pub struct Miscompile<'a> {
    pub input: &'a Input,
    pub test: &'a Test,
    pub toolchain: Option<Toolchain>,
    pub run: &'a str,
    pub timeout: Duration,
}

/// Finds the first pass that changes what the compiled program does.
pub fn isolate_wrong_code(
    pool: &Pool,
    miscompile: &Miscompile,
    request: &Request,
) -> Result<Finding> {
    let Miscompile { input, test, toolchain, run, timeout } = miscompile;
    let session = Session::new(pool, toolchain.clone(), *timeout, request);
    let files = Files { output: request.output, user_input: &input.path };
    let steps = stage::steps_of(&session, test, &input.bytes)?;
    let compilers: Vec<_> = steps.into_iter().map(|step| step.compiler).collect();
    let finding =
        wrong_code::investigate(&session, &compilers, &input.bytes, run, &files, request)?;
    Ok(Finding { tests: session.tests(), timeout: session.timeout, ..finding })
}

/// The subject's opt or llc command, or pipeline, without the flags that its failure does not
/// need. Any other test comes back as it is.
pub fn drop_needless_flags(pool: &Pool, subject: &Subject) -> Result<Test> {
    let silent =
        Request { output: Path::new(""), jobs: 1, list: false, progress: &|_| {}, detail: &|_| {} };
    let session = Session::new(pool, subject.toolchain.clone(), subject.timeout, &silent);
    let input = &subject.input.bytes;
    let steps = match &subject.test {
        Test::Script(_) => Vec::new(),
        test => match stage::steps_of(&session, test, input) {
            Err(Error::NotOptOrLlc(_)) => Vec::new(),
            steps => steps?,
        },
    };
    let [Step { compiler, .. }] = &steps[..] else { return Ok(subject.test.clone()) };
    let has_triple = shorten::has_triple(input);
    let (fixed, optional): (Vec<_>, Vec<_>) = compiler.flags.0.iter().cloned().partition(|flag| {
        let name = flags::name(flag);
        shorten::is_fixed(name, has_triple) || (compiler.tool == Tool::Opt && flags::is_level(name))
    });
    let output = if subject.failure.kind == Kind::Script { "-" } else { "/dev/null" };
    let keeping = |kept: &[String]| -> Result<Test> {
        Compiler::with_flags(compiler, Flags([kept, &fixed].concat())).test_writing(output)
    };
    let kept = reducers::minimize(optional, |kept| -> Result<bool> {
        let run = session.run(&keeping(kept)?, input, &session.options())?;
        Ok(matches!(subject.expectation.judge(&run), interestingness::Verdict::Interesting))
    })?;
    keeping(&kept)
}
