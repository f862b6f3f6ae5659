//! From a build whose test misbehaves to one miscompiled module.
//!
//! The `relinker` builds programs and libraries in other ways than the build did, and runs the
//! `test` on them in a private `view` of the project. `compare` finds what differs, `objects` the
//! guilty files and `suspect` their functions. If no replay then proves a miscompile, `innocence`
//! looks for the fault in the program.

mod causes;
mod compare;
mod functions;
mod innocence;
mod joined;
mod narrow;
mod objects;
mod parts;
mod relinker;
mod sanitizers;
mod suspect;
mod test;
mod untried;
mod view;

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use interestingness::{Command, Invocation, PLACEHOLDER, Run, TestLog, quote};

use super::bug::WrongCode;
use super::code::global;
use super::source::with_line;
use crate::case::{
    AnyBug, Built, Capture, Established, Found, NoBug, Unreproduced, Watched, how_to_rebuild,
    shell_command,
};
use crate::files::read;
use crate::report::{Origin, Phase};
use crate::trouble::{Explain, Result};
use compare::Request;
use narrow::Narrowing;
use objects::BadObjects;
use relinker::{Relinker, Tested};
use suspect::Suspect;
use test::ProjectTest;

/// `line` is a shell command that tests what `build` makes. A `{}` in it is `program`.
pub fn find(
    build: &Invocation,
    program: Option<&Path>,
    line: Option<&str>,
    capture: &Capture,
) -> Established<Found> {
    let (cx, line) = (capture.cx, line.unwrap_or(PLACEHOLDER));
    let named = program.filter(|_| line.contains(PLACEHOLDER));
    let request = Request {
        name: named.map_or("the test".into(), |it| it.display().to_string()),
        builder: build.plain_name(),
        program,
        is_suite: named.is_none(),
    };
    // In `find -exec test {} ;` the braces are the command's own.
    let has_word =
        |word: &str| line.split_whitespace().any(|it| it.trim_matches(['"', '\'']) == word);
    ensure!(
        named.is_some()
            || !has_word(PLACEHOLDER)
            || ["find", "xargs", "parallel"].into_iter().any(has_word),
        "the {{}} in --run stands for a program, so name that with --program"
    );
    let mut built = Built::new(cx.temp_folder()?.keep());
    capture.builds.build(&build.command(), Watched::Build, &mut built, cx)?;
    let (relinker, test, first) = match named {
        Some(program) => {
            let relinker = Relinker::new(cx, built);
            check_program(&relinker, program, build, line)?;
            let test =
                ProjectTest::new(&relinker, shell_command(line, &std::path::absolute(program)?))?;
            let test = test.with_files(&relinker, [&*program.canonicalize()?])?;
            (relinker, test, None)
        }
        None => {
            let (relinker, test, first) = run_suite(built, &request, line, capture)?;
            program.map(|it| check_program(&relinker, it, build, line)).transpose()?;
            (relinker, test, Some(first))
        }
    };
    let (relinker, mut narrowing) = (Arc::new(relinker), Narrowing::default());
    loop {
        let difference =
            compare::difference(&relinker, &request, test.clone(), first.as_ref(), &mut narrowing);
        let difference = established!(difference);
        let suite = first.as_ref().filter(|_| difference.0.command != test.command);
        let bad = match BadObjects::establish(relinker.clone(), &request, difference)? {
            Ok(bad) => bad,
            Err(_) if suite.is_some() => continue,
            Err(no_bug) => return Ok(Err(no_bug)),
        };
        let found = in_objects(&bad, capture)?;
        let Some((_, log)) = suite else { return Ok(found) };
        // A suite may put up with a program that fails, and fail for another.
        let whole = test.loading(&relinker, log.processes.iter(), log)?;
        if is_proved(&found)? || compare::is_explained(&relinker, &request, &whole, &bad.units)? {
            return Ok(found);
        }
        cx.note("that is not why the whole test fails");
    }
}

fn is_proved(found: &Result<Found, NoBug>) -> Result<bool> {
    let Ok(Found { bug: Ok(bug), .. }) = found else { return Ok(false) };
    Ok(bug.proved()?.is_ok())
}

/// The first run of a project's own test. One that builds its programs runs once in the tree too.
fn run_suite(
    built: Built,
    request: &Request,
    line: &str,
    capture: &Capture,
) -> Result<(Relinker, ProjectTest, (Run, TestLog))> {
    let (cx, command) = (capture.cx, Command::new(["sh", "-c", line]));
    let attempt = |built, stops_at_build| -> Result<_> {
        let relinker = Relinker::new(cx, built);
        let test = ProjectTest::new(&relinker, command.clone())?;
        let first =
            relinker.logged(&test, Tested::Own, request.time_limit(&relinker), stops_at_build)?;
        Ok((relinker, test, first))
    };
    cx.note("running the test");
    let (relinker, test, first) = attempt(built, true)?;
    if !first.1.builds {
        return Ok((relinker, test, first));
    }
    cx.note("the test builds programs of its own, so it runs once as a part of the build");
    let mut built = relinker.built;
    capture.builds.build(&command, Watched::Test, &mut built, cx)?;
    attempt(built, false)
}

