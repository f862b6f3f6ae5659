//! From a bug to a finished report. Each stage may fail alone, and the folder is rewritten after each.

mod commit;
mod confirm;
mod draft;
mod lit;
mod newest;
mod privacy;
mod resume;
mod scrubbed_case;
mod spelling;
mod versions;

use std::path::Path;
use std::time::Instant;

use interestingness::{Tool, Toolchain};

use super::commits::Commits;
use super::isolate::isolate_quietly;
use super::reduce::{Settings, reduce_to_file};
use super::shorten::{pin_target, shorten, words};
use crate::case::{
    AnyBug, Capture, Context, Established, Finding, Found, NoBug, Searched, Source, Subject,
    Unreproduced,
};
use crate::files::{read, write_atomically};
use crate::report::{
    Conclusion, Folder, Lengths, Milestone, Missing, Printed, Report, Scrubber, Shown, Summary,
    title,
};
use crate::trouble::{Result, check_interrupt};
use draft::Draft;
use resume::Earlier;
use versions::Versions;

pub struct Reporting<'a> {
    pub capture: &'a Capture<'a>,
    pub scrubber: Scrubber,
    pub folder: &'a Folder,
    pub started: Instant,
    /// Goes on from the module that an earlier run left in the folder.
    pub resumes: bool,
    /// The commits to search, and where in a checkout their tools are.
    pub commits: Option<(&'a Commits, &'a Path)>,
}

/// What the stages start from.
#[derive(Clone, Copy)]
struct Start<'a> {
    original: &'a AnyBug,
    /// The draft's bug is only the part of it that is proved.
    is_part: bool,
    source: Option<&'a Source>,
}

