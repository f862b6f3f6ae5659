//! From a bug to a finished report. Each stage may fail alone, and the folder is rewritten after each.

mod commit;
mod confirm;
mod draft;
mod lit;
mod privacy;
mod resume;
mod scrubbed_case;
mod spelling;
mod versions;

use std::path::Path;
use std::time::Instant;

use interestingness::{Kind, Strictness, Test, Tool, Toolchain, Verdict};

use super::commits::Commits;
use super::isolate::isolate_quietly;
use super::reduce::{Settings, reduce_to_file};
use super::shorten::{pin_target, shorten, words};
use crate::case::{
    AnyBug, Capture, Case, Context, Established, Finding, Found, NoBug, Searched, Source, Subject,
    Unreproduced,
};
use crate::files::{read, write_atomically};
use crate::report::{
    Conclusion, Folder, Lengths, Milestone, Missing, Printed, Report, Scrubber, Shown, Summary,
    title,
};
use crate::trouble::{Result, check_interrupt};
use draft::Draft;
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
        let mut draft = Draft::new(&self, found, &original, &bug)?;
        let earlier = resume::earlier(self.folder, bug.subject().case.input.format, self.resumes)?;
        let start =
            Start { original: &original, is_part: proved.is_some(), source: source.as_ref() };
        let done = draft.publish().and_then(|()| self.all_stages(&mut draft, start, earlier));
        if done.is_ok() && (!self.resumes || check_interrupt().is_ok()) {
            resume::forget(self.folder);
        }
        done.map(|()| Ok(draft.into_report()))
    }

    fn all_stages(&self, draft: &mut Draft, start: Start, earlier: Option<Vec<u8>>) -> Result<()> {
        let cx = self.capture.cx;
        let settings = Settings {
            deadline: cx.max_time.map(|time| Instant::now() + time),
            ..Settings::default()
        };
        let mut versions = self.reproducer_stages(draft, start, earlier, &settings)?;
        // A variant that is fixed already would get a live bug closed.
        let is_free = cx.llvm.is_none() && self.commits.is_none() && check_interrupt().is_ok();
        let newer = versions.still_failing.as_ref().filter(|_| is_free);
        let newer = newer.map(|it| self.on_newer(it, start)).transpose()?.flatten();
        if let Some(original) = &newer {
            draft.move_to(original)?;
            let start = Start { original, is_part: false, source: start.source };
            versions = self.reproducer_stages(draft, start, None, &settings)?;
        }
        if draft.report().files.iter().any(|it| it.starts_with("test.")) {
            let (whole, good) =
                (newer.as_ref().unwrap_or(start.original), Vec::from_iter(&versions.passing));
            draft.stage(Milestone::Test, |it| {
                lit::finish(it, &**whole, &good, (self.capture, &settings))
            })?;
        }
        if let Some((commits, bin)) = self.commits.filter(|_| draft.report().confirmed) {
            draft.stage(Milestone::Commit, |draft| {
                commit::search(draft, commits, bin, self.capture)
            })?;
        }
        Ok(())
    }

    /// The original bug on `llvm`. Only a message or a place tells that it is the same there.
    fn on_newer(&self, llvm: &Toolchain, start: Start) -> Result<Option<AnyBug>> {
        let Subject { case, failure, oracle, .. } = start.original.subject();
        if ![Kind::Crash, Kind::BrokenIr, Kind::Error].contains(&failure.kind) {
            return Ok(None);
        }
        self.capture.cx.note(format_args!(
            "{llvm} fails too, but not on this reproducer; starting again with it"
        ));
        let is_alike = |it: &AnyBug| {
            oracle.judge(&it.subject().first.run, Strictness::AcrossBuilds) == Verdict::Shows
        };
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

    /// From the culprit to the versions. `earlier` is a module to go on from.
    fn reproducer_stages(
        &self,
        draft: &mut Draft,
        Start { original, is_part, source }: Start,
        earlier: Option<Vec<u8>>,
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
        draft.stage(Milestone::Reduce, |draft| {
            if let Some(text) = &earlier {
                draft.adopt(resume::shown_on(text, [draft.bug(), &whole], &self.scrubber, cx)?)?;
            }
            reduce(draft, settings, cx)
        })?;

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
    ensure!(outcome.is_minimal, "{why}, so the IR may shrink further");
    Ok(())
}
