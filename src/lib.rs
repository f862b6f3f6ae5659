//! The programs of llwhittle. They are the supported interface; this library is internal.

mod bisection;
mod bugs;
mod case;
mod cli;
mod frontends;
mod report;
mod repro;
mod steps;

/// What the programs in `src/bin` and the generator of their manuals need, and nothing else.
#[doc(hidden)]
pub mod programs {
    use std::process::ExitCode;

    use clap::CommandFactory;

    pub use crate::repro::main as repro;
    pub use crate::steps::isolate::cli::main as bisect_pass;
    pub use crate::steps::reduce::main as reduce;
    use crate::steps::{commits, isolate};

    pub fn bisect_commit() -> ExitCode {
        crate::cli::main(commits::run)
    }

    pub fn command_lines() -> [clap::Command; 4] {
        [
            crate::steps::reduce::Args::command(),
            isolate::cli::Args::command(),
            commits::Args::command(),
            crate::repro::Args::command(),
        ]
    }
}
