//! A view that costs nothing: overlayfs on each root, in a mount namespace of the test's own.

use std::ffi::{CStr, CString};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, setxattr};
use rustix::process::{getegid, geteuid};

use super::about;
use crate::watch::ptrace::check;

/// What is written beneath `roots` goes to `$TMPDIR`, which is this run's. `own` stays as it is.
pub(super) fn mount(roots: &[PathBuf], own: &Path) -> io::Result<()> {
    enter_namespace()?;
    let (mounts, kept) = (fs::read_to_string("/proc/self/mountinfo")?, File::open(own)?);
    let points = Vec::from_iter(mounts.lines().filter_map(|it| it.split(' ').nth(4)));
    for root in roots {
        let is_beneath = |point: &&str| {
            let point = PathBuf::from(point.replace("\\040", " "));
            point != *root && point.starts_with(root)
        };
        if points.iter().any(is_beneath) {
            return Err(about(root)(io::Error::other("an overlay would hide a mount beneath it")));
        }
        overlay(root).map_err(about(root))?;
        if own.starts_with(root) {
            mount_on(own, &by_number(&kept), c"", libc::MS_BIND, "")?;
        }
    }
    Ok(())
}

fn enter_namespace() -> io::Result<()> {
    // SAFETY: the call takes no pointer, and no descriptor is unshared.
    let unshare = |flags| check(unsafe { libc::unshare(flags) }.into());
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // In a user namespace, root would lose its hold on the files of others.
    if user != 0 || unshare(libc::CLONE_NEWNS).is_err() {
        unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    mount_on("/".as_ref(), "", c"", libc::MS_REC | libc::MS_SLAVE, "")
}

fn overlay(root: &Path) -> io::Result<()> {
    let folder = tempfile::tempdir()?.keep();
    let (upper, work) = (folder.join("upper"), folder.join("work"));
    fs::create_dir(&upper).and_then(|()| fs::create_dir(&work))?;
    // Without these attributes the mount succeeds, and a folder cannot be made again once removed.
    setxattr(&work, "user.llwhittle", b"", XattrFlags::empty())?;
    // A path may hold a comma or a colon, and a descriptor's does not.
    let layers = [File::open(root)?, File::open(&upper)?, File::open(&work)?];
    let [lower, upper, work_number] = layers.each_ref().map(by_number);
    // Unless it is volatile, the end of the run waits for the whole disk to be flushed.
    let options =
        format!("lowerdir={lower},upperdir={upper},workdir={work_number},userxattr,volatile");
    let mounted = mount_on(root, "overlay", c"overlay", 0, &options);
    // The kernel makes folders that even their owner could not remove.
    for made in ["work", "work/incompat", "work/incompat/volatile"] {
        drop(fs::set_permissions(work.join(made), Permissions::from_mode(0o700)));
    }
    mounted
}

fn by_number(folder: &File) -> String {
    format!("/proc/self/fd/{}", folder.as_raw_fd())
}

fn mount_on(
    target: &Path,
    source: &str,
    kind: &CStr,
    flags: libc::c_ulong,
    options: &str,
) -> io::Result<()> {
    let target = CString::new(target.as_os_str().as_bytes())?;
    let (source, options) = (CString::new(source)?, CString::new(options)?);
    // SAFETY: each string ends in a null and outlives the call.
    check(unsafe {
        libc::mount(source.as_ptr(), target.as_ptr(), kind.as_ptr(), flags, options.as_ptr().cast())
            .into()
    })
}
