//! Removes what a declaration can do without: `inline`, attributes, `noexcept(...)`, `requires`.

use std::collections::BTreeMap;

use reducers::{Stage, Tactic};

use super::{SourceReducer, in_order};
use crate::edit::{Piece, Splice};
use crate::token::Kind;
use crate::tree::{Role, Span, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "specifiers",
    about: "remove specifiers, qualifiers, attributes, access labels and constraints",
    stage: Stage::Code,
    tactics: &[Tactic::Apart(public), Tactic::Apart(by_word), Tactic::Together(each)],
};

/// Once all is public, friends and labels can go.
fn public(unit: &Unit) -> Vec<Edit> {
    let (tree, mut splices) = (unit.tree(), Vec::new());
    for item in &tree.items {
        let key = tree.find(item.start..item.name.unwrap_or(item.start), "class");
        if item.role == Role::Label && is_access(tree.text(item.start)) {
            splices.push(Splice::remove(item.span.clone()));
        } else if let (Role::Class, Some(key)) = (item.role, key) {
            splices.push(Splice::replace(key..key + 1, [Piece::word("struct")]));
        }
        let bases = tree.after_colon(item).into_iter().flat_map(|it| tree.outer(it));
        splices.extend(
            bases.filter(|at| is_access(tree.text(*at))).map(|at| Splice::remove(at..at + 1)),
        );
    }
    vec![tree.edit(splices)]
}

fn is_access(word: &str) -> bool {
    matches!(word, "public" | "private" | "protected")
}

/// `const` on a member and on its definition can only go together.
fn by_word(unit: &Unit) -> Vec<Edit> {
    let (tree, mut words) = (unit.tree(), BTreeMap::<_, Vec<_>>::new());
    for span in specifiers(tree) {
        words.entry(tree.text(span.start)).or_default().push(Splice::remove(span));
    }
    let all = |(word, splices): (&str, Vec<_>)| {
        let scale = splices.len().ilog2();
        tree.edit(splices).known_as((word, scale))
    };
    words.into_iter().filter(|it| it.1.len() > 1).map(all).collect()
}

fn each(unit: &Unit) -> Vec<Edit> {
    in_order(specifiers(unit.tree()).map(|it| unit.tree().remove(it)))
}

fn specifiers(tree: &Tree) -> impl Iterator<Item = Span> {
    let end = |at: usize| match (tree.kind(at), tree.text(at)) {
        _ if let Some(end) = tree.attribute_end(at) => Some(end),
        (_, "noexcept" | "explicit") => Some(tree.past(at + 1, "(")),
        (_, "throw") if tree.before(at) == ")" => Some(tree.past(at + 1, "(")),
        (_, "extern") => Some(at + 1 + usize::from(tree.kind(at + 1) == Kind::Literal))
            .filter(|it| tree.text(*it) != "{"),
        (_, "requires") if matches!(tree.before(at), ">" | ")" | "const" | "noexcept") => {
            Some(tree.constraint_end(at + 1))
        }
        (Kind::Specifier, _) => Some(at + 1),
        (Kind::Type, "signed" | "unsigned" | "long" | "short")
            if tree.kind(at + 1) == Kind::Type =>
        {
            Some(at + 1)
        }
        _ => None,
    };
    tree.all().filter_map(move |at| Some(at..end(at)?))
}
