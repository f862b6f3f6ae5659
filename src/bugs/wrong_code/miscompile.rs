//! Finds out whether a program is miscompiled, is at fault itself, or is neither.

use interestingness::{Failure, Run};
use ir::{Bytes, Module};

use super::build::{Build, Runner, Unbuilt};
use super::code::global;
use super::expected::Expected;
use super::reference::{MOST_STEPS, Reference, interpret, obstacle, undefined};
use super::replay::self_contained;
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
}

impl Miscompile {
    pub fn establish(build: Build, text: Bytes) -> Established<Self> {
        let module = Module::read(text.clone())?;
        let has_main = module.function(global("main")).is_some_and(|it| !it.blocks.is_empty());
        ensure!(has_main, "--wrong-code needs a whole program, and this module defines no @main");
        let run = interpret(&module, MOST_STEPS);
        check_interrupt()?;
        if let interpreter::Ending::Undefined(stop) = &run.ending {
            return Ok(Err(undefined(stop)));
        }
        let build = build.linking(&module)?;
        let (unoptimised, whole) = (build.unoptimised(), self_contained(&module).print());
        let expected = match Reference::of(&run) {
            Some(reference) => Expected::Proved(reference),
            None => established!(Expected::observe(&unoptimised, &whole, obstacle(&run.ending))),
        };
        let (actual, failure) = match expected.mismatch(&build, &text)? {
            Ok(Some(seen)) => seen,
            Ok(None) => {
                let (ending, bytes) =
                    (&expected.behaviour().ending, expected.behaviour().stdout.len());
                answer!(
                    DoesNotFail,
                    "the program does not fail: compiled, it does what it should ({ending}, and \
                     {bytes} bytes on stdout)"
                )
            }
            Err(unread @ Unbuilt::Unread(_)) => answer!(Unproved, "{unread}"),
            Err(unbuilt) => answer!(Refused, "cannot build the program: {unbuilt}"),
        };
        let control = match &expected {
            Expected::Proved(_) if build.runner == Runner::Interpreter => None,
            Expected::Proved(_) => Some(established!(expected.control(&unoptimised, &whole))),
            Expected::Observed { .. } => Some(unoptimised),
        };
        Ok(Ok(Self { build, control, module: text, expected, actual, failure }))
    }

    /// The same build on another program, if that is closed and is miscompiled too.
    pub fn with_text(&self, text: Bytes) -> Result<Option<Self>> {
        let module = Module::read(text)?;
        let reference = Reference::of(&interpret(&module, MOST_STEPS));
        reference.map_or(Ok(None), |reference| self.with_program(&module, reference))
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
        let is_sure = doubt.is_none_or(|it| matches!(it, Ok(None)));
        Ok(is_sure.then_some(Self { build, control, module: text, expected, actual, failure }))
    }
}
