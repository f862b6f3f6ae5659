//! Removes results, or has a function return an earlier value.

use reducers::{Reducer, Stage, Tactic};

use super::MlirReducer;
use crate::edit::Action;
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "results",
    about: "Removes results of functions, loops and other operations, with what is yielded for them",
    stage: Stage::Code,
    tactics: &[Tactic::Together(of_functions), Tactic::Together(of_operations)],
};

pub(super) const RETURNS: MlirReducer = Reducer {
    name: "returns",
    about: "Has a function return an earlier value, which so stays in use",
    stage: Stage::Details,
    tactics: &[Tactic::Apart(returns)],
};

fn of_functions(module: &Module) -> Vec<Edit> {
    let counts =
        module.ops().into_iter().filter_map(|op| Some((op.id, op.signature()?.results.len())));
    counts
        .flat_map(|(id, count)| (0..count).map(move |at| Edit::At(id, Action::DropReturned(at))))
        .collect()
}

fn of_operations(module: &Module) -> Vec<Edit> {
    let ops = module.ops().into_iter();
    let variable =
        ops.filter(|op| op.entry().is_some() || op.results.len() > 1 && op.callee().is_none());
    variable.flat_map(|op| &op.results).map(|it| Edit::At(it.id, Action::DropValue)).collect()
}

/// Most passes skip or erase an operation whose results have no use.
fn returns(module: &Module) -> Vec<Edit> {
    let (references, mut edits) = (module.references(), Vec::new());
    for function in module.ops().into_iter().filter(|it| it.is_function()) {
        let is_called = function.symbol().is_some_and(|it| references.contains_key(it));
        let ops = function.entry().filter(|_| !is_called).into_iter().flat_map(|it| &it.ops);
        let values = ops.filter(|op| op.successors.is_empty()).flat_map(|op| &op.results);
        edits.extend(values.map(|it| Edit::At(function.id, Action::ReturnOnly(it.id))));
    }
    edits
}
