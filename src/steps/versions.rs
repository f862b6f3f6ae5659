//! Tries one test on several builds of LLVM. One is good only if it did the whole of the same job.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use interestingness::{
    Command, Failure, Invocation, Kind, Options, Run, Test, Toolchain, find_program,
    ignored_request, without_parameters,
};
use rayon::prelude::*;

use crate::bisection::Mark;
use crate::case::{Attempt, Check, Checked, Context, Established, NoBug, TestResult};
use crate::trouble::{Result, Trouble};

/// How often a bug must show again to count as steady, and how many runs measure one that is not.
const STEADY_RUNS: usize = 5;
const MEASURED_RUNS: usize = 20;
/// A bug that is due this many times fails to show once in a thousand.
const DUE: usize = 7;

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
    /// The compiler's, if there is just one.
    pub run: Option<Run>,
    /// It stopped at a word of the command or of the input.
    pub is_unread: bool,
    /// It was given the command in its own spelling.
    pub is_respelled: bool,
}

/// Two rows whose verdicts differ. Any rows between them are skips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Boundary {
    pub older: usize,
    pub newer: usize,
    pub is_fix: bool,
}

pub struct Sought<'a> {
    pub check: &'a dyn Check,
    pub test: &'a Test,
    pub module: Option<&'a [u8]>,
    /// The toolchain whose failure is the bug, if that is known, and what it showed, if that is too.
    pub named: Option<(Toolchain, Option<Checked>)>,
    /// Otherwise the bug is one that a later toolchain has lost, and not the newest.
    pub is_fix: bool,
    pub timeout: Option<Duration>,
    /// How often a toolchain must pass to be good.
    pub repeat: usize,
    /// Whether the bug is known to show in every run. Otherwise that is measured.
    pub is_steady: bool,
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

impl Sought<'_> {
    pub fn survey(&self, toolchains: Vec<Toolchain>, cx: &Context) -> Established<Survey> {
        let (runs, named) = (
            AtomicU64::new(0),
            self.named.clone().or_else(|| Some((named_toolchain(self.test)?, None))),
        );
        let result_of = |toolchain: &Toolchain| match &named {
            Some((own, Some(known))) if own == toolchain => Ok(known.clone()),
            _ => self.on(toolchain, &toolchains, &runs),
        };
        let threads = cx.threads(cx.jobs.min(toolchains.len()).max(1))?;
        let mut all: Vec<_> =
            threads.install(|| toolchains.par_iter().map(result_of).collect::<Result<_>>())?;

        let named = named.and_then(|(own, _)| toolchains.iter().position(|it| *it == own));
        if let Some(TestResult::Refuses(said)) = named.map(|row| &all[row].result) {
            return Ok(Err(NoBug::refused_command(&format!("  {said}"))));
        }
        let bad = bad_row(&all, named, self.is_fix);
        for (toolchain, checked) in toolchains.iter().zip(&all).filter(|_| bad.is_none()) {
            if let TestResult::Unproved(reason) = &checked.result {
                answer!(Unproved, "no toolchain is known to be bad. {toolchain}: {reason}");
            }
        }
        let bug = bad.and_then(|row| all[row].result.failure()).cloned();
        let is_good = |it: &Checked| matches!(it.result, TestResult::Passes);
        let may_vary = |it: &Failure| !it.is_runaway() && it.kind != Kind::WrongCode;
        if let Some(bad) = bad.filter(|_| !self.is_steady && bug.as_ref().is_some_and(may_vary))
            && all.iter().any(is_good)
        {
            let more =
                self.runs_needed(&toolchains[bad], &toolchains, &runs)?.saturating_sub(self.repeat);
            let again = Sought { repeat: more, named: None, ..*self };
            let good =
                toolchains.par_iter().zip(&mut all).filter(|(_, it)| more > 0 && is_good(it));
            threads.install(|| {
                good.try_for_each(|(llvm, seen)| {
                    again.on(llvm, &toolchains, &runs).map(|it| *seen = it)
                })
            })?;
        }
        let row = |(at, (toolchain, checked)): (usize, (&Toolchain, &Checked))| {
            let (verdict, run) = (checked.result.verdict(bug.as_ref()), checked.run.clone());
            let gap = match bad.filter(|bad| *bad != at && verdict != Mark::Skip) {
                Some(bad) => self.gap((toolchain, checked), (&toolchains[bad], &all[bad]), cx)?,
                None => None,
            };
            let verdict = if gap.is_some() { Mark::Skip } else { verdict };
            let reason = gap.unwrap_or_else(|| checked.result.reason(bug.as_ref()));
            let (is_unread, own_words) =
                (checked.result.is_unread(), in_its_words(self.test, toolchain));
            let spelled = own_words.as_ref().and_then(Test::invocation).filter(|_| !is_unread);
            let spelled =
                spelled.and_then(|it| Some(format!(", with -passes={}", it.value("passes")?)));
            let (is_respelled, reason) =
                (own_words.is_some(), reason + &spelled.unwrap_or_default());
            Ok(Row { toolchain: toolchain.clone(), verdict, reason, run, is_unread, is_respelled })
        };
        let rows = threads.install(|| {
            toolchains.par_iter().zip(&all).enumerate().map(row).collect::<Result<_>>()
        })?;
        Ok(Ok(Survey { rows, bug, tests: runs.into_inner() }))
    }

    /// How often a toolchain must pass to be good, by how often the `bad` one shows the bug.
    fn runs_needed(&self, bad: &Toolchain, all: &[Toolchain], runs: &AtomicU64) -> Result<usize> {
        let (once, mut shown) = (Sought { repeat: 1, named: None, ..*self }, 0);
        for run in 1..=MEASURED_RUNS {
            shown += usize::from(once.on(bad, all, runs)?.result.failure().is_some());
            if (run, shown) == (STEADY_RUNS, STEADY_RUNS) {
                return Ok(2);
            }
        }
        Ok(DUE * MEASURED_RUNS / shown.max(1))
    }

    /// `all` are the toolchains that are tried beside this one.
    pub fn on(
        &self,
        toolchain: &Toolchain,
        all: &[Toolchain],
        runs: &AtomicU64,
    ) -> Result<Checked> {
        let own_words = in_its_words(self.test, toolchain);
        let test = match retarget(own_words.as_ref().unwrap_or(self.test), toolchain, all) {
            Ok(test) => test,
            Err(lack) => return Ok(TestResult::Untestable(format!("has no {lack}")).into()),
        };
        let Self { module, timeout, .. } = *self;
        let attempt = Attempt {
            test: &test,
            toolchain: Some(toolchain),
            module,
            timeout,
            cancel: None,
            log: None,
        };
        self.check.repeat(&attempt, (self.repeat, None), runs)?.ok_or(Trouble::Interrupted)
    }

    /// What one LLVM left out of the job that the bad one did.
    fn gap(
        &self,
        (toolchain, seen): (&Toolchain, &Checked),
        (bad, bad_seen): (&Toolchain, &Checked),
        cx: &Context,
    ) -> Result<Option<String>> {
        let ignored = |it: &Checked| ignored_request(it.run.as_ref()?);
        if let Some(said) = ignored(seen).filter(|_| ignored(bad_seen).is_none()) {
            return Ok(Some(format!("does not do the same job: {said}")));
        }
        let module = self.module.filter(|it| self.test.format_of(it).is_ir()).unwrap_or_default();
        let mut unknown = unknown_intrinsics(toolchain, module, cx)?;
        if !unknown.is_empty() {
            let unknown_anyway = unknown_intrinsics(bad, module, cx)?;
            unknown.retain(|it| !unknown_anyway.contains(it));
        }
        Ok(unknown.first().map(|name| format!("does not know {name}")))
    }
}

