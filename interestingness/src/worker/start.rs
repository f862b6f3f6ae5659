//! Starts the first process of a run, in a session of its own.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString, c_char};
use std::fs::File;
use std::io::{self, PipeWriter};
use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use rustix::fs::{Mode, OFlags};
use rustix::process::{self, Pid};

use crate::protocol::{Refusal, Spawn};
use crate::tree;

/// The status of a forked child in which our own code failed. LLVM exits with 0 or 1.
pub(crate) const CHILD_TROUBLE: i32 = 101;

/// Unlike `fork`, `posix_spawn` costs no more once libLLVM is loaded. The program also gets
/// the descriptor in `extra`, under the number beside it.
pub(super) fn spawn(
    spawn: &Spawn,
    [stdout, stderr]: [PipeWriter; 2],
    extra: Option<(OwnedFd, i32)>,
) -> Result<Pid, Refusal> {
    let stdin = spawn.stdin.as_ref().map(File::open).transpose()?;
    let env: BTreeMap<OsString, OsString> = std::env::vars_os().chain(spawn.env.clone()).collect();
    let env = env.iter().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
    let env = c_strings(env)?;
    let argv = c_strings(spawn.argv.iter().map(|word| word.as_bytes().to_vec()))?;
    let program = argv.first().ok_or(Refusal::Spawn { errno: libc::ENOENT })?;
    let flags = i32::from(libc::POSIX_SPAWN_SETSID)
        | libc::POSIX_SPAWN_SETSIGMASK
        | libc::POSIX_SPAWN_SETSIGDEF;
    let mut pid = 0;
    // Before 2.29, glibc cannot start a program in another folder. A worker has one thread.
    let own_folder = rustix::fs::open(".", OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    process::chdir(&*spawn.cwd).map_err(|it| Refusal::Spawn { errno: it.raw_os_error() })?;
    // SAFETY: both objects are initialised before use and destroyed after it. The two arrays end
    // in null, and they, their strings and the descriptors outlive the call.
    let errno = unsafe {
        let (mut actions, mut attributes) = (zeroed(), zeroed());
        libc::posix_spawn_file_actions_init(&mut actions);

        if let Some(stdin) = &stdin {
            libc::posix_spawn_file_actions_adddup2(&mut actions, stdin.as_raw_fd(), 0);
        }
        libc::posix_spawn_file_actions_adddup2(&mut actions, stdout.as_raw_fd(), 1);
        libc::posix_spawn_file_actions_adddup2(&mut actions, stderr.as_raw_fd(), 2);
        if let Some((descriptor, number)) = &extra {
            libc::posix_spawn_file_actions_adddup2(&mut actions, descriptor.as_raw_fd(), *number);
        }
        libc::posix_spawnattr_init(&mut attributes);
        libc::posix_spawnattr_setflags(&mut attributes, flags as libc::c_short);
        libc::posix_spawnattr_setsigmask(&mut attributes, &signal_set(&[]));
        let maybe_ignored = [libc::SIGPIPE, libc::SIGINT, libc::SIGQUIT, libc::SIGHUP];
        libc::posix_spawnattr_setsigdefault(&mut attributes, &signal_set(&maybe_ignored));
        let (argv, env) = (pointers(&argv), pointers(&env));
        let (argv, env) = (argv.as_ptr(), env.as_ptr());
        let errno =
            libc::posix_spawnp(&mut pid, program.as_ptr(), &actions, &attributes, argv, env);
        libc::posix_spawn_file_actions_destroy(&mut actions);
        libc::posix_spawnattr_destroy(&mut attributes);
        errno
    };
    let _ = own_folder.and_then(process::fchdir);
    Pid::from_raw(pid).filter(|_| errno == 0).ok_or(Refusal::Spawn { errno })
}

/// Runs `work` in a forked child, which exits with the status that it returns. The child closes
/// `private`, since whoever waits at a socket's other end sees no death while a copy is open.
pub(super) fn fork(
    pipes: Option<[PipeWriter; 2]>,
    private: &[BorrowedFd],
    work: impl FnOnce() -> i32,
) -> Result<Pid, Refusal> {
    let worker = process::getpid();
    // SAFETY: a worker has one thread, so the child inherits no lock that is held.
    let pid = unsafe { libc::fork() };
    if pid < 0 {
        return Err(io::Error::last_os_error().into());
    }
    if let Some(child) = Pid::from_raw(pid) {
        return Ok(child);
    }
    for descriptor in private {
        // SAFETY: `work` does not use it, and the child exits without returning to its owner.
        unsafe { libc::close(descriptor.as_raw_fd()) };
    }
    let set_up = || -> io::Result<()> {
        tree::die_with(worker)?;
        process::setsid()?;
        if let Some([stdout, stderr]) = &pipes {
            rustix::stdio::dup2_stdout(stdout)?;
            rustix::stdio::dup2_stderr(stderr)?;
        }
        Ok(())
    };
    if set_up().is_err() {
        exit(CHILD_TROUBLE);
    }
    set_blocked(&signal_set(&[]));
    // Unwinding would carry on with the worker's loop.
    exit(catch_unwind(AssertUnwindSafe(work)).unwrap_or(CHILD_TROUBLE))
}

/// Ends the process without running any destructor.
pub(crate) fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// A descriptor that becomes readable when a child ends. Also shuts out the signals that ask a
/// process to end: a worker ends with its pool, and only after it has cleaned up.
pub(super) fn child_events() -> io::Result<OwnedFd> {
    set_blocked(&signal_set(&[libc::SIGCHLD, libc::SIGINT, libc::SIGTERM, libc::SIGHUP]));
    let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
    // SAFETY: the set is initialised, and a descriptor that the call returns is new and ours.
    unsafe {
        match libc::signalfd(-1, &signal_set(&[libc::SIGCHLD]), flags) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(OwnedFd::from_raw_fd(fd)),
        }
    }
}

fn set_blocked(signals: &libc::sigset_t) {
    // SAFETY: the set is initialised, and the old one is not asked for.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, signals, ptr::null_mut()) };
}

fn signal_set(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: a set is plain data, which `sigemptyset` initialises.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn c_strings(words: impl Iterator<Item = Vec<u8>>) -> Result<Vec<CString>, Refusal> {
    let strings: Result<_, _> = words.map(CString::new).collect();
    strings.map_err(|_| Refusal::Spawn { errno: libc::EINVAL })
}

fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
}
