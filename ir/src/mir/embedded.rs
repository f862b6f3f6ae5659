//! The LLVM IR in a MIR file's first document.

use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{File, scan};
use crate::{Cleanup, Edit, Item, ItemKind, Module, ReadError, Space, Symbol, cat, parse};

#[derive(Clone, Debug)]
pub(super) struct Embedded {
    pub(super) module: Arc<Module>,
    /// The whole document as it was read, until the module changes.
    pub(super) text: Option<Bytes>,
}

pub(super) fn is_start(line: &[u8]) -> bool {
    line.strip_prefix(b"---").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"|"))
}

impl Embedded {
    pub(super) fn read(
        text: &Bytes,
        lines: &[&[u8]],
        lines_before: usize,
    ) -> Result<Self, ReadError> {
        let is_blank = |line: &[u8]| line.trim_ascii().is_empty();
        let inside = &lines[1..];
        let level = inside.iter().find(|it| !is_blank(it)).map_or(0, |it| scan::indentation(it));
        let belongs = |line: &[u8]| {
            is_blank(line) || scan::indentation(line) >= level && !line.starts_with(b"...")
        };
        let inside = &inside[..scan::count_while(inside, belongs)];
        let module = Module::read(bstr::concat(
            inside.iter().map(|it| &it[scan::indentation(it).min(level)..]),
        ));
        let module = module.map_err(|error| match error {
            ReadError::TooDeep { line } => ReadError::TooDeep { line: line + lines_before + 1 },
            other => other,
        })?;
        Ok(Embedded { module: Arc::new(module), text: Some(scan::joined(text, lines)) })
    }

    pub(super) fn print(&self, out: &mut Vec<u8>) {
        if let Some(text) = &self.text {
            return out.extend_from_slice(text);
        }
        out.extend_from_slice(b"--- |\n");
        // The first line sets the indentation for the rest.
        for line in self.module.print().trim_ascii().lines() {
            out.extend_from_slice(if line.is_empty() { b"" } else { b"  " });
            out.extend_from_slice(line);
            out.push(b'\n');
        }
        out.extend_from_slice(b"...\n");
    }
}

impl File {
    /// The globals and metadata of the embedded IR that machine code mentions.
    pub fn mentioned_symbols(&self) -> FxHashSet<Symbol> {
        let symbol = |reference: &[u8]| match reference {
            [b'@', name @ ..] => Some(Symbol::named(Space::Global, name)),
            [b'!', name @ ..] => {
                scan::number(name).map(|it| Symbol::numbered(Space::Metadata, it.0.into()))
            }
            _ => None,
        };
        self.functions().flat_map(|function| function.references()).filter_map(symbol).collect()
    }

    /// What no edit may take from the embedded IR.
    pub fn needed_symbols(&self) -> FxHashSet<Symbol> {
        let mut needed = self.mentioned_symbols();
        let Some(module) = self.module() else { return needed };
        // Removing `@0` would renumber `@1`.
        let last = needed
            .iter()
            .filter(|it| it.space() == Space::Global)
            .filter_map(|it| it.number())
            .max();
        let numbered =
            module.globals().filter(|it| it.symbol.number().is_some_and(|it| Some(it) <= last));
        let triple = module.items_of(ItemKind::Setting).filter(|_| !self.is_target_given);
        let triple = triple.filter(|it| it.text.contains_str("target triple"));
        needed.extend(numbered.chain(triple).map(|item| item.symbol));
        needed.extend(self.functions().map(|function| function.symbol()));
        needed
    }
}

/// `module` with the bodies of `stubs` emptied, then edited, and with nothing `needed` missing.
pub(super) fn edited(
    module: &Module,
    stubs: &FxHashSet<Symbol>,
    edits: &[Edit],
    cleanup: Cleanup,
    needed: FxHashSet<Symbol>,
) -> Module {
    let stubbed = |item: &Arc<Item>| match item.kind {
        ItemKind::Definition if stubs.contains(&item.symbol) => {
            let text = cat!(item.statement().text.trim_ascii_end(), "\n  unreachable\n}\n");
            parse::item(&text).map_or(item.clone(), Arc::new)
        }
        _ => item.clone(),
    };
    let base =
        Module::new(module.items.iter().map(stubbed).collect(), module.dialect, module.edited);
    let new = base.apply(edits, cleanup);
    // A function that lost its body and was then swept comes back as a declaration.
    let declared =
        base.apply(edits.iter().filter(|it| matches!(it, Edit::Declare(_))), Cleanup::Minimal);
    let earlier =
        |symbol| [&declared, &base].into_iter().find_map(|it| it.items.get(it.index_of(symbol)?));
    let (mut pending, mut seen) = (Vec::from_iter(needed), FxHashSet::default());
    let mut items = new.items.clone();
    while let Some(symbol) = pending.pop() {
        if let Some(item) =
            earlier(symbol).filter(|_| new.item(symbol).is_none() && seen.insert(symbol))
        {
            pending.extend(&item.references);
            items.push(item.clone());
        }
    }
    items.sort_by_key(|item| base.index_of(item.symbol).unwrap_or(usize::MAX));
    Module::new(items, new.dialect, true)
}

/// How each value and block of `old` is numbered in `new`. Those that are gone are left out.
pub(super) fn surviving_locals(
    old: &crate::Function,
    new: &crate::Function,
) -> FxHashMap<Symbol, Option<u64>> {
    let slots = |function: &crate::Function| -> FxHashMap<Symbol, u64> {
        function.locals().filter(|it| it.number().is_some()).zip(0..).collect()
    };
    let (before, after) = (slots(old), slots(new));
    let survivor = |local: Symbol| match local.number() {
        Some(_) => {
            Some((Symbol::numbered(Space::Local, *before.get(&local)?), after.get(&local).copied()))
        }
        None => Some((local, None)),
    };
    // A stack object can be named after an alloca, but not after the argument that replaced it.
    let is_replaced = |it: &Symbol| new.parameters.contains(it) && !old.parameters.contains(it);
    new.locals().filter(|it| !is_replaced(it)).filter_map(survivor).collect()
}
