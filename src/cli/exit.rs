//! The frame of each program: workers, signals and exit statuses.

use std::ffi::OsString;
use std::io::stderr;
use std::process::ExitCode;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, bail};
use clap::Parser;
use interestingness::Cancel;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::console::{LOST_ANSWER, line};
use crate::case::{DoesNotFail, Interrupted};

static SIGNAL: OnceLock<i32> = OnceLock::new();

/// Cancelled by Ctrl-C, SIGTERM and SIGHUP.
pub fn interrupt() -> &'static Cancel {
    static TOKEN: LazyLock<Cancel> = LazyLock::new(Cancel::new);
    &TOKEN
}

pub fn check_interrupt() -> Result<(), Interrupted> {
    if interrupt().is_cancelled() { Err(Interrupted) } else { Ok(()) }
}

pub fn main<A: Parser>(run: impl FnOnce(A) -> Result<()>) -> ExitCode {
    main_with(|words| words, run)
}

/// Like [`main`], with the command line, program name first, passed through `rewrite`.
pub fn main_with<A: Parser>(
    rewrite: fn(Vec<OsString>) -> Vec<OsString>,
    run: impl FnOnce(A) -> Result<()>,
) -> ExitCode {
    interestingness::serve_if_worker();
    let args = match A::try_parse_from(rewrite(std::env::args_os().collect())) {
        Ok(args) => args,
        Err(error) => {
            let _ = error.print();
            // clap's own status for a usage error is 2, which here means "does not fail".
            return ExitCode::from(u8::from(error.use_stderr()));
        }
    };
    let result = catch_signals().and_then(|()| run(args)).and_then(|()| match LOST_ANSWER.get() {
        Some(error) => bail!("cannot write the answer to stdout: {error}"),
        None => Ok(()),
    });
    ExitCode::from(match (SIGNAL.get(), result) {
        (Some(&signal), result) => {
            // Other errors are likely to be the work of the signal.
            if result.is_err() {
                line(stderr(), Interrupted);
            }
            128 + signal as u8
        }
        (None, Ok(())) => 0,
        (None, Err(error)) => {
            line(stderr(), format_args!("error: {error:#}"));
            if error.is::<DoesNotFail>() { 2 } else { 1 }
        }
    })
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
