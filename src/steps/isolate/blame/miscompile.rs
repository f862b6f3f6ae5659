//! Blames a pass for a miscompile, with the interpreter to tell the optimiser from the backend.

use std::fs;

use interestingness::{Oracle, Run, Test, Tool};
use ir::{Module, Space, Symbol};

use super::wrong_code::{Comparison, blame};
use crate::bisection::Mark;
use crate::bugs::wrong_code::{
    Build, Expected, Interpreted, Miscompile, Runner, Unbuilt, first_difference, self_contained,
};
use crate::steps::isolate::error::Result;
use crate::steps::isolate::finding::{Conclusion, Finding};
use crate::steps::isolate::request::Request;
use crate::steps::isolate::running::compile::{Compile, steps_of};
use crate::steps::isolate::running::executor::Executor;
use crate::steps::isolate::running::files::Files;

pub fn investigate(
    executor: &Executor,
    miscompile: &Miscompile,
    files: &Files,
    request: &Request,
) -> Result<Finding> {
    let (build, this) = (&miscompile.build, Suspects { executor, miscompile, files, request });
    let optimised = build.optimise(&miscompile.module)?;
    let mut finding = match (&build.opt, &build.llc) {
        (Some(opt), llc) if llc.is_none() || this.mark_of_ir(&optimised)? == Mark::Bad => {
            this.in_optimiser(opt)?
        }
        (_, Some(llc)) => this.in_backend(llc, optimised)?,
        (None, None) | (Some(_), None) => {
            Finding::new(Conclusion::OutsidePasses, &miscompile.failure)
        }
    };
    this.describe_difference(&mut finding);
    Ok(finding)
}

struct Suspects<'a> {
    executor: &'a Executor<'a>,
    miscompile: &'a Miscompile<'a>,
    files: &'a Files<'a>,
    request: &'a Request<'a>,
}

