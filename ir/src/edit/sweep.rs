//! Removes the top-level entities that nothing reaches.

use super::data::Cleanup;
use super::draft::Draft;
use crate::{Item, ItemKind, Module, Symbol};

impl Draft<'_> {
    /// What was unreferenced before stays, unless `everything` goes.
    pub(super) fn sweep(&mut self, everything: bool) {
        let cleanup = if everything { Cleanup::Thorough } else { self.cleanup };
        let module = self.base;
        let orphans = if everything { &[][..] } else { module.orphans(cleanup) };
        let added = self.added.iter().flat_map(|(_, item)| item.references.iter().copied());
        let roots = orphans.iter().copied().chain(added);
        let reached = reached(module, |index| self.items[index].as_deref(), cleanup, roots);
        for (item, reached) in self.items.iter_mut().zip(reached) {
            if !reached {
                *item = None;
            }
        }
    }
}

impl Module {
    /// The items that a sweep would remove from this module as it is.
    pub fn orphans(&self, cleanup: Cleanup) -> &[Symbol] {
        self.orphans[cleanup as usize].get_or_init(|| {
            let reached = reached(self, |index| Some(&self.items[index]), cleanup, [].into_iter());
            self.items().zip(reached).filter(|(_, is)| !is).map(|(item, _)| item.symbol).collect()
        })
    }
}

/// Marks, by index in `module`, the items that roots reach.
fn reached<'a>(
    module: &Module,
    item: impl Fn(usize) -> Option<&'a Item>,
    cleanup: Cleanup,
    more_roots: impl Iterator<Item = Symbol>,
) -> Vec<bool> {
    let count = module.items.len();
    let mut reached: Vec<bool> =
        (0..count).map(|it| item(it).is_some_and(|it| is_root(it, cleanup))).collect();
    more_roots.filter_map(|root| module.index_of(root)).for_each(|index| reached[index] = true);
    let mut pending: Vec<usize> = (0..count).filter(|index| reached[*index]).collect();
    while let Some(index) = pending.pop() {
        // A directive goes when its value does, so it keeps nothing alive.
        let Some(item) = item(index).filter(|it| it.kind != ItemKind::UseListOrder) else {
            continue;
        };
        for next in item.references.iter().filter_map(|symbol| module.index_of(*symbol)) {
            if !std::mem::replace(&mut reached[next], true) {
                pending.push(next);
            }
        }
    }
    reached
}

fn is_root(item: &Item, cleanup: Cleanup) -> bool {
    match item.kind {
        ItemKind::Metadata | ItemKind::AttributeGroup | ItemKind::Type | ItemKind::Comdat => false,
        ItemKind::Declaration => cleanup == Cleanup::Minimal,
        ItemKind::Variable => cleanup == Cleanup::Minimal || item.is_reserved(),
        _ => true,
    }
}
