//! The report of a compile that no test on IR stands for.

use std::time::Instant;

use anyhow::Result;

use super::publish::write;
use crate::cli::Summary;
use crate::frontends::{Captured, Outcome};
use crate::report::{Folder, Lengths, Milestone, Missing, Printed, Report, Scrubber, title};

pub fn reason(outcome: &Outcome) -> Option<&'static str> {
    match outcome {
        Outcome::Reproduced(_) => None,
        Outcome::FrontEnd => {
            Some("the front end fails before there is valid IR; reduce the source with C-Vise")
        }
        Outcome::Unreproduced(_) => {
            Some("nothing that reads IR fails in the same way; captured.ll is the compiler's IR")
        }
    }
}

/// Writes what the compiler said, and the IR that it was working on if it got that far.
pub fn publish(
    captured: &Captured,
    scrubber: &Scrubber,
    folder: &Folder,
    started: Instant,
) -> Result<Report> {
    let Captured { origin, failure, run, outcome, .. } = captured;
    let summary = Summary::new(failure, "command", 1, started.elapsed());
    let mut report = Report {
        printed: Printed::of(run, scrubber),
        missing: Vec::from_iter(
            reason(outcome).map(|it| Missing { stage: Milestone::Capture, reason: it.into() }),
        ),
        ..Report::new(summary, Some(origin), scrubber)
    };
    let module = match outcome {
        Outcome::Unreproduced(module) => Some(scrubber.module(module, Lengths::Shortest)),
        _ => None,
    };
    let text = module.as_deref().unwrap_or_default();
    report.title = title(&report, failure, text, scrubber);
    write(folder, report, Vec::from_iter(module.map(|it| ("captured.ll".into(), it))), None)
}
