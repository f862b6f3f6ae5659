//! The first run: checks that the input is valid and fails, and learns how.

use std::thread::ScopedJoinHandle;
use std::time::Duration;

use anyhow::{Result, bail};
use interestingness::{
    Cancel, Ending, Expectation, Failure, Kind, Options, Pool, Run, Test, Toolchain, Verdict,
};

use super::naming::{program_toolchain, target_flags};
use super::twin::Rehearsal;
use super::validity::{Reader, Reading, refusal, suitable};
use super::{Input, Request, Subject, limits};
use crate::cli::{DoesNotFail, Interrupted, quote};

pub const COMPILER_TIMEOUT: Duration = Duration::from_secs(60);
const SHORTEST_SCRIPT_TIMEOUT: Duration = Duration::from_secs(5);
const SCRIPT_TIMEOUT_FACTOR: u32 = 10;
/// How much of a test's output an error shows.
const SHOWN_LINES: usize = 20;
const SHOWN_WIDTH: usize = 200;

/// What opt, llc and clang say about a command line that they cannot follow.
const USAGE_ERRORS: [&str; 13] = [
    "Unknown command line argument",
    "Too many positional arguments",
    " option: ",
    "unknown pass name",
    " pass '",
    "invalid pipeline",
    "syntax for the new pass manager is not supported",
    "unable to get target",
    "invalid target",
    "is not registered",
    "unknown argument",
    "Could not open input file",
    "error while loading shared libraries",
];

/// The compiler did not understand its command line.
#[derive(Debug, thiserror::Error)]
#[error("the command itself is refused, whatever the input:\n{0}")]
pub(super) struct Misused(String);

pub(super) struct Baseline<'a> {
    pub pool: &'a Pool,
    pub input: &'a Input,
    pub request: &'a Request,
}

