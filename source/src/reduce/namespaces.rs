//! Dissolves a namespace: `namespace n { int x; } int y = n::x;` becomes `int x; int y = x;`.

use reducers::{Stage, Tactic};

use super::{SourceReducer, last_first};
use crate::edit::Splice;
use crate::tree::{Item, Role, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "namespaces",
    about: "dissolve namespaces and extern \"C\", or join their parts",
    stage: Stage::Details,
    tactics: &[Tactic::Together(dissolved), Tactic::Together(joined), Tactic::Apart(left)],
};

fn namespaces(tree: &Tree) -> impl Iterator<Item = &Item> {
    tree.items.iter().filter(|it| it.role == Role::Namespace)
}

fn opened(tree: &Tree, item: &Item) -> [Splice; 2] {
    let inside = item.body.map_or(item.span.end..item.span.end, |it| tree.inside(it));
    [item.span.start..inside.start, inside.end..item.span.end].map(Splice::remove)
}

/// The mentions of a namespace that the items inside it can do without.
fn qualifiers(tree: &Tree, name: usize) -> impl Iterator<Item = Splice> {
    tree.mentions(name).iter().filter_map(|&at| {
        let start = tree.name_start(at);
        let is_directive = tree.before(start) == "namespace" && tree.before(start - 1) == "using";
        let is_import = tree.before(start) == "using" && start == at;
        match tree.text(at + 1) {
            ";" if is_directive => Some(Splice::remove(start - 2..at + 2)),
            "::" if is_import && tree.text(at + 3) == ";" => Some(Splice::remove(at - 1..at + 4)),
            "::" if tree.before(start) != "namespace" || is_directive => {
                Some(Splice::remove(at..at + 2))
            }
            _ => None,
        }
    })
}

fn dissolved(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let edit = |item: &Item| {
        let Some(name) = item.name else { return Some(tree.edit(opened(tree, item))) };
        let mut parts = tree.declarations(name).filter(|it| it.role == Role::Namespace).peekable();
        parts.peek().filter(|it| it.span == item.span)?;
        let splices = parts.flat_map(|it| opened(tree, it)).chain(qualifiers(tree, name));
        Some(tree.edit(splices).known_as((tree.word(name), tree.mentions(name).len().ilog2())))
    };
    namespaces(tree).filter_map(edit).collect()
}

/// `std` must often stay, but once is enough.
fn joined(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let edit = |item: &Item| {
        let next = tree.items.get(item.next).filter(|it| it.span.start == item.span.end)?;
        let is_same =
            next.role == Role::Namespace && tree.word(next.name?) == tree.word(item.name?);
        let body = next.body.filter(|_| is_same && item.body.is_some())?;
        Some(tree.remove(item.span.end - 1..body + 1))
    };
    namespaces(tree).filter_map(edit).collect()
}

/// One part alone, and the code after a namespace taken into it, where it needs no qualifier.
fn left(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for (item, name) in namespaces(tree).filter_map(|it| Some((it, it.name?))) {
        edits.push(tree.edit(opened(tree, item)));
        let inner = qualifiers(tree, name).filter(|it| item.span.contains(&it.span.start));
        edits.push(tree.edit(inner));
    }
    last_first(edits)
}
