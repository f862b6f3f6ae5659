//! Keeps `blockaddress` constants pointing at blocks that exist.

use std::collections::BTreeMap;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::body::Editor;
use super::draft::Draft;
use crate::lexer::{Token, tokens};
use crate::text::splice;
use crate::{Item, ItemKind, Module, Span, Symbol, cat};

struct BlockAddress {
    function: Symbol,
    block: Symbol,
    whole: Span,
    block_span: Span,
}

fn block_addresses(item: &Item) -> Vec<BlockAddress> {
    if !item.takes_block_address {
        return Vec::new();
    }
    let tokens: Vec<Token> = tokens(&item.text).collect();
    let symbol = |token: Token| Symbol::of_token(token.kind, token.span.of(&item.text));
    let address = |&[word, _, function, _, block, close]: &[Token; 6]| {
        (word.span.of(&item.text) == b"blockaddress").then_some(())?;
        let whole = Span::new(word.span.start, close.span.end);
        Some(BlockAddress {
            function: symbol(function)?,
            block: symbol(block)?,
            whole,
            block_span: block.span,
        })
    };
    tokens.array_windows().filter_map(address).collect()
}

impl Module {
    /// Each function and block whose address is taken.
    fn addressed_blocks(&self) -> &[(Symbol, Symbol)] {
        self.addressed_blocks.get_or_init(|| {
            self.items().flat_map(block_addresses).map(|it| (it.function, it.block)).collect()
        })
    }
}

impl Editor<'_> {
    /// A number would change under the other items that spell it, so such a block gets a name.
    pub(super) fn name_addressed_blocks(&mut self) {
        for (function, block) in self.module.addressed_blocks() {
            if let Some(number) = block.number().filter(|_| *function == self.function.symbol) {
                self.names.entry(*block).or_insert_with(|| format!("addressed.{number}").into());
            }
        }
    }
}

impl Draft<'_> {
    pub(super) fn repair_block_addresses(
        &mut self,
        renamed: &BTreeMap<Symbol, FxHashMap<Symbol, Bytes>>,
    ) {
        if self.base.addressed_blocks().is_empty() {
            return;
        }
        for index in 0..self.items.len() {
            let Some(item) = self.items[index].clone() else { continue };
            let repair = |address: BlockAddress| {
                let name =
                    renamed.get(&address.function).and_then(|names| names.get(&address.block));
                let block =
                    name.map_or(address.block, |name| Symbol::named(crate::Space::Local, name));
                let owner =
                    self.item(address.function).filter(|it| it.kind == ItemKind::Definition);
                let function = owner.as_deref().and_then(Item::function);
                if function.is_none_or(|function| function.analysis().block(block).is_none()) {
                    return Some((address.whole, cat!("null")));
                }
                name.map(|name| (address.block_span, cat!("%", name)))
            };
            let splices: Vec<_> = block_addresses(&item).into_iter().filter_map(repair).collect();
            if !splices.is_empty() {
                self.set_text(index, &splice(&item.text, splices));
            }
        }
    }
}
