//! The command line of `reduce`.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum};

use crate::programs::args::{CommonArgs, FailureArgs};
use crate::programs::kinds::WrongCodeArgs;
use crate::programs::launcher::LauncherArgs;
use crate::programs::words::parse_duration;

const EXAMPLES: &str = "\
Examples:
  reduce big.ll -- llc -O3 -mcpu=gfx950      keep the failure that this command shows
  reduce big.ll --passes 'default<O3>'       the same, inside libLLVM
  reduce big.ll --timeout 2 -- opt -O2       a hang
  reduce --test hangs.sh big.ll              keep whatever makes the script exit 0
  reduce --wrong-code main.ll -- opt -O2     a program that prints the wrong thing
  reduce x.ll                                use the RUN line, or try -O3 and codegen

Exit status: 0 done, 1 error, 2 the input does not fail, 128+N on signal N.";

const LLVM_REDUCE: &str = "As in llvm-reduce";

/// Shrinks LLVM IR, bitcode, MIR, MLIR, C or C++ for as long as it fails in the same way
#[derive(Parser, Debug)]
#[command(name = "reduce", version, after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// The file that shows the failure, or - for stdin
    #[arg(required_unless_present_any = ["list_reducers", "print_delta_passes"])]
    pub(super) input: Option<PathBuf>,
    /// Where the result goes, or - for stdout [default: reduced.ll, .bc or .mir]
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// Replace the input by the result
    #[arg(long, conflicts_with = "output")]
    pub(super) in_place: bool,
    /// Go on from the output of an earlier run, if there is one
    #[arg(long)]
    pub(super) resume: bool,
    /// Stop after this long, such as 90 or 8h, with the best result so far
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub(super) max_time: Option<Duration>,
    /// For a failure that shows only sometimes: run the test up to N times on each candidate
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub(super) repeat: usize,
    /// Run only these reducers
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(super) only: Vec<String>,
    /// Run all reducers but these
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(super) skip: Vec<String>,
    /// List the reducers, for IR or for what -x names
    #[arg(long)]
    pub(super) list_reducers: bool,

    #[command(flatten)]
    pub(super) failure: FailureArgs,
    #[command(flatten)]
    pub(super) wrong_code: WrongCodeArgs,
    #[command(flatten)]
    pub(super) common: CommonArgs,
    #[command(flatten)]
    pub(super) launcher: LauncherArgs,

    /// The input's language [default: by its name or content]
    #[arg(short = 'x', value_name = "LANGUAGE", help_heading = LLVM_REDUCE)]
    pub(super) language: Option<Language>,
    /// Write the result as bitcode, as is done for bitcode input
    #[arg(long, help_heading = LLVM_REDUCE)]
    pub(super) output_bitcode: bool,
    /// Give the test bitcode, as is done for bitcode input
    #[arg(long, help_heading = LLVM_REDUCE)]
    pub(super) write_tmp_files_as_bitcode: bool,
    /// Run only the reducers that stand for these passes
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = LLVM_REDUCE)]
    pub(super) delta_passes: Vec<String>,
    /// Leave out the reducers that stand for these passes
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = LLVM_REDUCE)]
    pub(super) skip_delta_passes: Vec<String>,
    /// List llvm-reduce's passes, each with the reducers that stand for it
    #[arg(long, help_heading = LLVM_REDUCE)]
    pub(super) print_delta_passes: bool,
    /// Go over all reducers at most this often [default: until nothing changes]
    #[arg(long, value_name = "N", help_heading = LLVM_REDUCE)]
    pub(super) max_pass_iterations: Option<usize>,
    /// The pipeline that the ir-passes reducer runs
    #[arg(long, value_name = "PIPELINE", help_heading = LLVM_REDUCE)]
    pub(super) ir_passes: Option<String>,
    /// Stop with an error when a reducer makes an invalid candidate
    #[arg(long, help_heading = LLVM_REDUCE)]
    pub(super) abort_on_invalid_reduction: bool,

    #[command(flatten)]
    pub(super) tuning: Tuning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Language {
    Ir,
    Mir,
    Mlir,
}

/// llvm-reduce's flags that have no effect here.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct Tuning {
    #[arg(long, hide = true)]
    starting_granularity_level: Option<String>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    reduce_callsite_inline_threshold: Option<String>,
    #[arg(long, hide = true)]
    aggressive_named_md_reduction: bool,
    #[arg(long, hide = true)]
    skip_verify_interesting_after_counting_chunks: bool,
    #[arg(long, hide = true)]
    print_invalid_reduction_machine_verifier_errors: bool,
    #[arg(long, hide = true)]
    simplify_mir: bool,
    #[arg(long, hide = true, alias = "preserve-ll-uselistorder")]
    preserve_bc_uselistorder: bool,
    #[arg(long, hide = true)]
    opaque_pointers: bool,
    #[arg(long, hide = true, alias = "mtune")]
    march: Option<String>,
    #[arg(long, hide = true)]
    color: bool,
    #[arg(long, hide = true, alias = "write-experimental-debuginfo")]
    try_experimental_debuginfo_iterators: bool,
}

impl Tuning {
    pub(super) fn given(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            ("starting-granularity-level", self.starting_granularity_level.is_some()),
            ("reduce-callsite-inline-threshold", self.reduce_callsite_inline_threshold.is_some()),
            ("aggressive-named-md-reduction", self.aggressive_named_md_reduction),
            (
                "skip-verify-interesting-after-counting-chunks",
                self.skip_verify_interesting_after_counting_chunks,
            ),
            (
                "print-invalid-reduction-machine-verifier-errors",
                self.print_invalid_reduction_machine_verifier_errors,
            ),
            ("simplify-mir", self.simplify_mir),
            ("preserve-bc-uselistorder", self.preserve_bc_uselistorder),
            ("opaque-pointers", self.opaque_pointers),
            ("march", self.march.is_some()),
            ("color", self.color),
            ("try-experimental-debuginfo-iterators", self.try_experimental_debuginfo_iterators),
        ];
        flags.into_iter().filter(|(_, is_given)| *is_given).map(|(name, _)| name)
    }
}
