//! Takes what is inside a class, a function or a lambda out of it.

use reducers::{Stage, Tactic};

use super::{SourceReducer, last_first};
use crate::edit::{Piece, Splice};
use crate::tree::{Role, Scope};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "unwrap",
    about: "replace a class, a function or a lambda by what is inside it",
    stage: Stage::Details,
    tactics: &[Tactic::Apart(unwrapped)],
};

fn unwrapped(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for (at, item) in tree.items.iter().enumerate() {
        let mut inner = tree.children(at).filter(|it| it.scope != Scope::Branch);
        let Some(first) = inner.next().filter(|_| item.role != Role::Namespace) else { continue };
        let contents = first.span.start..inner.last().unwrap_or(first).span.end;
        // `S<int>::f` becomes `f`, or else `f<int>` where the template moves on to its only member.
        let mentions = item.name.map_or(&[][..], |it| tree.mentions(it));
        let qualifiers = mentions.iter().map(|at| tree.name_start(*at)..tree.past(at + 1, "<") + 1);
        let qualifiers = Vec::from_iter(qualifiers.filter(|it| tree.before(it.end) == "::"));
        let outside =
            |start: usize| Splice::replace(start..item.span.end, [Piece::Copy(contents.clone())]);
        let plain = qualifiers.iter().cloned().map(Splice::remove);
        edits.push(tree.edit([outside(item.span.start)].into_iter().chain(plain)));
        if item.template.is_some() {
            let moved = qualifiers.iter().filter(|it| tree.is_name(it.end)).map(|it| {
                let pieces = [it.end..it.end + 1, tree.previous(it.end - 1)..it.end - 1];
                Splice::replace(it.start..it.end + 1, pieces.map(Piece::Copy))
            });
            edits.push(tree.edit([outside(item.start)].into_iter().chain(moved)));
        }
    }
    last_first(edits)
}
