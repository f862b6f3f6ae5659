//! Checks that the published files, and not only what they were made from, show the bug.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use interestingness::{Command, Ending, Kind, Options};

use super::publish::Dossier;
use crate::case::Interrupted;
use crate::cli::check_interrupt;
use crate::report::{Milestone, Printed, RUN_SCRIPT};

/// How often `run.sh` must show a quick failure before it is trusted to do so at the first try.
const CONFIRMATIONS: usize = 3;
const TRIES_WHEN_FLAKY: usize = 20;

/// Runs the folder's own script, on its own scrubbed files. A bug that depends on the layout of
/// memory may not survive the change of file name, and then an earlier, larger module has to do.
pub fn confirm(dossier: &mut Dossier) -> Result<()> {
    let mut abandoned = Vec::new();
    loop {
        let wanted = if dossier.subject().bug.failure.is_runaway() { 1 } else { CONFIRMATIONS };
        for (tries, runs) in [(1, wanted), (TRIES_WHEN_FLAKY, 1)] {
            if tries > 1 && wanted == 1 {
                break;
            }
            dossier.tries = tries;
            dossier.publish()?;
            if (0..runs)
                .try_fold(true, |ok, _| anyhow::Ok(ok && script_shows_bug(dossier, None)?))?
            {
                if !abandoned.is_empty() {
                    let reason = "a smaller module failed here, but not when run.sh ran it";
                    dossier.missing.insert(Milestone::Reduce, reason.into());
                }
                return Ok(());
            }
        }
        let Some(earlier) = dossier.earlier.pop() else { break };
        abandoned.push(std::mem::replace(&mut dossier.specimen, earlier));
    }
    dossier.tries = 1;
    if let Some(smallest) = abandoned.into_iter().next() {
        dossier.specimen = smallest;
    }
    Err(match dossier.specimen.is_tested {
        true => anyhow!(
            "the test failed here, but run.sh does not; it may need more than the folder holds"
        ),
        false => anyhow!("the failure goes away once paths and user names are taken out of the IR"),
    })
}

/// With the tools in `bin`, or else the reported ones.
pub fn script_shows_bug(dossier: &mut Dossier, bin: Option<PathBuf>) -> Result<bool> {
    let (pool, subject) = (dossier.bench.pool, dossier.subject());
    let script = std::path::absolute(dossier.folder.path.join(RUN_SCRIPT))?;
    let bin = bin.or_else(|| dossier.hidden_bin()).unwrap_or_default();
    let command = Command::new([script]).in_dir(pool.temp_dir()).with_env("LLVM_BIN", bin);
    let limit = subject.limits.timeout * 2 * dossier.tries as u32 + Duration::from_secs(10);
    // The script sets its own limit on memory, if it needs one.
    let no_memory_limit = subject.bug.failure.kind == Kind::OutOfMemory;
    let options =
        Options { wall_limit: Some(limit), symbolize: true, no_memory_limit, ..Options::default() };
    let run = pool.exec(&command, &options)?;
    dossier.tests += 1;
    ensure!(run.ending != Ending::Cancelled, Interrupted);
    Ok(run.success())
}

/// Gives the test's own bytes to the compiler, and keeps the symbolized backtrace.
pub fn try_lit_test(dossier: &mut Dossier) -> Result<()> {
    let (bench, subject) = (dossier.bench, dossier.subject().clone());
    let test =
        dossier.lit_test().context("the command has a line break, which a RUN line cannot")?;
    let options = Options { symbolize: true, ..subject.options() };
    for _ in 0..if subject.bug.failure.is_runaway() { 1 } else { TRIES_WHEN_FLAKY } {
        let run = bench.pool.run(&subject.case.test, &test, &options)?;
        dossier.tests += 1;
        check_interrupt()?;
        if subject.bug.oracle.is_shown_by(&run) {
            let printed = Printed::of(&run, &bench.scrubber);
            // A compiler that is stopped may not get to the end of its dump.
            dossier.printed = Some(printed).filter(|it| !it.backtrace.is_empty());
            return Ok(());
        }
    }
    bail!("the failure does not recur on the module as lit would give it")
}
