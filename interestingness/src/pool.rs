//! The worker processes, one for each caller that is running something.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tempfile::TempDir;

use crate::forked::Unforkable;
use crate::protocol::{
    self, Compile, Fork, Job, Product, Refusal, Reply, Spawn, Stream, Task, Watch,
};
use crate::{
    Cancel, Ending, Error, Options, Pipeline, Result, Run, Sink, Test, Toolchain, full_disk,
    outside_signal, proc, tree,
};

/// How many workers one run may lose before we give up.
const ATTEMPTS: usize = 4;
/// Idle workers that are kept for occasional jobs, such as clean-up passes.
const SPARE_WORKERS: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The resident memory of each run, in bytes.
    pub memory_limit: Option<u64>,
    /// What all runs have together, if `memory_limit` is only a share of it and may grow.
    pub all_memory: Option<u64>,
    /// Leaves core dumps and LLVM's symbolizer as the caller has them.
    pub preserve_debug_environment: bool,
    /// Holds the temporary files, in place of `$TMPDIR`.
    pub work_dir: Option<PathBuf>,
    pub launcher: crate::Launcher,
    /// A program that calls [`crate::serve_if_worker`]; this one if `None`.
    pub worker: Option<PathBuf>,
    /// Cancels every run of the pool.
    pub cancel: Cancel,
}

pub struct Pool {
    // Workers drop before the folder that they use.
    workers: Mutex<Workers>,
    folder: TempDir,
    pub(crate) settings: Settings,
    pub(crate) unforkable: Unforkable,
    pub(crate) compilers: crate::compilers::Compilers,
    pub(crate) allowance: crate::allowance::Allowance,
    /// A bit for each signal that tests send themselves, as under `timeout -s KILL`. Such runs are
    /// not made twice.
    own_signals: AtomicU32,
}

#[derive(Default)]
struct Workers {
    /// The most recently used is last.
    idle: Vec<Worker>,
    busy: usize,
    most_busy: usize,
    /// The CPU time of all runs so far.
    cpu: Duration,
}

struct Worker {
    process: Child,
    socket: Arc<UnixStream>,
    role: Option<Role>,
}

/// What a worker has been made ready for. It cannot be undone, so a worker keeps it for life.
#[derive(Clone, PartialEq)]
enum Role {
    /// A library and the flags that it was given.
    Library(OsString, Vec<String>),
    /// Such a worker does nothing else, as it could not tell its server from a run's orphan.
    Server(Spawn),
}

impl Pool {
    pub fn new(settings: Settings) -> Result<Self> {
        tree::adopt_orphans().map_err(Error::io("become a subreaper"))?;
        let parent = settings.work_dir.clone().unwrap_or_else(std::env::temp_dir);
        let folder = std::fs::create_dir_all(&parent)
            .and_then(|()| parent.canonicalize())
            .and_then(|parent| {
                tempfile::Builder::new().prefix(protocol::FOLDER_PREFIX).tempdir_in(parent)
            })
            .map_err(Error::io(&format!("make a temporary folder in {}", parent.display())))?;
        let pool = Self {
            workers: Mutex::default(),
            folder,
            settings,
            unforkable: Unforkable::default(),
            compilers: Default::default(),
            allowance: Default::default(),
            own_signals: AtomicU32::new(0),
        };
        // From here on there is a worker to remove the folder if we are killed.
        let first = pool.start_worker()?;
        pool.workers().idle.push(first);
        Ok(pool)
    }

    /// A folder that is removed when this process ends, however it ends.
    pub fn temp_dir(&self) -> &Path {
        self.folder.path()
    }

    /// The CPU time of all runs so far: tests, verifiers and conversions.
    pub fn cpu(&self) -> Duration {
        self.workers().cpu
    }

    /// Gives `candidate`, which is IR text, bitcode or MIR, to `test`.
    pub fn run(&self, test: &Test, candidate: &[u8], options: &Options) -> Result<Run> {
        match test {
            Test::Script(script) => self.run_script(script, candidate, options),
            Test::Command(command) => self.run_command(command, candidate, options),
            Test::InProcess(toolchain, pipeline) => {
                let product = options.want_output.then_some(Product::Text);
                self.compile(toolchain, pipeline, product, candidate, options)
            }
        }
    }

