//! Rules out that a program is at fault itself, before LLVM is blamed.

use std::time::Duration;

use ir::Module;

use super::build::{Build, Runner};
use super::expected::Expected;
use super::miscompile::Miscompile;
use super::reference::{Interpreted, Reference, undefined};
use super::replay::{Replays, Suspicion, self_contained};
use crate::case::Established;
use crate::trouble::Result;

/// How many stretches of each function's calls are replayed: when only a replay can be reduced,
/// and when it would merely be a better start.
const NEEDED_ROUNDS: usize = 64;
const OPTIONAL_ROUNDS: usize = 3;
const RECORDING_TIME: Duration = Duration::from_secs(20);

impl Miscompile {
    /// A program that the interpreter can run and that is miscompiled too: one function with a
    /// replay of its calls. `None` if there is no such function, and this program will do.
    pub fn proved(&self) -> Established<Option<Self>> {
        let module = self_contained(&Module::read(self.module.clone())?);
        let Expected::Observed { obstacle, .. } = &self.expected else {
            let is_large = module.definitions().count() > 1;
            return Ok(Ok(if is_large {
                self.replay(&module, OPTIONAL_ROUNDS)?.ok()
            } else {
                None
            }));
        };
        self.build.cx.note(format_args!(
            "recording a run, as the interpreter cannot finish one: {obstacle}"
        ));
        let more = match self.replay(&module, NEEDED_ROUNDS)? {
            Ok(closed) => return Ok(Ok(Some(closed))),
            Err(NoReplay::Undefined(it)) if it.is_arithmetic => {
                return Ok(Err(undefined(&it.stop)));
            }
            Err(NoReplay::Undefined(it)) => format!(" One replay ended thus: {}.", it.stop),
            Err(NoReplay::Unrecorded(why)) => format!(" Its run cannot be recorded: {why}."),
            Err(NoReplay::AllRight) => String::new(),
        };
        answer!(
            Unproved,
            "the optimised build differs ({}), but that may be the program's own fault: the \
             interpreter cannot run it ({obstacle}), and no function of it is miscompiled when its \
             calls are replayed.{more} Try the source under sanitizers",
            self.failure.summary(),
        )
    }

    fn replay(&self, module: &Module, rounds: usize) -> Result<Result<Self, NoReplay>> {
        let Some(control) = self.control.as_ref().filter(|it| it.runner == Runner::Native) else {
            return Ok(Err(NoReplay::Unrecorded("it does not run natively".into())));
        };
        let mut replays = match Replays::record(control, module, RECORDING_TIME)? {
            Ok(replays) => replays,
            Err(unbuilt) => return Ok(Err(NoReplay::Unrecorded(unbuilt.to_string()))),
        };
        let quick = Build { libraries: Vec::new(), host: None, ..self.build.in_process() };
        // If the optimiser's output for the whole program is right, only native runs can tell.
        let is_in_backend = match &self.expected {
            Expected::Proved(it) => {
                it.read(&self.build.optimise(&self.module)??) == Interpreted::Right
            }
            Expected::Observed { .. } => {
                let optimiser_alone = Build { opt: self.build.opt.clone(), ..control.clone() };
                self.build.opt.is_none()
                    || self.expected.mismatch(&optimiser_alone, &self.module)??.is_none()
            }
        };
        let test = |module: Module, reference: Reference| {
            let is_right = match quick.optimise(&module.print())? {
                Ok(it) if is_in_backend => {
                    matches!(reference.mismatch(&quick, &it, 1, 1)?, Ok(None))
                }
                Ok(it) => reference.read(&it) == Interpreted::Right,
                Err(_) => false,
            };
            if is_right { Ok(None) } else { self.with_program(&module, reference) }
        };
        for _ in 0..rounds {
            match replays.round(test)? {
                Some(found) => return Ok(Ok(found)),
                None if replays.is_exhausted() => break,
                None => {}
            }
        }
        Ok(Err(replays.undefined.map_or(NoReplay::AllRight, |it| NoReplay::Undefined(it.into()))))
    }
}

enum NoReplay {
    Unrecorded(String),
    Undefined(Box<Suspicion>),
    AllRight,
}
