//! Finds the clang job that fails, and the half of LLVM that it fails in.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use interestingness::{
    Command, Failure, Kind, Options, Pool, Run, Sink, Test, Tool, Toolchain, Validity, Verdict,
    find_program,
};

use super::clang_job::Job;
use super::{Candidate, Capture, Captured, Outcome, Symptoms};
use super::{lossy_words, refuse_diagnostic, tool_test};
use crate::cli::{DoesNotFail, check_interrupt};
use crate::report::{Origin, Phase};
use crate::subject::{Subject, excerpt};

const LONGEST_LISTING: usize = 64 << 20;

pub fn capture_command(capture: &Capture, mut command: Command) -> Result<Captured> {
    let asked = capture.asked.as_ref().and_then(|it| it.tool(command.program().to_str()?));
    let words = lossy_words(&command);
    command.argv[0] = asked.map_or_else(|| find_program(&command.argv[0]), Ok)?.into();
    let jobs = match Job::new(&lossy_words(&command)) {
        Some(job) => vec![job],
        None => list_jobs(capture, command)?,
    };
    capture_jobs(capture, words, &jobs)
}

/// `driver` is the command as the user knows it.
pub fn capture_jobs(capture: &Capture, driver: Vec<String>, jobs: &[Job]) -> Result<Captured> {
    let mut attempts = (0..capture.request.attempts.max(1)).map(|_| first_failing(capture, jobs));
    let Some((job, mut run, failure)) = attempts.find_map(Result::transpose).transpose()? else {
        bail!(DoesNotFail(
            "no compile job of this command fails. If it is the link that fails, as under -flto \
             or -fgpu-rdc, add -Wl,--save-temps and give repro the last bitcode file that leaves"
                .into()
        ));
    };
    let compiler =
        capture.first_line(&Command::new([job.program.as_os_str(), "--version".as_ref()]))?;
    let target = (jobs.len() > 1).then(|| job.target());
    let (phase, outcome) = Split::new(capture, &job).reproduce(&failure)?;
    if phase == Phase::FrontEnd {
        refuse_diagnostic(&failure, &run)?;
        if failure.kind == Kind::Crash {
            run = capture.exec(&job.command(), &capture.patient_options())?;
        }
    }
    let origin = Origin { compiler, command: driver, target, phase, failure: failure.summary() };
    Ok(Captured { origin, failure, run, outcome })
}

/// The subject's `clang -cc1` command without the flags that its failure does not need.
pub fn drop_needless_clang_flags(pool: &Pool, subject: &Subject) -> Result<Test> {
    let Test::Command(command) = &subject.test else { return Ok(subject.test.clone()) };
    let Some(job) = Job::new(&lossy_words(command)) else { return Ok(subject.test.clone()) };
    let is_fixed = |flag: &Vec<String>| ["-triple", "-o", "-x"].contains(&flag[0].as_str());
    let (fixed, optional): (Vec<_>, Vec<_>) = job.flags.iter().cloned().partition(is_fixed);
    let keeping = |kept: &[Vec<String>]| {
        Test::Command(Job { flags: [kept, &fixed].concat(), ..job.clone() }.command())
    };
    let kept = reducers::minimize(optional, |kept| -> Result<bool> {
        let run = pool.run(&keeping(kept), &subject.input.bytes, &subject.options())?;
        check_interrupt()?;
        Ok(subject.expectation.judge(&run) == Verdict::Interesting)
    })?;
    Ok(keeping(&kept))
}

fn list_jobs(capture: &Capture, mut driver: Command) -> Result<Vec<Job>> {
    let name = driver.program().file_name().unwrap_or_default().to_string_lossy().into_owned();
    // Any other program might take -### for a file, and do what it was going to do.
    let is_driver =
        driver.tool() == Some(Tool::Clang) || name.ends_with("cc") || name.ends_with("++");
    if !is_driver {
        bail!(
            "`{name}` is neither clang nor rustc, and no IR file is named. Put the IR before `--`, \
             or give the compiler's own command, which `make V=1` and `cargo build -v` print"
        );
    }
    // This would split each job in three, and write into the caller's folder.
    driver
        .argv
        .retain(|word| !word.to_string_lossy().trim_start_matches('-').starts_with("save-temps"));
    driver.argv.insert(1, "-###".into());
    let options = Options { stderr: Sink::Capture(LONGEST_LISTING), ..capture.patient_options() };
    let run = capture.exec(&driver, &options)?;
    let jobs = Job::all_in(&run.printed());
    if jobs.is_empty() {
        bail!("`{name} -###` lists no clang job:\n{}", excerpt(&run));
    }
    Ok(jobs)
}

