//! Opens the headers to edits, once the code after them is small, and drops what that does not need.

use reducers::{Stage, Tactic};

use super::SourceReducer;
use crate::edit::Change;
use crate::headers::Keeping;
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "headers",
    about: "drop all of the headers that the code after them does not name",
    stage: Stage::Operands,
    tactics: &[Tactic::Apart(opened)],
};

fn opened(unit: &Unit) -> Vec<Edit> {
    let ways = [Keeping::Interface, Keeping::Reachable, Keeping::All];
    let edit = |keeping| Edit::whole(Change::OpenHeaders(keeping), keeping);
    ways.into_iter().filter(|_| unit.headers.is_some()).map(edit).collect()
}
