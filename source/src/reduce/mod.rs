//! The reducers of source.

mod aliases;
mod bases;
pub(crate) mod bodies;
mod calls;
mod declarations;
mod directives;
mod expressions;
mod headers;
mod initialisers;
mod layout;
mod lists;
mod literals;
mod macros;
mod merges;
mod names;
mod namespaces;
mod parameters;
mod specialisations;
mod specifiers;
mod statements;
mod substitution;
mod template_parameters;
mod tokens;
mod types;
mod unused;
mod unwrap;

use reducers::Reducer;

use crate::{Edit, Unit};

type SourceReducer = Reducer<Unit>;

pub(crate) const ALL: &[SourceReducer] = &[
    layout::REDUCER,
    unused::REDUCER,
    bodies::REDUCER,
    directives::REDUCER,
    statements::REDUCER,
    declarations::REDUCER,
    specifiers::REDUCER,
    initialisers::REDUCER,
    bases::REDUCER,
    macros::REDUCER,
    namespaces::REDUCER,
    aliases::REDUCER,
    parameters::REDUCER,
    expressions::REDUCER,
    types::REDUCER,
    template_parameters::REDUCER,
    specialisations::REDUCER,
    lists::REDUCER,
    calls::REDUCER,
    unwrap::REDUCER,
    headers::REDUCER,
    merges::REDUCER,
    literals::REDUCER,
    tokens::REDUCER,
    names::REDUCER,
];

/// For edits that are tried in chunks, which the search takes from the end of the file.
fn in_order(edits: impl IntoIterator<Item = Edit>) -> Vec<Edit> {
    let mut edits = Vec::from_iter(edits);
    edits.reverse();
    edits.sort_by_key(Edit::place);
    edits
}

/// For edits that are tried one by one. Uses go before declarations, which then often go with them.
fn last_first(edits: impl IntoIterator<Item = Edit>) -> Vec<Edit> {
    let mut edits = in_order(edits);
    edits.reverse();
    edits
}
