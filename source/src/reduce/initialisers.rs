//! Removes initialisers and defaults, or keeps only them: `int x = f();` becomes `int x;` or `f();`.

use reducers::{Stage, Tactic};

use super::{SourceReducer, in_order, last_first};
use crate::token::Kind;
use crate::tree::{Role, Scope};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "initialisers",
    about: "remove initialisers, those of constructors too, and default arguments",
    stage: Stage::Code,
    tactics: &[Tactic::Together(removed), Tactic::Apart(kept)],
};

fn removed(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for item in &tree.items {
        let value = item.value.clone().filter(|it| tree.before(it.start) == "=");
        if item.role != Role::Alias && tree.text(item.start) != "concept" {
            edits.extend(value.map(|it| tree.remove(it.start - 1..it.end)));
        }
        let direct = item.name.map(|it| it + 1).filter(|it| tree.kind(*it) == Kind::Open);
        if item.role == Role::Variable {
            edits.extend(direct.map(|it| tree.remove(tree.group(it))));
        }
        if item.role == Role::Function {
            edits.extend(tree.after_colon(item).into_iter().map(|it| tree.remove_element(it)));
        }
        for parameter in item.template.iter().chain(&item.parameters).flat_map(|it| tree.list(*it))
        {
            edits.extend(tree.parameter(parameter).1.map(|it| tree.remove(it.start - 1..it.end)));
        }
    }
    in_order(edits)
}

fn kept(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let locals =
        tree.items.iter().filter(|it| it.role == Role::Variable && it.scope == Scope::Block);
    last_first(locals.filter_map(|it| Some(tree.as_statement(it.span.clone(), it.value.clone()?))))
}
