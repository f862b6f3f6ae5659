//! Finds out whether a program is miscompiled, is at fault itself, or is neither.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use interestingness::{Behaviour, Ending, Failure, Oracle, Run, Toolchain};
use interpreter::Stop;
use ir::{Bytes, Module};

use super::behaviour::{Interpreted, Reference, interpret};
use super::build::{Build, Runner, Unbuilt};
use super::code::global;
use super::replay::{Replays, self_contained};
use crate::case::DoesNotFail;
use crate::cli::{Console, check_interrupt};

/// A longer run is recorded natively, and only a part of it is interpreted.
pub const MOST_STEPS: u64 = 200_000_000;
/// How many stretches of each function's calls are replayed: when only a replay can be reduced,
/// and when it would merely be a better start.
const NEEDED_ROUNDS: usize = 64;
const OPTIONAL_ROUNDS: usize = 3;
const RECORDING_TIME: Duration = Duration::from_secs(20);
/// What GNU ld, lld, clang and lli say.
const LINK_ERRORS: [&str; 5] = [
    "undefined reference to",
    "undefined symbol",
    "ld returned",
    "linker command failed",
    "Symbols not found",
];

/// The input is at fault: exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("the program has undefined behaviour, so no pass is to blame: {0}")]
pub struct UndefinedBehaviour(pub Stop);

/// A program that behaves otherwise than it should once `build` has compiled it.
#[derive(Clone)]
pub struct Miscompile<'a> {
    pub build: Build<'a>,
    /// An unoptimised build that behaves, if one does.
    pub control: Option<Build<'a>>,
    pub module: Bytes,
    pub expected: Expected,
    pub actual: Run,
    pub failure: Failure,
    /// It is one function of another program, with a replay of its calls.
    pub is_replay: bool,
}

#[derive(Clone)]
pub enum Expected {
    /// The interpreter ran the program to its end, so it is free of undefined behaviour.
    Proved(Reference),
    /// The interpreter stopped for this reason, and an unoptimised build is all that we have.
    Observed { behaviour: Behaviour, time: Duration, obstacle: String },
}

impl<'a> Miscompile<'a> {
    /// Fails with [`UndefinedBehaviour`] or [`DoesNotFail`] where those are the answer.
    pub fn establish(build: Build<'a>, text: Bytes) -> Result<Self> {
        let module = Module::read(text.clone())?;
        let has_main = module.function(global("main")).is_some_and(|it| !it.blocks.is_empty());
        ensure!(has_main, "--wrong-code needs a whole program, and this module defines no @main");
        let run = interpret(&module, MOST_STEPS);
        check_interrupt()?;
        if let interpreter::Ending::Undefined(stop) = run.ending {
            bail!(UndefinedBehaviour(stop));
        }
        let build = build.linking(&module)?;
        let (unoptimised, whole) = (build.unoptimised(), self_contained(&module).print());
        let expected = match Reference::of(&run) {
            Some(reference) => Expected::Proved(reference),
            None => observe(&unoptimised, &whole, obstacle(&run.ending))?,
        };
        let actual = expected.mismatch(&build, &text).context("cannot build the program")?;
        let Some((actual, failure)) = actual else {
            let Behaviour { ending, stdout } = expected.behaviour();
            let bytes = stdout.len();
            bail!(DoesNotFail(format!(
                "the program does not fail: compiled, it does what it should ({ending}, and {bytes} \
                 bytes on stdout)"
            )));
        };
        let control = match &expected {
            Expected::Proved(_) if build.runner == Runner::Interpreter => None,
            Expected::Proved(_) => Some(control(&expected, &unoptimised, &whole)?),
            Expected::Observed { .. } => Some(unoptimised),
        };
        Ok(Self { build, control, module: text, expected, actual, failure, is_replay: false })
    }

    /// The same build on another program, if that is closed and is miscompiled too.
    pub fn with_text(&self, text: Bytes) -> Result<Option<Self>> {
        let module = Module::read(text)?;
        let reference = Reference::of(&interpret(&module, MOST_STEPS));
        reference.map_or(Ok(None), |reference| self.with_program(&module, reference))
    }

    /// Without each flag that the bug does not need: another LLVM may not know it.
    pub fn with_fewest_flags(&self) -> Result<Self> {
        let (mut best, needed) =
            (self.clone(), ["O", "S", "passes", "filetype", "relocation-model", "mtriple"]);
        for (test, flags, _) in self.build.stages() {
            let (is_opt, mut kept) = (self.build.opt.as_ref() == Some(test), flags.clone());
            for flag in flags.arguments.iter().filter(|it| !needed.contains(&it.name())) {
                let (fewer, mut build) = (kept.without(&[flag.name()]), best.build.clone());
                let Some(test) = test.with_invocation(&fewer.on_candidate("output")) else {
                    continue;
                };
                *(if is_opt { &mut build.opt } else { &mut build.llc }) = Some(test);
                if let Some(shorter) =
                    (Self { build, ..best.clone() }).with_text(self.module.clone())?
                {
                    (best, kept) = (shorter, fewer);
                }
            }
        }
        Ok(best)
    }

