//! Removes the arguments of functions and blocks.

use reducers::{Reducer, Stage, Tactic};
use rustc_hash::FxHashSet;

use super::MlirReducer;
use crate::edit::Action;
use crate::module::{Op, Value};
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "arguments",
    about: "Removes arguments of functions and blocks, with what is passed for them",
    stage: Stage::Code,
    tactics: &[
        Tactic::Together(unused_of_functions),
        Tactic::Together(of_blocks),
        Tactic::Seldom(of_regions),
        Tactic::Seldom(repeated_of_functions),
    ],
};

fn dropping<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<Edit> {
    values.map(|it| Edit::At(it.id, Action::DropValue)).collect()
}

/// Further arguments, such as a kernel's buffers, are counted by attributes of the dialect's own.
fn inputs(op: &Op) -> impl Iterator<Item = &Value> {
    let count = op.signature().map_or(0, |it| it.inputs.len());
    op.entry().into_iter().flat_map(|it| &it.arguments).take(count)
}

fn unused_of_functions(module: &Module) -> Vec<Edit> {
    let uses = module.uses();
    dropping(module.ops().into_iter().flat_map(inputs).filter(|it| !uses.contains_key(&it.id)))
}

/// An earlier argument of the same type takes over.
fn repeated_of_functions(module: &Module) -> Vec<Edit> {
    dropping(module.ops().into_iter().flat_map(|op| {
        let mut types = FxHashSet::default();
        inputs(op).filter(move |it| !types.insert(&it.ty))
    }))
}

fn of_blocks(module: &Module) -> Vec<Edit> {
    let regions = module.ops().into_iter().flat_map(|op| &op.regions);
    dropping(regions.flat_map(|blocks| blocks.iter().skip(1)).flat_map(|it| &it.arguments))
}

/// Those that stand for operands.
fn of_regions(module: &Module) -> Vec<Edit> {
    dropping(module.ops().into_iter().flat_map(|op| {
        op.entry().into_iter().flat_map(|it| it.arguments.iter().rev()).take(op.passed_operands())
    }))
}
