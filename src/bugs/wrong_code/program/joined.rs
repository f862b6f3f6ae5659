//! The IR of several units as one module, as link-time optimisation or the interpreter needs it.

use interestingness::{Command, Invocation, Options, Toolchain};
use ir::{Cleanup, Edit, Item, ItemKind, Module, Place};

use super::functions::{has_linkage, symbol_name};
use super::objects::BadObjects;
use super::parts::relinked;
use super::relinker::BUILD_TIME;
use crate::bugs::wrong_code::build::{Made, made};
use crate::case::{Capture, Link, Translation};
use crate::files::{read, write};
use crate::trouble::{Explain, Result};

/// The first link that the test needs and that reads `unit`.
pub fn link_with(bad: &BadObjects, unit: usize) -> Option<&Link> {
    let mut links = bad.test.links().into_iter().map(|it| &*bad.relinker.built.links[it]);
    links.find(|it| it.units().contains(&unit))
}

/// The guilty units, in groups that are optimised as one.
pub fn groups(bad: &BadObjects) -> Vec<Vec<usize>> {
    let mut groups = Vec::<Vec<usize>>::new();
    for &unit in &bad.units {
        let is_beside = |other: usize| {
            bad.unit(unit).lto().is_some()
                && bad.unit(other).lto().is_some()
                && link_with(bad, other).is_some_and(|it| it.units().contains(&unit))
        };
        match groups.iter_mut().find(|group| is_beside(group[0])) {
            Some(group) => group.push(unit),
            None => groups.push(vec![unit]),
        }
    }
    groups
}

pub fn translate(
    bad: &BadObjects,
    unit: usize,
    has_lines: bool,
    capture: &Capture,
) -> Result<Translation> {
    let own = bad.unit(unit);
    // Only the linker's own pipeline can lower what this flag adds.
    let compile = own.compile.without(&["fwhole-program-vtables"]);
    let mut translation = capture.frontend(&compile).translate(&compile, has_lines, capture.cx)?;
    translation.sources.iter_mut().for_each(|source| source.0 = own.name());
    Ok(translation)
}

/// The first, with the code of all.
pub fn join(bad: &BadObjects, mut all: Vec<Translation>) -> Made<Translation> {
    let (cx, mut first) = (&bad.relinker.cx, all.remove(0));
    if all.is_empty() {
        return Ok(Ok(first));
    }
    let (toolchain, folder) = (&first.toolchain, cx.temp_folder()?);
    // rustc comes with none.
    let alike = Toolchain::each_installed().filter(|it| it.major() == toolchain.major());
    let linker = [toolchain.clone()].into_iter().chain(alike).find_map(|it| it.tool("llvm-link"));
    let linker =
        linker.with_context(|| format!("several files need llvm-link, which {toolchain} lacks"))?;
    let output = folder.path().join("joined.ll");
    let mut command = Command::new([&*linker, "-S".as_ref(), "-o".as_ref(), &output]);
    for (number, unit) in [&first].into_iter().chain(&all).enumerate() {
        let path = folder.path().join(format!("unit-{number}.ll"));
        write(&path, &unit.module)?;
        command.argv.push(path.into());
    }
    established!(made("llvm-link", cx.exec(&command, &Options::timeout(BUILD_TIME))?));
    first.module = read(&output)?.into();
    first.sources.extend(all.into_iter().flat_map(|it| it.sources));
    Ok(Ok(first))
}

/// What may stand for the compile of a group and for the linker's work on it, likeliest first.
pub fn translations(
    bad: &BadObjects,
    units: &[usize],
    has_lines: bool,
    capture: &Capture,
) -> Result<Vec<Translation>> {
    let each = units.iter().map(|it| translate(bad, *it, has_lines, capture));
    let mut plain = join(bad, each.collect::<Result<_>>()?)??;
    let Some((pipeline, link)) = bad.unit(units[0]).lto().zip(link_with(bad, units[0])) else {
        return Ok(vec![plain]);
    };
    let late = link.linker.link_as_opt(pipeline);
    let both = |early: &Invocation| {
        let passes = [early, &late].map(|it| it.value("passes").unwrap_or_default());
        let passes = passes.join(",").replacen("default<", "thinlto-pre-link<", 1);
        let flags = late.without(&["passes"]).llvm_flags();
        flags.iter().fold(early.with(&format!("-passes={passes}")), |all, it| all.with(it))
    };
    plain.opts = plain.opts.iter().map(both).collect();
    let inner = internalised(bad, units, link, &Module::read(plain.module.clone())?)?;
    let inner = inner.map(|it| Translation { module: it.print().into(), ..plain.clone() });
    Ok([plain].into_iter().chain(inner).collect())
}

/// The linker makes local what nothing else names. `None` if there is no such definition.
fn internalised(
    bad: &BadObjects,
    units: &[usize],
    link: &Link,
    module: &Module,
) -> Result<Option<Module>> {
    let (unoptimised, mut others) = (bad.substitutes(&[]), Vec::new());
    for part in
        link.parts().into_iter().filter(|it| it.unit().is_none_or(|it| !units.contains(&it)))
    {
        others.extend(read(part.unit().and_then(|it| unoptimised.get(&it)).unwrap_or(&part.path))?);
    }
    let exports_all =
        link.is_library() || link.linker.has("export-dynamic") || link.linker.has("E");
    let is_unnamed = |item: &&Item| {
        let name = symbol_name(module, item.symbol);
        let is_defined = item.kind == ItemKind::Definition
            || item.kind == ItemKind::Variable && !item.statement().operands.is_empty();
        let others_linkages = ["internal", "private", "available_externally", "common", "comdat"];
        is_defined
            && !item.is_reserved()
            && !has_linkage(item, &others_linkages)
            && (!exports_all || has_linkage(item, &["hidden"]))
            && name != "main"
            && memchr::memmem::find(&others, format!("{name}\0").as_bytes()).is_none()
    };
    let edits = Vec::from_iter(module.globals().filter(is_unnamed).flat_map(|item| {
        let marks = ["hidden", "protected", "dso_local"].map(|it| item.statement().part(it));
        let erasures =
            marks.into_iter().flatten().map(|it| Edit::erase(Place::Item(item.symbol), it.span));
        relinked(item, "internal").into_iter().chain(erasures)
    }));
    Ok((!edits.is_empty()).then(|| module.apply(&edits, Cleanup::Minimal)))
}
