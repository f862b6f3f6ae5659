//! `bisect-commit`: finds the commit or toolchain at which a failure starts or stops.

mod args;
mod checkout;
mod history;
mod key;
mod machine_fault;
mod pass_sources;
mod prober;
mod replay;
mod report;
mod run;
mod search;
mod store;
mod table;
mod tester;
pub mod toolchains;
mod user_repo;

use std::ffi::OsString;
use std::time::Instant;

pub use args::Args;
pub use history::Description;

use crate::bisection::Mark;
use crate::bugs::wrong_code::conclude;

pub fn run(args: Args) -> anyhow::Result<()> {
    let (started, wrong_code) = (Instant::now(), &args.wrong_code);
    anyhow::ensure!(wrong_code.wrong_code || wrong_code.run.is_none(), "--run needs --wrong-code");
    let result = match (&args.good, &args.bad) {
        (Some(good), Some(bad)) => run::run(&args, good, bad).map(drop),
        _ => table::run(&args),
    };
    result.map_err(|error| conclude(error, started.elapsed(), args.common.console()))
}

/// Searches as these arguments of `bisect-commit` say, and gives the commits of which one is the
/// first bad one.
pub fn suspects(arguments: Vec<OsString>) -> anyhow::Result<Vec<Description>> {
    let words = [OsString::from("bisect-commit")].into_iter().chain(arguments);
    let args = Args { is_silent: true, ..<Args as clap::Parser>::try_parse_from(words)? };
    let [good, bad] = [&args.good, &args.bad].map(|it| it.as_deref().unwrap_or_default());
    run::run(&args, good, bad)
}

/// Which change is sought. The search itself always calls the older side good.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Regression,
    Fix,
}

impl Goal {
    /// Turns a verdict on the bug into a side of the search, or back.
    fn side(self, verdict: Mark) -> Mark {
        match (self, verdict) {
            (Self::Fix, Mark::Good) => Mark::Bad,
            (Self::Fix, Mark::Bad) => Mark::Good,
            _ => verdict,
        }
    }

    /// The word for a side of the search. git refuses `good` and `bad` with swapped meanings.
    fn term(self, side: Mark) -> &'static str {
        match (self, side) {
            (_, Mark::Skip) => "skip",
            (Self::Regression, Mark::Good) => "good",
            (Self::Regression, Mark::Bad) => "bad",
            (Self::Fix, Mark::Good) => "broken",
            (Self::Fix, Mark::Bad) => "fixed",
        }
    }
}
