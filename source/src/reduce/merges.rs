//! Lets one declaration serve for another, which then goes.

use reducers::{Stage, Tactic};

use super::SourceReducer;
use crate::edit::{Piece, Splice};
use crate::tree::{Item, Role, Scope};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "merges",
    about: "use one class, variable or function in the place of another",
    stage: Stage::Types,
    tactics: &[Tactic::Apart(merged)],
};

/// There is an edit for each pair.
const MOST_DECLARATIONS: usize = 24;

fn merged(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    let is_due = |(item, name): &(&Item, usize)| {
        item.role != Role::Namespace
            && item.scope != Scope::Class
            && tree.is_name(*name)
            && tree.is_first(*name)
    };
    let named = Vec::from_iter(tree.named().filter(is_due));
    if unit.headers.is_some() || named.len() > MOST_DECLARATIONS {
        return edits;
    }
    let sort = |it: &Item| {
        (it.template.is_some(), if it.role == Role::Alias { Role::Class } else { it.role })
    };
    for &(item, name) in named.iter().rev() {
        for &(_, other) in named.iter().filter(|it| it.1 != name && sort(it.0) == sort(item)) {
            let own = tree.declarations(name).filter(|it| it.scope == item.scope);
            let uses = tree.mentions(name).iter();
            let renamed =
                uses.map(|at| Splice::replace(*at..at + 1, [Piece::New(tree.tokens[other])]));
            edits.push(tree.edit(own.map(|it| Splice::remove(it.span.clone())).chain(renamed)));
        }
    }
    edits
}
