//! Replaces an expression by a constant or by a part of it: `f(a + b)` becomes `0`, `a + b` or `f(a)`.

use reducers::{Stage, Tactic};

use super::{SourceReducer, last_first};
use crate::token::Kind;
use crate::tree::{Role, Scope, Span, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "expressions",
    about: "replace an expression by a constant, an operand or an argument",
    stage: Stage::Details,
    tactics: &[Tactic::Apart(simplified)],
};

fn simplified(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    let mut pending = expressions(tree);
    while let Some(span) = pending.pop() {
        let operands = operands(tree, span.clone());
        if span.len() > 1 || tree.kind(span.start) != Kind::Literal {
            let is_condition = matches!(tree.before(span.start), "&&" | "||" | "<" | "=" | ",");
            edits.push(tree.replace(span.clone(), &["0"]));
            edits.extend(is_condition.then(|| tree.replace(span.clone(), &["true"])));
        }
        match &operands[..] {
            [only] if *only == span => edits.extend(parts(tree, span)),
            _ => {
                edits.extend(operands.iter().map(|it| tree.hoist(span.clone(), it.clone())));
                for [left, right] in operands.array_windows().filter(|_| operands.len() > 2) {
                    edits.extend(
                        [left.end..right.end, left.start..right.start].map(|it| tree.remove(it)),
                    );
                }
                pending.extend(operands);
            }
        }
    }
    last_first(edits)
}

/// Whatever may be one. A list of parameters is none.
fn expressions(tree: &Tree) -> Vec<Span> {
    let (mut found, mut is_list) = (Vec::new(), vec![true; tree.tokens.len()]);
    for item in &tree.items {
        let declaring = item.template.into_iter().chain(item.parameters);
        found.extend(
            declaring.clone().flat_map(|it| tree.list(it)).filter_map(|it| tree.parameter(it).1),
        );
        declaring.chain(item.body).for_each(|it| is_list[it] = false);
        let in_code = matches!(item.scope, Scope::Block | Scope::Branch);
        if in_code && tree.before(item.span.start) == "{" {
            is_list[item.span.start - 1] = false;
        }
        let is_plain = item.role == Role::Statement
            && item.body.is_none()
            && tree.operand_end(item.start).is_some_and(|it| it < item.span.end);
        match &item.value {
            _ if in_code && is_plain => found.push(item.start..item.span.end - 1),
            Some(value) if item.role != Role::Alias => found.push(value.clone()),
            _ => {}
        }
    }
    for open in tree.all().filter(|at| tree.kind(*at) == Kind::Open && is_list[*at]) {
        let is_value = |it: &Span| match tree.text(open) {
            "#" => false,
            // Most arguments of templates are types, which have a reducer of their own.
            "<" => {
                tree.name_end(it.start) != Some(it.end) && tree.kind(it.start) != Kind::Type
                    || tree.before(it.end).contains("value")
                    || tree.text(tree.previous(it.end).wrapping_sub(1)).ends_with("_v")
            }
            _ => tree.kind(it.start) != Kind::Type,
        };
        found.extend(tree.list(open).into_iter().filter(is_value));
    }
    found
}

fn operands(tree: &Tree, span: Span) -> Vec<Span> {
    let (mut operands, mut at) = (Vec::new(), span.start);
    while at < span.end {
        let end = tree.operand_end(at).map(|it| it.min(span.end));
        operands.extend(end.map(|end| at..end));
        at = end.unwrap_or(tree.after(at));
    }
    operands
}

/// Of one operand: each argument alone, and the operand without its last calls or members.
fn parts(tree: &Tree, span: Span) -> Vec<Edit> {
    let mut edits = Vec::new();
    for at in tree.outer(span.clone()) {
        let is_bracket = tree.kind(at) == Kind::Open && tree.text(at) != "<";
        if is_bracket {
            edits.extend(tree.list(at).into_iter().map(|it| tree.hoist(span.clone(), it)));
        }
        if at > span.start && (is_bracket || matches!(tree.text(at), "." | "->")) {
            edits.push(tree.remove(at..span.end));
        }
        if matches!(tree.text(at), "." | "->") {
            edits.push(tree.remove(span.start..at + 1));
        }
    }
    edits
}
