//! Removes machine functions.

use ir::mir::{Edit, File, Function};

use super::MirReducer;
use crate::{Reducer, Stage, Tactic};

pub(super) const FOCUS: MirReducer = Reducer {
    name: "focus",
    about: "Keeps only the machine function that the failure names",
    stage: Stage::Module,
    tactics: &[Tactic::Named(focus)],
};

pub(super) const REDUCER: MirReducer = Reducer {
    name: "functions",
    about: "Removes machine functions, and the bodies of their IR functions",
    stage: Stage::Module,
    tactics: &[Tactic::Together(functions)],
};

fn focus(file: &File, name: &[u8]) -> Vec<Edit> {
    let (named, others): (Vec<&Function>, _) = file.functions().partition(|it| it.name == name);
    let edits: Vec<Edit> = others.iter().map(|it| Edit::RemoveFunction(it.id)).collect();
    Vec::from_iter((!named.is_empty() && !edits.is_empty()).then_some(Edit::All(edits)))
}

/// One always stays: without it the file would be no MIR.
fn functions(file: &File) -> Vec<Edit> {
    let edits: Vec<Edit> = file.functions().map(|it| Edit::RemoveFunction(it.id)).collect();
    if edits.len() > 1 { edits } else { Vec::new() }
}
