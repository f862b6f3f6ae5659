//! `repro --wrong-code --program`: from a build whose program misbehaves to a report.
//!
//! `observe` learns the compiles (`unit`) and the `link`, with which the `relinker` builds the
//! program in other ways. `objects` finds the guilty files, `suspect` the functions in one, and
//! `innocence` tries to blame the program. The rest is as for any other wrong code.

mod functions;
mod innocence;
mod link;
mod objects;
mod observe;
mod relinker;
mod suspect;
mod unit;

use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use interestingness::{Command, Invocation, PLACEHOLDER, Test, Tool, demangle};

use self::objects::BadObjects;
use self::relinker::Relinker;
use self::suspect::Suspect;
use super::Session;
use super::publish::write;
use crate::bugs::wrong_code::{SanitizerReport, Unbuilt, UndefinedBehaviour};
use crate::cli::{Summary, check_interrupt};
use crate::frontends::{Capture, Translation};
use crate::report::{Folder, Lengths, Milestone, Missing, Origin, Pass, Phase, Report, title};
use crate::steps::isolate::{self, Finding, isolate_miscompile};

/// What is known of one guilty unit.
struct SuspectFile<'a> {
    session: &'a Session<'a>,
    bad: &'a BadObjects<'a>,
    unit: usize,
    origin: Origin,
    notes: Vec<String>,
    finding: Option<Finding>,
    /// The unit's IR, or the part of it that is at fault.
    module: Vec<u8>,
}

impl Session<'_> {
    pub(super) fn program(
        &self,
        program: &Path,
        folder: Folder,
        started: Instant,
    ) -> Result<Report> {
        let Self { args, pool, console, .. } = *self;
        let capture = self.capture()?;
        let test = args.wrong_code.run.as_deref().unwrap_or(PLACEHOLDER);
        ensure!(
            test.contains(PLACEHOLDER),
            "--run must call the program as {{}}, as in '{{}} --selftest'"
        );
        let command = Command::new(&args.failure.command);
        let built = observe::build(&capture, &command, program)?;
        let relinker = Relinker {
            pool,
            built,
            jobs: capture.jobs,
            program,
            test,
            one_at_a_time: Mutex::default(),
        };
        let timeout = self.request.timeout.unwrap_or(Test::COMPILER_TIMEOUT);
        let bad = BadObjects::establish(
            &relinker,
            &Invocation::parse(&command).plain_name(),
            timeout,
            console,
        )?;

        let names: Vec<_> = bad.units.iter().map(|it| relinker.built.units[*it].name()).collect();
        console.note(format_args!("it takes optimising {}", names.join(" and ")));
        let mut notes = innocence::lenient_flags(&bad)?;
        notes.iter().for_each(|note| console.warn(note));
        notes.extend((names.len() > 1).then(|| {
            format!(
                "The program misbehaves only when all of these are optimised: {}.",
                names.join(", ")
            )
        }));
        let mut first = None;
        for &unit in &bad.units {
            let compile = &relinker.built.units[unit].compile;
            let program = capture.program(compile, false)?;
            let mut file = SuspectFile::new(self, &bad, unit, &program, notes.clone());
            match file.follow(&capture, &program, &folder, started) {
                Ok(report) => return Ok(report),
                Err(error) if error.is::<UndefinedBehaviour>() || error.is::<SanitizerReport>() => {
                    return Err(error);
                }
                Err(error) => first = first.or(Some((file, format!("{error:#}")))),
            }
            if check_interrupt().is_err() {
                break;
            }
        }
        let Some((file, reason)) = first else { bail!("no file is to blame") };
        file.publish(&reason, &folder, started)
    }
}

impl<'a> SuspectFile<'a> {
    fn new(
        session: &'a Session<'a>,
        bad: &'a BadObjects<'a>,
        unit: usize,
        program: &Translation,
        notes: Vec<String>,
    ) -> Self {
        let own = &bad.relinker.built.units[unit];
        let origin = Origin {
            compiler: program.compiler.clone(),
            command: own.typed.clone(),
            source: Some(own.name()),
            target: None,
            phase: Phase::Optimiser,
            failure: bad.failure.summary(),
        };
        Self { session, bad, unit, origin, notes, finding: None, module: program.module.to_vec() }
    }

