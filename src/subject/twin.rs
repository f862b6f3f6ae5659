//! The in-process twin of an opt or llc command.

use std::time::Duration;

use anyhow::Result;
use interestingness::{Command, Error, Format, Options, Pipeline, Pool, Run, Test, Toolchain};

use super::Input;

/// A script that ends sooner than this is not waiting for a hang.
pub const SHORTEST_HANG: Duration = Duration::from_millis(400);

pub(super) fn of(command: &Command, input: &Input) -> Option<Test> {
    let pipeline = Pipeline::from_command(command).filter(|_| input.format != Format::Mir)?;
    let toolchain = Toolchain::of_program(command.program())?;
    toolchain.library().is_some().then_some(Test::InProcess(toolchain, pipeline))
}

/// Runs the twin of the compiler seen in a script's run, to learn what the script keeps to itself.
/// `None` if there is no twin, or libLLVM does not take its flags, passes or target.
pub(super) fn rehearse(
    pool: &Pool,
    input: &Input,
    script: &Run,
    allow_broken_debug_info: bool,
) -> Result<Option<Run>> {
    let Some(twin) = script.observed_command().and_then(|command| of(&command, input)) else {
        return Ok(None);
    };
    let limit = if script.wall < SHORTEST_HANG { SHORTEST_HANG * 4 } else { script.wall * 3 / 2 };
    let options = Options {
        allow_broken_debug_info,
        want_output: script.observed_checker().is_some_and(|it| it.reads_product),
        ..Options::timeout(limit)
    };
    match pool.run(&twin, &input.bytes, &options) {
        Err(Error::Llvm(_) | Error::Library { .. }) => Ok(None),
        run => Ok(Some(run?)),
    }
}
