//! Worse code as the steps see it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use interestingness::{
    Invocation, Oracle, Regression, Run, Test, Tool, as_argument, demangle, quote,
};

use super::check::Comparison;
use super::compiler::Compiler;
use super::output::Output;
use super::pair::{BETTER, Levels, Pair, WORSE, gap, names};
use super::parting::{Cause, Parting};
use super::table::{self, Question};
use super::{evidence, search};
use crate::case::{
    AnyBug, Bug, Case, Check, Established, Finding, FirstRuns, Limits, Pass, PassSearch,
    Publishing, Reproducer, SearchOptions, Searched, Searcher, Subject,
};
use crate::report::{Conclusion, Evidence, Scrubber};
use crate::trouble::Result;

/// Without these, a smaller module would be tuned for another processor or level.
const NEEDED_FLAGS: &[&str] = &["O", "mcpu", "mattr", "relocation-model"];

#[derive(Clone)]
pub struct WorseCode {
    pub subject: Subject,
    pub pair: Pair,
    pub outputs: [Output; 2],
    pub levels: Levels,
    /// That of the case which this one comes from.
    inherited: Cause,
    parting: OnceLock<Parting>,
}

impl WorseCode {
    /// `all` is what got worse in the user's input. `None` if the gap is too small.
    pub fn new(
        case: Case,
        pair: Pair,
        outputs: [Output; 2],
        run: Run,
        all: Vec<Regression>,
    ) -> Option<Self> {
        let levels = pair.levels(&outputs).filter(|it| gap(*it) >= pair.least_gap)?;
        let subject = Subject {
            case,
            failure: table::failure(&row(&pair, levels), &pair.measure, &names(pair.llvms()), all),
            oracle: Oracle::AnyFailure,
            limits: Limits {
                timeout: pair.runner.timeout,
                verify: true,
                mir_flags: Vec::new(),
                skip_verify: false,
                broken_debug_info: false,
            },
            first: FirstRuns { run, outlasts_margin: false, observed: None, count: 1 },
        };
        Some(Self {
            subject,
            pair,
            outputs,
            levels,
            inherited: Cause::default(),
            parting: OnceLock::new(),
        })
    }

    pub fn any(self) -> AnyBug {
        Arc::new(self)
    }

    /// What a reduction must keep.
    pub fn cause(&self, quick: &Pair) -> Result<Cause> {
        let (inherited, module) = (&self.inherited, &self.subject.case.input.bytes);
        let is_known = !inherited.0.is_empty() && inherited.holds(quick, module, self.levels)?;
        Ok(if is_known { inherited } else { &self.parting()?.cause }.clone())
    }

    pub fn with_module(&self, module: &[u8]) -> Result<Option<Self>> {
        self.again(self.subject.case.on(module), self.pair.compilers[WORSE].stage(Tool::Llc))
    }

    fn parting(&self) -> Result<&Parting> {
        if let Some(known) = self.parting.get() {
            return Ok(known);
        }
        let Self { subject: Subject { case, .. }, pair, levels, .. } = self;
        let module = pair.runner.cx.as_text(case, &case.input.bytes)?;
        let found =
            Parting::find(&pair.quickest(&module, *levels)?, &module, *levels, &self.inherited)?;
        Ok(self.parting.get_or_init(|| found))
    }

    /// `llc` follows the case's test, if that is opt.
    fn again(&self, case: Case, llc: Option<&Invocation>) -> Result<Option<Self>> {
        let [better, worse] = self.pair.llvms();
        let own = Compiler::of(&case.test, worse, llc)?;
        let pair = Pair { compilers: [own.on(better)?, own], ..self.pair.clone() };
        let Ok(outputs) = pair.outputs(&case.input.bytes)? else { return Ok(None) };
        let Subject { first, failure, .. } = &self.subject;
        let inherited = self.parting.get().map_or(self.inherited.clone(), |it| it.cause.clone());
        let bug = Self::new(case, pair, outputs, first.run.clone(), failure.regressions.clone());
        Ok(bug.map(|bug| Self { inherited, ..bug }))
    }
}

fn row(pair: &Pair, levels: Levels) -> Regression {
    let [before, after] = levels.map(i64::unsigned_abs);
    Regression {
        function: pair.function.clone(),
        measure: pair.measure.name.clone(),
        before,
        after,
    }
}

impl Bug for WorseCode {
    fn subject(&self) -> &Subject {
        &self.subject
    }

    fn on(&self, module: &[u8], _: &Scrubber) -> Result<Option<AnyBug>> {
        Ok(self.with_module(module)?.map(Self::any))
    }

