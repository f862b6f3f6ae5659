//! Rules out that a program is at fault itself, before LLVM is blamed.

use std::sync::OnceLock;

use interpreter::{Promise, Proof, prove, unproved};
use ir::Module;

use super::build::{Build, Runner};
use super::expected::Expected;
use super::miscompile::Miscompile;
use super::reference::{Interpreted, MOST_STEPS, Reference, interpret, undefined};
use super::replay::{Replays, Suspicion, self_contained};
use crate::case::Established;
use crate::trouble::Result;

/// How many stretches of each function's calls are replayed: when only a replay can be reduced,
/// and when it would merely be a better start.
const NEEDED_ROUNDS: usize = 64;
const OPTIONAL_ROUNDS: usize = 3;

impl Miscompile {
    /// A program that is miscompiled too, and in which the interpreter checks everything: one
    /// function with a replay of its calls, or else this one less its unproved promises. `None` if
    /// this one will do as it is.
    pub fn proved(&self) -> Established<Option<Self>> {
        let whole = Module::read(self.module.clone())?;
        let module = self_contained(&whole);
        let rounds = match &self.expected {
            Expected::Proved(_) if module.definitions().count() == 1 => 0,
            Expected::Proved(_) => OPTIONAL_ROUNDS,
            Expected::Observed { obstacle, .. } => {
                self.build.cx.note(format_args!(
                    "recording a run, as the interpreter cannot finish one: {obstacle}"
                ));
                NEEDED_ROUNDS
            }
        };
        let no_replay = match self.replay(&module, rounds)? {
            Ok(closed) => return Ok(Ok(Some(closed))),
            Err(_) if self.is_proved => return Ok(Ok(None)),
            Err(no_replay) => no_replay,
        };
        let whole = if self.build.host.is_none() { self.proof_of(whole)? } else { Err(None) };
        let differs = format!("the optimised build differs ({})", self.failure.summary());
        let (obstacle, more) = match (whole, &self.expected, no_replay) {
            (Ok(plain), ..) => return Ok(Ok(Some(plain))),
            (Err(Some(promise)), ..) | (_, _, NoReplay::Needs(promise)) => {
                answer!(Unproved, "{differs}, but that needs {promise}: {}", promise.reason())
            }
            (_, Expected::Proved(_), _) => answer!(Unproved, "{differs}, but not every time"),
            (_, _, NoReplay::Undefined(it)) if self.is_caused_by(it.fault)? => {
                return Ok(Err(undefined(&it.stop)));
            }
            (_, Expected::Observed { obstacle, .. }, no_replay) => (obstacle, no_replay),
        };
        // The details may quote what the program read, and the reason goes into a report.
        let (more, details) = match more {
            NoReplay::Undefined(it) => {
                (" One replay has undefined behaviour.", Some(it.stop.to_string()))
            }
            NoReplay::Unrecorded(why) => (" Its run cannot be recorded.", Some(why)),
            NoReplay::RightInPart => (
                " The recording holds the first calls of each function and those that do something \
                 new, and only the start of a very long call.",
                None,
            ),
            _ => ("", None),
        };
        details.inspect(|it| self.build.cx.note(format_args!("{} {it}", more.trim_start())));
        answer!(
            Unproved,
            "{differs}, but that is no proof: {obstacle}. No function is miscompiled when its calls \
             are replayed.{more}",
        )
    }

    /// The miscompile of `module` less its unproved promises, or else the promise that it needs.
    fn proof_of(&self, module: Module) -> Result<Result<Self, Option<Box<Promise>>>> {
        if let Some(proved) = self.with_module(&module)? {
            return Ok(Ok(proved));
        }
        let shows = |module: &Module, run: &interpreter::Run| {
            let found = Reference::of(run).map(|it| self.with_program(module, it)).transpose();
            found.map(|it| it.flatten().is_some())
        };
        let run = interpret(&module, MOST_STEPS);
        if !shows(&module, &run)? {
            return Ok(Err(None));
        }
        let needed = match prove(&module, &run, |it| shows(it, &interpret(it, MOST_STEPS)))? {
            Proof::Needs(promise) => Some(promise),
            Proof::Without(rest) => unproved(&rest, &interpret(&rest, MOST_STEPS)).pop(),
            Proof::AsItIs => None,
        };
        Ok(Err(needed.map(Into::into)))
    }

    fn replay(&self, module: &Module, rounds: usize) -> Result<Result<Self, NoReplay>> {
        if rounds == 0 {
            return Ok(Err(NoReplay::AllRight));
        }
        let Some(control) = self.control.as_ref().filter(|it| it.runner == Runner::Native) else {
            return Ok(Err(NoReplay::Unrecorded("it does not run natively".into())));
        };
        let mut replays =
            match Replays::record(control, module, self.expected.time_limit(&control.runner))? {
                Ok(replays) => replays,
                Err(unbuilt) => return Ok(Err(NoReplay::Unrecorded(unbuilt.to_string()))),
            };
        replays.is_private = matches!(self.expected, Expected::Observed { .. });
        let quick = Build { libraries: Vec::new(), host: None, ..self.build.in_process() };
        // If the optimiser's output for the whole program is right, only native runs can tell.
        let is_in_backend = match &self.expected {
            Expected::Proved(it) => {
                it.read(&self.build.optimise(&self.module)??) == Interpreted::Right
            }
            Expected::Observed { .. } => {
                let optimiser_alone = Build { opt: self.build.opt.clone(), ..control.clone() };
                self.build.opt.is_none()
                    || matches!(self.expected.mismatch(&optimiser_alone, &self.module)?, Ok(None))
            }
        };
        let needed = OnceLock::new();
        let guess = |module: &Module, reference: &Reference| {
            let is_right = match quick.optimise(&module.print())? {
                Ok(it) if is_in_backend => {
                    matches!(reference.mismatch(&quick, &it, 1, 1)?, Ok(None))
                }
                Ok(it) => reference.read(&it) == Interpreted::Right,
                Err(_) => false,
            };
            Ok(!is_right)
        };
        let prove = |module: Module| {
            let proof = self.proof_of(module)?;
            Ok(proof.map_err(|promise| promise.map(|it| needed.set(it))).ok())
        };
        for _ in 0..rounds {
            match replays.round(guess, prove)? {
                Some(found) => {
                    if let (count @ 1.., bytes) =
                        (replays.needed.len(), replays.needed.escape_ascii())
                    {
                        self.build.cx.warn(format_args!(
                            "the bug needs {count} of the bytes that were recorded from the run, so \
                             the reproducer may hold them: \"{:.200}\"",
                            bytes.to_string()
                        ));
                    }
                    return Ok(Ok(found));
                }
                None if replays.is_exhausted() => break,
                None => {}
            }
        }
        let is_partial = replays.is_partial || !replays.is_exhausted();
        Ok(Err(match (replays.undefined, needed.into_inner()) {
            (Some(it), None) => NoReplay::Undefined(it.into()),
            (_, Some(promise)) => NoReplay::Needs(promise),
            (None, None) if is_partial => NoReplay::RightInPart,
            (None, None) => NoReplay::AllRight,
        }))
    }
}

enum NoReplay {
    Unrecorded(String),
    Undefined(Box<Suspicion>),
    Needs(Box<Promise>),
    RightInPart,
    AllRight,
}