    pub(crate) fn compile(
        &self,
        toolchain: &Toolchain,
        pipeline: &Pipeline,
        product: Option<Product>,
        module: &[u8],
        options: &Options,
    ) -> Result<Run> {
        let library = toolchain.library().ok_or_else(|| {
            Error::NoLlvm(format!(
                "{toolchain} has no shared libLLVM of version 13 or later to run in-process; \
                 give an opt or llc command after `--`, or another --llvm"
            ))
        })?;
        let mut env = options.env.clone();
        if options.symbolize {
            let symbolizer = toolchain.tool("llvm-symbolizer");
            env.extend(symbolizer.map(|path| ("LLVM_SYMBOLIZER_PATH".into(), path.into())));
        }
        let task = Task::Compile(Box::new(Compile {
            library: library.into(),
            pipeline: pipeline.clone(),
            flags: options.flags.clone(),
            env,
            verify: !options.skip_verify,
            allow_broken_debug_info: options.allow_broken_debug_info,
            product,
            reuses_process: options.reuses_process,
        }));
        self.compilers.note_file(library);
        let job = Job { task, watch: self.watch(options) };
        self.compilers.vouch(self.submit(&job, module, options.cancel.as_ref()))
    }

    pub(crate) fn watch(&self, options: &Options) -> Watch {
        let stream = |sink: &Sink| match sink {
            Sink::Capture(bound) => Stream { bound: *bound, log: None },
            Sink::File(path) => Stream { bound: Sink::DEFAULT_BOUND, log: Some(path.into()) },
        };
        Watch {
            cpu_limit: options.cpu_limit,
            wall_limit: options.wall_limit,
            memory_limit: self.memory_limit_for(options),
            is_first: options.is_first,
            dump_on_timeout: options.dump_on_timeout,
            symbolize: options.symbolize || self.settings.preserve_debug_environment,
            expires_on_cancel: options.expires_on_cancel,
            observe: options.observe,
            grace: options.grace,
            streams: [stream(&options.stdout), stream(&options.stderr)],
        }
    }

    /// Has a worker on this machine do `job`, and makes sure that the ending is the job's own.
    pub(crate) fn submit(&self, job: &Job, module: &[u8], cancel: Option<&Cancel>) -> Result<Run> {
        let mut run = self.dispatch(job, module, cancel)?;
        // A stray signal does not strike twice. One that does is the kernel's or the test's own.
        if let Some(signal) = outside_signal::that_ended(&run)
            && self.own_signals.load(Relaxed) & 1 << signal == 0
        {
            let before = proc::kills_for_memory();
            run = self.dispatch(job, module, cancel)?;
            let again = outside_signal::that_ended(&run);
            if again == Some(libc::SIGKILL) && proc::kills_for_memory() > before {
                run.ending = Ending::OutOfMemory;
            } else if again == Some(signal) {
                self.own_signals.fetch_or(1 << signal, Relaxed);
            }
        }
        if job.watch.is_first {
            self.note_first(&run);
        }
        if matches!(run.ending, Ending::Exit(1..) | Ending::Signal(_))
            && !matches!(job.task, Task::Compile(_))
            && (full_disk::is_reported_in(&run.stderr) || full_disk::holds(self.temp_dir()))
        {
            return Err(Error::DiskFull(
                self.temp_dir().parent().unwrap_or(self.temp_dir()).into(),
            ));
        }
        Ok(run)
    }

    fn dispatch(&self, job: &Job, module: &[u8], cancel: Option<&Cancel>) -> Result<Run> {
        let tokens = || cancel.into_iter().chain([&self.settings.cancel]);
        let role = match &job.task {
            Task::Spawn(_) => None,
            Task::Fork(fork) => Some(Role::Server(fork.command())),
            Task::Compile(task) => {
                Some(Role::Library(task.library.clone(), task.pipeline.llvm_args.clone()))
            }
        };
        for attempt in 0..ATTEMPTS {
            if tokens().any(Cancel::is_cancelled) {
                return Ok(Run::ended(Ending::Cancelled));
            }
            // What killed one worker may have killed the idle ones too.
            let idle = if attempt == 0 { self.workers().take_idle(role.as_ref()) } else { None };
            let mut worker = idle.map_or_else(|| self.start_worker(), Ok)?;
            worker.role = role.clone().or(worker.role.take());
            self.workers().note_busy();
            let reply = worker.ask(job, module, tokens());
            self.workers().busy -= 1;
            if let Some(reply) = reply.ok().filter(|it| !matches!(it, Err(Refusal::ServerLost))) {
                worker.role.take_if(|_| matches!(reply, Err(Refusal::Unforkable(_))));
                self.workers().cpu += reply.as_ref().map_or(Duration::ZERO, |run| run.cpu);
                let surplus = self.workers().give_back(worker);
                drop(surplus);
                return reply.map_err(|refusal| explain(refusal, &job.task));
            }
            drop(worker);
            tree::kill_orphans();
        }
        Err(Error::WorkerLost)
    }

