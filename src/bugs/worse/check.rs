//! Compares what any build of the compiler makes with what the reference has made.

use interestingness::{Ending, Failure, Regression, Test, Tool, Toolchain, ignored_request};

use super::compiler::{Compiler, Runner};
use super::output::Output;
use super::pair::names;
use super::table::{Question, failure};
use crate::case::{Attempt, Check, Checked, TestResult, is_sent};
use crate::trouble::Result;

pub struct Comparison {
    pub runner: Runner,
    pub reference: Compiler,
    pub baseline: Output,
    pub question: Question,
    /// The regression that is sought. Without one, the step picks it from what a build shows.
    pub known: Option<Regression>,
}

impl Check for Comparison {
    fn run(&self, attempt: &Attempt) -> Result<Option<Checked>> {
        let untestable = |reason: String| Ok(Some(TestResult::Untestable(reason).into()));
        let built = || match attempt.test {
            Test::Command(it) => {
                Toolchain::of_program(&it.cwd.clone().unwrap_or_default().join(it.program()))
            }
            test => test.toolchain(),
        };
        let (llvm, llc) =
            (attempt.toolchain.cloned().or_else(built), self.reference.stage(Tool::Llc));
        let is_llc_missing = self.reference.stages.len() > 1
            && !matches!(attempt.test, Test::InProcess(..))
            && llvm.as_ref().and_then(|it| it.tool("llc")).is_none();
        if is_llc_missing {
            return untestable("has no llc".into());
        }
        let llvm = llvm.as_ref().unwrap_or(&self.reference.llvm);
        let runner = Runner { cancel: attempt.cancel.cloned(), ..self.runner.clone() };
        let compiler = Compiler::of(attempt.test, llvm, llc)?;
        let (output, runs) =
            match runner.compile(&compiler, attempt.module.unwrap_or_default(), &[])? {
                Ok(made) => made,
                Err(run) => {
                    return match (&run.ending, Failure::of(&run)) {
                        (Ending::Cancelled, _) => Ok(None),
                        (Ending::Invalid(why), _) => {
                            let message = why.message.lines().next().unwrap_or_default();
                            untestable(format!("cannot read the input: {message}"))
                        }
                        (Ending::Signal(signal), _) if is_sent(*signal) => {
                            Ok(Some(TestResult::Killed.into()))
                        }
                        (_, Some(other)) => Ok(Some(TestResult::failing_otherwise(&other).into())),
                        (ending, None) => {
                            untestable(format!("makes no output, and ends with {ending}"))
                        }
                    };
                }
            };
        if let Some(said) = runs.iter().find_map(ignored_request).filter(|_| self.known.is_none()) {
            return untestable(format!("does not do the same job: {said}"));
        }
        let table = self.question.table(&self.baseline, &output);
        if table.compared == 0 && !self.baseline.functions().is_empty() {
            return untestable("its output lacks the function or the measure".into());
        }
        let is_sought = |row: &&Regression| self.known.as_ref().is_none_or(|it| it.recurs_as(row));
        let first = table.rows.first().filter(is_sought);
        let failure = first.and_then(|row| {
            let names = names([&self.reference.llvm, llvm]);
            Some(failure(row, self.question.measure(row)?, &names, table.rows.clone()))
        });
        let result = match (failure, &self.known) {
            (None, _) => TestResult::Passes,
            (Some(failure), None) => TestResult::Fails(failure),
            (Some(failure), Some(_)) => TestResult::Shows(failure),
        };
        Ok(Some(Checked { result, run: runs.into_iter().next() }))
    }
}
