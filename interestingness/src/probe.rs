//! Asks a program a quick question, such as its version, where there is no worker to do so.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, getpid};
use wait_timeout::ChildExt;

use crate::{Error, Result, memory, tree};

/// Enough for a debug build of LLVM to load over a network and print its version.
pub const PROBE_PATIENCE: Duration = Duration::from_secs(15);

/// Runs `command` with no input, and kills it and all that it started at its end or at `limit`.
pub fn probe(command: &mut Command, limit: Duration) -> Result<Output> {
    let program = command.get_program().to_owned().into();
    match output_within(command, limit) {
        Ok(Some(output)) => Ok(output),
        Ok(None) => Err(Error::NoAnswer { program, limit }),
        Err(error) => Err(Error::spawn(program, error)),
    }
}

fn output_within(command: &mut Command, limit: Duration) -> io::Result<Option<Output>> {
    // The handler that `wait_timeout` installs reaps only the children that it is asked about, so
    // workers and orphans stay ours. But it calls the handler before it, even if that is `SIG_IGN`.
    tree::adopt_orphans()?;
    // Nobody reads while we wait, so a pipe would fill.
    let (stdout, stderr) = (memory::file()?, memory::file()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let us = getpid();
    // SAFETY: the closure only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(move || tree::die_with(us)) };
    let mut child = command.process_group(0).spawn()?;
    let status = child.wait_timeout(limit);
    tree::kill_family(Pid::from_child(&child), !matches!(status, Ok(Some(_))));
    let (stdout, stderr) = (memory::contents(&stdout)?, memory::contents(&stderr)?);
    Ok(status?.map(|status| Output { status, stdout, stderr }))
}
