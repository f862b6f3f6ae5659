//! Watches one run until it ends or passes a limit, and then kills all that is left of it.

use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::capture::Capture;
use super::running::Running;
use super::server::{Link, STOP};
use super::start;
use crate::protocol::{self, Refusal, Reply, Spawn, Watch};
use crate::tree::{self, KILL_PATIENCE, Process, Tree};
use crate::{Ending, Run};

/// The time between two measurements, unless a limit is nearer.
const SAMPLE: Duration = Duration::from_millis(50);
/// `/proc` counts CPU time in steps of 10 ms, so looking much more often learns nothing.
const SHORTEST_SAMPLE: Duration = Duration::from_millis(4);
const OBSERVING_SAMPLE: Duration = Duration::from_millis(1);
const MOST_OBSERVED: usize = 1000;
/// LLVM writes to stderr a word at a time. After a small read we let the pipe fill for this long,
/// rather than wake for each word. The end of the run still wakes us at once.
const BATCH: Duration = Duration::from_millis(2);
const SMALL_READ: usize = 4096;
/// How long a stack dump may take, without and with a symbolizer.
const DUMP_PATIENCE: [Duration; 2] = [Duration::from_millis(700), Duration::from_secs(20)];
/// How long a resident may take to end its run, before it is killed.
const STOP_PATIENCE: Duration = Duration::from_millis(50);
/// How long a compiler may take to reach its input.
const START_PATIENCE: Duration = Duration::from_secs(30);
/// The next run needs the server too, so a cancelled one lets it go on starting for this long.
const START_GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Supervisor<'a> {
    pool: &'a UnixStream,
    child_events: OwnedFd,
    tree: Tree,
    buffer: Vec<u8>,
}

impl<'a> Supervisor<'a> {
    pub fn new(pool: &'a UnixStream) -> io::Result<Self> {
        tree::adopt_orphans()?;
        let child_events = start::child_events()?;
        Ok(Self { pool, child_events, tree: Tree::default(), buffer: vec![0; 1 << 16] })
    }

    pub fn spawn(&mut self, spawn: &Spawn, watch: &Watch) -> Reply {
        self.supervise(
            Running::start(watch, None, |pipes| start::spawn(spawn, pipes, None))?,
            watch,
        )
    }

    /// Runs `work` in a forked child, which exits with the status that it returns.
    pub fn fork(&mut self, watch: &Watch, work: impl FnOnce() -> i32) -> Reply {
        let private = self.private_descriptors();
        let run = Running::start(watch, None, |pipes| start::fork(Some(pipes), &private, work))?;
        self.supervise(run, watch)
    }

    /// What a forked child must close.
    pub(super) fn private_descriptors(&self) -> [BorrowedFd<'_>; 2] {
        [self.pool.as_fd(), self.child_events.as_fd()]
    }

    /// Starts a compiler that may become a fork server, and gives what it printed until then.
    pub(super) fn start_server(
        &mut self,
        socket: OwnedFd,
        watch: &Watch,
        start: impl FnOnce([PipeWriter; 2]) -> Result<Pid, Refusal>,
    ) -> Result<(Run, Option<Link>), Refusal> {
        let mut run = Running::start(watch, None, start)?;
        let link = Link::new(run.first, socket);
        run.server = Some(&link);
        let deadline = run.start + START_PATIENCE;
        self.wait_until(&mut run, deadline, |run| run.cancelled || run.status.is_some());
        let grace = if run.cancelled { START_GRACE } else { Duration::ZERO };
        self.wait_until(&mut run, Instant::now() + grace, |run| run.status.is_some());
        let ending = run.status.clone().unwrap_or(Ending::TimedOut);
        let ending = if run.cancelled { Ending::Cancelled } else { ending };
        // Only a compiler that is ready has a status and its socket both.
        run.server.take_if(|_| run.status.is_none());
        let is_ready = run.server.is_some();
        self.kill_all(&mut run);
        Ok((self.finish(run, ending, Duration::ZERO)?, is_ready.then_some(link)))
    }

