//! Edits are data. Applying any number of them takes a few walks over the module.
//!
//! An edit that takes away a value's definition leaves a *hole* in its place, and `holes` fills
//! those that are still used. So no edit makes a use come before its definition, which MLIR
//! accepts in some regions and its passes do not.

mod blocks;
mod cleanup;
mod functions;
mod holes;
mod ops;
mod regions;
mod texts;

use ir::Cleanup;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::module::{Id, Module, Op, Value};
use crate::text::Text;
use functions::Change;
pub(crate) use holes::{CAST, literal};
pub use texts::Respelling;
pub(crate) use texts::{Spelled, is_resource_key};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Edit {
    /// Of one operation or block, or of the operation or block that defines this value.
    At(Id, Action),
    /// Also removes the operations that refer to it.
    RemoveSymbol(Id, Text),
    /// Moves the body of a function into the place of its only call.
    Inline {
        call: Id,
        callee: Id,
    },
    Respell(Respelling),
    DropLocations,
    /// Gives the resource of this key other data, or none.
    SetResource(Text, Option<Text>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Remove(Fill),
    /// Puts the one block of this region in the operation's place.
    Hoist(usize),
    /// A function becomes a declaration.
    EmptyRegion(usize),
    DropOperand(usize),
    /// Of a function.
    DropReturned(usize),
    /// A function returns this value and no other, and its entry block does nothing after it.
    ReturnOnly(Id),
    SetAttribute(Text, Text),
    DropAttribute(Text),
    /// Those of an operation and of its blocks' arguments.
    DropLocation,
    /// A result or an argument goes, with the operands that it stands for.
    DropValue,
    /// A terminator goes to this successor, whatever its condition.
    Jump(Id),
    /// A terminator leaves the region, as another of its terminators does.
    Exit,
    /// A block joins its only predecessor.
    Merge,
    /// Edges to a block that only jumps on go straight there.
    Bypass,
    /// Of the region that begins with this block.
    DropUnreachable,
}

/// What takes the place of a value. Each falls back on a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fill {
    /// This operand of the operation that is removed.
    Operand(usize),
    /// A new argument of the function.
    Argument,
    /// The nearest value of the type.
    Earlier,
    /// This number, in each element.
    Constant(u8),
    Cast,
}

struct Editor<'a> {
    actions: FxHashMap<Id, Vec<&'a Action>>,
    removed_symbols: FxHashSet<&'a str>,
    /// The values that others have replaced.
    replaced: FxHashMap<Id, Id>,
    /// What the calls of each function have yet to follow.
    changes: FxHashMap<String, Change>,
    cleanup: Cleanup,
    next_id: Id,
}

impl Module {
    pub fn apply(&self, edits: &[&Edit], cleanup: Cleanup) -> Self {
        let mut module = Self { spelling: None, ..self.clone() };
        let mut editor = Editor {
            actions: FxHashMap::default(),
            removed_symbols: FxHashSet::default(),
            replaced: FxHashMap::default(),
            changes: FxHashMap::default(),
            cleanup,
            next_id: self.next_id,
        };
        let (mut respellings, mut resources) = (Vec::new(), FxHashMap::default());
        for edit in edits {
            match edit {
                Edit::At(id, action) => editor.add(*id, action),
                Edit::RemoveSymbol(id, name) => {
                    editor.add(*id, &Action::Remove(Fill::Argument));
                    editor.removed_symbols.insert(name);
                }
                Edit::Inline { call, callee } => {
                    functions::move_body(&mut module.top, *callee, *call);
                    editor.add(*call, &Action::Hoist(0));
                }
                Edit::Respell(respelling) => respellings.push(respelling),
                Edit::DropLocations => module.top.each_op(&mut Op::drop_locations),
                Edit::SetResource(key, data) => _ = resources.insert(key, data),
            }
        }
        module.resources.retain_mut(|it| match resources.get(&it.key) {
            Some(data) => data.as_ref().map(|data| it.value = data.clone()).is_some(),
            None => true,
        });
        if !editor.actions.is_empty() {
            editor.edit_ops(&mut module.top, "builtin.module");
            // A hole may become an argument, for which each call then needs a value.
            for _ in 0..2 {
                editor.update_calls(&mut module.top);
                editor.fill_holes(&mut module.top);
            }
            if cleanup == Cleanup::Thorough {
                let cuts_off = |it: &&Edit| matches!(it, Edit::At(_, Action::ReturnOnly(_)));
                module.drop_orphans(self, edits.iter().any(cuts_off));
            }
        }
        module.respell(&respellings);
        module.drop_unmentioned();
        Self { next_id: editor.next_id, ..module }
    }
}

impl<'a> Editor<'a> {
    fn add(&mut self, id: Id, action: &'a Action) {
        self.actions.entry(id).or_default().push(action);
    }

    fn actions_at(&self, id: Id) -> Vec<&'a Action> {
        self.actions.get(&id).cloned().unwrap_or_default()
    }

    fn has(&self, id: Id, action: &Action) -> bool {
        self.actions.get(&id).is_some_and(|it| it.contains(&action))
    }

    /// For each of `values`, whether it stays.
    fn keeps(&self, values: &[Value]) -> Vec<bool> {
        values.iter().map(|it| !self.has(it.id, &Action::DropValue)).collect()
    }

    fn fresh(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }

    fn resolve(&self, mut id: Id) -> Id {
        while let Some(next) = self.replaced.get(&id) {
            id = *next;
        }
        id
    }

    /// Replaces `old` with `new` if that has its type, and gives the hole that it leaves if not.
    fn replace(&mut self, old: &Value, new: Option<&Value>, fill: Fill) -> Option<Op> {
        let new = new.filter(|it| it.ty == old.ty).map(|it| self.resolve(it.id));
        match new.filter(|it| *it != old.id) {
            Some(new) => self.replaced.insert(old.id, new).and(None),
            None => Some(self.hole(old, fill)),
        }
    }

    fn hole(&mut self, value: &Value, fill: Fill) -> Op {
        Op { results: vec![value.plain()], hole: Some(fill), ..Op::new(self.fresh(), CAST) }
    }

    /// A new value of each type, and the holes that define them.
    fn new_values<'t>(&mut self, types: impl Iterator<Item = &'t Text>) -> (Vec<Value>, Vec<Op>) {
        let values = Vec::from_iter(types.map(|ty| Value::new(self.fresh(), ty)));
        let holes = values.iter().map(|it| self.hole(it, Fill::Earlier)).collect();
        (values, holes)
    }
}
