//! Replaces stretches of statements.

use std::collections::BTreeMap;

use bytes::Bytes;
use rustc_hash::FxHashSet;

use super::data::{Edit, Place};
use super::draft::Draft;
use super::statement_text::spliced;
use crate::text::Splices;
use crate::{Space, Statement, Symbol};

impl Draft<'_> {
    pub(super) fn splice(&mut self, edits: &[&Edit]) {
        let mut places = BTreeMap::<Place, Splices>::new();
        for edit in edits {
            if let Edit::Splice { place, span, text } = edit {
                places.entry(*place).or_default().push((*span, text.clone()));
            }
        }
        let items: Vec<Place> = places.keys().copied().collect();
        for (place, splices) in places {
            self.rewrite(place, |_| splices);
        }
        let emptied = items.into_iter().filter_map(|place| match place {
            Place::Item(symbol) if symbol.space() == Space::AttributeGroup => {
                self.item(symbol)?.statement().parts.is_empty().then_some(symbol)
            }
            _ => None,
        });
        self.remove_attribute_groups(&emptied.collect());
    }

    /// LLVM refuses a group with no attributes.
    fn remove_attribute_groups(&mut self, groups: &FxHashSet<Symbol>) {
        if groups.is_empty() {
            return;
        }
        let without_groups = |statement: &Statement| -> Splices {
            let names_one =
                |span| statement.reference_in(span).is_some_and(|it| groups.contains(&it));
            let parts = statement.parts.iter().filter(|part| names_one(part.span));
            parts.map(|part| (part.removal, Bytes::new())).collect()
        };
        let module = self.base;
        for item in module.globals().filter(|it| it.references.iter().any(|it| groups.contains(it)))
        {
            self.rewrite(Place::Item(item.symbol), without_groups);
            for call in item.function().into_iter().flat_map(|it| it.instructions()) {
                self.rewrite(Place::Instruction(item.symbol, call.id), without_groups);
            }
        }
        for group in groups {
            self.index(*group).into_iter().for_each(|index| self.remove(index));
        }
    }

    /// Applies the splices that `make` returns for the statement as it now is.
    pub(super) fn rewrite(&mut self, place: Place, make: impl FnOnce(&Statement) -> Splices) {
        match place {
            Place::Instruction(function, id) => {
                if let Some(editor) = self.editor(function) {
                    editor.rewrite(id, |instruction| make(instruction));
                }
            }
            Place::Item(symbol) => {
                if let Some(editor) = self.editor(symbol) {
                    editor.rewrite_header(make);
                } else if let Some((index, item)) = self.index(symbol).zip(self.item(symbol)) {
                    let splices = make(item.statement());
                    if !splices.is_empty() {
                        self.set_text(index, &spliced(&item.text, splices));
                    }
                }
            }
        }
    }
}
