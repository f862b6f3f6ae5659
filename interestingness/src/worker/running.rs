//! A run in progress, and what the kernel or a fork server has told of its end.

use std::io::PipeWriter;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use super::capture::Capture;
use super::server::{Link, Report};
use crate::protocol::{Refusal, Watch};
use crate::tree::Process;
use crate::{Ending, Observed};

pub(super) struct Running<'a> {
    pub first: Pid,
    pub start: Instant,
    pub captures: [Capture; 2],
    pub batch_until: Instant,
    /// How the first process ended.
    pub status: Option<Ending>,
    pub cancelled: bool,
    /// The first process has been sent SIGKILL.
    pub is_killed: bool,
    /// The CPU time of the processes that have been reaped.
    reaped_cpu: Duration,
    /// What a resident had used before this run.
    pub earlier_cpu: Duration,
    /// Whether any process may be left, other than a server.
    pub has_children: bool,
    pub observed: Vec<Observed>,
    pub peak_memory: u64,
    /// The parent of the first process, while it lives. Or the first process, if that is a
    /// resident or a server that is starting.
    pub server: Option<&'a Link>,
    /// It died before it had told how the run ended.
    pub has_lost_server: bool,
    /// Its CPU time is that of all its runs.
    uncounted: Option<Pid>,
}

impl<'a> Running<'a> {
    pub fn start(
        watch: &Watch,
        server: Option<&'a Link>,
        start_first: impl FnOnce([PipeWriter; 2]) -> Result<Pid, Refusal>,
    ) -> Result<Self, Refusal> {
        let (stdout, stdout_writer) = Capture::open(&watch.streams[0])?;
        let (stderr, stderr_writer) = Capture::open(&watch.streams[1])?;
        let start = Instant::now();
        let first = start_first([stdout_writer, stderr_writer])?;
        Ok(Self {
            first,
            start,
            captures: [stdout, stderr],
            batch_until: start,
            status: None,
            cancelled: false,
            is_killed: false,
            reaped_cpu: Duration::ZERO,
            earlier_cpu: Duration::ZERO,
            has_children: true,
            observed: Vec::new(),
            peak_memory: 0,
            server,
            has_lost_server: false,
            uncounted: server.map(|server| server.pid).filter(|pid| *pid != first),
        })
    }

    /// The CPU time so far, if these processes are left.
    pub fn cpu_with(&self, living: &[Process]) -> Duration {
        let living: Duration = living.iter().map(|process| process.cpu).sum();
        (self.reaped_cpu + living).saturating_sub(self.earlier_cpu)
    }

    /// Reads what the server has sent.
    pub fn read_report(&mut self) {
        match self.server.and_then(Link::receive) {
            Some(Report::Ready) => {
                (self.status, self.has_children) = (Some(Ending::Exit(0)), false)
            }
            // Its death is reported too.
            Some(Report::Ended { stays: true, .. }) if self.is_killed => {}
            Some(Report::Ended { status, cpu, has_orphans, .. }) => {
                (self.status, self.has_children) = (Some(ending(status)), has_orphans);
                self.reaped_cpu += cpu;
                self.uncounted = self.server.map(|server| server.pid);
                self.server.take_if(|_| has_orphans);
            }
            Some(Report::Started(..)) | None => self.lose_server(),
        }
    }

    fn lose_server(&mut self) {
        (self.server, self.has_children) = (None, true);
        if self.uncounted.is_some() && self.status.is_none() {
            (self.status, self.has_lost_server) = (Some(Ending::Cancelled), true);
        }
    }

    pub fn reap(&mut self) {
        loop {
            let mut status = 0;
            // SAFETY: `rusage` is plain data, and both pointers are valid for the call.
            let (pid, usage) = unsafe {
                let mut usage: libc::rusage = std::mem::zeroed();
                (libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage), usage)
            };
            let Some(pid) = Pid::from_raw(pid.max(0)) else {
                if self.server.is_none() {
                    self.has_children = pid == 0;
                }
                return;
            };
            if self.server.is_some_and(|server| server.pid == pid) {
                self.lose_server();
            }
            if Some(pid) != self.uncounted {
                for time in [usage.ru_utime, usage.ru_stime] {
                    self.reaped_cpu +=
                        Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
                }
            }
            if pid == self.first && self.status.is_none() {
                self.status = Some(ending(ExitStatus::from_raw(status)));
            }
        }
    }
}

fn ending(status: ExitStatus) -> Ending {
    status.signal().map_or(Ending::Exit(status.code().unwrap_or_default()), Ending::Signal)
}
