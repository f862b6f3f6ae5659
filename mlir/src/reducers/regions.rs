//! Empties a region, or keeps it in place of the operation around it.

use reducers::{Reducer, Stage, Tactic};

use super::MlirReducer;
use crate::edit::Action;
use crate::{Edit, Module};

pub(super) const HOIST: MlirReducer = Reducer {
    name: "hoist",
    about: "Replaces a loop, a condition or a nested module with its body",
    stage: Stage::Code,
    tactics: &[Tactic::Together(hoists)],
};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "regions",
    about: "Empties optional regions, and makes declarations of functions that are called",
    stage: Stage::Code,
    tactics: &[Tactic::Together(optional), Tactic::Together(bodies)],
};

/// A function's body would be under other rules in a module, where any use may come first.
fn hoists(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (op, ..) in
        module.nested_ops().into_iter().filter(|(op, _, is_last)| !is_last && !op.is_function())
    {
        let single = (0..op.regions.len()).filter(|at| op.regions[*at].len() == 1);
        edits.extend(single.map(|at| Edit::At(op.id, Action::Hoist(at))));
    }
    edits
}

/// The first region is hardly ever optional.
fn optional(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for op in module.ops() {
        let filled = (1..op.regions.len()).filter(|at| !op.regions[*at].is_empty());
        edits.extend(filled.map(|at| Edit::At(op.id, Action::EmptyRegion(at))));
    }
    edits
}

fn bodies(module: &Module) -> Vec<Edit> {
    let references = module.references();
    let defined = module.ops().into_iter().filter(|op| op.entry().is_some());
    let named = defined.filter(|op| op.symbol().is_some_and(|it| references.contains_key(it)));
    named.map(|op| Edit::At(op.id, Action::EmptyRegion(0))).collect()
}
