//! Reads the kernel's tables in `/proc`. Each answer is `None` if its file or process is gone.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use bstr::ByteSlice;
use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::Pid;

#[derive(Debug, PartialEq)]
pub(crate) struct Stat {
    pub parent: Option<Pid>,
    pub session: Option<Pid>,
    pub is_running: bool,
    /// Its own, and that of the children it has waited for.
    pub cpu: Duration,
    pub resident_bytes: u64,
}

impl Stat {
    pub fn of(pid: Pid) -> Option<Self> {
        // One read gives all of it, and a scan makes this call for each process on the machine.
        let mut line = [0; 2048];
        let length = std::fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut line).ok()?;
        Self::parse(&line[..length])
    }

    fn parse(line: &[u8]) -> Option<Self> {
        // The name before this may hold any byte.
        let rest = str::from_utf8(line.rsplit_once_str(") ")?.1).ok()?;
        let fields: Vec<&str> = rest.split(' ').collect();
        // Numbered as in proc(5). A process that is dying has the session -1.
        let field =
            |number: usize| Some(fields.get(number - 3)?.parse::<i64>().ok()?.max(0) as u64);
        let pid = |number| Some(Pid::from_raw(field(number)?.try_into().ok()?));
        let ticks: u64 = (14..=17).map(field).sum::<Option<_>>()?;
        Some(Self {
            parent: pid(4)?,
            session: pid(6)?,
            is_running: rest.starts_with('R'),
            cpu: Duration::from_millis(ticks.saturating_mul(1000) / clock_ticks_per_second()),
            resident_bytes: field(24)?.saturating_mul(page_size() as u64),
        })
    }
}

/// How long a process has been ready to run with no core free.
pub(crate) fn time_queued(pid: Pid) -> Option<Duration> {
    column(&format!("/proc/{pid}/schedstat"), 1).map(Duration::from_nanos)
}

/// The process that was started last.
pub(crate) fn latest_pid() -> Option<Pid> {
    Pid::from_raw(column("/proc/loadavg", 4)?.try_into().ok()?)
}

pub(crate) fn total_memory() -> Option<u64> {
    row("/proc/meminfo", "MemTotal:")?.checked_mul(1024)
}

/// How many processes the kernel has killed for want of memory, in any cgroup.
pub(crate) fn kills_for_memory() -> Option<u64> {
    row("/proc/vmstat", "oom_kill ")
}

/// The words of a `cmdline` or an `environ`.
pub(crate) fn words(file: &[u8]) -> impl Iterator<Item = &OsStr> {
    file.strip_suffix(b"\0").unwrap_or(file).split(|&byte| byte == 0).map(OsStr::from_bytes)
}

/// The names and values in an `environ`.
pub(crate) fn variables(file: &[u8]) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    let pairs = words(file).filter_map(|entry| entry.as_bytes().split_once_str("="));
    pairs.map(|(name, value)| (OsStr::from_bytes(name), OsStr::from_bytes(value)))
}

pub(crate) fn environment(pid: Pid) -> Option<Vec<(OsString, OsString)>> {
    let file = std::fs::read(format!("/proc/{pid}/environ")).ok()?;
    Some(variables(&file).map(|(name, value)| (name.into(), value.into())).collect())
}

fn column(path: &str, index: usize) -> Option<u64> {
    std::fs::read_to_string(path).ok()?.split_whitespace().nth(index)?.parse().ok()
}

fn row(path: &str, label: &str) -> Option<u64> {
    let table = std::fs::read_to_string(path).ok()?;
    table.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_look_like_the_fields_after_it() {
        let line = b"7 (a) S 9 (\xff\n) R 5 7 -1 0 -1 0 0 0 0 0 100 200 300 400 20 0 1 0 9 9 3 \
                     18446744073709551615 0\n";
        let expected = Stat {
            parent: Pid::from_raw(5),
            session: None,
            is_running: true,
            cpu: Duration::from_millis(1_000_000 / clock_ticks_per_second()),
            resident_bytes: 3 * page_size() as u64,
        };
        assert_eq!(Stat::parse(line), Some(expected));
        assert_eq!(Stat::parse(&line[..40]), None);
    }

    #[test]
    fn this_machines_tables_are_understood() {
        let us = Stat::of(rustix::process::getpid()).unwrap();
        assert_eq!(us.parent, rustix::process::getppid());
        assert!((1..total_memory().unwrap()).contains(&us.resident_bytes));
        assert!(latest_pid().is_some() && kills_for_memory().is_some());
    }
}
