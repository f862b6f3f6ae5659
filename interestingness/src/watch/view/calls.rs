//! The system calls that name a file, and the registers of a thread that is stopped at one.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::*;
use rustix::process::Pid;

use crate::watch::ptrace::{self, Registers};

/// An argument that is a path, and what a relative one starts from.
#[derive(Clone, Copy)]
enum Named {
    FromCwd(usize),
    /// From the folder in the argument before it.
    FromFolder(usize),
    /// The text of a new link, which is not looked up.
    Text,
}
use Named::{FromCwd, FromFolder, Text};

/// Each call that takes paths.
#[rustfmt::skip]
const WITH_PATHS: &[(&[c_long], &[Named])] = &[
    (&[SYS_execve, SYS_chdir, SYS_truncate, SYS_statfs, SYS_getxattr, SYS_lgetxattr, SYS_setxattr,
       SYS_lsetxattr, SYS_listxattr, SYS_llistxattr, SYS_removexattr, SYS_lremovexattr], &[FromCwd(0)]),
    (&[SYS_openat, SYS_openat2, SYS_execveat, SYS_newfstatat, SYS_statx, SYS_faccessat,
       SYS_faccessat2, SYS_readlinkat, SYS_mkdirat, SYS_mknodat, SYS_unlinkat, SYS_fchmodat,
       FCHMODAT2, SYS_fchownat, SYS_utimensat], &[FromFolder(1)]),
    (&[SYS_inotify_add_watch], &[FromCwd(1)]),
    (&[RENAMEAT, SYS_renameat2, SYS_linkat], &[FromFolder(1), FromFolder(3)]),
    (&[SYS_symlinkat], &[Text, FromFolder(2)]),
    #[cfg(target_arch = "x86_64")]
    (&[SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_mkdir, SYS_mknod,
       SYS_rmdir, SYS_unlink, SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes], &[FromCwd(0)]),
    #[cfg(target_arch = "x86_64")]
    (&[SYS_rename, SYS_link], &[FromCwd(0), FromCwd(1)]),
    #[cfg(target_arch = "x86_64")]
    (&[SYS_symlink], &[Text, FromCwd(1)]),
];
const FCHMODAT2: c_long = 452;
const RENAMEAT: c_long = if IS_X86 { 264 } else { 38 };
/// Each call that may write a file, with its path and the argument that has its flags.
const WRITING: &[(c_long, Named, Option<usize>)] = &[
    (SYS_openat, FromFolder(1), Some(2)),
    (SYS_renameat2, FromFolder(3), None),
    (RENAMEAT, FromFolder(3), None),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, FromCwd(0), Some(1)),
    #[cfg(target_arch = "x86_64")]
    (SYS_creat, FromCwd(0), None),
    #[cfg(target_arch = "x86_64")]
    (SYS_rename, FromCwd(1), None),
];

const IS_X86: bool = cfg!(target_arch = "x86_64");
/// Where these are among the registers, on x86-64 and else on AArch64.
const NUMBER: usize = if IS_X86 { 15 } else { 8 };
const STACK: usize = if IS_X86 { 19 } else { 31 };
const RESULT: usize = if IS_X86 { 10 } else { 0 };
const ARGUMENTS: [usize; 6] = if IS_X86 { [14, 13, 12, 7, 9, 8] } else { [0, 1, 2, 3, 4, 5] };
const AUDIT_ARCH: u32 = if IS_X86 { 0xC000_003E } else { 0xC000_00B7 };
/// A function may keep its variables this far below the stack pointer.
const RED_ZONE: u64 = 128;

/// Stops a test where it maps code or may write a file, and at each path if they are `redirected`.
pub(super) fn filter(redirected: bool) -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let (stop, allow) =
        (step(BPF_RET, SECCOMP_RET_TRACE, 0, 0), step(BPF_RET, SECCOMP_RET_ALLOW, 0, 0));
    let mut filter = vec![
        load(std::mem::offset_of!(seccomp_data, arch)),
        step(BPF_JMP | BPF_JEQ, AUDIT_ARCH, 1, 0),
        allow,
        load(std::mem::offset_of!(seccomp_data, nr)),
    ];
    let all = WITH_PATHS.iter().flat_map(|(calls, _)| *calls);
    for call in all.filter(|it| redirected || WRITING.iter().any(|(own, ..)| own == *it)) {
        filter.extend([step(BPF_JMP | BPF_JEQ, *call as u32, 0, 1), stop]);
    }
    filter.extend([
        step(BPF_JMP | BPF_JEQ, SYS_mmap as u32, 0, 3),
        load(std::mem::offset_of!(seccomp_data, args) + 2 * size_of::<u64>()),
        step(BPF_JMP | BPF_JSET, PROT_EXEC as u32, 0, 1),
        stop,
        allow,
    ]);
    filter
}

