//! The user's own compiler, stopped at its input by `preload.c` and forked for each candidate.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{IoSlice, PipeWriter, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use rustix::net::{
    AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
    sendmsg, socketpair,
};
use rustix::process::{Pid, Signal};

use super::{Supervisor, huge_pages, start};
use crate::protocol::{Fork, Refusal, Reply, Watch};
use crate::{Ending, Run, memory};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
/// Where `preload.c` looks for its socket. A wrapper script's shell uses lower numbers.
const SOCKET: i32 = 99;
/// Ends a resident's run, and any other process.
pub(super) const STOP: Signal = Signal::VTALARM;

pub(crate) struct Server {
    link: Link,
    /// The compiler's command line names this, and it leads to each run's folder in turn.
    alias: PathBuf,
    /// What the compiler printed before it stopped, as every run would have.
    opening: Run,
    _library: File,
}

/// The worker's end of the socket to a server.
pub(super) struct Link {
    pub pid: Pid,
    socket: OwnedFd,
}

/// `Event` in `worker.h`. The times are all that the process has used, in earlier runs too.
pub(super) enum Report {
    Ready,
    Started(Pid, Duration),
    /// A server exits after a run that leaves processes, so that the worker inherits them.
    Ended {
        status: ExitStatus,
        cpu: Duration,
        has_orphans: bool,
        /// The process is a resident, and is ready for another run.
        stays: bool,
    },
}

impl Server {
    /// Does `task`, with the server in `slot` if there is one. A worker's tasks share one command.
    pub fn serve(
        slot: &mut Option<Self>,
        supervisor: &mut Supervisor,
        task: &Fork,
        watch: &Watch,
    ) -> Reply {
        let mut is_cancelled = false;
        if slot.is_none() {
            *slot = Self::start(supervisor, task, watch)?;
            is_cancelled = slot.as_ref().is_some_and(|it| it.opening.ending == Ending::Cancelled);
        }
        let Some(server) = slot.take_if(|_| !is_cancelled) else {
            return Ok(Run::ended(Ending::Cancelled));
        };
        std::os::unix::fs::symlink(&task.folder, &server.alias)?;
        let served = supervisor.serve(&server.link, watch);
        fs::remove_file(&server.alias)?;
        let (mut run, server_lives) = served?;
        run.stdout.splice(..0, server.opening.stdout.iter().copied());
        run.stderr.splice(..0, server.opening.stderr.iter().copied());
        *slot = server_lives.then_some(server);
        Ok(run)
    }

    /// `None` if it was cancelled before the compiler was ready.
    fn start(
        supervisor: &mut Supervisor,
        task: &Fork,
        watch: &Watch,
    ) -> Result<Option<Self>, Refusal> {
        let parent = Path::new(&task.folder).parent().unwrap_or(Path::new("/"));
        let folder = tempfile::Builder::new().prefix("fork-").tempdir_in(parent)?;
        // A compiler that does not stop gets an empty module, and so ends at once.
        let input = folder.path().join(&task.input);
        File::create(&input)?;
        let mut library = memory::file()?;
        library.write_all(LIBRARY)?;

        let mut spawn = task.spawn.moved(&task.folder, folder.path().as_os_str());
        // The loader splits this list at spaces, and the work folder may forbid programs.
        let mut preload =
            OsString::from(format!("/proc/{}/fd/{} ", std::process::id(), library.as_raw_fd()));
        let theirs = spawn.env.iter().rfind(|(name, _)| name == "LD_PRELOAD");
        preload.extend(theirs.map(|(_, value)| value.clone()).or(std::env::var_os("LD_PRELOAD")));
        let name = if spawn.stdin.is_some() { "LLWHITTLE_STDIN" } else { "LLWHITTLE_INPUT" };
        // Binding every symbol now spares each child the work.
        let binding = ("LD_BIND_NOW", "1".into());
        // A block that malloc has mapped by itself is unmapped when freed, which no rewind undoes.
        let one_heap = ("MALLOC_MMAP_THRESHOLD_", (16 << 20).to_string().into());
        let env = [("LD_PRELOAD", preload), binding, one_heap, (name, input.into())];
        spawn.env.extend(env.map(|(name, value)| (name.into(), value)));

        let (socket, theirs) = Link::sockets()?;
        let launch = |pipes| start::spawn(&spawn, pipes, Some((theirs, SOCKET)));
        let (opening, link) = supervisor.start_server(socket, watch, launch)?;
        match link {
            Some(link) => {
                let alias = folder.path().to_owned();
                folder.close()?;
                Ok(Some(Self { link, alias, opening, _library: library }))
            }
            None if opening.ending == Ending::Cancelled => Ok(None),
            None => Err(Refusal::Unforkable(obstacle(&opening))),
        }
    }
}

/// Why a compiler ended, or was killed, without having stopped at its input.
fn obstacle(run: &Run) -> String {
    let said = String::from_utf8_lossy(&run.stderr);
    match (&run.ending, said.lines().next()) {
        (Ending::TimedOut, _) => "it took too long to reach its input".into(),
        (Ending::Exit(1..) | Ending::Signal(_), Some(complaint)) => {
            format!(
                "with a library preloaded it says: {}",
                complaint.replace(char::is_control, " ")
            )
        }
        _ => "it is fully static, or it leaves its input to another process".into(),
    }
}

impl Link {
    pub fn sockets() -> rustix::io::Result<(OwnedFd, OwnedFd)> {
        socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)
    }

    pub fn new(pid: Pid, socket: OwnedFd) -> Self {
        Self { pid, socket }
    }

    /// Has the server or its resident start a run with these as its stdout and stderr.
    pub fn fork(&self, pipes: [PipeWriter; 2], watch: &Watch) -> Result<(Pid, Duration), Refusal> {
        let streams = pipes.each_ref().map(AsFd::as_fd);
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = SendAncillaryBuffer::new(&mut room);
        control.push(SendAncillaryMessage::ScmRights(&streams));
        let request = [huge_pages::are_allowed(watch), watch.has_memory_to_spare()].map(u8::from);
        let sent =
            sendmsg(&self.socket, &[IoSlice::new(&request)], &mut control, SendFlags::NOSIGNAL);
        match sent.ok().and_then(|_| self.receive()) {
            Some(Report::Started(pid, cpu)) => Ok((pid, cpu)),
            _ => Err(Refusal::ServerLost),
        }
    }

    /// `None` once the server is gone.
    pub fn receive(&self) -> Option<Report> {
        let mut words = [[0; 8]; 3];
        let length = rustix::io::read(&self.socket, words.as_flattened_mut()).ok()?;
        let [event, value, cpu_micros] = words.map(i64::from_ne_bytes);
        let value = i32::try_from(value).ok().filter(|_| length == size_of_val(&words))?;
        let cpu = Duration::from_micros(cpu_micros.try_into().ok()?);
        Some(match event {
            0 => Report::Ready,
            1 => Report::Started(Pid::from_raw(value.max(0))?, cpu),
            _ => {
                let status = ExitStatus::from_raw(value);
                Report::Ended { status, cpu, has_orphans: event == 3, stays: event == 4 }
            }
        })
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
