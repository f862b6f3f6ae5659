//! Names the pass at fault, and finds the shortest command that fails on the IR before it.

use std::sync::atomic::Ordering::Relaxed;

use interestingness::{Failing, Failure, Invocation, Kind, Run, Test};
use reducers::minimize;

use super::establish::establish;
use super::prefix::{Prefixes, TRIES};
use super::tool::{Form, MlirOpt, Passes};
use super::{MlirBug, test_of};
use crate::case::{Bug, Finding, Line, Pass, PassSearch, Reproducer, Role};
use crate::report::Conclusion;
use crate::trouble::Result;

pub fn isolate(bug: &MlirBug, search: &dyn PassSearch) -> Result<Finding> {
    let subject = bug.subject();
    let unnamed = |note: &str| {
        Ok(Finding {
            timeout: subject.limits.timeout,
            ..Finding::new(Conclusion::Ambiguous, &subject.failure)
        }
        .noting(note))
    };
    if !bug.opt.is_tested {
        return unnamed("The test was not seen to run mlir-opt, or a tool like it, on the input.");
    } else if subject.case.test.is_script() {
        return match bug.under_own_tool()?.map_or_else(|| sought_error(bug), |it| Ok(Some(it)))? {
            Some(inner) => isolate(&inner, search),
            None => unnamed(
                "The tool that the script runs does not fail by itself. Give its command after `--`, with --match.",
            ),
        };
    } else if let Some(finding) = after_broken_ir(bug, search)? {
        return Ok(finding);
    }
    let (whole, tries) =
        (bug.prefixes(), if subject.failure.is_silent_fault() { TRIES } else { 1 });
    let count =
        if tries > 1 { whole.first_failing(2)? } else { bug.failing_prefix()?.unwrap_or(0) };
    if count == 0 {
        return unnamed("The tool fails with no pass at all, as it prints the module.");
    }
    let expanded = expanded(&whole, count, tries)?;
    let (opt, count) = expanded.as_ref().map_or((&bug.opt, count), |it| (&it.0, it.1));
    let prefixes = Prefixes { opt, tests: whole.tests.load(Relaxed).into(), ..bug.prefixes() };
    let blame = Blame { bug, prefixes, culprit: count - 1, tries };
    let Some((short, before)) = blame.shortest(expanded.is_some())? else {
        let finding = Finding::new(Conclusion::Flaky, &subject.failure);
        return Ok(finding.noting(
            "The failure does not recur when the pipeline stops at the pass where it first showed.",
        ));
    };
    let (start, saved) = search.save(&subject.case.input.bytes, before.as_deref())?;
    let input = saved.clone().filter(|_| short.one_pass).unwrap_or(start);
    let (trigger, command) = (blame.trigger()?, short.command.command());
    let line = |at| Line {
        pass: pass(opt, at),
        role: (at == blame.culprit)
            .then_some(Role::Culprit)
            .or((Some(at) == trigger).then_some(Role::Trigger)),
        reached: at < count,
    };
    Ok(Finding {
        culprit: Some(pass(opt, blame.culprit)),
        trigger: trigger.map(|at| pass(opt, at)),
        detector: (subject.failure.kind == Kind::BrokenIr).then(|| named("verify")),
        before: saved,
        reproducer: Some(Reproducer {
            command: command.argv_for(&input),
            input,
            test: test_of(&short.command),
            failure: Failure {
                kind: subject.failure.kind,
                ..Failure::of(&short.run).unwrap_or(subject.failure.clone())
            },
            one_pass: short.one_pass,
            on_ir: None,
        }),
        listing: (0..opt.names().len()).filter(|_| search.lists()).map(line).collect(),
        tests: blame.prefixes.tests.into_inner(),
        timeout: subject.limits.timeout,
        ..Finding::new(Conclusion::Found, &subject.failure)
    })
}

fn named(name: &str) -> Pass {
    Pass { pass: name.into(), display_name: name.into(), ..Pass::verifier() }
}

fn pass(opt: &MlirOpt, at: usize) -> Pass {
    named(opt.names()[at])
}

/// A script that holds where its tool ends with an ordinary error asks about that error.
fn sought_error(bug: &MlirBug) -> Result<Option<MlirBug>> {
    let command = bug.opt.whole();
    let error = Failure::of(&bug.prefixes().run(&command)?).filter(|it| it.kind == Kind::Error);
    let pattern = error.and_then(|it| regex::bytes::Regex::new(&regex::escape(&it.message?)).ok());
    let Some(pattern) = pattern else { return Ok(None) };
    let cx = bug.inside_script().with(|it| it.pattern = Some(pattern));
    Ok(establish(bug.with_test(test_of(&command)), &cx)?.ok())
}

/// With the verifier off, the pass that fails may only trip over what an earlier one broke.
fn after_broken_ir(bug: &MlirBug, search: &dyn PassSearch) -> Result<Option<Finding>> {
    let opt = &bug.opt;
    if !matches!(opt.flags.value("verify-each"), Some("false" | "0")) {
        return Ok(None);
    }
    let checked = bug.again(bug.with_test(test_of(&opt.whole().without(&["verify-each"]))))?;
    let Some(broken) = checked.filter(|it| it.subject().failure.kind == Kind::BrokenIr) else {
        return Ok(None);
    };
    let [Some(breaks @ 1..), Some(fails @ 1..)] = [broken.failing_prefix()?, bug.failing_prefix()?]
    else {
        return Ok(None);
    };
    let others = opt.running((0..fails).filter(|at| at + 1 != breaks));
    Ok(Some(match bug.alike(bug.with_test(test_of(&others)), &Default::default())? {
        Some(own) => isolate(&own, search)?.noting(format!(
            "`{}` also leaves broken IR, but the failure stays without that pass.",
            opt.names()[breaks - 1]
        )),
        None => Finding { detector: Some(pass(opt, fails - 1)), ..isolate(&broken, search)? },
    }))
}

