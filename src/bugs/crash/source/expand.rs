//! Writes a source's headers into it, in the plainest form that keeps the bug.

use interestingness::{Options, Test};
use source::{Forced, divided, split_headers, tidy, tidy_anonymous};

use super::job::Job;
use crate::bugs::crash::Crash;
use crate::trouble::{Result, check_interrupt};

/// A system header draws no warnings, and with `-Werror` its bare text would fail.
const NO_WARNINGS: &[u8] = b"#pragma clang diagnostic ignored \"-Weverything\"\n";

/// Gives each form to `holds`, and the input itself last.
pub fn first_to_hold(
    crash: &Crash,
    job: Option<&Job>,
    mut holds: impl FnMut(&[u8]) -> Result<Option<Crash>>,
) -> Result<Option<Crash>> {
    let input = &crash.subject.case.input.bytes;
    let mut tried = Vec::<Vec<u8>>::new();
    let mut first = |forms: Vec<Vec<u8>>| {
        for text in forms {
            check_interrupt()?;
            if !tried.contains(&text) {
                if let Some(found) = holds(&text)? {
                    return Ok(Some(found));
                }
                tried.push(text);
            }
        }
        Result::Ok(None)
    };
    if split_headers(input).is_some() {
        return first(vec![input.to_vec()]);
    }
    let Some(job) = job else { return first(vec![tidy(input, Forced::Kept), input.to_vec()]) };
    if let Some(text) = preprocessed(crash, job, &["-E"])? {
        let forced = if job.keeps_forced { Forced::Kept } else { Forced::Dropped };
        if job.is_published
            && let Some(found) = first(vec![tidy_anonymous(&text, forced)])?
        {
            return Ok(Some(found));
        }
        let plain = tidy(&text, forced);
        let quiet = [NO_WARNINGS, &plain].concat();
        // Some bugs need a system header to be known for one.
        if let Some(found) = first(vec![plain, quiet, divided(&text)])? {
            return Ok(Some(found));
        }
    }
    // The bug needs a macro or a comment.
    let has_includes = source::has_includes(input);
    let rewritten = has_includes.then(|| preprocessed(crash, job, &["-E", "-frewrite-includes"]));
    first(rewritten.transpose()?.flatten().into_iter().chain([input.to_vec()]).collect())
}

/// `None` if the preprocessor itself fails.
fn preprocessed(crash: &Crash, job: &Job, action: &[&str]) -> Result<Option<Vec<u8>>> {
    let command = job.invocation.doing(action).without(&["P", "C"]);
    let command = command.and(["-w"]);
    let options = Options { want_output: true, ..Options::timeout(job.timeout) };
    let input = &crash.subject.case.input;
    let run = crash.cx.pool.run(&Test::Command(command.command()), &input.bytes, &options)?;
    Ok(run.success().then_some(run.output).flatten())
}
