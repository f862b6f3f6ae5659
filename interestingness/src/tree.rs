//! Finds, measures and kills descendant processes, by way of `/proc`.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::fs::DirEntryExt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::Observed;
use crate::proc::{self, Stat};

/// How long killed processes get to die. One that runs as another user never will.
pub(crate) const KILL_PATIENCE: Duration = Duration::from_secs(5);

/// Whether this process ignores `signal`, as it does SIGHUP under `nohup`.
pub fn ignores_signal(signal: i32) -> bool {
    // SAFETY: the call only reads the disposition, into zeroed plain data.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Makes this process the parent of any descendant whose own parent dies, and lets it hear of
/// deaths however it was started.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    // Inherited as ignored, SIGCHLD would make the kernel discard exit statuses.
    if ignores_signal(libc::SIGCHLD) {
        // SAFETY: this installs no handler.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    }
    // SAFETY: the set is plain data, initialised before use, and the old one is not asked for.
    unsafe {
        let mut blocked = std::mem::zeroed();
        libc::sigemptyset(&mut blocked);
        libc::sigaddset(&mut blocked, libc::SIGCHLD);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &blocked, std::ptr::null_mut());
    }
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// For a new child of `parent`: has the kernel kill it when that dies, even if it already has.
/// It only makes system calls, so it may run between `fork` and `exec`.
pub(crate) fn die_with(parent: Pid) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // The kernel sends nothing for a death between the fork and the request.
    if process::getppid() != Some(parent) {
        process::kill_process(process::getpid(), Signal::KILL)?;
    }
    Ok(())
}

/// Kills what a dead worker left to the main process: its children in other sessions.
pub(crate) fn kill_orphans() {
    // A pid that another thread has reaped could be reused before we signal it.
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock();
    let us = process::getpid();
    // In a container the session's leader may be outside, and `getsid` then gives 0, which is no pid.
    let Some(session) = Process::read(us).map(|us| us.session) else { return };
    let (mut tree, start) = (Tree::default(), Instant::now());
    while start.elapsed() < KILL_PATIENCE {
        let mut orphans = tree.descendants();
        orphans.retain(|found| found.parent == Some(us) && found.session != session);
        orphans.retain(|orphan| orphan.signal(Signal::KILL));
        if orphans.is_empty() {
            return;
        }
        for orphan in orphans {
            let _ = process::waitpid(Some(orphan.pid), WaitOptions::empty());
        }
    }
}

/// Kills and reaps what is left of a child that leads a process group.
pub(crate) fn kill_family(leader: Pid, is_alive: bool) {
    let mut family = Vec::from_iter(is_alive.then_some(leader));
    if is_alive {
        // GNU `timeout` leaves the group.
        for found in Tree::default().descendants() {
            family.extend(found.parent.filter(|it| family.contains(it)).map(|_| found.pid));
        }
    }
    family.retain(|&pid| process::kill_process(pid, Signal::KILL).is_ok());
    let has_group = process::kill_process_group(leader, Signal::KILL).is_ok();
    // Parents come first, so each is our child by the time that we wait for it.
    for pid in family {
        let _ = process::waitpid(Some(pid), WaitOptions::empty());
    }
    while has_group && process::waitpgid(leader, WaitOptions::empty()).is_ok() {}
    // The search reads about every process, so it is left out if none has started since.
    if proc::latest_pid() != Some(leader) {
        kill_orphans();
    }
}

#[derive(Default)]
pub(crate) struct Tree {
    /// Processes that are not ours and so need no second look. The inode tells reused pids apart.
    unrelated: HashSet<(Pid, u64)>,
}

pub(crate) struct Process {
    pub pid: Pid,
    parent: Option<Pid>,
    session: Option<Pid>,
    pub is_running: bool,
    /// Its own, and that of the children it has waited for.
    pub cpu: Duration,
    pub resident_bytes: u64,
}

impl Tree {
    /// The descendants of this process, parents first.
    pub fn descendants(&mut self) -> Vec<Process> {
        let us = process::getpid();
        let mut unrelated = HashSet::new();
        let mut children: HashMap<Option<Pid>, Vec<(Process, u64)>> = HashMap::new();
        for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
            let number = entry.file_name().to_str().and_then(|name| name.parse().ok());
            let Some(pid) = number.and_then(Pid::from_raw).filter(|&pid| pid != us) else {
                continue;
            };
            if self.unrelated.contains(&(pid, entry.ino())) {
                unrelated.insert((pid, entry.ino()));
            } else if let Some(found) = Process::read(pid) {
                children.entry(found.parent).or_default().push((found, entry.ino()));
            }
        }
        let mut below = |mut parents: Vec<Option<Pid>>| {
            let mut found = Vec::new();
            while let Some(parent) = parents.pop() {
                for child in children.remove(&parent).unwrap_or_default() {
                    parents.push(Some(child.0.pid));
                    found.push(child);
                }
            }
            found
        };
        let ours = below(vec![Some(us)]);
        // A process whose parent vanished during the scan stays undecided: it may be ours.
        let roots = unrelated.iter().map(|&(pid, _)| Some(pid)).chain([None]).collect();
        unrelated.extend(below(roots).into_iter().map(|(found, inode)| (found.pid, inode)));
        self.unrelated = unrelated;
        ours.into_iter().map(|(found, _)| found).collect()
    }
}

impl Process {
    pub fn read(pid: Pid) -> Option<Self> {
        let Stat { parent, session, is_running, cpu, resident_bytes } = Stat::of(pid)?;
        Some(Self { pid, parent, session, is_running, cpu, resident_bytes })
    }

    /// Says whether the signal was sent.
    pub fn signal(&self, signal: Signal) -> bool {
        process::kill_process(self.pid, signal).is_ok()
    }

    /// How long it has been ready to run with no core free.
    pub fn time_queued(&self) -> Option<Duration> {
        proc::time_queued(self.pid)
    }

    pub fn observe(&self) -> Option<Observed> {
        let link = |name| std::fs::read_link(format!("/proc/{}/{name}", self.pid)).ok();
        let exe = link("exe")?;
        let words = std::fs::read(format!("/proc/{}/cmdline", self.pid)).ok()?;
        // The list is empty or cut short during an exec.
        let argv = words.ends_with(b"\0").then(|| proc::words(&words).map(Into::into).collect())?;
        let cwd = link("cwd")?.into();
        let env = Observed::telling(proc::environment(self.pid)?.into_iter().collect());
        let [stdin, stdout, stderr] =
            ["fd/0", "fd/1", "fd/2"].map(|stream| link(stream).unwrap_or_default().into());
        // An exec between the reads would pair one program with another's arguments.
        (link("exe")? == exe).then(|| Observed {
            reads_mlir: false,
            exe: exe.into(),
            argv,
            cwd,
            env,
            stdin,
            stdout,
            stderr,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    use super::*;

    #[test]
    fn a_child_whose_parent_has_gone_dies_at_once() {
        crate::time_limit::start();
        let signal_for = |parent| {
            let mut command = std::process::Command::new("true");
            // SAFETY: `die_with` only makes system calls.
            unsafe { command.pre_exec(move || die_with(parent)) };
            command.status().unwrap().signal()
        };
        assert_eq!(signal_for(process::getpid()), None);
        assert_eq!(signal_for(Pid::from_raw(i32::MAX).unwrap()), Some(libc::SIGKILL));
    }
}
