//! Turns the model back into text. Only numbers that edits left out of sequence change.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use crate::lexer::{Kind, tokens};
use crate::text::splice;
use crate::{Function, Item, ItemKind, Module, Space, Span, Statement, Symbol, parse};

impl Module {
    pub fn print(&self) -> Vec<u8> {
        let numbers = if self.edited {
            gaps_closed(self.globals().map(|item| item.symbol))
        } else {
            Numbers::default()
        };
        let mut out = Vec::with_capacity(self.items().map(|item| item.text.len()).sum());
        for item in self.items() {
            let mentioned = item.references.iter().chain([&item.symbol]);
            if numbers.is_empty() || !mentioned.into_iter().any(|it| numbers.contains_key(it)) {
                out.extend_from_slice(&item.text);
                continue;
            }
            let globals = tokens(&item.text).filter(|token| token.kind == Kind::Global);
            let splices = globals.filter_map(|token| {
                let number =
                    numbers.get(&Symbol::of_token(token.kind, token.span.of(&item.text))?)?;
                Some((token.span, format!("@{number}").into()))
            });
            out.extend_from_slice(&splice(&item.text, splices.collect()));
        }
        out
    }
}

type Numbers = FxHashMap<Symbol, u64>;

/// The new number of each numbered symbol that moves. LLVM up to 17 allows no gaps.
fn gaps_closed(definitions: impl Iterator<Item = Symbol>) -> Numbers {
    let numbered = definitions.filter(|symbol| symbol.number().is_some());
    numbered.zip(0..).filter(|(symbol, number)| symbol.number() != Some(*number)).collect()
}

impl Function {
    /// Every parameter, block and value, in the order LLVM numbers them.
    pub fn locals(&self) -> impl Iterator<Item = Symbol> {
        self.parameters.iter().copied().chain(self.blocks.iter().flat_map(|block| {
            let results = block.instructions.iter().filter_map(|instruction| instruction.result);
            [block.name].into_iter().chain(results)
        }))
    }

    pub fn print(&self) -> Bytes {
        let mut printer = Printer { numbers: gaps_closed(self.locals()), out: Vec::new() };
        printer.statement(&self.header, None);
        for block in &self.blocks {
            let (text, name) = &block.label;
            printer.renumbered(text, block.has_label().then_some((*name, block.name)).into_iter());
            for instruction in &block.instructions {
                printer.statement(instruction, instruction.result);
            }
        }
        self.use_list_orders.iter().for_each(|order| printer.statement(order, None));
        printer.out.extend_from_slice(&self.footer);
        printer.out.into()
    }

    /// The item for an edited function. Its model is kept, so that nothing is parsed again.
    pub(crate) fn into_item(self) -> Item {
        let statements = self.instructions().map(|instruction| &instruction.statement);
        let mut references: Vec<Symbol> = Vec::new();
        let mut takes_block_address = false;
        for statement in statements.chain([&*self.header]) {
            let is_value = |span: Span| statement.locals().any(|(operand, _)| operand.span == span);
            let short = statement.operands.len() <= 8;
            let outside = (statement.references.iter())
                .filter(|(span, it)| it.space() != Space::Local || !(short && is_value(*span)));
            references.extend(outside.map(|(_, symbol)| *symbol));
            takes_block_address |= statement.takes_block_address();
        }
        if self.header.part("comdat").is_some_and(|it| self.header.at(it.span) == b"comdat") {
            references.push(self.symbol.own_comdat());
        }
        let is_definition = self.header.keyword() == b"define";
        Item {
            symbol: self.symbol,
            kind: if is_definition { ItemKind::Definition } else { ItemKind::Declaration },
            text: self.print(),
            references: references.into(),
            takes_block_address,
            statement: OnceLock::from(self.header.clone()),
            function: OnceLock::from(Box::new(self)),
            size: OnceLock::new(),
        }
    }

    pub(crate) fn set_header(&mut self, text: &Bytes) {
        let kind =
            if self.blocks.is_empty() { ItemKind::Declaration } else { ItemKind::Definition };
        self.header = Arc::new(Statement { text: text.clone(), ..parse::entity(kind, text) });
    }
}

impl Statement {
    pub(crate) fn takes_block_address(&self) -> bool {
        let compound = |it: &&crate::Operand| {
            matches!(it.value, crate::Value::Expression | crate::Value::Aggregate)
        };
        let mut constants = self.operands.iter().filter(compound);
        constants.any(|it| memchr::memmem::find(self.at(it.span), b"blockaddress").is_some())
    }
}

struct Printer {
    numbers: Numbers,
    out: Vec<u8>,
}

impl Printer {
    fn statement(&mut self, statement: &Statement, result: Option<Symbol>) {
        let uses = statement.locals().map(|(operand, local)| (operand.span, local));
        let after_sigil =
            |(span, local): (Span, Symbol)| (Span::new(span.start + 1, span.end), local);
        let locals = statement.name.zip(result).into_iter().chain(uses).map(after_sigil);
        self.renumbered(&statement.text, locals);
    }

    fn renumbered(&mut self, text: &[u8], locals: impl Iterator<Item = (Span, Symbol)>) {
        let mut copied = 0;
        for (span, local) in locals {
            if let Some(number) = self.numbers.get(&local) {
                self.out.extend_from_slice(Span::new(copied, span.start).of(text));
                self.out.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes());
                copied = span.end;
            }
        }
        self.out.extend_from_slice(text.get(copied as usize..).unwrap_or_default());
    }
}
