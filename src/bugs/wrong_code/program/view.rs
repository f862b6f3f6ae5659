//! Chooses the folders that a test sees privately, and the way to make them so.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use interestingness::{Command, Options, View};

use super::relinker::BUILD_TIME;
use crate::case::{Built, Context, may_be_the_projects};
use crate::files::write;
use crate::trouble::Result;

/// A view that holds the project and each of `places`. It is `old`, if that does.
pub fn view<'a>(
    cx: &Context,
    built: &'a Built,
    places: impl Iterator<Item = &'a Path>,
    old: Option<&View>,
) -> Result<View> {
    let products = built.links.iter().map(|it| &*it.product.path).chain(places);
    let products: BTreeSet<_> = products.filter(|it| is_in_tree(it, cx)).collect();
    let roots = roots(cx, built, &products)?;
    if let Some(old) = old.filter(|it| it.roots == roots) {
        return Ok(old.clone());
    }
    let folder = cx.temp_folder()?;
    let other = folder.path().join("other");
    write(&other, "")?;
    // An overlay may mount, and yet not let a file of another group be replaced.
    let swaps = Vec::from_iter(products.iter().map(|it| (it.to_path_buf(), other.clone())));
    let trouble = |view: &View| -> Result<_> {
        let view = View { swaps: swaps.clone(), ..view.clone() };
        let command = cx.pool.in_view(&view, &Command::new(["true"]), folder.path())?;
        let run = cx.exec(&command, &Options::timeout(BUILD_TIME))?;
        Ok((!run.success()).then(|| run.trouble_with_view().unwrap_or(run.ending.to_string())))
    };
    let mut view = View { roots, copy: old.and_then(|it| it.copy.clone()), ..View::default() };
    if view.copy.is_none() {
        let Some(why) = trouble(&view)? else { return Ok(view) };
        let names = Vec::from_iter(view.roots.iter().map(|it| it.display().to_string()));
        cx.note(format_args!("the test runs in a copy of {}", names.join(" and ")));
        cx.detail(format_args!("there is no overlay: {why}"));
        view.copy = Some(cx.temp_folder()?.keep());
    }
    match trouble(&view)? {
        Some(why) => bail!("cannot run the test in a copy of the project: {why}"),
        None => Ok(view),
    }
}

/// Whether a file is there, and is not in our own folder, as a build's temporary files are.
pub fn is_in_tree(file: &Path, cx: &Context) -> bool {
    file.is_file() && !file.starts_with(cx.pool.temp_dir())
}

/// The folder of each product, those that the user or a link works in, and that of the sources.
fn roots(cx: &Context, built: &Built, products: &BTreeSet<&Path>) -> Result<Vec<PathBuf>> {
    let links = built.links.iter().filter(|it| it.product.path.starts_with(it.linker.folder()));
    let working = links.map(|it| it.linker.folder().to_owned()).chain([std::env::current_dir()?]);
    let home = std::env::home_dir().and_then(|it| it.canonicalize().ok()).unwrap_or_default();
    let is_of_project = |it: &PathBuf| {
        let own = cx.pool.temp_dir();
        it.is_dir() && !home.starts_with(it) && own.parent() != Some(it) && !it.starts_with(own)
    };
    let folders = products.iter().filter_map(|it| it.parent().map(Path::to_owned));
    let mut all: BTreeSet<_> = working.filter(is_of_project).chain(folders).collect();
    // A build may lie apart from its sources. A crate's may be in cargo's own store.
    let sources = built.units.iter().filter(|it| !it.is_rust());
    let sources = sources.filter_map(|it| it.compile.folder().join(&it.source).canonicalize().ok());
    let apart = sources
        .filter(|it| may_be_the_projects(it) && !it.ancestors().any(|above| all.contains(above)));
    let apart: BTreeSet<_> = apart.filter_map(|it| Some(it.parent()?.to_owned())).collect();
    let mut above = apart.first().into_iter().flat_map(|it| it.ancestors()).map(Path::to_owned);
    let common = above.find(|above| apart.iter().all(|it| it.starts_with(above)));
    match common.filter(|it| is_of_project(it) && it.ancestors().count() > 2) {
        Some(common) => all.extend([common]),
        None => all.extend(apart.into_iter().filter(is_of_project)),
    }
    let is_outermost = |it: &&PathBuf| !it.ancestors().skip(1).any(|above| all.contains(above));
    Ok(all.iter().filter(is_outermost).cloned().collect())
}
