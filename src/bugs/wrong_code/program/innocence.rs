//! Looks for the fault in the program itself, when no replay has shown that it is LLVM's.

use std::collections::BTreeSet;
use std::sync::Arc;

use interpreter::Ending;
use ir::{ItemKind, Module};

use super::objects::BadObjects;
use super::relinker::Tested;
use super::suspect::Suspect;
use super::{causes, joined, sanitizers};
use crate::bisection::Mark;
use crate::bugs::wrong_code::build::Build;
use crate::bugs::wrong_code::code::global;
use crate::bugs::wrong_code::reference::{MOST_STEPS, interpret, undefined};
use crate::bugs::wrong_code::replay::{Fault, Replays, self_contained};
use crate::case::{Capture, Established, NoBug, Translation};
use crate::files::read;
use crate::parallel::each;
use crate::trouble::{Result, Trouble};

/// Each of these defines what programs often rely on.
const LENIENT_FLAGS: [(&str, &str); 4] = [
    ("-fno-strict-aliasing", "reads memory through the wrong type"),
    ("-fwrapv", "overflows a signed integer"),
    ("-fno-delete-null-pointer-checks", "uses a pointer before it tests it for null"),
    (
        "-fno-fast-math -ffp-contract=off",
        "needs exact rounding, a NaN or an infinity, which fast-math and fused multiplies let LLVM change",
    ),
];
/// So many files are read as IR, and so much IR is run.
const MOST_UNITS: usize = 48;
const MOST_BYTES: usize = 16 << 20;
const ROUNDS: usize = 8;

/// The program's fault, or else notes on what was tried and what is likely. `replayed` is what the
/// replays of the `suspects` have found.
pub fn examine(
    bad: &BadObjects,
    suspects: &[Suspect],
    replayed: Option<NoBug>,
    capture: &Capture,
) -> Established<Vec<String>> {
    let cx = capture.cx;
    if bad.units.iter().all(|it| bad.unit(*it).is_rust()) {
        return Ok(replayed.map_or(Ok(Vec::new()), Err));
    }
    let mut notes = lenient_flags(bad)?;
    notes.iter().for_each(|note| cx.warn(note));
    let units = nearest_units(bad, suspects)?;
    let translations = each(cx.jobs, &units, |it| joined::translate(bad, *it, true, capture))?;
    let sanitized = established!(sanitizers::sanitize(bad, &translations[0].toolchain, suspects));
    if let Some(answer) = replayed {
        return Ok(Err(answer));
    }
    let modules = translations.iter().map(|it| Module::read(it.module.clone()));
    let modules = modules.collect::<Result<Vec<_>, _>>()?;
    let likely = causes::likely(suspects, &translations, &modules)?;
    likely.iter().for_each(|note| cx.warn(note));
    established!(interpret_whole(bad, &units, &translations));
    for suspect in suspects {
        established!(replay_with_neighbours(bad, suspect, &units, &translations, &modules));
    }
    notes.extend(likely.into_iter().chain(sanitized));
    Ok(Ok(notes))
}

/// A sentence for each lenient flag with which the program behaves.
fn lenient_flags(bad: &BadObjects) -> Result<Vec<String>> {
    let (relinker, units) = (&bad.relinker, sanitizers::clang_units(bad, bad.units.clone()));
    let cures = |flags: &[&str]| {
        let mut substitutes = bad.substitutes(&bad.units);
        let flags = |_| flags.iter().flat_map(|it| it.split(' ')).map(Into::into).collect();
        let Ok(lenient) = relinker.recompile(&units, flags)? else { return Ok(false) };
        substitutes.extend(lenient);
        Ok::<_, Trouble>(bad.mark_with(&substitutes)? == Mark::Good)
    };
    // Without link-time optimisation, any flag would seem to help.
    let needs_lto =
        || Ok::<_, Trouble>(units.iter().any(|it| bad.unit(*it).lto().is_some()) && cures(&[])?);
    let mut sentences = Vec::new();
    if cures(&LENIENT_FLAGS.map(|(flag, _)| flag))? && !needs_lto()? {
        for (flag, fault) in LENIENT_FLAGS {
            sentences.extend(cures(&[flag])?.then(|| {
                format!(
                    "The bug goes away with {flag}, which often means that the program {fault}."
                )
            }));
        }
    }
    Ok(sentences)
}