/// Where the last of `count` is a named pipeline: the command with its passes, and their number
/// up to the one that fails.
fn expanded(whole: &Prefixes, count: usize, tries: usize) -> Result<Option<(MlirOpt, usize)>> {
    let is_itself = |it: mlir::Pipeline| matches!(&it.passes[..], [only] if only.name == whole.opt.names()[count - 1]);
    if whole.opt.expanded(count - 1..count)?.is_none_or(is_itself) {
        return Ok(None);
    }
    let Some(pipeline) = whole.opt.expanded(0..count)? else { return Ok(None) };
    let opt = MlirOpt { passes: Passes::Nested(pipeline), ..whole.opt.clone() };
    let prefixes = Prefixes { opt: &opt, oracle: whole.oracle.clone(), tests: 0.into(), ..*whole };
    // Some passes have settings that no option spells.
    let count = if prefixes.shows(&opt.whole(), tries)? {
        prefixes.first_failing(tries.min(2))?
    } else {
        0
    };
    whole.tests.fetch_add(prefixes.tests.into_inner(), Relaxed);
    Ok((count > 0).then_some((opt, count)))
}

struct Blame<'a> {
    bug: &'a MlirBug,
    prefixes: Prefixes<'a>,
    culprit: usize,
    tries: usize,
}

struct Short {
    command: Invocation,
    run: Run,
    /// It reads the IR before the culprit. Otherwise it reads the input.
    one_pass: bool,
}

impl Blame<'_> {
    /// Also gives the IR before the culprit. `has_defaults` says that its options are not the user's.
    fn shortest(&self, has_defaults: bool) -> Result<Option<(Short, Option<Vec<u8>>)>> {
        let (Prefixes { opt, module, .. }, at) = (&self.prefixes, self.culprit);
        let mut before = None;
        for form in [Form::CUSTOM, Form::GENERIC, Form { has_locations: true, ..Form::GENERIC }] {
            let Ok(text) = opt.print(module, at, form)? else { continue };
            let Some(mut short) = self.failing(opt.running([at]), &text)? else {
                before = before.or(Some(text));
                continue;
            };
            if let (true, Passes::Nested(pipeline)) = (has_defaults, &opt.passes) {
                let mut fails = |options: &[String]| -> Result<bool> {
                    let mut alone = pipeline.keeping([at]);
                    alone.passes[0].options = options.into();
                    let command =
                        MlirOpt { passes: Passes::Nested(alone), ..(*opt).clone() }.whole();
                    Ok(self.failing(command, &text)?.map(|it| short = it).is_some())
                };
                if !fails(&[])? {
                    minimize(pipeline.passes[at].options.clone(), fails)?;
                }
            }
            return Ok(Some((short, Some(text))));
        }
        // What earlier passes leave in memory, such as the order of uses, is not in the text.
        let mut short = self.failing(opt.running(0..=at), module)?;
        if short.is_some() {
            minimize((0..at).collect(), |kept| -> Result<bool> {
                let fewer = self.failing(opt.running(kept.iter().copied().chain([at])), module)?;
                Ok(fewer.map(|it| short = Some(it)).is_some())
            })?;
        }
        Ok(short.map(|it| (Short { one_pass: false, ..it }, before)))
    }

    fn failing(&self, command: Invocation, module: &[u8]) -> Result<Option<Short>> {
        let (subject, command) = (self.bug.subject(), self.bug.quiet(command));
        let prefixes = Prefixes {
            module,
            oracle: self.prefixes.oracle.clone(),
            tests: 0.into(),
            ..self.prefixes
        };
        let run = prefixes.showing(&command, self.tries)?;
        self.prefixes.tests.fetch_add(prefixes.tests.into_inner(), Relaxed);
        let Some(run) = run else { return Ok(None) };
        let test: Test = test_of(&command);
        let is_kept = match Failure::of(&run).filter(|_| subject.oracle.pattern().is_none()) {
            Some(failure) => {
                let new = Failing { test: &test, module, failure: &failure };
                self.prefixes.opt.cx.pool.keeps_bug(
                    Ok(subject.failing()),
                    new,
                    &subject.options(),
                )?
            }
            None => true,
        };
        Ok(is_kept.then_some(Short { command, run, one_pass: true }))
    }

    /// The earlier pass after which the culprit first fails, if all is well without it.
    fn trigger(&self) -> Result<Option<usize>> {
        let (prefixes, at) = (&self.prefixes, self.culprit);
        let fails =
            |count| prefixes.shows(&prefixes.opt.running((0..count).chain([at])), self.tries);
        let Some(trigger) = prefixes.least(at, fails)?.checked_sub(1) else { return Ok(None) };
        let others = prefixes.opt.running((0..=at).filter(|it| *it != trigger));
        Ok(prefixes.run(&others)?.success().then_some(trigger))
    }
}
