//! From the way that the user names a failure to a subject.

use anyhow::{Result, bail};
use interestingness::{Error, Pool, Toolchain};

use super::baseline::Baseline;
use super::error::Untrusted;
use super::naming::{Unnamed, locate};
use super::parts::{FirstRuns, Parts};
use super::validity::{Reader, Reading, suitable};
use super::{Case, DoesNotFail, Input, Naming, Progress, Refused, Request, Subject};

impl Subject {
    /// Finds the failure in whichever of the four ways it is named, and says which LLVM it uses.
    pub fn resolve(
        pool: &Pool,
        input: Input,
        naming: &Naming,
        request: &Request,
        progress: impl Progress,
    ) -> Result<Self> {
        let toolchain = naming.toolchain()?;
        let named = naming.test(&input.path).map(|test| locate(test, toolchain.as_ref()));
        let named = named.transpose()?;
        progress.note(format_args!("checking that {} fails", input.path.display()));
        let subject = match named {
            Some(test) => {
                progress.timed(|| Self::new(pool, Case { input, test, toolchain }, request))?
            }
            None => search(pool, &input, (naming, toolchain), request, progress)?,
        };
        progress.note(subject.bug.failure.summary());
        if let Some(toolchain) = &subject.case.toolchain {
            progress.note(format_args!("using {toolchain}"));
        }
        if !subject.limits.verify && !request.no_verify {
            progress.warn(
                "found no LLVM to verify with, so the test may be given invalid IR; try --llvm",
            );
        } else if subject.limits.verify && subject.limits.broken_debug_info {
            progress.warn("LLVM ignores the input's debug info, which is broken or out of date");
        }
        Ok(subject)
    }

    /// Fails with [`DoesNotFail`] if the test finds nothing wrong with the input. Without a
    /// toolchain, it uses the test's own or the first that accepts the input.
    pub fn new(pool: &Pool, case: Case, request: &Request) -> Result<Self> {
        establish(pool, request, case, Reading::Unchecked)
    }
}

fn establish(pool: &Pool, request: &Request, case: Case, reading: Reading) -> Result<Subject> {
    let Some(comparison) = &request.comparison else {
        return Baseline { pool, request }.establish(case, reading);
    };
    comparison.establish(pool, &case, |timeout| {
        let request = &Request { timeout: Some(timeout), check_margin: false, ..request.clone() };
        Baseline { pool, request }.establish(case.clone(), reading)
    })
}

/// Tries the tests that may be meant until one fails. A guess moves on to other LLVMs.
fn search(
    pool: &Pool,
    input: &Input,
    (naming, asked): (&Naming, Option<Toolchain>),
    request: &Request,
    progress: impl Progress,
) -> Result<Subject> {
    let unnamed = Unnamed::new(input, &naming.way)?;
    let is_guess = !matches!(unnamed, Unnamed::Asked(_));
    let others = (is_guess && asked.is_none()).then_some(input).into_iter().flat_map(suitable);
    let first = unnamed.first_toolchain(pool, input, asked, request)?;
    let reader = Reader { pool, input, request, mir_flags: &unnamed.mir_flags() };
    let accepting = |other: Toolchain| match reader.check(&other) {
        Ok(Reading::Invalid(_) | Reading::Unchecked) => None,
        Err(error) if matches!(error.downcast_ref(), Some(Error::Library { .. })) => None,
        reading => Some(reading.map(|reading| (other, reading))),
    };
    let others = others.filter(|other| *other != first.0).filter_map(accepting);
    let (mut tried, mut refused) = (Vec::new(), None);
    for next in [Ok(first.clone())].into_iter().chain(others) {
        let (toolchain, reading) = next?;
        let tests = unnamed.permitted_tests(pool, input, &toolchain, request);
        let tests =
            tests.map_or_else(|error| vec![Err(error)], |it| it.into_iter().map(Ok).collect());
        for test in tests {
            let result = test.and_then(|test| {
                let case = Case { input: input.clone(), test, toolchain: Some(toolchain.clone()) };
                tried.push(case.describe());
                progress.detail(format_args!("trying {}", case.describe()));
                progress.timed(|| establish(pool, request, case, reading.clone()))
            });
            match result {
                Ok(subject) if is_guess => {
                    progress.note(format_args!("{} fails", subject.case.describe()));
                    let count = subject.first.count + tried.len() as u64 - 1;
                    let first = FirstRuns { count, ..subject.first.clone() };
                    return Ok(Parts { first, ..Parts::clone(&subject) }.into());
                }
                Err(error) if is_guess && error.is::<DoesNotFail>() => {}
                // This LLVM does not know the target, a pass or a flag. Another may.
                Err(error) if is_guess && error.is::<Untrusted>() => {
                    _ = refused.get_or_insert(error)
                }
                Err(error)
                    if is_guess
                        && (error.is::<Refused>()
                            || matches!(error.downcast_ref(), Some(Error::Llvm(_)))) =>
                {
                    tried.pop();
                    refused.get_or_insert(error);
                }
                result => return result,
            }
        }
    }
    match refused.filter(|_| tried.is_empty()) {
        Some(error) => Err(error),
        None => bail!(DoesNotFail(format!(
            "{} does not fail in any of these:\n  {}\nGive the command that fails after `--`.",
            input.path.display(),
            tried.join("\n  ")
        ))),
    }
}
