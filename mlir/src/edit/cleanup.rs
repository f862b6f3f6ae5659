//! Removes what edits have left without a use.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::module::{Id, Module, Op};
use crate::text::{Text, Token, tokens, unquoted};

impl Module {
    /// Removes the operations that had a use in `before` and have none now. The bug is often in one
    /// that needs no use, so those with operands go only if `follows_operands`.
    pub(super) fn drop_orphans(&mut self, before: &Self, follows_operands: bool) {
        let (had_uses, mut uses) = (before.uses(), self.uses());
        let mut orphans = FxHashSet::<Id>::default();
        for op in self.ops().into_iter().rev() {
            let is_used = |op: &Op, uses: &FxHashMap<Id, usize>| {
                op.results.iter().any(|it| uses.get(&it.id).is_some_and(|count| *count > 0))
            };
            let is_leaf = op.operands.is_empty() && op.regions.is_empty();
            if (is_leaf || follows_operands)
                && op.successors.is_empty()
                && is_used(op, &had_uses)
                && !is_used(op, &uses)
            {
                orphans.insert(op.id);
                op.operands.iter().for_each(|it| *uses.entry(it.id).or_insert(1) -= 1);
            }
        }
        self.top.each_block(&mut |block| block.ops.retain(|it| !orphans.contains(&it.id)));
    }

    /// The aliases and resources that nothing names, which the tool would not print again either.
    pub(super) fn drop_unmentioned(&mut self) {
        if self.aliases.iter().all(Vec::is_empty) && self.resources.is_empty() {
            return;
        }
        let aliases = self.aliases.iter().flatten();
        let mut unseen: FxHashMap<&str, &Text> = aliases.map(|it| (&*it.name, &it.value)).collect();
        let dialects = self.resources.iter().filter(|it| &*it.groups[0] == "dialect_resources");
        let mut keys: FxHashSet<&str> = dialects.map(|it| unquoted(&it.key)).collect();
        let mut open = self.texts_of_ops();
        while let Some(text) = open.pop() {
            for (token, at) in tokens(text) {
                match token {
                    Token::Alias => open.extend(unseen.remove(&text[at])),
                    Token::Word | Token::String => _ = keys.remove(unquoted(&text[at])),
                    _ => {}
                }
            }
        }
        let unused: FxHashSet<String> = unseen.into_keys().chain(keys).map(Into::into).collect();
        self.aliases.iter_mut().for_each(|it| it.retain(|alias| !unused.contains(&*alias.name)));
        self.resources.retain(|it| !unused.contains(unquoted(&it.key)));
    }
}
