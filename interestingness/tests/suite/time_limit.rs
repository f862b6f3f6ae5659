//! Ends the test program when one test hangs, and names that test.

use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

const LIMIT: Duration = Duration::from_secs(300);

/// Limits the calling test's time, from its first call. Workers end with the program.
pub fn start() {
    thread_local! {
        /// Dropped with the test's thread.
        static RUNNING: Sender<()> = watch();
    }
    RUNNING.with(|_| ());
}

fn watch() -> Sender<()> {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let (running, ended) = mpsc::channel();
    std::thread::spawn(move || {
        if ended.recv_timeout(LIMIT) == Err(RecvTimeoutError::Timeout) {
            // The harness would capture `eprintln!`, and never show it.
            let _ = writeln!(std::io::stderr(), "{test} has not ended within {LIMIT:?}");
            std::process::exit(101);
        }
    });
    running
}
