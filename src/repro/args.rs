//! The command line of `repro`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;

use super::commit::CommitArgs;
use crate::bugs::wrong_code::WrongCodeArgs;
use crate::cli::{CommonArgs, FailureArgs, LauncherArgs, parse_duration};

const EXAMPLES: &str = "\
Examples:
  repro -o bug -- clang -O3 -mavx2 -c texture.c
  repro -o bug --wrong-code -- clang -O2 main.c route.c
  repro -o bug -- make -j8
  repro -o bug --wrong-code --program ./app --run '{} --selftest' -- make
  repro -o bugs fuzzed/ -- llc -O2
  repro -o bug -- rustc -O --crate-type=lib lib.rs
  repro -o bug /tmp/texture-1a2b3c.sh
  repro -o bug kernel.ll --timeout 2 --max-time 10m -- llc -O3 -mcpu=gfx950

Exit status: 0 when the folder's run.sh shows the bug, 1 on an error, 2 if the input does not fail.";

/// Turns a failing compile, link or build into a bug report that is ready to file
///
/// Captures the IR, finds the pass at fault, reduces the IR and the command, and tries the other
/// installed LLVMs. Writes reduced.ll, run.sh, test.ll, report.md and report.json, without home
/// folders, user names and source paths. Nothing is uploaded.
#[derive(Debug, Parser)]
#[command(name = "repro", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Args {
    /// IR, bitcode, MIR, or the script that clang leaves after a crash. Several files, or a folder,
    /// are grouped by bug. A compile, link or build needs none
    #[arg(required_unless_present = "command", value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The folder to write: a new or empty one, or an earlier report
    #[arg(short, long, value_name = "DIR", default_value = "bug-report")]
    pub output: PathBuf,
    /// Stop reducing after this long, and finish the report with the smallest IR so far
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub max_time: Option<Duration>,
    /// Group the files and write their index, but reduce none
    #[arg(long, requires = "inputs")]
    pub group_only: bool,
    #[command(flatten)]
    pub failure: FailureArgs,
    #[command(flatten)]
    pub wrong_code: WrongCodeArgs,
    /// The program that misbehaves, when the command is the build that makes it. In --run, {} is
    /// then this program
    #[arg(long, value_name = "FILE", help_heading = "Wrong code", conflicts_with = "inputs")]
    #[arg(requires_all = ["wrong_code", "command"])]
    pub program: Option<PathBuf>,
    #[command(flatten)]
    pub commits: CommitArgs,
    #[command(flatten)]
    pub common: CommonArgs,
    #[command(flatten)]
    pub launcher: LauncherArgs,
}
