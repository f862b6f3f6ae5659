//! A live line on a terminal, and a few plain lines anywhere else.

use std::fmt::Display;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use reducers::Counts;

use crate::cli::Console;

const TICK: Duration = Duration::from_millis(100);
/// In a log, a line is due when the size has fallen to a quarter, or this long after the last.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Progress {
    console: Console,
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    start: Instant,
    logged: (Counts, Instant),
}

impl Progress {
    pub(super) fn new(console: Console, before: Counts) -> Self {
        let bar = if console.quiet { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        let style = ProgressStyle::with_template("{spinner:.green} {elapsed:>3} {wide_msg}");
        let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        let bar = bar.with_finish(ProgressFinish::AndClear).with_message(describe(before));
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        Progress { console, bar, start: Instant::now(), logged: (before, Instant::now()) }
    }

    pub(super) fn update(&mut self, reducer: &str, counts: Counts, tests: u64) {
        let (logged, at) = self.logged;
        let is_due = counts.instructions < logged.instructions / 4 || at.elapsed() >= LOG_INTERVAL;
        let is_logged =
            if self.console.verbose { counts != logged } else { is_due && self.bar.is_hidden() };
        if self.bar.is_hidden() && !is_logged {
            return;
        }
        let seconds = self.start.elapsed().as_secs_f64();
        let line = format!(
            "{} | {reducer} | {:.1} tests/s",
            describe(counts),
            tests as f64 / seconds.max(1e-3)
        );
        if is_logged {
            self.bar.suspend(|| self.console.note(format_args!("{seconds:6.1} s  {line}")));
            self.logged = (counts, Instant::now());
        }
        self.bar.set_message(line);
    }

    pub(super) fn detail(&self, message: impl Display) {
        self.bar.suspend(|| self.console.detail(message));
    }
}

pub(super) fn describe(counts: Counts) -> String {
    let (instructions, functions) =
        (counted(counts.instructions, "instruction"), counted(counts.functions, "function"));
    format!("{instructions}, {functions}, {}", HumanBytes(counts.bytes as u64))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}
