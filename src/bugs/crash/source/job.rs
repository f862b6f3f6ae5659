//! Finds the `clang -cc1` job that fails, behind a driver or inside a script.

use std::time::Duration;

use interestingness::{
    Command, Ending, Error, Failure, Invocation, Kind, Options, Oracle, Test, Tool, Toolchain,
};

use super::Compile;
use super::compile::FLAKY_TRIES;
use crate::bugs::crash::Crash;
use crate::bugs::crash::trial_run::SHORTEST_HANG;
use crate::parallel::each;
use crate::trouble::{Result, check_interrupt};

/// A fast test that runs for this long is taken to show a hang.
const HANG: Duration = Duration::from_secs(1);
/// A candidate gets this many times what the fast test takes on the input.
const FAST_PATIENCE: u32 = 3;
const LEAST_FAST_PATIENCE: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub struct Job {
    /// It reads the candidate.
    pub invocation: Invocation,
    /// `None` if it only says how to preprocess, as when a script looks at the output.
    pub failure: Option<Failure>,
    pub timeout: Duration,
    /// The text that flags such as `-include` bring in belongs in the source.
    pub keeps_forced: bool,
    /// The source is for a report, which is written before the search has shortened any name.
    pub is_published: bool,
}

impl Job {
    /// `None` if there is no clang to be had.
    pub fn behind(crash: &Crash) -> Result<Option<Self>> {
        let (subject, pool) = (&crash.subject, &crash.cx.pool);
        let (test, first) = (&subject.case.test, &subject.first.run);
        let own = test.invocation().filter(|it| matches!(it.tool, Some(Tool::Clang | Tool::Cc1)));
        let commands = match &own {
            Some(own) => vec![own.command()],
            None => first.observed_compilers().collect(),
        };
        let mut jobs = Vec::new();
        for command in &commands {
            jobs.extend(jobs_of(crash, command)?);
        }
        // A script keeps its own limit to itself, but has shown how long it waits.
        let waited = first.observed_timeout().unwrap_or(first.wall * 3 / 2).max(SHORTEST_HANG);
        let timeout = crash.patience();
        let job = |invocation: &Invocation, failure: Option<Failure>| Self {
            keeps_forced: !invocation.forces_includes(),
            is_published: false,
            invocation: invocation.clone(),
            timeout: match &failure {
                Some(it) if it.kind == Kind::Hang && test.is_script() => waited,
                _ => timeout,
            },
            failure,
        };
        if let ([only], Some(_)) = (&jobs[..], &own) {
            return Ok(Some(job(only, Some(subject.failure.clone()))));
        }
        let options = Options::timeout(if test.is_script() { waited } else { timeout });
        for invocation in &jobs {
            let test = Test::Command(invocation.command());
            let run = match pool.run(&test, &subject.case.input.bytes, &options) {
                // The folder in which a script ran its compiler may be gone.
                Err(Error::Spawn { .. }) => continue,
                run => run?,
            };
            check_interrupt()?;
            let is_waited_for = run.ending != Ending::TimedOut || first.wall >= SHORTEST_HANG;
            if let Some(failure) =
                Failure::of(&run).filter(|it| !it.is_diagnostic(&run) && is_waited_for)
            {
                return Ok(Some(job(invocation, Some(failure))));
            }
        }
        if jobs.is_empty() {
            let clang = crash.cx.llvm.clone().into_iter().chain(Toolchain::each_installed());
            if let Some(clang) = { clang }.find_map(|it| it.tool("clang")) {
                jobs = jobs_of(
                    crash,
                    &Command::new([clang.as_os_str(), "-c".as_ref(), "{}".as_ref()]),
                )?;
            }
        }
        Ok(jobs.first().map(|it| job(it, None)))
    }

