//! Replaces a type by `int` or by a part of it: `typename A<B>::type` becomes `int`, `B` or `A<B>`.

use reducers::{Stage, Tactic};

use super::{SourceReducer, last_first};
use crate::token::Kind;
use crate::tree::{Role, Span, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "types",
    about: "replace a type by int, void or one of its arguments, and drop qualifiers",
    stage: Stage::Details,
    tactics: &[Tactic::Apart(simplified)],
};

fn simplified(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    let mut is_declared = vec![false; tree.tokens.len()];
    for item in &tree.items {
        let lists = item.template.iter().chain(&item.parameters).flat_map(|it| tree.list(*it));
        let names = lists.filter_map(|it| tree.parameter(it).0).chain(item.name);
        names.for_each(|it| is_declared[it] = true);
        if let (Role::Function, Some(name), Some(open)) = (item.role, item.name, item.parameters) {
            // A function that returns nothing needs no `return`.
            let result =
                item.start..tree.name_start(name - usize::from(tree.before(name) == "operator"));
            edits.extend(["void", "auto"].map(|it| tree.replace(result.clone(), &[it])));
            let end = item.body.unwrap_or(item.span.end - 1);
            edits.extend(tree.find(open..end, "->").map(|it| tree.remove(it..end)));
        }
    }
    for span in tree.names().filter(|it| !is_declared[it.end - 1]) {
        edits.extend(of_name(tree, span));
    }
    for at in tree.all() {
        if tree.kind(at) == Kind::Type && tree.kind(at.wrapping_sub(1)) != Kind::Type {
            let end = (at..).find(|it| tree.kind(*it) != Kind::Type).unwrap_or(at);
            edits.push(tree.replace(at..end, &["int"]));
        }
        let follows_type =
            matches!(tree.kind(at.wrapping_sub(1)), Kind::Name | Kind::Type | Kind::Close);
        if matches!(tree.text(at), "*" | "&" | "&&") && follows_type && !tree.tokens[at].is_spaced {
            edits.push(tree.remove(at..at + 1));
        }
    }
    last_first(edits)
}

fn of_name(tree: &Tree, span: Span) -> Vec<Edit> {
    let (mut edits, before) = (Vec::new(), tree.before(span.start));
    if matches!(before, "." | "->") && span.len() == 1 {
        return edits;
    }
    let whole = span.start - usize::from(matches!(before, "struct" | "union" | "enum"))..span.end;
    let is_value = span.len() == 1
        && tree
            .declarations(span.start)
            .any(|it| matches!(it.role, Role::Variable | Role::Function))
        && tree.declarations(span.start).all(|it| !matches!(it.role, Role::Class | Role::Alias));
    if !is_value {
        edits.push(tree.replace(whole.clone(), &["int"]));
    }
    if span.len() > 1 && matches!(before, "<" | "," | "=") {
        edits.push(tree.replace(whole.clone(), &["void"]));
    }
    let plain = span.start + usize::from(tree.text(span.start) == "typename");
    for at in tree.outer(span.clone()) {
        if tree.kind(at) == Kind::Open {
            edits.extend(tree.list(at).into_iter().map(|it| tree.hoist(whole.clone(), it)));
            edits.push(tree.remove(tree.group(at)));
        }
        if tree.text(at) == "::" {
            let next = at + 1 + usize::from(tree.text(at + 1) == "template");
            edits.push(tree.hoist(span.clone(), plain..at));
            edits.push(tree.remove(span.start..next));
            // `A<B>::type` becomes `B::type`.
            let arguments =
                tree.opens(tree.previous(at), "<").then(|| tree.list(tree.previous(at)));
            let names = arguments.into_iter().flatten().filter(|it| tree.is_name(it.start));
            edits.extend(names.map(|it| tree.hoist(plain..at, it)));
        }
    }
    edits
}
