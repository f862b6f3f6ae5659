//! What a pool and its workers say to each other over a socket.
//!
//! A frame is a length and that many bytes. The pool sends a [`Job`] frame and a frame with the
//! module, and reads a [`Reply`]. An empty frame in place of a job cancels the job in progress.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use bstr::ByteSlice;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Pipeline, Run};

/// The first argument of a worker. The others are the pool's folder and [`KEEP_CORES`].
pub(crate) const WORKER_FLAG: &str = "--llwhittle-worker";
pub(crate) const KEEP_CORES: &str = "keep-cores";
/// How the name of a pool's folder begins. A worker removes no other.
pub(crate) const FOLDER_PREFIX: &str = "llwhittle-";

#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub task: Task,
    pub watch: Watch,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    Spawn(Spawn),
    Fork(Fork),
    Compile(Box<Compile>),
}

/// An external program, with nothing left to substitute.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spawn {
    pub argv: Vec<OsString>,
    pub cwd: OsString,
    /// Added to the worker's environment. Later entries win.
    pub env: Vec<(OsString, OsString)>,
    /// `/dev/null` if `None`.
    pub stdin: Option<OsString>,
}

impl Spawn {
    /// The same run, with its files in another folder.
    pub fn moved(&self, from: &OsStr, to: &OsStr) -> Self {
        let moved = |word: &OsString| {
            OsString::from_vec(word.as_bytes().replace(from.as_bytes(), to.as_bytes()))
        };
        Self {
            argv: self.argv.iter().map(moved).collect(),
            cwd: moved(&self.cwd),
            env: self.env.iter().map(|(name, value)| (name.clone(), moved(value))).collect(),
            stdin: self.stdin.as_ref().map(moved),
        }
    }
}

/// A compiler's run that a fork server can make, as it differs from others only in its folder.
#[derive(Serialize, Deserialize)]
pub(crate) struct Fork {
    pub spawn: Spawn,
    pub folder: OsString,
    /// The name of the candidate in `folder`.
    pub input: OsString,
}

impl Fork {
    /// What all the runs of one server have in common.
    pub fn command(&self) -> Spawn {
        self.spawn.moved(&self.folder, OsStr::new(FOLDER_PREFIX))
    }
}

/// Work for libLLVM.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Compile {
    pub library: OsString,
    pub pipeline: Pipeline,
    pub flags: Vec<String>,
    pub env: Vec<(OsString, OsString)>,
    pub verify: bool,
    pub allow_broken_debug_info: bool,
    pub product: Option<Product>,
    pub reuses_process: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Product {
    /// The module as text, or the code if the pipeline generates any.
    Text,
    /// Text with `uselistorder` directives.
    OrderedText,
    Bitcode,
}

/// How a worker supervises a run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Watch {
    pub cpu_limit: Option<Duration>,
    pub wall_limit: Option<Duration>,
    pub memory_limit: Option<u64>,
    pub is_first: bool,
    pub dump_on_timeout: bool,
    pub expires_on_cancel: bool,
    pub symbolize: bool,
    pub observe: bool,
    pub grace: Option<Duration>,
    /// For stdout and stderr.
    pub streams: [Stream; 2],
}

impl Watch {
    /// Whether tens of megabytes that only save time may count towards the run's memory.
    pub fn has_memory_to_spare(&self) -> bool {
        self.memory_limit.is_none_or(|limit| limit >= 1 << 30)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Stream {
    pub bound: usize,
    pub log: Option<OsString>,
}

pub(crate) type Reply = Result<Run, Refusal>;

/// Why a worker could not make a run.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Refusal {
    Spawn {
        errno: i32,
    },
    Library(String),
    Llvm(String),
    System(String),
    /// Why the compiler is no fork server.
    Unforkable(String),
    ServerLost,
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::System(error.to_string())
    }
}

impl From<rustix::io::Errno> for Refusal {
    fn from(error: rustix::io::Errno) -> Self {
        io::Error::from(error).into()
    }
}

pub(crate) fn send_job(mut socket: &UnixStream, job: &Job, module: &[u8]) -> io::Result<()> {
    let mut head = frame(job)?;
    head.extend(module.len().to_ne_bytes());
    socket.write_all(&head)?;
    socket.write_all(module)
}

pub(crate) fn send_reply(mut socket: &UnixStream, reply: &Reply) -> io::Result<()> {
    socket.write_all(&frame(reply)?)
}

pub(crate) fn send_cancel(mut socket: &UnixStream) {
    // A worker that has died needs no telling.
    let _ = socket.write_all(&0usize.to_ne_bytes());
}

/// Reads one frame, with room to spare for the NUL that LLVM's lexer needs after a module.
pub(crate) fn receive(mut socket: &UnixStream) -> io::Result<Vec<u8>> {
    let mut length = [0; size_of::<usize>()];
    socket.read_exact(&mut length)?;
    let length = usize::from_ne_bytes(length);
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length.saturating_add(1))?;
    if socket.take(length as u64).read_to_end(&mut bytes)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

pub(crate) fn decode<T: DeserializeOwned>(frame: &[u8]) -> io::Result<T> {
    postcard::from_bytes(frame).map_err(io::Error::other)
}

fn frame(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    Ok([&bytes.len().to_ne_bytes()[..], &bytes].concat())
}
