//! Finds the clang job that fails, and the half of LLVM that it fails in.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use interestingness::{
    Failure, Invocation, Kind, Options, Run, Sink, Test, Tool, Toolchain, Validity, find_program,
};

use super::{Candidate, Capture, Captured, Outcome, Symptoms, build, portable, refuse_diagnostic};
use crate::case::{DoesNotFail, Refused};
use crate::report::{Origin, Phase};

const LONGEST_LISTING: usize = 64 << 20;

pub fn capture_command(capture: &Capture, clang: &Invocation) -> Result<Captured> {
    let asked = capture.asked.as_ref().and_then(|it| it.tool(clang.program().to_str()?));
    let found =
        clang.with_program(asked.map_or_else(|| find_program(clang.program().as_ref()), Ok)?);
    let (jobs, has_others) = match found.tool {
        Some(Tool::Cc1) => (vec![found.clone()], false),
        _ => list_jobs(capture, &found)?,
    };
    let goes_on = has_others && !capture.is_watching;
    // Watching runs each job once more.
    let attempts = capture.request.attempts.saturating_sub(usize::from(goes_on));
    match capture_jobs(capture, clang.lossy_words(), &jobs, attempts)? {
        Some(captured) => Ok(captured),
        None if goes_on => {
            capture.console.note("no compile job fails, so the whole command is watched");
            let mut whole =
                found.without(&["o", "save-temps", "MD", "MMD", "MF", "MJ", "MT", "MQ"]);
            // Several objects cannot have one name.
            if !whole.has("c") || whole.inputs().count() == 1 {
                whole = whole.and(["-o".as_ref(), capture.new_folder()?.join("out").as_os_str()]);
            }
            build::watch(capture, &whole.command(), Some(clang))
        }
        None => bail!(DoesNotFail("no compile job of this command fails".into())),
    }
}

/// `driver` is the command as the user knows it. `None` if no job fails.
pub fn capture_jobs(
    capture: &Capture,
    driver: Vec<String>,
    jobs: &[Invocation],
    attempts: usize,
) -> Result<Option<Captured>> {
    let mut attempts = (0..attempts.max(1)).map(|_| first_failing(capture, jobs));
    let Some((job, mut run, failure)) = attempts.find_map(Result::transpose).transpose()? else {
        return Ok(None);
    };
    let compiler = capture.first_line(&job.asking("--version"))?;
    let target = (jobs.len() > 1).then(|| job.job_target());
    let (phase, outcome) = Split::new(capture, &job).reproduce(&failure)?;
    if phase == Phase::FrontEnd {
        refuse_diagnostic(&failure, &run)?;
        if failure.kind == Kind::Crash {
            run = capture.exec(&job.command(), &capture.patient_options())?;
        }
    }
    let source = job.value("main-file-name").map(str::to_owned);
    let origin =
        Origin { compiler, command: driver, source, target, phase, failure: failure.summary() };
    Ok(Some(Captured { origin, failure, run, outcome, folder: None, vetted: None }))
}

/// How the first of a command's compile jobs to fail does so.
pub fn first_failure(capture: &Capture, clang: &Invocation) -> Result<Option<Failure>> {
    let is_job = clang.tool == Some(Tool::Cc1);
    let jobs = if is_job { vec![clang.clone()] } else { list_jobs(capture, clang)?.0 };
    Ok(first_failing(capture, &jobs)?.map(|(_, _, failure)| failure))
}

/// Also says whether the driver runs anything else, such as a linker.
pub(super) fn list_jobs(capture: &Capture, driver: &Invocation) -> Result<(Vec<Invocation>, bool)> {
    // That flag would split each job in three, and write into the caller's folder.
    let listing = driver.without(&["save-temps"]).and(["-###"]).command();
    let options = Options { stderr: Sink::Capture(LONGEST_LISTING), ..capture.patient_options() };
    let run = capture.exec(&listing, &options)?;
    let printed = run.printed();
    if let Some(error) = printed.lines().find(|it| !it.starts_with(' ') && it.contains(": error: "))
    {
        bail!(Refused(format!("  {error}")));
    }
    let mut jobs = Invocation::cc1_jobs_in(&printed);
    let commands = printed.lines().filter(|line| line.starts_with(" \"")).count();
    let has_others = jobs.is_empty() || commands > jobs.len();
    for job in &mut jobs {
        (job.start.cwd, job.start.env) = (listing.cwd.clone(), listing.env.clone());
    }
    Ok((jobs, has_others))
}