    fn follow(
        &mut self,
        capture: &Capture,
        program: &Translation,
        folder: &Folder,
        started: Instant,
    ) -> Result<Report> {
        let (session, console) = (self.session, self.session.console);
        console.note(format_args!(
            "bisecting the functions of {}",
            self.origin.source.as_deref().unwrap_or_default()
        ));
        let suspect = Suspect::isolate(self.bad, self.unit, program);
        check_interrupt()?;
        if let Some(suspect) = suspect.as_ref().ok().filter(|it| !it.functions.is_empty()) {
            console.note(format_args!("it takes optimising {}", suspect.function_list()));
            self.notes.push(format!(
                "Of that file, only this has to be optimised: {}.",
                suspect.function_list()
            ));
        }
        self.sanitize(program, suspect.as_ref().ok())?;
        let suspect = suspect?;
        let whole = suspect.miscompile();
        self.module = whole.module.to_vec();

        console.note("looking for the pass at fault");
        let (output, detail) =
            (&session.pool.temp_dir().join("in-program.ll"), |text: &str| console.detail(text));
        let request = isolate::Request {
            output,
            jobs: capture.jobs,
            list: false,
            progress: &detail,
            detail: &|_| {},
        };
        let finding = isolate_miscompile(&whole, Path::new(""), &request)?;
        self.origin.phase =
            if finding.half == Some(Tool::Llc) { Phase::Backend } else { Phase::Optimiser };
        let blamed = finding.culprit.as_ref().map(|it| it.pass.clone());
        self.finding = Some(finding);
        blamed.iter().for_each(|pass| {
            console.note(format_args!("the program first misbehaves after {pass}"))
        });
        self.publish(super::publish::STOPPED, folder, started)?;

        let closed = match whole.closed(console) {
            Err(error) if error.is::<UndefinedBehaviour>() => {
                self.publish(&error.to_string(), folder, started)?;
                return Err(self.with_line(capture).unwrap_or(error));
            }
            closed => closed?,
        };
        let mut notes = self.notes.clone();
        notes
            .extend(blamed.map(|pass| format!("The whole program first misbehaves after {pass}.")));
        session.report_miscompile(
            &closed,
            Some((self.origin.clone(), &[])),
            notes,
            (folder, started),
        )
    }

    /// Fails if the program is at fault. What they find in a function that need not be optimised
    /// is only noted.
    fn sanitize(&mut self, program: &Translation, suspect: Option<&Suspect>) -> Result<()> {
        if self.bad.relinker.built.units[self.unit].is_rust() {
            return Ok(());
        }
        self.session.console.note("running it under the sanitizers");
        let reports = match innocence::sanitize(self.bad, &program.toolchain) {
            Err(error) if error.is::<Unbuilt>() => {
                self.session.console.warn(format_args!("cannot use the sanitizers: {error}"));
                self.notes.push("The program could not be built with the sanitizers.".into());
                return Ok(());
            }
            reports => reports?,
        };
        let is_cleared = |function: &String| {
            suspect.is_some_and(|it| {
                it.cleared.iter().any(|own| own == function || demangle(own) == *function)
            })
        };
        let is_cause = |it: &&SanitizerReport| {
            it.is_of_memory || !it.function.as_ref().is_some_and(is_cleared)
        };
        if let Some(cause) = reports.iter().find(is_cause) {
            bail!(cause.clone());
        }
        self.notes.push(match reports.first() {
            Some(other) => {
                format!("The sanitizers object only to code that need not be optimised: {other}.")
            }
            None => "The address and undefined-behaviour sanitizers find nothing.".into(),
        });
        Ok(())
    }

    /// The interpreter's finding again, on IR that has source lines. Debug info may change the
    /// code, so it is asked for only now.
    fn with_line(&self, capture: &Capture) -> Option<anyhow::Error> {
        let program =
            capture.program(&self.bad.relinker.built.units[self.unit].compile, true).ok()?;
        let suspect = Suspect::isolate(self.bad, self.unit, &program).ok()?;
        let error = suspect.miscompile().closed(self.session.console).err();
        error.filter(|it| it.is::<UndefinedBehaviour>())
    }

    /// Writes a report with no reproducer, which is missing for this `reason`.
    fn publish(&self, reason: &str, folder: &Folder, started: Instant) -> Result<Report> {
        let (mut scrubber, failure) = (self.session.scrubber(None), &self.bad.failure);
        scrubber.learn(&self.module);
        let finding = self.finding.as_ref();
        let pass = |pass: Option<&isolate::Pass>| pass.map(|it| Pass::new(it, &scrubber));
        let culprit = pass(finding.and_then(|it| it.culprit.as_ref()));
        let unblamed = finding.map_or(reason.to_owned(), |it| it.notes.join(" "));
        let missing = [(Milestone::Isolate, &*unblamed), (Milestone::Capture, reason)]
            .into_iter()
            .skip(culprit.iter().count());
        let tests = finding.map_or(0, |it| it.tests);
        let missing = missing
            .map(|(stage, reason)| Missing { stage, reason: scrubber.text(reason) })
            .collect();
        let mut report = Report {
            culprit,
            trigger: pass(finding.and_then(|it| it.trigger.as_ref())),
            notes: self.notes.iter().map(|note| scrubber.text(note)).collect(),
            missing,
            ..Report::new(
                Summary::new(failure, "program", tests, started.elapsed()),
                Some(&self.origin),
                &scrubber,
            )
        };
        let module = scrubber.module(&self.module, Lengths::Kept);
        report.title = title(&report, failure, &module, &scrubber);
        write(folder, report, vec![("captured.ll".into(), module)], None)
    }
}
