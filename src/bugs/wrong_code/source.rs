//! From a clang or rustc command that makes a program to its miscompile.

use std::mem::discriminant;

use interestingness::{Behaviour, Invocation, Options, Test, Tool, triple_of};
use ir::Module;

use super::WrongCodeKind;
use super::bug::WrongCode;
use super::build::{Build, Runner, made};
use super::miscompile::Miscompile;
use crate::case::{Bug, Capture, Context, Established, Found, NoBug, Place, Translation};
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
    let doubt_about = |found: &Result<Found, NoBug>| match found {
        Ok(Found { bug: Ok(bug), .. }) => bug.proved().map(Result::err),
        found => Ok(found.as_ref().err().cloned()),
    };
    let mut found = find(false)?;
    let mut doubt = doubt_about(&found)?;
    if doubt.as_ref().is_some_and(may_lack_line) {
        let again = find(true)?;
        let other = doubt_about(&again)?;
        if other.as_ref().map(discriminant) == doubt.as_ref().map(discriminant) {
            let notes = found.map(|it| it.notes).unwrap_or_default();
            (found, doubt) = (again.map(|it| Found { notes, ..it }), other);
        }
    }
    Ok(doubt.filter(|it| matches!(it, NoBug::Undefined(_))).map_or(found, Err))
}

fn may_lack_line(answer: &NoBug) -> bool {
    let lacks_line = |at: &Place| at.source.is_none() && at.instruction.is_some();
    match answer {
        NoBug::Undefined(it) => it.cause.iter().chain(&it.used).any(lacks_line),
        other => matches!(other, NoBug::Allowed(_) | NoBug::Unproved(_)),
    }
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
            |program: &_| -> Result<_> { Ok(Behaviour::of(&build.run(program, cx.timeout())??)) };
        if behaviour(&build.native(&program)?)? != behaviour(&build.build(module)??.command)? {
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
