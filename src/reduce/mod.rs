//! `reduce`: joins the search in `reducers` to the oracles in `interestingness`.

mod args;
mod cut;
mod judge;
mod llvm_reduce;
mod oracle;
mod other_failures;
mod output;
mod program;
mod progress;
mod rewriter;
mod selection;
mod stand_in;
mod summary;
mod wait;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use interestingness::{Command, Failure, Format, Pool, Test, Tool, Toolchain};
use ir::Bytes;
use reducers::{Counts, Document, Judge, Plan, Tally};

use crate::cli::Console;
use crate::subject::Subject;
pub use args::Args;
use judge::Referee;
use output::{Destination, Output};
pub use program::main;
use selection::Selection;

/// Types and constants are read by recursion, as deep as `ir::MAX_NESTING`.
const STACK_SIZE: usize = 8 << 20;

/// How to reduce, beyond what the subject says.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub jobs: usize,
    pub deadline: Option<Instant>,
    pub most_sweeps: Option<usize>,
    selection: Selection,
    /// Replaces the pipelines that the `ir-passes` reducer runs.
    ir_passes: Option<String>,
    /// How often the test may run on one candidate before its no counts.
    repeat: usize,
    /// An earlier result to go on from.
    resume_from: Option<Bytes>,
    tests_bitcode: bool,
    writes_bitcode: bool,
    aborts_on_invalid: bool,
    /// Runs belong on the cluster, so nothing may stand in for them here.
    is_remote: bool,
}

pub struct Reduction {
    pub before: Counts,
    pub after: Counts,
    pub tests: u64,
    /// False when a limit ended the search first.
    pub is_minimal: bool,
    /// What ran the most tests.
    oracle: &'static str,
    oracle_cpu: Duration,
    /// How the compiler inside a script fails, if that was seen.
    inner_failure: Option<Failure>,
    other_failures: Vec<(Failure, PathBuf)>,
    rollbacks: u64,
    tallies: BTreeMap<&'static str, Tally>,
}

impl Settings {
    pub fn new(jobs: usize) -> Self {
        Self { jobs, ..Self::default() }
    }

    /// A failure that shows only sometimes is no basis for a guess.
    fn allows_stand_in(&self) -> bool {
        !self.is_remote && self.repeat <= 1
    }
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
    Job { pool, subject, destination, settings, console }.shrink(None)
}

fn refusal(path: &Path, error: &ir::ReadError) -> anyhow::Error {
    match error {
        ir::ReadError::TooDeep { line } => anyhow!("{}:{line}: {error}", path.display()),
        ir::ReadError::TooLarge => anyhow!("{}: {error}", path.display()),
    }
}

/// What every part of one reduction may need.
#[derive(Clone, Copy)]
struct Job<'a> {
    pool: &'a Pool,
    subject: &'a Subject,
    destination: &'a Destination,
    settings: &'a Settings,
    console: Console,
}

