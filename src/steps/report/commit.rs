//! Adds the first bad commit to a finished report, by bisecting with its reduced case.

use std::path::Path;
use std::time::Duration;

use interestingness::{Command, Invocation, PLACEHOLDER, Test};

use super::draft::Draft;
use crate::case::{Capture, Context, Input};
use crate::report::Scrubbed;
use crate::steps::commits::{Commits, search_commits};
use crate::trouble::{Explain, Result};

/// `bin` is where in a checkout the builds leave their tools.
pub fn search(draft: &mut Draft, commits: &Commits, bin: &Path, capture: &Capture) -> Result<()> {
    capture.cx.note("looking for the first bad commit");
    let (report, folder) = (draft.report(), std::path::absolute(&draft.folder.path)?);
    let (name, module) = draft.case.file();
    ensure!(
        report.summary.regressions.is_empty() || draft.bug().compilers().len() == 1,
        "the measure needs both opt and llc, and a search of the commits runs one command"
    );
    // The command will run in a checkout, away from the files beside the report.
    let beside = format!("={}/", folder.display());
    let moved = |word: &Scrubbed| {
        if **word == name { PLACEHOLDER.to_owned() } else { word.replace("=./", &beside) }
    };
    let command = Invocation::parse(&Command::new(report.command.iter().flatten().map(moved)));
    let command = command.tool.map(|_| command.with_program(bin.join(command.plain_name())));
    let command = command.context("the reproducer is a script, which names its own compiler")?;

    let commits = Commits {
        suspect_pass: report.culprit.as_ref().map(|it| it.pass.to_string()),
        ..commits.clone()
    };
    let timeout = report.shown.timeout.map(Duration::from_secs_f64).or(capture.cx.request.timeout);
    // A build fills a machine.
    let cx = Context { jobs: 1, ..capture.cx.with(|it| it.timeout = timeout) };
    let input = Input {
        path: folder.join(&name),
        ..draft.bug().subject().case.input.with(module.to_vec())
    };
    let test = Test::command(command.command(), &input.path);
    match search_commits(&commits, capture.kind, (&test, Some(&input)), &cx)? {
        Ok(outcome) => draft.set_first_bad(&outcome.suspects),
        Err(no_bug) => bail!("{}", no_bug.reason()),
    }
    Ok(())
}
