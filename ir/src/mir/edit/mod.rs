//! Edits as data, and the repairs that keep the machine verifier content around them.
//!
//! Any set of edits proposed for one file can be applied together. An edit whose target another
//! has removed does nothing.

mod control_flow;
mod editor;
mod fields;
mod instructions;
mod ir_references;
mod layout;
mod liveness;
mod virtuals;

use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

use super::embedded::{self, Embedded};
use super::{File, Id};
use crate::{Cleanup, Symbol};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Edit {
    /// Several edits that only make sense together.
    All(Vec<Edit>),
    /// Removes a machine function. Its IR function becomes a declaration.
    RemoveFunction(Id),
    Function(Id, Change),
    /// Leaves only `unreachable` in a machine function's IR.
    EmptyIrFunction(Id),
    RemoveIr,
    /// Edits the embedded IR. What machine code needs of it stays.
    Ir(crate::Edit),
    StripDebugInfo,
    /// Drops comments and evens out spacing.
    Layout,
}

/// Blocks go by their numbers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    Remove(Id, StandIn),
    RemoveOperand {
        instruction: Id,
        operand: Id,
    },
    RemoveFlag(Id, Bytes),
    /// Removes a flag such as `killed` from all of an instruction's registers.
    RemoveRegisterFlag(Id, &'static str),
    RemoveMemoryOperands(Id),
    /// Makes an instruction's memory operands name no IR value, global or metadata.
    ForgetIrValues(Id),
    /// Leaves a block one of its successors.
    Jump {
        block: u32,
        target: u32,
    },
    /// Leaves a block no successor.
    End(u32),
    /// Appends a block to its only predecessor.
    Merge(u32),
    /// Removes a block without predecessors, and those that only it leads to.
    RemoveBlock(u32),
    RemoveLiveIn(u32, Bytes),
    RemoveAttribute(u32, Bytes),
    RemoveProbabilities(u32),
    /// Makes a label name no IR block.
    ForgetIrBlock(u32),
    RemoveField(Id),
    /// Removes one key from an entry such as `{ id: 0, offset: 0 }`.
    RemoveKey(Id, Bytes),
    /// Numbers blocks and virtual registers in order.
    Renumber,
}

/// What takes the place of a removed instruction's results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StandIn {
    /// Uses become `undef` or live in. A generic register can be neither, and gets a placeholder.
    Nothing,
    /// `IMPLICIT_DEF` or `G_IMPLICIT_DEF`.
    Placeholder,
    /// Another virtual register, for the first result.
    Register(Bytes),
}

/// Edits sorted by what they act on.
#[derive(Default)]
struct Plan<'a> {
    removed: FxHashSet<Id>,
    changes: FxHashMap<Id, Vec<&'a Change>>,
    emptied: FxHashSet<Id>,
    ir: Vec<crate::Edit>,
    removes_ir: bool,
    strips_debug_info: bool,
    lays_out: bool,
}

impl<'a> Plan<'a> {
    fn add(&mut self, edit: &'a Edit) {
        match edit {
            Edit::All(edits) => edits.iter().for_each(|edit| self.add(edit)),
            Edit::RemoveFunction(id) => drop(self.removed.insert(*id)),
            Edit::Function(id, change) => self.changes.entry(*id).or_default().push(change),
            Edit::EmptyIrFunction(id) => drop(self.emptied.insert(*id)),
            Edit::RemoveIr => self.removes_ir = true,
            Edit::Ir(edit) => self.ir.push(edit.clone()),
            Edit::StripDebugInfo => {
                self.strips_debug_info = true;
                self.ir.push(crate::Edit::StripDebugInfo(None));
            }
            Edit::Layout => {
                self.lays_out = true;
                self.ir.push(crate::Edit::Layout);
            }
        }
    }
}

impl File {
    pub fn apply<'a>(&self, edits: impl IntoIterator<Item = &'a Edit>, cleanup: Cleanup) -> File {
        let mut plan = Plan::default();
        edits.into_iter().for_each(|edit| plan.add(edit));
        let mut file = self.clone();
        file.functions.retain(|function| !plan.removed.contains(&function.id));
        for function in &mut file.functions {
            let changes = plan.changes.remove(&function.id).unwrap_or_default();
            if !changes.is_empty() || plan.strips_debug_info {
                *function =
                    Arc::new(editor::edited(function, &changes, plan.strips_debug_info, cleanup));
            }
            if plan.removes_ir || plan.emptied.contains(&function.id) {
                Arc::make_mut(function).follow_ir(&FxHashMap::default());
            }
            if plan.lays_out {
                Arc::make_mut(function).lay_out();
            }
        }
        if plan.lays_out {
            file.lead = Bytes::new();
        }
        if plan.removes_ir {
            file.embedded = None;
        }
        // llc would make an empty machine function for a definition that has none.
        plan.ir.extend(self.symbols(&plan.removed).map(crate::Edit::Declare));
        if !plan.removed.is_empty() && cleanup == Cleanup::Thorough {
            plan.ir.push(crate::Edit::Sweep);
        }
        if !(plan.ir.is_empty() && plan.emptied.is_empty()) {
            file.edit_ir(&self.symbols(&plan.emptied).collect(), &plan.ir, cleanup);
        }
        file
    }

    fn symbols(&self, ids: &FxHashSet<Id>) -> impl Iterator<Item = Symbol> {
        self.functions().filter(|it| ids.contains(&it.id)).map(|it| it.symbol())
    }

    fn edit_ir(&mut self, stubs: &FxHashSet<Symbol>, edits: &[crate::Edit], cleanup: Cleanup) {
        let Some(old) = self.embedded.as_ref().map(|it| it.module.clone()) else { return };
        let new = embedded::edited(&old, stubs, edits, cleanup, self.needed_symbols());
        for function in &mut self.functions {
            let items = old.item(function.symbol()).zip(new.item(function.symbol()));
            if let Some((old, new)) = items.filter(|(old, new)| old.text != new.text)
                && let Some((old, new)) = old.function().zip(new.function())
            {
                Arc::make_mut(function).follow_ir(&embedded::surviving_locals(old, new));
            }
        }
        self.embedded = Some(Embedded { module: Arc::new(new), text: None });
    }
}
