//! Investigates a program that behaves differently when optimised.

use std::fs;
use std::time::Duration;

use interestingness::{Behaviour, Failure, Kind, Options, Oracle, Run, Sink, Strictness, Tool};

use super::{transition, workaround};
use crate::bisection::Mark;
use crate::bugs::wrong_code::{flaw_of_reference, output_name, shell_command};
use crate::steps::isolate::error::{Error, Result};
use crate::steps::isolate::finding::{Conclusion, Finding};
use crate::steps::isolate::reproducer::goal::Goal;
use crate::steps::isolate::reproducer::handover::Search;
use crate::steps::isolate::request::Request;
use crate::steps::isolate::running::compile::Compile;
use crate::steps::isolate::running::compiler::Compiler;
use crate::steps::isolate::running::executor::{Executor, MAX_LOG_BYTES};
use crate::steps::isolate::running::files::Files;

pub const CAVEAT: &str = "This is the first pass that changes the behaviour. Undefined behaviour in \
    the input, or a fault in a later stage such as the code generator, can also be the cause: run \
    the source under sanitizers, and compare the IR before and after.";

pub fn investigate(
    executor: &Executor,
    compilers: &[Compiler],
    input: &[u8],
    run: &str,
    files: &Files,
    request: &Request,
) -> Result<Finding> {
    (executor.progress)("running the build with optional passes off");
    let program = RunCommand::new(executor, compilers, run);
    let unoptimised = build_unoptimised(executor, compilers, input)?.map_err(|run| {
        Error::NoOutput { when: "with optional passes off", printed: run.printed() }
    })?;
    let reference = program.reference(&unoptimised)?;
    let program = RunCommand {
        limit: (reference.cpu * 10).max(Duration::from_secs(5)).min(executor.timeout),
        ..program
    };
    let oracle = Oracle::Behaviour(Behaviour::of(&reference));
    if oracle.is_shown_by(&program.run(&unoptimised)?) {
        return Ok(Finding::new(Conclusion::Flaky, &Failure::of_kind(Kind::WrongCode)).noting(
            "The program is flaky: two runs of the same build differ, so builds cannot be compared.",
        ));
    }

    // Each stage is turned on in turn, with those after it still off.
    let mut input = input.to_vec();
    for (stage, compiler) in compilers.iter().enumerate() {
        let built = executor.build(compiler, &input)?;
        let Some(output) = built.output.clone().filter(|_| built.success()) else {
            return Err(Error::NoOutput {
                when: "(leave out --run to look into that)",
                printed: built.printed(),
            });
        };
        let behaviour_of = |output: &[u8]| {
            let code = build_unoptimised(executor, &compilers[stage + 1..], output)?;
            code.ok().map(|code| program.run(&code)).transpose()
        };
        if let Some(failure) = behaviour_of(&output)?.and_then(|it| oracle.failure_in(&it)) {
            let judge = |run| Mark::of(&oracle.judge(&run, Strictness::SameBuild));
            let mark = &|output: &[u8]| Ok(behaviour_of(output)?.map_or(Mark::Skip, judge));
            let job = Compile { compiler: compiler.clone(), input };
            let comparison = Comparison { mark, bad_from: None };
            let mut finding = blame(executor, &job, &comparison, &failure, files, request)?;
            if finding.flaky {
                return Ok(finding.noting("If runs of the --run command share a file, try -j 1."));
            }
            if !reference.success() {
                finding = finding.noting(format!(
                    "The reference, with optional passes off, ends with {}. If the program is not \
                     meant to, the --run command fails and this finding is void.",
                    reference.ending
                ));
            }
            return Ok(if finding.culprit.is_some() { finding.noting(CAVEAT) } else { finding });
        }
        input = output;
    }
    Err(Error::SameBehaviour(format!(
        "{}, and {} bytes on stdout\n{}",
        reference.ending,
        reference.stdout.len(),
        String::from_utf8_lossy(&reference.stderr)
    )))
}

