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

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::Duration;

use crate::outside_signal::is_from_outside;
use crate::protocol::{Compile, Refusal, Reply, Stream, Watch};
use crate::worker::{CHILD_TROUBLE, Resident, Supervisor, huge_pages};
use crate::{Ending, Rejection, Run, memory};
use child::Child;
use crash::Symbols;
use job_files::{Job, JobFiles};
use library::Library;
use module::Context;
use notes::{Note, Reached};
use warm::{Need, Warm};

/// Warming something costs as much as making it twice, so it must have been needed this often.
const WORTH_WARMING: u32 = 2;
const TRIAL_RUN_LIMIT: Duration = Duration::from_secs(10);

pub(crate) struct Host {
    library: Library,
    files: JobFiles,
    /// With the number of `needs` that it has been asked to meet.
    resident: Option<(Resident, usize)>,
    context: Context,
    /// Whether the pipeline's `llvm_args`, which are the same for every job, have been parsed.
    has_flags: bool,
    warm: Warm,
    times_needed: HashMap<Need, u32>,
    /// Those worth warming, in order, of which the worker itself has tried the first `warmed`.
    needs: Vec<Need>,
    warmed: usize,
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
        let stays = task.reuses_process && !watch.symbolize && watch.has_memory_to_spare();
        if !stays || !host.is_ready_for(task) {
            host.end_resident();
        }
        if host.resident.is_none() && host.prepare(supervisor, task, stays)? == Ending::Cancelled {
            return Ok(Run::ended(Ending::Cancelled));
        }
        let run = if stays {
            host.run_in_resident(supervisor, (task, &source), watch)?
        } else {
            huge_pages::before_fork(watch);
            let Self { library, files, warm, context, .. } = host;
            files.clear()?;
            let child = Child { library, context: *context, warm, task, notes: &files.notes };
            supervisor.fork(watch, || child.run(&source, &files.output, watch.symbolize))?
        };
        host.conclude(run, task, watch)
    }

    fn is_ready_for(&self, task: &Compile) -> bool {
        self.warm.has_targets() || !task.pipeline.needs_targets()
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
            needs: Vec::new(),
            warmed: 0,
            symbols: Symbols::default(),
        })
    }

    /// Does in the worker what every child would otherwise repeat. Whatever depends on the user's
    /// flags or target gets a trial run in a child first, since LLVM may exit or crash on it.
    fn prepare(
        &mut self,
        supervisor: &mut Supervisor,
        task: &Compile,
        is_for_resident: bool,
    ) -> Result<Ending, Refusal> {
        let Self { library, warm, .. } = self;
        let (pipeline, watch) = (&task.pipeline, trial_watch());
        if pipeline.needs_targets() {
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
        while let Some(need) = self.needs.get(self.warmed).filter(|_| !is_for_resident) {
            let mut meet = || warm.meet(library, need).is_err() || diagnostic::saw_error();
            // A run that is no guess must be the first compile of its process.
            if !matches!(need, Need::FirstCompile(..)) {
                match supervisor.fork(&watch, || meet().into())?.ending {
                    Ending::Exit(0) => _ = meet(),
                    Ending::Cancelled => return Ok(Ending::Cancelled),
                    _ => {}
                }
            }
            self.warmed += 1;
        }
        Ok(Ending::Exit(0))
    }

    /// A resident warms itself, with no trial run: it comes back from a failure.
    fn run_in_resident(
        &mut self,
        supervisor: &mut Supervisor,
        (task, source): (&Compile, &[u8]),
        watch: &Watch,
    ) -> Reply {
        while let Some(need) = self.resident.as_ref().and_then(|(_, met)| self.needs.get(*met)) {
            let run =
                self.ask_resident(supervisor, (&Job::Warm(need.clone()), &[]), &trial_watch())?;
            if run.ending == Ending::Cancelled {
                return Ok(run);
            }
            self.resident.iter_mut().for_each(|(_, met)| *met += 1);
        }
        self.ask_resident(supervisor, (&Job::Compile(Cow::Borrowed(task)), source), watch)
    }

    fn ask_resident(
        &mut self,
        supervisor: &mut Supervisor,
        (job, source): (&Job, &[u8]),
        watch: &Watch,
    ) -> Reply {
        let Self { library, files, warm, context, .. } = self;
        files.clear()?;
        files.put(job, source)?;
        let (api, files) = (library.api, &*files);
        let (resident, met) = match self.resident.take() {
            Some(known) => known,
            None => {
                let arm = || crash::arm(api, &files.notes, false);
                let work = || files.work(library, warm, *context);
                (Resident::start(supervisor, arm, work)?, 0)
            }
        };
        let (reply, resident) = resident.run(supervisor, watch);
        self.resident = resident.map(|it| (it, met));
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
            self.needs.push(need);
        }
    }
}

fn trial_watch() -> Watch {
    let stream = Stream { bound: 4096, log: None };
    Watch {
        cpu_limit: Some(TRIAL_RUN_LIMIT),
        streams: [stream.clone(), stream],
        ..Watch::default()
    }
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