impl Job<'_> {
    /// `module` is the subject's input, if that has been read already.
    fn shrink(self, module: Option<ir::Module>) -> Result<Reduction> {
        let (subject, path) = (self.subject, &self.subject.input.path);
        if subject.input.format == Format::Mir {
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
        let is_the_compiler = subject.observed.is_some()
            || !matches!(subject.test, Test::Script(_)) && subject.verify;
        if let Some(major) =
            subject.toolchain.as_ref().and_then(Toolchain::major).filter(|_| is_the_compiler)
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
        let mut reducers = self.settings.selection.reducers()?;
        if self.takes_backend_from_module() {
            // With no triple, the host's backend would take over, and it may fail with the same words.
            reducers.retain(|reducer| reducer.name != "target-triple");
        }
        let mut plan = Plan {
            reducers,
            jobs: self.settings.jobs,
            rewrites: self.rewrites(),
            deadline: self.settings.deadline,
            most_sweeps: self.settings.most_sweeps,
        };
        let threads = rayon::ThreadPoolBuilder::new().num_threads(plan.jobs).stack_size(STACK_SIZE);
        let threads = threads.build().context("cannot start the threads; try a lower -j")?;
        let measured = || {
            let input = input.map_or_else(|| read(self.as_text(&self.subject.input.bytes)?), Ok);
            input.map(|input| (input.counts(), input))
        };
        let (referee, input) = threads.join(|| Referee::new(self, &threads), measured);
        let (referee, (before, mut input)) = (referee?, input?);
        if referee.is_slow_to_confirm() {
            // LLVM may be counting down from a constant. Halving it trades a sure hang for a marginal one.
            plan.reducers.retain(|reducer| reducer.name != "integers");
        }
        let holds =
            |text: &[u8]| referee.confirm(text, &referee.ticket()).map(|it| it.is_interesting());
        if let Some(earlier) = &self.settings.resume_from {
            let earlier = self.as_text(earlier)?;
            ensure!(
                holds(&earlier)?,
                "cannot resume: {} does not show this failure",
                self.destination
            );
            input = read(earlier)?;
        } else if self.subject.input.format == Format::Bitcode {
            let advice = "name the LLVM that wrote it with --llvm";
            ensure!(
                holds(&input.print())?,
                "the failure goes away once the bitcode is read and written again; {advice}"
            );
        }

        let mut output = Output::new(self, &referee.oracle, before);
        let outcome = reducers::reduce(input, &plan, &referee, &self, &mut output, &threads);
        let bytes = output.finish()?;
        let outcome = outcome?;
        if outcome.text.trim_ascii().is_empty() {
            self.console.warn(match self.subject.test {
                Test::Script(_) => {
                    "the test finds an empty module interesting, so it may accept anything"
                }
                _ => "an empty module fails in the same way, so look at the flags and the target",
            });
        }
        Ok(Reduction {
            before: Counts { bytes: self.subject.input.bytes.len(), ..before },
            after: Counts { bytes: bytes.len(), ..outcome.counts },
            tests: self.subject.runs + referee.oracle.tests(),
            is_minimal: outcome.is_minimal,
            oracle: referee.oracle.busiest(),
            oracle_cpu: self.pool.cpu(),
            inner_failure: referee.inner_failure(),
            other_failures: referee.others.into_kept(),
            rollbacks: outcome.rollbacks,
            tallies: outcome.tallies,
        })
    }

    fn takes_backend_from_module(&self) -> bool {
        let command = match &self.subject.test {
            Test::InProcess(_, pipeline) => {
                return pipeline.codegen.is_some() && pipeline.triple.is_none();
            }
            Test::Command(command) if command.tool().is_some() => Some(command),
            _ => self.subject.observed.as_ref(),
        };
        let names_target =
            |flag: &String| flag.starts_with("-mtriple=") || flag.starts_with("-march=");
        command.and_then(Command::tool) == Some(Tool::Llc)
            && !self.subject.options().mir_flags.iter().any(names_target)
    }

    fn toolchain(&self) -> Result<&Toolchain> {
        self.subject
            .toolchain
            .as_ref()
            .context("bitcode needs an LLVM to convert it; name one with --llvm")
    }

    fn as_text(&self, module: &Bytes) -> Result<Bytes> {
        Ok(match Format::detect(module) {
            Format::Bitcode => self.pool.to_text(self.toolchain()?, module)?.into(),
            _ => module.clone(),
        })
    }

    fn rewrites(&self) -> Vec<String> {
        // From LLVM 18 on, a bare instcombine aborts unless one iteration reaches a fixed point.
        let is_strict =
            self.subject.toolchain.as_ref().and_then(|it| it.major()).is_none_or(|it| it >= 18);
        let instcombine = if is_strict { "instcombine<no-verify-fixpoint>" } else { "instcombine" };
        let all = format!("function(sroa,{instcombine},gvn,simplifycfg,infer-address-spaces)");
        match &self.settings.ir_passes {
            Some(passes) => vec![passes.clone()],
            None => vec![all, "sroa".into(), "simplifycfg".into(), instcombine.into()],
        }
    }
}
