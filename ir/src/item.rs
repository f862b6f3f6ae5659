//! One top-level entity. Its details are parsed when first asked for.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::{Function, Size, Span, Statement, Symbol, parse};

#[derive(Debug)]
pub struct Item {
    pub symbol: Symbol,
    pub kind: ItemKind,
    /// Includes the comments before the item and the rest of its last line.
    pub text: Bytes,
    /// Each symbol mentioned. A function's own values are among them, as types share their sigil.
    pub references: Box<[Symbol]>,
    pub(crate) takes_block_address: bool,
    pub(crate) statement: OnceLock<Arc<Statement>>,
    pub(crate) function: OnceLock<Box<Function>>,
    pub(crate) size: OnceLock<Size>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// `source_filename`, `target triple`, `target datalayout` or `module asm`.
    Setting,
    Type,
    Comdat,
    Variable,
    /// An alias or an ifunc.
    Alias,
    Definition,
    Declaration,
    UseListOrder,
    AttributeGroup,
    NamedMetadata,
    Metadata,
    /// A ThinLTO summary entry.
    Summary,
    Opaque,
    /// The comments after the last entity.
    Trivia,
}

impl Item {
    pub fn is_function(&self) -> bool {
        matches!(self.kind, ItemKind::Definition | ItemKind::Declaration)
    }

    /// The entity itself, or a function's header.
    pub fn statement(&self) -> &Arc<Statement> {
        self.statement.get_or_init(|| Arc::new(parse::entity(self.kind, &self.text)))
    }

    pub fn function(&self) -> Option<&Function> {
        self.is_function().then(|| &**self.function.get_or_init(|| Box::new(parse::function(self))))
    }

    /// Looks at the function without keeping it parsed, for passes over a whole large module.
    pub fn with_function<T>(&self, look: impl FnOnce(&Function) -> T) -> Option<T> {
        match self.function.get() {
            Some(function) => Some(look(function)),
            None => self.is_function().then(|| look(&parse::function(self))),
        }
    }

    /// The name with its sigil, as written. It is empty for an item that has none.
    pub fn name(&self) -> &[u8] {
        let statement = self.statement();
        statement.at(statement.name.unwrap_or(Span::empty(0)))
    }

    /// LLVM gives names that start with `llvm.` their meaning.
    pub fn is_reserved(&self) -> bool {
        let name = self.name().get(1..).unwrap_or_default();
        name.starts_with(b"llvm.") || name.starts_with(b"\"llvm.")
    }

    pub fn mentions(&self, symbol: Symbol) -> bool {
        self.references.contains(&symbol)
    }
}
