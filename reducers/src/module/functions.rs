//! Removes functions, or only their bodies.

use ir::{Edit, ItemKind, Module};

use super::IrReducer;
use crate::{Reducer, Stage, Tactic};

pub(super) const BODIES: IrReducer = Reducer {
    name: "function-bodies",
    about: "Turns function definitions into declarations",
    stage: Stage::Module,
    tactics: &[Tactic::Together(bodies)],
};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "functions",
    about: "Removes functions, and the calls to them",
    stage: Stage::Code,
    tactics: &[Tactic::Together(functions)],
};

fn bodies(module: &Module) -> Vec<Edit> {
    let definitions = module.items_of(ItemKind::Definition);
    definitions
        .filter(|item| !module.needs_definition(item.symbol))
        .map(|item| Edit::Declare(item.symbol))
        .collect()
}

fn functions(module: &Module) -> Vec<Edit> {
    let functions =
        module.globals().filter(|item| item.is_function() && !module.needs_definition(item.symbol));
    functions.map(|item| Edit::Remove(item.symbol)).collect()
}
