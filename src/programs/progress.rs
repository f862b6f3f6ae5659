//! Progress on stderr: a live line on a terminal, and a few plain lines anywhere else.

use std::fmt::Arguments;
use std::io::stderr;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::console::line;
use crate::case::{Progress, Ticker};

const TICK: Duration = Duration::from_millis(100);
/// In a log, the clock is a line after this long, and then each time the wait has doubled.
const LOGGED_AFTER: Duration = Duration::from_secs(5);
/// In a log, a status is due this long after the last.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

pub struct Stderr {
    pub is_verbose: bool,
}

struct Status {
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    is_verbose: bool,
    logged: Instant,
}

/// Stops its thread, and waits until that has cleared the line.
struct Clock(Option<(mpsc::Sender<()>, std::thread::JoinHandle<()>)>);

impl Progress for Stderr {
    fn line(&self, message: Arguments) {
        line(stderr(), message);
    }

    fn clock(&self) -> Box<dyn Send> {
        let (running, ended) = mpsc::channel::<()>();
        let clock = move || {
            let (bar, mut logged) = (spinner("the first run".into()), LOGGED_AFTER);
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                bar.tick();
                if bar.is_hidden() && bar.elapsed() >= logged {
                    line(stderr(), format_args!("the first run has lasted {} s", logged.as_secs()));
                    logged *= 2;
                }
            }
        };
        // A run without a clock is better than none.
        Box::new(Clock(std::thread::Builder::new().spawn(clock).ok().map(|it| (running, it))))
    }

    fn ticker(&self, status: String) -> Box<dyn Ticker> {
        let bar = spinner(status);
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        Box::new(Status { bar, is_verbose: self.is_verbose, logged: Instant::now() })
    }
}

impl Ticker for Status {
    fn update(&mut self, status: &dyn Fn() -> String, worth_a_line: bool) {
        let is_due = worth_a_line || self.logged.elapsed() >= LOG_INTERVAL;
        if is_due && (self.is_verbose || self.bar.is_hidden()) {
            self.line(format_args!("{:6.1} s  {}", self.bar.elapsed().as_secs_f64(), status()));
            self.logged = Instant::now();
        }
        if !self.bar.is_hidden() {
            self.bar.set_message(status());
        }
    }

    fn line(&self, message: Arguments) {
        self.bar.suspend(|| line(stderr(), message));
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.0.take() {
            drop(running);
            drop(thread.join());
        }
    }
}

fn spinner(message: String) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner:.green} {elapsed:>3} {wide_msg}");
    let bar = ProgressBar::new_spinner()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    bar.with_finish(ProgressFinish::AndClear).with_message(message)
}
