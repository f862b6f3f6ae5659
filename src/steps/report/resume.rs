//! Keeps a reduction's best module in the report's folder, so that a run that was killed can go on.

use std::path::{Path, PathBuf};

use interestingness::{Command, Format, Invocation};

use super::draft::Draft;
use crate::case::{AnyBug, doubt_about};
use crate::report::Folder;
use crate::steps::shorten::pin_target;
use crate::trouble::{Explain, Result};

const UNFINISHED: &str = ".unfinished";

/// What an earlier run left.
pub struct Earlier {
    /// The best first.
    modules: Vec<Vec<u8>>,
    /// That under which they were reduced.
    command: Option<Invocation>,
}

pub fn unfinished(folder: &Folder, format: Format) -> PathBuf {
    folder.path.join(format!("{UNFINISHED}.{}", format.extension()))
}

/// Once the report has the best module.
pub fn forget(folder: &Folder) {
    let is_ours = |it: &PathBuf| it.file_stem().is_some_and(|it| it == UNFINISHED);
    let entries = folder.path.read_dir().into_iter().flatten().flatten();
    entries.map(|it| it.path()).filter(is_ours).for_each(|it| drop(std::fs::remove_file(it)));
}

impl Earlier {
    /// `None` if the folder has no module for an input of `format`.
    pub fn read(draft: &Draft, format: Format) -> Result<Option<Self>> {
        let folder = draft.folder;
        let Some((command, before)) = folder.earlier_start() else { return Ok(None) };
        ensure!(
            before == draft.report().before,
            "cannot resume: the report in {} is of another input. Leave out --resume to start over",
            folder.path.display()
        );
        let formats = match format.is_ir() {
            true => vec![Format::Bitcode, Format::Text],
            false => vec![format.of_derived(b"")],
        };
        let reduced = |it: &Format| folder.path.join("reduced").with_extension(it.extension());
        let paths =
            formats.iter().map(|it| unfinished(folder, *it)).chain(formats.iter().map(reduced));
        let modules: Vec<_> = paths.filter_map(|it| std::fs::read(it).ok()).collect();
        let command = command.map(|words| {
            let file =
                words.iter().find(|it| it.starts_with("reduced.")).cloned().unwrap_or_default();
            Invocation::parse(&Command::new(words)).with_candidate_for(Path::new(&file))
        });
        Ok((!modules.is_empty()).then_some(Self { modules, command }))
    }

    /// The draft's bug on the earlier module. `whole` is that bug under the user's own command.
    pub fn bug(&self, draft: &Draft, whole: &AnyBug) -> Result<AnyBug> {
        let own = draft.bug();
        let pinned = pin_target(&**own, draft.text())?.unwrap_or(own.clone());
        let command = self.own_command(draft)?;
        for module in &self.modules {
            if let Some(command) = &command
                && let Some(found) = pinned.assumed_on(module)?.under(0, command)?
            {
                return Ok(found);
            }
            if let Some(found) =
                [&pinned, whole].iter().find_map(|it| it.on(module, draft.scrubber).transpose())
            {
                return found;
            }
        }
        None.with_context(|| format!(
            "cannot resume: the module in {} does not show this failure. Leave out --resume to start over",
            draft.folder.path.display()
        ))
    }

    /// The earlier command with this run's LLVM. The folder may have come from a stranger.
    fn own_command(&self, draft: &Draft) -> Result<Option<Invocation>> {
        let (bug, cx) = (draft.bug(), draft.cx);
        let plain =
            self.command.as_ref().filter(|it| !it.is_wrapped() && !bug.compilers().is_empty());
        let program = |it: &Invocation| bug.subject().failing_llvm()?.tool(it.tool?.name());
        let Some(mut command) = plain.and_then(|it| Some(it.with_program(program(it)?))) else {
            return Ok(None);
        };
        command.start.reads = Some(draft.case.format()).filter(|it| !it.is_llvm());
        let doubt = doubt_about(&cx.pool, &command, &draft.folder.path)?;
        Ok((doubt.is_none() || cx.request.trusts_input).then_some(command))
    }
}