pub fn blame(
    executor: &Executor,
    job: &Compile,
    comparison: &Comparison,
    failure: &Failure,
    files: &Files,
    request: &Request,
) -> Result<Finding> {
    let verdict = |compiler: &Compiler, input: &[u8]| match executor.output(compiler, input)? {
        Some(output) => (comparison.mark)(&output),
        None => Ok(Mark::Skip),
    };
    let judge = |limit: &u64| match comparison.bad_from {
        Some(bad) if *limit >= bad => Ok(Mark::Bad),
        _ => verdict(&job.compiler.limited(*limit), &job.input),
    };
    let mut transition = match transition::first(executor, job, failure, judge, request)? {
        Ok(transition) => transition,
        Err(finding) => return Ok(*finding),
    };
    transition.save_both_sides(files)?;
    transition.find_transform(|compiler| verdict(compiler, &job.input))?;
    let (timeline, at) = (&transition.timeline, transition.at);
    let mut ir = timeline.ir_before(timeline.selection(at).unwrap_or(at))?;
    // A short command proves nothing if its input misbehaves already.
    if let Some(before) = &ir
        && job.compiler.tool == Tool::Opt
        && (comparison.mark)(before)? != Mark::Good
    {
        ir = None;
    }
    let search =
        Search { timeline, culprit: at, compiler: job.compiler.clone(), goal: comparison, files };
    let mut reproducer = search.run(ir.as_deref())?.reproducer;
    if let Some(reproducer) = &mut reproducer {
        reproducer.failure = failure.clone();
    }
    let works = |compiler: &Compiler| Ok(verdict(compiler, &job.input)? == Mark::Good);
    let workaround = workaround::find(timeline, at, transition.good_limit(), works)?;
    Ok(Finding { reproducer, workaround, ..transition.finding })
}

/// The output, or the run that failed.
fn build_unoptimised(
    executor: &Executor,
    compilers: &[Compiler],
    input: &[u8],
) -> Result<std::result::Result<Vec<u8>, Run>> {
    let mut code = input.to_vec();
    for compiler in compilers {
        let mut run = executor.build(&compiler.limited(0), &code)?;
        match run.output.take().filter(|_| run.success()) {
            Some(output) => code = output,
            None => return Ok(Err(run)),
        }
    }
    Ok(Ok(code))
}

/// The `--run` command.
struct RunCommand<'a> {
    executor: &'a Executor<'a>,
    line: &'a str,
    name: &'static str,
    limit: Duration,
}

impl<'a> RunCommand<'a> {
    fn new(executor: &'a Executor<'a>, compilers: &[Compiler], run: &'a str) -> Self {
        let llc = compilers.last().filter(|last| last.tool == Tool::Llc);
        Self {
            executor,
            line: run,
            name: output_name(llc.map(|it| &it.flags)),
            limit: executor.timeout,
        }
    }

    fn run(&self, code: &[u8]) -> Result<Run> {
        // A folder, so that what the command writes to `{}.exe` goes too.
        let temp = self.executor.pool.temp_dir();
        let folder = tempfile::tempdir_in(temp).map_err(Error::at(temp))?;
        let file = folder.path().join(self.name);
        fs::write(&file, code).map_err(Error::at(&file))?;
        let options = Options {
            stdout: Sink::Capture(MAX_LOG_BYTES),
            dump_on_timeout: false,
            ..Options::timeout(self.limit)
        };
        self.executor.exec(&shell_command(self.line, &file), &options)
    }

    fn reference(&self, code: &[u8]) -> Result<Run> {
        let run = self.run(code)?;
        let Some(problem) = flaw_of_reference(&run) else { return Ok(run) };
        let printed = String::from_utf8_lossy(&run.stderr).into_owned();
        Err(Error::NoReference { problem, printed })
    }
}

pub struct Comparison<'a> {
    /// Whether the program that is made from a compiler's output behaves.
    pub mark: &'a (dyn Fn(&[u8]) -> Result<Mark> + Sync),
    /// A limit that is known to be bad, beyond which nothing is of interest.
    pub bad_from: Option<u64>,
}

impl Goal for Comparison<'_> {
    fn is_shown_by(&self, run: &Run, _: bool) -> Result<bool> {
        Ok(run.success() && (self.mark)(&run.stdout)? == Mark::Bad)
    }

    fn needs_output(&self) -> bool {
        true
    }
}
