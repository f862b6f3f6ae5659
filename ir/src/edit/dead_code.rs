//! Removes the instructions that edits left without a use.

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::Editor;
use super::data::Replacement;
use crate::{Instruction, Role, Symbol};

impl Editor<'_> {
    /// A value that was unused before stays: dead code may be what shows the bug.
    pub(super) fn remove_dead_code(&mut self) {
        let mut droppable = FxHashMap::<Symbol, &Instruction>::default();
        let mut pending = Vec::new();
        for instruction in self.function.instructions() {
            match instruction.result {
                Some(value) if instruction.is_pure() && self.base.is_used(value) => {
                    droppable.insert(value, instruction);
                }
                _ => pending.push(instruction),
            }
        }
        while let Some(live) = pending.pop() {
            let uses = live.locals().filter(|(operand, _)| operand.role != Role::Debug);
            pending.extend(uses.filter_map(|(_, value)| droppable.remove(&value)));
        }
        if droppable.is_empty() {
            return;
        }
        self.removed.extend(droppable.values().map(|dead| dead.id));
        self.substitutes.extend(droppable.keys().map(|dead| (*dead, Replacement::Zero)));
        self.drop_removed();
        self.substitute();
    }

    pub(super) fn used_values(&self) -> FxHashSet<Symbol> {
        let operands = self.function.instructions().flat_map(|instruction| instruction.locals());
        operands
            .filter(|(operand, _)| operand.role != Role::Debug)
            .map(|(_, value)| value)
            .collect()
    }
}