    /// Stops as early as the failure allows.
    pub fn shortened(&self) -> Invocation {
        let (job, failure) = (&self.invocation, self.failure.as_ref());
        match failure.and_then(|it| it.front_end.as_ref()).map(|it| &*it.part) {
            _ if !job.makes_code() => job.clone(),
            Some("Sema" | "Parser" | "Lex") => job.doing(&["-fsyntax-only"]),
            Some(_) => job.doing(&["-emit-llvm"]),
            None => job.clone(),
        }
    }

    /// The quickest compile that fails on the crash's input, and how, which may be in another place.
    pub fn fast_test(&self, crash: &Crash) -> Result<Option<(Compile, Failure)>> {
        let Some(failure) = &self.failure else { return Ok(None) };
        let (cx, text) = (&crash.cx, &crash.subject.case.input.bytes);
        let mut quick = self.shortened();
        if failure.front_end.is_some() && quick.makes_code() {
            quick = quick.before_passes();
        }
        // A candidate with an error is lost anyway, and clang does less after a fatal one.
        if failure.front_end.as_ref().is_some_and(|it| !it.follows_error) {
            quick = quick.and(["-Wfatal-errors", "-fno-spell-checking", "-fno-caret-diagnostics"]);
        }
        let options =
            Options::timeout(if failure.kind == Kind::Hang { HANG } else { self.timeout });
        let compile = Compile::new(quick.clone(), text, &Options::timeout(self.timeout), cx)?;
        let oracle = Oracle::Signature(failure.clone());
        for mut compile in compile.into_iter().chain([Compile::plain(quick)]) {
            if failure.is_silent_fault() {
                let succeeds =
                    |_: &()| compile.run_once(&cx.pool, text, &options).map(|it| it.success());
                let seen = each(cx.jobs, &[(); FLAKY_TRIES], succeeds)?;
                compile.is_flaky = seen.contains(&true);
            }
            let run = compile.run(&cx.pool, text, &options)?;
            let has_moved = |it: &Failure| {
                let is_silent = [it, failure].iter().all(|it| it.is_silent_fault());
                is_silent && it.front_end.is_some() && it.front_end == failure.front_end
            };
            let shown = oracle.is_shown_by(&run).then(|| failure.clone());
            if let Some(seen) = shown.or(Failure::of(&run).filter(has_moved)) {
                let patience = (run.cpu * FAST_PATIENCE).max(LEAST_FAST_PATIENCE);
                compile.patience = (!failure.is_runaway()).then_some(patience);
                return Ok(Some((compile, seen)));
            }
        }
        check_interrupt()?;
        Ok(Some((Compile::plain(self.invocation.clone()), failure.clone())))
    }
}

fn jobs_of(crash: &Crash, command: &Command) -> Result<Vec<Invocation>> {
    let input = &crash.subject.case.input;
    let command = Invocation::parse(&Command { reads: Some(input.format), ..command.clone() });
    // A script's compiler finds the headers beside the input by a variable, which was not seen.
    let folder = std::path::absolute(&input.path)?.with_file_name("");
    let is_seen = crash.subject.case.test.tool().is_some();
    let command = if is_seen { command } else { command.including_from(&folder) };
    if command.is_job() {
        return Ok(vec![command.reading_source(input.format)]);
    }
    let listing = Test::Command(command.without(&["save-temps"]).and(["-###"]).command());
    let run = match crash.cx.pool.run(&listing, b"", &Options::timeout(Test::COMPILER_TIMEOUT)) {
        Err(Error::Spawn { .. }) => return Ok(Vec::new()),
        run => run?,
    };
    let mut jobs = Invocation::cc1_jobs_in_bytes(&run.stderr);
    jobs.retain(|it| it.value("main-file-name").is_some_and(|it| it.starts_with("candidate.")));
    jobs.retain(|it| it.value("x") != Some("ir"));
    for job in &mut jobs {
        (job.start.cwd, job.start.env) = (command.start.cwd.clone(), command.start.env.clone());
    }
    Ok(jobs.iter().map(|it| it.reading_source(input.format)).collect())
}