    /// Like [`Self::with_text`], for a closed program that was seen to fail. After an interrupt
    /// nothing can be run, and then the last failure stands for its own.
    pub fn known_to_fail_on(&self, text: Bytes) -> Result<Self> {
        if check_interrupt().is_ok() {
            return self.with_text(text)?.context("the result misbehaves only some of the time");
        }
        let reference = Reference::of(&interpret(&Module::read(text.clone())?, MOST_STEPS));
        let expected = Expected::Proved(reference.context("the result does not run to its end")?);
        Ok(Self { module: text, expected, ..self.clone() })
    }

    fn with_program(&self, module: &Module, reference: Reference) -> Result<Option<Self>> {
        let (text, expected) = (Bytes::from(module.print()), Expected::Proved(reference));
        let libraries =
            Build { libraries: Vec::new(), ..self.build.clone() }.linking(module)?.libraries;
        let relinked =
            |build: &Build<'a>| Build { libraries: libraries.clone(), host: None, ..build.clone() };
        let (build, control) = (relinked(&self.build), self.control.as_ref().map(relinked));
        let tried = || -> Result<_> {
            let Some((actual, failure)) = expected.mismatch(&build, &text)? else {
                return Ok(None);
            };
            let doubt = control.as_ref().map(|it| expected.mismatch(it, &text)).transpose()?;
            Ok(doubt.flatten().is_none().then_some((actual, failure)))
        };
        let found = tried().or_else(|error| error.downcast::<Unbuilt>().map(|_| None))?;
        check_interrupt()?;
        Ok(found.map(|(actual, failure)| Self {
            build,
            control,
            module: text,
            expected,
            actual,
            failure,
            is_replay: self.is_replay,
        }))
    }

    /// A program that the interpreter can run and that is miscompiled too: one function with a
    /// replay of its calls if there is such a one, and otherwise the program itself.
    pub fn closed(&self, console: Console) -> Result<Self> {
        let module = self_contained(&Module::read(self.module.clone())?);
        let Expected::Observed { obstacle, .. } = &self.expected else {
            let is_large = module.definitions().count() > 1 && !self.is_replay;
            let replay =
                is_large.then(|| self.replay(&module, OPTIONAL_ROUNDS).ok()?.ok()).flatten();
            check_interrupt()?;
            return Ok(replay.unwrap_or_else(|| self.clone()));
        };
        console.note(format_args!(
            "recording a run, as the interpreter cannot finish one: {obstacle}"
        ));
        match self.replay(&module, NEEDED_ROUNDS)? {
            Ok(closed) => Ok(closed),
            Err(Some(it)) if it.is_arithmetic => bail!(UndefinedBehaviour(it.stop)),
            Err(suspicion) => bail!(Unproved(format!(
                "the optimised build differs ({}), but that may be the program's own fault: the \
                 interpreter cannot run it ({obstacle}), and no function of it is miscompiled when \
                 its calls are replayed.{} Try the source under sanitizers",
                self.failure.summary(),
                suspicion
                    .map_or(String::new(), |it| format!(" One replay ended thus: {}.", it.stop)),
            ))),
        }
    }

    fn replay(
        &self,
        module: &Module,
        rounds: usize,
    ) -> Result<Result<Self, Option<super::replay::Suspicion>>> {
        let Some(control) = self.control.as_ref().filter(|it| it.runner == Runner::Native) else {
            return Ok(Err(None));
        };
        let mut replays = Replays::record(control, module, RECORDING_TIME)?;
        let quick = Build { libraries: Vec::new(), host: None, ..self.build.in_process() };
        // If the optimiser's output for the whole program is right, only native runs can tell.
        let is_in_backend = match &self.expected {
            Expected::Proved(it) => {
                it.read(&self.build.optimise(&self.module)?) == Interpreted::Right
            }
            Expected::Observed { .. } => {
                let optimiser_alone = Build { opt: self.build.opt.clone(), ..control.clone() };
                self.build.opt.is_none()
                    || self.expected.mismatch(&optimiser_alone, &self.module)?.is_none()
            }
        };
        let test = |module: Module, reference: Reference| {
            check_interrupt()?;
            let is_right = |it: Vec<u8>| match is_in_backend {
                true => matches!(reference.mismatch(&quick, &it, 1, 1), Ok(None)),
                false => reference.read(&it) == Interpreted::Right,
            };
            match quick.optimise(&module.print()).is_ok_and(is_right) {
                true => Ok(None),
                false => self.with_program(&module, reference),
            }
        };
        for _ in 0..rounds {
            match replays.round(test)? {
                Some(found) => return Ok(Ok(Self { is_replay: true, ..found })),
                None if replays.is_exhausted() => break,
                None => {}
            }
        }
        Ok(Err(replays.undefined))
    }
}