    fn assumed_on(&self, module: &[u8]) -> Result<AnyBug> {
        let subject = Subject { case: self.subject.case.on(module), ..self.subject.clone() };
        Ok(Self { subject, ..self.clone() }.any())
    }

    fn compilers(&self) -> Vec<(Invocation, &'static [&'static str])> {
        let stages = self.pair.compilers[WORSE].stages.iter();
        stages.map(|it| (it.on_candidate("output"), NEEDED_FLAGS)).collect()
    }

    /// Only with the very same counts, since a gap that changes may have another cause.
    fn under(&self, at: usize, compiler: &Invocation) -> Result<Option<AnyBug>> {
        let own = &self.pair.compilers[WORSE];
        let mut stages = own.stages.clone();
        stages.get_mut(at).into_iter().for_each(|it| *it = compiler.clone());
        let Some(first) = stages.first() else { return Ok(None) };
        let case = Case { test: own.test(first)?, ..self.subject.case.clone() };
        Ok(self.again(case, stages.get(1))?.filter(|it| it.levels == self.levels).map(Self::any))
    }

    fn isolate(&self, passes: &dyn PassSearch) -> Result<Finding> {
        let (Subject { case, failure, limits, .. }, runs) = (&self.subject, &self.pair.runner.runs);
        let (earlier, parting) = (runs.load(Relaxed), self.parting()?);
        let symbol = &self.pair.function;
        let on_function =
            |pass| Pass { function: Some(demangle(symbol)), symbol: Some(symbol.clone()), ..pass };
        let [culprit, trigger] =
            [&parting.culprit, &parting.trigger].map(|it| it.clone().map(on_function));
        let (input, before) = passes.save(&case.input.bytes, parting.before.as_deref())?;
        // What one pass does worse matters only if the rest of the pipeline does not make up for it.
        let (command, test) = (self.command_for(&input), case.test.clone());
        let whole = Reproducer {
            input,
            command,
            test,
            failure: failure.clone(),
            one_pass: false,
            on_ir: None,
        };
        let conclusion = if culprit.is_some() { Conclusion::Found } else { Conclusion::Ambiguous };
        Ok(Finding {
            culprit,
            trigger,
            before,
            half: Some(parting.half),
            reproducer: Some(whole),
            notes: parting.notes.clone(),
            tests: runs.load(Relaxed) - earlier,
            timeout: limits.timeout,
            ..Finding::new(conclusion, failure)
        })
    }

    /// With llc alone, if opt has no part in it.
    fn narrowed(&self, finding: &Finding) -> Result<Option<AnyBug>> {
        let (own, case) = (&self.pair.compilers[WORSE], &self.subject.case);
        let ([_, llc], Some(Tool::Llc)) = (&own.stages[..], finding.half) else { return Ok(None) };
        let Some((_, module)) = self.pair.backend(&case.input.bytes)? else { return Ok(None) };
        Ok(self.again(Case { test: own.test(llc)?, ..case.on(&module) }, None)?.map(Self::any))
    }

    fn search(&self, options: &SearchOptions, searcher: Searcher) -> Established<Searched> {
        search::search(self, options, searcher).map(Ok)
    }

    fn check(&self) -> Box<dyn Check> {
        let Pair { compilers, runner, function, measure, .. } = self.pair.clone();
        Box::new(Comparison {
            runner,
            reference: compilers[BETTER].clone(),
            baseline: self.outputs[BETTER].clone(),
            question: Question { measures: vec![measure], function: Some(function) },
            known: Some(row(&self.pair, self.levels)),
        })
    }

    fn evidence(&self, publishing: &Publishing) -> Result<Evidence> {
        evidence::evidence(self, &row(&self.pair, self.levels), publishing)
    }

    fn command_for(&self, file: &Path) -> Vec<OsString> {
        let case = &self.subject.case;
        let printing =
            |stage: &Invocation, file: &Path| stage.on_candidate("-").command().argv_for(file);
        match &self.pair.compilers[WORSE].stages[..] {
            _ if matches!(case.test, Test::InProcess(..)) => case.command_for(file),
            [only] => printing(only, &as_argument(file)),
            stages => {
                let files = [as_argument(file), "-".into()];
                let commands: Vec<_> = stages
                    .iter()
                    .zip(&files)
                    .map(|(it, file)| quote(&printing(it, file)))
                    .collect();
                ["sh", "-c", &commands.join(" | ")].map(Into::into).into()
            }
        }
    }
}
