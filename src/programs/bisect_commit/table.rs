//! `bisect-commit --toolchains`: a table of verdicts, and where they change.

use std::path::{Path, PathBuf};
use std::time::Instant;

use interestingness::{Invocation, Test, Toolchain};
use serde::Serialize;

use super::Args;
use super::commits::Change;
use crate::bisection::Mark;
use crate::case::{AnyBug, BugKind, Context, Established, Input, Naming, locate};
use crate::programs::answer::Answer;
use crate::programs::console::Console;
use crate::programs::kinds;
use crate::report::Summary;
use crate::steps::commits::Goal;
use crate::steps::establish::establish;
use crate::steps::versions::{Boundary, Sought, Survey, installed_for};
use crate::trouble::{Explain, Result};

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    change: Change,
    toolchains: Vec<Entry<'a>>,
    boundaries: Vec<BoundaryEntry>,
}

#[derive(Serialize)]
struct Entry<'a> {
    path: String,
    version: Option<&'a str>,
    verdict: &'static str,
    reason: &'a str,
}

#[derive(Serialize)]
struct BoundaryEntry {
    older: String,
    newer: String,
    fix: bool,
}

pub fn run(
    args: &Args,
    kind: &dyn BugKind,
    input: Option<&Input>,
    cx: &Context,
    console: Console,
) -> Established<Answer> {
    let started = Instant::now();
    let given: Vec<Toolchain> = args.toolchains.iter().map(|it| find(it)).collect::<Result<_>>()?;
    let in_source = established!(in_source(args, kind, input, &given, cx));
    let input = in_source.as_ref().map(|it| &it.subject().case.input).or(input);
    let (test, check) = match &in_source {
        Some(bug) => (bug.subject().case.test.clone(), bug.check()),
        None => {
            let test = established!(test(args, kind, input, given.first(), cx));
            let check = established!(kind.check(&test, input, cx));
            (test, check)
        }
    };
    let toolchains = if given.is_empty() { installed_for(&test) } else { given };
    ensure!(
        !toolchains.is_empty(),
        "no installed LLVM has this compiler; name install folders after --toolchains, or \
         revisions with --good and --bad"
    );
    cx.note(format!("trying {} toolchains", toolchains.len()));

    let sought = Sought {
        check: &*check,
        test: &test,
        module: input.map(|it| &it.bytes[..]),
        named: cx.llvm.clone().map(|it| (it, None)),
        is_fix: args.find_fix,
        timeout: test.timeout(cx.request.timeout),
        repeat: args.repeat.get() as usize,
        is_steady: false,
    };
    let survey = established!(sought.survey(toolchains, cx));

    let entries = entries(&survey, &args.toolchains);
    let table = table(&entries);
    let Some(bug) = &survey.bug else {
        if survey.rows.iter().all(|row| row.verdict == Mark::Skip) {
            bail!("no toolchain could be tested:\n{table}");
        }
        answer!(DoesNotFail, "no toolchain shows a failure:\n{table}");
    };
    let summary = Summary::new(bug, test.name(), survey.tests, started.elapsed());
    console.result(format!("{table}\n\n{}", conclusion(&survey, &test, args.find_fix)));
    let json = report(args, &survey, entries, summary);
    Answer::new(&json.change.summary, &json).map(Ok)
}

fn find(folder: &Path) -> Result<Toolchain> {
    Toolchain::find(folder.as_os_str()).ok().with_context(|| {
        format!(
            "{} is no toolchain; --toolchains takes folders that hold bin/opt, bin/llc or \
             bin/clang, or the major versions of installed LLVMs",
            folder.display()
        )
    })
}

/// If `input` is a source: its bug under the newest compiler that has one.
fn in_source(
    args: &Args,
    kind: &dyn BugKind,
    input: Option<&Input>,
    given: &[Toolchain],
    cx: &Context,
) -> Established<Option<AnyBug>> {
    let naming = args.failure.naming()?;
    let (Naming::Command(command), Some(input), true) = (&naming, input, kind.takes_source())
    else {
        return Ok(Ok(None));
    };
    let (command, mut answer) = (Invocation::read(command), None);
    let all = if given.is_empty() {
        installed_for(&Test::Command(command.command()))
    } else {
        given.to_vec()
    };
    for compiler in all.iter().rev().filter_map(|it| it.tool(&command.plain_name())) {
        let naming = Naming::Command(command.with_program(compiler).command());
        match kinds::in_source(kind, input, &naming, cx).transpose()? {
            None => break,
            Some(Ok((bug, _))) => return Ok(Ok(Some(bug))),
            Some(Err(no_bug)) => answer = answer.or(Some(no_bug)),
        }
    }
    Ok(answer.map_or(Ok(None), Err))
}

