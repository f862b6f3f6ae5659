//! A forked child that stays for the next run, as long as its runs end normally.
//!
//! More than half of what a small test costs a new child is the kernel's work: copying page tables,
//! faulting pages in, and tearing them down. A resident pays that once. It speaks the protocol of
//! `preload.c`, and names itself as each run's process.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::{Signal, WaitOptions, getpid, kill_process, waitpid};
use rustix::time::{ClockId, clock_gettime};

use super::server::{Link, Report};
use super::{Supervisor, start};
use crate::protocol::{Refusal, Reply, Watch};

/// Whatever LLVM leaks goes with the child.
const MOST_RUNS: u32 = 256;
/// Freed memory stays mapped up to this size, or each run would fault it in again.
#[cfg(target_env = "gnu")]
const KEPT_HEAP: i32 = 32 << 20;

/// What a resident does for each run.
pub(crate) trait JobHandler {
    /// Returns the exit status that a process would have had.
    fn run(&mut self) -> i32;
    /// Frees what the run made, once its end has been reported.
    fn clean_up(&mut self);
}

/// While there is one, its worker must start no other process, whose end would be the resident's.
pub(crate) struct Resident {
    link: Link,
    runs: u32,
}

impl Resident {
    pub fn start(supervisor: &Supervisor, mut handler: impl JobHandler) -> Result<Self, Refusal> {
        let (ours, theirs) = Link::sockets()?;
        let [pool, child_events] = supervisor.private_descriptors();
        let pid = start::fork(None, &[pool, child_events, ours.as_fd()], || {
            #[cfg(target_env = "gnu")]
            // SAFETY: the calls only set two of the allocator's parameters.
            unsafe {
                libc::mallopt(libc::M_TRIM_THRESHOLD, KEPT_HEAP);
                libc::mallopt(libc::M_MMAP_THRESHOLD, KEPT_HEAP);
            }
            while serve(&theirs, &mut handler).is_ok() {
                handler.clean_up();
            }
            1
        })?;
        Ok(Self { link: Link::new(pid, ours), runs: 0 })
    }

    /// Makes one run. Gives the resident back if it can make another.
    pub fn run(mut self, supervisor: &mut Supervisor, watch: &Watch) -> (Reply, Option<Self>) {
        self.runs += 1;
        match supervisor.serve(&self.link, watch) {
            Ok((run, lives)) => {
                let stays = lives && run.ending.is_own() && self.runs < MOST_RUNS;
                (Ok(run), stays.then_some(self))
            }
            Err(refusal) => (Err(refusal), None),
        }
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        // Once it is reaped, its pid may be another's.
        let is_ours = matches!(waitpid(Some(self.link.pid), WaitOptions::NOHANG), Ok(None));
        if is_ours && kill_process(self.link.pid, Signal::KILL).is_ok() {
            let _ = waitpid(Some(self.link.pid), WaitOptions::empty());
        }
    }
}

fn serve(socket: &OwnedFd, handler: &mut impl JobHandler) -> io::Result<()> {
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = RecvAncillaryBuffer::new(&mut room);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
    let Some(RecvAncillaryMessage::ScmRights(mut streams)) = control.drain().next() else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    streams.next().map(rustix::stdio::dup2_stdout).transpose()?;
    streams.next().map(rustix::stdio::dup2_stderr).transpose()?;
    let cpu = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
    let before = cpu();
    Report::send_start(socket, getpid(), before)?;
    let status = handler.run();
    Report::send_exit(socket, status, cpu().saturating_sub(before))
}
