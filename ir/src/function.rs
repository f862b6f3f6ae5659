//! Functions and their blocks.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::{
    Analysis, Definition, Instruction, InstructionId, Opcode, Operand, Position, Role, Span,
    Statement, Symbol, Type, cat,
};

/// A definition, or a declaration, which has no blocks.
///
/// Unnamed values keep the number they were read with; printing closes the gaps.
#[derive(Debug)]
pub struct Function {
    pub symbol: Symbol,
    /// A definition's header ends with its `{`.
    pub header: Arc<Statement>,
    pub parameters: Vec<Symbol>,
    pub blocks: Vec<Block>,
    pub(crate) use_list_orders: Vec<Arc<Instruction>>,
    pub(crate) footer: Bytes,
    pub(crate) next_id: u32,
    pub(crate) next_number: u64,
    pub(crate) analysis: OnceLock<Analysis>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub name: Symbol,
    /// The label's line, which may be empty, and the name in it without the colon.
    pub(crate) label: (Bytes, Span),
    pub instructions: Vec<Arc<Instruction>>,
}

impl Function {
    pub fn analysis(&self) -> &Analysis {
        self.analysis.get_or_init(|| Analysis::new(self))
    }

    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions).map(|instruction| &**instruction)
    }

    pub fn positioned(&self) -> impl Iterator<Item = (Position, &Instruction)> {
        self.blocks.iter().enumerate().flat_map(|(block, contents)| {
            let instructions = contents.instructions.iter().enumerate();
            instructions
                .map(move |(index, instruction)| (Position { block, index }, &**instruction))
        })
    }

    pub fn at(&self, position: Position) -> &Instruction {
        &self.blocks[position.block].instructions[position.index]
    }

    pub fn instruction(&self, id: InstructionId) -> Option<&Instruction> {
        Some(self.at(self.analysis().position(id)?))
    }

    /// The instruction that computes `value`.
    pub fn definer(&self, value: Symbol) -> Option<&Instruction> {
        match self.analysis().definition(value)? {
            Definition::Instruction(position) => Some(self.at(position)),
            _ => None,
        }
    }

    /// The instructions that use `value`, once for each use. Debug info is no use.
    pub fn users(&self, value: Symbol) -> impl Iterator<Item = &Instruction> {
        self.analysis().uses(value).iter().map(|position| self.at(*position))
    }

    pub fn is_used(&self, value: Symbol) -> bool {
        !self.analysis().uses(value).is_empty()
    }

    pub fn typed_parameters(&self) -> impl Iterator<Item = (Symbol, &Operand)> {
        self.parameters.iter().copied().zip(self.header.operands_in(Role::Parameter))
    }

    pub fn return_type(&self) -> &Type {
        self.header.main_type().map_or(&Type::Unknown, |(_, ty)| ty)
    }

    /// How to refer to a value or block of this function.
    pub fn spelling(&self, local: Symbol) -> Option<Bytes> {
        local.numbered_spelling().or_else(|| match self.analysis().definition(local)? {
            Definition::Parameter(index) => {
                Some(self.header.slice(self.header.operands.get(index)?.span))
            }
            Definition::Block(index) => Some(self.blocks[index].spelling()),
            Definition::Instruction(position) => {
                let instruction = self.at(position);
                Some(instruction.slice(instruction.name?))
            }
        })
    }

    /// A copy to edit. It shares every instruction.
    pub(crate) fn duplicate(&self) -> Function {
        Function {
            symbol: self.symbol,
            header: self.header.clone(),
            parameters: self.parameters.clone(),
            blocks: self.blocks.clone(),
            use_list_orders: self.use_list_orders.clone(),
            footer: self.footer.clone(),
            next_id: self.next_id,
            next_number: self.next_number,
            analysis: OnceLock::new(),
        }
    }
}

impl Block {
    pub fn terminator(&self) -> Option<&Instruction> {
        self.instructions.last().map(|last| &**last)
    }

    pub fn successors(&self) -> impl Iterator<Item = Symbol> {
        self.terminator().into_iter().flat_map(Instruction::successors)
    }

    pub fn phis(&self) -> impl Iterator<Item = &Instruction> {
        self.instructions.iter().map(|phi| &**phi).take_while(|phi| phi.opcode == Opcode::Phi)
    }

    pub fn pad(&self) -> Option<&Instruction> {
        let first = self.instructions.iter().find(|first| first.opcode != Opcode::Phi)?;
        first.opcode.is_pad().then_some(first)
    }

    pub fn has_label(&self) -> bool {
        !self.label.1.is_empty()
    }

    pub fn spelling(&self) -> Bytes {
        self.name.numbered_spelling().unwrap_or_else(|| cat!("%", self.label.1.of(&self.label.0)))
    }

    /// Gives the block a label line of its own. `name` has no sigil.
    pub(crate) fn set_label(&mut self, name: &[u8], is_entry: bool) {
        let lead = if is_entry { "" } else { "\n" };
        let start = lead.len() as u32;
        self.name = Symbol::named(crate::Space::Local, name);
        self.label = (cat!(lead, name, ":\n"), Span::new(start, start + name.len() as u32));
    }
}
