//! MLIR on which a tool crashes, hangs or makes broken IR.
//!
//! It is a crash in all but this: the user's own tool says what is valid, prints the generic form
//! that the reducers edit, and runs the first passes of its pipeline to tell which one fails.

mod anonymous;
mod check;
mod conversion;
mod establish;
mod help;
mod isolate;
mod prefix;
mod reproducer;
mod search;
mod tool;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use interestingness::{Failure, Format, Invocation, Kind, Oracle, Strictness, Test, Tool, Verdict};
use ir::Bytes;

use super::crash::Crash;
use crate::case::{
    AnyBug, Bug, BugKind, Capture, Case, Check, Context, Conversion, Established, Finding, Found,
    Input, PassSearch, Publishing, Reading, SearchOptions, Searched, Searcher, Subject,
};
use crate::files::read;
use crate::report::{Evidence, Scrubber};
use crate::trouble::Result;
use check::MlirCheck;
use conversion::Saved;
use establish::establish;
use tool::MlirOpt;

/// Takes MLIR, and leaves all else to the kind that it holds.
pub struct MlirOr<K>(pub K);

struct MlirBug {
    crash: Crash,
    opt: MlirOpt,
    /// The input in the generic form.
    generic: OnceLock<Bytes>,
    /// See [`Self::failing_prefix`].
    prefix: OnceLock<Option<usize>>,
    saved: Saved,
}

impl<K: BugKind> BugKind for MlirOr<K> {
    fn establish(&self, case: Case, reading: Reading, cx: &Context) -> Established<AnyBug> {
        match is_mlir(&case.test, &case.input) {
            true => Ok(establish(case, cx)?.map(MlirBug::any)),
            false => self.0.establish(case, reading, cx),
        }
    }

    fn screen(&self, case: Case, cx: &Context) -> Option<Established<Failure>> {
        if is_mlir(&case.test, &case.input) { None } else { self.0.screen(case, cx) }
    }

    fn in_command(&self, command: &Invocation, capture: &Capture) -> Established<Found> {
        self.0.in_command(command, capture)
    }

    fn check(
        &self,
        test: &Test,
        input: Option<&Input>,
        cx: &Context,
    ) -> Established<Box<dyn Check>> {
        let inner = established!(self.0.check(test, input, cx));
        let is_mlir = input.is_some_and(|it| is_mlir(test, it));
        Ok(Ok(if is_mlir { Box::new(MlirCheck { inner, cx: cx.clone() }) } else { inner }))
    }
}

impl Bug for MlirBug {
    fn subject(&self) -> &Subject {
        &self.crash.subject
    }

    /// Also without the user's locations, data and names, which a report that is cut short would
    /// hold otherwise.
    fn under_plain_command(&self) -> Result<Option<AnyBug>> {
        let plain = self.under_own_tool()?;
        let anonymous = plain.as_ref().unwrap_or(self).anonymous()?;
        Ok(anonymous.or(plain).map(Self::any))
    }

    fn on(&self, module: &[u8], scrubber: &Scrubber) -> Result<Option<AnyBug>> {
        Ok(self.alike(self.subject().case.on(module), scrubber)?.map(Self::any))
    }

    fn assumed_on(&self, module: &[u8]) -> Result<AnyBug> {
        let mut crash = self.crash.clone();
        crash.subject.case = crash.subject.case.on(module);
        Ok(Self::new(crash, self.opt.clone()).any())
    }

