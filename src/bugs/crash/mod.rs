//! A compile that fails: it crashes, hangs, breaks the IR, or does what a script or `--match` seeks.

mod check;
mod evidence;
mod fast_test;
mod first_run;
mod portable;
mod search;
mod source;
mod symptom;
mod trial_run;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use interestingness::{
    Error, Failing, Failure, Format, Invocation, Kind, Options, Oracle, Pipeline, Strictness, Test,
    Tool, Verdict, is_usage_error,
};

use crate::case::{
    AnyBug, Bug, BugKind, Capture, Case, Check, Context, Established, Finding, Found, Input, NoBug,
    PassSearch, Publishing, Reading, Reproducer, SearchOptions, Searched, Searcher, Subject,
    lacks_program,
};
use crate::files::read;
use crate::report::{Evidence, Scrubber};
use crate::trouble::{Result, Trouble, check_interrupt};
pub use check::CompileCheck;
pub use first_run::first_run;
pub use search::run_like;
use trial_run::TrialRun;

pub struct CrashKind;

#[derive(Clone)]
pub struct Crash {
    pub subject: Subject,
    /// How the first runs are made on another case.
    pub establish: Establish,
    pub cx: Context,
    /// What to fork for guesses, in place of the command.
    pub fast_command: Option<interestingness::Command>,
    trial_run: Option<TrialRun>,
    /// For a source: what its search runs besides the test, and what other clangs make of it.
    helpers: Option<Arc<source::Helpers>>,
    validity: OnceLock<source::Validity>,
}

pub type Establish = Arc<dyn Fn(Case, &Context) -> Established<Crash> + Send + Sync>;

impl BugKind for CrashKind {
    fn establish(&self, case: Case, reading: Reading, cx: &Context) -> Established<AnyBug> {
        Ok(first_run(case, reading, cx)?.map(Crash::any))
    }

    fn screen(&self, case: Case, cx: &Context) -> Option<Established<Failure>> {
        Some(screen(&case, cx))
    }

    fn in_command(&self, command: &Invocation, capture: &Capture) -> Established<Found> {
        capture.frontend(command).failing_case(command, capture)
    }

    fn check(&self, test: &Test, _: Option<&Input>, cx: &Context) -> Established<Box<dyn Check>> {
        let oracle = Oracle::new(test, cx.request.pattern.clone());
        Ok(Ok(Box::new(CompileCheck { oracle, cx: cx.clone() })))
    }
}

/// No more than the command alone would do: LLVM's tools verify their own input.
fn screen(case: &Case, cx: &Context) -> Established<Failure> {
    let oracle = Oracle::new(&case.test, cx.request.pattern.clone());
    let run = cx.pool.run(&case.test, &case.input.bytes, &oracle.options(Some(cx.timeout())))?;
    Ok(match oracle.judge(&run, Strictness::SameBuild) {
        Verdict::Invalid(why) => Err(NoBug::InvalidInput(why.message)),
        Verdict::Untestable(why) => Err(NoBug::Unproved(why)),
        Verdict::Cancelled => return Err(Trouble::Interrupted),
        Verdict::Passes if lacks_program(&run) => Err(NoBug::Unproved(run.excerpt().trim().into())),
        _ if !case.test.is_script() && is_usage_error(&run) => {
            Err(NoBug::Refused(run.excerpt().trim().into()))
        }
        _ => oracle.failure_in(&run).ok_or(NoBug::DoesNotFail("it does not fail".into())),
    })
}

impl Bug for Crash {
    fn subject(&self) -> &Subject {
        &self.subject
    }

    fn tolerates_edits(&self) -> bool {
        true
    }

    fn under_plain_command(&self) -> Result<Option<AnyBug>> {
        match if self.is_on_source() { self.under_plain_job() } else { self.plain_command() } {
            // The folder in which a script ran its compiler may be gone.
            Err(Trouble::Run(Error::Spawn { .. })) => Ok(None),
            found => Ok(found?.map(Self::any)),
        }
    }

    fn on(&self, module: &[u8], scrubber: &Scrubber) -> Result<Option<AnyBug>> {
        Ok(self.alike(self.subject.case.on(module), scrubber)?.map(Self::any))
    }

