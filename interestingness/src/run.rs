//! What a caller asks of one run, and what it learns.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Cancel, Observed, Rejection, Toolchain};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The CPU time of all the run's processes together.
    pub cpu_limit: Option<Duration>,
    /// Elapsed time, not counting time spent waiting for a free core.
    pub wall_limit: Option<Duration>,
    /// Provokes LLVM's stack dump, which names the running pass, before a run is killed at a limit.
    pub dump_on_timeout: bool,
    /// The LLVM that checks the candidate before a script or command sees it.
    pub verify_with: Option<Toolchain>,
    /// That LLVM has checked this very candidate already.
    pub is_verified: bool,
    /// What llc needs to verify MIR that does not name its target, such as `-mtriple`.
    pub mir_flags: Vec<String>,
    /// Never calls a candidate invalid, unless libLLVM cannot even parse it.
    pub skip_verify: bool,
    /// Accepts debug info that LLVM strips, for inputs that came that way.
    pub allow_broken_debug_info: bool,
    /// LLVM flags for this run alone. Scripts do not get them.
    pub flags: Vec<String>,
    pub env: Vec<(OsString, OsString)>,
    pub cancel: Option<Cancel>,
    /// A run that is cancelled once it has started ends as if at its limit.
    pub expires_on_cancel: bool,
    /// Fills [`Run::observed`].
    pub observe: bool,
    /// Lets LLVM symbolize its backtrace, which triples the cost of a crash.
    pub symbolize: bool,
    /// Fills [`Run::output`].
    pub want_output: bool,
    pub stdout: Sink,
    pub stderr: Sink,
    /// Time for the first process to act on SIGTERM before an unfinished run is killed.
    pub grace: Option<Duration>,
    /// Forks a compiler that waits at its input, or else fails with [`crate::Error::Unforkable`].
    pub forked: bool,
    /// Lets libLLVM work in a process that is rewound after each run, which is good for a guess.
    pub reuses_process: bool,
    pub no_memory_limit: bool,
    /// It finds out what the bug is, so it may use the memory of all jobs.
    pub is_first: bool,
    /// Stays on this machine even when there is a launcher.
    pub local: bool,
}

impl Options {
    /// The limits under which a compiler counts as hanging after `limit`.
    pub fn timeout(limit: Duration) -> Self {
        Self {
            cpu_limit: Some(limit),
            wall_limit: Some(limit.saturating_mul(2).saturating_add(Duration::from_secs(2))),
            dump_on_timeout: true,
            ..Self::default()
        }
    }
}

/// Where one output stream goes.
#[derive(Clone, Debug)]
pub enum Sink {
    /// Keeps about this many bytes: the first half and the last.
    Capture(usize),
    /// Appends everything to a file, and captures as by default.
    File(PathBuf),
}

impl Sink {
    pub(crate) const DEFAULT_BOUND: usize = 256 << 10;
}

impl Default for Sink {
    fn default() -> Self {
        Self::Capture(Self::DEFAULT_BOUND)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub ending: Ending,
    pub cpu: Duration,
    pub wall: Duration,
    /// In bytes, as far as sampling saw.
    pub peak_memory: u64,
    #[serde(with = "serde_bytes")]
    pub stdout: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub stderr: Vec<u8>,
    /// The middle of a stream was dropped.
    pub truncated: bool,
    /// What a command wrote to its `-o`, or the module text or code that a pipeline made.
    #[serde(with = "serde_bytes")]
    pub output: Option<Vec<u8>>,
    /// The programs seen running, oldest first. One that lives under a millisecond may be missed.
    pub observed: Vec<Observed>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    TimedOut,
    OutOfMemory,
    Cancelled,
    Invalid(Rejection),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exit(status) => write!(f, "exit status {status}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
            Self::TimedOut => f.write_str("a timeout"),
            Self::OutOfMemory => f.write_str("running out of memory"),
            Self::Cancelled => f.write_str("an interruption"),
            Self::Invalid(_) => f.write_str("a refusal of its input"),
        }
    }
}

impl Ending {
    /// Whether the run ended by itself, and was neither stopped nor refused.
    pub fn is_own(&self) -> bool {
        matches!(self, Self::Exit(_) | Self::Signal(_))
    }

    /// The status that a shell reports for a run that ended by itself.
    pub fn shell_status(&self) -> Option<i32> {
        match self {
            Self::Exit(status) => Some(*status),
            Self::Signal(signal) => Some(128 + signal),
            _ => None,
        }
    }
}

impl Run {
    /// A run that took no time and printed nothing.
    pub fn ended(ending: Ending) -> Self {
        Self {
            ending,
            cpu: Duration::ZERO,
            wall: Duration::ZERO,
            peak_memory: 0,
            stdout: Vec::new(),
            stderr: Vec::new(),
            truncated: false,
            output: None,
            observed: Vec::new(),
        }
    }

    pub fn success(&self) -> bool {
        self.ending == Ending::Exit(0)
    }

    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&[&self.stdout[..], &self.stderr].concat()).into_owned()
    }

    /// The end of what it printed, indented, for an error message.
    pub fn excerpt(&self) -> String {
        const LINES: usize = 20;
        const WIDTH: usize = 200;
        // opt writes bitcode to stdout unless it is told not to.
        let is_text = !self.stdout.contains(&0);
        let printed = [if is_text { &self.stdout[..] } else { &[] }, &self.stderr].concat();
        let printed = String::from_utf8_lossy(&printed);
        let lines: Vec<&str> = printed.trim_end().lines().collect();
        let show = |line: &&str| format!("  {:.WIDTH$}", line.replace(char::is_control, " "));
        lines[lines.len().saturating_sub(LINES)..].iter().map(show).collect::<Vec<_>>().join("\n")
    }
}
