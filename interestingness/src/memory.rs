//! How much memory there is, and whether the kernel has run out of it.

use std::fs::File;
use std::io::{self, Read, Seek};

use rustix::fs::{MemfdFlags, memfd_create};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// The machine's memory in bytes, or the limit of our cgroup if that is less.
pub fn usable_memory() -> Option<u64> {
    let (mut system, us) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[us]), false, nothing);
    let limits = system.process(us).and_then(|us| us.cgroup_limits());
    Some(limits.map_or(system.total_memory(), |it| it.total_memory)).filter(|&bytes| bytes > 0)
}

/// How many processes the kernel has killed for want of memory, in any cgroup.
pub(crate) fn kills_for_memory() -> Option<i64> {
    procfs::vmstat().ok()?.get("oom_kill").copied()
}

/// A file that needs no room on a disk.
pub(crate) fn file() -> io::Result<File> {
    Ok(memfd_create("llwhittle", MemfdFlags::CLOEXEC)?.into())
}

pub(crate) fn empty(mut file: &File) -> io::Result<()> {
    file.set_len(0).and_then(|()| file.rewind())
}

pub(crate) fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
