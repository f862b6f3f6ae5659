//! Changes a function's arguments and results, in its type, its body and its calls.

use super::{Action, Editor, Fill};
use crate::module::{Block, Id, Op, Value};
use crate::operands::at_end;
use crate::text::Text;

/// What a function's calls must follow.
pub(super) struct Change {
    keep_inputs: Vec<bool>,
    keep_results: Vec<bool>,
    added: Vec<Text>,
}

impl Editor<'_> {
    /// A function has no results of its own, and so leaves no holes.
    pub(super) fn edit_function(&mut self, op: &mut Op, actions: &[&Action]) -> Vec<Op> {
        let keep = self.keeps(op.entry().map_or(&[], |it| &it.arguments));
        let is_changed = keep.contains(&false) || !actions.is_empty();
        let Some(signature) = is_changed.then(|| op.signature()).flatten() else {
            return Vec::new();
        };
        let mut keep_inputs = keep.clone();
        keep_inputs.resize(signature.inputs.len(), true);
        let (mut keep_results, mut returned) = (vec![true; signature.results.len()], None);
        for action in actions {
            match action {
                Action::DropReturned(at) if *at < keep_results.len() => keep_results[*at] = false,
                Action::ReturnOnly(id) => {
                    let mut results = op.blocks().flat_map(|it| &it.ops).flat_map(|it| &it.results);
                    returned = results.find(|it| it.id == *id).cloned();
                    keep_results.fill(false);
                }
                _ => {}
            }
        }
        if !keep.contains(&false) && !keep_results.contains(&false) && returned.is_none() {
            return Vec::new();
        }
        if let Some(entry) = op.regions[0].first_mut() {
            self.drop_arguments(entry, &keep, &[]);
            returned.iter().for_each(|value| self.cut_after(entry, value.id));
        }
        for exit in op.regions[0].iter_mut().filter_map(Block::exit) {
            exit.keep_operands(&keep_results);
            exit.operands.extend(returned.clone());
        }
        let added = Vec::from_iter(returned.map(|it| it.ty));
        op.change_signature([&keep_inputs, &keep_results], [&[], &added]);
        self.note_change(op, Change { keep_inputs, keep_results, added: Vec::new() });
        Vec::new()
    }

    /// Removes what lies between the definition of `value` and the terminator.
    fn cut_after(&mut self, block: &mut Block, value: Id) {
        let defines = |op: &Op| op.results.iter().any(|it| it.id == value);
        let (at, last) = (block.ops.iter().position(defines), block.ops.len().saturating_sub(1));
        if let Some(at) = at.filter(|at| *at < last) {
            let results = block.ops[at + 1..last].iter().flat_map(|op| &op.results);
            let holes = Vec::from_iter(results.map(|it| self.hole(it, Fill::Argument)));
            block.ops.splice(at + 1..last, holes);
        }
    }

    /// They go after the inputs, and before any further arguments such as `gpu.func` has.
    pub(super) fn add_arguments(&mut self, op: &mut Op, values: Vec<Value>) {
        let Some(inputs) = op.signature().map(|it| it.inputs.len()) else { return };
        let added = Vec::from_iter(values.iter().map(|it| it.ty.clone()));
        if let Some(Block { arguments, .. }) = op.regions[0].first_mut() {
            let at = inputs.min(arguments.len());
            arguments.splice(at..at, values);
        }
        op.change_signature([&[], &[]], [&added, &[]]);
        let (keep_inputs, keep_results) = (vec![true; inputs], Vec::new());
        self.note_change(op, Change { keep_inputs, keep_results, added });
    }

    fn note_change(&mut self, function: &Op, change: Change) {
        self.changes.extend(function.symbol().map(|name| (name.into(), change)));
    }

    pub(super) fn update_calls(&mut self, top: &mut Block) {
        let changes = std::mem::take(&mut self.changes);
        if changes.is_empty() {
            return;
        }
        top.each_block(&mut |block| {
            for mut op in std::mem::take(&mut block.ops) {
                if let Some(change) = op.callee().and_then(|it| changes.get(it)) {
                    let (values, holes) = self.new_values(change.added.iter());
                    op.keep_operands(&at_end(op.operands.len(), &change.keep_inputs));
                    op.add_operands(values);
                    op.change_array("arg_attrs", &change.keep_inputs, change.added.len());
                    op.change_array("res_attrs", &change.keep_results, 0);
                    block.ops.extend(holes);
                    let results = op.keep_results(&change.keep_results);
                    block.ops.extend(results.iter().map(|it| self.hole(it, Fill::Earlier)));
                }
                block.ops.push(op);
            }
        });
    }
}

/// Removes `callee`, and makes its regions those of `call`.
pub(super) fn move_body(top: &mut Block, callee: Id, call: Id) {
    let mut regions = Vec::new();
    top.each_block(&mut |block| {
        regions.extend(block.ops.extract_if(.., |it| it.id == callee).flat_map(|it| it.regions));
    });
    top.each_op(&mut |op| {
        if op.id == call {
            op.regions = std::mem::take(&mut regions);
        }
    });
}