impl Baseline<'_> {
    /// `reading` is what `toolchain` is already known to make of the input.
    pub fn establish(
        &self,
        test: Test,
        toolchain: Option<Toolchain>,
        reading: Reading,
    ) -> Result<Subject> {
        let Self { pool, input, request } = *self;
        let mut toolchain = toolchain.or_else(|| program_toolchain(&test));
        let mut mir_flags = match &test {
            Test::Command(command) => target_flags(command),
            _ => request.mir_flags.clone(),
        };
        let rehearses = request.rehearse && toolchain.is_none() && matches!(test, Test::Script(_));
        let (cancel, ended) = (Cancel::new(), Cancel::new());
        let (tried, checked, early) = std::thread::scope(|scope| {
            let unread = matches!(reading, Reading::Unchecked) && !request.no_verify;
            let check = toolchain.as_ref().filter(|_| unread).map(|toolchain| {
                scope.spawn(|| {
                    let checked = Reader { pool, input, mir_flags: &mir_flags }.check(toolchain);
                    if matches!(checked, Ok(Reading::Invalid(_)) | Err(_)) {
                        cancel.cancel();
                    }
                    checked
                })
            });
            let early = (rehearses && request.has_spare_job)
                .then(|| scope.spawn(|| Rehearsal::beside_script(pool, input, &ended, &cancel)));
            let tried = self.run(&test, &cancel);
            ended.cancel();
            if rehearses && !tried.as_ref().is_ok_and(|(run, _)| run.success()) {
                cancel.cancel();
            }
            (tried, check.map(joined), early.map(joined))
        });
        let mut reading = checked.transpose()?.unwrap_or(reading);
        if let Reading::Invalid(why) = &reading {
            return Err(refusal(input, toolchain.as_ref(), why));
        }
        let (mut baseline, runs) = tried?;
        if baseline.ending == Ending::Cancelled {
            bail!(Interrupted);
        }

        let observed = baseline.observed_command();
        let mut rehearsal = None;
        if toolchain.is_none() {
            if rehearses && baseline.success() {
                let early = early.transpose()?.flatten();
                rehearsal = Rehearsal::after_script(pool, input, &baseline, early, false)?;
                rehearsal.take_if(|run| matches!(run.ending, Ending::Invalid(_)));
            }
            let is_verified = rehearsal
                .as_ref()
                .is_some_and(|run| matches!(run.ending, Ending::Exit(_) | Ending::Signal(_)));
            if let Some(command) = observed.as_ref().filter(|_| mir_flags.is_empty()) {
                mir_flags = target_flags(command);
            }
            let mut likely = baseline
                .observed_toolchain()
                .into_iter()
                .chain(std::iter::once_with(|| suitable(input)).flatten());
            let reader = Reader { pool, input, mir_flags: &mir_flags };
            if request.no_verify {
                toolchain = likely.next();
            } else if is_verified {
                (toolchain, reading) = (
                    observed.as_ref().and_then(|it| Toolchain::of_program(it.program())),
                    Reading::Valid,
                );
            } else if let Some(found) = reader.first_to_accept(likely)? {
                (toolchain, reading) = (Some(found.0), found.1);
            }
        }
        if let Ending::Invalid(why) = &baseline.ending {
            return Err(refusal(input, toolchain.as_ref(), why));
        }

        let is_script = matches!(test, Test::Script(_));
        let timeout = request.timeout.unwrap_or(match is_script {
            true => SHORTEST_SCRIPT_TIMEOUT.max(baseline.wall * SCRIPT_TIMEOUT_FACTOR),
            false => COMPILER_TIMEOUT,
        });
        let outlasts_margin = self.has_margin(&test) && baseline.ending == Ending::TimedOut;
        if self.has_margin(&test) && baseline.cpu >= timeout {
            baseline.ending = Ending::TimedOut;
        }
        let Some((failure, expectation)) = self.interpret(&test, &baseline) else {
            bail!(self.no_failure(&test, &baseline));
        };
        if failure.kind == Kind::Error
            && matches!(expectation, Expectation::Same(_))
            && is_usage_error(&baseline)
        {
            bail!(Misused(excerpt(&baseline)));
        }
        Ok(Subject {
            input: input.clone(),
            verify: matches!(reading, Reading::Valid | Reading::BrokenDebugInfo),
            skip_verify: self.trusts_anything(&test),
            // Unless a verifier has found the debug info sound, it may have come broken.
            broken_debug_info: !matches!(reading, Reading::Valid),
            test,
            toolchain,
            failure,
            expectation,
            baseline,
            timeout,
            outlasts_margin,
            observed,
            runs,
            rehearsal,
            mir_flags,
        })
    }

    /// Runs the test until it fails or the attempts are used up. Also returns their number.
    fn run(&self, test: &Test, cancel: &Cancel) -> Result<(Run, u64)> {
        let request = self.request;
        let limit = match test {
            Test::Script(_) => request.timeout,
            _ => Some(request.timeout.unwrap_or(COMPILER_TIMEOUT)),
        };
        let limit = limit.map(|limit| if self.has_margin(test) { limit * 3 / 2 } else { limit });
        let options = Options {
            observe: match test {
                Test::Script(_) => true,
                Test::Command(command) => command.tool().is_none(),
                Test::InProcess(..) => false,
            },
            symbolize: request.symbolize,
            skip_verify: self.trusts_anything(test),
            allow_broken_debug_info: true,
            cancel: Some(cancel.clone()),
            ..limits(test, limit, request.pattern.is_some())
        };
        let mut runs = 0;
        loop {
            let run = self.pool.run(test, &self.input.bytes, &options)?;
            runs += 1;
            let is_final = matches!(run.ending, Ending::Cancelled | Ending::Invalid(_));
            if is_final || runs >= request.attempts as u64 || self.interpret(test, &run).is_some() {
                return Ok((run, runs));
            }
        }
    }

    fn interpret(&self, test: &Test, run: &Run) -> Option<(Failure, Expectation)> {
        let is_script = matches!(test, Test::Script(_));
        let failure = Failure::of(run).filter(|_| !is_script);
        let expectation = match &self.request.pattern {
            Some(pattern) => Expectation::Matches(pattern.clone()),
            None if is_script => Expectation::ExitZero,
            None => return failure.map(|failure| (failure.clone(), Expectation::Same(failure))),
        };
        let failure = failure.unwrap_or(Failure::of_kind(Kind::Script));
        (expectation.judge(run) == Verdict::Interesting).then_some((failure, expectation))
    }

    fn has_margin(&self, test: &Test) -> bool {
        self.request.check_margin && !matches!(test, Test::Script(_))
    }

    /// Under `--no-verify` a plain command's refusal of a candidate still makes it invalid.
    fn trusts_anything(&self, test: &Test) -> bool {
        self.request.no_verify
            && (self.request.pattern.is_some() || !matches!(test, Test::Command(_)))
    }

    fn no_failure(&self, test: &Test, run: &Run) -> DoesNotFail {
        let how = match run.ending {
            Ending::Exit(status) => format!("exited with status {status}"),
            Ending::Signal(signal) => format!("was killed by signal {signal}"),
            Ending::OutOfMemory => "went over --memory-limit".to_owned(),
            _ => "went over --timeout".to_owned(),
        };
        let wanted = match (&self.request.pattern, test) {
            (Some(pattern), _) => format!(", and nothing that it printed matches /{pattern}/"),
            (None, Test::Script(_)) => "; a script must exit 0 on a file that shows the bug".into(),
            (None, _) => String::new(),
        };
        let printed = match excerpt(run) {
            text if text.is_empty() => "It printed nothing.".to_owned(),
            text => format!("It printed:\n{text}"),
        };
        let (path, test) = (self.input.path.display(), describe(test, self.input));
        DoesNotFail(format!("{path} does not fail: {test} {how}{wanted}. {printed}"))
    }
}

fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub fn describe(test: &Test, input: &Input) -> String {
    match test {
        Test::Script(script) => format!("`{}`", quote(&script.argv)),
        Test::Command(command) => format!("`{}`", quote(&command.argv_for(&input.path))),
        Test::InProcess(toolchain, pipeline) => {
            let steps = [pipeline.passes.as_deref(), pipeline.codegen.map(|_| "codegen")];
            format!(
                "{} on {toolchain}",
                steps.into_iter().flatten().collect::<Vec<_>>().join(" and then ")
            )
        }
    }
}

/// A usage error is the first thing that a tool says, or follows one warning.
fn is_usage_error(run: &Run) -> bool {
    let printed = String::from_utf8_lossy(&run.stderr);
    let is_usage = |line: &str| USAGE_ERRORS.iter().any(|usage| line.contains(usage));
    printed
        .lines()
        .filter(|line| !line.contains("Running pass") && !line.contains("Executing Pass"))
        .take(2)
        .any(is_usage)
}

/// The end of what a run printed, indented.
pub fn excerpt(run: &Run) -> String {
    // opt writes bitcode to stdout unless it is told not to.
    let is_text = !run.stdout.contains(&0);
    let printed = [if is_text { &run.stdout[..] } else { &[] }, &run.stderr].concat();
    let printed = String::from_utf8_lossy(&printed);
    let show = |line: &str| {
        let shown = line.chars().take(SHOWN_WIDTH).map(|c| if c.is_control() { ' ' } else { c });
        format!("  {}", shown.collect::<String>())
    };
    let mut lines: Vec<String> =
        printed.trim_end().lines().rev().take(SHOWN_LINES).map(show).collect();
    lines.reverse();
    lines.join("\n")
}
