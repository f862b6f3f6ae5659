//! Joins the search in `reducers` to a bug's judge, and saves what it finds.

pub mod delta_passes;
pub mod documents;
mod output;
mod rewriter;
pub mod selection;
mod settings;

use std::path::Path;
use std::time::{Duration, Instant};

use interestingness::{Format, Test, Toolchain};
use ir::{Bytes, Module};
use reducers::{Agenda, Counts, Document, Outcome, Proof, Reducer, Rewriter};

use crate::case::{Bug, Context, Established, Plan, SearchOptions, Searched, Subject, Token};
use crate::trouble::{Result, Trouble};
use output::Output;
pub use output::describe;
use rewriter::Cleaner;
pub use settings::{Destination, Settings};

/// Unless the test itself takes longer.
const SAVE_WITHIN: Duration = Duration::from_secs(1);

pub struct Reduction {
    pub before: Counts,
    pub after: Counts,
    pub searched: Searched,
}

/// One reduction.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub bug: &'a dyn Bug,
    pub destination: &'a Destination,
    pub settings: &'a Settings,
    pub cx: &'a Context,
}

/// Shrinks the bug's input, writing `output` at each confirmed gain and at the end.
pub fn reduce_to_file(
    bug: &dyn Bug,
    output: &Path,
    settings: &Settings,
    cx: &Context,
) -> Result<Reduction> {
    let job = Job { bug, destination: &Destination::File(output.to_owned()), settings, cx };
    job.run(None)?.map_err(|no_bug| Trouble::Unable(no_bug.reason().into()))
}

impl Job<'_> {
    /// `module` is the bug's input, if that has been read already.
    pub fn run(self, module: Option<Module>) -> Established<Reduction> {
        let (Self { bug, settings, cx, .. }, case) = (self, &self.bug.subject().case);
        let deadline = settings.deadline.or(cx.max_time.map(|time| Instant::now() + time));
        let jobs = cx.pool.fitting(cx.jobs);
        if jobs < cx.jobs {
            cx.note(format_args!("memory holds only {jobs} of these runs at once"));
        }
        let (proved, threads) = (established!(bug.proved()), &cx.threads(jobs)?);
        let Settings { repeat, tests_bitcode, .. } = *settings;
        let options = SearchOptions {
            cx,
            threads,
            repeat,
            tests_bitcode,
            beside: self.destination.replaceable().filter(|_| !settings.drops_other_failures),
            deadline,
            is_open: settings.resume_from.is_none() && settings.selection.is_all(),
        };
        let (mut module, mut sizes) = (module, Default::default());
        let searcher = &mut |plan: Plan| {
            let run = Planned { job: self, plan: &plan, threads, deadline };
            let outcome;
            (outcome, sizes) = run.run(module.take())?;
            Ok(outcome)
        };
        let mut searched =
            established!(proved.as_deref().unwrap_or(bug).search(&options, searcher));
        searched.tests += bug.subject().first.count;
        if searched.outcome.text.trim_ascii().is_empty() {
            cx.warn(match case.test {
                Test::Script(_) => {
                    "the test finds an empty module interesting, so it may accept anything"
                }
                _ => "an empty module fails in the same way, so look at the flags and the target",
            });
        }
        let [before, after] = sizes;
        Ok(Ok(Reduction { before, after, searched }))
    }

    fn read_mir(self, text: Bytes) -> Result<ir::mir::File> {
        let Subject { case, limits, .. } = self.bug.subject();
        let mut file = case.input.parsed(ir::mir::File::read(text))?;
        file.is_target_given = limits.mir_flags.iter().any(|it| it.starts_with("-mtriple="));
        Ok(file)
    }

    fn in_compilers_dialect(self, mut module: Module) -> Module {
        let Subject { case, first, limits, .. } = self.bug.subject();
        // An LLVM that merely accepts the input says nothing of what a script's compiler reads.
        let is_the_compiler = first.observed.is_some() || !case.test.is_script() && limits.verify;
        if let Some(major) = self
            .bug
            .subject()
            .oldest_reader()
            .and_then(Toolchain::major)
            .filter(|_| is_the_compiler)
        {
            module.dialect = module.dialect.read_by(major);
        }
        module
    }
}

/// A job, once the bug has said how to search.
struct Planned<'a> {
    job: Job<'a>,
    plan: &'a Plan<'a>,
    threads: &'a rayon::ThreadPool,
    deadline: Option<Instant>,
}

impl Planned<'_> {
    /// Also gives the sizes before and after.
    fn search<D: Document>(
        &self,
        input: Option<D>,
        added: &'static [Reducer<D>],
        read: impl Fn(Bytes) -> Result<D> + Sync,
    ) -> Result<(Outcome, [Counts; 2])> {
        let Self { plan, threads, job: Job { bug, destination, settings, cx }, .. } = *self;
        let Subject { case, first, .. } = bug.subject();
        let read = |module: &Bytes| threads.install(|| read(cx.as_text(case, module)?));
        let mut input = input.map_or_else(|| read(&case.input.bytes), Ok)?;
        let before = Counts { bytes: case.input.bytes.len(), ..threads.install(|| input.counts()) };
        let holds = |text: &[u8]| {
            plan.judge
                .confirm(text, Proof::Step, &Token::default())
                .map(|it| it.answer.is_interesting())
        };
        if let Some(earlier) = &settings.resume_from {
            let earlier = cx.as_text(case, earlier)?;
            let earlier =
                bug.conversion().map_or(Ok(earlier.clone()), |it| it.editable(&earlier))?;
            ensure!(holds(&earlier)?, "cannot resume: {destination} does not show this failure");
            input = read(&earlier)?;
        } else if let Some(start) = &plan.start {
            input = read(start)?;
        } else if case.input.format == Format::Bitcode {
            let advice = "name the LLVM that wrote it with --llvm";
            ensure!(
                holds(&input.print())?,
                "the failure goes away once the bitcode is read and written again; {advice}"
            );
        }

        let mut reducers = settings.selection.reducers(added)?;
        reducers.retain(|reducer| !plan.left_out.contains(&reducer.name));
        let place = |name| reducers.iter().position(|reducer| reducer.name == name);
        if let Some((from, to)) =
            plan.waits_for.and_then(|(late, early)| place(late).zip(place(early)))
        {
            reducers[from..=to].rotate_left(1);
        }
        let (cleaner, jobs) =
            (Cleaner::new(bug.subject(), plan, cx), threads.current_num_threads());
        // A guess on source skips the headers, and is too cheap to share the cores with the test.
        let runs_between_saves = if case.input.format.is_source() { 5 } else { 1 };
        let agenda = Agenda {
            reducers,
            jobs,
            rewrites: match bug.conversion() {
                Some(tool) => tool.pipelines()?,
                None => cleaner.pipelines(settings.ir_passes.as_deref())?,
            },
            deadline: self.deadline,
            most_sweeps: settings.most_sweeps,
            save_within: (jobs > 1).then(|| SAVE_WITHIN.max(first.run.wall * runs_between_saves)),
            function: plan.function.clone().map(String::into_bytes),
            reads_text: plan.reads_text,
            is_script: case.test.is_script(),
        };
        let mut output = Output::new(self.job, plan.tests, before);
        let rewriter = bug.conversion().map_or(&cleaner as &dyn Rewriter, |tool| tool);
        let outcome = reducers::reduce(input, &agenda, plan.judge, rewriter, &mut output, threads);
        let (bytes, outcome) = (output.finish()?.len(), outcome?);
        cleaner.finish()?;
        let after = Counts { bytes, ..outcome.counts };
        Ok((outcome, [before, after]))
    }
}
