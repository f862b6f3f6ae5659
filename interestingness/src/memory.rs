//! How much memory there is, and files that live in it.

use std::fs::File;
use std::io::{self, Read, Seek};

use rustix::fs::{MemfdFlags, memfd_create};

use crate::{cgroup, proc};

/// The machine's memory in bytes, or the limit of our cgroup if that is less.
pub fn usable_memory() -> Option<u64> {
    let total = proc::total_memory()?;
    Some(cgroup::memory_limit().map_or(total, |limit| limit.min(total))).filter(|&bytes| bytes > 0)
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
