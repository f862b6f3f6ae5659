//! A whole file.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use crate::rules::SignatureUses;
use crate::{Dialect, Function, Item, ItemKind, ReadError, Size, Space, Symbol, parse};

#[derive(Debug)]
pub struct Module {
    pub(crate) items: Vec<Arc<Item>>,
    pub dialect: Dialect,
    /// Whether an edit may have left gaps among `@0`, `@1` and so on.
    pub(crate) edited: bool,
    index: OnceLock<FxHashMap<Symbol, u32>>,
    referrers: OnceLock<FxHashMap<Symbol, Vec<u32>>>,
    size: OnceLock<Size>,
    pub(crate) orphans: [OnceLock<Vec<Symbol>>; 2],
    pub(crate) signature_uses: OnceLock<SignatureUses>,
    pub(crate) addressed_blocks: OnceLock<Vec<(Symbol, Symbol)>>,
}

impl Module {
    /// Reads any text. Only the limits on size and nesting can refuse it.
    pub fn read(text: impl Into<Bytes>) -> Result<Module, ReadError> {
        let (items, dialect) = parse::split(&text.into())?;
        Ok(Module::new(items, dialect, false))
    }

    pub(crate) fn new(items: Vec<Arc<Item>>, dialect: Dialect, edited: bool) -> Module {
        Module {
            items,
            dialect,
            edited,
            index: OnceLock::new(),
            referrers: OnceLock::new(),
            size: OnceLock::new(),
            orphans: Default::default(),
            signature_uses: OnceLock::new(),
            addressed_blocks: OnceLock::new(),
        }
    }

    pub fn items(&self) -> impl DoubleEndedIterator<Item = &Item> {
        self.items.iter().map(|item| &**item)
    }

    pub fn items_of(&self, kind: ItemKind) -> impl DoubleEndedIterator<Item = &Item> {
        self.items().filter(move |item| item.kind == kind)
    }

    /// Functions, variables, aliases and ifuncs.
    pub fn globals(&self) -> impl Iterator<Item = &Item> {
        self.items().filter(|item| item.symbol.space() == Space::Global)
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Function> {
        self.items_of(ItemKind::Definition).filter_map(Item::function)
    }

    pub fn item(&self, symbol: Symbol) -> Option<&Item> {
        Some(&self.items[self.index_of(symbol)?])
    }

    pub fn function(&self, symbol: Symbol) -> Option<&Function> {
        self.item(symbol)?.function()
    }

    /// The items that mention a global, each once.
    pub fn referrers(&self, global: Symbol) -> impl Iterator<Item = &Item> {
        let referrers = self.referrers.get_or_init(|| {
            let mut referrers = FxHashMap::<Symbol, Vec<u32>>::default();
            for (index, item) in (0..).zip(self.items()) {
                for symbol in item.references.iter().filter(|s| s.space() == Space::Global) {
                    let list = referrers.entry(*symbol).or_default();
                    if list.last() != Some(&index) {
                        list.push(index);
                    }
                }
            }
            referrers
        });
        referrers.get(&global).into_iter().flatten().map(|index| &*self.items[*index as usize])
    }

    pub fn size(&self) -> Size {
        *self.size.get_or_init(|| self.items().map(Item::size).sum())
    }

    pub(crate) fn index_of(&self, symbol: Symbol) -> Option<usize> {
        let index = self.index.get_or_init(|| self.items().map(|i| i.symbol).zip(0..).collect());
        index.get(&symbol).map(|index| *index as usize)
    }
}
