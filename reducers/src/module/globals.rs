//! Removes variables, aliases and initialisers, and whatever nothing refers to.

use ir::{Cleanup, Edit, ItemKind, Module, Place, Role, Value};

use super::IrReducer;
use crate::{Reducer, Stage, Tactic};

pub(super) const UNUSED: IrReducer = Reducer {
    name: "unused",
    about: "Removes declarations, variables, types, attributes and metadata that nothing uses",
    stage: Stage::Module,
    tactics: &[Tactic::Together(sweep), Tactic::Together(special)],
};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "globals",
    about: "Removes variables, and unused entities one by one",
    stage: Stage::Details,
    tactics: &[Tactic::Together(unreferenced), Tactic::Together(variables)],
};

pub(super) const ALIASES: IrReducer = Reducer {
    name: "aliases",
    about: "Replaces aliases and ifuncs by what they point to, or removes them",
    stage: Stage::Details,
    tactics: &[Tactic::Together(resolved_aliases), Tactic::Together(aliases)],
};

pub(super) const INITIALIZERS: IrReducer = Reducer {
    name: "initializers",
    about: "Turns variables into declarations, or zeroes them",
    stage: Stage::Details,
    tactics: &[Tactic::Together(declarations), Tactic::Together(zeroes)],
};

fn sweep(module: &Module) -> Vec<Edit> {
    Vec::from_iter((!module.orphans(Cleanup::Thorough).is_empty()).then_some(Edit::Sweep))
}

/// Lists such as `llvm.used` keep everything in them alive.
fn special(module: &Module) -> Vec<Edit> {
    let lists = module.items_of(ItemKind::Variable).filter(|item| item.is_reserved());
    lists.map(|item| Edit::Remove(item.symbol)).collect()
}

fn unreferenced(module: &Module) -> Vec<Edit> {
    let mentioned: rustc_hash::FxHashSet<_> = module
        .items()
        .flat_map(|item| item.references.iter().filter(|it| **it != item.symbol))
        .collect();
    let orphans = module.orphans(Cleanup::Thorough).iter().filter(|it| !mentioned.contains(it));
    orphans.map(|symbol| Edit::Remove(*symbol)).collect()
}

fn variables(module: &Module) -> Vec<Edit> {
    module.items_of(ItemKind::Variable).map(|item| Edit::Remove(item.symbol)).collect()
}

fn aliases(module: &Module) -> Vec<Edit> {
    module.items_of(ItemKind::Alias).map(|item| Edit::Remove(item.symbol)).collect()
}

fn resolved_aliases(module: &Module) -> Vec<Edit> {
    let resolved = |item: &ir::Item| {
        let alias = item.statement();
        let target = alias.operands.first()?;
        let is_alias = |symbol| module.item(symbol).is_some_and(|it| it.kind == ItemKind::Alias);
        let is_final = alias.reference_in(target.span).is_none_or(|it| !is_alias(it));
        let has_same_type = alias.keyword() == b"alias" || module.dialect.opaque_pointers;
        (is_final && has_same_type)
            .then(|| Edit::Replace { old: item.symbol, new: alias.slice(target.span) })
    };
    module.items_of(ItemKind::Alias).filter_map(resolved).collect()
}

fn declarations(module: &Module) -> Vec<Edit> {
    let variables = module.items_of(ItemKind::Variable).filter(|item| !item.is_reserved());
    variables
        .filter(|item| item.statement().operands_in(Role::Initializer).next().is_some())
        .filter(|item| !module.needs_definition(item.symbol))
        .map(|item| Edit::Declare(item.symbol))
        .collect()
}

fn zeroes(module: &Module) -> Vec<Edit> {
    let zeroed = |item: &ir::Item| {
        let value = item.statement().operands_in(Role::Initializer).next()?;
        let text = module.dialect.zero(&value.ty);
        (value.value != Value::Undefined && item.statement().at(value.span) != text)
            .then_some(Edit::Splice { place: Place::Item(item.symbol), span: value.span, text })
    };
    module
        .items_of(ItemKind::Variable)
        .filter(|item| !item.is_reserved())
        .filter_map(zeroed)
        .collect()
}
