//! Removes operations. A result that is still used becomes an argument of the function.

use reducers::{Reducer, Stage, Tactic};

use super::MlirReducer;
use crate::edit::{Action, Fill};
use crate::module::Op;
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "operations",
    about: "Removes operations, and makes their results arguments of the function",
    stage: Stage::Code,
    tactics: &[Tactic::Together(operations), Tactic::Seldom(last_ones)],
};

/// What the names of terminators hold, in lower case.
const ENDINGS: [&str; 6] = ["return", "yield", "terminator", "end", "condition", "unreachable"];

/// Those that are neither terminators nor symbols.
pub(super) fn removable(module: &Module) -> impl Iterator<Item = &Op> {
    let ops = module.nested_ops().into_iter();
    ops.filter(|(op, _, is_terminator)| !is_terminator && op.symbol().is_none()).map(|it| it.0)
}

fn operations(module: &Module) -> Vec<Edit> {
    removable(module).map(|op| Edit::At(op.id, Action::Remove(Fill::Argument))).collect()
}

/// Some blocks need no terminator, and their last operation only looks like one.
fn last_ones(module: &Module) -> Vec<Edit> {
    let is_plain = |op: &Op| {
        op.successors.is_empty() && !ENDINGS.iter().any(|it| op.name.to_lowercase().contains(it))
    };
    let last = module.nested_ops().into_iter().filter(|(op, _, is_last)| *is_last && is_plain(op));
    last.map(|(op, ..)| Edit::At(op.id, Action::Remove(Fill::Argument))).collect()
}
