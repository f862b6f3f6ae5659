//! Removes locations, which name the user's files.

use reducers::{Reducer, Stage, Tactic};

use super::MlirReducer;
use crate::edit::Action;
use crate::module::Op;
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "locations",
    about: "Removes all locations, or else those of single operations",
    stage: Stage::Module,
    tactics: &[Tactic::Apart(all), Tactic::Seldom(single)],
};

fn has_one(op: &&Op) -> bool {
    op.location.is_some()
        || op.blocks().flat_map(|it| &it.arguments).any(|it| it.location.is_some())
}

fn all(module: &Module) -> Vec<Edit> {
    Vec::from_iter(module.ops().iter().any(has_one).then_some(Edit::DropLocations))
}

fn single(module: &Module) -> Vec<Edit> {
    module
        .ops()
        .into_iter()
        .filter(has_one)
        .map(|op| Edit::At(op.id, Action::DropLocation))
        .collect()
}
