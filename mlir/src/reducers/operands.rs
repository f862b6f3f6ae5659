//! Gives operations simpler operands, where a new argument would lose the bug or is not allowed.

use reducers::{Reducer, Stage, Tactic};

use super::MlirReducer;
use super::operations::removable;
use crate::edit::{Action, CAST, Fill, literal};
use crate::module::Op;
use crate::operands::OPERAND_SIZES;
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "operands",
    about: "Replaces a computed operand with an earlier value, a constant or a cast from nothing",
    stage: Stage::Details,
    tactics: &[
        Tactic::Together(own_operands),
        Tactic::Together(earlier),
        Tactic::Together(|module| constants(module, 1)),
        Tactic::Seldom(|module| constants(module, 0)),
        Tactic::Together(casts),
    ],
};

pub(super) const OPTIONAL: MlirReducer = Reducer {
    name: "optional-operands",
    about: "Removes operands that an operation can do without",
    stage: Stage::Types,
    tactics: &[Tactic::Seldom(optional)],
};

fn replacing(module: &Module, fills: impl Fn(&Op) -> Vec<Fill>) -> Vec<Edit> {
    let uses = module.uses();
    let used = removable(module).filter(|op| op.results.iter().any(|it| uses.contains_key(&it.id)));
    used.flat_map(|op| fills(op).into_iter().map(|it| Edit::At(op.id, Action::Remove(it))))
        .collect()
}

/// Shortens a chain, and keeps what is at its start in use.
fn own_operands(module: &Module) -> Vec<Edit> {
    replacing(module, |op| {
        let fits = |at: &usize| op.results.iter().any(|it| it.ty == op.operands[*at].ty);
        (0..op.operands.len()).filter(fits).take(3).map(Fill::Operand).collect()
    })
}

fn earlier(module: &Module) -> Vec<Edit> {
    replacing(module, |_| vec![Fill::Earlier])
}

fn is_computed(op: &Op) -> bool {
    !op.operands.is_empty() || !op.regions.is_empty()
}

fn constants(module: &Module, number: u8) -> Vec<Edit> {
    replacing(module, |op| {
        let has_literal = op.results.iter().all(|it| literal(&it.ty, number).is_some());
        let gains = is_computed(op) || &*op.name == CAST;
        Vec::from_iter((has_literal && gains).then_some(Fill::Constant(number)))
    })
}

fn casts(module: &Module) -> Vec<Edit> {
    replacing(module, |op| Vec::from_iter(is_computed(op).then_some(Fill::Cast)))
}

/// MLIR does not verify that a group has the one operand that it must have, and then reads past it.
/// So only the last operand goes, or one of a group that has others.
fn optional(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (op, _, is_terminator) in module.nested_ops() {
        let count = if is_terminator || op.callee().is_some() { 0 } else { op.operands.len() };
        let sizes = op.sizes(OPERAND_SIZES).unwrap_or_default();
        let mut has_others = sizes.iter().flat_map(|size| std::iter::repeat_n(*size > 1, *size));
        let is_spare = |at: &usize| match has_others.next() {
            Some(has_others) => has_others || *at > 0 && at + 1 == count,
            None => at + 1 == count,
        };
        edits
            .extend((0..count).filter(is_spare).map(|at| Edit::At(op.id, Action::DropOperand(at))));
    }
    edits
}
