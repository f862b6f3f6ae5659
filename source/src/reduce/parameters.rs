//! Removes a function's parameter, together with its argument in every call.

use reducers::{Stage, Tactic};

use super::{SourceReducer, in_order, last_first};
use crate::edit::Splice;
use crate::tree::{Item, Role, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "parameters",
    about: "remove parameters with their arguments, and the names of unused ones",
    stage: Stage::Details,
    tactics: &[Tactic::Together(unnamed), Tactic::Apart(removed)],
};

fn unnamed(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for item in &tree.items {
        let lists = item.template.iter().chain(&item.parameters).flat_map(|it| tree.list(*it));
        let names = lists.filter_map(|it| tree.parameter(it).0);
        let unused = names.filter(|name| tree.mentions_in(*name, &item.span).len() == 1);
        edits.extend(unused.map(|name| tree.remove(name..name + 1).given("unused")));
    }
    in_order(edits)
}

fn removed(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for (function, name) in tree.named() {
        let parameters = function.parameters.map_or(Vec::new(), |it| tree.list(it));
        let lists = if parameters.is_empty() { Vec::new() } else { calls(tree, function, name) };
        for (at, parameter) in parameters.iter().enumerate() {
            let is_rest = tree.find(parameter.clone(), "...").is_some();
            let arguments = lists.iter().map(|it| tree.list(*it));
            let arguments = arguments.filter(|it| it.len() <= parameters.len() || is_rest);
            let going = arguments
                .flat_map(|it| it.into_iter().skip(at).take(if is_rest { usize::MAX } else { 1 }));
            let splices = [parameter.clone()].into_iter().chain(going).map(Splice::remove_element);
            edits.push(tree.edit(splices));
        }
    }
    last_first(edits)
}

/// The brackets of each other list that goes with the function's name.
fn calls(tree: &Tree, function: &Item, name: usize) -> Vec<usize> {
    let is_constructor = tree.declarations(name).any(|it| it.role == Role::Class);
    let list = |&at: &usize| {
        let open = tree.past(at + 1, "<");
        // In `S s(1)`, the constructor's arguments follow the variable.
        let open = open + usize::from(is_constructor && tree.is_name(open));
        let is_braced = is_constructor
            && tree.opens(open, "{")
            && !matches!(tree.before(at), "struct" | "class" | ":");
        (is_braced || tree.opens(open, "(")).then_some(open)
    };
    tree.mentions(name)
        .iter()
        .filter_map(list)
        .filter(|it| Some(*it) != function.parameters)
        .collect()
}