    fn assumed_on(&self, module: &[u8]) -> Result<AnyBug> {
        let subject = Subject { case: self.subject.case.on(module), ..self.subject.clone() };
        Ok(Self { subject, validity: OnceLock::new(), ..self.clone() }.any())
    }

    fn compilers(&self) -> Vec<(Invocation, &'static [&'static str])> {
        let is_known = |it: &Invocation| it.is_opt_or_llc() || it.tool == Some(Tool::Cc1);
        let compiler = self.subject.case.test.invocation().filter(is_known);
        let needed = if self.is_on_source() { source::NEEDED_FLAGS } else { &[] };
        Vec::from_iter(compiler.map(|it| (it.writing_nothing(), needed)))
    }

    fn under(&self, _: usize, compiler: &Invocation) -> Result<Option<AnyBug>> {
        let Some(test) = self.subject.case.test.with_invocation(compiler) else { return Ok(None) };
        Ok(self.alike(self.with_test(test), &Scrubber::default())?.map(Self::any))
    }

    fn shows_under(&self, _: usize, compiler: &Invocation) -> Result<bool> {
        let Subject { case, oracle, .. } = &self.subject;
        let Some(test) = case.test.with_invocation(compiler) else { return Ok(false) };
        let options = Options { verify_with: None, ..self.subject.options() };
        let shows = match self.cx.pool.run(&test, &case.input.bytes, &options) {
            Err(Error::Llvm(_)) => false,
            run => match oracle.failure_in(&run?) {
                Some(failure) => self.is_kept_by(Failing {
                    test: &test,
                    failure: &failure,
                    ..self.subject.failing()
                })?,
                None => false,
            },
        };
        let shows = shows && (!self.is_on_source() || self.stays_valid_under(&test)?);
        check_interrupt().map(|()| shows)
    }

    fn isolate(&self, passes: &dyn PassSearch) -> Result<Finding> {
        passes.failing(&self.subject)
    }

    fn narrowed(&self, finding: &Finding) -> Result<Option<AnyBug>> {
        let starts_from_ir = self.subject.case.input.format != Format::Mir;
        let is_mir =
            |it: &Reproducer| it.input.extension() == Some(Format::Mir.extension().as_ref());
        let short = finding.reproducer.as_ref();
        let short = short
            .and_then(|it| it.on_ir.as_deref().or((!starts_from_ir || !is_mir(it)).then_some(it)));
        // A script's verdict on the compiler's output cannot be had from the compiler alone.
        let short = short.filter(|it| ![Kind::WrongCode, Kind::Script].contains(&it.failure.kind));
        let Some(short) = short else { return Ok(None) };
        let case = self.with_test(short.test.clone()).on(&read(&short.input)?);
        let oracle = Oracle::Signature(short.failure.clone());
        Ok(self.showing(case, &oracle, self.subject.limits.timeout)?.map(Self::any))
    }

    fn search(&self, options: &SearchOptions, searcher: Searcher) -> Established<Searched> {
        match self.is_on_source() {
            true => search::search(&self.ready_for_search(options)?, options, searcher),
            false => search::search(self, options, searcher),
        }
    }

    fn check(&self) -> Box<dyn Check> {
        Box::new(CompileCheck { oracle: self.subject.oracle.clone(), cx: self.cx.clone() })
    }

    fn evidence(&self, publishing: &Publishing) -> Result<Evidence> {
        evidence::evidence(self, publishing)
    }
}

impl Crash {
    pub fn any(self) -> AnyBug {
        Arc::new(self)
    }

    fn with_test(&self, test: Test) -> Case {
        Case { test, ..self.subject.case.clone() }
    }

