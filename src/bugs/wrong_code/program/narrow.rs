//! Finds one program of a test suite that fails alone, since the search runs it dozens of times.

use std::collections::BTreeMap;

use interestingness::{Command, Ending, Run, TestLog, TestProcess, quote};
use signal_hook::consts::{SIGKILL, SIGTERM, SIGXCPU};

use super::relinker::{Relinker, Tested};
use super::test::{Compared, ProjectTest};
use crate::bugs::wrong_code::build::Runner;
use crate::bugs::wrong_code::expected::Expected;
use crate::trouble::Result;

/// Each costs two runs of a part of the suite.
const MOST_TRIED: usize = 4;
/// After so many that are not why the suite fails, the whole of it is run.
const MOST_FOUND: usize = 3;

#[derive(Default)]
pub struct Narrowing {
    tried: Vec<Command>,
    found: usize,
}

impl Narrowing {
    /// A process of the run in `actual` that succeeds once it is unoptimised, and its own run.
    /// What fails in the `reference` too, as a test of an error does, is passed over.
    pub fn find(
        &mut self,
        relinker: &Relinker,
        whole: &ProjectTest,
        actual: &TestLog,
        reference: Option<&TestLog>,
    ) -> Result<Option<(ProjectTest, Run)>> {
        let is_expected = |process: &TestProcess| {
            let mut others = reference.iter().flat_map(|log| &log.processes);
            others.any(|it| it.command.argv == process.command.argv && it.ending == process.ending)
        };
        let runs_product = |at: usize| actual.family(at).any(|it| whole.runs_a_product(it));
        let mut failing = Vec::from_iter((1..actual.processes.len()).filter(|at| {
            let process = &actual.processes[*at];
            process.ending != Some(Ending::Exit(0)) && !is_expected(process) && runs_product(*at)
        }));
        failing.sort_by_cached_key(|at| actual.family(*at).count());
        let mut left = MOST_TRIED;
        for at in failing {
            let process = &actual.processes[at];
            if left == 0 || self.found == MOST_FOUND || self.tried.contains(&process.command) {
                continue;
            }
            left -= 1;
            self.tried.push(process.command.clone());
            let (command, products) = (process.command.clone(), BTreeMap::new());
            let test = ProjectTest { command, products, ..whole.comparing(Compared::Ending) };
            let test = test.loading(relinker, actual.family(at), actual)?;
            if let Some(run) = fails_alone(relinker, &test, process)? {
                self.found += 1;
                let line = quote(&test.command.argv);
                relinker
                    .cx
                    .note(format_args!("of the test, only this is run from now on: {line:.200}"));
                return Ok(Some((test, run)));
            }
        }
        Ok(None)
    }
}

fn fails_alone(relinker: &Relinker, test: &ProjectTest, seen: &TestProcess) -> Result<Option<Run>> {
    let run = |tested: Tested, limit| -> Result<_> {
        let program = relinker.link(test, tested)?.ok();
        program.map(|it| relinker.test(test, &it.command, limit)).transpose()
    };
    let reference = run(Tested::Relinked(&relinker.unoptimised(test)?), relinker.cx.timeout())?;
    let Some(reference) = reference.filter(Run::success) else { return Ok(None) };
    let limit = Expected::observed(&reference, String::new()).time_limit(&Runner::Native);
    // One that was stopped from outside hung.
    let own =
        seen.ending.clone().filter(|it| !matches!(it, Ending::Signal(SIGXCPU | SIGKILL | SIGTERM)));
    let ending = own.unwrap_or(Ending::TimedOut);
    Ok(run(Tested::Own, limit)?.filter(|it| it.ending == ending))
}
