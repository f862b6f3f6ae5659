//! The worker's side of `resident.c`: a child of its own that makes one run after another.

use std::ffi::{c_int, c_void};
use std::os::fd::{AsFd, AsRawFd};

use rustix::process::{Signal, WaitOptions, kill_process, waitpid};

use super::server::Link;
use super::{Supervisor, start};
use crate::protocol::{Refusal, Reply, Watch};

unsafe extern "C" {
    fn llwhittle_stay(socket: c_int, first: *const c_void);
    fn llwhittle_keep_run();
    fn llwhittle_end_run(status: c_int) -> !;
}

/// How a resident's job ended.
pub(crate) enum JobEnd {
    /// With the status that a process would have had. All that it did is undone.
    Exit(i32),
    /// It succeeded, and later jobs start from where it left off.
    Kept,
}

/// While there is one, its worker must start no other process, whose end would be the resident's.
pub(crate) struct Resident {
    link: Link,
}

impl Resident {
    /// The child calls `set_up` once, and `job` for each run.
    pub fn start(
        supervisor: &Supervisor,
        set_up: impl FnOnce(),
        mut job: impl FnMut() -> JobEnd,
    ) -> Result<Self, Refusal> {
        let (ours, theirs) = Link::sockets()?;
        let [pool, child_events] = supervisor.private_descriptors();
        let pid = start::fork(None, &[pool, child_events, ours.as_fd()], || {
            set_up();
            loop {
                // SAFETY: the process has one thread. Each time that the call returns, all memory
                // and registers are as they were the first time, as in the children of a `fork`.
                unsafe { llwhittle_stay(theirs.as_raw_fd(), std::ptr::null()) };
                match job() {
                    JobEnd::Exit(status) => exit_run(status),
                    // SAFETY: it only blocks signals and writes to the socket.
                    JobEnd::Kept => unsafe { llwhittle_keep_run() },
                }
            }
        })?;
        Ok(Self { link: Link::new(pid, ours) })
    }

    /// Makes one run. Gives the resident back if it can make another.
    pub fn run(self, supervisor: &mut Supervisor, watch: &Watch) -> (Reply, Option<Self>) {
        match supervisor.serve(&self.link, watch) {
            Ok((run, lives)) => (Ok(run), lives.then_some(self)),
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

/// Ends the run with this exit status, and the process too unless it is a resident.
pub(crate) fn exit_run(status: i32) -> ! {
    end_run((status & 0xff) << 8)
}

/// `status` is as `wait` gives it, so a signal is its own number. A signal handler may call this.
pub(crate) fn end_run(status: c_int) -> ! {
    // SAFETY: no frame is left behind: the process ends, or all its memory is taken back.
    unsafe { llwhittle_end_run(status) }
}