/// LLVM gives each intrinsic that it knows its attributes, and calls any other as a function.
fn unknown_intrinsics(toolchain: &Toolchain, module: &[u8], cx: &Context) -> Result<Vec<String>> {
    if memchr::memmem::find(module, b"llvm.").is_none() {
        return Ok(Vec::new());
    }
    let printed = cx.pool.rewrite(toolchain, module, "", &Options::default())?.unwrap_or_default();
    let printed = String::from_utf8_lossy(&printed);
    let bare = printed.lines().filter(|it| it.starts_with("declare ") && it.ends_with(')'));
    let names = bare.filter_map(|line| line.split_once("@llvm.")?.1.split('(').next());
    // The old declaration of an intrinsic that was upgraded may stay behind, with no call.
    let is_called = |name: &String| printed.matches(&format!("@{name}(")).count() > 1;
    Ok(names.map(|name| format!("llvm.{name}")).filter(is_called).collect())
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

/// The toolchain that the user named, or else the newest whose failure fits the goal. A plain error
/// comes last, as it mostly means that a version lacks a flag or a target.
fn bad_row(all: &[Checked], named: Option<usize>, is_fix: bool) -> Option<usize> {
    let last_pass = all.iter().rposition(|it| matches!(it.result, TestResult::Passes));
    let failures = all.iter().enumerate().filter_map(|(row, it)| Some((row, it.result.failure()?)));
    let best = failures.max_by_key(|&(row, failure)| {
        (named == Some(row), failure.kind != Kind::Error, !is_fix || Some(row) < last_pass, row)
    });
    best.map(|(row, _)| row)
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

/// `test` for an LLVM that has its passes under another spelling. Before 18, instcombine checks no
/// fixed point, and so has no parameter to turn that off.
pub fn in_its_words(test: &Test, toolchain: &Toolchain) -> Option<Test> {
    let compiler = test.invocation().filter(|_| toolchain.major().is_some_and(|it| it < 18))?;
    let older = compiler.respelling_passes(|pass| {
        if pass.contains("no-verify-fixpoint") { without_parameters(pass) } else { pass }
    });
    test.with_invocation(&older).filter(|_| older.value("passes") != compiler.value("passes"))
}

/// `test` as it runs with `toolchain`, or what that lacks.
fn retarget(test: &Test, toolchain: &Toolchain, all: &[Toolchain]) -> Result<Test, String> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bug_is_the_named_failure_or_else_the_newest_that_fits() {
        let bad = |rows: &str, named, is_fix| {
            let result = |row| match row {
                'c' => TestResult::Fails(Failure::of_kind(Kind::Crash)),
                'e' => TestResult::Fails(Failure::of_kind(Kind::Error)),
                _ => TestResult::Passes,
            };
            bad_row(&Vec::from_iter(rows.chars().map(|it| result(it).into())), named, is_fix)
        };
        assert_eq!(bad("c.ce", None, false), Some(2));
        assert_eq!(bad("c.ce", Some(3), false), Some(3));
        assert_eq!(bad("c.ce", None, true), Some(0));
        assert_eq!(bad("..", Some(1), false), None);
    }
}
