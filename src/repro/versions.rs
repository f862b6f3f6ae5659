//! What the other installed LLVMs make of the bug. A version is bad only if `run.sh` shows the bug
//! on it, and good only if it did the whole of the same job, on the original too.

use anyhow::{Result, ensure};
use interestingness::{
    Error, Failure, Format, Kind, Options, Oracle, Run, Strictness, Test, Toolchain, Verdict,
    ignored_request, is_usage_error,
};
use rayon::prelude::*;

use super::confirm::script_shows_bug;
use super::publish::Dossier;
use crate::bisection::Mark;
use crate::case::Subject;
use crate::cli::check_interrupt;
use crate::steps::commits::toolchains::{Row, bin, installed_for, retarget};

pub fn survey(dossier: &mut Dossier, jobs: usize) -> Result<()> {
    let subject = dossier.subject().clone();
    let (test, own) = (&subject.case.test, subject.case.toolchain.as_ref());
    let names_compiler = test.tool().is_some() || matches!(test, Test::InProcess(..));
    let mut all = if names_compiler { installed_for(test) } else { Vec::new() };
    if let Some(own) = own.filter(|own| !all.contains(own)) {
        all.insert(all.partition_point(|it| it.major() <= own.major()), own.clone());
    }
    dossier.bench.console.note("trying the other installed LLVMs");
    let row = |toolchain: &Toolchain| {
        let (verdict, reason, run) = match Some(toolchain) == own {
            true => (Mark::Bad, subject.bug.failure.summary(), None),
            false => Visit { dossier, toolchain }.judge()?,
        };
        Ok((Row { toolchain: toolchain.clone(), verdict, reason }, run))
    };
    let threads = rayon::ThreadPoolBuilder::new().num_threads(jobs.min(all.len())).build()?;
    let rows: Vec<_> = threads.install(|| all.par_iter().map(row).collect::<Result<_>>())?;
    let (mut rows, runs): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    dossier.tests += rows.len().saturating_sub(1) as u64;

    dossier.other_runs = runs.into_iter().flatten().collect();
    dossier.publish()?;
    // run.sh counts elapsed time, so it shows any hang that was seen in CPU time.
    let is_doubtful = |row: &&mut Row| {
        row.verdict == Mark::Bad
            && Some(&row.toolchain) != own
            && !matches!(subject.bug.failure.kind, Kind::Hang | Kind::Slow)
    };
    for row in rows.iter_mut().filter(is_doubtful) {
        let shows = bin(&row.toolchain).map(|bin| script_shows_bug(dossier, Some(bin)));
        if shows.transpose()? != Some(true) {
            row.verdict = Mark::Skip;
            row.reason += "; run.sh does not show that this is the same bug";
        }
    }
    dossier.versions = rows;
    ensure!(names_compiler, "the test names its own compiler, so no other was tried");
    Ok(())
}

struct Visit<'a> {
    dossier: &'a Dossier<'a>,
    toolchain: &'a Toolchain,
}

