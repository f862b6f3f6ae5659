//! Finds the clang job that fails, and the half of LLVM that it fails in.

pub mod crash_script;
mod front_end;
mod translate;
mod units;

use std::path::{Path, PathBuf};

use interestingness::{
    Failure, Invocation, Kind, Options, Run, Sink, Test, Tool, Toolchain, Validity,
};

use super::alike::{Candidate, OnIr, Symptoms, found, portable};
use super::build;
use super::runs::{doubt_diagnostic, recompiled, refuse_diagnostic};
use crate::case::{Capture, Context, Established, Found, Frontend, NoBug, Recompiled, Translation};
use crate::files::read;
use crate::report::{Origin, Phase};
use crate::trouble::Result;

const LONGEST_LISTING: usize = 64 << 20;

pub struct Clang;

impl Frontend for Clang {
    fn recognises(&self, command: &Invocation) -> bool {
        // Any other program might take -### for a file, and do what it was going to do.
        let may_be = || ["cc", "++"].iter().any(|it| command.plain_name().ends_with(it));
        command.tool.map_or_else(may_be, |tool| matches!(tool, Tool::Clang | Tool::Cc1))
    }

    fn failing_case(&self, command: &Invocation, capture: &Capture) -> Established<Found> {
        in_command(capture, command)
    }

    fn translate(
        &self,
        command: &Invocation,
        has_lines: bool,
        cx: &Context,
    ) -> Result<Translation> {
        translate::translate(cx, &cx.located(command)?, has_lines)
    }

    fn recompile(&self, clang: &Invocation, cx: &Context) -> Result<Recompiled> {
        let listed = clang.tool.map(|_| list_jobs(cx, clang)).transpose()?;
        let Some(Ok((jobs, _))) = listed else { return Ok(Recompiled::Unknown) };
        Ok(recompiled(
            first_failing(cx, &jobs)?.map(|it| it.map(|(_, run, failure)| (run, failure))),
        ))
    }
}

fn in_command(capture: &Capture, clang: &Invocation) -> Established<Found> {
    let found = capture.cx.located(clang)?;
    let (jobs, has_others) = established!(list_jobs(capture.cx, &found));
    let goes_on = has_others && !capture.is_watching;
    // Watching runs each job once more.
    let attempts = capture.cx.request.attempts.saturating_sub(usize::from(goes_on));
    match established!(in_jobs(capture, clang, &jobs, attempts)) {
        Some(found) => Ok(Ok(found)),
        None if goes_on => {
            capture.cx.note("no compile job fails, so the whole command is watched");
            let names_file = |name: &str| name.starts_with("Wp,-M") || name.contains(",-Map");
            let whole = found.without(&["o", "save-temps", "MD", "MMD", "MF", "MJ", "MT", "MQ"]);
            let mut whole = whole.retaining(|name| !names_file(name));
            // Several objects cannot have one name.
            if !whole.has("c") || whole.inputs().count() == 1 {
                whole =
                    whole.and(["-o".as_ref(), capture.cx.new_folder()?.join("out").as_os_str()]);
            }
            build::watch(capture, &whole.command(), Some(clang))
        }
        None => answer!(DoesNotFail, "no compile job of this command fails"),
    }
}

/// `driver` is the command as the user knows it. `None` if no job fails.
fn in_jobs(
    capture: &Capture,
    driver: &Invocation,
    jobs: &[Invocation],
    attempts: usize,
) -> Established<Option<Found>> {
    let mut attempts = (0..attempts.max(1)).map(|_| first_failing(capture.cx, jobs));
    let failing = match attempts.find(|it| !matches!(it, Ok(Ok(None)))) {
        Some(failing) => established!(failing),
        None => {
            let mut broken = jobs.iter().map(|job| front_end::with_broken_ir(capture.cx, job));
            broken.find_map(Result::transpose).transpose()?
        }
    };
    let Some((job, mut run, failure)) = failing else { return Ok(Ok(None)) };
    let compiler = capture.cx.first_line(&job.asking("--version"))?;
    let target = (jobs.len() > 1 || job.has("aux-triple")).then(|| job.job_target());
    let (phase, mut bug) = Split::new(capture, &job).reproduce(&failure)?;
    if phase == Phase::FrontEnd {
        established!(refuse_diagnostic(&failure, &run));
        let is_known = failure.front_end.is_some() || failure.is_runaway();
        let broken = if is_known { None } else { front_end::with_broken_ir(capture.cx, &job)? };
        bug = established!(front_end::on_source(capture, broken.as_ref().map_or(&job, |it| &it.0)))
            .ok_or(None);
        if bug.is_err() && failure.kind == Kind::Crash {
            run = capture.cx.exec(&job.command(), &capture.cx.patient_options())?;
        }
    }
    established!(doubt_diagnostic(&failure, &run, capture.cx));
    let source = job.value("main-file-name").map(str::to_owned);
    let origin = Origin {
        compiler,
        command: driver.lossy_words(),
        source,
        target,
        phase,
        failure: failure.summary(),
    };
    Ok(Ok(Some(found(bug, (failure, run), origin, driver))))
}

