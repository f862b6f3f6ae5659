//! Investigates a test that objects to a compile that succeeds: a script, or `--match`.

use std::ffi::OsString;

use interestingness::{Ending, Options, Test};

use super::compiler::{Compiler, limit_flag};
use super::error::Result;
use super::files::Files;
use super::finding::{Finding, Reproducer};
use super::session::Session;
use super::shorten::as_argument;
use super::stage::Job;
use super::{Request, change, script, workaround};
use crate::bisect::search::Verdict;
use crate::subject::Subject;

/// As for `git bisect run`.
const UNTESTABLE: Ending = Ending::Exit(125);

pub fn investigate(
    session: &Session,
    subject: &Subject,
    job: &Job,
    files: &Files,
    request: &Request,
) -> Result<Finding> {
    let judge_with = |flag: &str| {
        let compiler = job.compiler.with(flag);
        let run = match &subject.test {
            Test::Script(_) => {
                script::run_with(session, &subject.test, &subject.input.bytes, flag)?
            }
            test => {
                let options = Options {
                    flags: vec![flag.to_owned()],
                    verify_with: None,
                    ..subject.options()
                };
                session.run(test, &subject.input.bytes, &options)?
            }
        };
        Ok(match subject.expectation.judge(&run) {
            interestingness::Verdict::Interesting => Verdict::Bad,
            _ if run.ending == UNTESTABLE => Verdict::Skip,
            _ if session.compile(&compiler, &job.input)?.success() => Verdict::Good,
            _ => Verdict::Skip,
        })
    };
    let judge = |limit: &u64| judge_with(&limit_flag(*limit));
    let mut change = match change::first(session, job, &subject.failure, judge, request)? {
        Ok(change) => change,
        Err(finding) => return Ok(*finding),
    };
    change.save_both_sides(files)?;
    let works = |compiler: &Compiler| {
        let added = compiler.flags.0.last().map_or("", String::as_str);
        Ok(judge_with(added)? == Verdict::Good)
    };
    let workaround = workaround::find(&change.timeline, change.at, change.good_limit(), works)?;

    let limit = change.good_limit().unwrap_or(0) + 1;
    let input = files.start(&subject.input.bytes)?;
    let (command, test) = match &subject.test {
        Test::Script(script) => {
            let setting = format!("BISECT_FLAGS={}", limit_flag(limit));
            let words =
                ["env".into(), OsString::from(setting)].into_iter().chain(script.argv.clone());
            let test = Test::Script(script.clone().with_env("BISECT_FLAGS", limit_flag(limit)));
            (Some(words.chain([as_argument(&input).into()]).collect()), test)
        }
        _ => {
            let limited = job.compiler.limited(limit);
            (
                limited.invocation(&as_argument(&input), "-").map(|command| command.argv),
                limited.test_writing("-")?,
            )
        }
    };
    let failure = subject.failure.clone();
    let reproducer = command.map(|command| Reproducer {
        input,
        command,
        test,
        failure,
        one_pass: false,
        on_ir: None,
    });
    Ok(Finding { workaround, reproducer, ..change.finding }.noting(
        "The compiler succeeds, so this is the first pass after which the test objects. A later \
         stage may be the one at fault.",
    ))
}
