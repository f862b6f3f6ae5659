//! A file in the generic form.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::edit::Fill;
use crate::print::Spelling;
use crate::text::{Text, symbols_in, unquoted};

#[derive(Clone, Default)]
pub struct Module {
    /// Those of locations may follow the operations. The others come first.
    pub(crate) aliases: [Vec<Alias>; 2],
    /// The tool prints one operation here.
    pub(crate) top: Block,
    pub(crate) resources: Vec<Resource>,
    pub(crate) next_id: Id,
    /// Until the first edit.
    pub(crate) spelling: Option<Arc<Spelling>>,
}

/// Of an operation, a block or a value. It stays the same through edits.
pub type Id = u32;

#[derive(Clone)]
pub(crate) struct Alias {
    /// With its `#` or `!`.
    pub name: Text,
    pub value: Text,
}

/// An entry of the `{-# #-}` section.
#[derive(Clone)]
pub(crate) struct Resource {
    /// Such as `dialect_resources`, and then `builtin`.
    pub groups: [Text; 2],
    pub key: Text,
    pub value: Text,
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    pub id: Id,
    pub arguments: Vec<Value>,
    pub ops: Vec<Op>,
}

#[derive(Clone)]
pub(crate) struct Op {
    pub id: Id,
    /// Without quotes.
    pub name: Text,
    pub results: Vec<Value>,
    pub operands: Vec<Value>,
    pub successors: Vec<Id>,
    /// Properties that are no dictionary are one attribute with an empty name.
    pub properties: Vec<Attribute>,
    pub regions: Vec<Vec<Block>>,
    pub attributes: Vec<Attribute>,
    pub location: Option<Text>,
    /// Only during an edit: this stands for a value that lost its definition.
    pub hole: Option<Fill>,
}

#[derive(Clone)]
pub(crate) struct Value {
    pub id: Id,
    pub ty: Text,
    /// Only a block's argument has one.
    pub location: Option<Text>,
}

#[derive(Clone)]
pub(crate) struct Attribute {
    pub name: Text,
    pub value: Option<Text>,
}

impl Module {
    /// Each operation before those inside it.
    pub(crate) fn ops(&self) -> Vec<&Op> {
        self.top.all_ops()
    }

    /// The same, each with the operation around it and whether it seems to be a terminator.
    pub(crate) fn nested_ops(&self) -> Vec<(&Op, &Op, bool)> {
        fn add<'a>(parent: &'a Op, found: &mut Vec<(&'a Op, &'a Op, bool)>) {
            for block in parent.blocks() {
                let terminator = block.terminator(&parent.name).map(|it| it.id);
                for op in &block.ops {
                    found.push((op, parent, Some(op.id) == terminator));
                    add(op, found);
                }
            }
        }
        let mut found = Vec::new();
        self.top.ops.iter().for_each(|op| add(op, &mut found));
        found
    }

    /// How often each value is an operand.
    pub(crate) fn uses(&self) -> FxHashMap<Id, usize> {
        let mut uses = FxHashMap::default();
        for operand in self.ops().into_iter().flat_map(|op| &op.operands) {
            *uses.entry(operand.id).or_default() += 1;
        }
        uses
    }

    /// The types, attribute values and locations of the operations, each once.
    pub(crate) fn texts_of_ops(&self) -> Vec<&Text> {
        let mut seen = FxHashSet::default();
        let texts = self.ops().into_iter().flat_map(Op::texts);
        texts.filter(|it| seen.insert(it.address())).collect()
    }

    /// Those of the aliases too.
    pub(crate) fn texts(&self) -> Vec<&Text> {
        let aliases = self.aliases.iter().flatten().map(|it| &it.value);
        self.texts_of_ops().into_iter().chain(aliases).collect()
    }
}

