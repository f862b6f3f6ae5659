//! The options that every program takes.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use interestingness::{Command, Emit, Pipeline, Pool, Settings, Toolchain, usable_memory};
use regex::bytes::{Regex, RegexBuilder};

use super::kinds::WorseCodeArgs;
use super::launcher::LauncherArgs;
use super::progress::Stderr;
use super::words::{parse_duration, parse_size};
use crate::case::{Context, Naming, Request, Verbosity};
use crate::trouble::{Result, interrupt};

/// A flaky failure that misses its first run is still a failure.
pub const FIRST_RUN_ATTEMPTS: usize = 3;
const MOST_JOBS: u64 = 4096;
/// However many jobs there are, few of them run away at once.
const SMALLEST_DEFAULT_MEMORY: u64 = 2 << 30;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Naming the failure", about = None, long_about = None)]
pub struct FailureArgs {
    /// A script that exits 0 when the file in its last argument shows the bug
    #[arg(long, value_name = "SCRIPT", conflicts_with_all = ["passes", "codegen", "command"])]
    pub test: Option<PathBuf>,
    /// An argument for the script, given before the file; may be repeated
    #[arg(long = "test-arg", value_name = "ARG", requires = "test", allow_hyphen_values = true)]
    pub test_args: Vec<OsString>,
    /// Run this opt pipeline in-process, such as 'default<O3>'
    #[arg(long, value_name = "PIPELINE", conflicts_with = "command")]
    pub passes: Option<String>,
    /// Generate code in-process, as llc does, after any --passes
    #[arg(long, conflicts_with = "command")]
    pub codegen: bool,
    /// The target triple for in-process runs, and for verifying MIR
    #[arg(long, value_name = "TRIPLE", conflicts_with = "command")]
    pub mtriple: Option<String>,
    /// The target CPU for in-process runs
    #[arg(long, value_name = "CPU", conflicts_with = "command")]
    pub mcpu: Option<String>,
    /// The target features for in-process runs, such as +avx2,-sse4a
    #[arg(long, value_name = "FEATURES", conflicts_with = "command", allow_hyphen_values = true)]
    pub mattr: Option<String>,
    /// The optimisation level of --codegen [default: 2]
    #[arg(long, value_name = "0-3", conflicts_with_all = ["test", "command"])]
    #[arg(value_parser = clap::value_parser!(u8).range(0..=3))]
    pub opt_level: Option<u8>,
    /// An LLVM flag for in-process runs, such as -global-isel; may be repeated
    #[arg(long = "llvm-arg", value_name = "FLAG", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["test", "command"])]
    pub llvm_args: Vec<String>,
    /// The time after which a run hangs, such as 10, 500ms or 2m [default: 60 s of CPU for a
    /// compiler; for a script ten times its first run, and at least 5 s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Count a compile as failing if it takes several times the CPU that this other LLVM takes
    #[arg(long, value_name = "LLVM", conflicts_with_all = ["test", "pattern"])]
    pub slower_than: Option<OsString>,
    /// How many times, for --slower-than
    #[arg(long, value_name = "FACTOR", default_value_t = 3.0, requires = "slower_than")]
    #[arg(value_parser = parse_factor)]
    pub slowdown: f64,
    /// Count any run whose output matches as showing the bug
    #[arg(long = "match", value_name = "REGEX", allow_hyphen_values = true)]
    #[arg(value_parser = parse_pattern)]
    pub pattern: Option<Regex>,
    /// The LLVM to use: a major version, `rustc`, an install or build folder, or a libLLVM file
    #[arg(long, value_name = "LLVM")]
    pub llvm: Option<OsString>,
    /// Do not check with LLVM's verifier that the input and the candidates are valid
    #[arg(long)]
    pub no_verify: bool,
    /// Run any flag that the input's RUN line or clang's crash script asks for, and let a program
    /// that is built from the input write files, start programs and use the network
    #[arg(long)]
    pub trust_input: bool,
    /// The command that fails. The file replaces {}, or else the input's path, or else goes last
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub worse: WorseCodeArgs,
}

