//! Puts a function's body in the place of a call.

use reducers::{Stage, Tactic};

use super::substitution::Bindings;
use super::{SourceReducer, last_first};
use crate::edit::{Piece, Splice};
use crate::tree::{Item, Role, Scope, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "calls",
    about: "inline a function that is called once or twice",
    stage: Stage::Details,
    tactics: &[Tactic::Apart(inlined)],
};

/// With more mentions the function stays, and the file only grows.
const MOST_MENTIONS: usize = 4;

fn inlined(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for (function, name) in tree.named().filter(|it| tree.mentions(it.1).len() <= MOST_MENTIONS) {
        let Some((parameters, body)) = function.parameters.zip(function.body) else { continue };
        for &used in tree.mentions(name).iter().filter(|at| !function.span.contains(at)) {
            let arguments = tree.past(used + 1, "<");
            if !tree.opens(arguments, "(") {
                continue;
            }
            let bindings = Bindings::default().bind_template(tree, function, used);
            let bindings = bindings.bind(tree, parameters, arguments);
            let (inside, call) = (tree.inside(body), tree.name_start(used)..tree.after(arguments));
            if tree.text(inside.start) == "return" && inside.len() > 2 {
                let value = bindings.copy(tree, inside.start + 1..inside.end - 1);
                edits.push(tree.edit([Splice::replace(call, value)]));
            }
            let Some(statement) = statement_around(tree, used) else { continue };
            let replacing = |pieces| tree.edit([Splice::replace(statement.span.clone(), pieces)]);
            edits.push(replacing(bindings.copy(tree, inside.clone())));
            // The parameters may be needed as variables, for their types.
            let locals = tree
                .list(parameters)
                .into_iter()
                .flat_map(|it| [Piece::Copy(it), Piece::word(";")]);
            edits.push(replacing(locals.chain([Piece::Copy(inside)]).collect()));
        }
    }
    last_first(edits)
}

fn statement_around(tree: &Tree, at: usize) -> Option<&Item> {
    let started = tree.items.partition_point(|it| it.span.start <= at).checked_sub(1)?;
    let mut around =
        std::iter::successors(Some(&tree.items[started]), |it| Some(&tree.items[it.parent?]));
    around
        .find(|it| it.span.contains(&at))
        .filter(|it| it.scope == Scope::Block && it.role != Role::Function)
}