/// The test, for any toolchain. `any` stands in for the one that each run will get.
fn test(
    args: &Args,
    kind: &dyn BugKind,
    input: Option<&Input>,
    any: Option<&Toolchain>,
    cx: &Context,
) -> Established<Test> {
    let naming = args.failure.naming()?;
    match naming.test(args.input.as_deref().unwrap_or(Path::new(""))) {
        Some(script @ Test::Script(_)) => return locate(script, None).map(Ok),
        Some(command) => return Ok(Ok(command)),
        None => {}
    }
    if let Naming::InProcess(pipeline) = naming {
        let any = any.cloned().or_else(|| Toolchain::each_installed().next());
        return Ok(Ok(Test::InProcess(any.context("found no LLVM; name --toolchains")?, pipeline)));
    }
    let input = input.context("name the input file")?.clone();
    Ok(establish(kind, input, &naming, cx)?.map(|(bug, _)| bug.subject().case.test.clone()))
}

fn entries<'a>(survey: &'a Survey, given: &[PathBuf]) -> Vec<Entry<'a>> {
    let entries = survey.rows.iter().enumerate().map(|(at, row)| {
        let folder = given.get(at).filter(|it| it.is_dir());
        Entry {
            path: folder.map_or(row.toolchain.root(), |it| it).display().to_string(),
            version: row.toolchain.version(),
            verdict: Goal::Regression.term(row.verdict),
            reason: &row.reason,
        }
    });
    entries.collect()
}

fn table(entries: &[Entry]) -> String {
    let width = entries.iter().map(|entry| entry.path.chars().count()).max().unwrap_or(0);
    let lines = entries.iter().map(|Entry { path, version, verdict, reason }| {
        format!("{verdict:4}  {:7}  {path:width$}  {reason}", version.unwrap_or("?"))
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn conclusion(survey: &Survey, test: &Test, finds_fix: bool) -> String {
    let boundaries = survey.boundaries();
    let describe = |&Boundary { older, newer, is_fix }: &Boundary| {
        let (before, after) = (&survey.rows[older].toolchain, &survey.rows[newer].toolchain);
        let (change, old, new) =
            if is_fix { ("fixed", "bad", "good") } else { ("broke", "good", "bad") };
        let skipped = match newer - older - 1 {
            0 => String::new(),
            count => format!(", with {count} skipped between them"),
        };
        format!("{change}: {old} in {before}, {new} in {after}{skipped}")
    };
    let mut lines: Vec<String> = boundaries.iter().map(describe).collect();
    if boundaries.iter().all(|it| it.is_fix != finds_fix) {
        lines.push(match finds_fix {
            false => "no good toolchain is older than a bad one; add older ones".into(),
            true => "no good toolchain is newer than a bad one; add newer ones".into(),
        });
    }
    if matches!(test, Test::Script(_)) && boundaries.is_empty() {
        lines.push("the script must take its compiler from PATH or $LLVM_BIN".into());
    }
    lines.join("\n")
}

fn report<'a>(args: &Args, survey: &Survey, entries: Vec<Entry<'a>>, summary: Summary) -> Json<'a> {
    let path = |row: usize| entries[row].path.clone();
    let boundaries = survey.boundaries();
    // The newest change is the one that still holds.
    let sought = boundaries.iter().rfind(|it| it.is_fix == args.find_fix);
    // With nothing good before it, the oldest bad toolchain and the skips up to it all may be first.
    let oldest_tested = survey.rows.iter().position(|row| row.verdict != Mark::Skip);
    let unbounded =
        oldest_tested.filter(|&row| !args.find_fix && survey.rows[row].verdict == Mark::Bad);
    let suspects = sought.map(|it| it.older + 1..=it.newer).or(unbounded.map(|row| 0..=row));
    let changes = boundaries.iter().map(|it| BoundaryEntry {
        older: path(it.older),
        newer: path(it.newer),
        fix: it.is_fix,
    });
    Json {
        change: Change {
            summary,
            find_fix: args.find_fix,
            last_good: sought.map(|it| path(it.older)),
            first_bad: sought.filter(|it| it.older + 1 == it.newer).map(|it| path(it.newer)),
            suspects: suspects.into_iter().flatten().map(path).collect(),
            builds: 0,
        },
        boundaries: changes.collect(),
        toolchains: entries,
    }
}