    /// Watches a run that `server` forks, or makes itself. Also says whether it can make another.
    pub(super) fn serve(&mut self, server: &Link, watch: &Watch) -> Result<(Run, bool), Refusal> {
        let mut earlier_cpu = Duration::ZERO;
        let mut run = Running::start(watch, Some(server), |pipes| {
            let first;
            (first, earlier_cpu) = server.fork(pipes, watch)?;
            Ok(first)
        })?;
        run.earlier_cpu = earlier_cpu;
        let (ending, wall) = self.see_through(&mut run, watch);
        if run.has_lost_server {
            return Err(Refusal::ServerLost);
        }
        let server_lives = run.server.is_some();
        Ok((self.finish(run, ending, wall)?, server_lives))
    }

    fn supervise(&mut self, mut run: Running, watch: &Watch) -> Reply {
        let (ending, wall) = self.see_through(&mut run, watch);
        self.finish(run, ending, wall)
    }

    /// How the run ended and after how long. Nothing of it is left.
    fn see_through(&mut self, run: &mut Running, watch: &Watch) -> (Ending, Duration) {
        let ending = self.await_ending(run, watch);
        let wall = run.start.elapsed();
        if watch.dump_on_timeout && matches!(ending, Ending::TimedOut | Ending::OutOfMemory) {
            self.provoke_dump(run, watch.symbolize);
        }
        if let Some(grace) = watch.grace.filter(|_| run.status.is_none()) {
            let _ = kill_process(run.first, Signal::TERM);
            self.wait_until(run, Instant::now() + grace, |run| run.status.is_some());
        }
        self.kill_all(run);
        (ending, wall)
    }

    fn finish(&mut self, run: Running, ending: Ending, wall: Duration) -> Reply {
        let cpu = run.cpu_with(&[]);
        let [stdout, stderr] = run.captures.map(|mut capture| {
            // A process that we may not kill could write for ever.
            let _ = (0..32).find(|_| capture.read(&mut self.buffer) == 0);
            capture.finish()
        });
        let ((stdout, cut_stdout), (stderr, cut_stderr)) = (stdout?, stderr?);
        Ok(Run {
            ending,
            cpu,
            wall,
            stdout,
            stderr,
            truncated: cut_stdout || cut_stderr,
            output: None,
            observed: run.observed,
            peak_memory: run.peak_memory,
        })
    }

    fn await_ending(&mut self, run: &mut Running, watch: &Watch) -> Ending {
        let (mut cpu, mut queued) = (Duration::ZERO, Duration::ZERO);
        loop {
            let elapsed = run.start.elapsed();
            let left = [(watch.cpu_limit, cpu), (watch.wall_limit, elapsed.saturating_sub(queued))]
                .into_iter()
                .filter_map(|(limit, used)| Some(limit?.saturating_sub(used)));
            let mut pause = left.fold(SAMPLE, Duration::min).max(SHORTEST_SAMPLE);
            if watch.observe {
                pause = pause.min(OBSERVING_SAMPLE.max(elapsed / 200));
            }
            let deadline = Instant::now() + pause;
            self.wait_until(run, deadline, |run| run.cancelled || run.status.is_some());
            if let Some(status) = &run.status {
                return status.clone();
            } else if run.cancelled && watch.expires_on_cancel {
                run.cancelled = false;
                return Ending::TimedOut;
            } else if run.cancelled {
                return Ending::Cancelled;
            }

            let processes = self.processes(run);
            if watch.observe {
                for seen in processes.iter().filter_map(Process::observe) {
                    if run.observed.len() < MOST_OBSERVED && !run.observed.contains(&seen) {
                        run.observed.push(seen);
                    }
                }
            }
            let resident: u64 = processes.iter().map(|process| process.resident_bytes).sum();
            run.peak_memory = run.peak_memory.max(resident);
            if watch.memory_limit.is_some_and(|limit| resident > limit) {
                return Ending::OutOfMemory;
            }
            cpu = run.cpu_with(&processes);
            let is_late = |queued| {
                let elapsed = run.start.elapsed();
                watch.wall_limit.is_some_and(|limit| elapsed.saturating_sub(queued) >= limit)
            };
            if is_late(queued) {
                queued = processes.iter().filter_map(Process::time_queued).fold(queued, Ord::max);
            }
            if is_late(queued) || watch.cpu_limit.is_some_and(|limit| cpu >= limit) {
                return Ending::TimedOut;
            }
        }
    }

