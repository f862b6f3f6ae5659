//! Measures `reduce` against llvm-reduce, on large modules, and with more jobs.
//!
//! `cargo bench --bench peer -- --help` lists the options. Run it with nothing else running.

#[path = "../../tests/common/cases.rs"]
mod common;
mod jobs;
mod large;
mod mir;
mod mlir;
mod naming;
mod race;
mod shapes;
mod timing;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Args {
    /// A folder of cases like examples/
    #[arg(default_value_os_t = common::examples())]
    folder: PathBuf,
    /// What to measure
    #[arg(long, value_delimiter = ',', default_value = "race,static,mir,large,shapes,jobs,sleep")]
    parts: Vec<Part>,
    /// Only these cases or shapes
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// Leave out these cases
    #[arg(long, value_delimiter = ',')]
    skip: Vec<String>,
    /// Jobs for both tools
    #[arg(short, default_value_t = 2)]
    jobs: usize,
    /// Stop llvm-reduce at this many times our time, and give the ratio as a lower bound
    #[arg(long, default_value_t = 10.0)]
    patience: f64,
    /// Race in this way alone, which halves the time of the slow hangs
    #[arg(long)]
    mode: Option<race::Mode>,
    /// How many of its one thing the smaller module of each shape has
    #[arg(long, default_value_t = 5000)]
    count: usize,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Each case with a command, with a script, and with llvm-reduce
    Race,
    /// The same for the cases of LLVM 22's opt, on one that is linked with no libLLVM
    Static,
    /// A crash in machine IR, with a command, with a script, and with llvm-reduce
    Mir,
    /// Generated C++ modules of 20 and 200 MB
    Large,
    /// Generated modules that are large in one way each, and ten times larger
    Shapes,
    /// One job against several, in script mode
    Jobs,
    /// One job against sixteen, with a test that sleeps
    Sleep,
    /// The cases in examples/mlir, with a command, with a script, and with mlir-reduce
    Mlir,
    /// A module of 9,000 operations, and one ten times larger
    MlirLarge,
}

fn main() {
    let args = Args::parse();
    let mut cases = common::cases_in(&args.folder);
    cases.retain(|case| {
        let is_wanted = args.only.is_empty() || args.only.contains(&case.name);
        is_wanted && !args.skip.contains(&case.name) && case.spec["lli_args"].is_null()
    });
    for part in &args.parts {
        match part {
            Part::Race => race::run(&cases, args.jobs, args.patience, args.mode),
            Part::Static => race::run_static(&cases, args.jobs, args.patience, args.mode),
            Part::Mir => mir::run(args.jobs, args.patience),
            Part::Large => large::run(args.jobs),
            Part::Shapes => shapes::run(args.count, &args.only),
            Part::Jobs => jobs::scaling(&cases, args.jobs),
            Part::Sleep => jobs::sleeping(),
            Part::Mlir => mlir::run(&args.only, args.jobs),
            Part::MlirLarge => mlir::scaling(args.jobs),
        }
    }
}
