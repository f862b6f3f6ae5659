//! Blames the first pass after which the function is wrong on its counterexample.

use ir::Module;

use super::compiled::{Compiled, Outcome};
use super::proof::Refuted;
use crate::bisection::Mark;
use crate::case::{Between, Comparison, Finding, Pass, PassSearch, Subject};
use crate::trouble::Result;

pub fn investigate(
    refuted: &Refuted,
    subject: &Subject,
    passes: &dyn PassSearch,
) -> Result<Finding> {
    let Refuted { compiled, function, example } = refuted;
    let (compiler, module, name) = (&compiled.compiler, &compiled.module, refuted.name());
    let mark =
        &|output: &[u8]| match Compiled::with_output(compiler, module.clone(), output.to_vec())? {
            Ok(other) => other.check(*function, &example.input).map(mark_of),
            Err(_) => Ok(Mark::Skip),
        };
    let of_ir = &|ir: &[u8]| match Module::read(ir.to_vec()) {
        Ok(ir) => mark_of(Outcome::of_ir(module, &compiler.judged(ir), *function, &example.input)),
        Err(_) => Mark::Skip,
    };
    let between = Some(Between { mark: of_ir, function: Some(&name) });
    let comparison = Comparison { mark, bad_from: None, between };
    let mut finding = passes.first_bad(subject, compiler.test(), &module.print(), &comparison)?;
    finding.culprit.iter_mut().for_each(Pass::name_selector);
    let difference = Some(example.mismatch.to_string());
    Ok(Finding { half: compiler.test().tool(), difference, ..finding })
}

fn mark_of(outcome: Outcome) -> Mark {
    match outcome {
        Outcome::Right => Mark::Good,
        Outcome::Wrong(_) => Mark::Bad,
        Outcome::Unknown(_) => Mark::Skip,
    }
}