/// Runs the jobs in turn. Each writes a temporary file, which later ones read in place of its own.
fn first_failing(
    capture: &Capture,
    jobs: &[Invocation],
) -> Result<Option<(Invocation, Run, Failure)>> {
    let (mut moved, folder) = (Vec::<(String, PathBuf)>::new(), capture.new_folder()?);
    for (number, original) in jobs.iter().enumerate() {
        let mut job = original.clone();
        for argument in &mut job.arguments {
            if let Some((_, path)) = moved.iter().find(|(old, _)| argument.text() == Some(old)) {
                argument.set_value(path);
            }
        }
        let output = folder.join(format!("job-{number}"));
        let job = job.writing(&output);
        capture.console.note(format_args!("compiling for {}", job.job_target()));
        let run = capture.exec(&job.command(), &capture.options())?;
        if let Some(failure) = capture.failure_of(&run)? {
            return Ok(Some((job, run, failure)));
        }
        moved.extend(original.value("o").map(|old| (old.to_owned(), output)));
    }
    Ok(None)
}

/// The job, taken one phase at a time.
struct Split<'a> {
    capture: &'a Capture<'a>,
    job: &'a Invocation,
    toolchain: Option<Toolchain>,
}

impl<'a> Split<'a> {
    fn new(capture: &'a Capture, job: &'a Invocation) -> Self {
        let toolchain = capture.asked.clone().or_else(|| Toolchain::of_program(job.program()));
        Self { capture, job, toolchain }
    }

    fn reproduce(&self, failure: &Failure) -> Result<(Phase, Outcome)> {
        let Self { capture, job, toolchain } = self;
        let front_end = job.and(["-disable-llvm-passes"]);
        let initial = match job.makes_code() {
            true => self.valid_ir(&front_end, &capture.patient_options())?,
            false => None,
        };
        let Some(initial) = initial else { return Ok((Phase::FrontEnd, Outcome::FrontEnd)) };
        let optimised = self.valid_ir(job, &capture.options())?;

        let verify = || {
            let at_end = job.without(&["disable-llvm-verifier"]);
            // A later pass may crash on broken IR before the last verifier sees it. Older
            // releases cannot verify after each pass.
            let broken = |job: &Invocation| {
                let run = capture.exec(&job.command(), &capture.options()).ok()?;
                Failure::of(&run).filter(|failure| failure.kind == Kind::BrokenIr)
            };
            broken(&at_end).or_else(|| broken(&at_end.and(["-llvm-verify-each"])))
        };
        let symptoms = Symptoms::new(failure, &verify);
        let first = |candidates: Vec<Candidate>| {
            capture.first_alike(candidates, toolchain.as_ref(), &symptoms)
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
            let pipelines = [Some(job.usual_pipeline()), exact_pipeline(capture, job)?];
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
        let outcome = match found.or_else(|| symptoms.moved.get().cloned()) {
            Some(subject) => Outcome::Reproduced(subject),
            None => Outcome::Unreproduced(optimised.unwrap_or(initial)),
        };
        Ok((phase, outcome))
    }

    /// What `job` would hand to the backend. `None` if it fails first, or breaks the IR.
    fn valid_ir(&self, job: &Invocation, options: &Options) -> Result<Option<Vec<u8>>> {
        let Capture { pool, request, .. } = self.capture;
        let path = self.capture.new_folder()?.join("captured.ll");
        if !self.capture.exec(&job.writing_ir(&path).command(), options)?.success() {
            return Ok(None);
        }
        let module = fs::read(&path).context("cannot read the IR that clang wrote")?;
        let Some(toolchain) = self.toolchain.as_ref().filter(|_| !request.no_verify) else {
            return Ok(Some(module));
        };
        let lenient = Options { allow_broken_debug_info: true, ..Options::default() };
        let validity = pool.verify(toolchain, &module, &lenient)?;
        Ok((!matches!(validity, Validity::Invalid(_))).then_some(module))
    }
}

/// It differs from the usual one under sanitizers, profiling and flags like -fno-vectorize.
pub(super) fn exact_pipeline(capture: &Capture, job: &Invocation) -> Result<Option<String>> {
    let printing = job.writing(Path::new("/dev/null"));
    let printing = printing.and(["-mllvm", "-print-pipeline-passes"]).command();
    let run = capture.exec(&printing, &capture.options())?;
    let printed = String::from_utf8_lossy(&run.stdout);
    // A pass that writes the output has a class name and no other.
    let passes = printed.trim().split(',').filter(|pass| !pass.ends_with("WriterPass"));
    Ok(Some(passes.collect::<Vec<_>>().join(",")).filter(|it| run.success() && !it.is_empty()))
}
