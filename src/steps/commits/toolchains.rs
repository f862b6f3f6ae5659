//! Tries one test on several prebuilt compilers. It prints nothing.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use interestingness::{Command, Error, Failure, Invocation, Kind, Test, Toolchain, find_program};
use rayon::prelude::*;

use super::Goal;
use super::tester::{TestResult, Tester};
use crate::bisection::Mark;
use crate::case::Refused;

pub struct Survey {
    /// Oldest first.
    pub rows: Vec<Row>,
    /// The failure that counts as bad. `None` if no toolchain fails.
    pub bug: Option<Failure>,
    pub tests: u64,
}

pub struct Row {
    pub toolchain: Toolchain,
    pub verdict: Mark,
    pub reason: String,
}

/// Two rows whose verdicts differ. Any rows between them are skips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Boundary {
    pub older: usize,
    pub newer: usize,
    pub is_fix: bool,
}

pub(super) struct Sought {
    /// The toolchain whose failure is the bug, if the user has said so.
    pub named: Option<Toolchain>,
    pub goal: Goal,
    pub timeout: Option<Duration>,
    pub jobs: usize,
}

/// The installed toolchains that can run `test`, oldest first.
pub fn installed_for(test: &Test) -> Vec<Toolchain> {
    let mut toolchains = Toolchain::installed();
    toolchains.retain(|toolchain| match test {
        Test::InProcess(..) => toolchain.library().is_some(),
        Test::Command(command) if test.tool().is_some() => compiler(command, toolchain).is_some(),
        Test::Script(_) | Test::Command(_) => bin(toolchain).is_some(),
    });
    toolchains.sort_by_key(|toolchain| {
        let parts = toolchain.version().unwrap_or_default().split(|c: char| !c.is_ascii_digit());
        (toolchain.major(), parts.map_while(|part| part.parse().ok()).collect::<Vec<u32>>())
    });
    toolchains
}

/// If the pool is cancelled, the toolchains not yet tried are skips.
pub(super) fn survey(
    tester: &Tester,
    test: &Test,
    toolchains: Vec<Toolchain>,
    sought: Sought,
) -> Result<Survey, Error> {
    let options = tester.options(test, test.timeout(sought.timeout));
    let result_of = |toolchain: &Toolchain| match retarget(test, toolchain, &toolchains) {
        Ok(test) => Ok((tester.run(&test, None, &options)?)
            .unwrap_or_else(|| TestResult::Untestable("was interrupted".into()))),
        Err(lack) => Ok(TestResult::Untestable(format!("has no {lack}"))),
    };
    let threads = rayon::ThreadPoolBuilder::new().num_threads(sought.jobs.min(toolchains.len()));
    let threads = threads.build().map_err(|error| Error::Worker(error.to_string()))?;
    let results: Vec<TestResult> =
        threads.install(|| toolchains.par_iter().map(result_of).collect::<Result<_, Error>>())?;

    let named = sought.named.or_else(|| named_toolchain(test));
    let named = named.and_then(|it| toolchains.iter().position(|t| *t == it));
    if let Some(said) = named.and_then(|row| results[row].refusal()) {
        return Err(Error::Llvm(Refused(format!("  {said}")).to_string()));
    }
    let bug = sought_bug(&results, named, sought.goal).cloned();
    let rows = toolchains.into_iter().zip(&results).map(|(toolchain, result)| Row {
        toolchain,
        verdict: result.verdict(bug.as_ref()),
        reason: result.reason(bug.as_ref()),
    });
    Ok(Survey { rows: rows.collect(), bug, tests: tester.runs.load(Ordering::Relaxed) })
}

impl Survey {
    /// Oldest first.
    pub fn boundaries(&self) -> Vec<Boundary> {
        let verdict = |row: usize| self.rows[row].verdict;
        let tested: Vec<usize> =
            (0..self.rows.len()).filter(|&row| verdict(row) != Mark::Skip).collect();
        (tested.array_windows().filter(|&&[older, newer]| verdict(older) != verdict(newer)))
            .map(|&[older, newer]| Boundary { older, newer, is_fix: verdict(newer) == Mark::Good })
            .collect()
    }
}

/// The failure of the toolchain that the user named, or else the newest that fits the goal. A plain
/// error comes last, as it mostly means that a version lacks a flag or a target.
fn sought_bug(results: &[TestResult], named: Option<usize>, goal: Goal) -> Option<&Failure> {
    let last_pass = results.iter().rposition(|it| matches!(it, TestResult::Passes));
    let failures = results.iter().enumerate().filter_map(|(row, it)| Some((row, it.failure()?)));
    let best = failures.max_by_key(|&(row, failure)| {
        let fits_goal = goal == Goal::Regression || Some(row) < last_pass;
        (named == Some(row), failure.kind != Kind::Error, fits_goal, row)
    });
    best.map(|(_, failure)| failure)
}

/// The toolchain that a command picks by more than a bare name, as `llc-19` does.
fn named_toolchain(test: &Test) -> Option<Toolchain> {
    let Test::Command(command) = test else { return None };
    let invocation = Invocation::parse(command);
    let is_bare = invocation.program() == Path::new(&invocation.plain_name());
    Toolchain::of_program(
        &find_program(invocation.program().as_os_str()).ok().filter(|_| !is_bare)?,
    )
}

/// `test` as it runs with `toolchain`, or what that lacks.
pub fn retarget(test: &Test, toolchain: &Toolchain, all: &[Toolchain]) -> Result<Test, String> {
    let on_path = |command: &Command| {
        let bin = bin(toolchain).ok_or("bin folder")?;
        let mut path = bin.clone().into_os_string();
        path.extend(env::var_os("PATH").iter().flat_map(|rest| [OsStr::new(":"), rest]));
        Ok::<_, String>(command.clone().with_env("PATH", path).with_env("LLVM_BIN", bin))
    };
    match test {
        Test::InProcess(..) if toolchain.library().is_none() => Err("shared libLLVM".into()),
        Test::InProcess(_, pipeline) => Ok(Test::InProcess(toolchain.clone(), pipeline.clone())),
        Test::Script(script) => on_path(script).map(Test::Script),
        Test::Command(command) => {
            let invocation = Invocation::parse(&on_path(command)?);
            // Anything else, such as `sh`, finds the compiler on PATH.
            if invocation.tool.is_none() && all.iter().all(|it| compiler(command, it).is_none()) {
                return Ok(Test::Command(invocation.command()));
            }
            let program = compiler(command, toolchain).ok_or(invocation.plain_name())?;
            Ok(Test::Command(invocation.with_program(program).command()))
        }
    }
}

/// The toolchain's own copy of the command's program.
fn compiler(command: &Command, toolchain: &Toolchain) -> Option<PathBuf> {
    toolchain.tool(&Invocation::parse(command).plain_name())
}

pub fn bin(toolchain: &Toolchain) -> Option<PathBuf> {
    let program = ["llc", "opt", "clang"].iter().find_map(|name| toolchain.tool(name))?;
    program.parent().map(Into::into)
}
