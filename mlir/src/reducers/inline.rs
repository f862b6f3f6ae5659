//! Moves a function of one block into its only caller.

use reducers::{Reducer, Stage, Tactic};
use rustc_hash::FxHashMap;

use super::MlirReducer;
use crate::module::{Block, Op};
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "inline",
    about: "Replaces the only call of a function with its body",
    stage: Stage::Details,
    tactics: &[Tactic::Apart(calls)],
};

fn calls(module: &Module) -> Vec<Edit> {
    let (ops, references) = (module.ops(), module.references());
    let single = ops.iter().filter(|op| op.is_function() && op.blocks().count() == 1);
    let functions: FxHashMap<&str, &Op> =
        single.filter_map(|op| Some((op.symbol()?, *op))).collect();
    let inline = |call: &&Op| {
        let name = call.callee().filter(|it| references.get(it) == Some(&1))?;
        let callee = functions.get(name).filter(|_| call.successors.is_empty())?;
        let is_inside = callee.blocks().flat_map(Block::all_ops).any(|it| it.id == call.id);
        (!is_inside).then_some(Edit::Inline { call: call.id, callee: callee.id })
    };
    ops.iter().filter_map(inline).collect()
}
