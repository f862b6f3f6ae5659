//! Runs one reducer in a scratch folder and measures it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use crate::common::Case;
use crate::naming;

const POLL: Duration = Duration::from_millis(4);

/// A folder with an input and `test.sh`, which counts its own runs. Also the input's suffix.
pub struct Scratch(tempfile::TempDir, &'static str);

pub struct Timing {
    pub seconds: f64,
    /// The peak resident memory of the reducer's own process.
    pub megabytes: f64,
    pub was_stopped: bool,
    /// What `reduce --json` printed.
    pub json: Value,
}

impl Scratch {
    pub fn new(input: &[u8], test: &str) -> Self {
        Self::with_suffix(input, test, "ll")
    }

    pub fn with_suffix(input: &[u8], test: &str, suffix: &'static str) -> Self {
        let scratch = Scratch(tempfile::tempdir().unwrap(), suffix);
        fs::write(scratch.path(&scratch.named("input")), input).unwrap();
        let script = format!(
            "#!/bin/sh\nexport LLVM_DISABLE_SYMBOLIZATION=1\nulimit -c 0\necho >>runs\n{test}\n"
        );
        fs::write(scratch.path("test.sh"), script).unwrap();
        fs::set_permissions(scratch.path("test.sh"), fs::Permissions::from_mode(0o755)).unwrap();
        scratch
    }

    pub fn of(case: &Case) -> Self {
        Self::new(&case.input(), &naming::script(case))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn named(&self, stem: &str) -> String {
        format!("{stem}.{}", self.1)
    }

    pub fn script_runs(&self) -> u64 {
        self.path("runs").metadata().map_or(0, |file| file.len())
    }

    pub fn result_shows_the_bug(&self) -> bool {
        let mut test = Command::new(self.path("test.sh"));
        test.arg(self.named("out")).current_dir(&self.0).output().unwrap().status.success()
    }

    /// Runs `reduce` with a command, or else with the script.
    pub fn reduce(&self, jobs: usize, naming: Option<&[OsString]>) -> Timing {
        let mut reduce = Command::new(env!("CARGO_BIN_EXE_reduce"));
        reduce.args([
            "--json",
            "-j",
            &jobs.to_string(),
            "-o",
            &self.named("out"),
            &self.named("input"),
        ]);
        reduce.args(naming.unwrap_or(&["--test=./test.sh".into()]));
        self.time(reduce, Duration::MAX)
    }

    pub fn llvm_reduce(
        &self,
        program: &Path,
        flags: &[impl AsRef<OsStr>],
        limit: Duration,
    ) -> Timing {
        let mut peer = Command::new(program);
        peer.args(flags)
            .args(["--test=./test.sh", "-o", &self.named("out"), &self.named("input")])
            .env("TMPDIR", self.0.path());
        self.time(peer, limit)
    }

    pub fn time(&self, mut command: Command, limit: Duration) -> Timing {
        for stale in ["runs", &self.named("out")] {
            fs::remove_file(self.path(stale)).ok();
        }
        let stdout = File::create(self.path("stdout")).unwrap();
        command.current_dir(&self.0).stdout(stdout).stderr(Stdio::null()).process_group(0);
        let (start, mut child, mut kibibytes) = (Instant::now(), command.spawn().unwrap(), 0.0);
        let mut was_stopped = false;
        while child.try_wait().unwrap().is_none() {
            let status =
                fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let peak = status.lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok()
            });
            kibibytes = peak.unwrap_or(kibibytes);
            if start.elapsed() > limit && !std::mem::replace(&mut was_stopped, true) {
                kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
            }
            std::thread::sleep(POLL);
        }
        let seconds = start.elapsed().as_secs_f64();
        let json =
            serde_json::from_slice(&fs::read(self.path("stdout")).unwrap()).unwrap_or_default();
        Timing { seconds, megabytes: kibibytes * 1024.0 / 1e6, was_stopped, json }
    }
}

impl Timing {
    pub fn number(&self, pointer: &str) -> f64 {
        self.json.pointer(pointer).and_then(Value::as_f64).expect("reduce failed")
    }

    /// Our own CPU time as a percentage of all.
    pub fn own_share(&self) -> f64 {
        let own = self.number("/usage/own_cpu_seconds");
        100.0 * own / (own + self.number("/usage/oracle_cpu_seconds"))
    }
}

/// The geometric mean and the least of `ratios`.
pub fn digest(ratios: &[f64]) -> String {
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    format!(
        "geometric mean {mean:.2}, least {:.2}",
        ratios.iter().copied().fold(f64::INFINITY, f64::min)
    )
}