impl Visit<'_> {
    /// With the run, if it shows the bug.
    fn judge(&self) -> Result<(Mark, String, Option<Run>)> {
        let subject = self.dossier.subject();
        let skip = |reason| Ok((Mark::Skip, reason, None));
        let run = match self.run(subject, self.dossier.specimen.file().1)? {
            Ok(run) => run,
            Err(reason) => return skip(reason),
        };
        if let Some(gap) = self.gap_in(&run)? {
            return skip(gap);
        }
        match subject.bug.oracle.judge(&run, Strictness::AcrossBuilds) {
            Verdict::Shows => {
                let slow = subject.bug.oracle.slowness().map(|it| it.failure(&run, &run));
                let failure = slow
                    .or_else(|| Failure::of(&run))
                    .unwrap_or_else(|| subject.bug.failure.clone());
                Ok((Mark::Bad, failure.summary(), Some(run)))
            }
            Verdict::Passes => match self.trouble_with_original()? {
                Some(trouble) => skip(format!("passes the reproducer, but {trouble}")),
                None => Ok((Mark::Good, "does not fail".into(), None)),
            },
            other => skip(describe(other)),
        }
    }

    /// The subject's test with this toolchain, or why it cannot run.
    fn run(&self, subject: &Subject, module: &[u8]) -> Result<Result<Run, String>> {
        let test = match retarget(&subject.case.test, self.toolchain, &[]) {
            Ok(test) => test,
            Err(lack) => return Ok(Err(format!("has no {lack}"))),
        };
        let options = Options {
            // A static build names its frames only through the symbolizer.
            symbolize: true,
            allow_broken_debug_info: true,
            ..subject.bug.oracle.options(Some(subject.limits.timeout))
        };
        let run = self.dossier.bench.pool.run(&test, module, &options);
        check_interrupt()?;
        let refuses = |said: &str| {
            Err(format!("refuses the command: {}", said.lines().next().unwrap_or_default().trim()))
        };
        Ok(match run {
            Err(Error::Llvm(said)) => refuses(&said),
            Err(error @ (Error::Spawn { .. } | Error::Library { .. })) => Err(error.to_string()),
            Ok(run) if is_usage_error(&run) => refuses(&run.excerpt()),
            run => Ok(run?),
        })
    }

    /// What this LLVM left out of the job that the failing one did.
    fn gap_in(&self, run: &Run) -> Result<Option<String>> {
        let (subject, text) = (self.dossier.subject(), &self.dossier.specimen.text);
        if let Some(said) =
            ignored_request(run).filter(|_| ignored_request(&subject.first.run).is_none())
        {
            return Ok(Some(format!("does not do the same job: {said}")));
        }
        let own = subject.case.toolchain.as_ref();
        let Some(own) = own.filter(|_| Format::detect(text) == Format::Text) else {
            return Ok(None);
        };
        let unknown = self.unknown_intrinsics(self.toolchain)?;
        let unknown_anyway =
            if unknown.is_empty() { Vec::new() } else { self.unknown_intrinsics(own)? };
        let name = unknown.iter().find(|it| !unknown_anyway.contains(it));
        Ok(name.map(|name| format!("does not know {name}")))
    }

    /// LLVM gives each intrinsic that it knows its attributes, and calls any other as a function.
    fn unknown_intrinsics(&self, toolchain: &Toolchain) -> Result<Vec<String>> {
        let (pool, text) = (self.dossier.bench.pool, &self.dossier.specimen.text);
        if memchr::memmem::find(text, b"@llvm.").is_none() {
            return Ok(Vec::new());
        }
        let printed = pool.rewrite(toolchain, text, "", &Options::default())?.unwrap_or_default();
        let printed = String::from_utf8_lossy(&printed);
        let bare = printed.lines().filter(|it| it.starts_with("declare ") && it.ends_with(')'));
        let names = bare.filter_map(|line| line.split_once("@llvm.")?.1.split('(').next());
        Ok(names.map(|name| format!("llvm.{name}")).collect())
    }

    /// A reduced module often shows only one of the ways to reach a bug.
    fn trouble_with_original(&self) -> Result<Option<String>> {
        let source = self.dossier.source.as_ref();
        if let Some(outcome) = source.map(|it| it.under(self.toolchain)).transpose()?.flatten() {
            return Ok(outcome.err().map(|it| format!("on the original source: {}", it.summary())));
        }
        let Some(original) = self.dossier.earlier.first() else { return Ok(None) };
        let trouble = match self.run(&original.subject, original.file().1)? {
            Ok(run) => match Oracle::AnyFailure.failure_in(&run) {
                Some(failure) => failure.summary(),
                None => match original.subject.bug.oracle.judge(&run, Strictness::AcrossBuilds) {
                    Verdict::Passes => return Ok(None),
                    other => describe(other),
                },
            },
            Err(reason) => reason,
        };
        Ok(Some(format!("on the original module: {trouble}")))
    }
}

fn describe(verdict: Verdict) -> String {
    match verdict {
        Verdict::FailsOtherwise(failure) => format!("fails in another way: {}", failure.summary()),
        Verdict::Invalid(why) => {
            format!("cannot read the IR: {}", why.message.lines().next().unwrap_or_default())
        }
        Verdict::Untestable(reason) => reason,
        _ => "shows the bug".into(),
    }
}
