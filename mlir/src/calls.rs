//! Which operations call a function.

use rustc_hash::FxHashMap;

use crate::module::{Module, Op};
use crate::text::symbols_in;

/// In the names of operations that pass their last operands to a symbol.
const CALLING: [&str; 5] = ["call", "Call", "launch", "invoke", "include"];

impl Op {
    pub fn callee(&self) -> Option<&str> {
        let named = self.attribute("callee").and_then(|it| symbols_in(it).last());
        let is_call = || CALLING.iter().any(|it| self.name.contains(it));
        named.or_else(|| self.references().last().filter(|_| is_call()))
    }
}

impl Module {
    /// How often each symbol is referred to.
    pub(crate) fn references(&self) -> FxHashMap<&str, usize> {
        let mut counts = FxHashMap::default();
        for name in self.ops().into_iter().flat_map(Op::references) {
            *counts.entry(name).or_default() += 1;
        }
        counts
    }
}
