//! Sets up a search of commits, and describes its answer.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs};

use interestingness::Test;

use super::checkout::{Checkout, SHARED};
use super::history::{Description, FileChange, History};
use super::key::{Key, Keys};
use super::prober::{Prober, Supply};
use super::search::{CommitSearch, Ends, Hints, Located, PrebuiltSearch, Scope};
use super::store::{self, Store};
use super::user_repo::{Oid, UserRepo};
use super::{Commits, Goal};
use crate::case::{BugKind, Context, Established, Input};
use crate::trouble::{Explain, Result, interrupt};

pub struct Outcome {
    pub located: Located,
    /// For each of its suspects.
    pub suspects: Vec<Description>,
    /// What the one suspect changes, if there is only one and the clone can tell.
    pub files: Option<Vec<FileChange>>,
    pub tests: u64,
    pub builds: u64,
    pub prebuilt: u64,
}

#[derive(serde::Serialize)]
pub struct Skipped {
    pub commit: String,
    pub reason: String,
    pub log: PathBuf,
}

/// `test` runs at the root of each checkout. The context has a job for each checkout.
pub fn search_commits(
    asked: &Commits,
    kind: &dyn BugKind,
    (test, input): (&Test, Option<&Input>),
    cx: &Context,
) -> Established<Outcome> {
    let (good, bad) = (&*asked.good, &*asked.bad);
    let user_repo = UserRepo::open(asked.repo.as_deref())?;
    let revisions = [(good, user_repo.resolve(good)?), (bad, user_repo.resolve(bad)?)];

    let repository =
        Key::default().add(user_repo.common_dir.as_os_str().as_encoded_bytes()).digest();
    let is_ours = asked.work_dir.is_none();
    let work_dir = asked.work_dir.clone().map_or_else(|| default_work_dir(&repository), Ok)?;
    let _lock = store::lock(&work_dir)?;
    let checkouts = work_dir.join("checkouts").join(repository);
    let history = History::open(&user_repo, &checkouts.join(SHARED))
        .with_context(|| format!("cannot set up {}", checkouts.display()))?;
    let ends = ends(asked, &history, revisions, cx)?;
    let range = history.range(ends.older, ends.newer, asked.first_parent)?;
    let hints = Hints::new(asked, &history, &range, cx)?;
    let scope = Scope { asked, cx, history: &history, range: &range, ends, hints: &hints };
    cx.note(format!("keeping builds, verdicts and logs in {}", work_dir.display()));

    let (check, tests) = (established!(kind.check(test, input, cx)), AtomicU64::new(0));
    cx.pool.expect_builds();
    let input = input.map(|it| &it.bytes[..]);
    let prober = |supply| -> Result<Prober> {
        // A prebuilt compiler must not be mixed up with what a build has made.
        let (line, verdicts, prefix) = match supply {
            Supply::Build(line) => (line, "verdicts", ""),
            Supply::Prebuilt(line) => (line, "prebuilt", "prebuilt-"),
        };
        let keys = Keys::new(asked, line, (test, input), kind, &cx.request);
        let checkout = |job| Checkout::new(checkouts.join(format!("{prefix}{job}")), &user_repo);
        Ok(Prober {
            cx,
            check: &*check,
            input,
            repeat: asked.repeat,
            tests: &tests,
            test,
            supply,
            store: Store::open(&work_dir.join(verdicts), &keys)?,
            checkouts: (1..=cx.jobs.min(range.commits.len())).map(checkout).collect(),
            supplied: AtomicU64::new(0),
        })
    };
    let builder = prober(Supply::Build(asked.build.as_deref().unwrap_or_default()))?;
    let fetcher = asked.prebuilt.as_deref().map(Supply::Prebuilt).map(prober).transpose()?;

    let answer = match &fetcher {
        Some(fetcher) => {
            PrebuiltSearch::new(scope, fetcher, asked.build.as_ref().and(Some(&builder)))?.run()
        }
        None => CommitSearch::new(scope, &builder)?.run(),
    };
    if interrupt().is_cancelled() {
        cx.note("the verdicts so far are kept; the same command goes on from here");
    }
    let located = established!(answer);
    let suspects =
        located.suspects.iter().map(|it| history.describe(*it)).collect::<Result<_, _>>()?;
    let files = if let [found] = located.suspects[..] { history.changes(found).ok() } else { None };
    let count = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
    let (tests, builds) = (count(&tests), count(&builder.supplied));
    let prebuilt = fetcher.map_or(0, |fetcher| count(&fetcher.supplied));
    // Builds take gigabytes, and nobody looks for them in a folder they did not choose.
    if is_ours {
        fs::remove_dir_all(&checkouts)
            .with_context(|| format!("cannot remove {}", checkouts.display()))?;
    }
    Ok(Ok(Outcome { located, suspects, files, tests, builds, prebuilt }))
}

fn ends(
    asked: &Commits,
    history: &History,
    revisions: [(&str, Oid); 2],
    cx: &Context,
) -> Result<Ends> {
    let [(good, good_id), (bad, bad_id)] = revisions;
    ensure!(good_id != bad_id, "--good {good} and --bad {bad} are the same commit");
    let ends = |older: Oid, newer: Oid| Ok(Ends { older, newer });
    match asked.goal {
        Goal::Regression if history.is_ancestor(bad_id, good_id)? => bail!(
            "--bad {bad} is older than --good {good}; swap them, or add --find-fix to look for \
             the commit that fixed the bug"
        ),
        Goal::Regression => ends(good_id, bad_id),
        // A fix can only follow the bug, so there is one thing that this order can mean.
        Goal::Fix if history.is_ancestor(good_id, bad_id)? => {
            cx.note(format!(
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
