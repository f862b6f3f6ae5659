//! Learns which opt and llc commands a `--test` script runs, and on what.
//!
//! A script usually pipes the compiler's output into grep, so nothing can be read from it.
//! Instead `$BISECT_FLAGS` names a response file that is a FIFO. A compiler that is given the flags
//! waits on it, before it has read or written anything, while `/proc` is read.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use interestingness::{Command, Invocation, Options, Run, Test, Tool};
use rustix::fs::{CWD, Mode, OFlags};

use super::compile::Step;
use super::executor::Executor;
use crate::parallel::join;
use crate::trouble::{Explain, Result};

const POLL: Duration = Duration::from_millis(10);
/// Lets the other commands of a shell pipeline reach the FIFO too.
const GATHER: Duration = Duration::from_millis(100);

pub fn run_with(executor: &Executor, script: &Test, input: &[u8], flags: &str) -> Result<Run> {
    let env = vec![("BISECT_FLAGS".into(), flags.into())];
    executor.run(script, input, &Options { env, dump_on_timeout: false, ..executor.options() })
}

/// Empty if the script ignores `$BISECT_FLAGS`.
pub fn steps_of(executor: &Executor, script: &Test, input: &[u8]) -> Result<Vec<Step>> {
    let folder = executor.cx.temp_folder()?;
    let fifo = folder.path().canonicalize()?.join("flags");
    rustix::fs::mkfifoat(CWD, &fifo, Mode::RWXU)
        .map_err(std::io::Error::from)
        .context("cannot make a FIFO")?;
    // The script leaves the variable unquoted, and TMPDIR may hold spaces.
    let handle = File::open(folder.path())?;
    let flag = format!("@/proc/{}/fd/{}/flags", std::process::id(), handle.as_raw_fd());

    let (running, ended) = mpsc::channel();
    let (run, caught) = thread::scope(|scope| {
        let catcher = scope.spawn(|| catch_readers(&fifo, &flag, ended));
        let run = run_with(executor, script, input, &flag);
        drop(running);
        (run, join(catcher))
    });
    run?;
    let steps = caught.into_iter().map(|Caught { mut command, input }| {
        command.cwd = command.cwd.filter(|folder| folder.exists());
        Ok(Step { compiler: executor.compiler_of(&command)?, input })
    });
    steps.collect()
}

struct Caught {
    command: Command,
    input: Option<Vec<u8>>,
}

fn catch_readers(fifo: &Path, flag: &str, ended: Receiver<()>) -> Vec<Caught> {
    let (mut caught, mut seen, mut starved) = (Vec::new(), Vec::new(), false);
    while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
        // This succeeds only while there is a reader, which then waits until it is closed.
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let Ok(_writer) = rustix::fs::open(fifo, flags, Mode::empty()) else { continue };
        thread::sleep(GATHER);
        let mut is_head_of_pipeline = true;
        for (id, process) in readers(fifo, flag) {
            if seen.contains(&id) {
                continue;
            }
            seen.push(id);
            let Some((command, file)) = command_of(&process, flag) else { continue };
            let source = file.unwrap_or_else(|| process.join("fd/0"));
            let is_pipe = fs::metadata(&source).is_ok_and(|file| file.file_type().is_fifo());
            let readable = !starved && (is_head_of_pipeline || !is_pipe);
            caught
                .push(Caught { command, input: readable.then(|| fs::read(source).ok()).flatten() });
            // Reading a pipe empties it, so what follows in this run gets the wrong input.
            starved |= is_pipe;
            is_head_of_pipeline = false;
        }
    }
    caught
}

/// The `/proc` folders of the processes that have the FIFO open, oldest first.
fn readers(fifo: &Path, flag: &str) -> BTreeMap<u32, PathBuf> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_reader = |process: &Path| {
        words(&process.join("cmdline")).iter().any(|word| word == flag)
            && entries(&process.join("fd"))
                .any(|fd| fs::read_link(fd.path()).is_ok_and(|to| to == fifo))
    };
    entries(Path::new("/proc"))
        .filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())))
        .filter(|(_, process)| is_reader(process))
        .collect()
}

/// The process's command with `{}` for its input file, and that file.
fn command_of(process: &Path, flag: &str) -> Option<(Command, Option<PathBuf>)> {
    let cwd = fs::read_link(process.join("cwd")).ok()?;
    let mut argv = words(&process.join("cmdline"));
    argv.retain(|word| word != flag);
    let program = fs::read_link(process.join("exe")).ok()?;
    // A multi-call binary picks its tool by the name it was called under.
    if Tool::of(&program).is_some() || Tool::of(argv.first()?.as_ref()).is_none() {
        *argv.first_mut()? = program.into();
    }
    let invocation = Invocation::read(&Command::new(argv).in_dir(&cwd));
    let input = invocation.inputs().find(|it| cwd.join(it).is_file());
    let file = input.map(|it| cwd.join(it));
    let mut command = invocation.with_candidate_for(input.unwrap_or("".as_ref())).command();
    for entry in words(&process.join("environ")) {
        if let Some((key, value)) = entry.to_str().and_then(|entry| entry.split_once('='))
            && (key.starts_with("LD_") || key.ends_with("SAN_OPTIONS"))
            && std::env::var_os(key).is_none_or(|own| own != value)
        {
            command = command.with_env(key, value);
        }
    }
    Some((command, file))
}

fn words(file: &Path) -> Vec<OsString> {
    let bytes = fs::read(file).unwrap_or_default();
    let words = bytes.split(|byte| *byte == 0).filter(|word| !word.is_empty());
    words.map(|word| OsString::from_vec(word.to_vec())).collect()
}