impl Reporting<'_> {
    /// The report's conclusion says whether `run.sh` shows the bug.
    pub fn run(mut self, found: Found) -> Established<Report> {
        let cx = self.capture.cx;
        privacy::learn(&mut self.scrubber, &found, cx);
        let original = match &found.bug {
            Ok(bug) => bug.clone(),
            Err(Unreproduced { run, module }) => {
                let reason = match module {
                    Some(_) => {
                        "nothing that reads IR fails in the same way; captured.ll is the compiler's IR"
                    }
                    None => {
                        "the front end fails before there is valid IR, and not on a copy of its source"
                    }
                };
                return self
                    .without_reproducer(
                        &found,
                        Printed::of(run, &self.scrubber),
                        module.as_deref(),
                        None,
                        reason,
                    )
                    .map(Ok);
            }
        };
        let proved = match original.proved()? {
            Ok(proved) => proved,
            Err(NoBug::Unproved(reason)) => {
                let (case, finding) =
                    (&original.subject().case, isolate_quietly(&*original, cx)?.unproved());
                let module = cx.as_text(case, &case.input.bytes)?;
                return self
                    .without_reproducer(
                        &found,
                        Printed::default(),
                        Some(&module),
                        Some(finding),
                        &reason,
                    )
                    .map(Ok);
            }
            Err(other) => return Ok(Err(other)),
        };
        let source = found.compile.as_ref().map(|it| Source::new(it, self.capture));
        let bug = proved.as_ref().unwrap_or(&original);
        let bug = privacy::with_needed_settings(bug, &mut self.scrubber, cx)?;
        let origin = found.origin.clone();
        let mut draft = Draft::new(&self, found, &original, &bug)?;
        let format = bug.subject().case.input.format;
        let earlier = self.resumes.then(|| Earlier::read(&draft, format)).transpose()?.flatten();
        // The earlier report stays until its module is seen to show this bug.
        draft.is_held = earlier.is_some();
        draft.publish()?;
        let start =
            Start { original: &original, is_part: proved.is_some(), source: source.as_ref() };
        let newer = self.stages(&mut draft, start, earlier)?;
        if !draft.is_held {
            resume::forget(self.folder);
        }
        let is_free = cx.llvm.is_none() && self.commits.is_none() && draft.is_reduced();
        let newer = newer.filter(|_| is_free && check_interrupt().is_ok());
        let again = newer.map(|it| self.on_newest(&it, &draft, (start, origin))).transpose();
        // After a signal the first report stands.
        let again = again.or_else(|it| check_interrupt().map_or(Ok(None), |()| Err(it)))?;
        Ok(Ok(again.flatten().unwrap_or_else(|| draft.into_report())))
    }

    /// Gives a newer LLVM that fails on the original alike, if the reproducer passes on it.
    fn stages(
        &self,
        draft: &mut Draft,
        start: Start,
        earlier: Option<Earlier>,
    ) -> Result<Option<Toolchain>> {
        let settings = Settings {
            deadline: self.capture.cx.max_time.map(|time| Instant::now() + time),
            drops_other_failures: true,
            ..Settings::default()
        };
        let versions = self.reproducer_stages(draft, start, earlier, &settings)?;
        if draft.report().files.iter().any(|it| it.starts_with("test."))
            && check_interrupt().is_ok()
        {
            let (whole, good) = (&**start.original, Vec::from_iter(&versions.passing));
            draft.cx.stage(Milestone::Test.activity());
            // Without these, the plain test stands.
            match lit::finish(draft, whole, &good, (self.capture, &settings)) {
                Err(trouble) if check_interrupt().is_ok() && !trouble.is_of_request() => {
                    return Err(trouble);
                }
                _ => draft.publish()?,
            }
        }
        if let Some((commits, bin)) = self.commits.filter(|_| draft.report().confirmed) {
            draft.stage(Milestone::Commit, |draft| {
                commit::search(draft, commits, bin, self.capture)
            })?;
        }
        Ok(versions.still_failing)
    }

    /// From the culprit to the versions.
    fn reproducer_stages(
        &self,
        draft: &mut Draft,
        Start { original, is_part, source }: Start,
        earlier: Option<Earlier>,
        settings: &Settings,
    ) -> Result<Versions> {
        let (cx, whole) = (self.capture.cx, draft.bug().clone());
        let is_source = draft.case.format().is_source();
        draft.stage(Milestone::Isolate, |draft| {
            // No pass has run yet.
            if is_source && original.subject().failure.pass.is_none() {
                return draft.adopt(draft.bug().under_plain_command()?);
            }
            cx.note("looking for the pass at fault");
            if is_part {
                draft.blame(isolate_quietly(&**original, cx)?);
            }
            let isolated = isolate(draft, cx);
            // A flag that helps opt or llc may mean something else to the compiler that the user runs.
            if let Some((source, flag)) = source.zip(draft.workaround()) {
                draft.set_origin_workaround(source.workaround(&flag)?);
            }
            isolated
        })?;
        let commands =
            |draft: &Draft| Vec::from_iter(draft.bug().compilers().iter().map(|it| words(&it.0)));
        if let Some(earlier) = earlier {
            check_interrupt()?;
            draft.adopt(Some(earlier.bug(draft, &whole)?))?;
            draft.is_held = false;
            cx.note("going on from the earlier report's module");
        }
        draft.stage(Milestone::Reduce, |draft| reduce(draft, settings, cx))?;

        let reduced_under = commands(draft);
        // What was slow or hard to follow in a large module is often plain in a small one.
        if draft.lacks_short_command() {
            draft.stage(Milestone::Isolate, |draft| isolate(draft, cx))?;
        }
        draft.stage(Milestone::Flags, |draft| {
            draft.adopt(shorten(draft.bug())?)?;
            draft.adopt(pin_target(&**draft.bug(), draft.text())?)
        })?;
        if settings.deadline.is_none_or(|it| Instant::now() < it)
            && commands(draft) != reduced_under
            // A source should go on failing under the user's own flags.
            && !is_source
        {
            draft.stage(Milestone::Reduce, |draft| reduce(draft, settings, cx))?;
        }
        draft.stage(Milestone::Confirm, confirm::confirm)?;
        // A counter counts through the whole compile, so each smaller module has another index.
        if draft.shows_culprits_work() {
            draft.stage(Milestone::Transform, |draft| {
                isolate_quietly(&**draft.bug(), cx).map(|it| draft.show_work(it))
            })?;
        }
        draft.stage(Milestone::Test, lit::try_lit_test)?;
        let mut versions = Versions::default();
        draft.stage(Milestone::Versions, |it| {
            versions::survey(it, (original, source), &mut versions)
        })?;
        Ok(versions)
    }

    /// Writes what was seen, and the IR if there is any. A reproducer is missing for this `reason`.
    fn without_reproducer(
        &self,
        found: &Found,
        printed: Printed,
        module: Option<&[u8]>,
        finding: Option<Finding>,
        reason: &str,
    ) -> Result<Report> {
        let (scrubber, tests) = (&self.scrubber, 1 + finding.as_ref().map_or(0, |it| it.tests));
        let summary = Summary::new(&found.failure, "command", tests, self.started.elapsed());
        let summary =
            Summary { conclusion: Conclusion::Unproved, reason: Some(reason.into()), ..summary };
        let mut report = Report {
            shown: Shown { printed, ..Shown::default() },
            trigger: finding.and_then(|it| it.trigger).map(|it| it.scrubbed(scrubber)),
            notes: found.notes.iter().map(|note| scrubber.text(note)).collect(),
            missing: vec![Missing { stage: Milestone::Capture, reason: scrubber.text(reason) }],
            ..Report::new(summary, found.origin.as_ref(), scrubber)
        };
        let module = module.map(|it| scrubber.module(it, Lengths::Shortest));
        report.title =
            title(&report, &found.failure, module.as_deref().unwrap_or_default(), scrubber);
        self.folder.publish(
            &mut report,
            Vec::from_iter(module.map(|it| ("captured.ll".into(), it))),
            None,
        )?;
        Ok(report)
    }
}

