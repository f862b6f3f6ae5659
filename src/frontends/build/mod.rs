//! Any other command: it is watched process by process, for the compilers beneath it.

mod failing;
mod inputs;
mod observe;

use interestingness::{Command, Invocation, find_program, quote};

use crate::case::{
    Built, Capture, Context, Established, Found, Frontend, NoBug, Watched, how_to_rebuild,
};
use crate::trouble::Result;
pub use failing::watch;

pub struct Builds;

impl Frontend for Builds {
    fn recognises(&self, _: &Invocation) -> bool {
        true
    }

    fn failing_case(&self, command: &Invocation, capture: &Capture) -> Established<Found> {
        watch(capture, &command.command(), None)
    }

    /// The compile that took longest is the likeliest.
    fn first_case(&self, command: &Invocation, capture: &Capture) -> Established<Found> {
        let (line, mut compiles) =
            (quote(&command.command().argv), observe::compiles(capture.cx, command)?);
        let advice = how_to_rebuild(&command.plain_name());
        ensure!(
            !compiles.is_empty(),
            "`{line}` ran no clang, rustc, opt or llc. If all is built, {advice}"
        );
        compiles.sort_by_key(|(cpu, _)| std::cmp::Reverse(*cpu));
        let mut doubt = None;
        for (_, compile) in &compiles {
            match capture.frontend(compile).first_case(compile, capture)? {
                Ok(found) => return Ok(Ok(Found { compile: Some(compile.clone()), ..found })),
                Err(NoBug::DoesNotFail(_)) => {}
                Err(other) => doubt = doubt.or(Some(other)),
            }
        }
        let count = compiles.len();
        Ok(Err(doubt.unwrap_or(NoBug::DoesNotFail(format!(
            "`{line}` does not fail in any of its {count} compiles"
        )))))
    }

    fn build(
        &self,
        command: &Command,
        role: Watched,
        built: &mut Built,
        cx: &Context,
    ) -> Result<()> {
        observe::build(cx, command, role, built)
    }
}

/// As it is watched. It keeps its temporary files in a folder of ours.
fn located(command: &Command, cx: &Context) -> Result<Command> {
    let mut build = command.clone().with_env("TMPDIR", cx.new_folder()?);
    build.argv[0] = find_program(&command.argv[0])?.into();
    Ok(build)
}
