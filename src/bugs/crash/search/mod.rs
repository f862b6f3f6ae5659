//! The judge of candidates: the user's test, and a fast one to guess with.

mod drift;
mod guess;
mod other_failures;
mod runner;

use std::sync::atomic::Ordering;

use interestingness::{
    Ending, Format, Invocation, Kind, Options, Pool, Run, Test, Tool, Toolchain,
};
use reducers::{Fidelity, Pace, TestPolicy};

use super::Crash;
use crate::case::{Established, Growth, Plan, SearchOptions, Searched, Searcher, Subject};
use crate::trouble::{Explain, Result};
use runner::{MARGIN, PoolRunner};

pub fn search(crash: &Crash, options: &SearchOptions, searcher: Searcher) -> Established<Searched> {
    let (subject, runner) = (&crash.subject, PoolRunner::new(crash, options)?);
    let profile = runner.profile();
    let policy = TestPolicy::new(&runner, profile, options.threads);
    if subject.case.input.format != Format::Mir {
        policy.calibrate()?;
    }
    let left_out = [
        // With no triple, the host's backend would take over, and it may fail with the same words.
        takes_backend_from_module(subject).then_some("target-triple"),
        // LLVM may be counting down from a constant. Halving it trades a sure hang for a marginal one.
        matches!(profile.pace, Pace::Hang { .. }).then_some("integers"),
    ];
    let mut outcome = searcher(Plan {
        judge: &policy,
        tests: &|| runner.tests(),
        start: crash.is_on_source().then(|| subject.case.input.bytes.clone()),
        added: &[],
        left_out: left_out.into_iter().flatten().collect(),
        waits_for: None,
        pipeline: None,
        mend: Some,
        may_hang: !matches!(profile.pace, Pace::Prompt { .. }),
        function: runner.failure().function.clone(),
        reads_text: crash.is_on_source()
            || runner.fast.is_none() && runner.failure().kind == Kind::Script,
    })?;
    if runner.fast.is_some() && policy.fidelity() == Fidelity::Useless {
        options.cx.detail("only a new process shows the failure, so the command itself ran");
    }
    if let Some(margin) =
        policy.margin().filter(|it| *it < MARGIN && runner.failure().kind == Kind::Hang)
    {
        options.cx.warn(format_args!(
            "the input barely outlasts the timeout, so the result has a margin of only {:.0}% and \
             may not hang on a faster machine; give a shorter timeout",
            (margin - 1.0) * 100.0
        ));
    }
    if runner.is_spread.load(Ordering::Relaxed) {
        options.cx.warn(
            "the input's time is spread over several passes, so the result is slow as a whole, and \
             may be stopped in another pass than the one that is named",
        );
    }
    Ok(Ok(Searched {
        tests: runner.tests(),
        oracle: runner.busiest(),
        is_forked: runner.is_forked(),
        inner_failure: runner.inner_failure().cloned(),
        growth: outcome
            .growth
            .take()
            .map(|it| Growth::new(it, runner.stops.into_inner().unwrap_or_default())),
        other_failures: runner.others.into_kept(),
        result: None,
        outcome,
    }))
}

fn takes_backend_from_module(subject: &Subject) -> bool {
    let command = subject.compiler().map(Invocation::parse);
    if let Test::InProcess(_, pipeline) = &subject.case.test {
        return pipeline.codegen.is_some() && pipeline.triple.is_none();
    }
    command.is_some_and(|it| it.tool == Some(Tool::Llc) && !it.has("mtriple") && !it.has("march"))
}

/// Runs `test` with the tool or the library of another LLVM.
pub fn run_like(
    pool: &Pool,
    (test, llvm): (&Test, &Toolchain),
    module: &[u8],
    options: &Options,
) -> Result<Run> {
    let theirs = match test {
        Test::InProcess(_, pipeline) if llvm.library().is_some() => {
            Some(Test::InProcess(llvm.clone(), pipeline.clone()))
        }
        _ => test.invocation().and_then(|it| Test::on_toolchain(&it, llvm)),
    };
    let theirs = theirs.with_context(|| {
        format!("cannot compare with {llvm}, which lacks the command's program")
    })?;
    match pool.run(&theirs, module, options) {
        Err(interestingness::Error::Llvm(said)) => {
            Ok(Run { stderr: said.into(), ..Run::ended(Ending::Exit(1)) })
        }
        run => Ok(run?),
    }
}
