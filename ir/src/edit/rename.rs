//! Renames values, blocks and top-level entities. All renames take effect at once.

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::body::Editor;
use super::data::Edit;
use super::draft::Draft;
use super::statement_text::rewrite;
use crate::lexer::tokens;
use crate::text::{Splices, splice};
use crate::{Space, Span, Symbol, cat};

impl Editor<'_> {
    pub(super) fn rename_locals(&mut self) {
        let names = std::mem::take(&mut self.names);
        if names.is_empty() {
            return;
        }
        let spelled = |local: Symbol| names.get(&local).map(|name| cat!("%", name));
        let parameters = self.function.typed_parameters().filter_map(|(symbol, parameter)| {
            let space = if parameter.span.is_empty() { " " } else { "" };
            Some((parameter.span, cat!(space, spelled(symbol)?)))
        });
        let splices = parameters.collect();
        self.rewrite_header(|_| splices);
        for parameter in &mut self.function.parameters {
            *parameter =
                names.get(parameter).map_or(*parameter, |it| Symbol::named(Space::Local, it));
        }
        for index in 0..self.function.blocks.len() {
            match names.get(&self.function.blocks[index].name) {
                Some(name) if name.is_empty() => {
                    self.function.blocks[index].name = self.fresh_local();
                    self.function.blocks[index].label = Default::default();
                }
                Some(name) => self.function.blocks[index].set_label(name, index == 0),
                None => {}
            }
        }
        let bodies = self.function.blocks.iter_mut().flat_map(|block| &mut block.instructions);
        for instruction in bodies {
            let uses =
                instruction.locals().filter_map(|(it, local)| Some((it.span, spelled(local)?)));
            let mut splices: Splices = uses.collect();
            splices.extend(instruction.result.and_then(spelled).map(
                |name| match instruction.name {
                    Some(span) => (span, name),
                    None => (Span::empty(instruction.span.start), cat!(name, " = ")),
                },
            ));
            rewrite(instruction, splices);
        }
        for order in &mut self.function.use_list_orders {
            let splices =
                order.locals().filter_map(|(it, local)| Some((it.span, spelled(local)?))).collect();
            rewrite(order, splices);
        }
        self.names = names;
    }
}

impl Draft<'_> {
    pub(super) fn rename_items(&mut self, edits: &[&Edit]) {
        let mut names = FxHashMap::<Symbol, &Bytes>::default();
        for edit in edits {
            if let Edit::Rename { old, name } = edit {
                names.insert(*old, name);
                if old.space() == Space::Global {
                    names.insert(old.own_comdat(), name);
                }
            }
        }
        if names.is_empty() {
            return;
        }
        self.rewrite_items(|item| {
            item.references.iter().chain([&item.symbol]).find(|it| names.contains_key(it))?;
            let splices = tokens(&item.text).filter_map(|token| {
                let name = names.get(&Symbol::of_token(token.kind, token.span.of(&item.text))?)?;
                Some((Span::new(token.span.start + 1, token.span.end), (*name).clone()))
            });
            Some(splice(&item.text, splices.collect()))
        });
    }
}
