//! Makes a specialisation the template itself.
//!
//! `template <class> struct S; template <class T> struct S<T *> { T x; };` becomes
//! `template <class T> struct S { T x; };`.

use reducers::{Stage, Tactic};

use super::{SourceReducer, last_first};
use crate::edit::{Piece, Splice};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "specialisations",
    about: "make a specialisation the primary template",
    stage: Stage::Details,
    tactics: &[Tactic::Apart(promoted)],
};

fn promoted(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for (item, name) in tree.named() {
        let primary =
            tree.declarations(name).find(|it| it.template.is_some() && tree.pattern(it).is_none());
        let (Some(primary), Some(pattern), Some(own)) =
            (primary, tree.pattern(item), item.template)
        else {
            continue;
        };
        let (parameters, theirs) =
            (tree.list(own), primary.template.map_or(Vec::new(), |it| tree.list(it)));
        // Each argument that is a parameter of its own keeps its name, and any other takes the primary's.
        let (mut head, arguments) = (Vec::new(), tree.list(pattern));
        for (at, fallback) in theirs.into_iter().enumerate() {
            let is_named = |it: &&std::ops::Range<usize>| {
                let name = tree.parameter((*it).clone()).0;
                name.zip(arguments.get(at))
                    .is_some_and(|(name, it)| !tree.mentions_in(name, it).is_empty())
            };
            head.extend((at > 0).then(|| Piece::word(",")));
            head.push(Piece::Copy(parameters.iter().find(is_named).cloned().unwrap_or(fallback)));
        }
        let rest =
            [tree.partner(own)..pattern, tree.after(pattern)..item.span.end].map(Piece::Copy);
        let whole = [vec![Piece::Copy(item.span.start..own + 1)], head, rest.to_vec()].concat();
        for (kept, going) in [(item, primary), (primary, item)] {
            let kept = Splice::replace(kept.span.clone(), whole.clone());
            edits.push(tree.edit([kept, Splice::remove(going.span.clone())]));
        }
    }
    last_first(edits)
}
