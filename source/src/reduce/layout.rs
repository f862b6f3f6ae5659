//! Drops comments, and lays the code out afresh.

use reducers::{Stage, Tactic};

use super::SourceReducer;
use crate::edit::{Change, Piece, Splice};
use crate::token::Token;
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "comments",
    about: "drop comments, and format the code",
    stage: Stage::Layout,
    tactics: &[Tactic::Apart(all), Tactic::Seldom(each)],
};

fn all(unit: &Unit) -> Vec<Edit> {
    Vec::from_iter(unit.end.map(|_| Edit::whole(Change::Format, "format")))
}

/// For a bug in a comment, or one that depends on a column.
fn each(unit: &Unit) -> Vec<Edit> {
    let (tree, formatted) = (unit.tree(), unit.formatted());
    let differs = |at: &usize| tree.tokens[*at].before != formatted.tokens[*at].before;
    let plain = |at: usize| {
        let token = Token { before: formatted.tokens[at].before, ..tree.tokens[at] };
        tree.edit([Splice::replace(at..at + 1, [Piece::New(token)])])
    };
    let end = unit.end.map(|_| Edit::whole(Change::FormatEnd, "end"));
    tree.all().filter(differs).map(plain).chain(end).collect()
}
