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

/// The project's top, the folder of each product, and those that the user or a link works in.
fn roots(cx: &Context, built: &Built, products: &BTreeSet<&Path>) -> Result<Vec<PathBuf>> {
    let (here, own) = (std::env::current_dir()?, cx.pool.temp_dir());
    let home = std::env::home_dir().and_then(|it| it.canonicalize().ok()).unwrap_or_default();
    let is_of_project = |it: &Path| {
        it.is_dir() && !home.starts_with(it) && own.parent() != Some(it) && !it.starts_with(own)
    };
    let links = built.links.iter().filter(|it| it.product.path.starts_with(it.linker.folder()));
    // A crate's sources may be in cargo's own store.
    let sources = built.units.iter().filter(|it| !it.is_rust());
    let sources = sources.filter_map(|it| it.compile.folder().join(&it.source).canonicalize().ok());
    let sources = sources.filter(|it| may_be_the_projects(it) && !it.starts_with(own));
    let mut all: BTreeSet<_> = sources.filter_map(|it| Some(it.parent()?.to_owned())).collect();
    all.extend(links.map(|it| it.linker.folder().to_owned()).filter(|it| !it.starts_with(own)));
    let mut above = all.first().into_iter().flat_map(|it| it.ancestors());
    let common = above.find(|above| all.iter().all(|it| it.starts_with(above))).unwrap_or(&here);
    let checkout = common.ancestors().find(|it| it.join(".git").exists() && is_of_project(it));
    // In a container the project may be the home folder. `/usr` or `/tmp` is no project.
    let is_top = |it: &&Path| *it == here || is_of_project(it) && it.ancestors().count() > 2;
    let top = checkout.or(Some(common).filter(is_top)).filter(|it| it.parent().is_some());
    let top = top.map(Path::to_owned);
    all.insert(here);
    all.retain(|it| is_of_project(it));
    all.extend(products.iter().filter_map(|it| it.parent().map(Path::to_owned)).chain(top));
    let is_outermost = |it: &&PathBuf| !it.ancestors().skip(1).any(|above| all.contains(above));
    Ok(all.iter().filter(is_outermost).cloned().collect())
}
