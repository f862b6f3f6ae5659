//! Makes the report again on the newest LLVM that fails. A reproducer of a variant that is fixed
//! already would get a live bug closed.

use interestingness::{Kind, Test, Toolchain, quote};

use super::draft::Draft;
use super::{Reporting, Start};
use crate::case::{AnyBug, Case, Found, Subject};
use crate::report::{Folder, Origin, Report};
use crate::trouble::{Result, check_interrupt};

impl Reporting<'_> {
    /// Replaces the `first` report, once the new one is whole. `None` leaves it as it is.
    pub(super) fn on_newest(
        &self,
        llvm: &Toolchain,
        first: &Draft,
        (start, origin): (Start, Option<Origin>),
    ) -> Result<Option<Report>> {
        let (cx, report) = (self.capture.cx, first.report());
        let Some(bug) = self.original_on(llvm, start)? else { return Ok(None) };
        cx.note(format_args!(
            "{llvm} fails alike, but not on this reproducer; starting again with it"
        ));
        let (old_name, module) = first.case.file();
        let name = old_name.replace("reduced", "first");
        let words = report.command.iter().flatten().map(|it| it.replace(&old_name, &name));
        let note = format!(
            "It was found with {}, where it reduces to {name}, under: {}. A later LLVM passes that \
             file but still fails alike on the original, so this report was made with the later one.",
            report.version.as_deref().unwrap_or("an older LLVM"),
            quote(&Vec::from_iter(words))
        );
        let scratch = cx.temp_folder()?;
        let folder = Folder::open(scratch.path(), None)?;
        let again = Reporting { folder: &folder, scrubber: self.scrubber.clone(), ..*self };
        let found =
            Found { notes: vec![note], misses: first.tests, ..Found::new(bug.clone(), origin) };
        let mut draft = Draft::new(&again, found, &bug, &bug)?;
        draft.kept = vec![(name, module.to_vec())];
        draft.publish()?;
        again.stages(&mut draft, Start { original: &bug, is_part: false, ..start }, None)?;
        if check_interrupt().is_err() || !draft.is_reduced() || !draft.report().confirmed {
            return Ok(None);
        }
        draft.folder = self.folder;
        draft.publish().map(|()| Some(draft.into_report()))
    }

    /// The original bug on `llvm`. Only a message or a place tells that it is the same there, which
    /// a pattern of the user's does not.
    fn original_on(&self, llvm: &Toolchain, start: Start) -> Result<Option<AnyBug>> {
        let Subject { case, failure, .. } = start.original.subject();
        if ![Kind::Crash, Kind::BrokenIr, Kind::Error].contains(&failure.kind) {
            return Ok(None);
        }
        let is_alike = |it: &AnyBug| failure.same_bug_across_builds(&it.subject().failure);
        if let Some(test) = case.test.invocation().and_then(|it| Test::on_toolchain(&it, llvm)) {
            let case = Case { test, toolchain: Some(llvm.clone()), ..case.clone() };
            if let Some(bug) = self.capture.establish(case)?.ok().filter(is_alike) {
                return Ok(Some(bug));
            }
        }
        let Some(compile) = start.source.and_then(|it| it.compiler_of(llvm)) else {
            return Ok(None);
        };
        Ok(self.capture.find(&compile)?.ok().and_then(|it| it.bug.ok()).filter(is_alike))
    }
}
