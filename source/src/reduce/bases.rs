//! Removes a base class, or puts its members or its own bases in its place.

use reducers::{Stage, Tactic};

use super::substitution::Bindings;
use super::{SourceReducer, in_order, last_first};
use crate::edit::{Piece, Splice};
use crate::tree::{Item, Role, Span, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "bases",
    about: "remove base classes, or merge them into the derived class",
    stage: Stage::Code,
    tactics: &[Tactic::Together(removed), Tactic::Apart(merged)],
};

fn bases(tree: &Tree) -> impl Iterator<Item = (&Item, Span)> {
    let classes = tree.items.iter().filter(|it| matches!(it.role, Role::Class | Role::Enum));
    classes.flat_map(|class| tree.after_colon(class).into_iter().map(move |it| (class, it)))
}

fn removed(unit: &Unit) -> Vec<Edit> {
    in_order(bases(unit.tree()).map(|(_, base)| unit.tree().remove_element(base)))
}

fn merged(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for (class, base) in bases(tree) {
        let used = tree.outer(base.clone()).filter(|at| tree.is_name(*at)).last();
        let Some((used, body)) = used.zip(class.body) else { continue };
        for definition in tree.declarations(used).filter(|it| it.span != class.span) {
            let (Role::Class, Some(members)) = (definition.role, definition.body) else { continue };
            let bindings = Bindings::default().bind_template(tree, definition, used);
            let further = match definition.colon {
                Some(colon) => {
                    Splice::replace(base.clone(), bindings.copy(tree, colon + 1..members))
                }
                None => Splice::remove_element(base.clone()),
            };
            let mut pieces = vec![Piece::Copy(body..body + 1)];
            pieces.extend(bindings.copy(tree, tree.inside(members)));
            edits.push(tree.edit([further.clone(), Splice::replace(body..body + 1, pieces)]));
            edits.extend(definition.colon.map(|_| tree.edit([further])));
        }
    }
    last_first(edits)
}
