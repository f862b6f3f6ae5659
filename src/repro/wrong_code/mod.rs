//! `repro --wrong-code`: from a program that misbehaves to a report.

mod dossier;
mod publish;

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use interestingness::{Behaviour, Command, Invocation, Test, triple_of};
use ir::Module;

use super::specimen::Bench;
use super::{Session, is_compiler};
use crate::bugs::wrong_code::{Build, Miscompile, Runner, UndefinedBehaviour, runner_for};
use crate::case::{DoesNotFail, Input};
use crate::frontends::Capture;
use crate::report::{Folder, Milestone, Origin, Phase, Report};
use crate::steps::reduce::Settings;
use dossier::{Dossier, SourceFile};

impl Session<'_> {
    pub(super) fn wrong_code(
        &self,
        path: Option<&Path>,
        folder: Folder,
        started: Instant,
    ) -> Result<Report> {
        let (args, compiler) = (self.args, self.invocation());
        if let Some(path) = path.filter(|_| !is_compiler(&compiler)) {
            let input = Input::read(path)?;
            let (_, whole) =
                args.wrong_code.establish(self.pool, &input, &args.failure, self.console)?;
            return self.report_miscompile(&whole, None, Vec::new(), (&folder, started));
        }
        ensure!(
            is_compiler(&compiler),
            "--wrong-code needs IR with a @main, or a clang or rustc command"
        );
        let compiler = match path {
            Some(path) => Invocation::parse(&Command::new(
                compiler.with_candidate_for(path).command().argv_for(path),
            )),
            None => compiler,
        };
        let (capture, mut sources) = (self.capture()?, Vec::new());
        let found = self.miscompile_of(&capture, &compiler, false, &mut sources);
        let report = found.and_then(|(whole, origin)| {
            self.report_miscompile(&whole, Some((origin, &sources)), Vec::new(), (&folder, started))
        });
        report.map_err(|error| {
            // Debug info may change the code, so it is asked for only when a line is needed.
            let lacks_line = error.downcast_ref().is_some_and(|UndefinedBehaviour(stop)| {
                stop.at.as_ref().is_some_and(|at| at.source.is_none())
            });
            let again = lacks_line.then(|| {
                let (whole, _) = self.miscompile_of(&capture, &compiler, true, &mut Vec::new())?;
                whole.closed(self.console).map(drop)
            });
            again.and_then(Result::err).filter(|it| it.is::<UndefinedBehaviour>()).unwrap_or(error)
        })
    }

    fn miscompile_of(
        &self,
        capture: &Capture,
        compiler: &Invocation,
        has_lines: bool,
        sources: &mut Vec<SourceFile>,
    ) -> Result<(Miscompile<'_>, Origin)> {
        self.console.note("compiling");
        let program = capture.program(compiler, has_lines)?;
        let (toolchain, module) = (&program.toolchain, &program.module);
        let (runner, mut behaves) = (runner_for(&self.args.wrong_code, triple_of(module)), None);
        for opt in &program.opts {
            let opt = Test::on_toolchain(&opt.on_candidate("output"), toolchain);
            let opt =
                opt.with_context(|| format!("{toolchain} has no opt to stand for the compiler"))?;
            let mut build = Build::new(self.pool, &opt, toolchain.clone(), runner.clone())?
                .with_llc(&program.llc)?;
            build.libraries.clone_from(&program.libraries);
            let whole = match Miscompile::establish(build.clone(), module.clone()) {
                Err(error) if error.is::<DoesNotFail>() => {
                    behaves = Some((error, build));
                    continue;
                }
                // The exact pipeline may hold passes that only clang knows.
                Err(_) if behaves.is_some() => break,
                whole => whole?,
            };
            self.console.note(whole.failure.summary());
            *sources = program.sources;
            let (command, failure) = (compiler.lossy_words(), whole.failure.summary());
            let (compiler, phase) = (program.compiler, Phase::Optimiser);
            return Ok((
                whole,
                Origin { compiler, command, source: None, target: None, phase, failure },
            ));
        }
        let (error, build) = behaves.context("the compile has no pipeline")?;
        if runner == Runner::Native {
            let build = build.linking(&Module::read(module.clone())?)?;
            let right = Behaviour::of(&build.run(&build.build(module)?, build.timeout)?);
            ensure!(
                capture.own_behaviour(compiler)? == right,
                "the program misbehaves when `{}` builds it, but not when opt and llc do; try \
                 `bisect-pass --run` with the compiler's own IR",
                compiler.plain_name()
            );
        }
        Err(error)
    }

    pub(super) fn report_miscompile(
        &self,
        whole: &Miscompile,
        origin: Option<(Origin, &[SourceFile])>,
        notes: Vec<String>,
        (folder, started): (&Folder, Instant),
    ) -> Result<Report> {
        let Self { pool, memory_limit, console, .. } = *self;
        if whole.build.runner == Runner::Interpreter {
            bail!("run.sh has to run the program, and this machine cannot; say how with --run");
        }
        let mut scrubber = self.scrubber(self.args.inputs.first().map(AsRef::as_ref));
        scrubber.learn(&whole.module);
        let stages =
            [Milestone::Isolate, Milestone::Reduce, Milestone::Versions, Milestone::Confirm];
        let (origin, sources) = origin.unzip();
        let mut dossier = Dossier {
            bench: Bench { pool, request: self.request.clone(), scrubber, memory_limit, console },
            folder,
            started,
            origin,
            whole,
            program: whole.closed(console)?,
            first: None,
            last: None,
            versions: Vec::new(),
            notes,
            missing: stages.map(|it| (it, super::publish::STOPPED.into())).into(),
        };
        let mut settings = Settings::new(self.args.common.jobs());
        dossier.stage(Milestone::Isolate, |it| {
            it.isolate(settings.jobs, sources.unwrap_or_default())
        })?;
        settings.deadline = self.args.max_time.map(|time| Instant::now() + time);
        dossier.stage(Milestone::Reduce, |it| it.shrink(&settings))?;
        dossier.stage(Milestone::Confirm, Dossier::confirm)?;
        dossier.stage(Milestone::Versions, Dossier::survey)?;
        dossier.publish()
    }
}