/// A call that a thread is about to make.
pub(super) struct Call {
    thread: Pid,
    registers: Registers,
}

impl Call {
    pub fn of(thread: Pid) -> Option<Self> {
        Some(Self { thread, registers: ptrace::registers(thread).ok()? })
    }

    /// The file whose code it maps.
    pub fn mapped(&self) -> Option<PathBuf> {
        let is_of_file = self.argument(3) as c_int & MAP_ANONYMOUS == 0;
        (self.number() == SYS_mmap && is_of_file).then(|| self.file(self.argument(4)))?
    }

    pub fn written(&self) -> Option<PathBuf> {
        let &(_, named, flags) = WRITING.iter().find(|(call, ..)| *call == self.number())?;
        flags.is_none_or(|it| self.argument(it) as c_int & O_ACCMODE != O_RDONLY).then_some(())?;
        self.absolute(named).map(|(_, path)| path)
    }

    /// Gives it other paths, and says whether there were any. It then needs [`Self::restore`].
    pub fn redirect(&self, to: impl Fn(&Path) -> Option<PathBuf>) -> io::Result<bool> {
        let paths = WITH_PATHS.iter().find(|(calls, _)| calls.contains(&self.number()));
        let (mut changed, mut free) =
            (self.registers, self.registers[STACK].wrapping_sub(RED_ZONE));
        for &named in paths.map_or(&[][..], |it| it.1) {
            let Some((at, path)) = self.absolute(named) else { continue };
            let Some(path) = to(&path) else { continue };
            let bytes = [path.as_os_str().as_bytes(), &[0]].concat();
            free = free.wrapping_sub(bytes.len() as u64);
            File::options().write(true).open(self.memory())?.write_all_at(&bytes, free)?;
            changed[ARGUMENTS[at]] = free;
        }
        if changed != self.registers {
            ptrace::set_registers(self.thread, changed)?;
        }
        Ok(changed != self.registers)
    }

    /// Once the call is made. A program may count on its arguments being what they were.
    pub fn restore(&self) -> io::Result<()> {
        let mut registers = ptrace::registers(self.thread)?;
        for at in ARGUMENTS.into_iter().filter(|at| *at != RESULT) {
            registers[at] = self.registers[at];
        }
        ptrace::set_registers(self.thread, registers)
    }

    fn number(&self) -> c_long {
        self.registers[NUMBER] as c_long
    }

    fn argument(&self, at: usize) -> u64 {
        self.registers[ARGUMENTS[at]]
    }

    /// The argument's place and its path. A relative one may start above the tree and lead into it.
    fn absolute(&self, named: Named) -> Option<(usize, PathBuf)> {
        let (at, folder) = match named {
            FromCwd(at) => (at, Some(AT_FDCWD as u64)),
            FromFolder(at) => (at, Some(self.argument(at - 1))),
            Text => (0, None),
        };
        let path = self.path(at).filter(|it| !it.as_os_str().is_empty())?;
        Some((at, if path.is_absolute() { path } else { self.file(folder?)?.join(path) }))
    }

    fn path(&self, at: usize) -> Option<PathBuf> {
        let mut bytes = vec![0; PATH_MAX as usize];
        let length = File::open(self.memory()).ok()?.read_at(&mut bytes, self.argument(at)).ok()?;
        bytes.truncate(bytes[..length].iter().position(|byte| *byte == 0)?);
        Some(OsString::from_vec(bytes).into())
    }

    fn file(&self, descriptor: u64) -> Option<PathBuf> {
        let name = match descriptor as c_int {
            AT_FDCWD => "cwd".into(),
            number => format!("fd/{number}"),
        };
        std::fs::read_link(format!("/proc/{}/{name}", self.thread)).ok()
    }

    fn memory(&self) -> String {
        format!("/proc/{}/mem", self.thread)
    }
}
