//! Tells which edits do the same thing to different links of a chain.

use std::hash::BuildHasher;

use ir::{BodyEdit, Edit, Function, Instruction, Module, Place, Value};
use rustc_hash::FxBuildHasher;

/// By the operation that it edits, by that one's types too, by its neighbours too, and by itself.
pub(super) fn of(module: &Module, edit: &Edit) -> Vec<u64> {
    let Some((function, it, operand)) = subject(module, edit) else {
        return vec![FxBuildHasher.hash_one(edit)];
    };
    let types: Vec<_> = it.operands.iter().map(|operand| &operand.ty).collect();
    let sources: Vec<_> = (it.operands.iter())
        .map(|operand| match operand.local() {
            Some(local) => function.definer(local).map_or(&b"argument"[..], |it| it.keyword()),
            None if matches!(operand.value, Value::Global(_)) => it.at(operand.span),
            None => b"",
        })
        .collect();
    let users = it.result.into_iter().flat_map(|value| function.users(value));
    let mut users: Vec<_> = users.map(|user| user.keyword()).collect();
    users.sort();
    users.dedup();
    // A branch is what its condition and its block make it.
    let block = function.analysis().position(it.id).filter(|_| it.opcode.is_terminator());
    let length = block.map(|at| function.blocks[at.block].instructions.len());
    let predicate = it.parts_of(ir::PartKind::Operation).next().map(|part| it.at(part.span));
    let coarse = FxBuildHasher.hash_one((it.keyword(), operand));
    let typed = FxBuildHasher.hash_one((coarse, types, predicate));
    let placed = FxBuildHasher.hash_one((typed, sources, users, length));
    vec![coarse, typed, placed, FxBuildHasher.hash_one((function.symbol, it.id, operand))]
}

/// The instruction that an edit is about, and the operand if it is about one.
fn subject<'a>(
    module: &'a Module,
    edit: &Edit,
) -> Option<(&'a Function, &'a Instruction, Option<usize>)> {
    let (name, edit) = match edit {
        Edit::All(edits) => return subject(module, edits.first()?),
        Edit::Splice { place: Place::Instruction(function, id), .. } => {
            let function = module.function(*function)?;
            return Some((function, function.instruction(*id)?, None));
        }
        Edit::Body(function, edit) => (function, edit),
        _ => return None,
    };
    let function = module.function(*name)?;
    let (it, operand) = match edit {
        BodyEdit::SetOperand(id, index, _) | BodyEdit::RemoveArgument(id, index) => {
            (function.instruction(*id), Some(*index))
        }
        BodyEdit::Remove(id, _) | BodyEdit::Inline(id) | BodyEdit::Sink { moved: id, .. } => {
            (function.instruction(*id), None)
        }
        BodyEdit::Jump { block, .. }
        | BodyEdit::End { block, .. }
        | BodyEdit::Bypass { block, .. }
        | BodyEdit::Hoist(block)
        | BodyEdit::Merge(block) => {
            (function.blocks[function.analysis().block(*block)?].terminator(), None)
        }
        BodyEdit::RemoveUnreachable | BodyEdit::Rename { .. } => return None,
    };
    Some((function, it?, operand))
}
