//! A worker's main loop: takes each job from the pool, and hands it to the part that can do it.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::llvm::Host;
use crate::protocol::{self, Job, Task};
use crate::worker::{Server, Supervisor, exit};

/// Serves a [`crate::Pool`] and exits, if this process was started for that. Call it first in
/// `main`, before any thread starts.
pub fn serve_if_worker() {
    crate::confine::serve_if_confiner();
    crate::watch::serve_if_viewer();
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    crate::launcher::serve_if_node(&args);
    let [flag, folder, rest @ ..] = &args[..] else { return };
    if flag != protocol::WORKER_FLAG {
        return;
    }
    if !rest.iter().any(|word| word == protocol::KEEP_CORES) {
        forbid_core_dumps();
    }
    let error = serve();
    // A pool kills the workers that it is done with, so a closed socket means that it has died.
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    let name = Path::new(folder).file_name().unwrap_or_default().to_string_lossy();
    if name.starts_with(protocol::FOLDER_PREFIX)
        && matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset)
    {
        // Other workers are removing it too, and the last to kill its run succeeds.
        let _ = (0..3).find(|_| std::fs::remove_dir_all(folder).is_ok());
    }
    exit(1)
}

fn serve() -> io::Error {
    let serve = || -> io::Result<std::convert::Infallible> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
        let _ = rustix::thread::set_name(c"llwhittle");
        let mut supervisor = Supervisor::new(&socket)?;
        let (mut host, mut server) = (None::<Host>, None);
        loop {
            let frame = protocol::receive(&socket)?;
            if frame.is_empty() {
                // The run that this would cancel has ended by itself.
                continue;
            }
            let Job { task, watch } = protocol::decode(&frame)?;
            let module = protocol::receive(&socket)?;
            if !matches!(task, Task::Compile(_)) {
                host.iter_mut().for_each(Host::end_resident);
            }
            let reply = match task {
                Task::Spawn(spawn) => supervisor.spawn(&spawn, &watch),
                Task::Fork(task) => Server::serve(&mut server, &mut supervisor, &task, &watch),
                Task::Compile(task) => {
                    Host::serve(&mut host, &mut supervisor, &task, module, &watch)
                }
            };
            protocol::send_reply(&socket, &reply)?;
        }
    };
    let Err(error) = serve();
    error
}

fn forbid_core_dumps() {
    // A limit of 0 does not stop a dump to a pipe, such as systemd-coredump's. A limit of 1 does.
    let maximum = getrlimit(Resource::Core).maximum;
    let current = Some(maximum.map_or(1, |maximum| maximum.min(1)));
    let _ = setrlimit(Resource::Core, Rlimit { current, maximum });
}
