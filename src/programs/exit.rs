//! The frame of each program: workers, signals and exit statuses.

use std::ffi::OsString;

use std::process::ExitCode;
use std::sync::OnceLock;
use std::time::Instant;

use clap::Parser;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::answer::Answer;
use super::console::{Console, LOST_ANSWER, line};
use crate::case::Established;
use crate::report::Conclusion;
use crate::trouble::{Explain, Result, check_interrupt, interrupt};

static SIGNAL: OnceLock<i32> = OnceLock::new();

/// Runs a program on its command line, which goes through `rewrite` with the program's name first.
pub fn main<A: Parser>(
    rewrite: fn(Vec<OsString>) -> Vec<OsString>,
    run: impl FnOnce(A, Console) -> Established<Answer>,
) -> ExitCode {
    interestingness::serve_if_worker();
    let (started, words) = (Instant::now(), rewrite(std::env::args_os().collect()));
    // A mistake on the command line gets its JSON too.
    let is_json = words.iter().take_while(|it| *it != "--").any(|it| it == "--json");
    let console = Console { is_json };
    let answer = match A::try_parse_from(words) {
        Ok(args) => catch_signals().and_then(|()| run(args, console)),
        Err(error) => {
            // There is nowhere else to say that this cannot be printed.
            let _ = error.print();
            if !error.use_stderr() {
                return ExitCode::SUCCESS;
            }
            Ok(Ok(Answer {
                reason: None,
                ..Answer::bare(Conclusion::Error, Some(&error.kind().to_string()))
            }))
        }
    };
    super::progress::stop_clock();
    let answer =
        answer.and_then(|it| it.or_else(|no_bug| Answer::of(&no_bug, started.elapsed(), console)));
    // After a signal, trouble is likely to be its work.
    let answer = answer.map_err(|it| check_interrupt().err().unwrap_or(it));
    let Answer { mut conclusion, mut reason, json } =
        answer.unwrap_or_else(|it| Answer::bare(Conclusion::Error, Some(&it.to_string())));
    console.json(&json);
    if let Some(error) = LOST_ANSWER.get() {
        (conclusion, reason) =
            (Conclusion::Error, Some(format!("cannot write the answer to stdout: {error}")));
    }
    let label = match conclusion {
        _ if SIGNAL.get().is_some() => "",
        Conclusion::Unproved => "unproved: ",
        _ => "error: ",
    };
    reason.inspect(|reason| line(format_args!("{label}{reason}")));
    ExitCode::from(SIGNAL.get().map_or(status(conclusion), |signal| 128 + *signal as u8))
}

fn status(conclusion: Conclusion) -> u8 {
    use crate::report::Conclusion::*;
    match conclusion {
        Found | Flaky | NoOptionalPass | OutsidePasses | Slow | Ambiguous => 0,
        Unproved | Error => 1,
        DoesNotFail | UndefinedBehaviour => 2,
    }
}

/// The first signal cancels every run, so that the program can save its work and return.
/// A later Ctrl-C ends it at once, and the workers clean up.
fn catch_signals() -> Result<()> {
    let hangup = (!interestingness::ignores_signal(SIGHUP)).then_some(SIGHUP);
    let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
    let watch = move || {
        for signal in &mut signals {
            // `timeout` sends SIGTERM twice: to us, and then to our process group.
            if SIGNAL.set(signal).is_err() && signal == SIGINT {
                signal_hook::low_level::exit(128 + signal);
            }
            interrupt().cancel();
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop).context("cannot start a thread")
}