    fn processes(&mut self, run: &Running) -> Vec<Process> {
        let mut processes = self.tree.descendants();
        let server = run.server.map(|server| server.pid).filter(|pid| *pid != run.first);
        processes.retain(|process| Some(process.pid) != server);
        processes
    }

    /// On SIGABRT LLVM prints the running pass and a backtrace. Up to 20 it then carries on.
    fn provoke_dump(&mut self, run: &mut Running, symbolize: bool) {
        let mut busy = self.processes(run);
        busy.retain(|process| process.is_running && process.signal(Signal::ABORT));
        if !busy.is_empty() {
            let deadline = Instant::now() + DUMP_PATIENCE[usize::from(symbolize)];
            self.wait_until(run, deadline, |run| {
                let is_complete = |capture: &Capture| capture.ends_near(b"__libc_start_main");
                run.cancelled || run.status.is_some() || run.captures.iter().any(is_complete)
            });
        }
    }

    fn kill_all(&mut self, run: &mut Running) {
        let start = Instant::now();
        if run.status.is_none() && run.server.is_some() && kill_process(run.first, STOP).is_ok() {
            self.wait_until(run, start + STOP_PATIENCE, |run| run.status.is_some());
        }
        if run.status.is_none() {
            run.is_killed = true;
            // The usual run is one process group, and dies of this without a search.
            let _ = kill_process_group(run.first, Signal::KILL);
            let _ = kill_process(run.first, Signal::KILL);
            self.wait_until(run, start + KILL_PATIENCE, |run| run.status.is_some());
        }
        // A server that does not report the death is of no more use.
        run.server.take_if(|_| run.has_children);
        while run.has_children && start.elapsed() < KILL_PATIENCE {
            let mut left = self.tree.descendants();
            left.retain(|process| process.signal(Signal::KILL));
            self.wait_until(run, Instant::now() + SHORTEST_SAMPLE, |run| !run.has_children);
            if left.is_empty() && start.elapsed() > SAMPLE {
                break;
            }
        }
    }

    /// Handles output, deaths and cancellation until `is_done` or the deadline.
    fn wait_until(&mut self, run: &mut Running, deadline: Instant, is_done: fn(&Running) -> bool) {
        loop {
            let now = Instant::now();
            if is_done(run) || now >= deadline {
                return;
            }
            let is_batching = now < run.batch_until;
            let wake = if is_batching { deadline.min(run.batch_until) } else { deadline };
            let pipes = run.captures.iter().flat_map(|capture| &capture.pipe).map(AsFd::as_fd);
            let mut fds: Vec<_> = [self.child_events.as_fd()]
                .into_iter()
                .chain(run.server.map(AsFd::as_fd))
                .chain((!run.cancelled).then(|| self.pool.as_fd()))
                .chain(pipes.filter(|_| !is_batching))
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
                .collect();
            let _ = poll(&mut fds, Timespec::try_from(wake - now).ok().as_ref());
            let is_ready = |at: usize| !fds[at].revents().is_empty();
            let (has_death, has_report) = (is_ready(0), run.server.is_some() && is_ready(1));
            let has_cancel = !run.cancelled && is_ready(1 + usize::from(run.server.is_some()));
            if has_cancel {
                // The end of the socket cancels as well, and the main loop will meet it again.
                let _ = protocol::receive(self.pool);
                run.cancelled = true;
            }
            // A server reports before it dies, and `poll` looked at the deaths first.
            if has_report {
                run.read_report();
            }
            if has_death {
                let _ = rustix::io::read(&self.child_events, &mut self.buffer[..]);
                run.reap();
            }
            if !is_batching {
                let read: usize = run.captures.iter_mut().map(|c| c.read(&mut self.buffer)).sum();
                if (1..SMALL_READ).contains(&read) {
                    run.batch_until = Instant::now() + BATCH;
                }
            }
        }
    }
}
