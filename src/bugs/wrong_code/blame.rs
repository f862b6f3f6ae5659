//! Blames a pass for a miscompile, with the interpreter to tell the optimiser from the backend.

use interestingness::{Format, Test};
use ir::{Module, Space, Symbol};

use super::build::{Build, Executable, Runner, Unbuilt};
use super::difference::first_difference;
use super::expected::Expected;
use super::miscompile::Miscompile;
use super::reference::Interpreted;
use super::replay::self_contained;
use crate::bisection::Mark;
use crate::case::{Between, Comparison, Finding, Pass, PassSearch, Subject};
use crate::files::read;
use crate::report::Conclusion;
use crate::trouble::Result;

pub fn investigate(
    miscompile: &Miscompile,
    subject: &Subject,
    passes: &dyn PassSearch,
) -> Result<Finding> {
    let (build, this) = (&miscompile.build, Suspects { miscompile, subject, passes });
    let optimised = build.optimise(&miscompile.module)??;
    let mut finding = match (&build.opt, &build.llc) {
        (Some(opt), llc) if llc.is_none() || miscompile.mark_of_ir(&optimised)? == Mark::Bad => {
            this.in_optimiser(opt)?
        }
        (_, Some(llc)) => this.in_backend(llc, optimised)?,
        (None, None) | (Some(_), None) => {
            Finding::new(Conclusion::OutsidePasses, &miscompile.failure)
        }
    };
    finding.culprit.iter_mut().for_each(Pass::name_selector);
    this.describe_difference(&mut finding)?;
    Ok(finding)
}

struct Suspects<'a> {
    miscompile: &'a Miscompile,
    subject: &'a Subject,
    passes: &'a dyn PassSearch,
}

impl Suspects<'_> {
    fn in_optimiser(&self, opt: &Test) -> Result<Finding> {
        let (miscompile, job) = (self.miscompile, (opt, &self.miscompile.module[..]));
        let shown = self.blame(job, &|ir| miscompile.mark_of_ir(ir), None)?;
        let before = shown.before.as_deref().map(read).transpose()?;
        let shown_at = shown.culprit.as_ref().and_then(|pass| pass.number);
        if shown_at.is_none()
            || before.is_none_or(|ir| miscompile.interpreted(&ir) != Interpreted::Undefined)
        {
            return Ok(shown);
        }
        // That pass only made use of undefined behaviour which an earlier one had brought in.
        let strictly = |ir: &[u8]| match miscompile.interpreted(ir) {
            Interpreted::Undefined => Ok(Mark::Bad),
            _ => miscompile.mark_of_ir(ir),
        };
        let first = self.blame(job, &strictly, shown_at)?;
        Ok(Finding { detector: shown.culprit, ..first }.noting(
            "The culprit brings in undefined behaviour, which does no harm until the detector uses it.",
        ))
    }

    fn in_backend(&self, llc: &Test, optimised: Vec<u8>) -> Result<Finding> {
        let build = &self.miscompile.build;
        let is_cleared = build.opt.is_some();
        let miscompile = self.miscompile;
        let mut finding = self.blame(
            (llc, &optimised),
            &|code| miscompile.mark_of_run(build, build.load(code)?),
            None,
        )?;
        if is_cleared {
            finding =
                finding.noting("What opt makes is right. The workaround and numbers are llc's.");
        }
        Ok(finding)
    }

    fn blame(
        &self,
        (test, input): (&Test, &[u8]),
        mark: &(dyn Fn(&[u8]) -> Result<Mark> + Sync),
        bad_from: Option<u64>,
    ) -> Result<Finding> {
        let of_ir = &|ir: &[u8]| match self.miscompile.interpreted(ir) {
            Interpreted::Right => Mark::Good,
            Interpreted::Different => Mark::Bad,
            _ => Mark::Skip,
        };
        let between = Some(Between { mark: of_ir, function: None });
        let comparison = Comparison { mark, bad_from, between };
        let finding = self.passes.first_bad(self.subject, test, input, &comparison)?;
        Ok(Finding { half: test.tool(), ..finding })
    }

    /// Also names the function, where the culprit works on the whole module.
    fn describe_difference(&self, finding: &mut Finding) -> Result<()> {
        let (Expected::Proved(reference), Some([before, after])) =
            (&self.miscompile.expected, sides(finding)?)
        else {
            return Ok(());
        };
        let Some(culprit) = &mut finding.culprit else { return Ok(()) };
        let (before, after) = (Module::read(before)?, Module::read(after)?);
        let named =
            culprit.symbol.as_ref().map(|it| Symbol::unquoted(Space::Global, it.as_bytes()));
        let (function, sentence) = first_difference(reference, &before, &after, named);
        if let Some(item) = function.and_then(|it| before.item(it)).filter(|_| named.is_none()) {
            let symbol = String::from_utf8_lossy(&item.name()[1..]).trim_matches('"').to_owned();
            culprit.function = Some(interestingness::demangle(&symbol));
            culprit.symbol = Some(symbol);
        }
        finding.difference = sentence;
        Ok(())
    }
}

impl Miscompile {
    fn interpreted(&self, ir: &[u8]) -> Interpreted {
        match &self.expected {
            Expected::Proved(reference) => reference.read(ir),
            Expected::Observed { .. } => Interpreted::Unknown,
        }
    }

    /// Undefined behaviour counts once the real backend shows it. Where the interpreter cannot
    /// tell, a backend that does not optimise has to.
    fn mark_of_ir(&self, ir: &[u8]) -> Result<Mark> {
        let Miscompile { build, control, .. } = self;
        let build = match self.interpreted(ir) {
            Interpreted::Right => return Ok(Mark::Good),
            Interpreted::Different | Interpreted::Endless => return Ok(Mark::Bad),
            Interpreted::Undefined if build.runner == Runner::Interpreter => return Ok(Mark::Bad),
            Interpreted::Unknown if build.runner == Runner::Interpreter => return Ok(Mark::Skip),
            Interpreted::Undefined => build,
            Interpreted::Unknown => control.as_ref().unwrap_or(build),
        };
        let Ok(module) = Module::read(ir.to_vec()) else { return Ok(Mark::Skip) };
        self.mark_of_run(build, build.in_process().finish(&self_contained(&module).print())?)
    }

    fn mark_of_run(&self, build: &Build, program: Result<Executable, Unbuilt>) -> Result<Mark> {
        let Ok(program) = program else { return Ok(Mark::Skip) };
        let (expected, limit) =
            (self.expected.behaviour(), self.expected.time_limit(&build.runner));
        Ok(match build.mismatch(&program.command, expected, limit)? {
            Ok(Some(_)) => Mark::Bad,
            Ok(None) => Mark::Good,
            Err(_) => Mark::Skip,
        })
    }
}

/// The IR before the culprit and after it, unless either is MIR.
pub fn sides(finding: &Finding) -> Result<Option<[Vec<u8>; 2]>> {
    let (Some(before), Some(after)) = (&finding.before, &finding.after) else { return Ok(None) };
    let sides = [read(before)?, read(after)?];
    Ok(sides.iter().all(|it| Format::detect(it) != Format::Mir).then_some(sides))
}
