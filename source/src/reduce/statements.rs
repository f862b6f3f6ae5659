//! Removes statements, or leaves only what is under them: `if (c) f();` becomes `f();`.

use reducers::{Stage, Tactic};

use super::{SourceReducer, in_order, last_first};
use crate::tree::{Item, Role, Scope, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "statements",
    about: "remove statements, and replace an if or a loop by what is under it",
    stage: Stage::Code,
    tactics: &[Tactic::Together(removed), Tactic::Apart(unwrapped)],
};

fn removed(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let edit = |item: &Item| match item.scope {
        Scope::Block => Some(tree.remove(item.span.clone()).given(uses(tree, item))),
        Scope::Branch => Some(tree.replace(item.span.clone(), &[";"])),
        _ => None,
    };
    in_order(tree.items.iter().filter_map(edit))
}

/// Whether code after it names what it declares.
fn uses(tree: &Tree, item: &Item) -> bool {
    let rest = item.span.end..item.parent.map_or(0, |it| tree.items[it].span.end);
    item.name.is_some_and(|name| !tree.mentions_in(name, &rest).is_empty())
}

fn unwrapped(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for (at, item) in tree.items.iter().enumerate().filter(|it| it.1.role == Role::Statement) {
        let span = || item.span.clone();
        for branch in tree.children(at).filter(|it| it.scope == Scope::Branch) {
            edits.push(tree.hoist(span(), branch.span.clone()));
            if tree.before(branch.span.start) == "else" {
                edits.push(tree.remove(branch.span.start - 1..branch.span.end));
            }
        }
        edits.extend(item.body.map(|body| tree.hoist(span(), tree.inside(body))));
        // What a condition or a `return` computes may be all that matters.
        let is_control = tree.children(at).any(|it| it.scope == Scope::Branch);
        let condition = tree.find(span(), "(").filter(|_| is_control).map(|it| tree.inside(it));
        for part in condition.into_iter().chain(item.value.clone()) {
            edits.push(tree.as_statement(span(), part));
        }
    }
    last_first(edits)
}
