//! Turns definitions into declarations: `int f() { ... }` becomes `int f();`.

use reducers::{Stage, Tactic};

use super::SourceReducer;
use crate::edit::{Piece, Splice};
use crate::tree::{Item, Role, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "function-bodies",
    about: "turn function definitions into declarations, or empty them",
    stage: Stage::Module,
    tactics: &[
        Tactic::Together(|unit| of_run_time(unit.tree())),
        Tactic::Together(of_compile_time),
        Tactic::Seldom(emptied),
    ],
};

/// No valid code needs these bodies to compile, so they go in bulk.
pub(crate) fn of_run_time(tree: &Tree) -> Vec<Edit> {
    let plain = definitions(tree).filter(|(item, _)| !may_be_evaluated(tree, item));
    plain.map(|(item, body)| declared(tree, item, body)).collect()
}

fn of_compile_time(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let others = definitions(tree).filter(|(item, _)| may_be_evaluated(tree, item));
    others.map(|(item, body)| declared(tree, item, body)).collect()
}

fn emptied(unit: &Unit) -> Vec<Edit> {
    definitions(unit.tree()).map(|(_, body)| unit.tree().remove(unit.tree().inside(body))).collect()
}

fn definitions(tree: &Tree) -> impl Iterator<Item = (&Item, usize)> {
    tree.items.iter().filter(|it| it.role == Role::Function).filter_map(|it| Some((it, it.body?)))
}

fn may_be_evaluated(tree: &Tree, function: &Item) -> bool {
    let head = function.start..function.body.unwrap_or(function.span.end);
    let deduces = tree.has_specifier(function, "auto") && tree.find(head.clone(), "->").is_none();
    deduces
        || head.into_iter().any(|at| tree.text(at) == "auto" && tree.text(at + 1) == ")")
        || ["constexpr", "consteval"].iter().any(|it| tree.has_specifier(function, it))
}

fn declared(tree: &Tree, function: &Item, body: usize) -> Edit {
    // A member cannot be declared again outside its class.
    if tree.owner_named(function).is_some() {
        return tree.remove(function.span.clone());
    }
    let start = function.colon.unwrap_or(body);
    let start = start - usize::from(tree.before(start) == "try");
    let mut splices = vec![Splice::replace(start..function.span.end, [Piece::word(";")])];
    // Only a friend's definition may have attributes.
    if tree.has_specifier(function, "friend") {
        splices.push(Splice::remove(function.start..tree.past_attributes(function.start)));
    }
    tree.edit(splices)
}
