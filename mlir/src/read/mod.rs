//! Reads the generic form:
//!
//! ```text
//! %r:2 = "d.op"(%a, %b#1)[^bb1] <{properties}> ({region}) {attributes} : (types) -> types loc(...)
//! ```

mod cursor;
mod names;

use std::sync::Arc;

use ir::MAX_NESTING;

use crate::module::{Alias, Attribute, Block, Id, Module, Op, Resource, Value};
use crate::print::Spelling;
use cursor::{Cursor, Read};
use names::{Names, ValueName};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("line {line}: expected {expected}")]
    Syntax { line: usize, expected: &'static str },
    #[error("regions are nested more than {MAX_NESTING} deep; take a part of the module")]
    TooDeep { line: usize },
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    names: Names<'a>,
}

impl Module {
    pub fn read(bytes: &[u8]) -> Result<Self, ReadError> {
        Self::read_from_id(bytes, 0)
    }

    pub(crate) fn read_from_id(bytes: &[u8], first: Id) -> Result<Self, ReadError> {
        let source: String = match str::from_utf8(bytes) {
            Ok(text) if text.is_ascii() => text.into(),
            _ => bytes.iter().map(|it| char::from(*it)).collect(),
        };
        let mut reader = Reader { cursor: Cursor::new(&source), names: Names::starting_at(first) };
        let module = reader.module()?;
        let gaps = reader.cursor.into_gaps();
        Ok(Self { spelling: Some(Arc::new(Spelling { source, gaps })), ..module })
    }
}

impl<'a> Reader<'a> {
    fn module(&mut self) -> Read<Module> {
        self.names.enter();
        let (before, top) = (self.aliases()?, Block { id: self.names.fresh(), ..Block::default() });
        let top = Block { ops: self.ops()?, ..top };
        let (after, resources) = (self.aliases()?, self.resources()?);
        if !self.cursor.rest().is_empty() {
            return Err(self.cursor.error("an operation in the generic form"));
        }
        if !self.names.leave() || !self.names.are_all_defined() {
            return Err(self.cursor.error("a definition of each name that is used"));
        }
        let next_id = self.names.next_id;
        Ok(Module { aliases: [before, after], top, resources, next_id, spelling: None })
    }

    fn aliases(&mut self) -> Read<Vec<Alias>> {
        let mut aliases = Vec::new();
        while self.cursor.rest().starts_with(['#', '!']) {
            let name = self.cursor.text(Cursor::name)?;
            self.cursor.expect("=")?;
            aliases.push(Alias { name, value: self.cursor.value(&['\n'])? });
        }
        Ok(aliases)
    }

