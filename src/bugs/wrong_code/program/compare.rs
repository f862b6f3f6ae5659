//! Runs the user's test on their own build and on an unoptimised one, and finds what differs.

use std::path::Path;
use std::time::Duration;

use interestingness::{Behaviour, Ending, Oracle, Run, TestLog};

use super::narrow::Narrowing;
use super::relinker::{Relinker, Tested};
use super::test::{Compared, ProjectTest};
use super::untried::untried;
use crate::bugs::wrong_code::build::Runner;
use crate::bugs::wrong_code::expected::Expected;
use crate::case::{Established, NoBug, NoReference, reference_run, relative};
use crate::trouble::Result;

/// Each process of a suite has `--timeout`, and all together have this many times as long.
const SUITE_TIMEOUTS: u32 = 30;
/// Of the files that differ, this many are compared.
const MOST_FILES: usize = 4;

/// What the user has asked.
pub struct Request<'a> {
    /// What the test is called in a sentence.
    pub name: String,
    /// The name of the build command.
    pub builder: String,
    pub program: Option<&'a Path>,
    /// Whether the test is the project's own, which has no `{}` and says by itself if it passes.
    pub is_suite: bool,
}

impl Request<'_> {
    pub fn time_limit(&self, relinker: &Relinker) -> Duration {
        relinker.cx.timeout() * if self.is_suite { SUITE_TIMEOUTS } else { 1 }
    }
}

/// A test that tells the two builds apart, and its run on the user's. A suite has had its `first`.
pub fn difference(
    relinker: &Relinker,
    request: &Request,
    mut test: ProjectTest,
    first: Option<&(Run, TestLog)>,
    narrowing: &mut Narrowing,
) -> Established<(ProjectTest, Run)> {
    let name = &request.name;
    if let Some((run, log)) = first {
        test = test.loading(relinker, log.processes.iter(), log)?;
        if !run.success()
            && let Some(found) = narrowing.find(relinker, &test, log, None)?
        {
            return Ok(Ok(found));
        }
    }
    let logged =
        |test: &ProjectTest, tested: Tested, limit| relinker.logged(test, tested, limit, false);
    let unoptimised = |test: &ProjectTest| {
        logged(test, Tested::Relinked(&relinker.unoptimised(test)?), request.time_limit(relinker))
    };
    // A test that gets further loads more.
    let (reference, reference_log) = loop {
        let (run, log) = unoptimised(&test)?;
        let wider = test.loading(relinker, log.processes.iter(), &log)?;
        if wider.products == test.products {
            break (run, log);
        }
        test = wider;
    };
    if relinker.optimised_units(&test).is_empty() {
        let advice = match test.products.is_empty() {
            true => "it loads nothing that the build links".into(),
            false => "set CC and CXX to clang, and build with -O1 or more".into(),
        };
        let reason = untried(relinker, request, &test, &reference_log).unwrap_or(advice);
        answer!(Unproved, "no object of {name} is optimised by clang or rustc: {reason}");
    }
    if let Some((run, log)) = first
        && !run.success()
        && let Some(found) = narrowing.find(relinker, &test, log, Some(&reference_log))?
    {
        return Ok(Ok(found));
    }
    established!(steady_reference(1, || Ok(test
        .comparing(Compared::Ending)
        .seen(reference.clone()))));
    let limit = Expected::observed(&reference, String::new()).time_limit(&Runner::Native);
    // A suite that passes is run anew, so that a date which it prints lies between two references.
    let anew;
    let (actual, log) = match first.filter(|it| it.0.ending != reference.ending) {
        Some((run, log)) => (run.clone(), log),
        None => {
            anew = logged(&test, Tested::Own, limit)?;
            (anew.0.clone(), &anew.1)
        }
    };
    if request.is_suite && actual.success() && !reference.success() {
        answer!(
            Unproved,
            "the test passes as it is built, and fails without optimisation, perhaps at a time limit \
             of its own:\n{}",
            reference.excerpt()
        );
    }
    if actual.ending != reference.ending {
        let test = test.comparing(Compared::Ending);
        return Ok(Ok((test.clone(), test.seen(actual))));
    }
    let (again, again_log) = unoptimised(&test)?;
    let runs = std::cell::RefCell::new([&reference, &again].into_iter().cycle());
    established!(steady_reference(2, || Ok(runs.borrow_mut().next().unwrap_or(&again).clone())));
    if actual.stdout != reference.stdout {
        return Ok(Ok((test, actual)));
    }
    let mut unread = (actual.stderr != reference.stderr
        || !request.is_suite && actual.stdout.is_empty() && !actual.stderr.is_empty())
    .then(|| {
        let example = if request.is_suite { "add 2>&1 to --run" } else { "try --run '{} 2>&1'" };
        format!("what it prints on stderr was not compared; {example}")
    });
    let logs = [&reference_log, &again_log, log];
    let mut files = Vec::from_iter(logs.iter().flat_map(|it| it.written.keys()));
    files.sort_by_key(|file| (!is_result(&test, log, file), *file));
    files.dedup();
    files.retain(|file| logs.iter().any(|it| it.written.get(*file) != log.written.get(*file)));
    for (count, file) in files.into_iter().enumerate() {
        let printing = test.comparing(Compared::File(file.clone()));
        let verdict =
            if count < MOST_FILES { file_differs(relinker, &printing, limit)? } else { None };
        match verdict {
            Some(Some(actual)) => return Ok(Ok((printing, actual))),
            None if is_result(&test, log, file) => {
                let file = relative(file).display();
                unread
                    .get_or_insert(format!("{file}, which it writes, is not the same in each run"));
            }
            _ => {}
        }
    }
    let same = format!("{name} behaves the same with and without optimisation ({})", actual.ending);
    let fails = (request.is_suite && !actual.success())
        .then(|| format!("it fails both ways, so it may not get far:\n{}", actual.excerpt()));
    let doubt = match (untried(relinker, request, &test, &reference_log), fails) {
        (Some(untried), Some(fails)) => Some(format!("{untried}. Also, {fails}")),
        (untried, fails) => untried.or(fails).or(unread),
    };
    match doubt {
        Some(doubt) => answer!(Unproved, "{same}, but {doubt}"),
        None => answer!(DoesNotFail, "{same}"),
    }
}