impl Suspects<'_> {
    fn in_optimiser(&self, opt: &Test) -> Result<Finding> {
        let job = self.job(opt, self.miscompile.module.to_vec())?;
        let shown = self.blame(&job, &|ir| self.mark_of_ir(ir), None)?;
        let before = shown.before.as_ref().and_then(|path| fs::read(path).ok());
        let shown_at = shown.culprit.as_ref().and_then(|pass| pass.number);
        if shown_at.is_none()
            || before.is_none_or(|ir| self.interpreted(&ir) != Interpreted::Undefined)
        {
            return Ok(shown);
        }
        // That pass only made use of undefined behaviour which an earlier one had brought in.
        let strictly = |ir: &[u8]| match self.interpreted(ir) {
            Interpreted::Undefined => Ok(Mark::Bad),
            _ => self.mark_of_ir(ir),
        };
        let first = self.blame(&job, &strictly, shown_at)?;
        Ok(Finding { detector: shown.culprit, ..first }.noting(
            "The culprit brings in undefined behaviour, which does no harm until the detector uses it.",
        ))
    }

    fn in_backend(&self, llc: &Test, optimised: Vec<u8>) -> Result<Finding> {
        let build = &self.miscompile.build;
        let is_cleared = build.opt.is_some();
        let job = self.job(llc, optimised)?;
        let mut finding =
            self.blame(&job, &|code| self.mark_of_run(build, build.load(code)), None)?;
        let after = finding.after.as_ref().filter(|it| it.extension() != Some("mir".as_ref()));
        if after
            .and_then(|path| fs::read(path).ok())
            .is_some_and(|ir| self.interpreted(&ir) == Interpreted::Right)
        {
            (finding.trigger, finding.conclusion) = (finding.culprit.take(), Conclusion::Ambiguous);
            finding = finding.noting(
                "The IR is still right after the trigger, so the fault is in a later pass that \
                 cannot be switched off, such as instruction selection.",
            );
        }
        if is_cleared {
            finding =
                finding.noting("What opt makes is right. The workaround and numbers are llc's.");
        }
        Ok(finding)
    }

    fn job(&self, test: &Test, input: Vec<u8>) -> Result<Compile> {
        let compiler = steps_of(self.executor, test, &[])?.swap_remove(0).compiler;
        Ok(Compile { compiler, input })
    }

    fn blame(
        &self,
        job: &Compile,
        mark: &(dyn Fn(&[u8]) -> Result<Mark> + Sync),
        bad_from: Option<u64>,
    ) -> Result<Finding> {
        let (comparison, failure) = (Comparison { mark, bad_from }, &self.miscompile.failure);
        let finding = blame(self.executor, job, &comparison, failure, self.files, self.request)?;
        Ok(Finding { half: Some(job.compiler.tool), ..finding })
    }

    fn interpreted(&self, ir: &[u8]) -> Interpreted {
        match &self.miscompile.expected {
            Expected::Proved(reference) => reference.read(ir),
            Expected::Observed { .. } => Interpreted::Unknown,
        }
    }

    /// Undefined behaviour counts once the real backend shows it. Where the interpreter cannot
    /// tell, a backend that does not optimise has to.
    fn mark_of_ir(&self, ir: &[u8]) -> Result<Mark> {
        let Miscompile { build, control, .. } = self.miscompile;
        let build = match self.interpreted(ir) {
            Interpreted::Right => return Ok(Mark::Good),
            Interpreted::Different | Interpreted::Endless => return Ok(Mark::Bad),
            Interpreted::Undefined if build.runner == Runner::Interpreter => return Ok(Mark::Bad),
            Interpreted::Unknown if build.runner == Runner::Interpreter => return Ok(Mark::Skip),
            Interpreted::Undefined => build,
            Interpreted::Unknown => control.as_ref().unwrap_or(build),
        };
        let Ok(module) = Module::read(ir.to_vec()) else { return Ok(Mark::Skip) };
        self.mark_of_run(build, build.in_process().finish(&self_contained(&module).print()))
    }

    fn mark_of_run(
        &self,
        build: &Build,
        program: anyhow::Result<crate::bugs::wrong_code::Executable>,
    ) -> Result<Mark> {
        let expected = &self.miscompile.expected;
        let is_wrong = |run: Run| Oracle::Behaviour(expected.behaviour().clone()).is_shown_by(&run);
        match program
            .and_then(|it| build.run(&it, expected.time_limit(&build.runner)))
            .map(is_wrong)
        {
            Ok(is_wrong) => Ok(if is_wrong { Mark::Bad } else { Mark::Good }),
            Err(error) if error.is::<Unbuilt>() => Ok(Mark::Skip),
            Err(error) => Err(error.into()),
        }
    }

    /// Also names the function, where the culprit works on the whole module.
    fn describe_difference(&self, finding: &mut Finding) -> Option<()> {
        let Expected::Proved(reference) = &self.miscompile.expected else { return None };
        let read = |path: &Option<_>| {
            Module::read(fs::read::<&std::path::PathBuf>(path.as_ref()?).ok()?).ok()
        };
        let (before, after) = (read(&finding.before)?, read(&finding.after)?);
        let is_ir = finding.half == Some(Tool::Opt) || after.definitions().next().is_some();
        let culprit = finding.culprit.as_mut().filter(|_| is_ir)?;
        let named =
            culprit.symbol.as_ref().map(|it| Symbol::unquoted(Space::Global, it.as_bytes()));
        let (function, sentence) = first_difference(reference, &before, &after, named);
        if let Some(item) = function.and_then(|it| before.item(it)).filter(|_| named.is_none()) {
            let symbol = String::from_utf8_lossy(&item.name()[1..]).trim_matches('"').to_owned();
            culprit.function = Some(interestingness::demangle(&symbol));
            culprit.symbol = Some(symbol);
        }
        finding.difference = sentence;
        Some(())
    }
}
