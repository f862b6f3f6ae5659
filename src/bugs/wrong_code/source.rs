//! From a clang or rustc command that makes a program to its miscompile.

use interestingness::{Behaviour, Command, Invocation, Options, Test, Tool, triple_of};
use ir::Module;

use super::WrongCodeKind;
use super::bug::WrongCode;
use super::build::{Build, Executable, Runner, made};
use super::miscompile::Miscompile;
use crate::case::{Bug, Capture, Context, Established, Found, NoBug, Translation, Undefined};
use crate::report::Phase;
use crate::trouble::{Explain, Result};

pub fn find(kind: &WrongCodeKind, command: &Invocation, capture: &Capture) -> Established<Found> {
    ensure!(
        matches!(command.tool, Some(Tool::Clang | Tool::Cc1 | Tool::Rustc)),
        "--wrong-code needs IR with a @main, a clang or rustc command, or a build and its --program"
    );
    capture.cx.note("compiling");
    with_line(|has_lines| {
        let translation = capture.frontend(command).translate(command, has_lines, capture.cx)?;
        let bug = WrongCode::of(established!(miscompile(kind, &translation, capture.cx)))?;
        let origin =
            translation.origin(command.lossy_words(), Phase::Optimiser, &bug.subject().failure);
        Ok(Ok(Found { sources: translation.sources, ..Found::new(bug, Some(origin)) }))
    })
}

/// What `find` finds, or else the program's own fault with its source line. Debug info may change
/// the code, so `find` is asked for it only when a line is needed.
pub fn with_line(find: impl Fn(bool) -> Established<Found>) -> Established<Found> {
    let unless_undefined = |has_lines| {
        let found = established!(find(has_lines));
        Ok(match found.bug.as_ref().ok().map(|bug| bug.proved()).transpose()? {
            Some(Err(undefined @ NoBug::Undefined(_))) => Err(undefined),
            _ => Ok(found),
        })
    };
    let first: Established<Found> = unless_undefined(false);
    let lacks_line = |it: &Undefined| {
        it.cause.iter().chain(&it.used).any(|at| at.source.is_none() && at.instruction.is_some())
    };
    if matches!(&first, Ok(Err(NoBug::Undefined(it))) if lacks_line(it))
        && let Err(again @ NoBug::Undefined(_)) = unless_undefined(true)?
    {
        return Ok(Err(again));
    }
    first
}

fn miscompile(
    kind: &WrongCodeKind,
    translation: &Translation,
    cx: &Context,
) -> Established<Miscompile> {
    let Translation { module, command, libraries, .. } = translation;
    let (runner, mut behaves) = (Runner::new(kind.run.as_deref(), triple_of(module)), None);
    for opt in &translation.opts {
        let build = Build {
            libraries: libraries.clone(),
            ..Build::of(cx, translation, opt, runner.clone())?
        };
        match Miscompile::establish(build.clone(), module.clone())? {
            Err(sound @ NoBug::DoesNotFail(_)) => behaves = Some((sound, build)),
            // The exact pipeline may hold passes that only clang knows.
            Err(NoBug::Refused(_)) if behaves.is_some() => break,
            found => return Ok(found),
        }
    }
    let (sound, build) = behaves.context("the compile has no pipeline")?;
    if runner == Runner::Native {
        let (build, folder) = (build.linking(&Module::read(module.clone())?)?, cx.temp_folder()?);
        let program = folder.path().join("program");
        let own = command
            .without(&["o", "c", "S", "emit", "out-dir"])
            .and(["-o".as_ref(), program.as_os_str()]);
        made(
            "the compile",
            cx.exec(&own.command(), &Options::timeout(cx.timeout().max(Test::COMPILER_TIMEOUT)))?,
        )??;
        let behaviour =
            |program| -> Result<_> { Ok(Behaviour::of(&build.run(&program, cx.timeout())??)) };
        if behaviour(Executable { command: Command::new([program]), _folder: folder })?
            != behaviour(build.build(module)??)?
        {
            answer!(
                Unproved,
                "the program misbehaves when `{}` builds it, but not when opt and llc do; try \
                 `bisect-pass --run` with the compiler's own IR",
                command.plain_name()
            );
        }
    }
    Ok(Err(sound))
}
