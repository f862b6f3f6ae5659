//! The optimised code that a test may have run, with no unoptimised object in its place.

use std::collections::BTreeSet;
use std::path::Path;

use interestingness::TestLog;

use super::compare::Request;
use super::relinker::Relinker;
use super::test::{ProjectTest, is_made_by_test};
use crate::case::{Unit, how_to_rebuild, may_be_the_projects, relative};

const MOST_NAMES: usize = 8;
const IDENTS: [&[u8]; 2] = [b"clang version ", b"rustc version "];

/// Why it would be too much to say that the test does not fail. `log` is of the unoptimised run.
pub fn untried(
    relinker: &Relinker,
    request: &Request,
    test: &ProjectTest,
    log: &TestLog,
) -> Option<String> {
    let (built, advice) = (&relinker.built, how_to_rebuild(&request.builder));
    let links = Vec::from_iter(test.links().into_iter().map(|it| &built.links[it]));
    let name = |path: &Path| relative(path).display().to_string();
    let loaded =
        || log.processes.iter().flat_map(|it| it.loaded.iter().map(move |file| (it, file)));
    let others: BTreeSet<_> = loaded()
        .filter(|(_, file)| !test.products.contains_key(*file) && may_be_the_projects(file))
        .map(|(process, file)| (file, test.runs_a_product(process)))
        .collect();
    let is_old = |(file, is_beside_product): &&(&std::path::PathBuf, bool)| {
        let is_in_project = test.view.roots.iter().any(|it| file.starts_with(it));
        let is_llvms =
            |bytes: Vec<u8>| IDENTS.iter().any(|it| memchr::memmem::find(&bytes, it).is_some());
        let is_of_project =
            is_in_project || *is_beside_product && std::fs::read(file).is_ok_and(is_llvms);
        is_of_project && !is_made_by_test(file, log)
    };
    let stale = links.iter().flat_map(|it| &it.stale).next();
    if let Some(path) = stale.or(others.iter().find(is_old).map(|it| it.0)) {
        return Some(format!("{} was not compiled in this build; {advice}", name(path)));
    }
    if let Some(path) = links.iter().flat_map(|it| &it.altered).next() {
        return Some(format!(
            "{} is not as the compiler wrote it, so it was not tried",
            name(path)
        ));
    }
    if log.builds {
        return Some(
            "the test compiles or links at each run, and what it makes is always optimised. Give \
             --run only the command that runs the result"
                .into(),
        );
    }
    if let Some((_, file)) = loaded().find(|(_, file)| is_made_by_test(file, log)) {
        return Some(format!(
            "the test makes {} itself, so that may be optimised code",
            name(file)
        ));
    }
    let tried = relinker.optimised_units(test);
    let is_lost = |it: &&Unit| it.is_optimised() && !it.has_source();
    if let Some(unit) = relinker.units(test).iter().map(|it| &built.units[*it]).find(is_lost) {
        return Some(format!("the build removes {}, so that was not tried", unit.name()));
    }
    let is_run = |link: usize| loaded().any(|(_, file)| test.products.get(file) == Some(&link));
    if let Some(program) =
        request.program.filter(|it| relinker.link_of(it).is_some_and(|it| !is_run(it)))
    {
        return Some(format!("the test does not load {}", program.display()));
    }
    // Only a program that neither the test nor the build runs is sure to play no part.
    let idle =
        built.links.iter().filter(|it| !it.is_library() && !built.ran.contains(&it.product.path));
    let idle = idle.flat_map(|it| it.units()).filter(|unit| {
        let mut links = built.links.iter().filter(|it| it.units().contains(unit));
        links.all(|it| !it.is_library() && !built.ran.contains(&it.product.path))
    });
    // libtool compiles each source twice.
    let covered: BTreeSet<_> =
        tried.into_iter().chain(idle).map(|it| built.units[it].name()).collect();
    let optimised = built.units.iter().filter(|it| it.is_optimised() && it.has_source());
    let names: BTreeSet<_> = optimised.map(Unit::name).filter(|it| !covered.contains(it)).collect();
    let more = names.len().saturating_sub(MOST_NAMES);
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    (!names.is_empty()).then(|| {
        format!(
            "the optimised code of {}{more} was not tried, as the test was not seen to load it. If \
             the test does not need it, build only what it does",
            Vec::from_iter(names.into_iter().take(MOST_NAMES)).join(", ")
        )
    })
}
