//! Checks that the published files, and not only what they were made from, show the bug.

use std::path::PathBuf;
use std::time::Duration;

use interestingness::{Command, Kind, Options};

use super::draft::Draft;
use crate::report::{Milestone, RUN_SCRIPT};
use crate::trouble::{Result, Trouble};

/// How often `run.sh` must show a quick failure before it is trusted to do so at the first try.
pub const CONFIRMATIONS: usize = 3;
pub const TRIES_WHEN_FLAKY: usize = 20;

/// Runs the folder's own script, on its own scrubbed files. A bug that depends on the layout of
/// memory may not survive the change of file name, and then an earlier, larger module has to do.
pub fn confirm(draft: &mut Draft) -> Result<()> {
    let (mut abandoned, fewest_tries) = (Vec::new(), draft.files.tries);
    loop {
        let wanted = if draft.bug().subject().failure.is_runaway() { 1 } else { CONFIRMATIONS };
        for (tries, runs) in [(1, wanted), (TRIES_WHEN_FLAKY, 1)] {
            if tries < fewest_tries || tries > fewest_tries && wanted == 1 {
                continue;
            }
            draft.files.tries = tries;
            draft.publish()?;
            if (0..runs).try_fold(true, |ok, _| {
                Ok::<_, Trouble>(ok && script_status(draft, None)? == Some(0))
            })? {
                if !abandoned.is_empty() {
                    let reason = "a smaller module failed here, but not when run.sh ran it";
                    draft.miss(Milestone::Reduce, reason);
                }
                return Ok(());
            }
        }
        let Some(earlier) = draft.earlier.pop() else { break };
        abandoned.push(std::mem::replace(&mut draft.case, earlier));
    }
    draft.files.tries = 1;
    if let Some(smallest) = abandoned.into_iter().next() {
        draft.case = smallest;
    }
    ensure!(
        draft.case.is_tested,
        "the failure goes away once paths and user names are taken out of the IR"
    );
    bail!("the test failed here, but run.sh does not; it may need more than the folder holds")
}

/// How run.sh exits with the tools in `bin`, or else with the reported ones.
pub fn script_status(draft: &mut Draft, bin: Option<PathBuf>) -> Result<Option<i32>> {
    let (cx, subject) = (draft.cx, draft.bug().subject());
    let script = std::path::absolute(draft.folder.path.join(RUN_SCRIPT))?;
    let bin = bin.or(draft.evidence()?.hidden_bin).unwrap_or_default();
    let command = Command::new([script]).in_dir(cx.pool.temp_dir()).with_env("LLVM_BIN", bin);
    let confiner = (!cx.request.trusts_input).then(|| cx.pool.confiner()).transpose()?;
    let command = command.with_env("RUN_UNDER", confiner.unwrap_or_default());
    let limit = subject.limits.timeout * 2 * draft.files.tries as u32 + Duration::from_secs(60);
    // The script sets its own limit on memory, if it needs one.
    let no_memory_limit = subject.failure.kind == Kind::OutOfMemory;
    let options =
        Options { wall_limit: Some(limit), symbolize: true, no_memory_limit, ..Options::default() };
    draft.tests += 1;
    Ok(cx.exec(&command, &options)?.ending.shell_status())
}
