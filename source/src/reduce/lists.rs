//! Removes elements from any list in brackets: arguments, enumerators, captures, initialisers.

use reducers::{Stage, Tactic};

use super::{SourceReducer, in_order, last_first};
use crate::token::Kind;
use crate::tree::{Span, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "lists",
    about: "remove arguments, enumerators, captures and the elements of initialisers",
    stage: Stage::Details,
    tactics: &[Tactic::Together(of_long_lists), Tactic::Apart(of_short_lists)],
};

/// A longer list is seldom needed whole.
const SHORT: usize = 4;

fn lists(tree: &Tree) -> impl Iterator<Item = Vec<Span>> {
    let is_list = |at: &usize| {
        tree.kind(*at) == Kind::Open
            && tree.text(*at) != "#"
            && tree.find(tree.inside(*at), ";").is_none()
    };
    tree.all().filter(is_list).map(|open| tree.list(open))
}

fn of_long_lists(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    in_order(lists(tree).filter(|it| it.len() > SHORT).flatten().map(|it| tree.remove_element(it)))
}

fn of_short_lists(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for list in lists(tree).filter(|it| it.len() <= SHORT) {
        if let [first, .., last] = &list[..] {
            edits.push(tree.remove(first.start..last.end));
        }
        edits.extend(list.into_iter().map(|it| tree.remove_element(it)));
    }
    last_first(edits)
}
