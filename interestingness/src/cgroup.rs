//! Finds the memory limit of our control group, in version 1 or 2.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

/// In bytes. `None` if there is no limit to be seen.
pub(crate) fn memory_limit() -> Option<u64> {
    let read = |name| std::fs::read(format!("/proc/self/{name}")).ok();
    limit_in(&read("cgroup")?, &read("mountinfo")?)
}

/// The least limit of the group and of those above it.
fn limit_in(groups: &[u8], mounts: &[u8]) -> Option<u64> {
    let group = |controller| {
        groups.lines().find_map(|line| {
            let (controllers, path) = line.split_once_str(":")?.1.split_once_str(":")?;
            lists(controllers, controller).then(|| Path::new(OsStr::from_bytes(path)))
        })
    };
    // A machine that mounts both versions keeps the controller in the first.
    let (group, system, file) = match group("memory") {
        Some(group) => (group, "cgroup", "memory.limit_in_bytes"),
        None => (group("")?, "cgroup2", "memory.max"),
    };
    let limits = mounts.lines().filter_map(|line| {
        let (root, mount_point) = memory_mount(line, system)?;
        // In a container, the group's path may begin above the part that is mounted.
        let below = group.strip_prefix(root).ok()?;
        below.components().all(|it| it != Component::ParentDir).then_some(())?;
        let read = |group| std::fs::read_to_string(mount_point.join(group).join(file)).ok();
        below.ancestors().filter_map(|group| read(group)?.trim().parse().ok()).min()
    });
    limits.min()
}

/// The group that one line of `mountinfo` mounts and where, if it can limit memory.
fn memory_mount(line: &[u8], system: &str) -> Option<(PathBuf, PathBuf)> {
    let (place, kind) = line.split_once_str(" - ")?;
    let mut kind = kind.split_str(" ");
    let is_wanted =
        kind.next()? == system.as_bytes() && (system == "cgroup2" || lists(kind.nth(1)?, "memory"));
    let mut paths = place.split_str(" ").skip(3).map(unescaped);
    paths.next().zip(paths.next()).filter(|_| is_wanted)
}

fn lists(list: &[u8], name: &str) -> bool {
    list.split_str(",").any(|it| it == name.as_bytes())
}

fn unescaped(path: &[u8]) -> PathBuf {
    let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    let path = escapes.iter().fold(path.to_vec(), |path, (code, text)| path.replace(code, text));
    OsString::from_vec(path).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_above_our_group_counts() {
        let top = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("v 2/job/memory.max", "700"),
            ("v 2/job/step/memory.max", "max"),
            ("v 2/free/memory.max", "max"),
            ("v1/memory.limit_in_bytes", "500"),
            ("v1/task/memory.limit_in_bytes", "9223372036854771712"),
            ("cpu/task/memory.limit_in_bytes", "1"),
            ("job/memory.max", "2"),
        ] {
            let file = top.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, format!("{limit}\n")).unwrap();
        }
        let mounts = format!(
            "1 0 0:1 / {top}/v\\0402 rw shared:9 - cgroup2 cgroup2 rw\n\
             2 0 0:2 /pod {top}/cpu rw - cgroup cgroup rw,cpu\n\
             3 0 0:3 /pod {top}/v1 rw - cgroup cgroup rw,memory\n",
            top = top.path().display()
        );
        for (groups, limit) in [
            ("0::/job/step\n", Some(700)),
            ("0::/free\n", None),
            ("0::/../job\n", None),
            ("0::/job\n4:memory:/pod/task\n", Some(500)),
            ("4:memory:/other\n", None),
            ("", None),
        ] {
            assert_eq!(limit_in(groups.as_bytes(), mounts.as_bytes()), limit, "{groups}");
        }
    }
}