    fn resources(&mut self) -> Read<Vec<Resource>> {
        let mut resources = Vec::new();
        let heading = |cursor: &mut Cursor<'a>| {
            let name = cursor.name()?;
            cursor.expect(":").and_then(|()| cursor.expect("{")).map(|()| name)
        };
        if self.cursor.eat("{-#") {
            self.cursor.list("#-}", |cursor| {
                let section = heading(cursor)?;
                cursor.list("}", |cursor| {
                    let groups = [section.into(), heading(cursor)?.into()];
                    cursor.list("}", |cursor| {
                        let key = cursor.text(Cursor::name)?;
                        cursor.expect(":")?;
                        let value = cursor.text(Cursor::name)?;
                        resources.push(Resource { groups: groups.clone(), key, value });
                        Ok(())
                    })
                })
            })?;
        }
        Ok(resources)
    }

    fn ops(&mut self) -> Read<Vec<Op>> {
        let mut ops = Vec::new();
        while self.cursor.rest().starts_with(['%', '"']) {
            ops.push(self.op()?);
        }
        ops.shrink_to_fit();
        Ok(ops)
    }

    fn op(&mut self) -> Read<Op> {
        let Self { cursor, names } = self;
        let results = match cursor.rest().starts_with('%') {
            true => cursor.list("=", |cursor| numbered(cursor, ":", 1))?,
            false => Vec::new(),
        };
        let mut op = Op::new(names.fresh(), cursor.quoted_text()?);
        cursor.expect("(")?;
        let operands = cursor.list(")", |cursor| Ok(names.used(numbered(cursor, "#", 0)?)))?;
        if cursor.eat("[") {
            op.successors = cursor.list("]", |cursor| {
                names.block(cursor.name()?, false).ok_or_else(|| cursor.error("a block"))
            })?;
        }
        if cursor.eat("<") {
            op.properties = match cursor.eat("{") {
                true => cursor.list("}", attribute)?,
                false => vec![Attribute { name: "".into(), value: Some(cursor.value(&['>'])?) }],
            };
            cursor.expect(">")?;
        }
        if cursor.eat("(") {
            while self.cursor.has_item(op.regions.len(), ")")? {
                op.regions.push(self.region()?);
            }
        }
        if self.cursor.eat("{") {
            op.attributes = self.cursor.list("}", attribute)?;
        }
        self.types(&mut op, &operands, &results)?;
        op.location = self.cursor.location()?;
        Ok(op)
    }

    /// `results` are names, each with the number of values that share it.
    fn types(&mut self, op: &mut Op, operands: &[Id], results: &[ValueName<'a>]) -> Read<()> {
        let Self { cursor, names } = self;
        cursor.expect(":")?;
        cursor.expect("(")?;
        let inputs = cursor.list(")", Cursor::ty)?;
        cursor.expect("->")?;
        let outputs =
            if cursor.eat("(") { cursor.list(")", Cursor::ty)? } else { vec![cursor.ty()?] };
        let named: usize = results.iter().map(|it| it.1 as usize).sum();
        if inputs.len() != operands.len() || named != outputs.len() && !results.is_empty() {
            return Err(cursor.error("one type for each operand and result"));
        }
        op.operands = operands.iter().zip(&inputs).map(|(id, ty)| Value::new(*id, ty)).collect();
        let mut results =
            results.iter().flat_map(|(name, count)| (0..*count).map(|at| (*name, at)));
        op.results.reserve_exact(outputs.len());
        for ty in &outputs {
            let id = match results.next() {
                Some(name) => names.define(name).ok_or_else(|| cursor.error("a new name"))?,
                None => names.fresh(),
            };
            op.results.push(Value::new(id, ty));
        }
        Ok(())
    }

    fn region(&mut self) -> Read<Vec<Block>> {
        self.cursor.expect("{")?;
        if self.names.depth() > MAX_NESTING {
            return Err(ReadError::TooDeep { line: self.cursor.line() });
        }
        self.names.enter();
        let mut blocks = Vec::new();
        if self.cursor.rest().starts_with(['%', '"']) {
            blocks.push(Block { id: self.names.fresh(), arguments: Vec::new(), ops: self.ops()? });
        }
        while self.cursor.rest().starts_with('^') {
            let header = self.block_header()?;
            blocks.push(Block { ops: self.ops()?, ..header });
        }
        self.cursor.expect("}")?;
        blocks.shrink_to_fit();
        if self.names.leave() {
            Ok(blocks)
        } else {
            Err(self.cursor.error("each successor's block"))
        }
    }

    fn block_header(&mut self) -> Read<Block> {
        let Self { cursor, names } = self;
        let id = names.block(cursor.name()?, true).ok_or_else(|| cursor.error("a new label"))?;
        let argument = |cursor: &mut Cursor<'a>| {
            let id = names.define((cursor.name()?, 0)).ok_or_else(|| cursor.error("a new name"))?;
            cursor.expect(":")?;
            Ok(Value { id, ty: cursor.ty()?, location: cursor.location()? })
        };
        let arguments = if cursor.eat("(") { cursor.list(")", argument)? } else { Vec::new() };
        cursor.expect(":")?;
        Ok(Block { id, arguments, ops: Vec::new() })
    }
}

/// `%name#1` or `%name:2`.
fn numbered<'a>(cursor: &mut Cursor<'a>, mark: &str, usual: u32) -> Read<ValueName<'a>> {
    Ok((cursor.name()?, if cursor.eat(mark) { cursor.number()? } else { usual }))
}

fn attribute(cursor: &mut Cursor) -> Read<Attribute> {
    let name = cursor.text(Cursor::name)?;
    Ok(Attribute { name, value: cursor.eat("=").then(|| cursor.value(&[',', '}'])).transpose()? })
}
