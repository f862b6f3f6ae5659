//! The search for a small program that is free of undefined behaviour and still miscompiled.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use interestingness::Oracle;
use ir::Module;
use reducers::{Agenda, Counts, Document, Judge as _, Proof, Rewriter};

use super::output::Output;
use super::rewriter::Cleaner;
use super::setup::{Destination, Settings, Setup};
use super::{Reduction, STACK_SIZE};
use crate::bugs::wrong_code::{self, CancelToken, Judge, Miscompile, without_undef};
use crate::case::{Case, Input, Subject};
use crate::cli::Console;

/// Does away with the many small functions that C++ and Rust are written in.
const INLINING: &str = "function(sroa),cgscc(inline),function(sroa,simplifycfg),globaldce";

/// Shrinks the program, writing `output` at each confirmed gain and at the end.
pub fn shrink_miscompile(
    miscompile: &Miscompile,
    output: &Path,
    settings: &Settings,
    console: Console,
) -> Result<Reduction> {
    let build = &miscompile.build;
    let test =
        build.opt.clone().or(build.llc.clone()).context("there is nothing to compile with")?;
    let input = Input::new(output, miscompile.module.clone());
    let subject =
        &subject(Case { input, test, toolchain: Some(build.toolchain.clone()) }, miscompile);
    let destination = &Destination::File(output.to_owned());
    let setup = Setup { pool: build.pool, subject, destination, settings, console };
    Ok(setup.shrink_miscompile(miscompile)?.0)
}

pub(super) fn subject(case: Case, miscompile: &Miscompile) -> Subject {
    let oracle = Oracle::Behaviour(miscompile.expected.behaviour().clone());
    let Miscompile { failure, actual, build, .. } = miscompile;
    Subject::shown_by(case, failure.clone(), oracle, actual.clone(), build.timeout)
}

/// LLVM's clean-up passes write `undef` where a variable had no value yet.
struct Definer<'a>(Cleaner<'a>);

impl Rewriter for Definer<'_> {
    fn rewrite(&self, text: &[u8], passes: &str) -> Option<Vec<u8>> {
        Some(without_undef(&Module::read(self.0.rewrite(text, passes)?).ok()?).print())
    }
}

impl Setup<'_> {
    /// Also gives what the result does.
    pub(super) fn shrink_miscompile<'a>(
        self,
        whole: &Miscompile<'a>,
    ) -> Result<(Reduction, Miscompile<'a>)> {
        let Settings { jobs, deadline, most_sweeps, .. } = *self.settings;
        let threads = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_SIZE);
        let threads = threads.build().context("cannot start the threads; try a lower -j")?;
        let before = Module::read(whole.module.clone())?.counts();
        let start = match &self.settings.resume_from {
            Some(earlier) => (whole.with_text(self.as_text(earlier)?)?).with_context(|| {
                format!("cannot resume: {} is not a miscompiled program", self.destination)
            })?,
            None => threads.install(|| whole.closed(self.console))?,
        };
        let defined = without_undef(&Module::read(start.module.clone())?).print();
        let start = start.with_text(defined.into())?.unwrap_or(start);
        let module = self.in_compilers_dialect(Module::read(start.module.clone())?);
        let judge = Judge::new(&start)?;
        ensure!(
            judge
                .confirm(&module.print(), Proof::Step, &CancelToken::default())?
                .answer
                .is_interesting(),
            "the compiled program misbehaves only some of the time, so it cannot be reduced"
        );

        let mut reducers = self.settings.selection.reducers_with(&wrong_code::REDUCERS)?;
        // The judge keeps the triple, and a function that runs needs its body.
        reducers.retain(|reducer| !["target-triple", "function-bodies"].contains(&reducer.name));
        // Most values of unoptimised code go in one step with the clean-up passes.
        let place = |name| reducers.iter().position(|reducer| reducer.name == name);
        if let Some((from, to)) = place("seen-values").zip(place("ir-passes")) {
            reducers[from..=to].rotate_left(1);
        }
        let cleaner = Definer(Cleaner { setup: self, may_hang: false });
        let inlining = self.settings.ir_passes.is_none().then(|| INLINING.to_owned());
        let agenda = Agenda {
            reducers,
            rewrites: inlining.into_iter().chain(cleaner.0.pipelines()?).collect(),
            deadline,
            most_sweeps,
            reads_text: false,
            ..Agenda::new(jobs)
        };
        let tests = || judge.tests.load(Relaxed);
        let mut output = Output::new(self, &tests, before);
        let outcome = reducers::reduce(module, &agenda, &judge, &cleaner, &mut output, &threads);
        let bytes = output.finish()?;
        let outcome = outcome?;
        let result = start.known_to_fail_on(outcome.text.clone().into())?;
        let unchecked = wrong_code::unchecked_promises(&Module::read(outcome.text)?).join(", ");
        if !unchecked.is_empty() {
            self.console.warn(format_args!(
                "the result needs {unchecked}, which the interpreter does not check; see that it holds"
            ));
        }
        let reduction = Reduction {
            before: Counts { bytes: self.subject.case.input.bytes.len(), ..before },
            after: Counts { bytes: bytes.len(), ..outcome.counts },
            tests: tests(),
            is_minimal: outcome.is_minimal,
            oracle: "interpreter",
            growth: None,
            oracle_cpu: self.pool.cpu(),
            is_forked: false,
            fork_obstacle: None,
            inner_failure: None,
            other_failures: Vec::new(),
            rollbacks: outcome.rollbacks,
            tallies: outcome.tallies,
        };
        Ok((reduction, result))
    }
}