impl FailureArgs {
    pub fn naming(&self) -> Result<Naming> {
        let pipeline = Pipeline {
            passes: self.passes.clone(),
            codegen: self.codegen.then_some(Emit::Assembly),
            triple: self.mtriple.clone(),
            cpu: self.mcpu.clone(),
            features: self.mattr.clone(),
            opt_level: self.opt_level,
            llvm_args: self.llvm_args.clone(),
            ..Pipeline::default()
        };
        Ok(match (&self.test, self.command.first()) {
            (Some(script), _) => Naming::Script(Command::new(
                [script.into()].into_iter().chain(self.test_args.clone()),
            )),
            (_, Some(program)) if program.as_encoded_bytes().starts_with(b"-") => bail!(
                "the words after `--` must start with a program, as in `-- opt {}`",
                program.display()
            ),
            (_, Some(_)) => Naming::Command(Command::new(&self.command)),
            _ if self.passes.is_some() || self.codegen => Naming::InProcess(pipeline),
            _ => Naming::Search(pipeline),
        })
    }

    fn request(&self) -> Request {
        let target = [("mtriple", &self.mtriple), ("mcpu", &self.mcpu), ("mattr", &self.mattr)];
        let flag =
            |(name, value): (&str, &Option<String>)| Some(format!("-{name}={}", value.as_ref()?));
        Request {
            timeout: self.timeout,
            pattern: self.pattern.clone(),
            no_verify: self.no_verify,
            trusts_input: self.trust_input,
            mir_flags: target.into_iter().filter_map(flag).collect(),
            ..Request::default()
        }
    }
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Running and reporting", about = None, long_about = None)]
pub struct CommonArgs {
    /// How many runs to make at once [default, and 0: one for each core]
    #[arg(short, long, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(0..=MOST_JOBS))]
    pub jobs: Option<usize>,
    /// The resident memory that one run may use, such as 512M or 4G; 0 for no limit [default: each
    /// job's share of three quarters of the machine's, and at least 2G or what the first run needs]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub memory_limit: Option<u64>,
    /// Leave core dumps and LLVM's symbolizer switched on in runs
    #[arg(long)]
    pub preserve_debug_environment: bool,
    /// Print the result as one JSON object on stdout
    #[arg(long)]
    pub json: bool,
    /// Print no progress
    #[arg(short, long, overrides_with = "verbose")]
    pub quiet: bool,
    /// Print each step
    #[arg(short, long, overrides_with = "quiet")]
    pub verbose: bool,
}

impl CommonArgs {
    pub fn jobs(&self) -> usize {
        self.jobs
            .filter(|jobs| *jobs > 0)
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get))
    }

    pub fn settings(&self) -> Settings {
        let all = usable_memory().filter(|_| self.memory_limit.is_none()).map(|it| it / 4 * 3);
        let share = all.map(|all| (all / self.jobs() as u64).max(SMALLEST_DEFAULT_MEMORY).min(all));
        Settings {
            memory_limit: self.memory_limit.or(share).filter(|&limit| limit > 0),
            all_memory: all,
            preserve_debug_environment: self.preserve_debug_environment,
            cancel: interrupt().clone(),
            ..Settings::default()
        }
    }

    /// The one place where the flags become what every step works with.
    pub fn context(&self, failure: &FailureArgs, launcher: &LauncherArgs) -> Result<Context> {
        let settings = launcher.settings(self)?;
        let verbosity = match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        };
        Ok(Context {
            memory_limit: settings.memory_limit,
            pool: Pool::new(settings)?.into(),
            request: failure.request(),
            llvm: failure.llvm.as_deref().map(Toolchain::find).transpose()?,
            jobs: self.jobs(),
            limits_builds: self.memory_limit.is_some(),
            max_time: None,
            is_remote: launcher.is_set(),
            verbosity,
            progress: if self.verbose {
                &Stderr { is_verbose: true }
            } else {
                &Stderr { is_verbose: false }
            },
        })
    }
}

fn parse_factor(text: &str) -> Result<f64, String> {
    let factor = text.parse().ok().filter(|factor| (1.1..=1e6).contains(factor));
    factor.ok_or("give a number from 1.1 to 1000000".into())
}

/// As in grep, `^` and `$` match at each line.
fn parse_pattern(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).multi_line(true).build()
}
