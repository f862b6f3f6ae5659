//! Removes a few tokens, or a pair of brackets. It needs no grammar, so it takes what others miss.

use reducers::{Stage, Tactic};

use super::{SourceReducer, last_first};
use crate::edit::Splice;
use crate::token::Kind;
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "tokens",
    about: "remove one to three tokens in a row, or a pair of brackets",
    stage: Stage::Types,
    tactics: &[
        Tactic::Apart(|unit| runs(unit, 1)),
        Tactic::Apart(brackets),
        Tactic::Apart(longer_runs),
    ],
};

/// In a larger file, longer runs cost more tests than they save tokens.
const MOST_TOKENS_FOR_RUNS: usize = 400;

/// Brackets with all that is in them count as one.
fn runs(unit: &Unit, length: usize) -> Vec<Edit> {
    let tree = unit.tree();
    let run = |start: usize| {
        // Code after a crash is never read, and should still look like code.
        let step = |at: usize, _| {
            let is_last = tree.text(at) == ";" && matches!(tree.text(at + 1), "}" | "");
            (tree.kind(at) != Kind::Close && !is_last).then(|| tree.after(at))
        };
        let end = (0..length).try_fold(start, step).filter(|it| *it <= tree.tokens.len())?;
        Some(tree.remove(start..end))
    };
    last_first(tree.all().filter(|_| unit.headers.is_none()).filter_map(run))
}

fn longer_runs(unit: &Unit) -> Vec<Edit> {
    let lengths = (2..=3).filter(|_| unit.tokens.len() <= MOST_TOKENS_FOR_RUNS);
    lengths.flat_map(|length| runs(unit, length)).collect()
}

fn brackets(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let is_due = |at: &usize| {
        tree.kind(*at) == Kind::Open
            && matches!(tree.text(*at), "(" | "{")
            && !tree.inside(*at).is_empty()
    };
    let edit =
        |open: usize| tree.edit([open, tree.partner(open)].map(|at| Splice::remove(at..at + 1)));
    last_first(tree.all().filter(is_due).filter(|_| unit.headers.is_none()).map(edit))
}
