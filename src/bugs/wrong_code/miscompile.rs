//! Finds out whether a program is miscompiled, is at fault itself, or is neither.

use interestingness::{Behaviour, Ending, Failure, Run};
use interpreter::Outcome;
use ir::{Bytes, Module};

use super::build::{Build, Runner, Unbuilt};
use super::code::global;
use super::expected::Expected;
use super::reference::{MOST_STEPS, Reference, interpret, obstacle, plain, undefined};
use super::replay::self_contained;
use super::untried::untried;
use crate::case::Established;
use crate::trouble::{Explain, Result, check_interrupt};

/// A program that behaves otherwise than it should once `build` has compiled it.
#[derive(Clone)]
pub struct Miscompile {
    pub build: Build,
    /// An unoptimised build that behaves, if one does.
    pub control: Option<Build>,
    pub module: Bytes,
    pub expected: Expected,
    pub actual: Run,
    pub failure: Failure,
    /// The interpreter runs it to its end, and checks all that it relies on.
    pub is_proved: bool,
}

pub fn has_main(module: &Module) -> bool {
    module.function(global("main")).is_some_and(|it| !it.blocks.is_empty())
}

impl Miscompile {
    pub fn establish(build: Build, text: Bytes) -> Established<Self> {
        let text = build.with_layout(text)?;
        let module = Module::read(text.clone())?;
        ensure!(has_main(&module), "--run needs a whole program, and this module defines no @main");
        let run = interpret(&module, MOST_STEPS);
        check_interrupt()?;
        if let interpreter::Ending::Undefined(stop) = &run.ending {
            return Ok(Err(undefined(stop)));
        }
        let build = build.linking(&module)?;
        let (unoptimised, whole) = (build.unoptimised(), self_contained(&module).print());
        let expected = match Reference::of(&run) {
            Some(reference) => Expected::Proved(reference),
            None => established!(Expected::observe(&unoptimised, &whole, obstacle(&run))),
        };
        let (mut build, mut seen) = (build.clone(), expected.mismatch(&build, &text)?);
        // Poison and undefined behaviour in opt's output often do no harm on this machine.
        let is_unseen = matches!((&seen, &expected), (Ok(None), Expected::Proved(_)));
        if is_unseen
            && build.opt.is_some()
            && build.host.is_none()
            && build.runner == Runner::Native
        {
            let interpreted = Build { llc: None, runner: Runner::Interpreter, ..build.clone() };
            if let Ok(Some(found)) = expected.mismatch(&interpreted, &text)?
                && found.0.ending != Ending::TimedOut
            {
                (build, seen) = (interpreted, Ok(Some(found)));
            }
        }
        let (actual, failure) = match seen {
            Ok(Some(seen)) => seen,
            Ok(None) => {
                let Behaviour { ending, stdout } = expected.behaviour();
                let behaves = format!(
                    "compiled and run with no arguments, it does what it should ({ending}, and {} \
                     bytes on stdout)",
                    stdout.len()
                );
                match untried(&build, &module, &expected)? {
                    Ok(Some(doubt)) => answer!(Unproved, "{behaves}, but {doubt}"),
                    Err(unbuilt @ Unbuilt::Confined) => return Ok(Err(unbuilt.answer("it"))),
                    // A program may well link only once it is optimised.
                    _ => answer!(DoesNotFail, "the program does not fail: {behaves}"),
                }
            }
            Err(unbuilt) => return Ok(Err(unbuilt.answer("the program"))),
        };

        let is_seen = |it: &Outcome| {
            Ending::Exit(it.status.into()) == actual.ending && it.output == actual.stdout
        };
        if run.allowed.iter().any(is_seen) {
            answer!(
                Allowed,
                "the program does not fail: LLVM is allowed to choose among its results, as it is {}",
                run.ending
            );
        }
        if let Some(flags) = expected.needed_flags(&build, &text)? {
            answer!(Unproved, "the optimised build differs ({}), but {flags}", failure.summary());
        }
        let control = match &expected {
            Expected::Proved(_) if build.runner == Runner::Interpreter => None,
            Expected::Proved(_) => Some(established!(expected.control(&unoptimised, &whole))),
            Expected::Observed { .. } => Some(unoptimised),
        };
        let is_proved = Reference::proved(&module, &run).is_some();
        Ok(Ok(Self { build, control, module: text, expected, actual, failure, is_proved }))
    }

    /// The same build on another program, less its unproved promises, if that is miscompiled too.
    pub fn with_module(&self, module: &Module) -> Result<Option<Self>> {
        let Some((text, reference)) = plain(module) else { return Ok(None) };
        Ok(self
            .with_program(&Module::read(text)?, reference)?
            .map(|it| Self { is_proved: true, ..it }))
    }

    /// For a closed program that was seen to fail. The last failure stands for its own.
    pub fn assumed_on(&self, text: Bytes) -> Result<Self> {
        let reference = Reference::of(&interpret(&Module::read(text.clone())?, MOST_STEPS));
        let expected = Expected::Proved(reference.context("the result does not run to its end")?);
        Ok(Self { module: text, expected, ..self.clone() })
    }

    pub fn with_program(&self, module: &Module, reference: Reference) -> Result<Option<Self>> {
        let (text, expected) = (Bytes::from(module.print()), Expected::Proved(reference));
        let libraries =
            Build { libraries: Vec::new(), ..self.build.clone() }.linking(module)?.libraries;
        let relinked =
            |build: &Build| Build { libraries: libraries.clone(), host: None, ..build.clone() };
        let (build, control) = (relinked(&self.build), self.control.as_ref().map(relinked));
        let Ok(Some((actual, failure))) = expected.mismatch(&build, &text)? else {
            return Ok(None);
        };
        let doubt = control.as_ref().map(|it| expected.mismatch(it, &text)).transpose()?;
        let is_sure = doubt.is_none_or(|it| matches!(it, Ok(None)))
            && expected.needed_flags(&build, &text)?.is_none();
        let is_proved = false;
        Ok(is_sure.then_some(Self {
            build,
            control,
            module: text,
            expected,
            actual,
            failure,
            is_proved,
        }))
    }
}