/// Whether the whole test does what it should once the `guilty` units are unoptimised.
pub fn is_explained(
    relinker: &Relinker,
    request: &Request,
    whole: &ProjectTest,
    guilty: &[usize],
) -> Result<bool> {
    let ending = |substitutes: &_| -> Result<_> {
        let program = relinker.link(whole, Tested::Relinked(substitutes))??;
        Ok(relinker.test(whole, &program.command, request.time_limit(relinker))?.ending)
    };
    let unoptimised = relinker.unoptimised(whole)?;
    let mut mended = unoptimised.clone();
    mended.retain(|unit, _| guilty.contains(unit));
    let seen = ending(&mended)?;
    Ok(seen == Ending::Exit(0) || seen == ending(&unoptimised)?)
}

/// A harness's own log is no result of the project's code.
fn is_result(test: &ProjectTest, log: &TestLog, file: &Path) -> bool {
    let is_shell = |program: &Path| ["sh", "dash", "bash"].iter().any(|it| program.ends_with(it));
    let is_log = file.extension().is_some_and(|it| it == "log" || it == "trs");
    log.processes
        .iter()
        .filter(|it| it.opened_to_write.contains(file))
        .any(|writer| test.runs_a_product(writer) || is_shell(writer.command.program()) && !is_log)
}

/// The user's own run, if it prints something else. `None` if two unoptimised runs do as well.
fn file_differs(
    relinker: &Relinker,
    printing: &ProjectTest,
    limit: Duration,
) -> Result<Option<Option<Run>>> {
    let unoptimised = relinker.unoptimised(printing)?;
    let run = |tested| relinker.test(printing, &relinker.link(printing, tested)??.command, limit);
    let reference = run(Tested::Relinked(&unoptimised))?;
    let (oracle, actual) = (Oracle::Behaviour(Behaviour::of(&reference)), run(Tested::Own)?);
    let is_steady =
        !reference.truncated && !oracle.is_shown_by(&run(Tested::Relinked(&unoptimised))?);
    Ok(is_steady.then(|| oracle.is_shown_by(&actual).then_some(actual)))
}

/// The first of `times` runs of the unoptimised build, if they make a reference.
pub fn steady_reference(times: usize, run: impl Fn() -> Result<Run>) -> Established<Run> {
    match reference_run(times, run)? {
        Ok(run) => Ok(Ok(run)),
        Err(NoReference::Flawed(flaw)) => {
            answer!(Unproved, "there is no reference, since without optimisation the test {flaw}")
        }
        Err(NoReference::Varies(how)) => Ok(Err(varies(&how))),
    }
}

pub fn varies(how: &str) -> NoBug {
    NoBug::Unproved(format!(
        "two runs of the same unoptimised program differ: {how}. Have --run filter out times, \
         addresses and whatever else changes"
    ))
}
