//! A miscompiled function as the steps see it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use interestingness::{Behaviour, Counterexample, Ending, Failure, Invocation, Kind, Oracle, Run};
use interpreter::function::MismatchKind;
use ir::{Cleanup, Edit, Module, Space};

use super::compiler::Compiler;
use super::near::{Memory, THOROUGH};
use super::proof::Refuted;
use super::recipe::Demonstration;
use super::{blame, check, evidence, judge};
use crate::bugs::wrong_code::code::plain_name;
use crate::case::{
    AnyBug, Bug, Case, Check, Established, Finding, FirstRuns, Input, Limits, PassSearch,
    Publishing, SearchOptions, Searched, Searcher, Subject,
};
use crate::files::read;
use crate::report::{Evidence, Scrubber};
use crate::trouble::Result;

/// Without these, the output would be judged in another way.
const NEEDED_FLAGS: &[&str] = &["filetype", "mtriple", "march", "stop-before", "stop-after"];

pub struct WrongFunction {
    pub(super) refuted: Refuted,
    pub(super) memory: Arc<Memory>,
    /// How run.sh shows it. Finding that out takes a few compiles.
    pub(super) demonstration: OnceLock<Demonstration>,
    focused: OnceLock<AnyBug>,
    subject: Subject,
    /// The counterexample in the user's own module, unless this is it.
    first: Option<Counterexample>,
}

impl WrongFunction {
    /// `case` is the user's, if the bug was not found in a compile of source.
    pub fn found(refuted: Refuted, case: Option<Case>) -> AnyBug {
        Self::new(refuted, Arc::default(), None, case)
    }

    fn new(
        refuted: Refuted,
        memory: Arc<Memory>,
        first: Option<Counterexample>,
        case: Option<Case>,
    ) -> Arc<Self> {
        let (compiled, mut failure) = (&refuted.compiled, refuted.failure());
        let build = &compiled.compiler.build;
        if let Some(first) = &first {
            let reduced = failure.counterexample.take();
            failure.counterexample = Some(Counterexample { reduced, ..first.clone() }.into());
        }
        let case = case.unwrap_or_else(|| Case {
            input: Input::new("function.ll", compiled.module.print()),
            test: compiled.compiler.test().clone(),
            toolchain: Some(build.toolchain.clone()),
        });
        let subject = Subject {
            case,
            failure,
            oracle: Oracle::Behaviour(Behaviour { ending: Ending::Exit(0), stdout: Vec::new() }),
            limits: Limits {
                timeout: build.cx.timeout(),
                verify: true,
                mir_flags: Vec::new(),
                skip_verify: false,
                broken_debug_info: false,
            },
            first: FirstRuns {
                run: refuted.run(),
                outlasts_margin: false,
                observed: None,
                count: 1,
            },
        };
        let (demonstration, focused) = (OnceLock::new(), OnceLock::new());
        Self { refuted, memory, demonstration, focused, subject, first }.into()
    }

    fn with(&self, refuted: Refuted, case: Option<Case>) -> Arc<Self> {
        let first = self.first.clone().unwrap_or_else(|| self.refuted.shown());
        Self::new(refuted, self.memory.clone(), Some(first), case)
    }

    /// The same fault in `module` under `compiler`, if it is there.
    pub(super) fn again(&self, compiler: &Compiler, module: Module) -> Result<Option<Arc<Self>>> {
        let module = Module::read(module.print())?;
        let Ok(Some(found)) = self.refuted.near(&self.memory, (compiler, module), THOROUGH)? else {
            return crate::trouble::check_interrupt().map(|()| None);
        };
        let Ok(proved) = found.proved()? else { return Ok(None) };
        let is_known = self
            .memory
            .of(&proved.compiled.module.print())
            .is_some_and(|it| it.1.input == self.refuted.example.input);
        let proved = if is_known { proved } else { proved.simplified()? };
        self.memory.keep(&proved);
        Ok(Some(self.with(proved, None)))
    }

    /// The function with those that it calls, and no other.
    fn alone(&self) -> Module {
        let module = &self.refuted.compiled.module;
        let (mut reached, mut pending) = (HashSet::new(), vec![self.refuted.function]);
        while let Some(next) = pending.pop() {
            if let Some(item) = module.item(next).filter(|_| reached.insert(next)) {
                pending.extend(item.references.iter().filter(|it| it.space() == Space::Global));
            }
        }
        let others = module.definitions().map(|it| it.symbol);
        let others = others.filter(|it| !reached.contains(it) && !module.needs_definition(*it));
        let edits: Vec<_> = others.map(Edit::Declare).chain([Edit::Sweep]).collect();
        module.apply(&edits, Cleanup::Minimal)
    }
}

impl Refuted {
    pub fn name(&self) -> String {
        self.compiled.module.item(self.function).map(plain_name).unwrap_or_default()
    }

    pub fn shown(&self) -> Counterexample {
        let (mismatch, arguments) = (self.example.mismatch.clone(), self.example.input.lines());
        let (place, expected, got) = (mismatch.place, mismatch.expected, mismatch.got);
        Counterexample { function: self.name(), arguments, place, expected, got, reduced: None }
    }

