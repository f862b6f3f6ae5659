//! Puts a definition in the place of its name: that of a typedef, an alias, a concept, a constant, or
//! a class that only derives from another.

use reducers::{Stage, Tactic};

use super::substitution::Bindings;
use super::{SourceReducer, last_first};
use crate::edit::{Piece, Splice};
use crate::tree::{Item, Role, Scope, Span, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "aliases",
    about: "inline typedefs, aliases, concepts and constants",
    stage: Stage::Details,
    tactics: &[Tactic::Apart(everywhere), Tactic::Apart(once)],
};

struct Definition<'a> {
    item: &'a Item,
    name: usize,
    value: Span,
}

fn definitions(tree: &Tree) -> impl Iterator<Item = Definition<'_>> {
    tree.named().filter_map(|(item, name)| {
        let value = match (item.role, &tree.after_colon(item)[..]) {
            (Role::Alias | Role::Variable, _) => item.value.clone()?,
            (Role::Class, [base]) => {
                base.start + usize::from(tree.text(base.start) == "public")..base.end
            }
            _ => return None,
        };
        Some(Definition { item, name, value })
    })
}

fn everywhere(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let edit = |it: Definition| {
        let uses = Vec::from_iter(it.uses(tree).map(|used| it.inlined(tree, used)));
        let is_used = !uses.is_empty();
        is_used.then(|| tree.edit([Splice::remove(it.item.span.clone())].into_iter().chain(uses)))
    };
    last_first(definitions(tree).filter_map(edit))
}

/// `typename X<A>::type` picks one of several definitions, and each use may pick another.
fn once(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for definition in definitions(tree) {
        let is_special =
            |used: &usize| tree.opens(used + 1, "<") || tree.qualifier(*used).is_some();
        let uses = definition.uses(tree).filter(is_special);
        edits.extend(uses.map(|used| tree.edit([definition.inlined(tree, used)])));
    }
    last_first(edits)
}

impl Definition<'_> {
    fn uses(&self, tree: &Tree) -> impl Iterator<Item = usize> {
        let Self { item, name, .. } = *self;
        let owner = tree.owner(item).and_then(|it| it.name).map(|it| tree.word(it));
        let around = item.parent.map(|it| &tree.items[it]).filter(|_| item.scope != Scope::File);
        let is_unique = tree.declarations(name).len() == 1;
        let is_use = move |at: &usize| {
            let is_meant = match tree.qualifier(*at) {
                _ if is_unique || item.scope == Scope::File => true,
                Some(qualifier) => Some(tree.word(qualifier)) == owner,
                None => around.is_some_and(|it| it.span.contains(at)),
            };
            is_meant
                && !item.span.contains(at)
                && !matches!(tree.before(*at), "." | "->")
                && (is_unique || tree.declarations(name).all(|it| it.name != Some(*at)))
        };
        tree.mentions(name).iter().copied().filter(is_use)
    }

    fn inlined(&self, tree: &Tree, used: usize) -> Splice {
        let mut bindings = Bindings::default().bind_template(tree, self.item, used);
        if let Some((owner, qualifier)) = tree.owner(self.item).zip(tree.qualifier(used)) {
            bindings = bindings.bind_template(tree, owner, qualifier);
        }
        let (mut span, mut value) =
            (tree.name_start(used)..tree.past(used + 1, "<"), self.value.clone());
        // In `typename Alias::type`, the keyword is about the member.
        if tree.text(span.end) == "::" {
            span.start += usize::from(tree.text(span.start) == "typename");
            value.start += usize::from(tree.text(value.start) == "typename");
        }
        let mut pieces = bindings.copy(tree, value.clone());
        let is_whole = |at| matches!(tree.text(at), "," | ";" | ")" | "=" | "(" | "<" | ">");
        let stands_alone = is_whole(span.start.wrapping_sub(1)) && is_whole(span.end);
        if self.item.role == Role::Variable
            && !stands_alone
            && tree.operand_end(value.start) != Some(value.end)
        {
            pieces = [vec![Piece::word("(")], pieces, vec![Piece::word(")")]].concat();
        }
        Splice::replace(span, pieces)
    }
}
