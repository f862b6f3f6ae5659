//! Ends a test whose programs hang.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

/// An orphan in a session of its own still has the environment that it inherited.
const MARK: &str = "LLWHITTLE_TEST";
/// Several times what the slowest command takes in a debug build on a busy machine.
const SECONDS: u64 = 600;

/// Kills every process that stems from a watched command, if any is left that long after the last
/// one was made. Dropping it then fails the test.
pub struct TimeLimit {
    mark: String,
    restart: Option<Sender<()>>,
    watcher: Option<JoinHandle<Option<String>>>,
}

struct Process {
    id: i32,
    parent: i32,
    is_marked: bool,
    line: String,
}

impl TimeLimit {
    /// `$LLWHITTLE_TIME_LIMIT` gives another number of seconds.
    pub fn usual() -> Self {
        let seconds = std::env::var("LLWHITTLE_TIME_LIMIT").map(|it| it.parse().unwrap());
        Self::of(Duration::from_secs(seconds.unwrap_or(SECONDS)))
    }

    pub fn of(limit: Duration) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let mark = format!("{}.{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let (entry, (restart, restarts)) = (format!("{MARK}={mark}"), mpsc::channel());
        let watcher = thread::spawn(move || enforce(limit, &entry, &restarts));
        Self { mark, restart: Some(restart), watcher: Some(watcher) }
    }

    pub fn watch<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        self.restart.as_ref().unwrap().send(()).unwrap();
        command.env(MARK, &self.mark)
    }
}

impl Drop for TimeLimit {
    fn drop(&mut self) {
        self.restart = None;
        match self.watcher.take().unwrap().join().unwrap() {
            Some(message) if thread::panicking() => eprintln!("{message}"),
            Some(message) => panic!("{message}"),
            None => {}
        }
    }
}

/// Says what it killed first.
fn enforce(limit: Duration, entry: &str, restarts: &Receiver<()>) -> Option<String> {
    let mut message = None;
    loop {
        // A test that has run out of time gets no more, and a process may fork as it is killed.
        let wait = if message.is_some() { Duration::from_millis(100) } else { limit };
        match restarts.recv_timeout(wait) {
            Ok(()) => {}
            Err(RecvTimeoutError::Disconnected) => return message,
            Err(RecvTimeoutError::Timeout) => {
                let mut lines = String::new();
                for process in family(entry) {
                    // It may have ended meanwhile.
                    let _ = kill_process(Pid::from_raw(process.id).unwrap(), Signal::KILL);
                    lines += &format!("\n  {} {}", process.id, process.line);
                }
                if message.is_none() && !lines.is_empty() {
                    message = Some(format!("time limit: killed these after {limit:?}:{lines}"));
                }
            }
        }
    }
}

/// The processes with this entry in their environment, and their descendants.
fn family(entry: &str) -> Vec<Process> {
    let read = |id: i32| {
        let file = |name| fs::read(format!("/proc/{id}/{name}")).unwrap_or_default();
        let text = |name| String::from_utf8_lossy(&file(name)).into_owned();
        let parent = text("stat").rsplit(") ").next()?.split(' ').nth(1)?.parse().ok()?;
        let is_marked = text("environ").split('\0').any(|it| it == entry);
        Some(Process { id, parent, is_marked, line: text("cmdline").replace('\0', " ") })
    };
    let names = fs::read_dir("/proc").unwrap().flatten().map(|it| it.file_name());
    let all = names.filter_map(|name| read(name.to_str()?.parse().ok()?));
    let (mut family, mut others): (Vec<_>, Vec<_>) = all.partition(|it| it.is_marked);
    while let Some(at) = others.iter().position(|it| family.iter().any(|up| up.id == it.parent)) {
        family.push(others.swap_remove(at));
    }
    family
}
