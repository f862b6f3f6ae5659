//! Expands a macro. It is for a bug that goes away once the compiler has preprocessed the file.

use reducers::{Stage, Tactic};

use super::SourceReducer;
use crate::edit::{Piece, Splice};
use crate::tree::Tree;
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "macros",
    about: "expand macros",
    stage: Stage::Code,
    tactics: &[Tactic::Together(expanded)],
};

fn expanded(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let defines = |at: &usize| tree.opens(*at, "#") && tree.text(at + 1) == "define";
    tree.all().filter(defines).filter_map(|at| expansion(tree, at)).collect()
}

fn expansion(tree: &Tree, hash: usize) -> Option<Edit> {
    let (name, end) = (hash + 2, tree.partner(hash));
    let is_joined = tree.tokens.get(name + 1)?.before.is_some_and(|it| it.text().is_empty());
    let takes_arguments = is_joined && tree.opens(name + 1, "(");
    let body = if takes_arguments { tree.after(name + 1) } else { name + 1 }..end;
    if !tree.is_name(name) || body.clone().any(|at| matches!(tree.text(at), "#" | "##")) {
        return None;
    }
    let parameters = if takes_arguments { tree.list(name + 1) } else { Vec::new() };
    let spelled = |it: usize| if tree.text(it) == "..." { "__VA_ARGS__" } else { tree.text(it) };
    let expand = |&used: &usize| {
        let arguments = tree.opens(used + 1, "(").then(|| tree.list(used + 1));
        let arguments = if takes_arguments { arguments? } else { Vec::new() };
        let piece = |at: usize| {
            let Some(index) = parameters.iter().position(|it| spelled(it.start) == tree.text(at))
            else {
                return Piece::Copy(at..at + 1);
            };
            let is_rest = tree.before(parameters[index].end) == "...";
            let given = arguments.get(index).cloned();
            Piece::Copy(
                given
                    .map_or(0..0, |it| if is_rest { it.start..tree.partner(used + 1) } else { it }),
            )
        };
        let end = if takes_arguments { tree.after(used + 1) } else { used + 1 };
        Some(Splice::replace(used..end, Vec::from_iter(body.clone().map(piece))))
    };
    let uses = tree.mentions(name).iter().filter(|at| !tree.group(hash).contains(at));
    let splices = [Splice::remove(tree.group(hash))].into_iter().chain(uses.filter_map(expand));
    Some(tree.edit(splices).alone())
}
