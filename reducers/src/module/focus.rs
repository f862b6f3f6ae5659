//! Goes straight to the function that the failure names.

use ir::{Edit, ItemKind, Module, Space, Symbol};
use rustc_hash::FxHashSet;

use super::{IrReducer, debug_info};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "focus",
    about: "Keeps only the function that the failure names, or that and its callees",
    stage: Stage::Module,
    tactics: &[Tactic::Named(propose)],
};

fn propose(module: &Module, name: &[u8]) -> Vec<Edit> {
    // Passes name their clones by adding a suffix, as in `f.resume`.
    let dots = name.iter().enumerate().filter(|(_, byte)| **byte == b'.').map(|(at, _)| at);
    let mut names =
        dots.chain([name.len()]).rev().map(|end| Symbol::unquoted(Space::Global, &name[..end]));
    let Some(named) =
        names.find(|it| module.item(*it).is_some_and(|it| it.kind == ItemKind::Definition))
    else {
        return Vec::new();
    };
    let keeping = |kept: FxHashSet<Symbol>| {
        let others =
            module.items_of(ItemKind::Definition).filter(|item| !kept.contains(&item.symbol));
        let edits: Vec<Edit> = others.map(|item| Edit::Declare(item.symbol)).collect();
        (!edits.is_empty()).then(|| Edit::All([edits, vec![Edit::Sweep]].concat()))
    };
    let alone = keeping([named].into_iter().collect());
    let with_callees =
        keeping(reached_from(module, named)).filter(|edit| Some(edit) != alone.as_ref());
    let narrowings = Vec::from_iter(alone.into_iter().chain(with_callees));
    // A unit's debug info outlives its functions, and may be most of the file.
    let stripping = debug_info::everything(module).pop();
    let stripped = |edit: &Edit| Some(Edit::All(vec![edit.clone(), stripping.clone()?]));
    narrowings.iter().filter_map(stripped).chain(narrowings.iter().cloned()).collect()
}

fn reached_from(module: &Module, start: Symbol) -> FxHashSet<Symbol> {
    let (mut reached, mut pending) = (FxHashSet::default(), vec![start]);
    while let Some(symbol) = pending.pop() {
        if let Some(item) = module.item(symbol).filter(|_| reached.insert(symbol)) {
            pending.extend(item.references.iter().filter(|it| it.space() == Space::Global));
        }
    }
    reached
}
