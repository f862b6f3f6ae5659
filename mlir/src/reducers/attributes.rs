//! Removes attributes and properties, and parts of those that stay.

use std::collections::BTreeMap;
use std::ops::Range;

use reducers::{Reducer, Stage, Tactic};

use super::MlirReducer;
use crate::edit::Action;
use crate::module::{Attribute, Op};
use crate::scan::{group_end, items};
use crate::text::{spliced, tokens};
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "attributes",
    about: "Removes attributes and properties, and the items of arrays and dictionaries",
    stage: Stage::Details,
    tactics: &[Tactic::Together(discardable), Tactic::Together(properties), Tactic::Seldom(parts)],
};

/// No operation that has one of these can do without it.
const NEEDED: [&str; 6] =
    ["", "function_type", "callee", "operandSegmentSizes", "resultSegmentSizes", "indexing_maps"];
/// A longer list loses a half at a time.
const MOST_SINGLE_ITEMS: usize = 8;
/// Each edit holds the whole new value, so one value gets only so many at a time.
const MOST_LISTS: usize = 16;

fn may_go(op: &Op, attribute: &Attribute) -> bool {
    match &*attribute.name {
        "sym_name" => &*op.name == "builtin.module",
        "value" | "values" => !op.name.contains("const"),
        name => !NEEDED.contains(&name),
    }
}

fn dropping(module: &Module, list: fn(&Op) -> &[Attribute]) -> Vec<Edit> {
    let mut edits = Vec::new();
    for op in module.ops() {
        let optional = list(op).iter().filter(|it| may_go(op, it));
        edits.extend(optional.map(|it| Edit::At(op.id, Action::DropAttribute(it.name.clone()))));
    }
    edits
}

fn discardable(module: &Module) -> Vec<Edit> {
    dropping(module, |op| &op.attributes)
}

/// For each name that anyone may add to an operation or to its arguments: the edits that drop it.
pub(super) fn added(module: &Module) -> Vec<Vec<Edit>> {
    let mut by_name = BTreeMap::<&str, Vec<Edit>>::new();
    for op in module.ops() {
        let of_values =
            op.properties.iter().filter(|it| matches!(&*it.name, "arg_attrs" | "res_attrs"));
        for Attribute { name, .. } in op.attributes.iter().chain(of_values) {
            by_name
                .entry(name)
                .or_default()
                .push(Edit::At(op.id, Action::DropAttribute(name.clone())));
        }
    }
    by_name.into_values().collect()
}

fn properties(module: &Module) -> Vec<Edit> {
    dropping(module, |op| &op.properties)
}

fn parts(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for op in module.ops() {
        for Attribute { name, value } in op.all_attributes().filter(|it| may_go(op, it)) {
            let Some(value) = value.as_ref().filter(|it| !it.starts_with("dense")) else {
                continue;
            };
            let shorter = cuts(value).into_iter().map(|cut| spliced(value, [(cut, "")]));
            edits.extend(
                shorter.map(|it| Edit::At(op.id, Action::SetAttribute(name.clone(), it.into()))),
            );
        }
    }
    edits
}

/// Items of arrays, of dictionaries and of `<name = value, ...>`, each with a comma.
fn cuts(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let lists = tokens(text).filter(|(_, at)| matches!(&text[at.clone()], "[" | "{" | "<"));
    for (_, open) in lists.take(MOST_LISTS) {
        let end = group_end(text.as_bytes(), open.start).filter(|end| *end > open.end + 1);
        let items = end.map_or(Vec::new(), |end| items(text, open.end..end - 1));
        let is_named = |at: &Range<usize>| text[at.clone()].split(' ').nth(1) == Some("=");
        if &text[open] == "<" && !items.iter().all(is_named) {
            continue;
        }
        let step = if items.len() > MOST_SINGLE_ITEMS { items.len().div_ceil(2) } else { 1 };
        for first in (0..items.len()).step_by(step) {
            found.push(match (items.get(first + step), first.checked_sub(1)) {
                (Some(next), _) => items[first].start..next.start,
                (None, Some(before)) => items[before].end..items[items.len() - 1].end,
                (None, None) => items[0].clone(),
            });
        }
    }
    found
}
