//! `reduce`: joins the search in `reducers` to the runs of `interestingness`.

mod args;
mod drift;
mod growth;
mod llvm_reduce;
mod other_failures;
mod output;
mod program;
mod progress;
mod rewriter;
mod runner;
mod selection;
mod setup;
mod stand_in;
mod summary;
mod wrong_code;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use interestingness::{Failure, Format, Invocation, Kind, Pool, Test, Tool, Toolchain};
use ir::Bytes;
use reducers::{Agenda, Counts, Document, Fidelity, Judge, Pace, Proof, Tally, TestPolicy};

use crate::case::Subject;
use crate::cli::Console;
pub use args::Args;
pub use growth::Growth;
use output::Output;
pub use program::main;
use rewriter::Cleaner;
use runner::{PoolRunner, Token};
pub use setup::Settings;
use setup::{Destination, Setup};
pub use wrong_code::shrink_miscompile;

/// Types and constants are read by recursion, as deep as `ir::MAX_NESTING`.
const STACK_SIZE: usize = 8 << 20;

/// Unless the test itself takes longer.
const SAVE_WITHIN: Duration = Duration::from_secs(1);

pub struct Reduction {
    pub before: Counts,
    pub after: Counts,
    pub tests: u64,
    /// False when a limit ended the search first.
    pub is_minimal: bool,
    /// For a hang.
    pub growth: Option<Growth>,
    /// What ran the most tests.
    oracle: &'static str,
    /// Those were forks of the compiler.
    is_forked: bool,
    /// Why a compiler had to start anew for each test.
    fork_obstacle: Option<String>,
    oracle_cpu: Duration,
    /// How the compiler inside a script fails, if that was seen.
    inner_failure: Option<Failure>,
    other_failures: Vec<(Failure, PathBuf)>,
    rollbacks: u64,
    tallies: BTreeMap<&'static str, Tally>,
}

/// Shrinks the subject's input, writing `output` at each confirmed gain and at the end.
pub fn shrink_to_file(
    pool: &Pool,
    subject: &Subject,
    output: &Path,
    settings: &Settings,
    console: Console,
) -> Result<Reduction> {
    let destination = &Destination::File(output.to_owned());
    Setup { pool, subject, destination, settings, console }.shrink(None)
}

fn refusal(path: &Path, error: &ir::ReadError) -> anyhow::Error {
    match error {
        ir::ReadError::TooDeep { line } => anyhow!("{}:{line}: {error}", path.display()),
        ir::ReadError::TooLarge => anyhow!("{}: {error}", path.display()),
    }
}