/// Also says whether the driver runs anything else, such as a linker.
fn list_jobs(cx: &Context, driver: &Invocation) -> Established<(Vec<Invocation>, bool)> {
    if driver.tool == Some(Tool::Cc1) {
        return Ok(Ok((vec![driver.clone()], false)));
    }
    // That flag would split each job in three, and write into the caller's folder.
    let listing = driver.without(&["save-temps"]).and(["-###"]).command();
    let options = Options { stderr: Sink::Capture(LONGEST_LISTING), ..cx.patient_options() };
    let run = cx.exec(&listing, &options)?;
    let printed = run.printed();
    if let Some(error) = printed.lines().find(|it| !it.starts_with(' ') && it.contains(": error: "))
    {
        return Ok(Err(NoBug::refused_command(&format!("  {error}"))));
    }
    let mut jobs = Invocation::cc1_jobs_in_bytes(&run.stderr);
    let commands = printed.lines().filter(|line| line.starts_with(" \"")).count();
    if commands == 0 && printed.contains("input unused") {
        answer!(Refused, "clang takes none of its inputs for a source, so it compiles nothing");
    }
    let has_others = jobs.is_empty() || commands > jobs.len();
    for job in &mut jobs {
        (job.start.cwd, job.start.env) = (listing.cwd.clone(), listing.env.clone());
    }
    Ok(Ok((jobs, has_others)))
}

/// Runs the jobs in turn. Each writes a temporary file, which later ones read in place of its own.
fn first_failing(
    cx: &Context,
    jobs: &[Invocation],
) -> Established<Option<(Invocation, Run, Failure)>> {
    let (mut moved, folder) = (Vec::<(PathBuf, PathBuf)>::new(), cx.new_folder()?);
    for (number, original) in jobs.iter().enumerate() {
        let mut job = original.clone();
        for argument in &mut job.arguments {
            if let Some((_, path)) =
                moved.iter().find(|(old, _)| argument.value() == Some(old.as_os_str()))
            {
                argument.set_value(path);
            }
        }
        let output = folder.join(format!("job-{number}"));
        let job = job.writing(&output);
        cx.note(format_args!("compiling for {}", job.job_target()));
        let run = cx.exec(&job.command(), &cx.options())?;
        if let Some(failure) = established!(cx.failure_of(&run)) {
            return Ok(Ok(Some((job, run, failure))));
        }
        moved.extend(original.output().map(|old| (old.to_owned(), output)));
    }
    Ok(Ok(None))
}

/// The job, taken one phase at a time.
struct Split<'a> {
    capture: &'a Capture<'a>,
    job: &'a Invocation,
    toolchain: Option<Toolchain>,
}

impl<'a> Split<'a> {
    fn new(capture: &'a Capture, job: &'a Invocation) -> Self {
        let toolchain = capture.cx.llvm.clone().or_else(|| Toolchain::of_program(job.program()));
        Self { capture, job, toolchain }
    }