    fn start_worker(&self) -> Result<Worker> {
        let start = || {
            let (ours, theirs) = UnixStream::pair()?;
            let program = self.settings.worker.as_deref().unwrap_or(Path::new("/proc/self/exe"));
            let process = std::process::Command::new(program)
                // A run inside libLLVM that is killed cannot remove its temporary files.
                .env("TMPDIR", self.temp_dir())
                .arg0("llwhittle")
                .arg(protocol::WORKER_FLAG)
                .arg(self.temp_dir())
                .args(self.settings.preserve_debug_environment.then_some(protocol::KEEP_CORES))
                .stdin(OwnedFd::from(theirs))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                // Ctrl-C goes to our process group, and a worker must live to clean up.
                .process_group(0)
                .spawn()?;
            io::Result::Ok(Worker { process, socket: Arc::new(ours), role: None })
        };
        start().map_err(Error::io("start a worker process"))
    }

    fn workers(&self) -> MutexGuard<'_, Workers> {
        self.workers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // Each takes milliseconds to give back its memory, so they do it side by side.
        self.idle.iter_mut().for_each(|worker| _ = worker.process.kill());
    }
}

impl Workers {
    fn take_idle(&mut self, role: Option<&Role>) -> Option<Worker> {
        let last = |wanted| self.idle.iter().rposition(|worker| worker.role.as_ref() == wanted);
        let at = match role {
            Some(_) => last(role).or_else(|| last(None)),
            // Another kind of run would cost a worker its resident.
            None => last(None),
        };
        Some(self.idle.remove(at?))
    }

    fn note_busy(&mut self) {
        self.busy += 1;
        self.most_busy = self.most_busy.max(self.busy);
    }

    /// Returns a worker to retire. Each caller may take turns with a verifier, a fast test and the
    /// test, and none of them should have to start afresh.
    fn give_back(&mut self, worker: Worker) -> Option<Worker> {
        self.idle.push(worker);
        (self.idle.len() > 3 * self.most_busy + SPARE_WORKERS).then(|| self.idle.remove(0))
    }
}

impl Worker {
    fn has_server(&self) -> bool {
        matches!(self.role, Some(Role::Server(_)))
    }

    fn ask<'a>(
        &self,
        job: &Job,
        module: &[u8],
        tokens: impl Iterator<Item = &'a Cancel>,
    ) -> io::Result<Reply> {
        protocol::send_job(&self.socket, job, module)?;
        let _forwarding: Vec<_> = tokens.map(|token| token.forward_to(&self.socket)).collect();
        protocol::decode(&protocol::receive(&self.socket)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Closing the socket instead would tell it that we are dead and the folder must go.
        let _ = self.process.kill();
        let _ = self.process.wait();
        if self.has_server() {
            tree::kill_orphans();
        }
    }
}

fn explain(refusal: Refusal, task: &Task) -> Error {
    let subject = PathBuf::from(match task {
        Task::Spawn(spawn) | Task::Fork(Fork { spawn, .. }) => {
            spawn.argv.first().cloned().unwrap_or_default()
        }
        Task::Compile(compile) => compile.library.clone(),
    });
    match refusal {
        Refusal::Spawn { errno } => {
            let reason = match errno {
                libc::ENOEXEC => "it is not a program; a script must start with #!/bin/sh".into(),
                libc::ENOENT if subject.is_absolute() && subject.exists() => {
                    "the interpreter on its #! line is missing, or the line ends in CRLF".into()
                }
                _ => return Error::spawn(subject, io::Error::from_raw_os_error(errno)),
            };
            Error::Spawn { program: subject, reason }
        }
        Refusal::Library(reason) => Error::Library { path: subject, reason },
        Refusal::Llvm(message) => Error::Llvm(message),
        Refusal::Unforkable(reason) => Error::Unforkable { program: subject, reason },
        Refusal::ServerLost => Error::WorkerLost,
        Refusal::System(message) => Error::Worker(message),
    }
}