    fn plain_command(&self) -> Result<Option<Self>> {
        let (subject, unscrubbed) = (&self.subject, &Scrubber::default());
        match (&subject.case.test, &subject.first.observed) {
            (Test::InProcess(toolchain, pipeline), _) => {
                let (mut halves, mut case) = (pipeline.invocations(), subject.case.clone());
                if halves.len() == 2 {
                    let opt = Test::InProcess(
                        toolchain.clone(),
                        Pipeline { codegen: None, ..pipeline.clone() },
                    );
                    let options = Options { want_output: true, ..subject.options() };
                    if let Some(optimised) =
                        self.cx.pool.run(&opt, &case.input.bytes, &options)?.output
                    {
                        case = case.on(&optimised);
                        halves.remove(0);
                    }
                }
                let failing = halves.first().map(Invocation::on_candidate_quietly);
                let test = failing.and_then(|it| Test::on_toolchain(&it, toolchain));
                let test = test.filter(|test| *test != subject.case.test);
                test.map_or(Ok(None), |test| self.alike(Case { test, ..case }, unscrubbed))
            }
            (Test::Script(_), Some(command)) => {
                // The script's own limit is hidden, but a compiler that outlasts the script has met it.
                let waited =
                    Duration::from_secs_f64(subject.first.run.wall.as_secs_f64().round().max(1.0));
                let timeout = self.cx.request.timeout.map_or(waited, |_| subject.limits.timeout);
                let case = self.with_test(Test::Command(command.clone()));
                let found = self.showing(case, &Oracle::AnyFailure, timeout)?;
                Ok(found.filter(|it| {
                    it.subject.failure.kind != Kind::Hang || it.subject.first.outlasts_margin
                }))
            }
            (_, Some(command)) => {
                self.alike(self.with_test(Test::Command(command.clone())), unscrubbed)
            }
            _ => Ok(None),
        }
    }

    /// `case`, if that shows this bug.
    fn alike(&self, case: Case, scrubber: &Scrubber) -> Result<Option<Self>> {
        let Subject { oracle, limits, .. } = &self.subject;
        let Some(mut found) = self.again(case, limits.timeout, oracle.pattern())? else {
            return Ok(None);
        };
        Ok(self.is_alike(&mut found, scrubber)?.then_some(found))
    }

    /// Whether `found` is this bug. If so, it is made to seek the same complaint.
    pub fn is_alike(&self, found: &mut Self, scrubber: &Scrubber) -> Result<bool> {
        let (Subject { failure: old, oracle, .. }, new) = (&self.subject, &mut found.subject);
        let scrubbed = old.message.as_deref().map(|message| scrubber.text(message));
        let is_alike = oracle.judge(&new.first.run, Strictness::AcrossBuilds) == Verdict::Shows
            || old.kind == new.failure.kind
                && scrubbed.is_some()
                && scrubbed.as_deref() == new.failure.message.as_deref();
        // A smaller module may draw another complaint ahead of the bug's, which must stay the one sought.
        if let Some(at @ 1..) =
            new.failure.messages.iter().position(|it| Some(it) == old.messages.first())
        {
            new.failure.messages.swap(0, at);
            new.failure.message.clone_from(&old.message);
            new.oracle = new.oracle.held_to(&new.failure);
        }
        Ok(is_alike && self.is_kept_by(new.failing())?)
    }

    /// A script or a pattern is the user's own word on what the bug is.
    fn is_kept_by(&self, new: Failing) -> Result<bool> {
        let old = &self.subject;
        let is_kept = !matches!(old.oracle, Oracle::Signature(_))
            || self.cx.pool.keeps_bug(Ok(old.failing()), new, &old.options())?;
        check_interrupt().map(|()| is_kept)
    }

    /// `case`, if that shows what `oracle` looks for within `timeout`.
    fn showing(&self, case: Case, oracle: &Oracle, timeout: Duration) -> Result<Option<Self>> {
        let Some(mut found) = self.again(case, timeout, None)? else { return Ok(None) };
        let Subject { first, oracle: own, .. } = &mut found.subject;
        // The user's pattern tells their bug from its neighbours, where the new command prints it.
        let pattern = self.subject.oracle.pattern().cloned().map(Oracle::Pattern);
        *own = pattern.filter(|it| it.is_shown_by(&first.run)).unwrap_or(own.clone());
        Ok((oracle.judge(&first.run, Strictness::AcrossBuilds) == Verdict::Shows).then_some(found))
    }

    fn again(
        &self,
        case: Case,
        timeout: Duration,
        pattern: Option<&regex::bytes::Regex>,
    ) -> Result<Option<Self>> {
        let cx = self.cx.with(|it| (it.timeout, it.pattern) = (Some(timeout), pattern.cloned()));
        let found = (self.establish)(case, &cx)?.inspect_err(|it| cx.detail(it.reason()));
        Ok(found.ok().map(|it| Self { cx: self.cx.clone(), ..it }))
    }
}
