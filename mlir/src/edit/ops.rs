//! The walk that edits each operation, from the inside out.

use super::{Action, Editor, Fill};
use crate::module::{Block, Op};

impl Editor<'_> {
    pub(super) fn edit_ops(&mut self, block: &mut Block, parent: &str) {
        let terminator = block.terminator(parent).map(|it| it.id);
        for mut op in std::mem::take(&mut block.ops) {
            let (actions, ops) = (self.actions_at(op.id), &mut block.ops);
            let asked = actions.iter().find_map(|it| match it {
                Action::Remove(fill) => Some(*fill),
                _ => None,
            });
            let is_user = || Some(op.id) != terminator && self.refers_to_removed(&op);
            if let Some(fill) = asked.or_else(|| is_user().then_some(Fill::Argument)) {
                self.remove(&op, fill, ops);
                continue;
            }
            for blocks in &mut op.regions {
                blocks.iter_mut().for_each(|inner| self.edit_ops(inner, &op.name));
                self.edit_blocks(blocks);
            }
            let holes = match op.is_function() {
                true => self.edit_function(&mut op, &actions),
                false => self.drop_carried(&mut op),
            };
            self.edit_parts(&mut op, &actions);
            let hoisted = actions.iter().find_map(|it| match it {
                Action::Hoist(region) => op.regions.get(*region).and(Some(*region)),
                _ => None,
            });
            // The holes go first, since the operation may be a terminator.
            ops.extend(holes);
            match hoisted {
                Some(region) => self.hoist(op, region, ops),
                None => ops.push(op),
            }
        }
    }

    fn refers_to_removed(&self, op: &Op) -> bool {
        !self.removed_symbols.is_empty()
            && op.regions.is_empty()
            && op.symbol().is_none()
            && op.references().any(|it| self.removed_symbols.contains(it))
    }

    fn remove(&mut self, op: &Op, fill: Fill, ops: &mut Vec<Op>) {
        let operand = if let Fill::Operand(at) = fill { op.operands.get(at) } else { None };
        for result in &op.results {
            let hole = self.replace(result, operand, fill);
            // A constant is chosen by the dialect of what it replaces.
            ops.extend(hole.map(|hole| Op { name: op.name.clone(), ..hole }));
        }
    }

    fn edit_parts(&mut self, op: &mut Op, actions: &[&Action]) {
        let mut keep = vec![true; if actions.is_empty() { 0 } else { op.operands.len() }];
        for action in actions {
            match action {
                Action::DropOperand(at) => keep.get_mut(*at).into_iter().for_each(|it| *it = false),
                Action::SetAttribute(name, value) => op.set_attribute(name, value.clone()),
                Action::DropAttribute(name) => op.remove_attribute(name),
                Action::DropLocation => op.drop_locations(),
                Action::EmptyRegion(at) => op.empty_region(*at),
                _ => {}
            }
        }
        op.keep_operands(&keep);
    }
}

impl Op {
    pub(super) fn drop_locations(&mut self) {
        self.location = None;
        let arguments = self.regions.iter_mut().flatten().flat_map(|it| &mut it.arguments);
        arguments.for_each(|it| it.location = None);
    }

    fn empty_region(&mut self, at: usize) {
        self.regions.get_mut(at).into_iter().for_each(Vec::clear);
        // A declaration cannot be public, or in LLVM's dialect have internal linkage.
        if self.is_function() && self.dialect() == "llvm" {
            self.remove_attribute("linkage");
        } else if self.is_function() {
            self.set_attribute("sym_visibility", "\"private\"");
        }
    }
}