impl Setup<'_> {
    /// `module` is the subject's input, if that has been read already.
    fn shrink(self, module: Option<ir::Module>) -> Result<Reduction> {
        let (subject, path) = (self.subject, &self.subject.case.input.path);
        if subject.case.input.format == Format::Mir {
            return self.search(None, |text| {
                let mut file = ir::mir::File::read(text).map_err(|it| refusal(path, &it))?;
                file.is_target_given =
                    subject.options().mir_flags.iter().any(|it| it.starts_with("-mtriple="));
                Ok(file)
            });
        }
        self.search(module.map(|module| self.in_compilers_dialect(module)), |text| {
            let module = ir::Module::read(text).map_err(|it| refusal(path, &it))?;
            Ok(self.in_compilers_dialect(module))
        })
    }

    fn in_compilers_dialect(&self, mut module: ir::Module) -> ir::Module {
        let subject = self.subject;
        // An LLVM that merely accepts the input says nothing of what a script's compiler reads.
        let is_the_compiler =
            subject.first.observed.is_some() || !self.is_script() && subject.limits.verify;
        if let Some(major) =
            self.oldest_reader().and_then(Toolchain::major).filter(|_| is_the_compiler)
        {
            module.dialect = module.dialect.read_by(major);
        }
        module
    }

    fn search<D: Document>(
        self,
        input: Option<D>,
        read: impl Fn(Bytes) -> Result<D> + Sync,
    ) -> Result<Reduction> {
        let Settings { jobs: asked, deadline, most_sweeps, .. } = *self.settings;
        let jobs = self.pool.fitting(asked);
        if jobs < asked {
            self.console.note(format_args!("memory holds only {jobs} of these runs at once"));
        }
        let threads = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_SIZE);
        let threads = threads.build().context("cannot start the threads; try a lower -j")?;
        let measured = || {
            let input =
                input.map_or_else(|| read(self.as_text(&self.subject.case.input.bytes)?), Ok);
            input.map(|input| (input.counts(), input))
        };
        let (runner, input) = threads.join(|| PoolRunner::new(self), measured);
        let (runner, (before, mut input)) = (runner?, input?);
        let profile = runner.profile();
        let policy = TestPolicy::new(&runner, profile, &threads);
        if self.subject.case.input.format != Format::Mir {
            policy.calibrate()?;
        }
        let mut reducers = self.settings.selection.reducers()?;
        if self.takes_backend_from_module() {
            // With no triple, the host's backend would take over, and it may fail with the same words.
            reducers.retain(|reducer| reducer.name != "target-triple");
        }
        if matches!(profile.pace, Pace::Hang { .. }) {
            // LLVM may be counting down from a constant. Halving it trades a sure hang for a marginal one.
            reducers.retain(|reducer| reducer.name != "integers");
        }
        let cleaner =
            Cleaner { setup: self, may_hang: !matches!(profile.pace, Pace::Prompt { .. }) };
        let agenda = Agenda {
            reducers,
            jobs,
            rewrites: cleaner.pipelines()?,
            deadline,
            most_sweeps,
            save_within: (jobs > 1).then(|| SAVE_WITHIN.max(self.subject.first.run.wall)),
            function: runner.failure().function.clone().map(String::into_bytes),
            reads_text: runner.stand_in.is_none() && runner.failure().kind == Kind::Script,
            is_script: self.is_script(),
        };
        let holds = |text: &[u8]| {
            policy
                .confirm(text, Proof::Step, &Token::default())
                .map(|it| it.answer.is_interesting())
        };
        if let Some(earlier) = &self.settings.resume_from {
            let earlier = self.as_text(earlier)?;
            ensure!(
                holds(&earlier)?,
                "cannot resume: {} does not show this failure",
                self.destination
            );
            input = read(earlier)?;
        } else if self.subject.case.input.format == Format::Bitcode {
            let advice = "name the LLVM that wrote it with --llvm";
            ensure!(
                holds(&input.print())?,
                "the failure goes away once the bitcode is read and written again; {advice}"
            );
        }

        let tests = || runner.tests();
        let mut output = Output::new(self, &tests, before);
        let outcome = reducers::reduce(input, &agenda, &policy, &cleaner, &mut output, &threads);
        let bytes = output.finish()?;
        let outcome = outcome?;
        if runner.stand_in.is_some() && policy.fidelity() == Fidelity::Useless {
            self.console.detail("only a new process shows the failure, so the command itself ran");
        }
        if outcome.text.trim_ascii().is_empty() {
            self.console.warn(match self.subject.case.test {
                Test::Script(_) => {
                    "the test finds an empty module interesting, so it may accept anything"
                }
                _ => "an empty module fails in the same way, so look at the flags and the target",
            });
        }
        Ok(Reduction {
            before: Counts { bytes: self.subject.case.input.bytes.len(), ..before },
            after: Counts { bytes: bytes.len(), ..outcome.counts },
            tests: self.subject.first.count + runner.tests(),
            is_minimal: outcome.is_minimal,
            oracle: runner.busiest(),
            is_forked: runner.is_forked(),
            fork_obstacle: self.pool.fork_obstacle().map(|it| it.to_string()),
            oracle_cpu: self.pool.cpu(),
            inner_failure: runner.inner_failure().cloned(),
            growth: outcome
                .growth
                .map(|it| Growth::new(it, runner.stops.into_inner().unwrap_or_default())),
            other_failures: runner.others.into_kept(),
            rollbacks: outcome.rollbacks,
            tallies: outcome.tallies,
        })
    }

    fn takes_backend_from_module(&self) -> bool {
        let command = self.subject.compiler().map(Invocation::parse);
        if let Test::InProcess(_, pipeline) = &self.subject.case.test {
            return pipeline.codegen.is_some() && pipeline.triple.is_none();
        }
        command
            .is_some_and(|it| it.tool == Some(Tool::Llc) && !it.has("mtriple") && !it.has("march"))
    }

    fn as_text(&self, module: &Bytes) -> Result<Bytes> {
        Ok(match Format::detect(module) {
            Format::Bitcode => self.pool.to_text(self.toolchain()?, module)?.into(),
            _ => module.clone(),
        })
    }
}
