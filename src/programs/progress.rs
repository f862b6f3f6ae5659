//! Progress on stderr: a live line on a terminal, and a few plain lines anywhere else.

use std::fmt::Arguments;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::console::line;
use crate::case::{Progress, Ticker};

const TICK: Duration = Duration::from_millis(100);
/// In a log, the clock is a line after this long, and then each time the wait has doubled.
const LOGGED_AFTER: Duration = Duration::from_secs(5);
/// In a log, a status is due this long after the last.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

const FIRST_RUN: &str = "the first run ";

/// The clock of a program that has stages. Every status shares its line.
static STAGES: Mutex<Option<(ProgressBar, Clock)>> = Mutex::new(None);
/// That of a first run, for as long as it lasts. A search in that run shares its line.
static FIRST: Mutex<Option<ProgressBar>> = Mutex::new(None);

pub struct Stderr {
    pub is_verbose: bool,
}

struct Status {
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    is_verbose: bool,
    started: Instant,
    logged: Instant,
}

/// Stops its thread, and waits until that has cleared the line.
struct Clock(Option<(mpsc::Sender<()>, std::thread::JoinHandle<()>)>);

impl Progress for Stderr {
    fn line(&self, message: Arguments) {
        match live_line() {
            Some(bar) => bar.suspend(|| line(message)),
            None => line(message),
        }
    }

    fn stage(&self, name: &'static str) {
        let mut stages = STAGES.lock().unwrap_or_else(PoisonError::into_inner);
        let (bar, _) = stages.get_or_insert_with(|| {
            let bar = spinner();
            (bar.clone(), Clock::start(bar, LOG_INTERVAL))
        });
        bar.set_prefix(format!("{name} "));
        bar.set_message("");
    }

    fn clock(&self) -> Box<dyn Send> {
        let bar = live_line().is_none().then(|| spinner().with_prefix(FIRST_RUN));
        if bar.is_some() {
            FIRST.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&bar);
        }
        Box::new(bar.map(|it| Clock::start(it, LOGGED_AFTER)))
    }

    fn ticker(&self, status: String) -> Box<dyn Ticker> {
        let own = || {
            let bar = spinner();
            if !bar.is_hidden() {
                bar.enable_steady_tick(TICK);
            }
            bar
        };
        let bar = live_line().unwrap_or_else(own).with_message(status);
        Box::new(Status {
            bar,
            is_verbose: self.is_verbose,
            started: Instant::now(),
            logged: Instant::now(),
        })
    }
}

impl Ticker for Status {
    fn update(&mut self, status: &dyn Fn() -> String, worth_a_line: bool) {
        let is_due = worth_a_line || self.logged.elapsed() >= LOG_INTERVAL;
        if is_due && (self.is_verbose || self.bar.is_hidden()) {
            self.line(format_args!("{:6.1} s  {}", self.started.elapsed().as_secs_f64(), status()));
            self.logged = Instant::now();
        }
        if !self.bar.is_hidden() {
            self.bar.set_message(status());
        }
    }

    fn line(&self, message: Arguments) {
        self.bar.suspend(|| line(message));
    }
}

impl Clock {
    /// A log gets a line after the time `logged`, and then each time the wait has doubled.
    fn start(bar: ProgressBar, mut logged: Duration) -> Self {
        let (running, ended) = mpsc::channel::<()>();
        let clock = move || {
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                bar.tick();
                if bar.is_hidden() && bar.elapsed() >= logged {
                    let (what, seconds) = (bar.prefix(), logged.as_secs());
                    line(match &*what {
                        FIRST_RUN => format!("{what}has lasted {seconds} s"),
                        _ => format!("still {what}after {seconds} s"),
                    });
                    logged *= 2;
                }
            }
            bar.finish_and_clear();
        };
        // A run without a clock is better than none.
        Self(std::thread::Builder::new().spawn(clock).ok().map(|it| (running, it)))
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

/// Clears the line of the stages, for the answer.
pub fn stop_clock() {
    drop(STAGES.lock().unwrap_or_else(PoisonError::into_inner).take());
}

fn live_line() -> Option<ProgressBar> {
    let stages = STAGES.lock().unwrap_or_else(PoisonError::into_inner);
    let first = FIRST.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let first = first.filter(|it| !it.is_finished());
    stages.as_ref().map(|it| it.0.clone()).or(first).filter(|it| !it.is_hidden())
}

fn spinner() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner:.green} {elapsed_precise} {prefix}{wide_msg}");
    let bar = ProgressBar::new_spinner()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    bar.with_finish(ProgressFinish::AndClear)
}
