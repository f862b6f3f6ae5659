//! Printing. An error in writing never stops the work, which may still have files to write.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write, stderr, stdout};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use interestingness::{Failure, Kind};
use serde::Serialize;

use crate::case::Progress;

const SCHEMA: u32 = 1;
const TICK: Duration = Duration::from_millis(250);
/// In a log, the clock is a line after this long, and then each time the wait has doubled.
const LOGGED_AFTER: Duration = Duration::from_secs(5);

/// Why stdout did not take the answer. A reader that closed its pipe did not want it.
pub(super) static LOST_ANSWER: OnceLock<io::Error> = OnceLock::new();

#[derive(Clone, Copy, Debug, Default)]
pub struct Console {
    pub quiet: bool,
    pub verbose: bool,
    pub is_json: bool,
}

impl Console {
    /// Progress, on stderr.
    pub fn note(self, message: impl Display) {
        if !self.quiet {
            line(stderr(), message);
        }
    }

    /// Progress that only `-v` shows.
    pub fn detail(self, message: impl Display) {
        if self.verbose {
            line(stderr(), message);
        }
    }

    pub fn warn(self, message: impl Display) {
        line(stderr(), format_args!("warning: {message}"));
    }

    /// The answer, on stdout, unless it is wanted as JSON.
    pub fn result(self, message: impl Display) {
        if !self.is_json {
            answer_line(message);
        }
    }

    /// The answer, if it is wanted as JSON.
    pub fn json(self, answer: &impl Serialize) {
        if self.is_json {
            match serde_json::to_string_pretty(answer) {
                Ok(text) => answer_line(text),
                Err(error) => self.warn(format_args!("cannot write the result as JSON: {error}")),
            }
        }
    }
}

impl Progress for Console {
    fn note(self, message: impl Display) {
        Console::note(self, message);
    }

    fn detail(self, message: impl Display) {
        Console::detail(self, message);
    }

    fn warn(self, message: impl Display) {
        Console::warn(self, message);
    }

    fn timed<T>(self, work: impl FnOnce() -> T) -> T {
        let bar = if self.quiet { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        let style = ProgressStyle::with_template("{spinner:.green} {elapsed:>3} the first run");
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        let (running, ended) = mpsc::channel::<()>();
        let clock = move || {
            let mut logged = LOGGED_AFTER;
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                bar.tick();
                if bar.is_hidden() && bar.elapsed() >= logged {
                    self.note(format_args!("the first run has lasted {} s", logged.as_secs()));
                    logged *= 2;
                }
            }
            bar.finish_and_clear();
        };
        std::thread::scope(|scope| {
            // A run without a clock is better than none.
            let (_clock, _running) =
                (std::thread::Builder::new().spawn_scoped(scope, clock), running);
            work()
        })
    }
}

fn answer_line(message: impl Display) {
    let written = stdout().write_all(format!("{message}\n").as_bytes());
    if let Some(error) = written.err().filter(|error| error.kind() != ErrorKind::BrokenPipe) {
        let _ = LOST_ANSWER.set(error);
    }
}

/// One write, so that lines from several threads do not mix.
pub(super) fn line(mut stream: impl Write, message: impl Display) {
    let _ = stream.write_all(format!("{message}\n").as_bytes());
}

/// The JSON fields of every program.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub schema: u32,
    pub failure: FailureSummary,
    pub oracle: String,
    pub tests: u64,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct FailureSummary {
    pub kind: Kind,
    pub summary: String,
    pub signature: String,
}

impl Summary {
    pub fn new(failure: &Failure, oracle: &str, tests: u64, elapsed: Duration) -> Self {
        Self {
            schema: SCHEMA,
            failure: FailureSummary {
                kind: failure.kind,
                summary: failure.summary(),
                signature: failure.signature(),
            },
            oracle: oracle.to_owned(),
            tests,
            seconds: elapsed.as_millis() as f64 / 1000.0,
        }
    }
}
