//! Removes top-level entities or their definitions, and repairs what referred to them.

use std::collections::BTreeSet;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::chains::ChainEnds;
use super::data::{Edit, Place, Replacement};
use super::draft::Draft;
use super::statement_text::spliced;
use crate::text::Splices;
use crate::{
    Item, ItemKind, Part, PartKind, Role, Space, Span, Statement, Symbol, Type, cat, elements,
};

/// What stands in for each global that goes. `None` is `null`.
type Substitutes = FxHashMap<Symbol, Option<Bytes>>;

impl Draft<'_> {
    pub(super) fn remove_globals(&mut self, edits: &[&Edit]) {
        let (module, mut gone, mut undefined) = (self.base, Substitutes::default(), Vec::new());
        for edit in edits {
            match edit {
                Edit::Declare(symbol) => {
                    self.declare(*symbol);
                    undefined.push(*symbol);
                }
                Edit::Remove(symbol) => {
                    gone.insert(*symbol, None);
                    undefined.push(*symbol);
                }
                Edit::Replace { old, new } => drop(gone.entry(*old).or_insert(Some(new.clone()))),
                _ => {}
            }
        }
        // An alias must point to a definition.
        while let Some(symbol) = undefined.pop() {
            for alias in module.referrers(symbol).filter(|it| it.kind == ItemKind::Alias) {
                if gone.insert(alias.symbol, None) != Some(None) {
                    undefined.push(alias.symbol);
                }
            }
        }
        let replaces_nodes = follow_replaced_nodes(&mut gone);
        for symbol in gone.keys() {
            self.index(*symbol).into_iter().for_each(|index| self.remove(index));
        }
        let globals = gone.keys().filter(|symbol| symbol.space() == Space::Global);
        let mut users: BTreeSet<_> =
            globals.flat_map(|it| module.referrers(*it)).map(|it| it.symbol).collect();
        if replaces_nodes {
            let uses_one = |it: &&Item| it.references.iter().any(|it| gone.contains_key(it));
            users.extend(module.items().filter(uses_one).map(|it| it.symbol));
        }
        for user in users {
            self.repair_user(user, &gone);
        }
    }

    fn declare(&mut self, symbol: Symbol) {
        let Some((index, item)) = self.index(symbol).zip(self.item(symbol)) else { return };
        match item.kind {
            ItemKind::Definition => self.set_text(index, &function_declaration(item.statement())),
            ItemKind::Variable => self.rewrite(Place::Item(symbol), variable_declaration),
            _ => {}
        }
    }

    fn repair_user(&mut self, user: Symbol, gone: &Substitutes) {
        let Some((index, item)) = self.index(user).zip(self.item(user)) else { return };
        if item.kind == ItemKind::UseListOrder {
            return self.remove(index);
        }
        if item.kind == ItemKind::Variable && item.is_reserved() {
            return match list_without(&item, gone) {
                Some(text) => self.set_text(index, &text),
                None => self.remove(index),
            };
        }
        self.rewrite(Place::Item(user), |statement| substituted(statement, gone));
        let Some(editor) = self.editor(user) else { return };
        let is_null =
            |symbol: Option<Symbol>| symbol.is_some_and(|it| gone.get(&it) == Some(&None));
        for instruction in editor.base.instructions() {
            if !instruction.references.iter().any(|(_, symbol)| gone.contains_key(symbol)) {
                continue;
            }
            let needs_it = instruction.operands.iter().any(|operand| {
                is_null(instruction.reference_in(operand.span))
                    && (operand.role == Role::Callee || instruction.depends_on_identity(operand))
            });
            if needs_it {
                editor.remove(instruction.id, Replacement::Argument);
            } else {
                editor.rewrite(instruction.id, |instruction| substituted(instruction, gone));
            }
        }
    }
}