/// Runs the jobs in turn. Each writes a temporary file, which later ones read in place of its own.
fn first_failing(capture: &Capture, jobs: &[Job]) -> Result<Option<(Job, Run, Failure)>> {
    let mut moved: Vec<(String, PathBuf)> = Vec::new();
    for (number, original) in jobs.iter().enumerate() {
        let mut job = original.clone();
        for word in job.flags.iter_mut().flatten() {
            if let Some((_, path)) = moved.iter().find(|(old, _)| old == word) {
                *word = path.to_string_lossy().into_owned();
            }
        }
        let output = capture.pool.temp_dir().join(format!("job-{number}"));
        let job = job.writing(&output);
        capture.console.note(format_args!("compiling for {}", job.target()));
        let run = capture.exec(&job.command(), &capture.options())?;
        if let Some(failure) = capture.failure_of(&run) {
            return Ok(Some((job, run, failure)));
        }
        moved.extend(original.value("-o").map(|old| (old.to_owned(), output)));
    }
    Ok(None)
}

/// The job, taken one phase at a time.
struct Split<'a> {
    capture: &'a Capture<'a>,
    job: &'a Job,
    toolchain: Option<Toolchain>,
}

impl<'a> Split<'a> {
    fn new(capture: &'a Capture, job: &'a Job) -> Self {
        let toolchain = capture.asked.clone().or_else(|| Toolchain::of_program(&job.program));
        Self { capture, job, toolchain }
    }

    fn reproduce(&self, failure: &Failure) -> Result<(Phase, Outcome)> {
        let Self { capture, job, toolchain } = self;
        let front_end = job.with(&["-disable-llvm-passes"]);
        let initial = match job.makes_code() {
            true => self.valid_ir(&front_end, &capture.patient_options())?,
            false => None,
        };
        let Some(initial) = initial else { return Ok((Phase::FrontEnd, Outcome::FrontEnd)) };
        let optimised = self.valid_ir(job, &capture.options())?;

        let verify = || {
            let at_end = job.without(&["-disable-llvm-verifier"]);
            // A later pass may crash on broken IR before the last verifier sees it. Older
            // releases cannot verify after each pass.
            let broken = |job: &Job| {
                let run = capture.exec(&job.command(), &capture.options()).ok()?;
                Failure::of(&run).filter(|failure| failure.kind == Kind::BrokenIr)
            };
            broken(&at_end).or_else(|| broken(&at_end.with(&["-llvm-verify-each"])))
        };
        let symptoms = Symptoms::new(failure, &verify);
        let first = |candidates: Vec<Candidate>| {
            capture.first_alike(candidates, toolchain.as_ref(), &symptoms)
        };
        let by_tool = |phase, flags: &[String], module| {
            Some(Candidate { test: tool_test(toolchain.as_ref()?, phase, flags)?, module })
        };
        let by_clang = |job: &Job, module| Candidate {
            test: Test::Command(job.reading_ir().command()),
            module,
        };
        let in_optimiser = || {
            let pipelines = [Some(job.usual_pipeline()), self.exact_pipeline()?];
            let opt =
                |passes: &String| by_tool(Phase::Optimiser, &job.opt_flags(passes), &initial[..]);
            first(pipelines.iter().flatten().filter_map(opt).collect())
        };

        let mut phase = if optimised.is_some() { Phase::Backend } else { Phase::Optimiser };
        let mut found = None;
        if let Some(module) = &optimised {
            let mut flags = job.llc_flags().to_vec();
            flags.dedup();
            found = first(flags.iter().filter_map(|it| by_tool(phase, it, &module[..])).collect())?;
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
        let outcome = match found {
            Some(subject) => Outcome::Reproduced(Box::new(subject)),
            None => Outcome::Unreproduced(optimised.unwrap_or(initial)),
        };
        Ok((phase, outcome))
    }

    /// What `job` would hand to the backend. `None` if it fails first, or breaks the IR.
    fn valid_ir(&self, job: &Job, options: &Options) -> Result<Option<Vec<u8>>> {
        let Capture { pool, request, .. } = self.capture;
        let path = pool.temp_dir().join("captured.ll");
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

    /// It differs from the usual one under sanitizers, profiling and flags like -fno-vectorize.
    fn exact_pipeline(&self) -> Result<Option<String>> {
        let printing = self.job.writing(Path::new("/dev/null"));
        let printing = printing.with(&["-mllvm", "-print-pipeline-passes"]).command();
        let run = self.capture.exec(&printing, &self.capture.options())?;
        let printed = String::from_utf8_lossy(&run.stdout);
        // A pass that writes the output has a class name and no other.
        let passes = printed.trim().split(',').filter(|pass| !pass.ends_with("WriterPass"));
        Ok(Some(passes.collect::<Vec<_>>().join(",")).filter(|it| run.success() && !it.is_empty()))
    }
}
