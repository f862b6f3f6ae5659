//! `bisect-commit`: finds the commit or toolchain at which a failure starts or stops.

mod args;
mod commits;
mod table;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use interestingness::Test;

use super::answer::Answer;
use super::console::Console;
use super::{exit, kinds};
use crate::case::{Context, Established, Input, locate};
use crate::files::{check_not_read, check_writable, is_same_file};
use crate::report::Summary;
use crate::steps::commits::{Commits, Goal, search_commits};
use crate::trouble::Explain;
pub use args::Args;

pub fn main() -> ExitCode {
    exit::main(|words| words, run)
}

fn run(args: Args, console: Console) -> Established<Answer> {
    let (started, input) = (Instant::now(), args.input.as_deref().map(Input::read).transpose()?);
    // One job by default, because a build fills a machine.
    let jobs = args.common.jobs.map_or(1, |_| args.common.jobs());
    let cx = &Context { jobs, ..args.common.context(&args.failure, &args.launcher)? };
    let kind = &*kinds::kind(&args.failure, &args.wrong_code, None, cx)?;
    let (Some(good), Some(bad)) = (args.good.clone(), args.bad.clone()) else {
        return table::run(&args, kind, input.as_ref(), cx, console);
    };
    let naming = args.failure.naming()?;
    // A script is the caller's, and a command the commit's.
    let test = match naming.test(args.input.as_deref().unwrap_or(Path::new("{}"))) {
        Some(script @ Test::Script(_)) => locate(script, None)?,
        test => test.context("name the compiler that each commit builds, as in `-- build/bin/llc -O3`, or a --test script")?,
    };
    if let Some(output) = &args.output {
        ensure!(
            !args.input.as_deref().is_some_and(|it| is_same_file(it, output)),
            "-o names the input; choose another"
        );
        check_writable(output)?;
        check_not_read(output, &naming.files_read(Path::new("")))?;
    }
    let asked = Commits {
        good,
        bad,
        work_dir: args.launcher.work_dir()?,
        goal: if args.find_fix { Goal::Fix } else { Goal::Regression },
        repeat: args.repeat.get() as usize,
        memory_limit: args.common.memory_limit,
        repo: args.repo,
        build: args.build,
        prebuilt: args.prebuilt,
        first_parent: args.first_parent,
        paths: args.paths,
        suspects: args.suspects,
        suspect_pass: args.suspect_pass,
        retry_skipped: args.retry_skipped,
        output: args.output,
    };
    let outcome = established!(search_commits(&asked, kind, (&test, input.as_ref()), cx));
    let summary = Summary::new(&outcome.located.bug, test.name(), outcome.tests, started.elapsed());
    commits::answer(&asked, outcome, summary, console).map(Ok)
}
