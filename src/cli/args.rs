//! The options that every program takes.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use interestingness::{Emit, Pipeline, Settings};
use regex::bytes::{Regex, RegexBuilder};

use super::{Console, interrupt, parse_duration, parse_size};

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
    /// The command that fails. The file replaces {}, or else the input's path, or else goes last
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

impl FailureArgs {
    /// What `--passes` and `--codegen` ask for, if either is given.
    pub fn pipeline(&self) -> Option<Pipeline> {
        let (passes, codegen) = (self.passes.clone(), self.codegen.then_some(Emit::Assembly));
        (passes.is_some() || self.codegen).then(|| Pipeline { passes, codegen, ..self.target() })
    }

    /// A pipeline that does nothing, with the target and the flags that are asked for.
    pub fn target(&self) -> Pipeline {
        Pipeline {
            triple: self.mtriple.clone(),
            cpu: self.mcpu.clone(),
            features: self.mattr.clone(),
            opt_level: self.opt_level,
            llvm_args: self.llvm_args.clone(),
            ..Pipeline::default()
        }
    }
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Running and reporting", about = None, long_about = None)]
pub struct CommonArgs {
    /// How many runs to make at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_JOBS))]
    pub jobs: Option<usize>,
    /// The resident memory that one run may use, such as 512M or 4G; 0 for no limit [default: each
    /// job's share of three quarters of the machine's, and at least 2G]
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
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get))
    }

    pub fn settings(&self) -> Settings {
        let share = || {
            let usable = machine_memory()? / 4 * 3;
            Some((usable / self.jobs() as u64).max(SMALLEST_DEFAULT_MEMORY).min(usable))
        };
        Settings {
            memory_limit: self.memory_limit.or_else(share).filter(|&limit| limit > 0),
            preserve_debug_environment: self.preserve_debug_environment,
            cancel: interrupt().clone(),
            ..Settings::default()
        }
    }

    pub fn console(&self) -> Console {
        Console { quiet: self.quiet, verbose: self.verbose, is_json: self.json }
    }
}

/// As in grep, `^` and `$` match at each line.
fn parse_pattern(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).multi_line(true).build()
}

/// The machine's memory, or the container's limit if that is less.
fn machine_memory() -> Option<u64> {
    let number_in = |path| {
        let text = std::fs::read_to_string(path).ok()?;
        text.split_whitespace().find_map(|word| word.parse::<u64>().ok())
    };
    let total = number_in("/proc/meminfo")? * 1024;
    Some(number_in("/sys/fs/cgroup/memory.max").map_or(total, |limit| limit.min(total)))
}