/// Two builds differ, and we cannot tell whose fault that is.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unproved(String);

impl Expected {
    pub fn behaviour(&self) -> &Behaviour {
        match self {
            Self::Proved(reference) => &reference.behaviour,
            Self::Observed { behaviour, .. } => behaviour,
        }
    }

    /// After this, the compiled program is taken never to end.
    pub fn time_limit(&self, runner: &Runner) -> Duration {
        match self {
            Self::Proved(reference) => reference.time_limit(runner) * 5,
            Self::Observed { time, .. } => (*time * 10).max(Duration::from_secs(2)),
        }
    }

    /// How `module` misbehaves once `build` has compiled it, if it does.
    pub fn mismatch(&self, build: &Build, module: &[u8]) -> Result<Option<(Run, Failure)>> {
        let run = match self {
            Self::Proved(reference) => reference.mismatch(build, &build.optimise(module)?, 2, 5)?,
            Self::Observed { .. } => {
                Some(build.run(&build.build(module)?, self.time_limit(&build.runner))?)
            }
        };
        let oracle = Oracle::Behaviour(self.behaviour().clone());
        Ok(run.and_then(|run| oracle.failure_in(&run).map(|failure| (run, failure))))
    }
}

/// Why a run of an unoptimised build cannot be what others are compared with, if it cannot.
pub fn flaw_of_reference(run: &Run) -> Option<String> {
    Some(match run.ending {
        Ending::TimedOut => "outlasts --timeout".into(),
        Ending::OutOfMemory => "exceeds --memory-limit".into(),
        Ending::Signal(signal) => format!("dies of signal {signal}"),
        Ending::Exit(status @ 129..=159) => format!("dies of signal {}", status - 128),
        Ending::Exit(126 | 127) if !run.stderr.is_empty() => "cannot start".into(),
        Ending::Exit(1..) if LINK_ERRORS.iter().any(|it| run.printed().contains(it)) => {
            "does not link".into()
        }
        _ if run.truncated => "prints more than can be compared".into(),
        _ => return None,
    })
}

fn obstacle(ending: &interpreter::Ending) -> String {
    match ending {
        interpreter::Ending::Unsupported(stop) => format!("it does not know {:.100}", stop.what),
        other => format!("{:.400}", other.to_string()),
    }
}

fn observe(unoptimised: &Build, module: &[u8], obstacle: String) -> Result<Expected> {
    let context = || format!("the interpreter cannot run the program ({obstacle})");
    ensure!(
        unoptimised.runner != Runner::Interpreter,
        "{}, and nor can this machine; try --run",
        context()
    );
    let no_reference =
        || format!("{}, and the unoptimised build is no reference either", context());
    let program = unoptimised.build(module).with_context(no_reference)?;
    let run = || unoptimised.run(&program, unoptimised.timeout);
    let (first, second) = (run()?, run()?);
    if let Some(flaw) = flaw_of_reference(&first) {
        bail!("{}: it {flaw}", no_reference());
    }
    let behaviour = Behaviour::of(&first);
    ensure!(behaviour == Behaviour::of(&second), "{}: two runs of it differ", no_reference());
    Ok(Expected::Observed { behaviour, time: first.cpu.max(first.wall / 4), obstacle })
}

/// An unoptimised build that agrees with the interpreter. If none does, the interpreter may be wrong.
fn control<'a>(expected: &Expected, unoptimised: &Build<'a>, module: &[u8]) -> Result<Build<'a>> {
    let own =
        expected.mismatch(unoptimised, module).context("cannot build the program unoptimised")?;
    let Some((_, failure)) = own else { return Ok(unoptimised.clone()) };
    let mut others = Toolchain::installed().into_iter().filter_map(|it| unoptimised.on(&it));
    others.find(|it| matches!(expected.mismatch(it, module), Ok(None))).with_context(|| {
        format!(
            "the interpreter and the unoptimised build disagree ({}), and no other installed LLVM \
             sides with the interpreter, so there is no reference",
            failure.message.unwrap_or_default()
        )
    })
}
