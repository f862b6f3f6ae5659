//! Removes directives, and keeps one branch of an `#if`.

use reducers::{Stage, Tactic};

use super::{SourceReducer, in_order, last_first};
use crate::edit::Splice;
use crate::tree::Tree;
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "directives",
    about: "remove directives and pragmas, and keep one branch of an #if",
    stage: Stage::Module,
    tactics: &[Tactic::Together(conditionals), Tactic::Together(lines), Tactic::Apart(branches)],
};

const OPENING: [&str; 3] = ["if", "ifdef", "ifndef"];
const FURTHER: [&str; 5] = ["elif", "elifdef", "elifndef", "else", "endif"];

fn directives(tree: &Tree) -> impl Iterator<Item = usize> {
    tree.all().filter(|at| tree.opens(*at, "#"))
}

fn lines(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let is_plain = |at: &usize| !OPENING.iter().chain(&FURTHER).any(|it| *it == tree.text(at + 1));
    directives(tree).filter(is_plain).map(|at| tree.remove(tree.group(at)).alone()).collect()
}

fn conditionals(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let whole = |it: Vec<usize>| tree.remove(it[0]..tree.after(it[it.len() - 1])).alone();
    in_order(chains(tree).into_iter().map(whole))
}

fn branches(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for chain in chains(tree) {
        let end = tree.after(chain[chain.len() - 1]);
        edits.extend(chain.array_windows().map(|[from, to]| {
            tree.edit([chain[0]..tree.after(*from), *to..end].map(Splice::remove)).alone()
        }));
    }
    last_first(edits)
}

/// The directives of each conditional, from `#if` to `#endif`.
fn chains(tree: &Tree) -> Vec<Vec<usize>> {
    let (mut open, mut closed) = (Vec::<Vec<usize>>::new(), Vec::new());
    for at in directives(tree) {
        let word = tree.text(at + 1);
        if OPENING.contains(&word) {
            open.push(vec![at]);
        } else if FURTHER.contains(&word) {
            open.last_mut().into_iter().for_each(|it| it.push(at));
            closed.extend(open.pop_if(|_| word == "endif"));
        }
    }
    closed
}
