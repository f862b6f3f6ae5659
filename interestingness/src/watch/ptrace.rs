//! The system calls of tracing. A tracee stops when it starts, forks, execs, gets a signal or
//! makes a call that its filter picks, and runs at full speed in between.

use std::io;
use std::os::unix::process::CommandExt;
use std::ptr::null_mut;

use libc::{c_int, c_long, c_void};
use rustix::process::{Pid, getpid};

use crate::{Ending, tree};

/// Threads too, and no child of our other threads.
const OURS: c_int = libc::__WALL | libc::__WNOTHREAD;

/// The general ones, with room for those of any machine.
pub(super) type Registers = [u64; 64];

pub(super) enum Event {
    /// Its parent does not know until [`reap`].
    Ended(Ending),
    /// A thread that execs takes over its leader's id, and `former` is gone.
    Exec {
        former: Option<Pid>,
    },
    /// It is about to make a call that its filter picks.
    Calls,
    /// It has made that call, after [`resume_until_return`].
    Returns,
    Forks,
    Signal(c_int),
}

/// Stops a thread that writes to stderr.
pub(super) fn stderr_filter() -> Vec<libc::sock_filter> {
    let step = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let (load, unless) =
        (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, libc::BPF_JMP | libc::BPF_JEQ);
    let low_half = if cfg!(target_endian = "big") { 4 } else { 0 };
    vec![
        step(load, std::mem::offset_of!(libc::seccomp_data, nr) as u32, 0),
        step(unless, libc::SYS_write as u32, 3),
        step(load, std::mem::offset_of!(libc::seccomp_data, args) as u32 + low_half, 0),
        step(unless, libc::STDERR_FILENO as u32, 1),
        step(libc::BPF_RET, libc::SECCOMP_RET_TRACE, 0),
        step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ]
}

/// Makes `command` a tracee of the thread that spawns it. It stops with SIGTRAP once loaded.
pub(super) fn prepare(command: &mut std::process::Command, filter: Vec<libc::sock_filter>) {
    let us = getpid();
    let enter = move || {
        tree::die_with(us)?;
        if !filter.is_empty() {
            set_filter(&filter)?;
        }
        // SAFETY: this request takes no pointer.
        check(unsafe { libc::ptrace(libc::PTRACE_TRACEME, 0, null_mut::<c_void>(), 0usize) })
    };
    // SAFETY: `enter` only makes system calls. It takes no lock and allocates nothing.
    unsafe { command.pre_exec(enter) };
}

pub(super) fn set_filter(filter: &[libc::sock_filter]) -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // Without the flag, older kernels slow a filtered process down to guard against Spectre.
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW);
    // SAFETY: the kernel only reads `program` and `filter`, which outlive the call.
    check(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) })
}

/// Extends tracing to all that `pid` starts, and has the kernel kill them if we die.
pub(super) fn follow_descendants(pid: Pid) -> io::Result<()> {
    let options = libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEVFORK
        | libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEEXEC
        | libc::PTRACE_O_TRACESECCOMP
        | libc::PTRACE_O_TRACESYSGOOD
        | libc::PTRACE_O_EXITKILL;
    // SAFETY: this request takes no pointer.
    check(unsafe {
        libc::ptrace(libc::PTRACE_SETOPTIONS, pid.as_raw_pid(), 0usize, options as usize)
    })
}

/// Waits for a thread to stop or end. `None` when there is none left.
pub(super) fn next_event() -> Option<(Pid, Event)> {
    let flags = libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT | OURS;
    // SAFETY: `siginfo_t` is plain data, and `waitid` fills in the fields of a child's signal.
    let (code, thread, status) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        while libc::waitid(libc::P_ALL, 0, &mut info, flags) < 0 {
            (io::Error::last_os_error().kind() == io::ErrorKind::Interrupted).then_some(())?;
        }
        (info.si_code, info.si_pid(), info.si_status())
    };
    let event = match (code, status >> 8) {
        (libc::CLD_EXITED, _) => Event::Ended(Ending::Exit(status)),
        (libc::CLD_KILLED | libc::CLD_DUMPED, _) => Event::Ended(Ending::Signal(status)),
        _ if status == libc::SIGTRAP | 0x80 => Event::Returns,
        (_, 0) => Event::Signal(status),
        (_, libc::PTRACE_EVENT_SECCOMP) => Event::Calls,
        (_, libc::PTRACE_EVENT_EXEC) => {
            let mut former: libc::c_ulong = 0;
            // SAFETY: the request writes one `c_ulong`.
            unsafe { libc::ptrace(libc::PTRACE_GETEVENTMSG, thread, 0usize, &raw mut former) };
            Event::Exec { former: Pid::from_raw(former as i32) }
        }
        _ => Event::Forks,
    };
    Some((Pid::from_raw(thread)?, event))
}

/// `signal` is delivered, unless it is 0. A thread that has been killed meanwhile needs nothing.
pub(super) fn resume(thread: Pid, signal: c_int) {
    // SAFETY: this request takes no pointer.
    unsafe { libc::ptrace(libc::PTRACE_CONT, thread.as_raw_pid(), 0usize, signal as usize) };
}

pub(super) fn resume_until_return(thread: Pid) {
    // SAFETY: this request takes no pointer.
    unsafe { libc::ptrace(libc::PTRACE_SYSCALL, thread.as_raw_pid(), 0usize, 0usize) };
}

pub(super) fn registers(thread: Pid) -> io::Result<Registers> {
    let mut registers = [0; _];
    exchange(thread, &mut registers, false).map(|()| registers)
}

pub(super) fn set_registers(thread: Pid, mut registers: Registers) -> io::Result<()> {
    exchange(thread, &mut registers, true)
}

fn exchange(thread: Pid, registers: &mut Registers, sets: bool) -> io::Result<()> {
    let request = if sets { libc::PTRACE_SETREGSET } else { libc::PTRACE_GETREGSET };
    let mut buffer =
        libc::iovec { iov_base: registers.as_mut_ptr().cast(), iov_len: size_of::<Registers>() };
    // SAFETY: the kernel touches `buffer`, and no more of `registers` than that says.
    check(unsafe {
        libc::ptrace(request, thread.as_raw_pid(), libc::NT_PRSTATUS as usize, &raw mut buffer)
    })
}

/// Stops one thread until the tracer resumes it.
pub(super) fn interrupt(process: Pid, thread: Pid) {
    // SAFETY: the call takes no pointer.
    unsafe {
        libc::syscall(libc::SYS_tgkill, process.as_raw_pid(), thread.as_raw_pid(), libc::SIGSTOP)
    };
}

/// Hands a thread that has ended to its parent.
pub(super) fn reap(thread: Pid) {
    // SAFETY: a null status is allowed.
    unsafe { libc::waitpid(thread.as_raw_pid(), null_mut(), OURS) };
}

pub(super) fn check(result: c_long) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
