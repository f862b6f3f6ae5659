//! Keeps a reduction's best module in the report's folder, so that a run that was killed can go on.

use std::path::PathBuf;

use interestingness::Format;

use crate::case::{AnyBug, Context};
use crate::files::write_atomically;
use crate::report::{Folder, Scrubber};
use crate::trouble::Result;

const UNFINISHED: &str = ".unfinished";

pub fn unfinished(folder: &Folder, format: Format) -> PathBuf {
    folder.path.join(format!("{UNFINISHED}.{}", format.extension()))
}

/// The smallest module that an earlier run left, if it is `wanted`. The report is about to be
/// written anew, so that module is kept as unfinished.
pub fn earlier(folder: &Folder, format: Format, is_wanted: bool) -> Result<Option<Vec<u8>>> {
    let format = format.of_derived(b"");
    let formats = if format.is_llvm() { vec![Format::Text, Format::Mir] } else { vec![format] };
    let reduced = |it: &Format| folder.path.join("reduced").with_extension(it.extension());
    let mut paths =
        formats.iter().map(|it| unfinished(folder, *it)).chain(formats.iter().map(reduced));
    let text = paths.find_map(|it| std::fs::read(it).ok()).filter(|_| is_wanted);
    text.iter()
        .try_for_each(|it| write_atomically(&unfinished(folder, format.of_derived(it)), it))?;
    Ok(text)
}

/// Once the report has the best module.
pub fn forget(folder: &Folder) {
    let is_ours = |it: &PathBuf| it.file_stem().is_some_and(|it| it == UNFINISHED);
    let entries = folder.path.read_dir().into_iter().flatten().flatten();
    entries.map(|it| it.path()).filter(is_ours).for_each(|it| drop(std::fs::remove_file(it)));
}

/// The first of `bugs` that shows on `text`.
pub fn shown_on(
    text: &[u8],
    bugs: [&AnyBug; 2],
    scrubber: &Scrubber,
    cx: &Context,
) -> Result<Option<AnyBug>> {
    let found = bugs.iter().find_map(|it| it.on(text, scrubber).transpose()).transpose()?;
    match found {
        Some(_) => cx.note("going on from the earlier report's module"),
        None => cx.warn(
            "the earlier report's module does not show this bug, so the reduction starts over",
        ),
    }
    Ok(found)
}
