//! The user's libLLVM inside a worker: loaded and warmed once, then forked for each candidate.

mod api;
mod child;
mod crash;
mod diagnostic;
mod job_files;
mod library;
mod module;
mod notes;
mod warm;

use std::collections::HashMap;
use std::time::Duration;

use crate::outside_signal::is_from_outside;
use crate::protocol::{Compile, Refusal, Reply, Stream, Watch};
use crate::worker::{CHILD_TROUBLE, Resident, Supervisor, huge_pages};
use crate::{Ending, Rejection, Run, memory};
use child::Child;
use crash::Symbols;
use job_files::{ChildState, JobFiles};
use library::Library;
use module::Context;
use notes::{Note, Reached};
use warm::{Need, Warm};

/// Warming something costs as much as making it twice, so it must have been needed this often.
const WORTH_WARMING: u32 = 2;
/// A larger module takes longer to free than a new child takes to start.
const LARGEST_FOR_RESIDENT: usize = 256 << 10;
const TRIAL_RUN_LIMIT: Duration = Duration::from_secs(10);

pub(crate) struct Host {
    library: Library,
    files: JobFiles,
    resident: Option<Resident>,
    context: Context,
    /// Whether the pipeline's `llvm_args`, which are the same for every job, have been parsed.
    has_flags: bool,
    warm: Warm,
    times_needed: HashMap<Need, u32>,
    to_warm: Vec<Need>,
    symbols: Symbols,
}

impl Host {
    /// Does `task`, loading its library into `slot` if this is the worker's first.
    pub fn serve(
        slot: &mut Option<Self>,
        supervisor: &mut Supervisor,
        task: &Compile,
        mut source: Vec<u8>,
        watch: &Watch,
    ) -> Reply {
        let host = match slot {
            Some(host) => host,
            None => slot.insert(Self::load(task)?),
        };
        source.push(0);
        let stays = may_stay(task, &source, watch);
        if let Some(resident) = host.resident.take().filter(|_| stays) {
            match host.run_in(resident, supervisor, (task, &source), watch) {
                // It died of freeing the last candidate.
                Err(Refusal::ServerLost) => {}
                run => return host.conclude(run?, task, watch),
            }
        }
        if host.prepare(supervisor, task)? == Ending::Cancelled {
            return Ok(Run::ended(Ending::Cancelled));
        }
        huge_pages::before_fork(watch);
        let Self { library, files, warm, context, .. } = host;
        let (context, mut spent) = (*context, None);
        let run = if stays {
            let resident =
                Resident::start(supervisor, ChildState { files, library, warm, context, spent })?;
            host.run_in(resident, supervisor, (task, &source), watch)?
        } else {
            files.clear()?;
            let child =
                Child { library, context, warm, task, notes: &files.notes, spent: &mut spent };
            supervisor.fork(watch, || child.run(&source, &files.output, watch.symbolize))?
        };
        host.conclude(run, task, watch)
    }

    /// Makes way for a run of another kind.
    pub fn end_resident(&mut self) {
        self.resident = None;
    }

    fn load(task: &Compile) -> Result<Self, Refusal> {
        let library = Library::load(&task.library)?;
        crash::load_unwinder();
        Ok(Self {
            context: Context::new(library.api, diagnostic::print),
            library,
            files: JobFiles::new()?,
            resident: None,
            has_flags: task.pipeline.llvm_args.is_empty(),
            warm: Warm::default(),
            times_needed: HashMap::new(),
            to_warm: Vec::new(),
            symbols: Symbols::default(),
        })
    }

    /// Does in the worker what every child would otherwise repeat. Whatever depends on the user's
    /// flags or target gets a trial run in a child first, since LLVM may exit or crash on it.
    fn prepare(&mut self, supervisor: &mut Supervisor, task: &Compile) -> Result<Ending, Refusal> {
        let Self { library, warm, .. } = self;
        let stream = Stream { bound: 4096, log: None };
        let streams = [stream.clone(), stream];
        let watch = Watch { cpu_limit: Some(TRIAL_RUN_LIMIT), streams, ..Watch::default() };
        let pipeline = &task.pipeline;
        if pipeline.passes.is_some() || pipeline.codegen.is_some() {
            warm.register_targets(library);
        }
        if !self.has_flags {
            // `--help` and `--version` exit with 0, so success needs a status of its own.
            const PARSED: i32 = 100;
            let trial_run = supervisor.fork(&watch, || {
                library.parse_flags(&pipeline.llvm_args);
                PARSED
            })?;
            match trial_run.ending {
                Ending::Exit(PARSED) => library.parse_flags(&pipeline.llvm_args),
                Ending::Cancelled => return Ok(Ending::Cancelled),
                Ending::Signal(signal) if is_from_outside(signal) => {
                    return Err(Refusal::ServerLost);
                }
                _ => return Err(refusal(&trial_run)),
            }
            self.has_flags = true;
        }
        while let Some(need) = self.to_warm.first() {
            let mut meet = || warm.meet(library, need).is_err() || diagnostic::saw_error();
            match supervisor.fork(&watch, || meet().into())?.ending {
                Ending::Exit(0) => _ = meet(),
                Ending::Cancelled => return Ok(Ending::Cancelled),
                _ => {}
            }
            self.to_warm.remove(0);
        }
        Ok(Ending::Exit(0))
    }