impl Block {
    pub fn all_ops(&self) -> Vec<&Op> {
        fn add<'a>(block: &'a Block, found: &mut Vec<&'a Op>) {
            for op in &block.ops {
                found.push(op);
                op.blocks().for_each(|block| add(block, found));
            }
        }
        let mut found = Vec::new();
        add(self, &mut found);
        found
    }

    /// Visits each operation after those inside it.
    pub fn each_op(&mut self, visit: &mut dyn FnMut(&mut Op)) {
        for op in &mut self.ops {
            op.regions.iter_mut().flatten().for_each(|block| block.each_op(visit));
            visit(op);
        }
    }

    /// Visits each block after those inside it.
    pub fn each_block(&mut self, visit: &mut dyn FnMut(&mut Block)) {
        let inner = self.ops.iter_mut().flat_map(|op| op.regions.iter_mut().flatten());
        inner.for_each(|block| block.each_block(visit));
        visit(self);
    }

    /// A guess, since only the dialect knows which blocks need none.
    pub fn terminator(&self, parent: &str) -> Option<&Op> {
        self.ops.last().filter(|last| {
            !last.successors.is_empty()
                || last.results.is_empty() && last.symbol().is_none() && parent != "builtin.module"
        })
    }
}

impl Op {
    pub fn new(id: Id, name: impl Into<Text>) -> Self {
        Self {
            id,
            name: name.into(),
            results: Vec::new(),
            operands: Vec::new(),
            successors: Vec::new(),
            properties: Vec::new(),
            regions: Vec::new(),
            attributes: Vec::new(),
            location: None,
            hole: None,
        }
    }

    pub fn dialect(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.regions.iter().flatten()
    }

    pub fn entry(&self) -> Option<&Block> {
        self.regions.first()?.first()
    }

    /// Its properties too.
    pub fn all_attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.properties.iter().chain(&self.attributes)
    }

    pub fn attribute(&self, name: &str) -> Option<&Text> {
        self.all_attributes().find(|it| &*it.name == name)?.value.as_ref()
    }

    pub fn set_attribute(&mut self, name: &str, value: impl Into<Text>) {
        let value = Some(value.into());
        match self.properties.iter_mut().chain(&mut self.attributes).find(|it| &*it.name == name) {
            Some(attribute) => attribute.value = value,
            // Every version takes a property from among the attributes.
            None => self.attributes.push(Attribute { name: name.into(), value }),
        }
    }

    pub fn remove_attribute(&mut self, name: &str) {
        self.properties.retain(|it| &*it.name != name);
        self.attributes.retain(|it| &*it.name != name);
    }

    /// The name that it defines.
    pub fn symbol(&self) -> Option<&str> {
        self.attribute("sym_name").map(|it| unquoted(it))
    }

    /// The symbols that its own attributes refer to.
    pub fn references(&self) -> impl Iterator<Item = &str> {
        self.all_attributes().filter_map(|it| it.value.as_deref()).flat_map(symbols_in)
    }

    /// Its own types, attribute values and locations.
    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        let arguments = self.blocks().flat_map(|block| &block.arguments);
        let values = self.results.iter().chain(&self.operands).chain(arguments);
        let attributes = self.all_attributes().filter_map(|it| it.value.as_ref());
        let values = values.flat_map(|it| [&it.ty].into_iter().chain(&it.location));
        values.chain(attributes).chain(&self.location)
    }

    pub fn each_text(&mut self, visit: &mut dyn FnMut(&mut Text)) {
        let arguments = self.regions.iter_mut().flatten().flat_map(|block| &mut block.arguments);
        for value in self.results.iter_mut().chain(&mut self.operands).chain(arguments) {
            [&mut value.ty].into_iter().chain(&mut value.location).for_each(&mut *visit);
        }
        let attributes = self.properties.iter_mut().chain(&mut self.attributes);
        attributes.filter_map(|it| it.value.as_mut()).chain(&mut self.location).for_each(visit);
    }
}

impl Value {
    pub fn new(id: Id, ty: &Text) -> Self {
        Self { id, ty: ty.clone(), location: None }
    }

    /// As an operand or a result.
    pub fn plain(&self) -> Self {
        Self::new(self.id, &self.ty)
    }
}

/// Whether the last of `values` have the types of `end`.
pub(crate) fn ends_with_types(values: &[Value], end: &[Value]) -> bool {
    values.len() >= end.len()
        && values.iter().rev().zip(end.iter().rev()).all(|(a, b)| a.ty == b.ty)
}

/// Keeps the items whose place in `keep` is true or missing, and gives the others.
pub(crate) fn take_unless<T>(items: &mut Vec<T>, keep: &[bool]) -> Vec<T> {
    let mut keep = keep.iter();
    items.extract_if(.., |_| keep.next() == Some(&false)).collect()
}