/// A metadata node may give way to one that goes too. True if any is replaced.
fn follow_replaced_nodes(gone: &mut Substitutes) -> bool {
    let next = |node: Symbol| {
        let text = gone.get(&node)?.as_ref().filter(|_| node.space() == Space::Metadata)?;
        Some(Symbol::named(Space::Metadata, text.get(1..)?))
    };
    let mut ends = ChainEnds::new(next);
    let nodes = gone.keys().filter(|node| next(**node).is_some());
    let nodes: Vec<_> =
        nodes.map(|node| (*node, ends.of(*node).and_then(Symbol::number))).collect();
    for (node, end) in &nodes {
        match end {
            Some(number) => gone.insert(*node, Some(format!("!{number}").into())),
            None => gone.remove(node),
        };
    }
    !nodes.is_empty()
}

fn substituted(statement: &Statement, gone: &Substitutes) -> Splices {
    let substitute = |(span, symbol): &(Span, Symbol)| {
        let new = gone.get(symbol)?;
        let before = statement.at(Span::new(0, span.start)).trim_ascii_end();
        if before.ends_with(b"blockaddress(") {
            return None;
        }
        // These words only go before a function's name.
        let words: [&[u8]; 2] = [b"dso_local_equivalent", b"no_cfi"];
        let bare = words.iter().find_map(|word| before.strip_suffix(*word));
        let start = bare.map_or(span.start, |bare| bare.len() as u32);
        Some((Span::new(start, span.end), new.clone().unwrap_or(cat!("null"))))
    };
    statement.references.iter().filter_map(substitute).collect()
}

/// A list such as `llvm.used` without the entries that mention what is gone, if any are left.
fn list_without(item: &Item, gone: &Substitutes) -> Option<Bytes> {
    let statement = item.statement();
    let (ty_span, Type::Array { element, .. }) = statement.main_type()? else { return None };
    let entries = elements(&statement.text, statement.operands.first()?.span);
    let mentions_gone = |entry: &&crate::Element| {
        statement.references_in(entry.span).any(|it| gone.contains_key(&it))
    };
    let mut splices: Splices =
        entries.iter().filter(mentions_gone).map(|it| (it.whole, Bytes::new())).collect();
    let length = (entries.len() - splices.len()) as u64;
    splices.push((*ty_span, Type::Array { length, element: element.clone() }.text()));
    (length > 0).then(|| spliced(&statement.text, splices))
}

/// What a declaration cannot have.
fn needs_definition(statement: &Statement, part: &Part) -> bool {
    let allowed: [&[u8]; 7] = [
        b"dso_local",
        b"hidden",
        b"protected",
        b"thread_local",
        b"unnamed_addr",
        b"local_unnamed_addr",
        b"gc",
    ];
    matches!(part.kind, PartKind::Linkage | PartKind::Property | PartKind::Attachment)
        && !allowed.contains(&statement.head(part))
}

fn definition_marks(statement: &Statement) -> Splices {
    let marks = statement.parts.iter().filter(|part| needs_definition(statement, part));
    marks.map(|part| (part.removal, Bytes::new())).collect()
}

fn function_declaration(header: &Statement) -> Bytes {
    let mut splices = definition_marks(header);
    splices.push((header.keyword, cat!("declare")));
    for parameter in header.operands_in(Role::Parameter) {
        let typed = header.at(parameter.prefix()).trim_ascii_end().len() as u32;
        splices.push((Span::new(parameter.whole.start + typed, parameter.span.end), Bytes::new()));
    }
    let before_brace = header.at(Span::new(0, header.span.end.saturating_sub(1))).trim_ascii_end();
    splices.push((Span::new(before_brace.len() as u32, header.text.len() as u32), cat!("\n")));
    spliced(&header.text, splices)
}

fn variable_declaration(variable: &Statement) -> Splices {
    let Some(((ty, _), value)) =
        variable.main_type().zip(variable.operands_in(Role::Initializer).next())
    else {
        return Vec::new();
    };
    let mut splices = definition_marks(variable);
    let first =
        variable.parts.first().map_or(variable.keyword, |part| part.span).min(variable.keyword);
    let after_equals = variable.at(Span::new(0, first.start)).trim_ascii_end().len() as u32;
    splices.push((Span::empty(after_equals), cat!(" external")));
    splices.push((Span::new(ty.end, value.span.end), Bytes::new()));
    splices
}
