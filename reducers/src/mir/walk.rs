//! Collects the changes that a reducer proposes for each function, block or instruction.

use ir::mir::{Block, Change, Edit, File, Function, Instruction, Operand};

pub(super) fn functions(file: &File, propose: impl Fn(&Function) -> Vec<Change>) -> Vec<Edit> {
    let edits = |function: &Function| {
        let id = function.id;
        propose(function).into_iter().map(move |change| Edit::Function(id, change))
    };
    file.functions().flat_map(edits).collect()
}

pub(super) fn blocks<I: IntoIterator<Item = Change>>(
    file: &File,
    propose: impl Fn(&Block) -> I,
) -> Vec<Edit> {
    functions(file, |function| function.blocks.iter().flat_map(&propose).collect())
}

pub(super) fn instructions<I: IntoIterator<Item = Change>>(
    file: &File,
    propose: impl Fn(&Instruction) -> I,
) -> Vec<Edit> {
    functions(file, |function| function.instructions().flat_map(&propose).collect())
}

/// Removes each of an instruction's operands that `can_go`.
pub(super) fn operands(
    instruction: &Instruction,
    can_go: impl Fn(&Operand) -> bool,
) -> Vec<Change> {
    let removal =
        |it: &Operand| Change::RemoveOperand { instruction: instruction.id, operand: it.id };
    instruction.operands.iter().filter(|it| can_go(it)).map(removal).collect()
}
