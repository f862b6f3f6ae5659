//! The changes to a function's control flow that are noted and not yet made.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Instruction, Symbol};

#[derive(Default)]
pub(super) struct Rerouting {
    pub(super) changed: bool,
    pub(super) merged: Vec<Symbol>,
    /// For a new edge, the block whose phi entries it takes over.
    pub(super) inherited: FxHashMap<(Symbol, Symbol), Symbol>,
    /// Terminators to append, by block index.
    pub(super) appended: FxHashMap<usize, Arc<Instruction>>,
    pub(super) bypassed: FxHashMap<Symbol, Symbol>,
    /// For a bypassed block, one further on the same way.
    pub(super) shortcuts: FxHashMap<Symbol, Symbol>,
    pub(super) removes_unreachable: bool,
}

impl Rerouting {
    pub(super) fn remove_unreachable(&mut self) {
        (self.changed, self.removes_unreachable) = (true, true);
    }
}
