//! Investigates a test that objects to a compile that succeeds: a script, or `--match`.

use std::ffi::OsString;

use interestingness::{Options, Strictness, Test, as_argument};

use super::{transition, workaround};
use crate::bisection::Mark;
use crate::case::{Finding, Reproducer, Subject};
use crate::steps::isolate::running::compile::Compile;
use crate::steps::isolate::running::compiler::{Compiler, limit_flag};
use crate::steps::isolate::running::executor::Executor;
use crate::steps::isolate::running::files::Files;
use crate::steps::isolate::running::script;
use crate::trouble::Result;

pub fn investigate(
    executor: &Executor,
    subject: &Subject,
    job: &Compile,
    files: &Files,
) -> Result<Finding> {
    let own_flags = job.compiler.flags.llvm_flags();
    let judge_as = |compiler: &Compiler| {
        let mut added = compiler.flags.llvm_flags();
        added.retain(|flag| !own_flags.contains(flag));
        let run = match &subject.case.test {
            Test::Script(_) => {
                let flags = added.join(" ");
                script::run_with(executor, &subject.case.test, &subject.case.input.bytes, &flags)?
            }
            test => {
                let options = Options { flags: added, verify_with: None, ..subject.options() };
                executor.run(test, &subject.case.input.bytes, &options)?
            }
        };
        Ok(match Mark::of(&subject.oracle.judge(&run, Strictness::SameBuild)) {
            Mark::Good if !executor.compile(compiler, &job.input)?.success() => Mark::Skip,
            mark => mark,
        })
    };
    let judge = |limit: &u64| judge_as(&job.compiler.limited(*limit));
    let mut transition = match transition::first(executor, job, &subject.failure, judge)? {
        Ok(transition) => transition,
        Err(finding) => return Ok(*finding),
    };
    transition.save_both_sides(files)?;
    transition.find_transform(judge_as)?;
    let works = |compiler: &Compiler| Ok(judge_as(compiler)? == Mark::Good);
    let workaround =
        workaround::find(&transition.timeline, &[transition.at], transition.good_limit(), works)?;

    let limit = transition.good_limit().unwrap_or(0) + 1;
    let input = files.start(&subject.case.input.bytes)?;
    let (command, test) = match &subject.case.test {
        Test::Script(script) => {
            let setting = format!("BISECT_FLAGS={}", limit_flag(limit));
            let words =
                ["env".into(), OsString::from(setting)].into_iter().chain(script.argv.clone());
            let test = Test::Script(script.clone().with_env("BISECT_FLAGS", limit_flag(limit)));
            (Some(words.chain([as_argument(&input).into()]).collect()), test)
        }
        _ => {
            let limited = job.compiler.limited(limit);
            (limited.typed(&input, "-").map(|command| command.argv), limited.test_writing("-")?)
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
    Ok(Finding { workaround, reproducer, ..transition.finding }.noting(
        "The compiler succeeds, so this is the first pass after which the test objects. A later \
         stage may be the one at fault.",
    ))
}
