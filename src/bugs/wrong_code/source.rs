//! From a clang or rustc command that makes a program to its miscompile.

use std::mem::discriminant;

use interestingness::{Behaviour, Invocation, Options, Test, Tool, triple_of};
use interpreter::Ending;
use ir::Module;

use super::WrongCodeKind;
use super::bug::WrongCode;
use super::build::{Build, Made, Runner, made};
use super::miscompile::Miscompile;
use super::reference::{MOST_STEPS, interpret, undefined};
use crate::case::{Bug, Capture, Established, Found, NoBug, Place, Translation};
use crate::report::Phase;
use crate::trouble::{Explain, Result};

pub fn find(kind: &WrongCodeKind, command: &Invocation, capture: &Capture) -> Established<Found> {
    ensure!(
        matches!(command.tool, Some(Tool::Clang | Tool::Cc1 | Tool::Rustc)),
        "--wrong-code needs IR with a @main, a clang or rustc command, or a build with the test to --run"
    );
    capture.cx.note("compiling");
    with_line(|has_lines| {
        let translation = capture.frontend(command).translate(command, has_lines, capture.cx)?;
        if kind.has_no_program(&Module::read(translation.module.clone())?) {
            return super::function::in_source(&translation, kind.function.as_deref(), capture.cx);
        }
        let bug = WrongCode::of(established!(miscompile(kind, &translation, capture)))?;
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
    capture: &Capture,
) -> Established<Miscompile> {
    let (Translation { module, command, libraries, .. }, cx) = (translation, capture.cx);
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
    match runner {
        Runner::Native => {}
        Runner::Shell(_) => return Ok(Err(sound)),
        Runner::Interpreter => answer!(
            Unproved,
            "what the optimiser makes is right, but this machine cannot run what the backend makes \
             of it; try `llc` on the optimised IR, with --run"
        ),
    }
    let (build, name) = (build.linking(&Module::read(module.clone())?)?, command.plain_name());
    let real = behaviour_under(command, &build)??;
    if real != Behaviour::of(&build.run(&build.build(module)??.command, cx.timeout())??) {
        answer!(
            Unproved,
            "the program misbehaves when `{name}` builds it, but not when opt and llc do; try \
             `bisect-pass --run` with the compiler's own IR"
        );
    }
    // A front end optimises too, and may have made use of the program's fault already.
    let level: &[_] = match command.tool {
        Some(Tool::Rustc) => &["-Copt-level=0", "-Cdebug-assertions=off"],
        _ => &["-O0"],
    };
    let unoptimised = command.without(&["O", "Copt-level", "Cdebug-assertions"]).and(level);
    if behaviour_under(&unoptimised, &build)?.is_ok_and(|it| it != real) {
        let module = capture.frontend(command).translate(&unoptimised, true, cx)?.module;
        if let Ending::Undefined(stop) = interpret(&Module::read(module)?, MOST_STEPS).ending {
            return Ok(Err(undefined(&stop)));
        }
        answer!(
            Unproved,
            "the program does something else when `{name}` optimises it, but that comes from the \
             front end: LLVM's passes change nothing"
        );
    }
    Ok(Err(sound))
}

/// Of the program that the compiler itself builds.
fn behaviour_under(compile: &Invocation, build: &Build) -> Made<Behaviour> {
    let (cx, folder) = (&build.cx, build.cx.temp_folder()?);
    let program = folder.path().join("program");
    let compile = compile.without(&["o", "c", "S", "emit", "out-dir"]);
    let compile = compile.and(["-o".as_ref(), program.as_os_str()]).command();
    let limit = Options::timeout(cx.timeout().max(Test::COMPILER_TIMEOUT));
    established!(made("the compile", cx.exec(&compile, &limit)?));
    Ok(build.run(&build.native(&program)?, cx.timeout())?.map(|run| Behaviour::of(&run)))
}
