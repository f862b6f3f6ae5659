//! Removes functions, globals and nested modules.

use reducers::{Reducer, Stage, Tactic};

use super::MlirReducer;
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "symbols",
    about: "Removes functions, globals and other symbols, with the operations that name them",
    stage: Stage::Module,
    tactics: &[Tactic::Together(symbols)],
};

fn symbols(module: &Module) -> Vec<Edit> {
    let ops = module.nested_ops().into_iter();
    ops.filter_map(|(op, ..)| Some(Edit::RemoveSymbol(op.id, op.symbol()?.into()))).collect()
}
