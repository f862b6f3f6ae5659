//! Looks for a known fault again, after the module or the command has changed.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use interpreter::function::{
    Budget, Counterexample, Input, MismatchKind, computed_values, entries,
};
use ir::{Module, Symbol};

use super::compiled::{Compiled, Effort, Outcome};
use super::compiler::Compiler;
use super::proof::Refuted;
use crate::bugs::wrong_code::build::Made;
use crate::trouble::interrupt;

/// For a guess of a reduction, and for an answer.
pub const QUICK: Budget = Budget { inputs: 400, steps: 200_000 };
pub const THOROUGH: Budget = Budget { inputs: 2_000, steps: 2_000_000 };
const MOST_RECENT: usize = 3;
/// In a module with no more functions than this, the fault may move to any of them.
const FEW_FUNCTIONS: usize = 3;

/// The counterexamples of all forms of one bug. A reduction leads far from the first.
#[derive(Default)]
pub struct Memory(Mutex<Known>);

#[derive(Default)]
struct Known {
    by_module: HashMap<blake3::Hash, (Symbol, Counterexample)>,
    recent: VecDeque<(Symbol, Input)>,
    /// What the latest run computed. An edit may make a parameter of any of these.
    values: Vec<u64>,
}

impl Memory {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn of(&self, module: &[u8]) -> Option<(Symbol, Counterexample)> {
        self.known().by_module.get(&blake3::hash(module)).cloned()
    }

    pub fn keep(&self, Refuted { compiled, function, example }: &Refuted) {
        let values = computed_values(&compiled.module, *function, &example.input);
        let (key, mut known) = (blake3::hash(&compiled.module.print()), self.known());
        known.values = values;
        known.by_module.insert(key, (*function, example.clone()));
        known.recent.retain(|it| it.1 != example.input);
        known.recent.push_front((*function, example.input.clone()));
        known.recent.truncate(MOST_RECENT);
    }
}

impl Refuted {
    /// A counterexample in `module` that is as plain to see as this one. It is not proved yet.
    pub fn near(
        &self,
        memory: &Memory,
        (compiler, module): (&Compiler, Module),
        budget: Budget,
    ) -> Made<Option<Self>> {
        let exact = memory.of(&module.print());
        let mut hints = Vec::from(memory.known().recent.clone());
        let values = memory.known().values.clone();
        hints.push((self.function, self.example.input.clone()));
        let mut functions = entries(&module);
        let hinted = |function: &Symbol| hints.iter().position(|it| it.0 == *function);
        functions.sort_by_key(|it| (*it != self.function, hinted(it).unwrap_or(usize::MAX)));
        let is_named = functions.first().is_some_and(|it| hinted(it).is_some());
        functions.truncate(if is_named && functions.len() > FEW_FUNCTIONS {
            1
        } else {
            FEW_FUNCTIONS
        });
        if functions.is_empty() {
            return Ok(Ok(None));
        }
        let compiled = std::sync::Arc::new(established!(Compiled::new(compiler, module.into())));
        let alike = |function, example: Counterexample| {
            let is_as_plain = rank(example.mismatch.kind) <= rank(self.example.mismatch.kind);
            is_as_plain.then(|| Self { compiled: compiled.clone(), function, example })
        };
        if let Some((function, example)) = exact
            && let Outcome::Wrong(example) = compiled.check(function, &example.input)?
            && let Some(found) = alike(function, *example)
        {
            return Ok(Ok(Some(found)));
        }
        let near: Vec<_> = hints.into_iter().map(|it| it.1).collect();
        let cancel = compiler.build.cancel.as_ref().unwrap_or(interrupt());
        let stop = &|| cancel.is_cancelled() || interrupt().is_cancelled();
        for function in functions {
            let tried = compiled.search(
                function,
                &Effort { seed: 0, budget, near: &near, values: &values, stop },
            )?;
            if let Some(found) = tried.found.and_then(|it| alike(function, it)) {
                return Ok(Ok(Some(found)));
            }
        }
        Ok(Ok(None))
    }
}

/// A wrong value makes a better report than poison, and poison than undefined behaviour. A
/// reduction that took either for a wrong value could also end at another bug.
fn rank(kind: MismatchKind) -> u8 {
    match kind {
        MismatchKind::Value | MismatchKind::Calls => 0,
        MismatchKind::Poison => 1,
        MismatchKind::Undefined => 2,
    }
}
