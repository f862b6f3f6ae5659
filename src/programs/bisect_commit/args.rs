//! The command line of `bisect-commit`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use crate::programs::args::{CommonArgs, FailureArgs};
use crate::programs::kinds::WrongCodeArgs;
use crate::programs::launcher::LauncherArgs;

const EXAMPLES: &str = "\
Examples:
  Which of the installed LLVMs fail?
    bisect-commit x.ll --toolchains -- llc -O3

  Which commit broke it?
    bisect-commit --repo llvm-project --good llvmorg-21.1.0 --bad main \\
      --build 'cmake -S llvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release && ninja -C build llc' \\
      x.ll -- build/bin/llc -O3

  Which commit fixed it?
    bisect-commit --find-fix --bad llvmorg-19.1.0 --good main --build ~/build.sh \\
      x.ll --test crashes.sh

A --test script exits 0 if it sees the bug and 125 if it cannot tell. Jobs default to 1.";

/// Finds the commit or toolchain at which a compiler starts, or stops, failing
#[derive(clap::Parser)]
#[command(name = "bisect-commit", version, after_help = EXAMPLES)]
#[command(mut_arg("jobs", |jobs| jobs.help("Commits or toolchains to try at once [default: 1]")))]
#[command(mut_arg("llvm", |llvm| {
    llvm.help("Among toolchains, the one whose failure is the bug").conflicts_with("good")
}))]
pub struct Args {
    /// The IR, MIR, MLIR or source that shows the bug
    #[arg(required_unless_present = "test")]
    pub(super) input: Option<PathBuf>,

    /// Look for the change that fixed the bug: --bad is then the older revision
    #[arg(long)]
    pub(super) find_fix: bool,

    /// Run the test up to N times, and call a compiler good only if the bug never shows
    #[arg(long, value_name = "N", default_value = "1")]
    pub(super) repeat: NonZeroU32,

    /// Try these install or build folders, oldest first [default: the installed LLVMs]
    #[arg(long, value_name = "DIR", num_args = 0.., conflicts_with_all = ["good", "bad"])]
    pub(super) toolchains: Vec<PathBuf>,

    /// A revision without the bug
    #[arg(long, value_name = "REV", requires = "bad", help_heading = "Commits")]
    pub(super) good: Option<String>,

    /// A revision with the bug
    #[arg(long, value_name = "REV", requires = "good", help_heading = "Commits")]
    pub(super) bad: Option<String>,

    /// The git repository [default: the one you are in]
    #[arg(long, value_name = "DIR", requires = "good", help_heading = "Commits")]
    pub(super) repo: Option<PathBuf>,

    /// The shell command that builds a commit, at the root of its checkout
    #[arg(long, value_name = "CMD", requires = "good", help_heading = "Commits")]
    pub(super) build: Option<String>,

    /// A shell command, run like --build, that exits 0 if it put a ready compiler for the commit in
    /// place. Only the range between two such commits is built
    #[arg(long, value_name = "CMD", requires = "good", help_heading = "Commits")]
    pub(super) prebuilt: Option<String>,

    /// Follow only the first parent of each merge
    #[arg(long, requires = "good", help_heading = "Commits")]
    pub(super) first_parent: bool,

    /// Search the commits that touch this file or folder of the repository
    #[arg(long = "path", value_name = "PATH", requires = "good", help_heading = "Commits")]
    pub(super) paths: Vec<PathBuf>,

    /// Try the commits that touch this file or folder first
    #[arg(long = "suspect", value_name = "PATH", requires = "good", help_heading = "Commits")]
    pub(super) suspects: Vec<PathBuf>,

    /// Try the commits that touch this pass's source files first [default: the pass that crashes
    /// or hangs]
    #[arg(long, value_name = "PASS", requires = "good", help_heading = "Commits")]
    pub(super) suspect_pass: Option<String>,

    /// Build again the commits that an earlier run skipped
    #[arg(long, requires = "good", help_heading = "Commits")]
    pub(super) retry_skipped: bool,

    /// Where to write the log for `git bisect replay` [default: in the work folder]
    #[arg(short, long, value_name = "FILE", requires = "good", help_heading = "Commits")]
    pub(super) output: Option<PathBuf>,

    #[command(flatten)]
    pub(super) failure: FailureArgs,
    #[command(flatten)]
    pub(super) wrong_code: WrongCodeArgs,
    #[command(flatten)]
    pub(super) launcher: LauncherArgs,
    #[command(flatten)]
    pub(super) common: CommonArgs,
}
