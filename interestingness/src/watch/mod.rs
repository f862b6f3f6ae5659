//! Watches every program that starts beneath a command, such as the compilers of a build.
//!
//! One thread traces them and the caller's thread hears of each. The build stands still while it
//! does, so response files and temporary inputs are as the program found them.

mod exec;
mod ptrace;
#[cfg(test)]
mod tests;
mod tracer;
mod view;

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::Scope;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};

use crate::tree::Process;
use crate::{Cancel, Command, Ending, Error, Result};
pub use exec::Exec;
use tracer::{Held, Tracees};
pub(crate) use view::serve_if_viewer;
pub use view::{Logging, TestLog, TestProcess, View};

const TICK: Duration = Duration::from_millis(100);
/// How long a build that is told to stop gets to remove its half-written files.
const GRACE: Duration = Duration::from_secs(3);

pub struct Watcher<'a> {
    /// Whether the command's output goes to our stderr, or nowhere.
    pub is_shown: bool,
    pub cancel: &'a Cancel,
    /// Asked about each running program until it names a limit that the program has passed.
    /// If it names SIGKILL, that program alone is killed.
    pub limit: &'a dyn Fn(&Exec, Usage) -> Option<Ending>,
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// CPU time, but no more than its age, so that many threads do not make a hang.
    pub busy: Duration,
    pub resident_bytes: u64,
}

/// A program that has ended without its parent knowing yet, or is paused at a limit.
#[derive(Clone, Debug)]
pub struct Seen {
    pub exec: Arc<Exec>,
    pub ending: Ending,
    pub cpu: Duration,
    /// The end of what it wrote to descriptor 2, wherever that led.
    pub stderr: Vec<u8>,
}

impl Watcher<'_> {
    /// Runs `command` until it ends, is cancelled or `on_seen` breaks. No process outlives the call.
    pub fn run<B>(
        &self,
        command: &Command,
        on_seen: impl FnMut(Seen) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B, Ending>> {
        let tracees = Mutex::new(Tracees::default());
        let (sender, ended) = mpsc::channel();
        std::thread::scope(|scope| {
            let output = self.is_shown.then(|| shown_output(scope)).transpose();
            let output = output.map_err(Error::io("pass on the command's output"))?;
            let trace = || tracer::trace(command, output, &tracees, sender);
            let tracer = std::thread::Builder::new().spawn_scoped(scope, trace);
            let tracer = tracer.map_err(Error::io("start a thread"))?;
            let flow = Build { tracees: &tracees, ended, held: None }.follow(self, on_seen);
            tracer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| flow)
        })
    }
}

/// The value of `LSAN_OPTIONS`. LeakSanitizer traces its own process at exit, and fails it if
/// another tracer is there.
fn without_leak_check() -> std::ffi::OsString {
    let mut options = std::env::var_os("LSAN_OPTIONS").unwrap_or_default();
    options.push(":detect_leaks=0");
    options
}

/// Leads to our stderr. A reader that goes away must not kill the build, so a pipe is relayed.
fn shown_output<'a>(scope: &'a Scope<'a, '_>) -> io::Result<[OwnedFd; 2]> {
    let own = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let kind = own.metadata()?.file_type();
    if !kind.is_fifo() && !kind.is_socket() {
        return Ok([own.try_clone()?.into(), own.into()]);
    }
    let (mut reader, writer) = io::pipe()?;
    let relay = move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = reader.read(&mut buffer) {
            let _ = (&own).write_all(&buffer[..length]);
        }
    };
    std::thread::Builder::new().spawn_scoped(scope, relay)?;
    Ok([writer.try_clone()?.into(), writer.into()])
}

/// Dropping it stops the build.
struct Build<'a> {
    tracees: &'a Mutex<Tracees>,
    ended: Receiver<Held>,
    held: Option<mpsc::Sender<()>>,
}

impl Build<'_> {
    fn follow<B>(
        mut self,
        watcher: &Watcher,
        mut on_seen: impl FnMut(Seen) -> ControlFlow<B>,
    ) -> ControlFlow<B, Ending> {
        let mut measured = Instant::now();
        while !watcher.cancel.is_cancelled() {
            match self.ended.recv_timeout(TICK) {
                Ok(Held { seen, is_first, release }) => {
                    self.held = Some(release);
                    let ending = seen.ending.clone();
                    on_seen(seen)?;
                    if is_first {
                        return ControlFlow::Continue(ending);
                    }
                    self.held = None;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if measured.elapsed() >= TICK {
                self.measure(watcher, &mut on_seen)?;
                measured = Instant::now();
            }
        }
        ControlFlow::Continue(Ending::Cancelled)
    }

    fn measure<B>(
        &self,
        watcher: &Watcher,
        mut on_seen: impl FnMut(Seen) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        // The tracer resumes nothing while we hold the lock.
        let mut tracees = tracer::lock(self.tracees);
        for (pid, exec) in tracees.within_limits() {
            let Some(Process { cpu, resident_bytes, .. }) = Process::read(pid) else { continue };
            let usage = Usage { busy: cpu.min(exec.started.elapsed()), resident_bytes };
            match (watcher.limit)(&exec, usage) {
                Some(Ending::Signal(libc::SIGKILL)) => _ = kill_process(pid, Signal::KILL),
                Some(ending) => on_seen(Seen { exec, ending, cpu, stderr: tracees.pause(pid) })?,
                None => {}
            }
        }
        ControlFlow::Continue(())
    }
}

impl Drop for Build<'_> {
    fn drop(&mut self) {
        let signal = |it| tracer::lock(self.tracees).signal(it);
        // Killed outright, make would keep a half-written file and take it for up to date.
        signal(Signal::TERM);
        self.held = None;
        let start = Instant::now();
        while !matches!(self.ended.recv_timeout(TICK), Err(RecvTimeoutError::Disconnected)) {
            if start.elapsed() > GRACE {
                signal(Signal::KILL);
            }
        }
    }
}