/// clang's units: the guilty ones first, and then those that share a name with a suspect.
fn nearest_units(bad: &BadObjects, suspects: &[Suspect]) -> Result<Vec<usize>> {
    let mut units = sanitizers::clang_units(bad, bad.relinker.units(&bad.test));
    let (mut names, objects) = (BTreeSet::new(), bad.substitutes(&[]));
    for module in suspects.iter().map(Suspect::module) {
        names.extend(module?.globals().map(|it| [&it.name()[1..], b"\0"].concat()));
    }
    units.sort_by_cached_key(|unit| {
        let object = objects.get(unit).and_then(|it| read(it).ok()).unwrap_or_default();
        let shared = names.iter().filter(|it| memchr::memmem::find(&object, it).is_some());
        (!bad.units.contains(unit), std::cmp::Reverse(shared.count()))
    });
    units.truncate(MOST_UNITS);
    Ok(units)
}

/// As for a direct compile. The interpreter gives a program no arguments, so the test must not.
fn interpret_whole(
    bad: &BadObjects,
    units: &[usize],
    translations: &[Translation],
) -> Established<()> {
    let (relinker, test) = (&bad.relinker, &bad.test);
    if units.len() < relinker.units(test).len() {
        return Ok(Ok(()));
    }
    let reference = bad.substitutes(&[]);
    let (_, log) =
        relinker.logged(test, Tested::Relinked(&reference), bad.expected_time(), false)?;
    let mut runs = log.processes.iter().filter(|it| test.runs_a_product(it));
    if runs.all(|it| it.command.argv.len() == 1)
        && let Some(module) = joined_module(bad, translations.to_vec())?
        && let Ending::Undefined(stop) = interpret(&module, MOST_STEPS).ending
    {
        return Ok(Err(undefined(&stop)));
    }
    Ok(Ok(()))
}

/// A replay of the suspect alone takes on trust what its callees promise, and cannot tell whether
/// its callers use what it returns.
fn replay_with_neighbours(
    bad: &BadObjects,
    suspect: &Suspect,
    units: &[usize],
    translations: &[Translation],
    modules: &[Module],
) -> Established<()> {
    let (own, guilty) =
        (suspect.module()?, Vec::from_iter(suspect.functions.iter().map(|it| global(it))));
    let linked = joined::link_with(bad, units[0]).map(|it| it.units()).unwrap_or_default();
    let is_near = |at: &usize| {
        let is_shared = |it: &ir::Item| match it.kind {
            ItemKind::Definition => own.item(it.symbol).is_some(),
            _ => guilty.contains(&it.symbol),
        };
        linked.contains(&units[*at]) && modules[*at].globals().any(is_shared)
    };
    let near = Vec::from_iter((0..units.len()).filter(is_near));
    let Some(module) =
        joined_module(bad, near.iter().map(|at| translations[*at].clone()).collect())?
    else {
        return Ok(Ok(()));
    };
    let (module, program) = (self_contained(&module), suspect.miscompile(bad));
    let host = bad.around(&Vec::from_iter(near.iter().map(|at| units[*at])));
    let build = Build { host: Some(Arc::new(host)), ..program.build.unoptimised() };
    let Ok(mut replays) = Replays::record(&build, &module, bad.expected_time())? else {
        return Ok(Ok(()));
    };
    let callers = guilty.iter().flat_map(|it| module.referrers(*it)).map(|it| it.symbol);
    replays.keep_only(&Vec::from_iter(callers.chain(guilty.clone())));
    for _ in 0..ROUNDS {
        replays.round(|_, _| Ok(false), |_| Ok(None::<()>))?;
    }
    let Some(found) = replays.undefined else { return Ok(Ok(())) };
    // No optimiser has made use of an overflow in another function.
    let is_inside =
        found.stop.origin.iter().chain(&found.stop.at).any(|it| guilty.contains(&it.function));
    let is_cause =
        (is_inside || found.fault != Fault::Arithmetic) && program.is_caused_by(found.fault)?;
    Ok(if is_cause { Err(undefined(&found.stop)) } else { Ok(()) })
}

fn joined_module(bad: &BadObjects, translations: Vec<Translation>) -> Result<Option<Module>> {
    let size: usize = translations.iter().map(|it| it.module.len()).sum();
    if size == 0 || size > MOST_BYTES {
        return Ok(None);
    }
    match joined::join(bad, translations) {
        Ok(Ok(joined)) => Ok(Some(Module::read(joined.module)?)),
        Err(trouble) if !trouble.is_of_request() => Err(trouble),
        _ => Ok(None),
    }
}
