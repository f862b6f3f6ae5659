//! Guesses with the fast test of a command, or of the compiler inside a script.

use interestingness::{Checker, Ending, Failure, Kind, Options, Oracle, Pool, Run};
use ir::Bytes;

use crate::bugs::crash::Crash;
use crate::bugs::crash::fast_test::FastTest;
use crate::bugs::crash::trial_run::{SHORTEST_HANG, TrialRun};
use crate::case::Context;
use crate::trouble::Result;

pub(super) struct FastJudge {
    pub(super) fast_test: FastTest,
    /// Where the compiler does not fail, what the script pipes it into has the last word.
    checker: Option<Checker>,
    pub(super) oracle: Oracle,
    /// How the compiler inside a script fails.
    pub(super) inner_failure: Option<Failure>,
    /// It is known to show the bug on the input.
    pub(super) is_faithful: bool,
    input: Bytes,
}

impl FastJudge {
    pub(super) fn find(crash: &Crash) -> Result<Option<FastJudge>> {
        let Crash { cx: Context { pool, .. }, subject, .. } = crash;
        let (input, script) = (&subject.case.input, &subject.first.run);
        let fast = |fast_test, oracle, checker, inner_failure| FastJudge {
            fast_test,
            checker,
            oracle,
            inner_failure,
            is_faithful: subject.case.test.is_script(),
            input: input.bytes.clone(),
        };
        if crash.is_on_source() {
            let found = crash.helpers.as_ref().and_then(|it| it.fast.clone());
            return Ok(found.map(|(compile, failure)| {
                let inner = subject.case.test.is_script().then_some(failure);
                let oracle = inner.clone().map_or(subject.oracle.clone(), Oracle::Signature);
                fast(FastTest::of_source(compile), oracle, None, inner)
            }));
        }
        if !subject.case.test.is_script() {
            let command = crash.fast_command.clone().or_else(|| script.observed_compiler());
            let command = command.or_else(|| subject.compiler().cloned());
            let shows_bug = |tried: &TrialRun, test: &FastTest| {
                tried.fast_test.invocation.command() == test.invocation.command()
                    && tried.fast_test.is_forked() == test.is_forked()
                    && subject.oracle.is_shown_by(&tried.run)
            };
            return Ok(command.and_then(|it| FastTest::of(&it, input)).map(|test| FastJudge {
                is_faithful: crash.trial_run.as_ref().is_some_and(|it| shows_bug(it, &test)),
                ..fast(test, subject.oracle.clone(), None, None)
            }));
        }
        // A script only says yes, so the fast test must find out what there is to look for.
        let mut next = match &crash.trial_run {
            Some(made) => Some(made.clone()),
            None => TrialRun::after_script(pool, input, script, None, true)?,
        };
        while let Some(trial_run) = next {
            let TrialRun { fast_test, run } = trial_run.clone();
            match (Failure::of(&run), script.observed_checker()) {
                (Some(failure), _)
                    if failure.kind != Kind::Hang || script.wall >= SHORTEST_HANG =>
                {
                    let oracle = Oracle::Signature(failure.clone());
                    return Ok(Some(fast(fast_test, oracle, None, Some(failure))));
                }
                (None, Some(checker))
                    if check(pool, &checker, run, &subject.options())?.success() =>
                {
                    return Ok(Some(fast(fast_test, Oracle::Script(None), Some(checker), None)));
                }
                _ => next = trial_run.forked(pool, input, script)?,
            }
        }
        Ok(None)
    }

    /// `None` if the fast test does not run.
    pub(super) fn run(&self, pool: &Pool, text: &[u8], options: &Options) -> Result<Option<Run>> {
        let want_output = self.checker.as_ref().is_some_and(|checker| checker.reads_product);
        let was_forked = self.fast_test.is_forked();
        let run = self.fast_test.run(pool, text, &Options { want_output, ..options.clone() })?;
        match (run, &self.checker) {
            (Some(run), Some(checker)) => check(pool, checker, run, options).map(Some),
            // The test policy tries the input to learn whether to believe us. A fork may do better.
            (Some(run), None) if !was_forked && self.misses_bug(text, &run) => {
                self.fast_test.give_up_library();
                self.run(pool, text, options)
            }
            (run, _) => Ok(run),
        }
    }

    fn misses_bug(&self, text: &[u8], run: &Run) -> bool {
        let is_stopped = matches!(run.ending, Ending::TimedOut | Ending::Cancelled);
        *text == self.input[..] && !is_stopped && !self.oracle.is_shown_by(run)
    }
}

/// Hands a fast test's run to `checker`, unless it was refused or stopped.
fn check(pool: &Pool, checker: &Checker, compiled: Run, options: &Options) -> Result<Run> {
    Ok(if compiled.ending.is_own() { pool.check(checker, &compiled, options)? } else { compiled })
}
