//! Removes members, and declarations that only seem to be used.

use reducers::{Stage, Tactic};

use super::{SourceReducer, in_order, last_first};
use crate::edit::Splice;
use crate::liveness::{is_declaration, is_part_of_class};
use crate::tree::{Item, Role, Scope, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "declarations",
    about: "remove members, overloads, declarators and any other declaration",
    stage: Stage::Code,
    tactics: &[
        Tactic::Together(members),
        Tactic::Together(overloads),
        Tactic::Apart(by_name),
        Tactic::Apart(parts),
    ],
};

/// With more mentions than this, one more or less is no reason to try again.
const FEW_MENTIONS: usize = 4;

fn removed(tree: &Tree, item: &Item) -> Edit {
    let mentions = item.name.map(|it| tree.mentions(it).len().min(FEW_MENTIONS));
    tree.remove(item.span.clone()).given(mentions)
}

/// A member is often kept by a mention of another class's.
fn members(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    // Without its `public:`, the rest of a class would be of no use.
    let is_due = |it: &&Item| it.scope == Scope::Class && tree.text(it.start) != "public";
    let (parts, others): (Vec<_>, Vec<_>) =
        tree.items.iter().filter(is_due).partition(|it| is_part_of_class(tree, it));
    [others, parts]
        .into_iter()
        .flat_map(|it| in_order(it.iter().map(|it| removed(tree, it))))
        .collect()
}

fn overloads(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let is_one = |(item, name): &(&Item, usize)| {
        item.scope == Scope::File
            && item.role != Role::Namespace
            && tree.declarations(*name).len() > 1
    };
    in_order(tree.named().filter(is_one).map(|(item, _)| removed(tree, item)))
}

/// All the declarations of a name at once.
fn by_name(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let all = |(_, name): (&Item, usize)| {
        let items = tree.declarations(name).filter(|it| is_declaration(tree, it));
        let mentions = tree.mentions(name).len().min(FEW_MENTIONS);
        tree.edit(items.map(|it| Splice::remove(it.span.clone()))).given(mentions)
    };
    let is_due = |(item, name): &(&Item, usize)| {
        tree.is_first(*name) && (item.scope == Scope::File || tree.declarations(*name).len() > 1)
    };
    last_first(tree.named().filter(is_due).map(all))
}

fn parts(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for item in &tree.items {
        let end = item.span.end - 1;
        if let (Role::Class | Role::Enum, Some(body)) = (item.role, item.body) {
            edits.push(tree.remove(item.colon.unwrap_or(body)..tree.after(body)));
            edits.push(tree.remove(tree.inside(body)));
            edits.push(tree.remove(tree.after(body)..end));
        }
        if item.role == Role::Label {
            edits.push(tree.remove(item.span.clone()));
        }
        let declarators = tree.elements(item.start..end);
        if let (Some(name), [first, others @ ..]) = (item.name, &declarators[..])
            && !item.other_names.is_empty()
            && !others.is_empty()
        {
            let own = (item.body.is_none()).then_some(name..first.end);
            edits.extend(own.into_iter().chain(others.to_vec()).map(|it| tree.remove_element(it)));
        }
    }
    last_first(edits)
}
