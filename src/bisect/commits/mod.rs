//! `bisect-commit`: finds the commit or toolchain at which a failure starts or stops.

mod args;
mod checkout;
mod history;
mod hunt;
mod prober;
mod replay;
mod report;
mod session;
mod store;
mod table;
pub mod toolchains;
mod trial;

pub use args::Args;

use super::search::Verdict;

pub fn run(args: Args) -> anyhow::Result<()> {
    match (&args.good, &args.bad) {
        (Some(good), Some(bad)) => session::run(&args, good, bad),
        _ => table::run(&args),
    }
}

/// Which change is sought. The search itself always calls the older side good.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Regression,
    Fix,
}

impl Goal {
    /// Turns a verdict on the bug into a side of the search, or back.
    fn side(self, verdict: Verdict) -> Verdict {
        match (self, verdict) {
            (Self::Fix, Verdict::Good) => Verdict::Bad,
            (Self::Fix, Verdict::Bad) => Verdict::Good,
            _ => verdict,
        }
    }

    /// The word for a side of the search. git refuses `good` and `bad` with swapped meanings.
    fn term(self, side: Verdict) -> &'static str {
        match (self, side) {
            (_, Verdict::Skip) => "skip",
            (Self::Regression, Verdict::Good) => "good",
            (Self::Regression, Verdict::Bad) => "bad",
            (Self::Fix, Verdict::Good) => "broken",
            (Self::Fix, Verdict::Bad) => "fixed",
        }
    }
}
