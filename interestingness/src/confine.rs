//! Runs a program that was built from an input, so that it can only compute, read and print.
//!
//! Our own executable, called by the name [`CONFINER`], sets a seccomp filter and becomes the
//! program. Any other system call kills it with SIGSYS: an error code would change what it does,
//! and both of its builds might then agree for a false reason.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::error::Error;
use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::*;
use rustix::process::{Resource, Rlimit, setrlimit};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::{Ending, Pool, Run};

const CONFINER: &str = "llwhittle-confine";
/// Names the one file that the program may write. It finds that file open, as its stdin.
pub const WRITABLE_FILE: &str = "LLWHITTLE_WRITABLE_FILE";
/// As a shell exits when it cannot start a program.
const CANNOT_START: i32 = 126;
const CORE: c_int = RLIMIT_CORE as c_int;

#[rustfmt::skip]
const HARMLESS: &[c_long] = &[
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_lseek, SYS_close, SYS_ftruncate,
    SYS_fsync, SYS_dup, SYS_dup3, SYS_pipe2, SYS_ppoll, SYS_pselect6, SYS_getdents64, SYS_getcwd,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat,
    SYS_brk, SYS_mmap, SYS_mremap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_msync,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigpending,
    SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_setitimer, SYS_restart_syscall,
    SYS_futex, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_membarrier, SYS_clone3,
    SYS_sched_yield, SYS_sched_getaffinity, SYS_getcpu, SYS_exit, SYS_exit_group,
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
    SYS_times, SYS_getrusage, SYS_getrandom, SYS_uname, SYS_sysinfo,
    SYS_chdir, SYS_fchdir, SYS_umask, SYS_fstatfs, SYS_mincore, SYS_mlock, SYS_munlock,
    // libnuma asks as qemu starts. They bear only on where the memory of this process lies.
    SYS_get_mempolicy, SYS_set_mempolicy,
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
];
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const HARMLESS_HERE: &[c_long] = &[
    SYS_arch_prctl, SYS_access, SYS_stat, SYS_lstat, SYS_readlink, SYS_poll, SYS_select, SYS_pipe,
    SYS_dup2, SYS_time, SYS_alarm, SYS_pause,
];
#[cfg(not(target_arch = "x86_64"))]
const HARMLESS_HERE: &[c_long] = &[];

impl Pool {
    /// A program that runs its arguments confined.
    pub fn confiner(&self) -> crate::Result<PathBuf> {
        self.own_program_as(CONFINER)
    }

    pub(crate) fn own_program_as(&self, name: &str) -> crate::Result<PathBuf> {
        let link = self.temp_dir().join(name);
        let own = self.settings.worker.clone().map_or_else(std::env::current_exe, Ok);
        match own.and_then(|own| std::os::unix::fs::symlink(own, &link)) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
                Err(crate::Error::io("make a link to this program")(error))
            }
            _ => Ok(link),
        }
    }
}

impl Run {
    /// Whether a confined program tried something that it may not do.
    pub fn broke_confinement(&self) -> bool {
        self.ending == Ending::Signal(SIGSYS)
    }
}

/// Never returns if this process was started as the confiner.
pub(crate) fn serve_if_confiner() {
    let mut words = std::env::args_os();
    if words.next().is_some_and(|name| Path::new(&name).ends_with(CONFINER)) {
        let Err(error) = become_program(&words.collect::<Vec<_>>());
        let advice = "if you trust the input, pass --trust-input";
        drop(writeln!(std::io::stderr(), "cannot run the program confined: {error}; {advice}"));
        crate::worker::exit(CANNOT_START);
    }
}

