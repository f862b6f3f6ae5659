//! The command line of `repro`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Parser;

use crate::programs::args::{CommonArgs, FailureArgs};
use crate::programs::kinds::WrongCodeArgs;
use crate::programs::launcher::LauncherArgs;
use crate::programs::words::parse_duration;
use crate::steps::commits::Commits;
use crate::trouble::Result;

const EXAMPLES: &str = "\
Examples:
  repro -o bug -- clang -O3 -mavx2 -c texture.c
  repro -o bug --wrong-code -- clang -O2 main.c route.c
  repro -o bug -- make -j8
  repro -o bug --wrong-code --run 'ctest --test-dir build' -- ninja -C build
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
    /// IR, bitcode, MIR, MLIR, source, or the script that clang leaves after a crash. Several files, or a folder,
    /// are grouped by bug. A compile, link or build needs none
    #[arg(required_unless_present = "command", value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The folder to write: a new or empty one, or an earlier report
    #[arg(short, long, value_name = "DIR", default_value = "bug-report")]
    pub output: PathBuf,
    /// Stop reducing after this long, and finish the report with the smallest result so far
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub max_time: Option<Duration>,
    /// Go on from the smallest module that an earlier run left in the folder
    #[arg(long)]
    pub resume: bool,
    /// Group the files and write their index, but reduce none
    #[arg(long, requires = "inputs")]
    pub group_only: bool,
    #[command(flatten)]
    pub failure: FailureArgs,
    #[command(flatten)]
    pub wrong_code: WrongCodeArgs,
    /// The program or shared library that misbehaves, when the command is the build that makes it.
    /// In --run, {} is then this file. A project's own test needs neither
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

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "The first bad commit", about = None, long_about = None)]
pub struct CommitArgs {
    /// A revision without the bug
    #[arg(long, value_name = "REV", requires = "bad")]
    pub good: Option<String>,
    /// A revision with the bug
    #[arg(long, value_name = "REV", requires = "good")]
    bad: Option<String>,
    /// The git repository [default: the one you are in]
    #[arg(long, value_name = "DIR", requires = "good")]
    repo: Option<PathBuf>,
    /// The shell command that builds a commit, at the root of its checkout
    #[arg(long, value_name = "CMD", requires = "good")]
    build: Option<String>,
    /// A shell command, run like --build, that exits 0 if it put a ready compiler in place
    #[arg(long, value_name = "CMD", requires = "good")]
    prebuilt: Option<String>,
    /// Where in the checkout those commands leave opt and llc
    #[arg(long, value_name = "DIR", default_value = "build/bin", requires = "good")]
    bin: PathBuf,
    /// Follow only the first parent of each merge
    #[arg(long, requires = "good")]
    first_parent: bool,
    /// Search the commits that touch this file or folder of the repository
    #[arg(long = "path", value_name = "PATH", requires = "good")]
    paths: Vec<PathBuf>,
}

impl Args {
    /// The commits to search, and where in a checkout their tools are.
    pub fn commits(&self) -> Result<Option<(Commits, &Path)>> {
        let CommitArgs { good, bad, repo, build, prebuilt, first_parent, paths, .. } =
            self.commits.clone();
        let (work_dir, memory_limit) = (self.launcher.work_dir()?, self.common.memory_limit);
        let rest = Commits {
            repo,
            build,
            prebuilt,
            first_parent,
            paths,
            repeat: 1,
            work_dir,
            memory_limit,
            ..Commits::default()
        };
        Ok(good.zip(bad).map(|(good, bad)| (Commits { good, bad, ..rest }, &*self.commits.bin)))
    }
}
