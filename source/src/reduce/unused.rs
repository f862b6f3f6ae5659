//! Removes declarations that nothing mentions, and with them all that only they need.

use reducers::{Stage, Tactic};

use super::SourceReducer;
use crate::tree::{Role, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "unused",
    about: "remove declarations that nothing names, and what only they need",
    stage: Stage::Module,
    tactics: &[Tactic::Together(with_their_needs), Tactic::Together(alone)],
};

fn with_their_needs(unit: &Unit) -> Vec<Edit> {
    roots(unit.tree()).collect()
}

/// The bug may be in a function that one of them calls.
fn alone(unit: &Unit) -> Vec<Edit> {
    roots(unit.tree()).map(Edit::alone).collect()
}

fn roots(tree: &Tree) -> impl Iterator<Item = Edit> {
    let roots = tree.liveness().roots.iter().map(|it| &tree.items[*it]);
    roots.filter(|it| it.role != Role::Directive).map(|it| tree.remove(it.span.clone()))
}
