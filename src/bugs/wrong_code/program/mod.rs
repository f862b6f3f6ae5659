//! `--program`: from a build whose program misbehaves to one miscompiled module.
//!
//! The `relinker` builds the program in other ways than the build did. `objects` finds the guilty
//! files, `suspect` the functions in one, and `innocence` tries to blame the program.

mod functions;
mod innocence;
mod objects;
mod relinker;
mod suspect;

use std::path::Path;
use std::sync::{Arc, Mutex};

use interestingness::{Invocation, PLACEHOLDER};

use super::bug::WrongCode;
use super::source::with_line;
use crate::case::{AnyBug, Capture, Established, Found, Unreproduced};
use crate::report::{Origin, Phase};
use crate::trouble::Explain;
use objects::BadObjects;
use relinker::Relinker;
use suspect::Suspect;

/// `test` is a shell command that tests `program`, which `build` makes.
pub fn find(
    build: &Invocation,
    program: &Path,
    test: Option<&str>,
    capture: &Capture,
) -> Established<Found> {
    let (cx, test) = (capture.cx, test.unwrap_or(PLACEHOLDER));
    ensure!(
        test.contains(PLACEHOLDER),
        "--run must call the program as {{}}, as in '{{}} --selftest'"
    );
    let built = capture.builds.build(build, program, cx)?;
    let (program, test, one_at_a_time) = (program.into(), test.into(), Mutex::default());
    let relinker = Arc::new(Relinker { cx: cx.clone(), built, program, test, one_at_a_time });
    let bad = established!(BadObjects::establish(relinker, &build.plain_name()));

    let names: Vec<_> = bad.units.iter().map(|it| bad.relinker.built.units[*it].name()).collect();
    cx.note(format_args!("it takes optimising {}", names.join(" and ")));
    let mut notes = innocence::lenient_flags(&bad)?;
    notes.iter().for_each(|note| cx.warn(note));
    notes.extend((names.len() > 1).then(|| {
        format!(
            "The program misbehaves only when all of these are optimised: {}.",
            names.join(", ")
        )
    }));
    // Of several files, one in which the bug is proved makes the best report.
    let mut unproved = None;
    for &unit in &bad.units {
        let found = established!(with_line(|has_lines| in_unit(&bad, unit, has_lines, capture)));
        let found = Found { notes: [notes.clone(), found.notes].concat(), ..found };
        match found.bug.as_ref().ok().map(|bug| bug.proved()).transpose()? {
            Some(Ok(_)) => return Ok(Ok(found)),
            _ => unproved = unproved.or(Some(found)),
        }
    }
    Ok(Ok(unproved.context("no file is to blame")?))
}

fn in_unit(
    bad: &BadObjects,
    unit: usize,
    has_lines: bool,
    capture: &Capture,
) -> Established<Found> {
    let (cx, own) = (capture.cx, &bad.relinker.built.units[unit]);
    let translation = capture.frontend(&own.compile).translate(&own.compile, has_lines, cx)?;
    cx.note(format_args!("bisecting the functions of {}", own.name()));
    let (suspect, mut notes) = (Suspect::isolate(bad, unit, &translation)?, Vec::new());
    established!(bad.require_same_reference());
    if let Some(list) =
        suspect.as_ref().filter(|it| !it.functions.is_empty()).map(Suspect::function_list)
    {
        cx.note(format_args!("it takes optimising {list}"));
        notes.push(format!("Of that file, only this has to be optimised: {list}."));
    }
    if !own.is_rust() && !has_lines {
        let cleared = suspect.as_ref().map(|it| &it.cleared);
        notes.push(established!(innocence::sanitize(bad, &translation.toolchain, cleared)));
    }
    let origin = translation.origin(own.typed.clone(), Phase::Optimiser, &bad.failure);
    let unreproduced = || Unreproduced {
        run: bad.actual.clone().into(),
        module: Some(translation.module.to_vec()),
    };
    let bug = suspect.map(|it| WrongCode::of(it.miscompile(bad))).transpose()?;
    Ok(Ok(Found {
        bug: bug.map(|it| it as AnyBug).ok_or_else(unreproduced),
        failure: bad.failure.clone(),
        origin: Some(Origin { source: Some(own.name()), ..origin }),
        compile: None,
        sources: Vec::new(),
        notes,
        misses: 0,
    }))
}
