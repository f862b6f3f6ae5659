//! The four programs: their options, what they print, and their exit statuses.

mod answer;
mod args;
mod bisect_commit;
mod bisect_pass;
mod console;
mod exit;
mod kinds;
mod launcher;
mod progress;
mod reduce;
mod repro;
mod words;

use clap::CommandFactory;

pub use bisect_commit::main as bisect_commit;
pub use bisect_pass::main as bisect_pass;
pub use reduce::main as reduce;
pub use repro::main as repro;

/// For the generator of the manuals.
pub fn command_lines() -> [clap::Command; 4] {
    [
        reduce::Args::command(),
        bisect_pass::Args::command(),
        bisect_commit::Args::command(),
        repro::Args::command(),
    ]
}