    fn compilers(&self) -> Vec<(Invocation, &'static [&'static str])> {
        let test = self.subject().case.test.invocation();
        let own = test.filter(|it| it.program() == self.opt.program());
        Vec::from_iter(own.map(|it| (self.quiet(it), &["pass-pipeline"][..])))
    }

    fn under(&self, _: usize, compiler: &Invocation) -> Result<Option<AnyBug>> {
        let case = self.with_test(Test::Command(compiler.command()));
        Ok(self.alike(case, &Scrubber::default())?.map(Self::any))
    }

    fn shows_under(&self, at: usize, compiler: &Invocation) -> Result<bool> {
        self.crash.shows_under(at, compiler)
    }

    fn isolate(&self, passes: &dyn PassSearch) -> Result<Finding> {
        isolate::isolate(self, passes)
    }

    fn narrowed(&self, finding: &Finding) -> Result<Option<AnyBug>> {
        let Some(short) = &finding.reproducer else { return Ok(None) };
        let found = self.again(self.with_test(short.test.clone()).on(&read(&short.input)?))?;
        let oracle = Oracle::Signature(short.failure.clone());
        let is_alike = |it: &Self| {
            it.subject().oracle.pattern().is_some()
                || oracle.judge(&it.subject().first.run, Strictness::AcrossBuilds) == Verdict::Shows
        };
        Ok(found.filter(is_alike).map(Self::any))
    }

    fn search(&self, options: &SearchOptions, searcher: Searcher) -> Established<Searched> {
        search::search(self, options, searcher)
    }

    fn conversion(&self) -> Option<&dyn Conversion> {
        Some(self)
    }

    fn finished(&self, result: &[u8]) -> Result<Option<Vec<u8>>> {
        self.in_custom_form(result)
    }

    fn check(&self) -> Box<dyn Check> {
        Box::new(MlirCheck { inner: self.crash.check(), cx: self.crash.cx.clone() })
    }

    fn evidence(&self, publishing: &Publishing) -> Result<Evidence> {
        self.crash.evidence(publishing)
    }
}

impl MlirBug {
    fn new(crash: Crash, opt: MlirOpt) -> Self {
        let (generic, prefix) = Default::default();
        Self { crash, opt, generic, prefix, saved: Saved::default() }
    }

    fn any(self) -> AnyBug {
        Arc::new(self)
    }

    fn with_test(&self, test: Test) -> Case {
        Case { test, ..self.subject().case.clone() }
    }

    /// A pattern may be about the output.
    fn quiet(&self, command: Invocation) -> Invocation {
        if self.subject().failure.kind == Kind::Script {
            command
        } else {
            command.writing_nothing()
        }
    }

    /// Whatever bug `case` shows, within this one's time.
    fn again(&self, case: Case) -> Result<Option<Self>> {
        let (own, Subject { limits, oracle, .. }) = (&self.crash.cx, self.subject());
        let cx = own.with(|it| {
            (it.timeout, it.pattern) = (Some(limits.timeout), oracle.pattern().cloned())
        });
        let mut found = establish(case, &cx)?.inspect_err(|it| cx.detail(it.reason())).ok();
        found.iter_mut().for_each(|it| it.crash.cx = own.clone());
        Ok(found)
    }

    fn alike(&self, case: Case, scrubber: &Scrubber) -> Result<Option<Self>> {
        let Some(mut found) = self.again(case)? else { return Ok(None) };
        Ok(self.crash.is_alike(&mut found.crash, scrubber)?.then_some(found))
    }

    /// Under the command that a script or a wrapper runs, or that a crash reproducer stands for.
    fn under_own_tool(&self) -> Result<Option<Self>> {
        let case = &self.subject().case;
        let is_plain =
            |it: Invocation| it.program() == self.opt.program() && !it.has(reproducer::FLAG);
        if !self.opt.is_tested || case.test.invocation().is_some_and(is_plain) {
            return Ok(None);
        }
        let plain = self.with_test(Test::Command(self.opt.whole().command()));
        if !case.test.is_script() {
            return self.alike(plain, &Scrubber::default());
        }
        Ok(establish(plain, &self.inside_script())?.ok())
    }

    /// A script keeps its own limit to itself, but a tool that far outlasts it has met that limit.
    fn inside_script(&self) -> Context {
        let run = &self.subject().first.run;
        let longer = Duration::from_secs((run.wall * 3 / 2).as_secs() + 1);
        self.crash.cx.with(|it| it.timeout = run.observed_timeout().or(it.timeout).or(Some(longer)))
    }
}

fn is_mlir(test: &Test, input: &Input) -> bool {
    input.format.is_mlir() || test.tool() == Some(Tool::MlirOpt)
}

/// Candidates get MLIR's suffix whatever the command.
fn test_of(command: &Invocation) -> Test {
    Test::Command(command.command()).reading(Some(Format::Mlir))
}
