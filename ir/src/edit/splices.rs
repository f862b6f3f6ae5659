//! Replaces stretches of statements.

use std::collections::BTreeMap;

use bytes::Bytes;
use rustc_hash::FxHashSet;

use super::draft::Draft;
use super::{Edit, Place};
use crate::lexer::{Kind, Token, tokens};
use crate::text::{Splices, splice};
use crate::{Space, Span, Statement, Symbol};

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

/// Splices `text`, and mends the lists that lost an element.
pub(super) fn spliced(text: &[u8], splices: Splices) -> Bytes {
    let removes = splices.iter().any(|(_, replacement)| replacement.is_empty());
    let text = splice(text, splices);
    if removes { without_stray_commas(&text) } else { text }
}

fn without_stray_commas(text: &Bytes) -> Bytes {
    let tokens: Vec<Token> = tokens(text).collect();
    let mut strays = Splices::new();
    let mut before = None::<Token>;
    // For each open bracket, whether a space follows it, as in `{ i8 1 }`.
    let mut padded = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let next = tokens.get(index + 1);
        let next_start = next.map_or(token.span.end, |next| next.span.start);
        let follows_opener = before.is_some_and(|before| before.kind.opens());
        let ends_list = next.is_none_or(|next| next.kind == Kind::Comma || next.kind.closes());
        if token.kind == Kind::Comma && (follows_opener || ends_list) {
            let pads = next.is_some_and(|it| it.kind.closes()) && padded.last() == Some(&true);
            strays.push((
                Span::new(token.span.start, next_start),
                if pads { " ".into() } else { Bytes::new() },
            ));
            continue;
        }
        if token.kind.opens() {
            padded.push(next_start > token.span.end);
        } else if token.kind.closes() {
            padded.pop();
        }
        // A call that lost its last bundle must lose the brackets too.
        let is_empty = token.kind == Kind::OpenSquare
            && (tokens[index + 1..].iter().find(|it| it.kind != Kind::Comma))
                .is_some_and(|it| it.kind == Kind::CloseSquare);
        let after_call =
            before.filter(|it| matches!(it.kind, Kind::CloseParen | Kind::AttributeGroup));
        if let Some(call) = after_call.filter(|_| is_empty)
            && let Some(close) = tokens[index..].iter().find(|it| it.kind == Kind::CloseSquare)
        {
            strays.push((Span::new(call.span.end, close.span.end), Bytes::new()));
        }
        before = Some(*token);
    }
    if strays.is_empty() { text.clone() } else { splice(text, strays) }
}