/// Goes on with the culprit alone, if that still shows the bug.
fn isolate(draft: &mut Draft, cx: &Context) -> Result<()> {
    draft.adopt(draft.bug().under_plain_command()?)?;
    let Subject { case, failure, .. } = draft.bug().subject();
    if let Some(tool @ (Tool::Clang | Tool::Cc1 | Tool::Linker)) = case.test.tool() {
        let dumped = failure.pass.as_ref().map(|it| format!("; its stack dump names {it}"));
        bail!(
            "only {} itself shows this failure, not opt or llc{}",
            tool.name(),
            dumped.unwrap_or_default()
        );
    }
    let finding = isolate_quietly(&**draft.bug(), cx)?;
    let (narrowed, notes) = (draft.bug().narrowed(&finding), finding.notes.join(" "));
    finding.culprit_name().inspect(|pass| cx.note(format_args!("the culprit is {pass}")));
    if finding.flaky && !finding.failure.is_runaway() {
        draft.files.tries = confirm::TRIES_WHEN_FLAKY;
    }
    draft.blame(finding);
    draft.adopt(narrowed?)?;
    ensure!(draft.report().culprit.is_some(), "{notes}");
    Ok(())
}

fn reduce(draft: &mut Draft, settings: &Settings, cx: &Context) -> Result<()> {
    draft.adopt(pin_target(&**draft.bug(), draft.text())?)?;
    // The report has the command, for a run that resumes.
    draft.publish()?;
    cx.note("reducing");
    let (bug, folder) = (draft.bug().clone(), cx.temp_folder()?);
    let format = bug.subject().case.input.format;
    // What is not scrubbed yet stays out of the report's folder.
    let output = match draft.case.is_tested {
        true => resume::unfinished(draft.folder, format),
        false => folder.path().join("reduced").with_extension(format.extension()),
    };
    write_atomically(&output, &bug.subject().case.input.bytes)?;
    let reduction = reduce_to_file(&*bug, &output, settings, cx);
    // After a signal or an error, the file holds the best that was confirmed.
    draft.adopt_module(&read(&output)?)?;
    let Searched { outcome, tests, growth, .. } = reduction?.searched;
    draft.measured(tests, growth);
    check_interrupt()?;
    let is_late = settings.deadline.is_some_and(|deadline| Instant::now() >= deadline);
    let why = if is_late { "--max-time ran out" } else { "the search stopped early" };
    ensure!(outcome.is_minimal, "{why}, so the reproducer may shrink further");
    Ok(())
}
