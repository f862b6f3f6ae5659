//! A miscompile as the steps see it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use interestingness::{Invocation, Oracle, Tool};
use ir::{Bytes, Module};
use regex::Regex;

use super::build::{Build, Runner};
use super::miscompile::Miscompile;
use super::{blame, check, evidence};
use crate::case::{
    AnyBug, Bug, Case, Check, Established, Finding, FirstRuns, Input, Limits, NoBug, PassSearch,
    Publishing, SearchOptions, Searched, Searcher, Subject,
};
use crate::files::read;
use crate::report::{Evidence, Scrubber};
use crate::trouble::{Explain, Result};

/// Without these, the program would be linked or run in another way.
const NEEDED_FLAGS: &[&str] = &["filetype", "relocation-model", "mtriple"];

pub struct WrongCode {
    program: Miscompile,
    subject: Subject,
    /// Recording a run takes long, so it is done once.
    proof: OnceLock<Result<Option<AnyBug>, NoBug>>,
}

impl WrongCode {
    pub fn new(case: Case, program: Miscompile) -> Arc<Self> {
        let Miscompile { build, expected, actual, failure, .. } = &program;
        let (timeout, mir_flags) = (build.cx.timeout(), Vec::new());
        let subject = Subject {
            case,
            failure: failure.clone(),
            oracle: Oracle::Behaviour(expected.behaviour().clone()),
            limits: Limits {
                timeout,
                verify: true,
                mir_flags,
                skip_verify: false,
                broken_debug_info: false,
            },
            first: FirstRuns {
                run: actual.clone(),
                outlasts_margin: false,
                observed: None,
                count: 1,
            },
        };
        Arc::new(Self { program, subject, proof: OnceLock::new() })
    }

    /// Its test is the first compiler of its build.
    pub fn of(program: Miscompile) -> Result<Arc<Self>> {
        let build = &program.build;
        let test =
            build.opt.clone().or(build.llc.clone()).context("there is nothing to compile with")?;
        let (input, toolchain) =
            (Input::new("program.ll", program.module.clone()), Some(build.toolchain.clone()));
        Ok(Self::new(Case { input, test, toolchain }, program))
    }

    /// For a program that the interpreter has run to its end.
    pub fn closed(program: Miscompile) -> Result<AnyBug> {
        let bug = Self::of(program)?;
        bug.proof.get_or_init(|| Ok(None));
        Ok(bug)
    }

    fn rebuilt(&self, build: Build, module: Bytes) -> Result<Option<AnyBug>> {
        Miscompile { build, ..self.program.clone() }
            .with_module(&Module::read(module)?)?
            .map(Self::closed)
            .transpose()
    }
}

impl Bug for WrongCode {
    fn subject(&self) -> &Subject {
        &self.subject
    }

    fn proved(&self) -> Established<Option<AnyBug>> {
        if let Some(known) = self.proof.get() {
            return Ok(known.clone());
        }
        let cx = &self.program.build.cx;
        let proof = match cx.threads(cx.jobs)?.install(|| self.program.proved())? {
            Ok(closed) => Ok(closed.map(Self::closed).transpose()?),
            Err(no_bug) => Err(no_bug),
        };
        Ok(self.proof.get_or_init(|| proof).clone())
    }

    fn is_proved(&self) -> bool {
        self.program.is_proved
    }

    fn without_variables(&self) -> Result<(Option<AnyBug>, Vec<String>)> {
        static SETTING: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:^|[\s(])((\w+)=(?:'[^']*'|"[^"]*"|[^\s'";&|])+)\s"#)
                .expect("it is fixed")
        });
        let Runner::Shell(line) = &self.program.build.runner else { return Ok((None, Vec::new())) };
        let (mut line, mut from, mut best, mut needed) = (line.clone(), 0, None, Vec::new());
        while let Some(found) = SETTING.captures_at(&line, from) {
            let (span, name) = (found.get(1).map_or(0..0, |it| it.range()), found[2].to_owned());
            let (shorter, mut program) =
                ([&line[..span.start], &line[span.end..]].concat(), self.program.clone());
            let builds = program.control.iter_mut().chain([&mut program.build]);
            builds.for_each(|it| it.runner = Runner::Shell(shorter.clone()));
            match program.with_module(&Module::read(program.module.clone())?) {
                Ok(Some(alike)) => (best, line) = (Some(Self::closed(alike)?), shorter),
                Err(trouble) if !trouble.is_of_request() => return Err(trouble),
                _ => {
                    needed.push(name);
                    from = span.end;
                }
            }
        }
        Ok((best, needed))
    }

    fn on(&self, module: &[u8], _: &Scrubber) -> Result<Option<AnyBug>> {
        self.rebuilt(self.program.build.clone(), module.to_vec().into())
    }

    fn assumed_on(&self, module: &[u8]) -> Result<AnyBug> {
        let text = self.program.build.cx.as_text(&self.subject.case, &module.to_vec().into())?;
        Self::closed(self.program.assumed_on(text)?)
    }

    fn compilers(&self) -> Vec<(Invocation, &'static [&'static str])> {
        let stages = self.program.build.stages().into_iter();
        stages.map(|(_, flags, _)| (flags.on_candidate("output"), NEEDED_FLAGS)).collect()
    }

    fn under(&self, at: usize, compiler: &Invocation) -> Result<Option<AnyBug>> {
        let mut build = self.program.build.clone();
        let Some(stage) = build.opt.iter_mut().chain(&mut build.llc).nth(at) else {
            return Ok(None);
        };
        let Some(test) = stage.with_invocation(compiler) else { return Ok(None) };
        *stage = test;
        self.rebuilt(build, self.program.module.clone())
    }

    fn isolate(&self, passes: &dyn PassSearch) -> Result<Finding> {
        blame::investigate(&self.program, &self.subject, passes)
    }

    /// With the culprit alone, or with llc alone.
    fn narrowed(&self, finding: &Finding) -> Result<Option<AnyBug>> {
        let Miscompile { build, module, .. } = &self.program;
        let (opt, module) = match (finding.half, &finding.reproducer) {
            (Some(Tool::Llc), _) => (None, build.optimise(module)??),
            (_, Some(short)) if short.one_pass => {
                let opt = short.test.invocation().map(|it| it.with("-S").on_candidate("output"));
                let Some(opt) = opt.and_then(|it| short.test.with_invocation(&it)) else {
                    return Ok(None);
                };
                (Some(opt), read(&short.input)?)
            }
            _ => return Ok(None),
        };
        self.rebuilt(Build { opt, ..build.clone() }, module.into())
    }

    fn search(&self, options: &SearchOptions, searcher: Searcher) -> Established<Searched> {
        super::search::search(&self.program, options, searcher)
    }

    fn check(&self) -> Box<dyn Check> {
        check::of(&self.program)
    }

    fn evidence(&self, publishing: &Publishing) -> Result<Evidence> {
        evidence::evidence(&self.program, publishing)
    }

    fn command_for(&self, file: &Path) -> Vec<OsString> {
        ["sh", "-c", &self.program.build.shell_line(file)].map(Into::into).into()
    }
}
