//! One machine function, which is one YAML document.

use bstr::ByteSlice;
use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

use super::physical::{self, Unit};
use super::{Block, Field, Id, Instruction, Size, block, field, scan};
use crate::{Space, Symbol, cat};

#[derive(Clone, Debug)]
pub struct Function {
    pub id: Id,
    pub name: Bytes,
    /// Of the `body` field, only the first line is here.
    pub fields: Vec<Field>,
    pub blocks: Vec<Block>,
    /// The `---` line, what ends the body, and what ends the document.
    pub(super) opening: Bytes,
    pub(super) body_end: Bytes,
    pub(super) closing: Bytes,
    /// The field that holds the blocks, and how far their labels are indented.
    body: Option<(Id, Bytes)>,
    /// An unconditional branch of this target, with its block as the first operand.
    pub(super) jump: Option<Instruction>,
    /// Whether GlobalISel has yet to select its instructions.
    pub(super) is_generic: bool,
    is_arm: bool,
    pub(super) next_id: Id,
    pub(super) size: Size,
}

/// What a function says of one virtual register. Debug info is no use.
#[derive(Clone, Debug, Default)]
pub struct Virtual {
    pub class: Bytes,
    pub ty: Bytes,
    /// Whether the body gives the class, which `registers` then need not.
    pub has_class_in_body: bool,
    pub defs: u32,
    pub uses: u32,
}

impl Function {
    pub(super) fn read(text: &Bytes, lines: &[&[u8]], id: Id) -> Function {
        let (opening, rest) = lines.split_at(scan::count_while(lines, |it| it.starts_with(b"---")));
        let (mut next_id, end) = (0, scan::count_while(rest, |it| !it.starts_with(b"...")));
        let (mut fields, trivia) = field::read(text, &rest[..end], 1, &mut next_id);
        let (mut blocks, mut body_end, mut body) = Default::default();
        if let Some(field) =
            fields.iter_mut().find(|it| it.key == "body" && it.value().starts_with(b"|"))
        {
            let lines =
                field.text.split_off(field.text.find("\n").map_or(field.text.len(), |it| it + 1));
            let first = lines.lines().find(|it| !it.trim_ascii().is_empty()).unwrap_or_default();
            body = Some((field.id, lines.slice_ref(&first[..scan::indentation(first)])));
            (blocks, body_end) = block::read(&lines, &mut next_id);
        }
        let name = fields.iter().find(|it| it.key == "name").map(Field::value).unwrap_or_default();
        let mut function = Function {
            id,
            name: name.replace("''", "'").into(),
            fields,
            blocks,
            opening: scan::joined(text, opening),
            body_end,
            closing: scan::joined(text, &rest[end - trivia.len()..]),
            body,
            jump: None,
            is_generic: false,
            is_arm: lines.iter().any(|it| it.contains_str("$cpsr") || it.contains_str("CC::al")),
            next_id,
            size: Size::default(),
        };
        function.is_generic =
            !function.is_set("selected") && function.instructions().any(Instruction::is_generic);
        function.jump = function.find_jump();
        function.infer_successors();
        function.measure();
        function
    }

    fn find_jump(&self) -> Option<Instruction> {
        let seen = self.blocks.iter().filter_map(Block::last).find(|it| it.is_jump()).cloned();
        let usual = || self.instructions().find_map(Instruction::usual_jump);
        let mut jump = seen.or_else(|| Some(Instruction::read(&usual()?.into(), 0, false)))?;
        jump.retain_operands(|it| !it.is_debug_info());
        Some(Instruction { is_bundled: false, ..jump })
    }

    fn infer_successors(&mut self) {
        // llc lists successors wherever there are any, and it alone writes probabilities.
        let is_listed = self.blocks.iter().any(|it| !it.probabilities.is_empty())
            && self
                .blocks
                .iter()
                .all(|it| it.lists_successors || !it.instructions().any(Instruction::is_branch));
        let mut next = None;
        for block in self.blocks.iter_mut().rev() {
            if !block.lists_successors && !is_listed {
                let below = next.filter(|_| !block.last().is_some_and(Instruction::is_barrier));
                let mut seen = FxHashSet::default();
                let targets = block.instructions().flat_map(Instruction::targets).chain(below);
                block.successors = targets.filter(|it| seen.insert(*it)).collect();
            }
            next = Some(block.number);
        }
    }

    pub(super) fn print(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.opening);
        for field in &self.fields {
            field.print(out);
            if let Some((_, indent)) = self.body.as_ref().filter(|(id, _)| *id == field.id) {
                self.blocks.iter().enumerate().for_each(|(at, it)| it.print(indent, at == 0, out));
                out.extend_from_slice(&self.body_end);
            }
        }
        out.extend_from_slice(&self.closing);
    }

    pub(super) fn measure(&mut self) {
        let mut text = Vec::new();
        self.print(&mut text);
        let instructions = || self.instructions().filter(|it| !it.is_debug_info());
        self.size = Size {
            operations: instructions().filter(|it| !it.is_placeholder()).count(),
            instructions: instructions().count(),
            blocks: self.blocks.len(),
            characters: text.iter().filter(|it| !it.is_ascii_whitespace()).count(),
            ..Size::default()
        };
    }

    /// Its function in the embedded IR.
    pub fn symbol(&self) -> Symbol {
        Symbol::unquoted(Space::Global, &self.name)
    }

    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = &Instruction> {
        self.blocks.iter().flat_map(Block::instructions)
    }

    pub fn field(&self, key: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.key == key)
    }

    /// The entries of a list such as `stack`.
    pub fn entries(&self, key: &str) -> impl Iterator<Item = &Field> {
        let inside = self.field(key).map(Field::descendants).unwrap_or_default();
        inside.into_iter().filter(|field| field.key == "-")
    }

    pub(super) fn is_set(&self, key: &str) -> bool {
        self.field(key).is_some_and(|field| field.value() == b"true")
    }

    pub fn can_jump(&self) -> bool {
        self.jump.is_some()
    }

    /// Each `%name`, `@name` and `!name` in fields and operands, other than register operands.
    /// Blocks and stack objects come without their names.
    pub fn references(&self) -> FxHashSet<&[u8]> {
        let fields = self.fields.iter().flat_map(Field::descendants).flat_map(Field::references);
        let all = fields.chain(self.instructions().flat_map(Instruction::references));
        all.map(|it| if it.starts_with(b"%") { scan::unnamed(it) } else { it }).collect()
    }

    /// The virtual registers that the body mentions.
    pub fn virtuals(&self) -> FxHashMap<Bytes, Virtual> {
        let mut virtuals = FxHashMap::<Bytes, Virtual>::default();
        for instruction in self.instructions() {
            for operand in instruction.operands.iter().filter(|it| it.is_virtual()) {
                let known = virtuals.entry(operand.value.clone()).or_default();
                if !operand.class.is_empty() {
                    (known.class, known.has_class_in_body) = (operand.class.clone(), true);
                }
                if let Some(ty) = operand.ty() {
                    known.ty = ty;
                }
                known.defs += u32::from(operand.is_def);
                known.uses += u32::from(operand.reads() && !instruction.is_debug_info());
            }
        }
        for entry in self.entries("registers") {
            let known = entry.get("id").and_then(|id| virtuals.get_mut(&cat!("%", id)));
            if let Some((known, class)) = known.zip(entry.get("class")) {
                known.class = cat!(class);
            }
        }
        virtuals
    }

    /// The pieces of the register file that a register or live-in covers.
    pub fn units(&self, register: &[u8]) -> Vec<Unit> {
        physical::units(scan::cut(register, ":").0, self.is_arm)
    }
}
