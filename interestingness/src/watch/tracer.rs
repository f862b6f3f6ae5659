//! The thread that starts the command and follows its processes.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::process::Stdio;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process};

use super::ptrace::{self, Event};
use super::{Exec, Seen};
use crate::tree::Process;
use crate::{Command, Ending, Error, Result, Sink};

/// The tracer waits until `release` is dropped.
pub(super) struct Held {
    pub seen: Seen,
    pub is_first: bool,
    pub release: Sender<()>,
}

/// An id leaves these tables before it is reaped, so none can be another process's.
#[derive(Default)]
pub(super) struct Tracees {
    /// The process of each thread.
    threads: HashMap<Pid, Pid>,
    processes: HashMap<Pid, Tracee>,
}

#[derive(Default)]
struct Tracee {
    exec: Option<Arc<Exec>>,
    /// Otherwise it is a fork, and `exec` is its parent's.
    has_execed: bool,
    has_passed_limit: bool,
    stderr: VecDeque<u8>,
}

pub(super) fn lock(tracees: &Mutex<Tracees>) -> MutexGuard<'_, Tracees> {
    tracees.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns when no process is left.
pub(super) fn trace(
    command: &Command,
    output: Option<[OwnedFd; 2]>,
    tracees: &Mutex<Tracees>,
    ended: Sender<Held>,
) -> Result<()> {
    let mut first = Some(start(command, output)?);
    while let Some((thread, event)) = ptrace::next_event() {
        let mut table = lock(tracees);
        let is_first = first == Some(thread);
        let is_new = !table.threads.contains_key(&thread);
        let mut signal = 0;
        match event {
            Event::Ended(ending) => {
                let seen = table.remove(thread, ending);
                drop(table);
                if let Some(seen) = seen {
                    let (release, released) = mpsc::channel();
                    let _ = ended.send(Held { seen, is_first, release });
                    let _ = released.recv();
                }
                first.take_if(|_| is_first);
                ptrace::reap(thread);
                continue;
            }
            _ if is_new && is_first => {
                ptrace::follow_descendants(thread).map_err(Error::io("trace the command"))?;
                table.add(thread);
                table.note_exec(thread);
            }
            Event::Exec { former } => {
                former.filter(|it| *it != thread).map(|it| table.threads.remove(&it));
                table.note_exec(thread);
            }
            Event::Calls => drop(table.note_write(thread)),
            Event::Forks | Event::Returns => {}
            // Each new thread starts with this signal, and it is how we pause one.
            Event::Signal(libc::SIGSTOP) => {}
            Event::Signal(sent) => signal = sent,
        }
        if !table.threads.contains_key(&thread) {
            table.add(thread);
        }
        ptrace::resume(thread, signal);
    }
    Ok(())
}

fn start(command: &Command, output: Option<[OwnedFd; 2]>) -> Result<Pid> {
    let [stdout, stderr] = output.map_or([Stdio::null(), Stdio::null()], |it| it.map(Stdio::from));
    let leaks = super::without_leak_check();
    let mut first = std::process::Command::new(command.program());
    first.args(command.argv.iter().skip(1)).env("LSAN_OPTIONS", leaks).envs(command.env.clone());
    first.current_dir(command.cwd.as_deref().unwrap_or(".".as_ref()));
    ptrace::prepare(
        first.stdin(Stdio::null()).stdout(stdout).stderr(stderr),
        ptrace::stderr_filter(),
    );
    let child = first.spawn().map_err(|error| {
        let reason = match error.raw_os_error() {
            Some(libc::EPERM | libc::ENOSYS) => {
                "watching it needs ptrace and seccomp, which this system or a debugger forbids; \
                 give the compiler's own command"
                    .to_owned()
            }
            _ => return Error::spawn(command.program().into(), error),
        };
        Error::Spawn { program: command.program().into(), reason }
    })?;
    Ok(Pid::from_child(&child))
}

/// The process of a thread, and its parent. A new thread may stop before the fork that made it
/// does, so we ask the kernel.
pub(super) fn kin(thread: Pid) -> (Pid, Option<Pid>) {
    let status = std::fs::read(format!("/proc/{thread}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let field = |name| {
        let value = status.lines().find_map(|line| line.strip_prefix(name))?;
        Pid::from_raw(value.trim().parse().ok()?)
    };
    (field("Tgid:").unwrap_or(thread), field("PPid:"))
}

impl Tracees {
    pub fn signal(&self, signal: Signal) {
        for &pid in self.processes.keys() {
            let _ = kill_process(pid, signal);
        }
    }

    pub fn within_limits(&self) -> Vec<(Pid, Arc<Exec>)> {
        let running = self.processes.iter().filter(|(_, it)| it.has_execed && !it.has_passed_limit);
        running.filter_map(|(&pid, it)| Some((pid, it.exec.clone()?))).collect()
    }

    /// Stops a process that has passed a limit, while we hold the lock. Returns its stderr.
    pub fn pause(&mut self, pid: Pid) -> Vec<u8> {
        for (&thread, _) in self.threads.iter().filter(|(_, process)| **process == pid) {
            ptrace::interrupt(pid, thread);
        }
        let tracee = self.processes.entry(pid).or_default();
        tracee.has_passed_limit = true;
        tracee.stderr.clone().into()
    }

    fn add(&mut self, thread: Pid) {
        let (process, parent) = kin(thread);
        self.threads.insert(thread, process);
        let exec = parent.and_then(|parent| self.processes.get(&parent)?.exec.clone());
        self.processes.entry(process).or_insert(Tracee { exec, ..Tracee::default() });
    }

    fn remove(&mut self, thread: Pid, ending: Ending) -> Option<Seen> {
        self.threads.remove(&thread);
        let tracee = self.processes.remove(&thread).filter(|it| it.has_execed)?;
        let cpu = Process::read(thread).map(|it| it.cpu).unwrap_or_default();
        Some(Seen { exec: tracee.exec?, ending, cpu, stderr: tracee.stderr.into() })
    }

    fn note_exec(&mut self, pid: Pid) {
        let tracee = self.processes.entry(pid).or_default();
        // A program that we may not read is taken for part of the one before it.
        if let Some(exec) = Exec::read(pid, tracee.exec.clone()) {
            *tracee = Tracee { exec: Some(Arc::new(exec)), has_execed: true, ..Tracee::default() };
        }
    }

    fn note_write(&mut self, thread: Pid) -> Option<()> {
        let tracee = self.processes.get_mut(self.threads.get(&thread)?)?;
        // The call's number and descriptor come before its buffer and length.
        let call = std::fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?;
        let number =
            |at| u64::from_str_radix(call.split(' ').nth(at)?.strip_prefix("0x")?, 16).ok();
        let (buffer, length) = (number(2)?, number(3)?);
        let mut bytes = vec![0; length.min(Sink::DEFAULT_BOUND as u64) as usize];
        let from = buffer.checked_add(length - bytes.len() as u64)?;
        File::open(format!("/proc/{thread}/mem")).ok()?.read_exact_at(&mut bytes, from).ok()?;
        tracee.stderr.extend(bytes);
        tracee.stderr.drain(..tracee.stderr.len().saturating_sub(Sink::DEFAULT_BOUND));
        Some(())
    }
}
