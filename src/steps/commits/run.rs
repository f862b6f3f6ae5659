//! Sets up a search of commits from the command line, and reports its answer.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use interestingness::{Pool, Test};

use super::checkout::{Checkout, SHARED};
use super::history::Description;
use super::history::History;
use super::key::{Key, Keys};
use super::prober::{Prober, Supply};
use super::search::{CommitSearch, Ends, Hints, PrebuiltSearch, Scope};
use super::store::{self, Store};
use super::tester::Tester;
use super::user_repo::{Oid, UserRepo};
use super::{Args, Goal, report};
use crate::case::{Input, locate};
use crate::cli::{Summary, check_not_read, check_writable, interrupt};

/// Gives the commits of which one is the first bad one.
pub fn run(args: &Args, good: &str, bad: &str) -> Result<Vec<Description>> {
    let started = Instant::now();
    let console = args.common.console();
    let input = args.input.as_deref().map(Input::read).transpose()?;
    let test = test_in_checkout(args)?;
    if let Some(output) = &args.output {
        let is_input = |input: &Path| {
            fs::canonicalize(output).is_ok_and(|it| fs::canonicalize(input).ok() == Some(it))
        };
        ensure!(!args.input.as_deref().is_some_and(is_input), "-o names the input; choose another");
        check_writable(output)?;
        check_not_read(output, &args.failure.naming()?.files_read(Path::new("")))?;
    }

    let user_repo = UserRepo::open(args.repo.as_deref())?;
    let revisions = [(good, user_repo.resolve(good)?), (bad, user_repo.resolve(bad)?)];
    let settings = args.launcher.settings(&args.common)?;
    let repository =
        Key::default().add(user_repo.common_dir.as_os_str().as_encoded_bytes()).digest();
    let is_ours = settings.work_dir.is_none();
    let work_dir = settings.work_dir.clone().map_or_else(|| default_work_dir(&repository), Ok)?;
    let _lock = store::lock(&work_dir)?;
    let checkouts = work_dir.join("checkouts").join(repository);
    let history = History::open(&user_repo, &checkouts.join(SHARED))
        .with_context(|| format!("cannot set up {}", checkouts.display()))?;
    let ends = ends(args, &history, revisions)?;
    let range = history.range(ends.older, ends.newer, args.first_parent)?;
    let hints = Hints::new(args, &history, &range)?;
    let scope = Scope { args, history: &history, range: &range, ends, hints: &hints };
    console.note(format!("keeping builds, verdicts and logs in {}", work_dir.display()));

    let pool = Pool::new(settings)?;
    let tester = Tester::new(args, &pool, &test, input.as_ref())?;
    let prober = |supply| -> Result<Prober> {
        // A prebuilt compiler must not be mixed up with what a build has made.
        let (line, verdicts, prefix) = match supply {
            Supply::Build(line) => (line, "verdicts", ""),
            Supply::Prebuilt(line) => (line, "prebuilt", "prebuilt-"),
        };
        let keys = Keys::new(args, line, &test, tester.input);
        let checkout = |job| Checkout::new(checkouts.join(format!("{prefix}{job}")), &user_repo);
        Ok(Prober {
            tester: &tester,
            test: &test,
            supply,
            store: Store::open(&work_dir.join(verdicts), &keys)?,
            checkouts: (1..=args.jobs().min(range.commits.len())).map(checkout).collect(),
            supplied: AtomicU64::new(0),
        })
    };
    let builder = prober(Supply::Build(args.build.as_deref().unwrap_or_default()))?;
    let fetcher = args.prebuilt.as_deref().map(Supply::Prebuilt).map(prober).transpose()?;

    let answer = match &fetcher {
        Some(fetcher) => {
            PrebuiltSearch::new(scope, fetcher, args.build.as_ref().and(Some(&builder)))?.run()
        }
        None => CommitSearch::new(scope, &builder)?.run(),
    };
    if interrupt().is_cancelled() {
        console.note("the verdicts so far are kept; the same command goes on from here");
    }
    let answer = answer?;
    let count = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
    let summary = Summary::new(&answer.bug, test.name(), count(&tester.runs), started.elapsed());
    let prebuilt = fetcher.map_or(0, |fetcher| count(&fetcher.supplied));
    if !args.is_silent {
        report::print(args, &history, &answer, summary, count(&builder.supplied), prebuilt)?;
    }
    let suspects = answer.suspects.iter().map(|it| history.describe(*it));
    let suspects = suspects.collect::<Result<Vec<_>, _>>()?;
    // Builds take gigabytes, and nobody looks for them in a folder they did not choose.
    if is_ours {
        fs::remove_dir_all(&checkouts)
            .with_context(|| format!("cannot remove {}", checkouts.display()))?;
    }
    Ok(suspects)
}

/// The test, ready to run from any checkout: a script is the caller's, a command the commit's.
fn test_in_checkout(args: &Args) -> Result<Test> {
    match args.failure.naming()?.test(args.input.as_deref().unwrap_or(Path::new("{}"))) {
        Some(script @ Test::Script(_)) => locate(script, None),
        Some(command) => Ok(command),
        None => bail!(
            "name the compiler that each commit builds, as in `-- build/bin/llc -O3`, \
             or a --test script"
        ),
    }
}

fn ends(args: &Args, history: &History, revisions: [(&str, Oid); 2]) -> Result<Ends> {
    let [(good, good_id), (bad, bad_id)] = revisions;
    ensure!(good_id != bad_id, "--good {good} and --bad {bad} are the same commit");
    let ends = |older: Oid, newer: Oid| Ok(Ends { older, newer });
    match args.goal() {
        Goal::Regression if history.is_ancestor(bad_id, good_id)? => bail!(
            "--bad {bad} is older than --good {good}; swap them, or add --find-fix to look for \
             the commit that fixed the bug"
        ),
        Goal::Regression => ends(good_id, bad_id),
        // A fix can only follow the bug, so there is one thing that this order can mean.
        Goal::Fix if history.is_ancestor(good_id, bad_id)? => {
            args.common.console().note(format!(
                "{good} is the older revision, so it is taken to have the bug and {bad} the fix"
            ));
            ends(good_id, bad_id)
        }
        Goal::Fix => ends(bad_id, good_id),
    }
}

fn default_work_dir(repository: &str) -> Result<PathBuf> {
    let cache = (env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute()))
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("there is no home folder to keep builds in; give --work-dir")?;
    Ok(cache.join("llwhittle/bisect-commit").join(repository))
}