fn become_program(words: &[OsString]) -> Result<Infallible, Box<dyn Error>> {
    if let Some(path) = std::env::var_os(WRITABLE_FILE) {
        let file = File::options().read(true).write(true).create_new(true).open(path)?;
        rustix::stdio::dup2_stdin(file)?;
    }
    // Under any other limit, qemu writes a core file of its program by itself.
    let name = words.first().and_then(|it| Path::new(it).file_name()).unwrap_or_default();
    if name.as_bytes().starts_with(b"qemu-") {
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    }
    let words = words.iter().map(|it| CString::new(it.as_bytes()));
    let words = words.collect::<Result<Vec<_>, _>>()?;
    let argv: Vec<_> = words.iter().map(|it| it.as_ptr()).chain([std::ptr::null()]).collect();
    let mut password = [0; size_of::<u64>()];
    File::open("/dev/urandom")?.read_exact(&mut password)?;
    let password = u64::from_ne_bytes(password);
    let filters = filters(password)?;
    // SAFETY: no handler is replaced; Rust has only told this process to ignore the signal.
    unsafe { signal(SIGPIPE, SIG_DFL) };
    filters.iter().try_for_each(|filter| seccompiler::apply_filter(filter))?;
    unsafe extern "C" {
        static environ: *const *const c_char;
    }
    // SAFETY: both arrays end in null, and outlive the call. No other thread changes `environ`.
    unsafe { syscall(SYS_execve, argv[0], argv.as_ptr(), environ, password) };
    Err(std::io::Error::last_os_error().into())
}

/// `execve` has three arguments, and is allowed only with `password` in the place of a fourth. The
/// program that it starts cannot learn that number.
fn filters(password: u64) -> Result<[BpfProgram; 2], Box<dyn Error>> {
    let argument = |at: u8, test: SeccompCmpOp, value: u64| {
        SeccompRule::new(vec![SeccompCondition::new(at, SeccompCmpArgLen::Qword, test, value)?])
    };
    let int = |at: u8, mask: c_int, value: c_int| {
        argument(at, MaskedEq(u64::from(mask.cast_unsigned())), value.cast_unsigned().into())
    };
    let one_of = |at: u8, values: &[c_int]| -> Result<Vec<_>, _> {
        values.iter().map(|value| int(at, -1, *value)).collect()
    };
    let own = [std::process::id().cast_signed()];
    let mut allowed: BTreeMap<_, _> =
        HARMLESS.iter().chain(HARMLESS_HERE).map(|call| (*call, Vec::new())).collect();
    allowed.extend([
        (SYS_execve, vec![argument(3, Eq, password)?]),
        (SYS_openat, vec![int(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)?]),
        #[cfg(target_arch = "x86_64")]
        (SYS_open, vec![int(1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)?]),
        (SYS_clone, vec![int(0, CLONE_THREAD, CLONE_THREAD)?]),
        (SYS_kill, one_of(0, &own)?),
        (SYS_tgkill, one_of(0, &own)?),
        (SYS_ioctl, one_of(1, &[TCGETS as c_int, TIOCGWINSZ as c_int])?),
        (SYS_fcntl, one_of(1, &[F_GETFD, F_SETFD, F_GETFL, F_DUPFD, F_DUPFD_CLOEXEC])?),
        (SYS_prctl, one_of(0, &[PR_SET_NAME, PR_GET_NAME])?),
        (SYS_prlimit64, vec![argument(2, Eq, 0)?, int(1, -1, CORE)?]),
    ]);
    let machine = std::env::consts::ARCH.try_into()?;
    // A filter cannot read the flags of `clone3`. Without that call, the C library uses `clone`.
    // qemu lowers the limit on core dumps before it dies of its program's signal, and dies anyway.
    let sets_core_limit = SeccompRule::new(vec![
        SeccompCondition::new(1, SeccompCmpArgLen::Dword, Eq, CORE as u64)?,
        SeccompCondition::new(2, SeccompCmpArgLen::Qword, Ne, 0)?,
    ])?;
    let unknown = [(SYS_clone3, Vec::new()), (SYS_prlimit64, vec![sets_core_limit])];
    let missing = SeccompAction::Errno(ENOSYS as u32);
    let first = SeccompFilter::new(unknown.into(), SeccompAction::Allow, missing, machine)?;
    let second =
        SeccompFilter::new(allowed, SeccompAction::KillProcess, SeccompAction::Allow, machine)?;
    Ok([first.try_into()?, second.try_into()?])
}