fn check_program(
    relinker: &Relinker,
    program: &Path,
    build: &Invocation,
    line: &str,
) -> Result<()> {
    let name = program.display();
    ensure!(program.is_file(), "the build has not made {name}");
    let Some(link) = relinker.link_of(program) else {
        let (line, advice) = (quote(&build.command().argv), how_to_rebuild(&build.plain_name()));
        // libtool leaves a script in the program's place.
        let is_wrapper = read(program)?.starts_with(b"#!") && !relinker.built.links.is_empty();
        ensure!(is_wrapper, "`{line}` did not link {name}. If it is up to date, {advice}");
        return Ok(());
    };
    ensure!(
        line != PLACEHOLDER || !relinker.built.links[link].is_library(),
        "{name} is a shared library, so give the command that tests it with --run"
    );
    Ok(())
}

fn in_objects(bad: &BadObjects, capture: &Capture) -> Established<Found> {
    let names: Vec<_> = bad.units.iter().map(|it| bad.unit(*it).name()).collect();
    capture.cx.note(format_args!("it takes optimising {}", names.join(" and ")));
    let together = (names.len() > 1).then(|| {
        format!(
            "The program misbehaves only when all of these are optimised: {}.",
            names.join(", ")
        )
    });
    let noted = |found: Found, first: Vec<String>| {
        let notes = first.into_iter().chain(together.clone()).chain(found.notes).collect();
        Ok(Ok(Found { notes, ..found }))
    };
    // Of several files, one in which the bug is proved makes the best report.
    let (mut unproved, mut suspects) = (Vec::new(), Vec::new());
    for units in joined::groups(bad) {
        let suspect = OnceCell::new();
        let found = with_line(|has_lines| in_units(bad, &units, has_lines, &suspect, capture))?;
        if is_proved(&found)? {
            return found.map_or_else(|it| Ok(Err(it)), |it| noted(it, Vec::new()));
        }
        unproved.push(found);
        suspects.extend(suspect.into_inner());
    }
    established!(bad.require_same_reference());
    let replayed = unproved.iter().find_map(|it| it.as_ref().err().cloned());
    let doubts = established!(innocence::examine(bad, &suspects, replayed, capture));
    noted(unproved.into_iter().flatten().next().context("no file is to blame")?, doubts)
}

/// `known` keeps the suspect for a second call, which is made for its source lines.
fn in_units(
    bad: &BadObjects,
    units: &[usize],
    has_lines: bool,
    known: &OnceCell<Suspect>,
    capture: &Capture,
) -> Established<Found> {
    let (cx, own) = (capture.cx, bad.unit(units[0]));
    let unreproduced = |module: &[u8]| Unreproduced {
        run: bad.actual.clone().into(),
        module: Some(module.to_vec()),
    };
    if !has_lines {
        cx.note(format_args!("bisecting the functions of {}", own.name()));
    }
    let translations = joined::translations(bad, units, has_lines, capture)?;
    let mut suspects = translations.iter().map(|it| Suspect::isolate(bad, units, it, known.get()));
    let (suspect, translation) =
        (suspects.find_map(Result::transpose).transpose()?, &translations[0]);
    established!(bad.require_same_reference());
    let mut notes = Vec::new();
    if let Some(suspect) = suspect.as_ref().filter(|it| !it.functions.is_empty() && !has_lines) {
        cx.note(format_args!("it takes optimising {}", suspect.function_list()));
        notes.push(format!(
            "Of that file, only this has to be optimised: {}.",
            suspect.function_list()
        ));
    }
    if own.lto().is_some() {
        notes.push(
            "The pipeline is the compiler's, followed by the one that the linker runs.".into(),
        );
    }
    let function = suspect.as_ref().and_then(|it| it.functions.first()).map(|it| global(it));
    let source =
        translation.sources.iter().find(|it| function.is_some_and(|own| it.1.contains(&own)));
    let source = Some(source.map_or(own.name(), |it| it.0.clone()));
    let origin = translation.origin(own.typed.clone(), Phase::Optimiser, &bad.failure);
    let bug = match &suspect {
        Some(suspect) => Ok(WrongCode::of(suspect.miscompile(bad))? as AnyBug),
        None => Err(unreproduced(&translation.module)),
    };
    if let Some(suspect) = suspect {
        known.get_or_init(|| suspect);
    }
    Ok(Ok(Found {
        bug,
        failure: bad.failure.clone(),
        origin: Some(Origin { source, ..origin }),
        compile: None,
        sources: Vec::new(),
        notes,
        misses: 0,
    }))
}
