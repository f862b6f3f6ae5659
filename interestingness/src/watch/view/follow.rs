//! Traces a test, to lead its paths into the copy of the tree, or to log what it runs.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::io;
use std::process::Command;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};

use super::Logging;
use super::calls::Call;
use super::copy::TreeCopy;
use super::log::Logger;
use crate::Ending;
use crate::watch::ptrace::{self, Event};

/// A test that waits for ever uses no CPU time. It hangs if nothing happens for this many limits.
const IDLE_LIMITS: u64 = 3;

/// `first` sets the filter and becomes the test. This process ends as that does.
pub(super) fn run(
    mut first: Command,
    copy: Option<&TreeCopy>,
    logging: Option<&Logging>,
) -> io::Result<Infallible> {
    let mut logger = logging.map(|it| Logger::new(it, copy)).transpose()?;
    ptrace::prepare(&mut first, Vec::new());
    let first = Pid::from_child(&first.spawn()?);
    if let Some(Logging { process_limit, .. }) = logging {
        let (maximum, seconds) = (getrlimit(Resource::Cpu).maximum, process_limit.as_secs() + 1);
        let current = Some(maximum.map_or(seconds, |it| it.min(seconds)));
        rustix::process::prlimit(Some(first), Resource::Cpu, Rlimit { current, maximum })?;
    }
    let (mut threads, mut redirected) = (HashSet::new(), HashMap::<Pid, Call>::new());
    let ending = loop {
        if let Some(Logging { process_limit, .. }) = logging {
            let seconds = process_limit.as_secs().saturating_add(1).saturating_mul(IDLE_LIMITS);
            // SAFETY: the call takes no pointer, and no handler is set for its signal.
            unsafe { libc::alarm(seconds.try_into().unwrap_or(0)) };
        }
        let (thread, event) = ptrace::next_event().ok_or(io::Error::other("the test is lost"))?;
        let (is_new, mut signal) = (threads.insert(thread), 0);
        if let Some(logger) = logger.as_mut().filter(|_| is_new) {
            logger.note_thread(thread);
        }
        match event {
            Event::Ended(ending) => {
                threads.remove(&thread);
                redirected.remove(&thread);
                logger.iter_mut().try_for_each(|it| it.note_end(thread, &ending))?;
                ptrace::reap(thread);
                if thread == first || logger.is_some() && ending == Ending::Signal(libc::SIGXCPU) {
                    break ending;
                }
                continue;
            }
            _ if is_new && thread == first => ptrace::follow_descendants(thread)?,
            Event::Exec { former } => {
                for gone in former.into_iter().chain([thread]) {
                    redirected.remove(&gone);
                }
                if logger.as_mut().map(|it| it.note_exec(thread)).transpose()? == Some(false) {
                    break Ending::Exit(0);
                }
            }
            Event::Calls => {
                if let Some(call) = Call::of(thread) {
                    logger.iter_mut().try_for_each(|it| it.note_call(thread, &call))?;
                    match copy.map(|copy| call.redirect(|path| copy.redirect(path))) {
                        Some(Ok(true)) => drop(redirected.insert(thread, call)),
                        // The call must not reach the tree, unless its thread is dead anyway.
                        Some(Err(error)) if Call::of(thread).is_some() => return Err(error),
                        _ => {}
                    }
                }
            }
            Event::Returns => drop(redirected.remove(&thread).map(|call| call.restore())),
            Event::Forks | Event::Signal(libc::SIGSTOP) => {}
            Event::Signal(sent) => signal = sent,
        }
        match redirected.contains_key(&thread) {
            true => ptrace::resume_until_return(thread),
            false => ptrace::resume(thread, signal),
        }
    };
    logger.map(Logger::finish).transpose()?;
    end_with(&ending)
}

fn end_with(ending: &Ending) -> ! {
    if let Ending::Signal(signal) = *ending {
        let _ = setrlimit(Resource::Core, Rlimit { current: Some(1), maximum: Some(1) });
        // SAFETY: the default action needs no handler, and ends this process.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    crate::worker::exit(ending.shell_status().unwrap_or(1))
}
