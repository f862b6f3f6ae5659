//! A module while edits are being applied to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::body::Editor;
use super::data::{Cleanup, Edit};
use crate::{Item, ItemKind, Module, Symbol, parse};

pub(super) struct Draft<'a> {
    pub(super) base: &'a Module,
    pub(super) cleanup: Cleanup,
    /// By index in `base`; `None` once removed.
    pub(super) items: Vec<Option<Arc<Item>>>,
    /// New items, each to stand beside the one at an index.
    pub(super) added: Vec<(usize, Item)>,
    pub(super) editors: BTreeMap<usize, Editor<'a>>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(base: &'a Module, cleanup: Cleanup) -> Self {
        let items = base.items.iter().cloned().map(Some).collect();
        Draft { base, cleanup, items, added: Vec::new(), editors: BTreeMap::new() }
    }

    /// The index of an item that has not been removed.
    pub(super) fn index(&self, symbol: Symbol) -> Option<usize> {
        self.base.index_of(symbol).filter(|index| self.items[*index].is_some())
    }

    pub(super) fn item(&self, symbol: Symbol) -> Option<Arc<Item>> {
        self.items[self.base.index_of(symbol)?].clone()
    }

    /// Opens a function for editing, unless it has been removed or replaced as a whole.
    pub(super) fn editor(&mut self, function: Symbol) -> Option<&mut Editor<'a>> {
        let (index, module) = (self.index(function)?, self.base);
        if !self.is_untouched(index) {
            return None;
        }
        let function = module.items[index].function()?;
        Some(self.editors.entry(index).or_insert_with(|| Editor::new(module, function)))
    }

    pub(super) fn is_untouched(&self, index: usize) -> bool {
        self.items[index].as_ref().is_some_and(|item| Arc::ptr_eq(item, &self.base.items[index]))
    }

    pub(super) fn remove(&mut self, index: usize) {
        self.items[index] = None;
        self.editors.remove(&index);
    }

    pub(super) fn set_text(&mut self, index: usize, text: &Bytes) {
        self.editors.remove(&index);
        self.items[index] = reread(&self.base.items[index], text).map(Arc::new);
    }

    /// Gives each remaining item the text that `rewrite` returns for it, if any.
    pub(super) fn rewrite_items(&mut self, mut rewrite: impl FnMut(&Item) -> Option<Bytes>) {
        for index in 0..self.items.len() {
            if let Some(text) = self.items[index].as_deref().and_then(&mut rewrite) {
                self.set_text(index, &text);
            }
        }
    }

    pub(super) fn add_items(&mut self, edits: &[&Edit]) {
        for edit in edits {
            if let Edit::Add { beside, text } = edit
                && let Some(after) = self.base.index_of(*beside)
            {
                self.add(after, text);
            }
        }
    }

    /// Adds an item after the one at an index, unless its name is taken.
    pub(super) fn add(&mut self, after: usize, text: &Bytes) {
        let is_new = |item: &Item| {
            self.base.item(item.symbol).is_none()
                && self.added.iter().all(|(_, it)| it.symbol != item.symbol)
        };
        let item = parse::item(text).filter(is_new);
        self.added.extend(item.map(|item| (after, item)));
    }

    pub(super) fn edit_bodies(&mut self, edits: &[&Edit]) {
        for edit in edits {
            if let Edit::Body(function, edit) = edit
                && let Some(editor) = self.editor(*function)
            {
                editor.edit(edit);
            }
        }
        self.editors.values_mut().for_each(Editor::write_operands);
    }

    pub(super) fn close_functions(&mut self) {
        let mut renamed = BTreeMap::new();
        for (index, mut editor) in std::mem::take(&mut self.editors) {
            editor.name_addressed_blocks();
            editor.repair_use_list_orders();
            editor.rename_locals();
            renamed.insert(editor.function.symbol, std::mem::take(&mut editor.names));
            self.items[index] = Some(Arc::new(editor.function.into_item()));
        }
        self.repair_block_addresses(&renamed);
    }

    pub(super) fn finish(mut self) -> Module {
        let mut items = Vec::with_capacity(self.items.len());
        // A variable goes ahead of its neighbour, which may be the first function.
        let place =
            |(index, item): &(usize, Item)| index + usize::from(item.kind != ItemKind::Variable);
        self.added.sort_by_key(place);
        let mut added = self.added.into_iter().peekable();
        for (index, item) in self.items.into_iter().chain([None]).enumerate() {
            while let Some((_, item)) = added.next_if(|it| place(it) == index) {
                items.push(Arc::new(item));
            }
            items.extend(item);
        }
        Module::new(items, self.base.dialect, true)
    }
}

/// Reads an item's new text. An item without a name keeps its identity.
fn reread(old: &Item, text: &Bytes) -> Option<Item> {
    let mut item = parse::item(text)?;
    if item.symbol.space() == crate::Space::Anonymous {
        item.symbol = old.symbol;
    }
    Some(item)
}