    fn run_in(
        &mut self,
        resident: Resident,
        supervisor: &mut Supervisor,
        (task, source): (&Compile, &[u8]),
        watch: &Watch,
    ) -> Reply {
        self.files.clear()?;
        self.files.put(task, source)?;
        let reply;
        (reply, self.resident) = resident.run(supervisor, watch);
        reply
    }

    /// Adds to a run what its child has left in the job files.
    fn conclude(&mut self, mut run: Run, task: &Compile, watch: &Watch) -> Reply {
        let mut stage = Reached::Setup;
        for note in notes::decode(&memory::contents(&self.files.notes)?) {
            match note {
                Note::Reached(reached) => stage = reached,
                Note::Needed(need) => self.count(need),
                Note::Frames(frames) => run.stderr.extend(self.symbols.backtrace(frames).bytes()),
            }
        }
        if watch.symbolize {
            run.stderr = crash::without_own_frames(&run.stderr);
        }
        match (&run.ending, stage) {
            // LLVM never does this to itself, at any stage.
            (Ending::Signal(signal), _) if is_from_outside(*signal) => {}
            (ending, _) if is_own_trouble(ending) => return Err(refusal(&run)),
            (Ending::Exit(_) | Ending::Signal(_), Reached::Setup) => return Err(refusal(&run)),
            (Ending::Exit(_) | Ending::Signal(_), Reached::Reading) => {
                run.ending = Ending::Invalid(Rejection::by_reader(&run.stderr));
            }
            (Ending::Exit(0), _) => {
                run.output =
                    task.product.map(|_| memory::contents(&self.files.output)).transpose()?;
                memory::empty(&self.files.output)?;
            }
            _ => {}
        }
        Ok(run)
    }

    fn count(&mut self, need: Need) {
        let times = self.times_needed.entry(need.clone()).or_default();
        *times = times.saturating_add(1);
        if *times == WORTH_WARMING {
            self.to_warm.push(need);
        }
    }
}

/// Flags and variables cannot be taken back, and the targets are registered only for passes.
fn may_stay(task: &Compile, source: &[u8], watch: &Watch) -> bool {
    task.reuses_process
        && task.flags.is_empty()
        && task.env.is_empty()
        && !task.pipeline.llvm_args.iter().any(|flag| may_count(flag))
        && (task.pipeline.passes.is_some() || task.pipeline.codegen.is_some())
        && source.len() <= LARGEST_FOR_RESIDENT
        && !watch.symbolize
        && watch.has_memory_to_spare()
}

/// LLVM compares flags such as `-opt-bisect-limit=9` with counters that it never resets.
fn may_count(flag: &str) -> bool {
    let value = flag.split_once('=').map_or(flag, |(_, value)| value);
    flag.contains("counter") || value.trim_start_matches('-').starts_with(char::is_numeric)
}

/// The only files that a child writes are ours, and `ulimit -f` applies to them too.
fn is_own_trouble(ending: &Ending) -> bool {
    matches!(ending, Ending::Exit(CHILD_TROUBLE) | Ending::Signal(libc::SIGXFSZ))
}

fn refusal(run: &Run) -> Refusal {
    if is_own_trouble(&run.ending) {
        let cause = format!("its child ended with {}\n{}", run.ending, run.excerpt());
        return Refusal::System(cause.trim_end().to_owned());
    }
    let said = String::from_utf8_lossy(&run.stderr).replace("  Try: 'LLVM --help'", "");
    let said =
        if said.trim().is_empty() { "libLLVM stopped before it read the module" } else { &said };
    Refusal::Llvm(said.trim().to_owned())
}