    pub fn failure(&self) -> Failure {
        let mismatch = &self.example.mismatch;
        let kind = match mismatch.kind {
            MismatchKind::Value => "a wrong value",
            MismatchKind::Poison => "poison in place of a value",
            MismatchKind::Undefined => "new undefined behaviour",
            MismatchKind::Calls => "other calls",
        };
        Failure {
            function: Some(self.name()),
            message: Some(mismatch.to_string()),
            messages: vec![kind.into()],
            counterexample: Some(self.shown().into()),
            ..Failure::of_kind(Kind::WrongCode)
        }
    }

    /// The compiler's, with the IR that it made.
    pub fn run(&self) -> Run {
        Run { output: self.compiled.printed_ir(), ..Run::ended(Ending::Exit(0)) }
    }
}

impl Bug for WrongFunction {
    fn subject(&self) -> &Subject {
        &self.subject
    }

    /// The user's module may differ from the one that was compiled, as in its datalayout.
    fn proved(&self) -> Established<Option<AnyBug>> {
        if self.first.is_some() {
            return Ok(Ok(None));
        }
        if self.focused.get().is_none() {
            let alone = self.again(&self.refuted.compiled.compiler, self.alone())?;
            self.focused
                .get_or_init(|| alone.unwrap_or_else(|| self.with(self.refuted.clone(), None)));
        }
        Ok(Ok(self.focused.get().cloned()))
    }

    fn on(&self, module: &[u8], _: &Scrubber) -> Result<Option<AnyBug>> {
        let found = self.again(&self.refuted.compiled.compiler, Module::read(module.to_vec())?)?;
        Ok(found.filter(|it| it.subject.case.input.bytes == module).map(|it| it as AnyBug))
    }

    /// What the compiler made of the last module stands for what it makes of this one.
    fn assumed_on(&self, module: &[u8]) -> Result<AnyBug> {
        let mut refuted = self.refuted.clone();
        let compiled = &refuted.compiled;
        let text =
            compiled.compiler.build.cx.as_text(&self.subject.case, &module.to_vec().into())?;
        refuted.compiled = compiled.assumed_for(Module::read(text.clone())?).into();
        if let Some(known) = self.memory.of(&text) {
            (refuted.function, refuted.example) = known;
        }
        Ok(self.with(refuted, None))
    }

    fn compilers(&self) -> Vec<(Invocation, &'static [&'static str])> {
        vec![(self.refuted.compiled.compiler.flags().on_candidate("output"), NEEDED_FLAGS)]
    }

    fn under(&self, _: usize, flags: &Invocation) -> Result<Option<AnyBug>> {
        let (own, module) = (&self.refuted.compiled.compiler, &self.refuted.compiled.module);
        let Some(compiler) = own.running(own.test(), flags) else { return Ok(None) };
        // Another flag may mean another datalayout.
        if compiler.with_target(module)?.is_ok_and(|it| it != module.print()) {
            return Ok(None);
        }
        Ok(self.again(&compiler, Module::read(module.print())?)?.map(|it| it as AnyBug))
    }

    fn isolate(&self, passes: &dyn PassSearch) -> Result<Finding> {
        blame::investigate(&self.refuted, &self.subject, passes)
    }

    /// With the culprit alone, or with none of llc's passes after it.
    fn narrowed(&self, finding: &Finding) -> Result<Option<AnyBug>> {
        let (own, module) = (&self.refuted.compiled.compiler, &self.refuted.compiled.module);
        let (compiler, module) = match (&finding.reproducer, finding.culprit_name()) {
            (Some(short), _) if own.is_opt() && short.one_pass => {
                let flags =
                    short.test.invocation().map(|it| it.without(&["disable-output"]).with("-S"));
                (flags.and_then(|it| own.running(&short.test, &it)), read(&short.input)?)
            }
            (_, Some(pass)) if !own.is_opt() && own.native.is_none() => {
                let flags = own.flags().with(&format!("-stop-after={pass}"));
                (own.running(own.test(), &flags), module.print())
            }
            _ => return Ok(None),
        };
        let Some(compiler) = compiler else { return Ok(None) };
        Ok(self.again(&compiler, Module::read(module)?)?.map(|it| it as AnyBug))
    }

    fn search(&self, options: &SearchOptions, searcher: Searcher) -> Established<Searched> {
        judge::search(self, options, searcher)
    }

    fn check(&self) -> Box<dyn Check> {
        check::of(self.refuted.clone(), self.subject.case.input.bytes.clone())
    }

    fn evidence(&self, publishing: &Publishing) -> Result<Evidence> {
        evidence::evidence(self, publishing)
    }

    /// Only we can judge the output, so it is our own command.
    fn command_for(&self, file: &Path) -> Vec<OsString> {
        let compiler = &self.refuted.compiled.compiler;
        let start = [
            "bisect-pass".into(),
            "--wrong-code".into(),
            interestingness::as_argument(file).into(),
        ];
        let llvm = matches!(compiler.test(), interestingness::Test::InProcess(..))
            .then(|| ["--llvm".into(), compiler.build.toolchain.root().into()]);
        let flags = compiler.flags().without(&["S", "filetype"]).command().argv;
        start
            .into_iter()
            .chain(llvm.into_iter().flatten())
            .chain(["--".into()])
            .chain(flags)
            .collect()
    }
}