    fn reproduce(&self, failure: &Failure) -> Result<(Phase, OnIr)> {
        let Self { capture, job, toolchain } = self;
        let front_end = job.and(["-disable-llvm-passes"]);
        let initial = match job.makes_code() && failure.front_end.is_none() {
            true => self.valid_ir(&front_end, &capture.cx.patient_options())?,
            false => None,
        };
        let Some(initial) = initial else { return Ok((Phase::FrontEnd, Err(None))) };
        let optimised = self.valid_ir(job, &capture.cx.options())?;

        let verify = || {
            let at_end = job.without(&["disable-llvm-verifier"]);
            // A later pass may crash on broken IR before the last verifier sees it. Older
            // releases cannot verify after each pass.
            let broken = |job: &Invocation| -> Result<_> {
                let run = capture.cx.exec(&job.command(), &capture.cx.options())?;
                Ok(Failure::of(&run).filter(|failure| failure.kind == Kind::BrokenIr))
            };
            broken(&at_end)?
                .map_or_else(|| broken(&at_end.and(["-llvm-verify-each"])), |it| Ok(Some(it)))
        };
        let symptoms = Symptoms::new(failure, &verify);
        let first = |candidates: Vec<Candidate>| {
            symptoms.first_alike(candidates, toolchain.as_ref(), capture)
        };
        let by_tool =
            |flags: &Invocation, module| Candidate::of(flags, job, toolchain.as_ref()?, module);
        // Under -Werror, a triple that the reduction has shortened would be an error of its own.
        let by_clang = |job: &Invocation, module| Candidate {
            test: Test::Command(
                portable(&job.and(["-Wno-override-module"]).reading_ir(), job).command(),
            ),
            module,
        };
        let in_optimiser = || {
            let pipelines = [Some(job.usual_pipeline()), exact_pipeline(capture.cx, job)?];
            let opt = |passes: &String| by_tool(&job.job_as_opt(passes), &initial[..]);
            first(pipelines.iter().flatten().filter_map(opt).collect())
        };

        let mut phase = if optimised.is_some() { Phase::Backend } else { Phase::Optimiser };
        let mut found = None;
        if let Some(module) = &optimised {
            let mut flags = job.job_as_llc().to_vec();
            flags.dedup();
            found = first(flags.iter().filter_map(|it| by_tool(it, &module[..])).collect())?;
        }
        // A fault in the optimiser's use of memory may not show in the run that writes IR.
        if found.is_none() {
            found = in_optimiser()?;
            phase = if found.is_some() { Phase::Optimiser } else { phase };
        }
        if found.is_none() {
            let backend = optimised.as_ref().map(|module| by_clang(&front_end, &module[..]));
            found = first(backend.into_iter().chain([by_clang(job, &initial[..])]).collect())?;
        }
        let bug = found.or_else(|| symptoms.moved.get().cloned());
        Ok((phase, bug.ok_or(Some(optimised.unwrap_or(initial)))))
    }

    /// What `job` would hand to the backend. `None` if it fails first, or breaks the IR.
    fn valid_ir(&self, job: &Invocation, options: &Options) -> Result<Option<Vec<u8>>> {
        let Context { pool, request, .. } = self.capture.cx;
        let path = self.capture.cx.new_folder()?.join("captured.ll");
        if !self.capture.cx.exec(&job.writing_ir(&path).command(), options)?.success() {
            return Ok(None);
        }
        let module = read(&path)?;
        let Some(toolchain) = self.toolchain.as_ref().filter(|_| !request.no_verify) else {
            return Ok(Some(module));
        };
        let lenient = Options { allow_broken_debug_info: true, ..Options::default() };
        let validity = pool.verify(toolchain, &module, &lenient)?;
        Ok((!matches!(validity, Validity::Invalid(_))).then_some(module))
    }
}

/// It differs from the usual one under sanitizers, profiling and flags like -fno-vectorize.
fn exact_pipeline(cx: &Context, job: &Invocation) -> Result<Option<String>> {
    let printing = job.writing(Path::new("/dev/null"));
    let printing = printing.and(["-mllvm", "-print-pipeline-passes"]).command();
    let run = cx.exec(&printing, &cx.options())?;
    let printed = String::from_utf8_lossy(&run.stdout);
    // A pass that writes the output has a class name and no other.
    let passes = printed.trim().split(',').filter(|pass| !pass.ends_with("WriterPass"));
    let exact =
        Some(passes.collect::<Vec<_>>().join(",")).filter(|it| run.success() && !it.is_empty());
    Ok(exact.or_else(|| job.sanitizing_pipeline()))
}
